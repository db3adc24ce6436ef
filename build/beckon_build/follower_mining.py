"""Finds what the follower takes for a hand where there is none: faces, feet, prints, clutter."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

import cv2
import numpy as np
import torch

from beckon_backend.geometry import Box
from beckon_backend.picture import Floats, Picture, Pixels
from beckon_backend.routing import hands_in
from beckon_build.compose import View
from beckon_build.dataset import Dataset, Pyramid, scene_pixels
from beckon_build.networks import Follower
from beckon_build.pair_examples import FOLLOW_IN_HANDS, FOLLOW_PX
from beckon_build.pairs import ClipPlace, Mistakes, Pairs
from beckon_build.puppet import shifted
from beckon_build.windows import Mistake

_THRESHOLD = 0.2
_BATCH = 50
_A_PHOTO = -1


class _Trial(NamedTuple):
    """`source` is a clip and its frame, or `_A_PHOTO` and a scene."""

    source: tuple[int, int]
    square: Box
    window: Pixels
    hands: Sequence[Box]


def mine_follower(pairs: Pairs, follower: Follower, rng: Random, batches: int) -> Floats:
    """Rows of source, box and score."""
    follower.eval()
    trials, rows = _trials(pairs, rng), []
    for _ in range(batches):
        batch = [next(trials) for _ in range(_BATCH)]
        with torch.inference_mode():
            maps = follower(torch.from_numpy(np.stack([trial.window for trial in batch]))).numpy()
        for trial, patches in zip(batch, maps, strict=True):
            for found in hands_in(patches, trial.square, _THRESHOLD, limit=2):
                box = found.box
                if all(box.share_inside(h) < 0.3 or box.size < 0.3 * h.size for h in trial.hands):
                    rows.append([*trial.source, *box, found.score])
    return np.array(rows).reshape(-1, 7)


def note_mistakes(dataset: Dataset, mistakes: Mistakes, rows: Floats) -> None:
    """Each is repeated the more, the surer the follower was."""
    for clip, index, *box, score in rows.tolist():
        repeats = 1 + int(60 * score**2.5)
        if clip == _A_PHOTO:
            mistakes.in_photos.extend([Mistake(dataset.scenes[int(index)], Box(*box))] * repeats)
        else:
            mistakes.in_clips.extend([ClipPlace(int(clip), int(index), Box(*box))] * repeats)


def _trials(pairs: Pairs, rng: Random) -> Iterator[_Trial]:
    dataset = pairs.sampler.dataset
    indices = {scene: index for index, scene in enumerate(dataset.scenes)}
    while True:
        scene, box = pairs.sampler.near_a_hand(rng)
        square = box.square(FOLLOW_IN_HANDS)
        now = _cut(scene_pixels(scene), square)
        before = shifted(now, np.array([rng.gauss(0, 1.5), rng.gauss(0, 1.5)]))
        hands = [hand.box for hand in scene.hands]
        yield _Trial((_A_PHOTO, indices[scene]), square, _window(now, before), hands)
        if dataset.marked_clips:
            number, index, box = pairs.place_in_a_clip(rng, on_a_hand=False)
            square, frames = box.square(FOLLOW_IN_HANDS), dataset.marked_clips[number]
            window = _window(*(_cut(frames[i].pixels, square) for i in (index, index - 1)))
            hands = [hand.box.square(1.3) for hand in frames[index].hands]
            yield _Trial((number, index), square, window, hands)


def _cut(pixels: Pyramid, square: Box) -> Pixels:
    view = View(square.centre, (FOLLOW_PX / 2,) * 2, FOLLOW_PX / square.width)
    return view.render(pixels, (FOLLOW_PX,) * 2, cv2.BORDER_REPLICATE)


def _window(now: Pixels, before: Pixels) -> Pixels:
    picture = Picture.from_bgr(now)
    return picture.window(picture.bounds, FOLLOW_PX, Picture.from_bgr(before))
