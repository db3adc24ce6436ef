"""One network's training loop: seeded, and resumable at any checkpoint with the same result."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from beckon_backend.errors import InputError
from beckon_backend.picture import Floats
from beckon_build.optimiser import Muon

Network = TypeVar("Network", bound=nn.Module)
Examples = Callable[[Random], tuple[Floats, ...]]

_CHECKPOINT_STEPS = 250
_WARM_UP_STEPS = 100
_ADAM_RATE_SHARE = 0.3


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    seed: int
    peak_rate: float

    def rate(self, step: int) -> float:
        """A short warm-up, then a straight line down."""
        return self.peak_rate * min((step + 1) / _WARM_UP_STEPS, 1) * (1 - step / self.steps)


class Trainer(Generic[Network]):
    def __init__(
        self,
        make_network: Callable[[], Network],
        loss: Callable[..., Tensor],
        schedule: Schedule,
        checkpoint: Path,
    ) -> None:
        torch.manual_seed(schedule.seed)
        self.network = make_network()
        self.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.schedule, self.step = schedule, 0
        self._loss, self._checkpoint = loss, checkpoint
        hidden, others = list[nn.Parameter](), list[nn.Parameter]()
        for name, weight in self.network.named_parameters():
            # Stems, depthwise kernels and outputs are too thin to gain from Muon.
            is_hidden = (
                weight.ndim > 1 and weight.shape[1] > 3 and not name.startswith(("head", "place"))
            )
            (hidden if is_hidden else others).append(weight)
        self._optimisers = (Muon(hidden, lr=0), torch.optim.AdamW(others, lr=0))
        if checkpoint.exists():
            self._resume()

    def run(self, examples: Examples, until: int | None = None) -> Iterator[float]:
        """Train up to a step, or to the end, yielding each step's loss."""
        until = self.schedule.steps if until is None else until
        while self.step < until:
            self.network.train()
            # Seeded by the step alone, so that a resumed run draws the same batches.
            rng = Random(f"{self.schedule.seed}/{self.step}")
            batch = zip(*(examples(rng) for _ in range(self.schedule.batch)), strict=True)
            loss = self._loss(self.network, *(torch.from_numpy(np.stack(part)) for part in batch))
            torch.autograd.backward(loss)
            for optimiser, share in zip(self._optimisers, (1, _ADAM_RATE_SHARE), strict=True):
                optimiser.param_groups[0]["lr"] = share * self.schedule.rate(self.step)
                optimiser.step()
                optimiser.zero_grad()
            self.step += 1
            if self.step % _CHECKPOINT_STEPS == 0 or self.step == until:
                self._save()
            yield loss.item()

    def _save(self) -> None:
        state = {
            "schedule": vars(self.schedule),
            "step": self.step,
            "network": self.network.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self._optimisers],
        }
        partial = self._checkpoint.with_suffix(".partial")
        torch.save(state, partial)
        partial.replace(self._checkpoint)

    def _resume(self) -> None:
        state = torch.load(self._checkpoint, weights_only=True)
        if state["schedule"] != vars(self.schedule):
            raise InputError(
                f"{self._checkpoint}: begun with other settings ({state['schedule']}); "
                "repeat them, or delete it to start again"
            )
        self.step = state["step"]
        self.network.load_state_dict(state["network"])
        for optimiser, saved in zip(self._optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
