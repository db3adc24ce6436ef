"""What `beckon teach` learns: small arrays, applied in numpy beside the pack's networks."""

import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self, get_args

import numpy as np

from beckon_backend.errors import InputError
from beckon_backend.picture import Floats
from beckon_backend.recent import path_of, summarise

_YIELDING = 6
_SUREST = 0.995
"""Of a taught pose. Certainty would outweigh every doubt of the locator's and the follower's."""
_FEW_ROWS = 32
_VETO_EDGE = 0.1
"""A veto fades out over this share of its reach."""


def read_arrays(path: Path, needed: Iterable[str] = ()) -> dict[str, Floats]:
    try:
        with path.open("rb") as file:
            arrays = dict(np.load(file, allow_pickle=False))
        is_sound = all(np.isfinite(array).all() for array in arrays.values())
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: is damaged, or is not a file of arrays") from error
    if not is_sound:
        raise InputError(f"{path}: holds a number that is not finite")
    _check_held(path, arrays, needed)
    return arrays


def _check_held(path: Path, arrays: dict[str, Floats], needed: Iterable[str]) -> None:
    if missing := set(needed) - arrays.keys():
        raise InputError(f"{path}: has no array named {min(missing)}")


def _product(rows: Floats, matrix: Floats) -> Floats:
    """For a camera's few rows, BLAS would wake a thread on every core and leave it spinning."""
    is_few = rows.size <= _FEW_ROWS * rows.shape[-1]
    product: Floats = np.einsum("...i,ij->...j", rows, matrix) if is_few else rows @ matrix
    return product


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    shares: Floats = odds / odds.sum(axis=-1, keepdims=True)
    return shares


def opinions(classes: Floats) -> Floats:
    """Each network's scores, and a power of them that is near 0 unless it is all but certain.

    `classes` is `(..., 2, classes)`: the describer's scores, and the classifier's.
    """
    described, classified = np.moveaxis(classes, -2, 0)
    return np.concatenate([described, described**8, classified, classified**8], axis=-1)


def contest(built_in: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """The built-in poses' scores and the taught ones', from the first and `judge_poses`' shares.

    A built-in pose gives way only as a taught one becomes sure. Else it would lose a little to
    each doubt, and a far hand has little to spare.
    """
    left, taught = shares[..., :1], shares[..., 1:]
    doubt = taught.sum(axis=-1, keepdims=True)
    room = 1 - built_in.sum(axis=-1, keepdims=True) * (1 - doubt ** (_YIELDING - 1))
    return built_in * (left + doubt - doubt**_YIELDING), _SUREST * room * taught


def squared_distances(points: Floats, others: Floats) -> Floats:
    squares = (points**2).sum(axis=1)[:, None] + (others**2).sum(axis=1)
    distances: Floats = np.maximum(squares - 2 * _product(points, others.T), 0)
    return distances


@dataclass(frozen=True, eq=False)
class Projection:
    axes: Floats
    origin: Floats

    def __call__(self, rows: Floats) -> Floats:
        projected: Floats = _product(rows, self.axes) - self.origin
        return projected


@dataclass(frozen=True, eq=False)
class Perceptron:
    """One hidden layer. Its first output is for all that was not taught."""

    inner: Floats
    inner_bias: Floats
    outer: Floats
    outer_bias: Floats

    def __call__(self, rows: Floats, leaning: Floats | float = 0) -> Floats:
        """`leaning` is added to the logits."""
        hidden = np.maximum(_product(rows, self.inner) + self.inner_bias, 0)
        return softmax(_product(hidden, self.outer) + self.outer_bias + leaning)


@dataclass(frozen=True, eq=False)
class Veto:
    """A ball round each of a site's false triggers."""

    centres: Floats
    reaches: Floats

    def __call__(self, rows: Floats) -> Floats:
        """For each row, the share of a score that is left: 0 inside a ball, and 1 well outside."""
        distances = np.sqrt(squared_distances(rows, self.centres))
        left: Floats = (((distances / self.reaches).min(axis=1) - 1) / _VETO_EDGE).clip(0, 1)
        return left


@dataclass(frozen=True, eq=False)
class Learnt:
    """Any part may be absent.

    Attributes:
        to_shapes: From a description to what `poses` and `pose_veto` read.
        to_leanings: From the networks' `opinions` to what they add to the logits of `poses`.
        to_outlines: From a description to the few numbers by which `moves` follows a hand's shape.
        moves, move_veto: They read a hand's recent past, with and without its shape.
    """

    to_shapes: Projection | None = None
    poses: Perceptron | None = None
    to_leanings: Projection | None = None
    pose_veto: Veto | None = None
    to_outlines: Projection | None = None
    moves: Perceptron | None = None
    move_veto: Veto | None = None

    @classmethod
    def read(cls, path: Path) -> Self:
        arrays = {name: own.astype(np.float32) for name, own in read_arrays(path).items()}
        parts = {}
        for part in fields(cls):
            if any(name.startswith(f"{part.name}.") for name in arrays):
                kind, _ = get_args(part.type)
                names = [f"{part.name}.{field.name}" for field in fields(kind)]
                _check_held(path, arrays, names)
                parts[part.name] = kind(*map(arrays.get, names))
        return cls(**parts)

    def write(self, path: Path) -> None:
        arrays = {
            f"{part}.{name}": array.astype(np.float32)
            for part, held in vars(self).items()
            for name, array in (vars(held) if held else {}).items()
        }
        np.savez_compressed(path, **arrays)

    @property
    def outline_size(self) -> int:
        return len(self.to_outlines.origin) if self.to_outlines else 0

    def judge_poses(self, classes: Floats, descriptions: Floats) -> Floats:
        """For each, the share left to the built-in poses, and then each taught one's score."""
        if self.to_shapes is None:
            return np.ones((len(descriptions), 1))
        shapes = self.to_shapes(descriptions)
        leaning = self.to_leanings(opinions(classes)) if self.to_leanings else 0
        shares = self.poses(shapes, leaning) if self.poses else np.ones((len(shapes), 1))
        return shares * self.pose_veto(shapes)[:, None] if self.pose_veto else shares

    def judge_moves(self, steps: Floats) -> Floats:
        """The same for moving gestures."""
        shares = self.moves(summarise(steps)) if self.moves else np.ones((len(steps), 1))
        return shares * self.move_veto(path_of(steps))[:, None] if self.move_veto else shares
