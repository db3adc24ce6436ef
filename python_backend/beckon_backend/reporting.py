"""Turns what a watcher finds into a camera's events and tracks, as its settings say."""

from collections.abc import Iterator, Sequence

from beckon_backend.contract import Gesture, Reply, Settings, TrackState
from beckon_backend.errors import InputError
from beckon_backend.geometry import Box
from beckon_backend.outcome import Fired, Outcome, Subject
from beckon_backend.rules import Claim, Rules
from beckon_backend.zones import Zones

_SIZE_SLACK = 1.4
"""The detector's boxes are rough, so a zone's hand sizes are strict only for events."""


class Reporter:
    """Its camera keeps `size` and `time_s` as those of the latest frame examined."""

    def __init__(self, labels: Sequence[str], settings: Settings) -> None:
        if unknown := {*(settings.gestures or ()), *settings.wakes} - set(labels):
            raise InputError(
                f"no gesture is named {min(unknown)!r}; the pack has {', '.join(labels)}"
            )
        self._labels, self._is_mirrored = labels, settings.mirror
        self._zones, self.rules = Zones(settings), Rules(settings.zones)
        self.reported = settings.reported(labels)
        self.size, self.time_s = (0, 0), 0.0
        self._shown_last: dict[int, TrackState] = {}

    def may_count(self, box: Box) -> bool:
        return self._zones.allow(box, self.size, _SIZE_SLACK)

    def add_events(self, outcome: Outcome, subjects: Sequence[Subject], reply: Reply) -> None:
        claims = [claim for fired in outcome.fired for claim in self._claims(fired)]
        numbered = {subject.number: subject for subject in subjects}
        for fired, gesture, zone, _ in self.rules.admit(claims, numbered, self.time_s):
            event = Gesture(
                gesture=gesture,
                confidence=round(fired.firing.confidence, 3),
                start_s=round(fired.firing.start_s, 3),
                time_s=round(self.time_s, 3),
                box=self.shown(fired.box),
                track=fired.track,
                early=fired.firing.early,
                zone=zone,
            )
            reply.events.append(event)

    def add_tracks(self, outcome: Outcome, subjects: Sequence[Subject], reply: Reply) -> None:
        ended = (self._shown_last.pop(subject.number, None) for subject in outcome.ended)
        last = {"time_s": self.time_s, "ended": True}
        reply.tracks += (state.model_copy(update=last) for state in ended if state)
        self._shown_last = {subject.number: self._state(subject) for subject in subjects}
        reply.tracks += self._shown_last.values()

    def shown(self, box: Box) -> Box:
        """The box in the upright frame as its user sees it, which is mirrored if the camera is."""
        width, height = self.size
        box = box.mirrored(width) if self._is_mirrored else box
        return Box(*(round(edge, 1) for edge in box.clipped(width, height)))

    def _claims(self, fired: Fired) -> Iterator[Claim]:
        gesture = self._labels[fired.firing.label]
        places = filter(None, (fired.began_at, fired.box))  # a swipe may leave its zone
        place = next((box for box in places if self._zones.allow(box, self.size)), None)
        if place and gesture in self.reported:
            yield Claim(fired, gesture, self._zones.name_at(place, self.size), place)

    def _state(self, subject: Subject) -> TrackState:
        leader, zone = subject.leader, self._zones.name_at(subject.box, self.size)
        progress = self.rules.progress(subject.number, self.time_s)
        if progress is None:  # where a pose must be held, its bar fills only once
            is_yet_to_hold = self.rules.hold_s(zone) and not subject.has_fired
            progress = 0.0 if is_yet_to_hold else subject.activation.progress
        return TrackState(
            track=subject.number,
            time_s=self.time_s,
            box=self.shown(subject.box),
            pose=None if leader is None else self._labels[leader],
            progress=round(progress, 2),
            zone=zone,
        )
