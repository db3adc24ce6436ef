"""Windows of the full-size frame: a zoom finds the hand in one, and a look names it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import cv2
import numpy as np

from beckon_backend.activation import odds_of, reweighing
from beckon_backend.driver import Call, Task
from beckon_backend.geometry import Box
from beckon_backend.manifest import CLASSIFIER, DESCRIBER, LOCATOR, StreamingManifest, Taught
from beckon_backend.picture import Floats, Picture, Pixels, snapped
from beckon_backend.routing import Candidate, box_in_window, distinct, hands_in
from beckon_backend.taught import contest

_SMALLEST_HAND_PX = 11
_DISTRUST = 3
"""Below the trusted score, the odds of a gesture fall as this power of the locator's score."""


@dataclass(frozen=True, slots=True)
class Sighting:
    """Where the two kinds of logic meet: a box, and a probability for each label.

    Attributes:
        activity: The probability of any gesture at all, which is the sum of `scores`.
        is_hand: Whether there is a hand, posing or not. If not, `box` means little.
        backing: The best score that the locator has given this hand.
    """

    box: Box
    scores: Floats
    activity: float
    is_hand: bool
    backing: float

    def weighed(self, odds: float) -> "Sighting":
        """With the odds of a gesture against none multiplied by other evidence."""
        if odds == 1:
            return self
        scale = reweighing(self.activity, odds)
        scores, activity = self.scores * scale, self.activity * scale
        return Sighting(self.box, scores, activity, self.is_hand, self.backing)


class Reading(NamedTuple):
    """For each window, the describer's `classes` and `placements`, and then the classifier's."""

    classes: Floats
    placements: Floats
    descriptions: Floats


def read(windows: Pixels) -> Task[Reading]:
    classified = yield Call(CLASSIFIER, windows)
    *described, descriptions = yield Call(DESCRIBER, windows)
    classes, placements = (np.stack(pair, 1) for pair in zip(described, classified, strict=True))
    return Reading(classes, placements, descriptions)


class Looker:
    def __init__(self, manifest: StreamingManifest, sensitivity: float) -> None:
        self._geometry = manifest.geometry
        self._settings = manifest.search
        self._odds = odds_of(sensitivity)
        self._background = list(manifest.classes).index(manifest.background_class)
        self._to_labels = manifest.to_labels(manifest.classes.values())
        self._learnt, taught = manifest.learnt, manifest.taught or Taught()
        flipped = [taught.mirrored.get(pose, pose) for pose in taught.poses]
        self._taught_to_labels = manifest.to_labels(taught.poses), manifest.to_labels(flipped)

    def zoom(self, picture: Picture, candidates: Sequence[Candidate]) -> Task[list[Candidate]]:
        """The posing hands in or beside the detector's candidates, with boxes fit to classify.

        A far hand is a few pixels of the detector's frame, where its box is rough and much else
        looks like it. The box, more than the classifier, is what limits accuracy.
        """
        if not candidates:
            return []
        size, threshold = self._geometry.window_px, self._settings.zoom_threshold
        squares = [snapped(own.box, self._geometry.zoom_in_hands, size) for own in candidates]
        (maps,) = yield Call(LOCATOR, np.array([picture.window(s, size) for s in squares]))
        found = (hands_in(own, at, threshold, 2) for own, at in zip(maps, squares, strict=True))
        return distinct([*chain(*found)])

    def look(
        self, picture: Picture, places: Sequence[Candidate], flip: bool = False
    ) -> Task[list[Sighting]]:
        """Flipping every other look makes successive ones a second opinion, at no cost."""
        if not places:
            return []
        squares, batch = self._windows(picture, [place.box for place in places], flip)
        if self._learnt.to_shapes:
            scores, are_hands, placements = self._as_taught((yield from read(batch)), flip)
        else:
            classes, placements = yield Call(CLASSIFIER, batch)
            scores, are_hands = classes @ self._to_labels, classes[:, self._background] < 0.5
        boxes = map(box_in_window, squares, placements * (-1, 1, 1, 1) if flip else placements)
        judged = zip(places, boxes, scores, are_hands.tolist(), strict=True)
        return [self._sighting(picture, *own) for own in judged]

    def describe(
        self, picture: Picture, boxes: Sequence[Box], flip: bool = False
    ) -> Task[tuple[Floats, Floats]]:
        """For each, the probability that it is clutter, and its description."""
        classes, _, descriptions = yield Call(DESCRIBER, self._windows(picture, boxes, flip)[1])
        return classes[:, self._background], descriptions

    def _as_taught(self, reading: Reading, flip: bool) -> tuple[Floats, Floats, Floats]:
        """Each window's scores, whether it holds a hand, and where."""
        classes, placements, descriptions = reading
        shares = self._learnt.judge_poses(classes, descriptions)
        built_in, taught = contest(classes[:, 1] @ self._to_labels, shares)
        are_hands = (classes[:, 1, self._background] < 0.5) | (shares[:, 1:].sum(axis=1) > 0.5)
        # The classifier frames well only the poses that it knows.
        known = built_in.sum(axis=1, keepdims=True) if self._learnt.poses else 1
        placed = known * placements[:, 1] + (1 - known) * placements[:, 0]
        return built_in + taught @ self._taught_to_labels[flip], are_hands, placed

    def _windows(
        self, picture: Picture, boxes: Sequence[Box], flip: bool
    ) -> tuple[list[Box], Pixels]:
        size = self._geometry.window_px
        squares = [snapped(box, self._geometry.look_in_hands, size) for box in boxes]
        windows = [picture.window(square, size) for square in squares]
        return squares, np.array([cv2.flip(window, 1) for window in windows] if flip else windows)

    def _sighting(
        self, picture: Picture, place: Candidate, box: Box, scores: Floats, is_hand: bool
    ) -> Sighting:
        if box.size < _SMALLEST_HAND_PX or box.share_inside(picture.bounds) < 0.6:
            return Sighting(place.box, scores * 0, 0.0, False, place.score)
        activity = min(float(scores.sum()), 1.0)
        return Sighting(box, scores, activity, is_hand, place.score).weighed(
            self._odds * min(place.score / self._settings.trusted_score, 1.0) ** _DISTRUST
        )
