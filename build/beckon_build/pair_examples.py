"""What the follower, and the detector's motion branch, should each say of a pair of frames."""

import math
from random import Random

import cv2
import numpy as np

from beckon_backend.change import slices
from beckon_backend.geometry import Box
from beckon_backend.picture import GREY, Floats, Picture, Pixels
from beckon_backend.routing import PATCH_PX
from beckon_build.compose import log_uniform
from beckon_build.dataset import Dataset
from beckon_build.degrade import record, relight, sharpen, smear
from beckon_build.detector_examples import HAND_PX, SIDE_PX, cells, detector_view, patch_target
from beckon_build.pairs import Marked, Pairs

FOLLOW_PX, FOLLOW_IN_HANDS = 64, 3.2
_CANVAS_PX = 80
_STILL, _MOVING = 0.03, 0.1
"""Hand sizes moved between the two frames. In between, the detector may say either."""
_HANGING = 0.7
_MERE_PARTS = 3.2
"""A hand this many times the usual size shows only its parts, and they are not hands."""


def _filmed(rng: Random, now: Pixels, before: Pixels, hand_px: float) -> tuple[Pixels, Pixels]:
    """Through one lens and in one light, but each with noise of its own."""
    both = np.vstack([now, before])
    if rng.random() < 0.5:
        both = smear(rng, both, hand_px)
    both = relight(rng, sharpen(rng, both))
    if rng.random() < 0.6:  # a video codec repeats what is still, noise and all
        both = record(rng, both)
    return both[: len(now)], both[len(now) :]


class FollowerExamples:
    def __init__(self, dataset: Dataset) -> None:
        self.pairs = Pairs(dataset)

    def __call__(self, rng: Random) -> tuple[Pixels, Floats]:
        """A window with its past, and the detector's kind of map with four traits and weights."""
        usual_px = _CANVAS_PX / FOLLOW_IN_HANDS
        # A fist that is thrown open doubles in size from one look to the next.
        growth = rng.uniform(0.2, 0.85) if rng.random() < 0.22 else rng.gauss(0, 0.25)
        size = usual_px * math.exp(min(max(growth, -0.6), 0.85))
        spread = usual_px * rng.choice((0.2, 0.45, 0.75))
        offset = np.array([rng.gauss(0, spread), rng.gauss(0, spread)])
        centre = _CANVAS_PX / 2 + offset.clip(-0.42 * _CANVAS_PX, 0.42 * _CANVAS_PX)
        now, before, hands = self.pairs.draw(rng, (_CANVAS_PX, _CANVAS_PX), centre, size)
        side = min(round(log_uniform(rng, 12, 50) * FOLLOW_IN_HANDS / 2) * 2, _CANVAS_PX)
        small = (cv2.resize(p, (side, side), interpolation=cv2.INTER_AREA) for p in (now, before))
        frames = _filmed(rng, next(small), next(small), side / FOLLOW_IN_HANDS)
        picture, past = map(Picture.from_bgr, frames)
        window = picture.window(picture.bounds, FOLLOW_PX, past)
        hands = [hand._replace(box=hand.box.scaled(FOLLOW_PX / _CANVAS_PX)) for hand in hands]
        frame = Box(0, 0, FOLLOW_PX, FOLLOW_PX)
        if rng.random() < 0.2:
            frame = _cut_by_an_edge(rng, window)
        return window, _follower_target(hands, frame)


def _cut_by_an_edge(rng: Random, window: Pixels) -> Box:
    """Grey out what would lie beyond the frame, and return the rest."""
    edges, side = [0, 0, FOLLOW_PX, FOLLOW_PX], rng.randrange(4)
    edges[side] += rng.randint(6, FOLLOW_PX // 2 - 2) * (1 if side < 2 else -1)
    kept = window[slices(Box(*edges))].copy()
    window[:] = GREY
    window[slices(Box(*edges))] = kept
    return Box(*edges)


def _follower_target(hands: list[Marked], bounds: Box) -> Floats:
    usual_px = FOLLOW_PX / FOLLOW_IN_HANDS
    traits = np.zeros((8, *(FOLLOW_PX // PATCH_PX,) * 2), np.float32)
    marked = []
    for hand in (hand for hand in hands if 0.25 < hand.box.size / usual_px < _MERE_PARTS):
        is_wanted = (
            hand.is_sure
            and hand.box.share_inside(bounds) > 0.55
            and 0.4 < hand.box.size / usual_px < 2.6
        )
        marked.append((hand.box, is_wanted))
        if is_wanted:
            way = (None, None) if hand.direction is None else hand.direction
            known = (*way, hand.openness, hand.carried)
            values = [value or 0 for value in known] + [value is not None for value in known]
            x, y = (int(middle // PATCH_PX) for middle in hand.box.centre)
            traits[:, max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2] = np.reshape(values, (8, 1, 1))
    return np.concatenate([patch_target(marked, FOLLOW_PX), traits])


class SpotterExamples:
    def __init__(self, dataset: Dataset) -> None:
        self.pairs = Pairs(dataset)

    def __call__(self, rng: Random) -> tuple[Pixels, Floats]:
        """A collage with its past, and the map of the raised hands that move by themselves."""
        usual_px = log_uniform(rng, *HAND_PX)
        now, before = np.empty((2, SIDE_PX, SIDE_PX, 3), np.uint8)
        marked = []
        for cell in cells(rng, Box(0, 0, SIDE_PX, SIDE_PX), usual_px * rng.uniform(4, 10)):
            left, top, right, bottom = map(int, cell)
            size = usual_px * log_uniform(rng, 0.85, 1.2)
            margin = min(0.5 * size, cell.width / 2, cell.height / 2)
            centre = np.array([rng.uniform(margin, s - margin) for s in (cell.width, cell.height)])
            pair = self.pairs.draw(rng, (bottom - top, right - left), centre, size)
            now[top:bottom, left:right], before[top:bottom, left:right] = pair.now, pair.before
            for hand in pair.hands:
                box = hand.box.moved(left, top)
                is_whole = box.size < _MERE_PARTS * size and box.shared_area(cell)
                if is_whole and (hand.moved is None or hand.moved > _STILL):
                    marked.append((box, _must_be_spotted(hand) and box.share_inside(cell) > 0.6))
        return detector_view(*_filmed(rng, now, before, usual_px)), patch_target(marked, SIDE_PX)


def _must_be_spotted(hand: Marked) -> bool:
    is_raised = hand.direction is not None and hand.direction[1] < _HANGING
    return is_raised and (hand.moved or 0) > _MOVING and hand.box.size > 0.8 * HAND_PX[0]
