"""Spares a dearer network from turning away the same face or elbow at every glance."""

import math
from dataclasses import dataclass

from beckon_backend.change import Thumbnail
from beckon_backend.geometry import Box
from beckon_backend.picture import Picture
from beckon_backend.routing import Candidate

_STRONG = 0.33
_WEAK_PER_S, _MOST_WEAK = 7.0, 6.0
_BETTER_BY, _SAME_SPOT_IOU = 0.08, 0.3
_SURELY_WAITS_S, _MAY_WAIT_S = 0.3, (0.3, 0.9, 2.5)
"""Whatever it looks like; and while it looks the same, after each further rejection."""
_REMEMBERED_S = 3.5


@dataclass(slots=True, eq=False)
class _Rejection:
    candidate: Candidate
    looks: Thumbnail
    time_s: float
    repeats: int

    def is_at(self, new: Candidate) -> bool:
        return new.box.iou(self.candidate.box) > _SAME_SPOT_IOU

    def covers(self, picture: Picture, time_s: float, new: Candidate) -> bool:
        age_s = time_s - self.time_s
        return (
            new.score < self.candidate.score + _BETTER_BY
            and age_s < _MAY_WAIT_S[min(self.repeats, len(_MAY_WAIT_S) - 1)]
            and self.is_at(new)
            and (age_s < _SURELY_WAITS_S or self.looks.resembles(picture))
        )


class Rejections:
    """A hand that takes up a pose scores better, or looks different, and is not kept waiting."""

    def __init__(self) -> None:
        self._known: list[_Rejection] = []
        self._allowance, self._chosen_s = 0.0, -math.inf

    def choose(
        self, picture: Picture, time_s: float, found: list[Candidate], room: int
    ) -> tuple[list[Candidate], list[Candidate]]:
        """Those to judge now, and those that must wait, strongest first."""
        known = self._known = [old for old in self._known if time_s - old.time_s < _REMEMBERED_S]
        found = [
            new
            for new in sorted(found, reverse=True)
            if not any(old.covers(picture, time_s, new) for old in known)
        ]
        # Something weak is always in view, so the weak share an allowance, which a lull saves up.
        earned = (time_s - self._chosen_s) * _WEAK_PER_S
        self._allowance, self._chosen_s = min(self._allowance + earned, _MOST_WEAK), time_s
        strong = sum(candidate.score >= _STRONG for candidate in found)
        room = min(room, len(found), strong + int(self._allowance))
        self._allowance -= max(room - strong, 0)
        return found[:room], found[room:]

    def record(
        self, picture: Picture, time_s: float, judged: list[Candidate], hands: list[Box]
    ) -> None:
        """`hands` are all that the judging found."""
        for new in judged:
            earlier = [old for old in self._known if old.is_at(new)]
            self._known = [old for old in self._known if old not in earlier]
            if not any(map(new.box.shared_area, hands)):
                repeats = max((old.repeats + 1 for old in earlier), default=0)
                self._known.append(_Rejection(new, Thumbnail(picture, new.box), time_s, repeats))
