"""Keeps hold of moving hands: looks where each is expected, at the picture and its change."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain

import numpy as np

from beckon_backend.change import Recall
from beckon_backend.driver import Call, Task
from beckon_backend.geometry import Box
from beckon_backend.manifest import FOLLOWER, StreamingManifest
from beckon_backend.picture import Picture, snapped
from beckon_backend.pursuit import Pursuit, is_hanging
from beckon_backend.rejections import Rejections
from beckon_backend.routing import Candidate, distinct, hands_in

_SMALLEST_HAND_PX = 9
_FAINTEST = 0.15
"""The least score that may be the hand, if it is right where the hand was expected."""
LEAST_FIT = 0.035


class Following:
    """One camera's use of the follower, from one gap in its stream to the next."""

    def __init__(self, manifest: StreamingManifest, recall: Recall) -> None:
        self._geometry, self._settings = manifest.geometry, manifest.search
        self._rejections, self._recall = Rejections(), recall

    def follow(
        self,
        picture: Picture,
        past: Picture,
        time_s: float,
        due: Sequence[Pursuit],
        resting: Sequence[Box],
        moving: list[Candidate],
    ) -> Task[list[Candidate]]:
        """Move the pursuits on, and return those of the detector's candidates that are new hands.

        `resting` are the hands of the pursuits that are not due.
        """
        if not (due or moving):
            return []
        find = partial(self._find, picture, past)
        is_backdrop = partial(self._recall.is_unchanged, picture)
        places = [pursuit.expected(time_s) for pursuit in due]
        known = [*resting, *(at for at, own in zip(places, due, strict=True) if not own.is_lost)]
        if moving := [new for new in moving if not any(map(new.box.overlaps, known))]:
            moving, _ = self._rejections.choose(picture, time_s, moving, self._settings.hands)
        found = yield from find(places + [new.box for new in moving])

        hands = distinct([*chain(*found)])
        chosen = assign(time_s, due, hands, resting, is_backdrop)
        pairs = zip(due, chosen, strict=True)
        if further := [place for own, hand in pairs for place in own.where_else(time_s, hand)]:
            hands = distinct([*hands, *chain(*(yield from find(further)))])
            chosen = assign(time_s, due, hands, resting, is_backdrop)
        for pursuit, hand in zip(due, chosen, strict=True):
            pursuit.see(picture, time_s, hand)

        spotted = [
            hand
            for hand in distinct([*chain(*found[len(due) :])])
            if hand.score >= self._settings.follow_threshold
            and not (is_hanging(hand) or is_backdrop(hand.box))
        ]
        self._rejections.record(picture, time_s, moving, [hand.box for hand in spotted])
        return spotted

    def _find(
        self, picture: Picture, past: Picture, places: Sequence[Box]
    ) -> Task[list[list[Candidate]]]:
        """The hands near each place, posing or not, with the follower's traits."""
        if not places:
            return []
        size = self._geometry.follow_px
        squares = [snapped(place, self._geometry.follow_in_hands, size) for place in places]
        (maps,) = yield Call(FOLLOWER, np.array([picture.window(s, size, past) for s in squares]))
        found = (hands_in(own, at, _FAINTEST, 3) for own, at in zip(maps, squares, strict=True))
        return [
            [h for h in hands if h.box.size > _SMALLEST_HAND_PX and h.box.overlaps(picture.bounds)]
            for hands in found
        ]


def assign(
    time_s: float,
    pursuits: Sequence[Pursuit],
    hands: Sequence[Candidate],
    resting: Sequence[Box] = (),
    is_backdrop: Callable[[Box], bool] = lambda _: False,
) -> list[Candidate | None]:
    """A hand for each pursuit, best fit first. Where two hands cross, one of them coasts."""
    claims = [
        (fit * pursuit.precedence, index, hand)
        for index, pursuit in enumerate(pursuits)
        for hand in hands
        if (fit := pursuit.fit(time_s, hand)) > LEAST_FIT
    ]
    chosen: list[Candidate | None] = [None] * len(pursuits)
    taken = list(resting)
    for _, index, hand in sorted(claims, reverse=True):
        is_free = chosen[index] is None and not any(map(hand.box.overlaps, taken))
        if is_free and not (is_backdrop(hand.box) and pursuits[index].is_travelling):
            chosen[index] = hand
            taken.append(hand.box)
    return chosen
