"""One network's training, on whatever there is: a CPU, a GPU or several."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import update_bn
from torch.utils.data import DataLoader

from beckon_backend.errors import InputError
from beckon_build.optimiser import ADAM_RATE_SHARE, Muon, split_for_muon
from beckon_build.papers.crew import Crew
from beckon_build.papers.examples import UNKNOWN, Examples
from beckon_build.papers.model import Logits, Model
from beckon_build.papers.recipe import Training
from beckon_build.resuming import Checkpoint, Stateful

_MUON_WARM_UP_STEPS, _SETTLING_EXAMPLES, _MOST_OVERFLOWS = 50, 1024, 20


def loss_of(
    logits: Logits, targets: Tensor, patch_labels: Tensor, training: Training, is_detector: bool
) -> Tensor:
    """Cross entropy: weighted for a detector, and with Bhatnagar et al.'s sum over patches."""
    scores = logits.classes.float()
    weights = scores.new_tensor([1, training.gesture_weight]) if is_detector else None
    loss = functional.cross_entropy(scores, targets, weights, label_smoothing=training.smoothing)
    if logits.patches is None:
        return loss
    by_patch = functional.binary_cross_entropy_with_logits(
        logits.patches.float(), patch_labels, (patch_labels != UNKNOWN).float(), reduction="sum"
    )
    return loss + training.selector_weight * by_patch / len(targets)


class Trainer:
    """It saves after each epoch, and resumes from there with the same result."""

    def __init__(
        self, model: Model, examples: Examples, crew: Crew, checkpoint: Checkpoint
    ) -> None:
        training = self._training = examples.training
        self._examples, self._crew, self._checkpoint = examples, crew, checkpoint
        self._model = model.to(crew.device)
        model.backbone.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
        self._batch = min(training.batch, len(examples)) // crew.size
        if self._batch < 2:
            raise InputError(
                f"batch norms need 2 examples for each of {crew.size} processes, but a batch is "
                f"{training.batch} and there are {len(examples)} in all"
            )
        self._epoch_steps = len(examples) // (self._batch * crew.size)
        self._optimisers = _optimisers(model, training)
        self._scaler = torch.amp.GradScaler(enabled=crew.device.type == "cuda")
        self._state: list[Stateful] = [*self._optimisers, self._scaler]
        self._overflows = 0
        self.steps = training.epochs * self._epoch_steps
        self.step = checkpoint.resume(model, self._state)

    def run(self) -> Iterator[float]:
        """Yields each step's loss."""
        network: nn.Module = self._model.train()
        crew = self._crew
        if crew.size > 1:
            network = nn.parallel.DistributedDataParallel(network)
        for epoch in range(self.step // self._epoch_steps, self._training.epochs):
            rng = np.random.default_rng([self._examples.seed, epoch])
            order = rng.permutation(len(self._examples))[crew.rank :: crew.size].tolist()
            keys = [(epoch, index) for index in order[: self._epoch_steps * self._batch]]
            torch.manual_seed(int(rng.integers(2**31)) + crew.rank)  # for dropout
            for frames, targets, patch_labels in _batches(self._examples, keys, self._batch, crew):
                loss = self._learn(network, frames, targets, patch_labels)
                self.step += 1
                if crew.is_first and self.step % self._epoch_steps == 0:
                    self._checkpoint.save(self.step, self._model, self._state)
                yield loss
        self._settle_norms()

    @torch.no_grad()
    def _settle_norms(self) -> None:
        """Running statistics lag the weights, which in mostly empty pictures ruins accuracy."""
        examples, size = self._examples, self._batch
        order = np.random.default_rng(examples.seed).permutation(
            max(_SETTLING_EXAMPLES, len(examples))
        )
        keys = [
            (self._training.epochs + turn, index)
            for turn, index in (divmod(own, len(examples)) for own in order.tolist())
        ]
        count = min(_SETTLING_EXAMPLES, self.steps * size) // size * size
        batches = (frames for frames, *_ in _batches(examples, keys[:count], size, self._crew))
        update_bn(batches, self._model)
        if not all(tensor.isfinite().all() for tensor in self._model.state_dict().values()):
            raise InputError("training diverged; lower its rate")

    def _learn(self, network: nn.Module, frames: Tensor, targets: Tensor, patches: Tensor) -> float:
        scaler, is_detector = self._scaler, self._examples.is_for_detector
        with torch.autocast(self._crew.device.type, enabled=scaler.is_enabled()):
            logits = network(frames)
        loss = loss_of(logits, targets, patches, self._training, is_detector)
        # In 16 bits an odd step overflows, and the scaler skips it.
        self._overflows = 0 if loss.isfinite() else self._overflows + 1
        if self._overflows > (_MOST_OVERFLOWS if scaler.is_enabled() else 0):
            raise InputError(f"training diverged at step {self.step}; lower its rate")
        torch.autograd.backward(scaler.scale(loss))
        for optimiser, share in zip(self._optimisers, (1, ADAM_RATE_SHARE), strict=False):
            optimiser.param_groups[0]["lr"] = share * self._rate()
            scaler.step(optimiser)
            optimiser.zero_grad()
        scaler.update()
        return loss.item()

    def _rate(self) -> float:
        training, rate = self._training, self._training.rate
        if training.optimiser == "muon":
            rate *= min((self.step + 1) / _MUON_WARM_UP_STEPS, 1)
        if training.drops == "cosine":
            return rate * (1 + math.cos(math.pi * self.step / self.steps)) / 2
        return rate * 0.1 ** sum(self.step >= epoch * self._epoch_steps for epoch in training.drops)


def predictions(model: Model, examples: Examples, crew: Crew) -> Tensor:
    """The logits for the middle of each stretch."""
    batches = _batches(examples, list(range(len(examples))), examples.training.batch, crew)
    with torch.no_grad():
        return torch.cat([model.eval()(frames).classes.cpu() for frames, *_ in batches])


def _batches(examples: Examples, keys: list[Any], size: int, crew: Crew) -> Iterator[list[Tensor]]:
    on_gpu = crew.device.type == "cuda"
    for batch in DataLoader(
        examples, size, sampler=keys, num_workers=crew.workers, pin_memory=on_gpu
    ):
        yield [part.to(crew.device, non_blocking=True) for part in batch]


def _optimisers(model: Model, training: Training) -> list[torch.optim.Optimizer]:
    if training.optimiser == "muon":
        outputs = ("backbone.fc", "backbone.classifier", "selector.linear")
        hidden, others = split_for_muon(model, outputs)
        return [Muon(hidden, 0, training.momentum), torch.optim.AdamW(others, lr=0)]
    # The paper names Nesterov too, which cannot go with dampening, and which its code leaves off.
    settings = training.momentum, training.dampening, training.weight_decay
    return [torch.optim.SGD(model.parameters(), 0, *settings)]
