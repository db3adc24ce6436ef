"""The motion head: a causal network over one hand's trail."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from beckon_backend.trail import FEATURES
from beckon_build.labels import MOVEMENTS

_WIDTH, _LEVELS, _STEM = 64, 5, 5
STEPS = 2 ** (_LEVELS + 1) + _STEM - 2
"""Exactly what the levels reduce to one instant."""


def _unit(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv1d(inputs, outputs, kernel, stride, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm1d(outputs), nn.ReLU(inplace=True))


class MotionHead(nn.Module):
    """Each level halves the rate and doubles the reach, and the newest instant of each is read.

    So a flick is seen in detail and a slow wave whole, for a million multiplications.
    """

    def __init__(self) -> None:
        super().__init__()
        self.stem = _unit(FEATURES, _WIDTH, _STEM)
        self.levels = nn.ModuleList(_unit(_WIDTH, _WIDTH, 3, 2) for _ in range(_LEVELS))
        self.mix = nn.Sequential(_unit(_WIDTH * (_LEVELS + 1), 128, 1), _unit(128, 96, 1))
        self.head = nn.Linear(96, len(MOVEMENTS) + 1)
        self.head.bias = nn.Parameter(4.0 * (torch.arange(len(MOVEMENTS) + 1) == 0))

    def logits(self, trails: Tensor) -> tuple[Tensor, Tensor]:
        features = self.stem(trails.transpose(1, 2))
        newest = [features[..., -1:]]
        for level in self.levels:
            features = level(features)
            newest.append(features[..., -1:])
        outputs = self.head(self.mix(torch.cat(newest, dim=1)).flatten(1))
        return outputs[:, :-1], outputs[:, -1:]

    def forward(self, trails: Tensor) -> tuple[Tensor, Tensor]:
        """Class probabilities, and how many seconds ago the gesture began."""
        logits, ages = self.logits(trails)
        return logits.softmax(dim=1), ages


def head_loss(network: MotionHead, trails: Tensor, allowed: Tensor, age_s: Tensor) -> Tensor:
    """Cross-entropy of the allowed classes taken together, and L1 on the age of a gesture."""
    logits, guessed = network.logits(trails)
    wrong = -logits.log_softmax(dim=1).masked_fill(~allowed, -math.inf).logsumexp(dim=1)
    late = functional.smooth_l1_loss(guessed[:, 0], age_s, reduction="none", beta=0.2)
    return (wrong + 0.1 * late * ~allowed[:, 0]).mean()
