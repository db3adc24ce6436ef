"""The default pack's networks that see: `uint8` pictures in, `(batch, height, width, channels)`.

The channels are Y, U and V, and for those that see motion, the Y of a moment before.
"""

import copy
import math
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from beckon_build.backbone import CHANNELS, STRIDE, Backbone, load_pretrained
from beckon_build.labels import CLASSES
from beckon_build.windows import LOOK, WINDOW_PX

_NECK_CHANNELS, _BOTTLENECK = 160, 128
_NECK_SIZE = _NECK_CHANNELS * math.ceil(WINDOW_PX / STRIDE) ** 2


def layer(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(channels)

    def forward(self, features: Tensor) -> Tensor:
        return functional.relu(features + self.norm(self.convolution(features)))


def as_real(pixels: Tensor) -> Tensor:
    """A caller that works in half precision has cast them already."""
    return pixels if pixels.is_floating_point() else pixels.float()


def planes_of(pictures: Tensor) -> Tensor:
    return as_real(pictures.permute(0, 3, 1, 2))


class Normalise(nn.Module):
    """Each window is normalised by itself, which takes out exposure and colour casts."""

    def __init__(self) -> None:
        super().__init__()
        to_rgb = torch.tensor([[1, 0, 1.37], [1, -0.336, -0.698], [1, 1.732, 0]])
        self.to_rgb = nn.Buffer(0.8 * to_rgb, persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        pixels = pixels - pixels.mean((2, 3), keepdim=True)
        return pixels / (pixels[:, :1].abs().mean((2, 3), keepdim=True) + 4)

    def for_yuv(self, weight: Tensor) -> Tensor:
        """An RGB stem's. A runtime converts weights once, and would convert pixels every time."""
        return (weight.permute(0, 2, 3, 1) @ self.to_rgb).permute(0, 3, 1, 2)


def stem_of(pixels: Tensor, weight: Tensor) -> Tensor:
    return functional.conv2d(pixels, weight, stride=2, padding=1)


def motion_of(planes: Tensor) -> Tensor:
    """The change of luma, squashed so that a faint one counts nearly as a stark one does."""
    change = planes[:, :1] - planes[:, 3:]
    return 3 * change / (change.abs() + 20)


class PatchNetwork(nn.Module):
    """Scores each 8x8 patch for the centre of a hand, and gives that hand's box."""

    def __init__(self, channels: int, usual_size: tuple[float, float], traits: int = 0) -> None:
        super().__init__()
        self.head = nn.Conv2d(channels, 5 + traits, 1)
        self.head.bias = nn.Parameter(torch.tensor([-4.0, 0, 0, *usual_size, *[0] * traits]))

    def features(self, pictures: Tensor) -> Tensor:
        raise NotImplementedError

    def read_out(self, features: Tensor) -> Tensor:
        """`(batch, 5 + traits, rows, columns)`, as `beckon_backend.routing` reads it."""
        logits = self.head(features)
        return torch.cat([logits[:, :1].sigmoid(), logits[:, 1:]], dim=1)

    def forward(self, pictures: Tensor) -> Tensor:
        return self.read_out(self.features(pictures))


def with_context(fine: Tensor, coarse: nn.Module) -> Tensor:
    context: Tensor = functional.interpolate(coarse(fine), scale_factor=2.0)
    return fine + context


class Detector(PatchNetwork):
    """Finds posing hands in whole frames. Plain convolutions suit a CPU better than depthwise."""

    def __init__(self) -> None:
        super().__init__(32, usual_size=(0.5, 0.8))
        self.fine = nn.Sequential(
            layer(3, 16, 2), layer(16, 24, 2), layer(24, 32, 2), _Residual(32)
        )
        self.coarse = nn.Sequential(
            layer(32, 48, 2), _Residual(48), _Residual(48), layer(48, 32, kernel=1)
        )
        self.merge = layer(32, 32)
        self.spread = nn.Buffer(torch.tensor([64.0, 16, 16]).view(1, 3, 1, 1), persistent=False)

    def colours(self, planes: Tensor) -> Tensor:
        return (planes[:, :3] - 128) / self.spread

    def trunk(self, colours: Tensor) -> Tensor:
        return with_context(self.fine(colours), self.coarse)

    def features(self, pictures: Tensor) -> Tensor:
        features: Tensor = self.merge(self.trunk(self.colours(planes_of(pictures))))
        return features


class Spotter(PatchNetwork):
    """A branch on a trained detector, which it leaves as it is. It finds moving hands."""

    def __init__(self, detector: Detector | None = None) -> None:
        super().__init__(24, usual_size=(0.6, 0.6))
        self.detector = (copy.deepcopy(detector) or Detector()).requires_grad_(False)
        self.fine = nn.Sequential(layer(4, 8, 2), layer(8, 16, 2), layer(16, 32, 2))
        self.join = layer(64, 32, kernel=1)
        self.coarse = nn.Sequential(layer(32, 32, 2), _Residual(32))
        self.merge = layer(32, 24)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.detector.eval()
        return self

    def features(self, pictures: Tensor) -> Tensor:
        return self._both(pictures)[1]

    def forward(self, pictures: Tensor) -> Tensor:
        """The map of posing hands, then that of moving hands: `(batch, 10, rows, columns)`."""
        trunk, own = self._both(pictures)
        posing = self.detector.read_out(self.detector.merge(trunk))
        return torch.cat([posing, self.read_out(own)], dim=1)

    def _both(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        planes = planes_of(pictures)
        colours = self.detector.colours(planes)
        trunk = self.detector.trunk(colours)
        own = self.fine(torch.cat([colours, motion_of(planes)], dim=1))
        joined = self.join(torch.cat([own, trunk], dim=1))
        return trunk, self.merge(with_context(joined, self.coarse))


class Locator(PatchNetwork):
    """A stronger detector for one window, which starts from a classifier's trained layers."""

    def __init__(self, backbone: Backbone | None = None) -> None:
        super().__init__(48, usual_size=(1.0, 1.35))
        layers = (copy.deepcopy(backbone) or Backbone()).requires_grad_()
        self.normalise = Normalise()
        self.fine = nn.Sequential(layers.conv_stem, layers.bn1, nn.ReLU(), layers.blocks[:2])
        self.coarse = nn.Sequential(layers.blocks[2], layer(96, 64, kernel=1))
        self.merge = layer(64, 48)

    def features(self, pictures: Tensor) -> Tensor:
        weight = self.normalise.for_yuv(self.fine.get_parameter("0.weight"))
        fine = self.fine[1:](stem_of(self.normalise(planes_of(pictures)), weight))
        features: Tensor = self.merge(with_context(fine, self.coarse))
        return features


class Follower(PatchNetwork):
    """Finds any hand in a window, however turned or blurred. It starts from a trained locator.

    Its traits are where the fingers point (x, y), how open the hand is, and the share of its
    motion that is the camera's or the body's.
    """

    def __init__(self, locator: Locator | None = None) -> None:
        super().__init__(48, usual_size=(0.75, 0.75), traits=4)
        layers = copy.deepcopy(locator) or Locator()
        self.normalise, self.stem, self.fine = layers.normalise, layers.fine[0], layers.fine[1:]
        self.coarse, self.merge = layers.coarse, layers.merge
        self.motion_stem = nn.Conv2d(1, 32, 3, 2, 1, bias=False)

    def features(self, pictures: Tensor) -> Tensor:
        planes = planes_of(pictures)
        weight = self.normalise.for_yuv(self.stem.get_parameter("weight"))
        stem = stem_of(
            torch.cat([self.normalise(planes[:, :3]), motion_of(planes)], dim=1),
            torch.cat([weight, self.motion_stem.weight], dim=1),
        )
        features: Tensor = self.merge(with_context(self.fine(stem), self.coarse))
        return features


class Placer(nn.Linear):
    """The hand's box in a look's window, as `routing.box_in_window` reads it."""

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs, 4)
        nn.init.zeros_(self.weight)
        centred = -math.log(LOOK.in_hands)
        self.usual = nn.Buffer(torch.tensor([0, 0, centred - 0.35, centred]), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        return 0.1 * super().forward(features) + self.usual


class Classifier(nn.Module):
    """Names the shape in a window and finds the hand's box in it, so it is the tracker too."""

    def __init__(self, backbone_weights: str | None = None) -> None:
        super().__init__()
        self.backbone = Backbone()
        if backbone_weights:
            load_pretrained(self.backbone, backbone_weights, "MobileNetV4-Conv-Small")
        self.neck = nn.Sequential(layer(CHANNELS, _NECK_CHANNELS, kernel=1), nn.Flatten())
        self.embed = nn.Sequential(
            nn.Linear(_NECK_SIZE, _BOTTLENECK, bias=False), nn.BatchNorm1d(_BOTTLENECK)
        )
        self.head = nn.Linear(_BOTTLENECK, len(CLASSES))
        self.place = Placer(_NECK_SIZE)
        self.normalise = Normalise()

    def logits(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        weight = self.normalise.for_yuv(self.backbone.conv_stem.weight)
        features = self.neck(self.backbone(stem_of(self.normalise(planes_of(windows)), weight)))
        return self.head(functional.relu(self.embed(features))), self.place(features)

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        logits, placement = self.logits(windows)
        return logits.softmax(dim=1), placement


def patch_loss(network: PatchNetwork, pictures: Tensor, target: Tensor) -> Tensor:
    """CenterNet's focal loss on the scores, L1 on the boxes, and L2 on any traits."""
    logits: Tensor = network.head(network.features(pictures))
    score, is_hand, as_negative, as_box = logits[:, 0], target[:, 0], target[:, 1], target[:, 2]
    missed = is_hand * (-score).sigmoid() ** 2 * functional.softplus(-score)
    imagined = as_negative * score.sigmoid() ** 2 * functional.softplus(score)
    error = (logits[:, 1:5] - target[:, 3:7]).abs()
    size = target[:, 5:7].amax(dim=1).exp()
    misplaced = as_box * (2 * error[:, :2].sum(1) / size + error[:, 2:].sum(1))
    if target.shape[1] > 7:
        traits, is_known = target[:, 7:].chunk(2, dim=1)
        misplaced = misplaced + as_box * (is_known * (logits[:, 5:] - traits) ** 2).sum(1)
    # A collage holds many small hands or one large one. Unweighted, the small would be all.
    weight = is_hand.sum((1, 2), keepdim=True).clamp(min=1) ** -0.5
    total: Tensor = (weight * (missed + imagined + misplaced)).sum()
    return total / (weight * is_hand).sum().clamp(min=1)


def class_loss(logits: Tensor, allowed: Tensor) -> Tensor:
    """For each row, the cross-entropy of the allowed classes taken together, lightly smoothed."""
    log_scores = logits.log_softmax(dim=1)
    wrong = -log_scores.masked_fill(allowed == 0, -math.inf).logsumexp(dim=1)
    return wrong - 0.005 * log_scores.mean(dim=1)


def box_loss(placed: Tensor, placement: Tensor) -> Tensor:
    error = (placed - placement[:, :4]).abs()
    return placement[:, 4] * (3 * error[:, :2].sum(1) + error[:, 2:].sum(1))


def classifier_loss(
    network: Classifier, windows: Tensor, allowed: Tensor, prior: Tensor, placement: Tensor
) -> Tensor:
    logits, placed = network.logits(windows)
    return (class_loss(logits + prior, allowed) + box_loss(placed, placement)).mean()
