"""A look: the classifier on a window of the full-size frame, which names a hand and re-finds it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from beckon_backend.driver import Call, Task
from beckon_backend.geometry import Box
from beckon_backend.pack import CLASSIFIER, Manifest
from beckon_backend.picture import Floats, Picture
from beckon_backend.routing import Candidate, box_in_window

_SMALLEST_HAND_PX = 8
_WORTH_A_SECOND_LOOK = 0.08
_SENSITIVITY_RANGE = 100.0
"""From sensitivity 0 to 1, the odds of a gesture against none grow this many times."""


@dataclass(frozen=True, slots=True)
class Sighting:
    """Where the two kinds of logic meet: a box, and a probability for each label.

    Attributes:
        activity: The probability of any gesture at all, which is the sum of `scores`.
        is_hand: Whether there is a hand, posing or not. If not, `box` means little.
        backing: The best score that the detector has given this hand.
    """

    box: Box
    scores: Floats
    activity: float
    is_hand: bool
    backing: float


class Looker:
    def __init__(self, manifest: Manifest, sensitivity: float) -> None:
        self._geometry = manifest.geometry
        self._trusted_score = manifest.search.trusted_score
        self._odds = _SENSITIVITY_RANGE ** (sensitivity - 0.5)
        self._background = list(manifest.classes).index(manifest.background_class)
        self._to_labels = np.array(
            [[own == label for label in manifest.labels] for own in manifest.classes.values()],
            np.float32,
        )

    def look(
        self, picture: Picture, places: Sequence[Candidate], flip: bool = False
    ) -> Task[list[Sighting]]:
        """Flipping every other look makes successive ones a second opinion, at no cost."""
        if not places:
            return []
        squares = [place.box.square(self._geometry.window_in_hands) for place in places]
        windows = [picture.window(square, self._geometry.window_px) for square in squares]
        batch = np.stack([cv2.flip(window, 1) for window in windows] if flip else windows)
        classes, placements, _ = yield Call(CLASSIFIER, batch)
        if flip:
            placements = placements * (-1, 1, 1, 1)
        return [
            self._sighting(picture, place, box_in_window(square, placement), own)
            for place, square, placement, own in zip(
                places, squares, placements, classes, strict=True
            )
        ]

    def look_again(
        self, picture: Picture, sightings: Sequence[Sighting], flip: bool = False
    ) -> Task[list[Sighting]]:
        """The detector's boxes are rough, so what may be posing is judged from its mended box."""
        places = [
            Candidate(sighting.backing, sighting.box)
            for sighting in sightings
            if sighting.activity >= _WORTH_A_SECOND_LOOK
        ]
        return (yield from self.look(picture, places, flip))

    def _sighting(self, picture: Picture, place: Candidate, box: Box, classes: Floats) -> Sighting:
        scores = classes @ self._to_labels
        belief = min(float(scores.sum()), 1.0)
        odds = self._odds * min(place.score / self._trusted_score, 1.0) ** 2
        scale = odds / (odds * belief + 1 - belief)
        if box.size < _SMALLEST_HAND_PX or box.share_inside(picture.bounds) < 0.6:
            return Sighting(place.box, scores * 0, 0.0, False, place.score)
        is_hand = bool(classes[self._background] < 0.5)
        return Sighting(box, scores * scale, belief * scale, is_hand, place.score)
