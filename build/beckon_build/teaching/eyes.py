"""A pack's networks, as teaching uses them: to find hands in a picture, and to describe them."""

import math
from random import Random

import cv2
import numpy as np

from beckon_backend.driver import Networks, Result, Task, drive
from beckon_backend.geometry import Box
from beckon_backend.looking import Looker, Reading, Sighting, read
from beckon_backend.manifest import FOLLOWER, StreamingManifest
from beckon_backend.picture import Picture, Pixels, halve, snapped
from beckon_backend.pursuit import is_hanging
from beckon_backend.routing import Candidate, hands_in
from beckon_backend.search import search
from beckon_build.compose import View, log_uniform
from beckon_build.degrade import record, relight, sharpen, smear

PORTRAIT_PX, PORTRAIT_IN_HANDS = 128, 2.4
USUAL_SENSITIVITY = 0.5
_MOST_CANDIDATES = 12
_UNSEEN, _HANGING_ODDS = 0.12, 0.5


def portrait_of(picture: Picture, box: Box) -> Pixels:
    """A hand in the middle of its surroundings, as BGR."""
    window = picture.window(snapped(box, PORTRAIT_IN_HANDS, PORTRAIT_PX), PORTRAIT_PX)
    luma, u, v = cv2.split(window)
    return Picture(luma, halve(u), halve(v)).to_bgr()


class Eyes:
    def __init__(self, manifest: StreamingManifest, networks: Networks) -> None:
        self.manifest, self.networks = manifest, networks
        self.looker = Looker(manifest, USUAL_SENSITIVITY)

    def run(self, task: Task[Result]) -> Result:
        [result] = drive([task], self.networks)
        if isinstance(result, Exception):
            raise result
        return result

    def sightings(self, picture: Picture) -> list[Sighting]:
        """Whatever a camera would take a look at, be it a hand or not."""
        candidates, *_ = self.run(search(picture, picture, [picture.bounds], self.manifest.search))
        # The detector is not made for a hand that fills the picture.
        filling = Candidate(0, picture.bounds.square(0.8))
        hands = self.run(self.looker.zoom(picture, [*candidates[:_MOST_CANDIDATES], filling]))
        first = self.run(self.looker.look(picture, hands))
        return self.run(self.looker.look(picture, [Candidate(s.backing, s.box) for s in first]))

    def as_raised_hand(self, picture: Picture, box: Box) -> float:
        """The follower's score for it, or much less if it hangs or the follower sees none there."""
        geometry = self.manifest.geometry
        square = snapped(box, geometry.follow_in_hands, geometry.follow_px)
        (maps,) = self.networks(FOLLOWER, picture.window(square, geometry.follow_px, picture)[None])
        scores = [
            hand.score * (_HANGING_ODDS if is_hanging(hand) else 1)
            for hand in hands_in(maps[0], square, _UNSEEN, 3)
            if hand.box.iou(box) > 0.3
        ]
        return max([*scores, _UNSEEN])

    def read(self, windows: list[Pixels]) -> Reading:
        return self.run(read(np.array(windows)))

    def retake(self, rng: Random, portrait: Pixels, mirror: bool, aim: float) -> Pixels:
        """A look's window, were the hand further off, tilted and in other light.

        `aim` is how badly the window is aimed: 1 is as for a pose that is new to the classifier.
        """
        geometry = self.manifest.geometry
        hand_px, side = geometry.window_px / geometry.look_in_hands, geometry.window_px
        x, y = (side / 2 + rng.gauss(0, 0.07 * aim) * hand_px for _ in range(2))
        scale = hand_px * PORTRAIT_IN_HANDS / PORTRAIT_PX * math.exp(rng.gauss(0, 0.16 * aim))
        middle, stretch = (PORTRAIT_PX / 2, PORTRAIT_PX / 2), rng.uniform(0.88, 1.12)
        view = View(middle, (x, y), scale, rng.gauss(0, 9), mirror, stretch)
        canvas = smear(rng, view.render([portrait], (side, side)), hand_px)
        small = 2 * round(min(log_uniform(rng, 0.35, 1.5), 1) * side / 2)
        shrunk = sharpen(rng, cv2.resize(canvas, (small, small), interpolation=cv2.INTER_AREA))
        picture = Picture.from_bgr(record(rng, relight(rng, shrunk)))
        return picture.window(picture.bounds, side)
