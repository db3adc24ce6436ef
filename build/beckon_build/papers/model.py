"""A whole network: pixels in, logits out, by way of a patch if its design has them."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from beckon_backend.window.manifest import CHANNELS, Modality, Patches, View
from beckon_build.networks import as_real
from beckon_build.papers.backbones import C3D, Backbone, MobileNet, ResidualNetwork
from beckon_build.papers.design import AUTHORS_STD_NORM, Design, Selection
from beckon_build.papers.initialise import initialise

_BINS = 3


class Logits(NamedTuple):
    classes: Tensor
    patches: Tensor | None


class Model(nn.Module):
    """Takes `(batch, frames, height, width, channels)`, from 0 to 255."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, design: Design, view: View, modality: Modality, classes: int) -> None:
        super().__init__()
        self.design, self.view, self.modality, self.classes = design, view, modality, classes
        channels = CHANNELS[modality]
        self.input_shape = (design.frames, view.height, view.width, channels)
        scaling = design.scaling or AUTHORS_STD_NORM
        for name, values in (("mean", scaling.mean), ("deviation", scaling.deviation)):
            self.register_buffer(name, torch.tensor(values[:channels]), persistent=False)
        self.backbone = _backbone(design, view, channels, classes)
        initialise(self.backbone)
        self.selector: Selector | None = None
        if design.patches:
            with torch.no_grad():
                shape = self.eval().features(torch.zeros(1, *self.input_shape)).shape[1:]
            self.selector = Selector(design.patches, *shape)
        self.train()

    def normalised(self, frames: Tensor) -> Tensor:
        """With the backbone's order of axes, though channels stay last in memory."""
        return ((as_real(frames) - self.mean) / self.deviation).permute(0, 4, 1, 2, 3)

    def features(self, frames: Tensor) -> Tensor:
        """What patches are cut from."""
        clips = self.normalised(frames)
        return clips if self.design.cuts_pixels else self.backbone.stem(clips)

    def classify(self, patch: Tensor) -> Tensor:
        return self.backbone.trunk(self.backbone.stem(patch) if self.design.cuts_pixels else patch)

    def forward(self, frames: Tensor) -> Logits:
        features = self.features(frames)
        if self.selector is None:
            return Logits(self.classify(features), None)
        scores, cells = self.selector(features), self.selector.patches.cells
        pairs = zip(features.permute(0, 2, 3, 4, 1), scores.argmax(1).tolist(), strict=True)
        chosen = torch.stack([own[:, *cells[patch]] for own, patch in pairs])
        return Logits(self.classify(chosen.permute(0, 4, 1, 2, 3)), scores)

    @property
    def parameter_count(self) -> int:
        return sum(weight.numel() for weight in self.parameters())

    def gflops(self) -> float:
        """For one window. As in the papers, a multiplication with its addition counts once."""
        was_training = self.training
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            features = self.eval().features(self.mean.new_zeros(1, *self.input_shape))
            if self.selector:
                self.selector(features)
                features = features[:, :, :, *self.selector.patches.cells[0]]
            self.classify(features)
        self.train(was_training)
        return float(counter.get_total_flops()) / 2e9


class Selector(nn.Module):
    """Bhatnagar et al.'s: a convolution, an average pool, a convolution and a linear layer.

    The convolutions run once over the whole map rather than on each patch, so that overlap costs
    nothing. The linear layer reads a patch as 3x3 means, and so can prefer one that is centred.
    """

    down: Tensor
    across: Tensor

    def __init__(
        self, selection: Selection, channels: int, frames: int, height: int, width: int
    ) -> None:
        super().__init__()
        grid = selection.model_dump(include={"rows", "columns", "overlap"})
        shape = channels, frames, height, width
        self.patches = Patches.model_validate({"grid": grid, "features": shape})
        self.convolutions = nn.Sequential()
        sides, (in_time, in_space) = shape[1:], selection.pool
        for inputs, pool in (
            (channels, (in_time, in_space, in_space)),
            (selection.width, (2,) * 3),
        ):
            kernel = tuple(map(min, pool, sides))
            sides = tuple(side // step for side, step in zip(sides, kernel, strict=True))  # type: ignore[assignment]
            self.convolutions.extend(
                [
                    nn.AvgPool3d(kernel) if max(kernel) > 1 else nn.Identity(),  # type: ignore[arg-type]
                    nn.Conv3d(inputs, selection.width, 3, padding=1, bias=False),
                    nn.BatchNorm3d(selection.width),
                    nn.ReLU(inplace=True),
                ]
            )
        boxes, self._columns = self.patches.boxes, selection.columns
        down = _binning([(box.y0, box.y1) for box in boxes[:: self._columns]], sides[1])
        across = _binning([(box.x0, box.x1) for box in boxes[: self._columns]], sides[2])
        self.register_buffer("down", down, persistent=False)
        self.register_buffer("across", across.T.contiguous(), persistent=False)
        self.linear = nn.Conv2d(selection.width, 1, _BINS, _BINS)
        # One patch holds the hand. Starting from that prior keeps the first steps small.
        self.linear.bias = nn.Parameter(-torch.tensor([float(len(boxes))]).log())

    def forward(self, features: Tensor) -> Tensor:
        """`(batch, patches)`: the logit that each holds a gesturing hand."""
        binned = self.down @ self.convolutions(features).mean(2) @ self.across
        logits: Tensor = self.linear(binned).flatten(1)
        return logits


def _binning(spans: list[tuple[float, float]], length: int) -> Tensor:
    """The matrix that averages a line of cells over each third of each span."""
    edges = torch.stack([torch.linspace(*span, _BINS + 1) for span in spans]) * length
    starts, ends, cells = (
        edges[:, :-1].reshape(-1, 1),
        edges[:, 1:].reshape(-1, 1),
        torch.arange(length),
    )
    shares = (torch.minimum(ends, cells + 1) - torch.maximum(starts, cells)).clamp(min=0)
    return functional.normalize(shares, p=1)


def _backbone(design: Design, view: View, channels: int, classes: int) -> Backbone:
    name, fine = design.backbone, design.patches is not None and not design.cuts_pixels
    if name.startswith("c3d"):
        shape = design.frames, view.height, view.width
        return C3D(channels, classes, shape, name == "c3d-bn", design.hidden)
    if name.startswith("mobilenet"):
        return MobileNet(channels, classes, name == "mobilenet-v2", design.multiplier, fine)
    grouped, projects = name == "resnext101", design.shortcut == "B"
    return ResidualNetwork(channels, classes, grouped, design.stem_frames, projects, fine)
