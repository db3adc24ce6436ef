"""A window pack's manifest."""

import math
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, JsonValue, model_validator

from beckon_backend.contract import NO_GESTURE, Strict
from beckon_backend.geometry import Box
from beckon_backend.manifest import (
    CLASSIFIER,
    DETECTOR,
    ActivationSettings,
    GateSettings,
    Signature,
)

SELECTOR = "selector"
Modality = Literal["rgb", "depth", "rgbd"]
_MAX_BATCH = 8
CHANNELS: dict[Modality, int] = {"rgb": 3, "depth": 1, "rgbd": 4}
Padding = Literal["loop", "hold", "lead"]
Fps = Annotated[float, Field(ge=2, le=240)]

_Side = Annotated[int, Field(ge=32, le=1024)]
_Count = Annotated[int, Field(ge=1, le=4096)]


class View(Strict):
    """The networks' picture.

    Attributes:
        fit: `crop` fills it from the middle of the frame, as the authors do, and loses 44% of a
            16:9 picture. `stretch` keeps the whole frame.
        near_m, far_m: The distances between which 16-bit depth becomes the 8 bits that the networks
            read. What is further, or has no reading, becomes 0.
        near_is_bright: Whether `near_m` becomes 255 and `far_m` 1, or the reverse.
    """

    width: _Side = 112
    height: _Side = 112
    fit: Literal["crop", "stretch"] = "crop"
    near_m: Annotated[float, Field(ge=0)] = 0.2
    far_m: Annotated[float, Field(gt=0)] = 4.5
    near_is_bright: bool = True

    @model_validator(mode="after")
    def _distances_are_in_order(self) -> Self:
        if self.near_m >= self.far_m:
            raise ValueError("near_m is not less than far_m")
        return self

    def placement(self, width: int, height: int) -> tuple[int, int, int, int]:
        """The columns and rows that a frame shrinks to, and the left and top of the crop from that.

        It rounds as the authors do.

        >>> View().placement(1280, 720)
        (199, 112, 44, 0)
        """
        if self.fit == "stretch":
            return self.width, self.height, 0, 0
        columns = max(self.width, width * self.height // height)
        rows = max(self.height, height * self.width // width)
        return columns, rows, round((columns - self.width) / 2), round((rows - self.height) / 2)

    def region(self, width: int, height: int) -> Box:
        """The part of a frame that it shows."""
        columns, rows, left, top = self.placement(width, height)
        crop = Box(left, top, left + self.width, top + self.height)
        return crop.within(Box(0, 0, width / columns, height / rows))


class Span(Strict):
    """A network reads so many `frames`, `step` apart."""

    frames: Annotated[int, Field(ge=1, le=128)]
    step: Annotated[int, Field(ge=1, le=16)] = 1

    @property
    def length(self) -> int:
        return (self.frames - 1) * self.step + 1


class Grid(Strict):
    """`overlap` is the share of a patch's side that it has in common with the next."""

    rows: Annotated[int, Field(ge=1, le=16)]
    columns: Annotated[int, Field(ge=1, le=16)]
    overlap: Annotated[float, Field(ge=0, le=0.9)] = 0.0

    def cells(self, height: int, width: int) -> list[tuple[slice, slice]]:
        """Each patch of a map, row by row. Sides are rounded up, so that nothing is left out.

        >>> [across for _, across in Grid(rows=1, columns=3).cells(56, 56)]
        [slice(0, 19, None), slice(18, 37, None), slice(37, 56, None)]
        """
        downs, acrosses = self._cuts(height, self.rows), self._cuts(width, self.columns)
        return [(down, across) for down in downs for across in acrosses]

    def boxes(self, height: int, width: int) -> list[Box]:
        """The same, as fractions of the map."""
        return [
            Box(across.start / width, down.start / height, across.stop / width, down.stop / height)
            for down, across in self.cells(height, width)
        ]

    def _cuts(self, length: int, count: int) -> list[slice]:
        side = math.ceil(length / (count - (count - 1) * self.overlap) - 1e-9)
        starts = np.linspace(0, length - side, count).round().astype(int).tolist()
        return [slice(start, start + side) for start in starts]


class Patches(Strict):
    """`features` is the shape of what the selector gives: channels, frames, height, width."""

    grid: Grid
    features: tuple[_Count, _Count, _Count, _Count]

    @cached_property
    def cells(self) -> list[tuple[slice, slice]]:
        return self.grid.cells(*self.features[2:])

    @cached_property
    def boxes(self) -> list[Box]:
        return self.grid.boxes(*self.features[2:])


class WindowManifest(Strict):
    """What a window pack's networks read, and what is made of their scores.

    Attributes:
        classes: The classifier's outputs, in order.
        background: Those of them that are no gesture.
        fps: The rate that the networks were trained at. Every camera is resampled to it.
        stride: Frames between runs of the networks. Cost falls in proportion.
        padding: How `classify` fills the window from a clip that is too short: it loops it,
            holds both its ends, or leads up to it with its first frame.
    """

    format: Literal[1]
    kind: Literal["window"]
    modality: Modality
    classes: Annotated[list[Annotated[str, Field(min_length=1)]], Field(min_length=1)]
    background: list[str] = Field(default_factory=list)
    fps: Fps = 30.0
    view: View = View()
    classifier: Span
    detector: Span | None = None
    patches: Patches | None = None
    stride: Annotated[int, Field(ge=1, le=64)] = 1
    padding: Padding = "loop"
    gate: GateSettings
    activation: ActivationSettings
    provenance: dict[str, JsonValue] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("two classes have the same name")
        if not set(self.background) < set(self.classes):
            raise ValueError("background must be some of classes, and not all")
        if NO_GESTURE in self.labels:
            raise ValueError(f"the class {NO_GESTURE!r} must be in background")
        return self

    @property
    def labels(self) -> list[str]:
        return [name for name in self.classes if name not in self.background]

    @property
    def networks(self) -> dict[str, Signature]:
        def reading(span: Span, outputs: dict[str, list[int]]) -> Signature:
            shape = [span.frames, self.view.height, self.view.width, CHANNELS[self.modality]]
            return Signature("FRAMES", shape, outputs, max_batch=_MAX_BATCH)

        networks = {DETECTOR: reading(self.detector, {"SCORES": [2]})} if self.detector else {}
        scores = {"SCORES": [len(self.classes)]}
        if self.patches is None:
            return networks | {CLASSIFIER: reading(self.classifier, scores)}
        features, cells = list(self.patches.features), self.patches.cells
        patch = [*features[:2], *(cut.stop - cut.start for cut in cells[0])]
        return networks | {
            SELECTOR: reading(self.classifier, {"PATCHES": [len(cells)], "FEATURES": features}),
            CLASSIFIER: Signature("PATCH", patch, scores, "float32", _MAX_BATCH),
        }
