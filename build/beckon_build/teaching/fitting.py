"""Fits the small arrays that a pack is taught: a perceptron, and a veto."""

import math
from typing import NamedTuple, Self

import numpy as np

from beckon_backend.picture import Floats
from beckon_backend.taught import Perceptron, Veto, softmax, squared_distances

_BATCH, _RATE = 256, 0.004
_MOST_BALLS = 512
_CLEARANCE = 0.8
"""A ball reaches this far towards the nearest true gesture."""


class Rows(NamedTuple):
    """What to learn from. A target of 0 is all that is not taught."""

    features: Floats
    targets: Floats
    weights: Floats

    @classmethod
    def of(cls, features: Floats, target: int, weight: float) -> Self:
        """Rows of one target, which share `weight` among them."""
        count = len(features)
        return cls(features, np.full(count, target), np.full(count, weight / max(count, 1)))

    @classmethod
    def joined(cls, parts: "list[Rows]") -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Schedule(NamedTuple):
    """`noise` is added to every feature, and `decay` pulls the weights towards zero."""

    width: int
    steps: int
    noise: float
    decay: float


def fit_perceptron(rows: Rows, outputs: int, schedule: Schedule) -> Perceptron:
    """AdamW on cross-entropy. Rows are drawn in proportion to their weights."""
    rng, features = np.random.default_rng(0), rows.features.astype(np.float32, copy=False)
    inputs, width = features.shape[1], schedule.width
    weights = [
        rng.standard_normal((inputs, width), np.float32) / math.sqrt(4 * inputs),
        np.zeros(width, np.float32),
        rng.standard_normal((width, outputs), np.float32) / width,
        np.zeros(outputs, np.float32),
    ]
    means, squares = ([np.zeros_like(own) for own in weights] for _ in range(2))
    batches = rng.choice(
        len(features), (schedule.steps, _BATCH), p=rows.weights / rows.weights.sum()
    )
    noise = schedule.noise * rng.standard_normal((16 * _BATCH, inputs), np.float32)
    for step, batch in enumerate(batches, 1):
        seen = features[batch] + noise[rng.integers(15 * _BATCH) :][:_BATCH]
        hidden = np.maximum(seen @ weights[0] + weights[1], 0)
        error = softmax(hidden @ weights[2] + weights[3])
        error[np.arange(_BATCH), rows.targets[batch]] -= 1
        blame = error @ weights[2].T * (hidden > 0)
        slopes = seen.T @ blame, blame.sum(axis=0), hidden.T @ error, error.sum(axis=0)
        rate = _RATE * min(step / 20, 1 - step / schedule.steps)
        for index, slope in enumerate(slopes):
            means[index] += 0.1 * (slope - means[index])
            squares[index] += max(0.01, 1 / step) * (slope**2 - squares[index])
            weights[index] *= 1 - rate * schedule.decay * (slope.ndim > 1)
            weights[index] -= rate * means[index] / (np.sqrt(squares[index]) + 1e-3)
    return Perceptron(*weights)


def principal_axes(rows: Floats, count: int) -> Floats:
    """A column for each of the directions in which the rows reach furthest, furthest first."""
    axes: Floats = np.linalg.eigh(rows.T @ rows)[1][:, ::-1][:, :count]
    return axes


def fit_veto(points: Floats, true: Floats) -> Veto | None:
    """Cover the `points` with few balls, none of which holds a `true` one."""
    if not len(points):
        return None
    parts = np.array_split(points, len(points) // 1024 + 1)
    nearest = np.concatenate([squared_distances(part, true).min(axis=1) for part in parts])
    reaches = _CLEARANCE * np.sqrt(nearest) + 1e-3
    chosen, is_bare = list[int](), np.ones(len(points), bool)
    while is_bare.any() and len(chosen) < _MOST_BALLS:
        chosen.append(index := int((reaches * is_bare).argmax()))
        # What lies near a ball's edge gets its own, so that its next occurrence is covered too.
        is_bare &= np.linalg.norm(points - points[index], axis=1) > 0.7 * reaches[index]
    return Veto(points[chosen], reaches[chosen])
