"""The detector that ships: one trunk for both maps, taught by the two-branched one."""

import copy
from random import Random

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from beckon_backend.picture import Floats, Pixels
from beckon_backend.routing import PATCH_PX
from beckon_build.compose import View, log_uniform, random_tilt, transplant
from beckon_build.dataset import Dataset, Pyramid, crop_pixels, scene_pixels
from beckon_build.degrade import smear
from beckon_build.detector_examples import HAND_PX, SIDE_PX, detector_view, patch_target
from beckon_build.labels import IDLE
from beckon_build.networks import Spotter, layer, motion_of, planes_of, stem_of, with_context
from beckon_build.trainer import Examples

_MAPS, _WIDTH = 2, 48
_FOOTAGE_SHARE, _NO_POSE = 0.17, 0.06


class Scout(nn.Module):
    """It costs half of what a `Spotter` does, and starts from that one's layers for poses."""

    def __init__(self, teacher: Spotter | None = None) -> None:
        super().__init__()
        layers = copy.deepcopy((teacher or Spotter()).detector).requires_grad_()
        self.fine, self.coarse = layers.fine, layers.coarse
        colours = self.fine.get_parameter("0.0.weight").detach() / layers.spread
        self.stem = nn.Parameter(torch.cat([colours * 64, 0.02 * torch.randn(16, 1, 3, 3)], 1))
        self.fine.set_submodule("0.0", nn.Identity())
        self.merge = layer(32, _WIDTH, kernel=1)
        self.head = nn.Conv2d(_WIDTH, 5 * _MAPS, 1)
        self.head.bias = nn.Parameter(torch.tensor([-4, 0, 0, 0.6, 0.7] * _MAPS))
        # Scaling the weights, which a runtime does once, spares it scaling every pixel.
        self.gain = nn.Buffer(torch.tensor([1 / 64] * 3 + [1]).view(4, 1, 1), persistent=False)

    def logits(self, pictures: Tensor) -> Tensor:
        planes = planes_of(pictures)
        seen = torch.cat([planes[:, :3] - 128, motion_of(planes)], dim=1)
        stem = stem_of(seen, self.stem * self.gain)
        logits: Tensor = self.head(self.merge(with_context(self.fine(stem), self.coarse)))
        return logits

    def forward(self, pictures: Tensor) -> Tensor:
        """As `Spotter.forward`."""
        score, box, moving_score, moving_box = torch.split(self.logits(pictures), [1, 4] * _MAPS, 1)
        return torch.cat([score.sigmoid(), box, moving_score.sigmoid(), moving_box], dim=1)


def imitation_loss(teacher: nn.Module, scout: Scout, pictures: Tensor, ceiling: Tensor) -> Tensor:
    """Agreement with the teacher, wherever either of them sees something of a hand.

    `ceiling` is the most that each patch may score for a pose, which corrects the teacher.
    """
    with torch.no_grad():
        taught = teacher(pictures).unflatten(1, (_MAPS, -1))
        taught[:, 0, 0].clamp_(max=ceiling)
    own = torch.unflatten(scout.logits(pictures), 1, (_MAPS, -1))
    score, own_logit = taught[:, :, 0], own[:, :, 0]
    weight = torch.maximum(score, own_logit.detach().sigmoid()) ** 1.5
    misjudged = weight * (own_logit - score.logit(1e-4)) ** 2
    misplaced = score**2 * (own[:, :, 1:] - taught[:, :, 1:]).abs().sum(2)
    total: Tensor = (misjudged + misplaced).sum()
    return total / len(pictures)


class ScoutExamples:
    """The teacher's own collages, and footage, whose heads and furniture it takes for hands."""

    def __init__(self, dataset: Dataset, stills: Examples, pairs: Examples) -> None:
        self._stills, self._pairs, self._footage = stills, pairs, dataset.footage
        self._crops = [crop for crop in dataset.crops if crop.label not in (IDLE, "other")]

    def __call__(self, rng: Random) -> tuple[Pixels, Floats]:
        if rng.random() < _FOOTAGE_SHARE:
            return self._from_footage(rng)
        collage = (self._stills if rng.random() < 0.6 else self._pairs)(rng)[0]
        shifted = np.roll(collage, (rng.randint(-8, 8), rng.randint(-8, 8)), (0, 1))
        mirrored = cv2.flip(shifted, 1) if rng.random() < 0.5 else shifted
        return _varied(rng, mirrored), np.ones((SIDE_PX // PATCH_PX,) * 2, np.float32)

    def _from_footage(self, rng: Random) -> tuple[Pixels, Floats]:
        """Hands are set into it, or the look of a video would itself come to mean no pose."""
        index = rng.randrange(len(self._footage))
        pixels, before = (scene_pixels(self._footage[own]) for own in (index, index - 1))
        scale = log_uniform(rng, 130, 560) / len(pixels[0])
        middle, mirror = (SIDE_PX / 2, SIDE_PX / 2), rng.random() < 0.5
        view = View(_lively_point(rng, pixels, before), middle, scale, rng.gauss(0, 7), mirror)
        piece, hands = view.render(pixels, (SIDE_PX, SIDE_PX), cv2.BORDER_REFLECT), []
        for _ in range(rng.choice((0, 1, 1, 2))):
            centre, size = (rng.uniform(12, 116), rng.uniform(12, 116)), log_uniform(rng, *HAND_PX)
            crop = crop_pixels(rng.choice(self._crops))
            piece, box = transplant(rng, piece, crop, centre, size, random_tilt(rng))
            hands.append((box, False))
        piece = smear(rng, piece, 20)
        is_clear = patch_target(hands, SIDE_PX)[1] > 0.5
        ceiling = np.where(is_clear, _NO_POSE, 1).astype(np.float32)
        return _varied(rng, detector_view(piece, piece)), ceiling


def _lively_point(rng: Random, now: Pyramid, before: Pyramid) -> tuple[float, float]:
    """Most often somewhere that has changed, since only such places are searched."""
    height, width = now[0].shape[:2]
    points = [(rng.randrange(width), rng.randrange(height)) for _ in range(rng.choice((1, 30, 30)))]
    if now[0].shape != before[0].shape:
        return points[0]
    return max(points, key=lambda at: cv2.norm(now[0][at[::-1]], before[0][at[::-1]]))


def _varied(rng: Random, collage: Pixels) -> Pixels:
    """Relit. A still one is given a past: a sway, or another view."""
    luma = np.ascontiguousarray(collage[..., 0])
    if (luma == collage[..., 3]).all() and rng.random() < 0.8:
        sway = rng.choice((0.2, 0.5, 1.5, 30))
        shift = np.array([[1, 0, rng.gauss(0, sway)], [0, 1, rng.gauss(0, sway)]])
        collage[..., 3] = cv2.warpAffine(luma, shift, luma.shape, borderMode=cv2.BORDER_REFLECT)
    gain, colour, lift = rng.uniform(0.75, 1.15), rng.uniform(0.7, 1.25), rng.gauss(0, 8)
    chroma = [128 * (1 - colour) + rng.gauss(0, 2) for _ in "uv"]
    light = np.column_stack([np.diag([gain, colour, colour, gain]), [lift, *chroma, lift]])
    return cv2.transform(collage, light)
