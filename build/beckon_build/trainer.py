"""One network's training loop: seeded, and resumable at any checkpoint with the same result."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from random import Random
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from beckon_backend.picture import Floats
from beckon_build.optimiser import ADAM_RATE_SHARE, Muon, split_for_muon
from beckon_build.resuming import Checkpoint

Network = TypeVar("Network", bound=nn.Module)
Examples = Callable[[Random], tuple[Floats, ...]]

_CHECKPOINT_STEPS = 250
_WARM_UP_STEPS = 100


def running_mean(losses: Iterator[float]) -> Iterator[float]:
    return accumulate(losses, lambda mean, loss: 0.98 * mean + 0.02 * loss)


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
        self.schedule = schedule
        self._loss, self._checkpoint = loss, Checkpoint(checkpoint, vars(schedule))
        hidden, others = split_for_muon(self.network, outputs=("head", "place"))
        self._optimisers = (Muon(hidden, lr=0), torch.optim.AdamW(others, lr=0))
        self.step = self._checkpoint.resume(self.network, self._optimisers)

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
            for optimiser, share in zip(self._optimisers, (1, ADAM_RATE_SHARE), strict=True):
                optimiser.param_groups[0]["lr"] = share * self.schedule.rate(self.step)
                optimiser.step()
                optimiser.zero_grad()
            self.step += 1
            if self.step % _CHECKPOINT_STEPS == 0 or self.step == until:
                self._save()
            yield loss.item()

    def _save(self) -> None:
        self._checkpoint.save(self.step, self.network, self._optimisers)
