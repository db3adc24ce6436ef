"""The papers' 3D networks. Layers have the names that the authors' checkpoints give them.

All take `(batch, channels, time, height, width)` and give logits. Each is a `stem` and a `trunk`,
so that a patch can be chosen between the two. A `fine` one leaves out the first halving of height
and width after its stem's convolution, and has the same weights.
"""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

from beckon_build.papers.depthwise import Depthwise

Stride = tuple[int, int, int]
_KEEP, _HALVE, _HALVE_TIME, _HALVE_SPACE = (1, 1, 1), (2, 2, 2), (2, 1, 1), (1, 2, 2)
_SPACE_AND_TIME = (2, 3, 4)


class Backbone(nn.Module):
    """`first` and `last` name the layers that depend on the modality and on the classes."""

    first: str
    last: str

    def stem(self, clips: Tensor) -> Tensor:
        raise NotImplementedError

    def trunk(self, features: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, clips: Tensor) -> Tensor:
        return self.trunk(self.stem(clips))


def _convolution(
    inputs: int, outputs: int, side: int, stride: Stride = _KEEP, groups: int = 1
) -> nn.Conv3d:
    return nn.Conv3d(inputs, outputs, side, stride, side // 2, groups=groups, bias=False)


class Residual(nn.Module):
    """ResNet's block of two convolutions or, if `grouped`, ResNeXt's of three."""

    def __init__(
        self, inputs: int, outputs: int, stride: Stride, grouped: bool, projects: bool
    ) -> None:
        super().__init__()
        inner = outputs // 2
        convolutions = (
            [
                _convolution(inputs, inner, 1),
                _convolution(inner, inner, 3, stride, groups=32),
                _convolution(inner, outputs, 1),
            ]
            if grouped
            else [_convolution(inputs, outputs, 3, stride), _convolution(outputs, outputs, 3)]
        )
        self.layers = [(layer, nn.BatchNorm3d(layer.out_channels)) for layer in convolutions]
        for number, (convolution, norm) in enumerate(self.layers, 1):
            self.add_module(f"conv{number}", convolution)
            self.add_module(f"bn{number}", norm)
        self._step, self._added = stride[0], outputs - inputs
        self.downsample = (
            nn.Sequential(_convolution(inputs, outputs, 1, stride), nn.BatchNorm3d(outputs))
            if projects and self._added
            else None
        )

    def forward(self, features: Tensor) -> Tensor:
        shortcut, step = features, self._step
        if self.downsample:
            shortcut = self.downsample(features)
        elif self._added:
            thinned = features[:, :, ::step, ::step, ::step]
            shortcut = functional.pad(thinned, (0, 0, 0, 0, 0, 0, 0, self._added))
        for index, (convolution, norm) in enumerate(self.layers):
            features = norm(convolution(features.relu_() if index else features))
        return (features + shortcut).relu_()


class ResidualNetwork(Backbone):
    """ResNeXt-101 if `grouped`, or else the detector's ResNet-10.

    A shortcut that `projects` is He et al.'s type B. Type A thins its input and adds zeros.
    """

    first, last = "conv1", "fc"

    def __init__(
        self,
        channels: int,
        classes: int,
        grouped: bool,
        stem_frames: int,
        projects: bool,
        fine: bool,
    ) -> None:
        super().__init__()
        width, first_width, depths = (64, 256, (3, 4, 23, 3)) if grouped else (16, 16, (1,) * 4)
        kernel, padding = (stem_frames, 7, 7), (stem_frames // 2, 3, 3)
        self.conv1 = nn.Conv3d(channels, width, kernel, _HALVE_SPACE, padding, bias=False)
        self.bn1 = nn.BatchNorm3d(width)
        self.pool = nn.MaxPool3d(3, _HALVE_TIME if fine else _HALVE, 1)
        self._stages = [nn.Sequential() for _ in depths]
        for index, (stage, depth) in enumerate(zip(self._stages, depths, strict=True)):
            for block in range(depth):
                stride = _HALVE if index and not block else _KEEP
                stage.append(Residual(width, first_width << index, stride, grouped, projects))
                width = first_width << index
            self.add_module(f"layer{index + 1}", stage)
        self.fc = nn.Linear(width, classes)

    def stem(self, clips: Tensor) -> Tensor:
        features: Tensor = self.pool(self.bn1(self.conv1(clips)).relu_())
        return features

    def trunk(self, features: Tensor) -> Tensor:
        for stage in self._stages:
            features = stage(features)
        logits: Tensor = self.fc(features.mean(_SPACE_AND_TIME))
        return logits


class C3D(Backbone):
    """The paper's or, if `normed`, the later one, which also pools differently at both ends."""

    first, last = "group1.0", "fc.0"

    def __init__(
        self, channels: int, classes: int, shape: tuple[int, int, int], normed: bool, hidden: int
    ) -> None:
        super().__init__()
        pools = [nn.MaxPool3d(2) for _ in range(5)]
        pools[0] = nn.MaxPool3d(2 if normed else _HALVE_SPACE, _HALVE_SPACE)
        if normed:
            pools[4] = nn.MaxPool3d(_HALVE_SPACE, 2, (0, 1, 1))
        stages = (channels, 64), (64, 128), (128, 256, 256), (256, 512, 512), (512, 512, 512)
        self._groups = [nn.Sequential() for _ in stages]
        for index, (group, widths) in enumerate(zip(self._groups, stages, strict=True)):
            for inputs, outputs in pairwise(widths):
                group.append(nn.Conv3d(inputs, outputs, 3, padding=1))
                group.extend([nn.BatchNorm3d(outputs)] if normed else [])
                group.append(nn.ReLU(inplace=True))
            self.add_module(f"group{index + 1}", group.append(pools[index]))
        self.fc1, self.fc2 = (
            nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Dropout(0.5))
            for inputs in (self.flattened(shape, normed), hidden)
        )
        self.fc = nn.Sequential(nn.Linear(hidden, classes))

    @staticmethod
    def flattened(shape: tuple[int, int, int], normed: bool) -> int:
        """How many numbers its last pooling leaves of so many frames, rows and columns."""
        frames, height, width = shape
        if normed:
            return 512 * (((frames - 1) // 8 + 1) // 2) * _pooled(height) * _pooled(width)
        return 512 * (frames // 16) * (height // 32) * (width // 32)

    def stem(self, clips: Tensor) -> Tensor:
        features: Tensor = self._groups[0](clips)
        return features

    def trunk(self, features: Tensor) -> Tensor:
        for group in self._groups[1:]:
            features = group(features)
        logits: Tensor = self.fc(self.fc2(self.fc1(features.flatten(1))))
        return logits


def _pooled(side: int) -> int:
    return side // 32 + 1


class Separable(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: Stride) -> None:
        super().__init__()
        self.conv1, self.bn1 = Depthwise(inputs, stride), nn.BatchNorm3d(inputs)
        self.conv2, self.bn2 = _convolution(inputs, outputs, 1), nn.BatchNorm3d(outputs)

    def forward(self, features: Tensor) -> Tensor:
        result: Tensor = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu_()))
        return result.relu_()


class _Inverted(nn.Module):
    def __init__(
        self, inputs: int, outputs: int, stride: Stride, expansion: int, adds_input: bool
    ) -> None:
        super().__init__()
        inner, self._adds_input = inputs * expansion, adds_input
        self.conv = nn.Sequential(
            *(_normed(_convolution(inputs, inner, 1), nn.ReLU6) if expansion > 1 else ()),
            *_normed(Depthwise(inner, stride), nn.ReLU6),
            _convolution(inner, outputs, 1),
            nn.BatchNorm3d(outputs),
        )

    def forward(self, features: Tensor) -> Tensor:
        result: Tensor = self.conv(features)
        return features + result if self._adds_input else result


def _normed(convolution: nn.Conv3d, activation: type[nn.ReLU | nn.ReLU6]) -> nn.Sequential:
    norm = nn.BatchNorm3d(convolution.out_channels)
    return nn.Sequential(convolution, norm, activation(inplace=True))


class MobileNet(Backbone):
    """Köpüklü et al.'s 3D MobileNet or, if `inverted`, their MobileNetV2."""

    first, last = "features.0.0", "classifier.1"
    # Channels, blocks, whether the first of them halves, and in V2 the expansion.
    V1_STAGES = (
        (64, 1, True, 1),
        (128, 2, True, 1),
        (256, 2, True, 1),
        (512, 6, True, 1),
        (1024, 2, False, 1),
    )
    V2_STAGES = (
        (16, 1, False, 1),
        (24, 2, True, 6),
        (32, 3, True, 6),
        (64, 4, True, 6),
        (96, 3, False, 6),
        (160, 3, True, 6),
        (320, 1, False, 6),
    )

    def __init__(
        self, channels: int, classes: int, inverted: bool, multiplier: float, fine: bool
    ) -> None:
        super().__init__()
        width = int(32 * multiplier)
        stem = _convolution(channels, width, 3, _HALVE_SPACE)
        self.features = nn.Sequential(_normed(stem, nn.ReLU6 if inverted else nn.ReLU))
        halving = _HALVE_TIME if fine else _HALVE
        for nominal, blocks, halves, expansion in self.V2_STAGES if inverted else self.V1_STAGES:
            for block in range(blocks):
                outputs, stride = int(nominal * multiplier), _KEEP
                if halves and not block:
                    stride, halving = halving, _HALVE
                adds_input = stride == _KEEP and width == outputs
                self.features.append(
                    _Inverted(width, outputs, stride, expansion, adds_input)
                    if inverted
                    else Separable(width, outputs, stride)
                )
                width = outputs
        if inverted:
            inputs, width = width, int(1280 * max(multiplier, 1))
            self.features.append(_normed(_convolution(inputs, width, 1), nn.ReLU6))
        self.classifier = nn.Sequential(nn.Dropout(0.2), nn.Linear(width, classes))

    def stem(self, clips: Tensor) -> Tensor:
        features: Tensor = self.features[0](clips)
        return features

    def trunk(self, features: Tensor) -> Tensor:
        logits: Tensor = self.classifier(self.features[1:](features).mean(_SPACE_AND_TIME))
        return logits
