"""A training run's state on disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import nn

from beckon_backend.errors import InputError


class Stateful(Protocol):
    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state_dict: dict[str, Any], /) -> object: ...


@dataclass(frozen=True)
class Checkpoint:
    """It resumes only a run that has the same `settings`."""

    path: Path
    settings: dict[str, Any]

    def save(self, step: int, network: nn.Module, optimisers: Sequence[Stateful]) -> None:
        state = {
            "schedule": self.settings,
            "step": step,
            "network": network.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in optimisers],
        }
        partial = self.path.with_suffix(".partial")
        torch.save(state, partial)
        partial.replace(self.path)

    def resume(self, network: nn.Module, optimisers: Sequence[Stateful]) -> int:
        """Returns the step that it had reached, or 0 if there is no file."""
        if not self.path.exists():
            return 0
        state = torch.load(self.path, "cpu", weights_only=True)
        begun = state["schedule"]
        if changed := {key: begun[key] for key in begun if begun[key] != self.settings.get(key)}:
            raise InputError(
                f"{self.path}: begun with other settings ({changed}); "
                "repeat them, or delete it to start again"
            )
        network.load_state_dict(state["network"])
        for optimiser, saved in zip(optimisers, state["optimisers"], strict=True):
            if saved:  # a gradient scaler has no state on a CPU
                optimiser.load_state_dict(saved)
        return int(state["step"])
