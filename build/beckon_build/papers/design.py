"""What a network is, apart from its weights."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from beckon_backend.contract import Strict
from beckon_backend.window.manifest import Grid, Span

BackboneName = Literal["resnet10", "resnext101", "c3d", "c3d-bn", "mobilenet", "mobilenet-v2"]
_Count = Annotated[int, Field(ge=1, le=8192)]


class Scaling(Strict):
    """Pixels lose the mean and are divided by the deviation. Fewer channels use the first."""

    mean: tuple[float, float, float, float]
    deviation: tuple[PositiveFloat, PositiveFloat, PositiveFloat, PositiveFloat]


# The authors scale depth as if it were red and, unless given --std_norm, divide by nothing.
AUTHORS = Scaling(mean=(114.7748, 107.7354, 99.4750, 114.7748), deviation=(1, 1, 1, 1))
AUTHORS_STD_NORM = Scaling(
    mean=AUTHORS.mean, deviation=(38.7568578, 37.88248729, 40.02898126, 38.7568578)
)


class Selection(Grid):
    """The patches, and the selector that scores them.

    Attributes:
        cut_from: `features` is the paper's way: the stem runs on the whole frame. With `pixels` it
            runs only on the chosen patch, so the same FLOPs buy a much larger picture.
        width: The channels of both its convolutions.
        pool: What the features are first averaged over, in time and in space. Without that, the
            selector alone costs more than a whole MobileNet.
    """

    cut_from: Literal["features", "pixels"] = "features"
    width: _Count = 16
    pool: tuple[_Count, _Count] = (1, 1)


class Design(Span):
    """A backbone, how many frames it reads, and whether it chooses a patch.

    Attributes:
        multiplier: Of a MobileNet's channels.
        stem_frames: How many frames a ResNet's first kernel spans.
        shortcut: A ResNet's: `A` adds zeros, and `B` projects.
        hidden: The size of C3D's dense layers.
        scaling: Of its pixels. Training takes it from the first weights, or else from the data.
    """

    backbone: BackboneName
    multiplier: Annotated[float, Field(ge=0.125, le=4)] = 1.0
    stem_frames: Literal[3, 7] = 3
    shortcut: Literal["A", "B"] = "B"
    hidden: _Count = 2048
    scaling: Scaling | None = None
    patches: Selection | None = None

    @model_validator(mode="after")
    def _is_buildable(self) -> Self:
        if self.backbone.startswith("c3d") and (self.patches or self.frames < 16):
            raise ValueError("C3D needs 16 frames or more, and cannot choose a patch")
        return self

    @property
    def cuts_pixels(self) -> bool:
        return self.patches is not None and self.patches.cut_from == "pixels"

    @property
    def span(self) -> Span:
        return Span(frames=self.frames, step=self.step)
