"""Muon (Jordan et al.) for convolutions, in float32.

PyTorch's own takes only matrices and works in bfloat16, which most CPUs emulate slowly.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

ADAM_RATE_SHARE = 0.3
"""Of Muon's rate, for the weights that it leaves to Adam."""


def split_for_muon(
    network: nn.Module, outputs: tuple[str, ...]
) -> tuple[list[nn.Parameter], list[nn.Parameter]]:
    """Its weights, and Adam's: stems, depthwise kernels and `outputs` are too thin to gain."""
    hidden, others = list[nn.Parameter](), list[nn.Parameter]()
    for name, weight in network.named_parameters():
        is_hidden = weight.ndim > 1 and weight.shape[1] > 3 and not name.startswith(outputs)
        (hidden if is_hidden else others).append(weight)
    return hidden, others


class Muon(torch.optim.Optimizer):
    """Steps along the momentum with all its singular values set near 1.

    Every weight that it trains feeds a batch norm, so only its direction counts. Weights are held
    at their first length, which makes `lr` the relative size of a step and replaces weight decay.
    """

    def __init__(self, weights: Iterable[nn.Parameter], lr: float, momentum: float = 0.9) -> None:
        super().__init__(weights, {"lr": lr, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                state = self.state[weight]
                velocity = state.setdefault("velocity", torch.zeros_like(weight))
                velocity.mul_(group["momentum"]).add_(weight.grad)
                ahead = weight.grad.add(velocity, alpha=group["momentum"])
                direction = _orthogonal(ahead.reshape(len(weight), -1)).reshape(weight.shape)
                length = state.setdefault("length", weight.norm())
                weight.mul_(length / weight.norm())
                weight.sub_(direction * (group["lr"] * length / direction.norm().clamp(min=1e-7)))


def _orthogonal(matrix: Tensor) -> Tensor:
    """Four Newton-Schulz steps towards the nearest orthogonal matrix."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
