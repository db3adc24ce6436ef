"""The default pack's two networks. Both take `uint8` YUV pictures as `(batch, height, width, 3)`.

They use only plain convolutions, which at this size run faster on a CPU than depthwise ones.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from beckon_build.classifier_examples import WINDOW_IN_HANDS, WINDOW_PX
from beckon_build.labels import CLASSES

EMBEDDING_SIZE = 128


def _layer(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, min(kernel // 2, 1), bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(channels)

    def forward(self, features: Tensor) -> Tensor:
        return functional.relu(features + self.norm(self.convolution(features)))


class Detector(nn.Module):
    """Scores each 8x8 patch for the centre of a posing hand, and gives that hand's box."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(_layer(3, 24, 4, kernel=6), _layer(24, 32, 2), _Residual(32))
        self.coarse = nn.Sequential(
            _layer(32, 48, 2), _Residual(48), _Residual(48), _layer(48, 32, kernel=1)
        )
        self.merge = _layer(32, 32)
        self.head = nn.Conv2d(32, 5, 1)
        self.head.bias = nn.Parameter(torch.tensor([-4.0, 0, 0, 0.5, 0.8]))
        self.spread = nn.Buffer(torch.tensor([64.0, 16, 16]).view(1, 3, 1, 1), persistent=False)

    def logits(self, pictures: Tensor) -> Tensor:
        fine = self.fine((pictures.permute(0, 3, 1, 2).float() - 128) / self.spread)
        context = functional.interpolate(self.coarse(fine), scale_factor=2.0)
        logits: Tensor = self.head(self.merge(fine + context))
        return logits

    def forward(self, pictures: Tensor) -> Tensor:
        """`(batch, 5, rows, columns)`, as `beckon_backend.routing.best_patches` reads it."""
        logits = self.logits(pictures)
        return torch.cat([logits[:, :1].sigmoid(), logits[:, 1:]], dim=1)


class Classifier(nn.Module):
    """Names the shape in a window and finds the hand's box in it, so it is the tracker too."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *(_layer(3, 24, 2), _layer(24, 40, 2), _Residual(40)),
            *(_layer(40, 80, 2), _Residual(80), _Residual(80)),
            *(_layer(80, 128, 2), _Residual(128), _layer(128, 64, kernel=1), nn.Flatten()),
        )
        features = 64 * (WINDOW_PX // 16) ** 2
        self.embed = nn.Sequential(
            nn.Linear(features, EMBEDDING_SIZE, bias=False), nn.BatchNorm1d(EMBEDDING_SIZE)
        )
        self.head = nn.Linear(EMBEDDING_SIZE, len(CLASSES))
        self.place = nn.Linear(features, 4)
        nn.init.zeros_(self.place.weight)
        centred = -math.log(WINDOW_IN_HANDS)
        self.usual = nn.Buffer(torch.tensor([0, 0, centred - 0.35, centred]), persistent=False)
        self.gain = nn.Buffer(torch.tensor([1.0, 3, 3]).view(1, 3, 1, 1), persistent=False)

    def logits(self, windows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        # Each window is normalised by itself, which takes out exposure and colour casts.
        pixels = windows.permute(0, 3, 1, 2).float()
        pixels = pixels - pixels.mean((2, 3), keepdim=True)
        contrast = pixels[:, :1].abs().mean((2, 3), keepdim=True) + 4
        features = self.body(pixels * (self.gain / contrast))
        embedding = self.embed(features)
        placement = 0.1 * self.place(features) + self.usual
        return self.head(functional.relu(embedding)), placement, embedding

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Class probabilities, the box as `routing.box_in_window` reads it, and the embedding."""
        logits, placement, embedding = self.logits(windows)
        return logits.softmax(dim=1), placement, embedding


def detector_loss(network: Detector, pictures: Tensor, target: Tensor) -> Tensor:
    """CenterNet's focal loss on the scores, and L1 on the boxes."""
    logits = network.logits(pictures)
    score, is_hand, as_negative, as_box = logits[:, 0], target[:, 0], target[:, 1], target[:, 2]
    missed = is_hand * (-score).sigmoid() ** 2 * functional.softplus(-score)
    imagined = as_negative * score.sigmoid() ** 2 * functional.softplus(score)
    error = (logits[:, 1:] - target[:, 3:]).abs()
    size = target[:, 5:].amax(dim=1).exp()
    misplaced = as_box * (2 * error[:, :2].sum(1) / size + error[:, 2:].sum(1))
    return (missed + imagined + misplaced).sum() / is_hand.sum().clamp(min=1)


def classifier_loss(
    network: Classifier, windows: Tensor, allowed: Tensor, prior: Tensor, placement: Tensor
) -> Tensor:
    """Cross-entropy of the allowed classes taken together, lightly smoothed, and L1 on the box."""
    logits, placed, _ = network.logits(windows)
    log_scores = (logits + prior).log_softmax(dim=1)
    wrong = -log_scores.masked_fill(allowed == 0, -math.inf).logsumexp(dim=1)
    error = (placed - placement[:, :4]).abs()
    misplaced = placement[:, 4] * (3 * error[:, :2].sum(1) + error[:, 2:].sum(1))
    return (wrong - 0.01 * log_scores.mean(dim=1) + misplaced).mean()
