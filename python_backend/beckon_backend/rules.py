"""A zone's rules: how long a pose is held, how soon another may follow, and who has control."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from beckon_backend.contract import Zone
from beckon_backend.geometry import Box
from beckon_backend.outcome import Fired, Subject

_SAME_PERSON_HANDS = 3.0
"""A track ends when its hand is lowered, so a hand that comes back is known by its place."""


class Claim(NamedTuple):
    """A gesture that has been recognised in a zone, at that `place`."""

    fired: Fired
    gesture: str
    zone: str | None
    place: Box


@dataclass(slots=True)
class _Control:
    track: int
    place: Box
    used_s: float


class Rules:
    def __init__(self, zones: Mapping[str, Zone]) -> None:
        self._zones = zones
        self._held: dict[int, tuple[Claim, float]] = {}
        self._controls: dict[str, _Control] = {}
        self._fired_s: dict[str, float] = {}

    @property
    def is_holding(self) -> bool:
        return bool(self._held)

    def is_running(self, time_s: float) -> bool:
        return any(
            self._control(name, time_s) or self._is_cooling(name, time_s) for name in self._zones
        )

    def progress(self, track: int, time_s: float) -> float | None:
        """From 0 to 1, for a pose that is known and has yet to be held for long enough."""
        if track not in self._held:
            return None
        claim, since_s = self._held[track]
        return min(max(time_s - since_s, 0) / self.hold_s(claim.zone), 0.99)

    def hold_s(self, zone: str | None) -> float:
        return self._zones[zone].hold_s if zone else 0.0

    def cross_gap(self, time_s: float) -> None:
        """What was not seen does not count as held."""
        self._held = {track: (claim, time_s) for track, (claim, _) in self._held.items()}

    def admit(
        self, claims: list[Claim], subjects: Mapping[int, Subject], time_s: float
    ) -> list[Claim]:
        """Those that are to be reported now, of these and of any that were being held."""
        ripe = []
        for claim in claims:
            self._held.pop(claim.fired.track, None)
            if claim.fired.began_at is None and self.hold_s(claim.zone):
                self._held[claim.fired.track] = claim, claim.fired.firing.start_s
            else:
                ripe.append(claim)
        for track, (claim, since_s) in list(self._held.items()):
            subject = subjects.get(track)
            if not (subject and subject.has_fired):
                del self._held[track]
            elif subject.leader == claim.fired.firing.label and (
                time_s - since_s >= self.hold_s(claim.zone)
            ):
                del self._held[track]
                ripe.append(claim._replace(fired=claim.fired._replace(box=subject.box)))
        return [claim for claim in ripe if self._lets_through(claim, subjects, time_s)]

    def _lets_through(self, claim: Claim, subjects: Mapping[int, Subject], time_s: float) -> bool:
        if (name := claim.zone) is None:
            return True
        if wake := self._zones[name].wake:
            control = self._control(name, time_s)
            if not (_has_control(control, claim, subjects) if control else claim.gesture == wake):
                return False
            self._controls[name] = _Control(claim.fired.track, claim.place, time_s)
            if control is None:
                return True  # waking starts no cooldown, since a command is about to follow
        if self._is_cooling(name, time_s):
            return False
        self._fired_s[name] = time_s
        return True

    def _control(self, name: str, time_s: float) -> _Control | None:
        control = self._controls.get(name)
        is_awake = control and 0 <= time_s - control.used_s < self._zones[name].awake_s
        return control if is_awake else None

    def _is_cooling(self, name: str, time_s: float) -> bool:
        return 0 <= time_s - self._fired_s.get(name, -math.inf) < self._zones[name].cooldown_s


def _has_control(control: _Control, claim: Claim, subjects: Mapping[int, Subject]) -> bool:
    if claim.fired.track == control.track:
        return True
    if (owner := subjects.get(control.track)) and owner.leader is not None:
        return False
    is_near = claim.place.distance(control.place) < _SAME_PERSON_HANDS * control.place.size
    return is_near and claim.place.is_about_as_large(control.place)
