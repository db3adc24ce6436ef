"""How a pack's describer sees its training data, so that teaching can do without that data."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from beckon_backend.errors import InputError
from beckon_backend.manifest import StreamingManifest
from beckon_backend.picture import Floats
from beckon_backend.taught import Projection, read_arrays

REFERENCE_FILE = "reference.npz"
_SHAPE_STEP = 0.9
"""Shapes are stored as whole numbers of this, which is less than the noise that fitting adds."""


@dataclass(frozen=True)
class Reference:
    """Hands and clutter, in the space of shapes, where those of one class vary by about 1.

    Attributes:
        to_shapes: From a description. Its first axes tell the most.
        classes: For each of `shapes`, the index of the classifier's class that it belongs to.
    """

    to_shapes: Projection
    shapes: Floats
    classes: Floats

    @classmethod
    def read(cls, folder: Path, manifest: StreamingManifest) -> Self:
        if not (path := folder / REFERENCE_FILE).is_file():
            raise InputError(f"{folder}: cannot be taught: it has no {REFERENCE_FILE}")
        stored = read_arrays(path, ("axes", "origin", "shapes", "classes"))
        if len(stored["axes"]) != manifest.geometry.description_size:
            raise InputError(f"{path}: was made for another describer")
        to_shapes = Projection(stored["axes"], stored["origin"])
        return cls(to_shapes, stored["shapes"].astype(np.float32) * _SHAPE_STEP, stored["classes"])

    @staticmethod
    def write(folder: Path, axes: Floats, described: Floats, classes: Floats) -> None:
        shapes = described @ axes
        origin = shapes.mean(axis=0)
        np.savez_compressed(
            folder / REFERENCE_FILE,
            axes=axes.astype(np.float32),
            origin=origin.astype(np.float32),
            shapes=((shapes - origin) / _SHAPE_STEP).round().clip(-127, 127).astype(np.int8),
            classes=classes.astype(np.uint8),
        )

    @cached_property
    def residuals(self) -> Floats:
        return residuals_of(self.shapes, self.classes)


def residuals_of(rows: Floats, classes: Floats) -> Floats:
    """How each row differs from the mean of its class: by person, room, light and aim."""
    residuals = rows.copy()
    for index in np.unique(classes):
        residuals[classes == index] -= rows[classes == index].mean(axis=0)
    return residuals
