"""Finds a camera's posing hands and follows them from look to look."""

from collections.abc import Callable
from itertools import count

from beckon_backend.change import ChangeMap, Changes
from beckon_backend.driver import Task
from beckon_backend.geometry import Box
from beckon_backend.looking import Looker, Sighting
from beckon_backend.pack import Manifest
from beckon_backend.picture import Picture
from beckon_backend.routing import Candidate, Rejections
from beckon_backend.search import search
from beckon_backend.track import Track

_MOST_TRACKS = 16
"""Hands that have fired cost little and leave their place to others, up to this many in all."""
_STRONG, _SURE = 0.33, 0.95
_BESIDE_IN_HANDS = 2.5
_REACH_IN_HANDS = 3.0
"""How far a lost hand may have gone and still be known again."""


class Tracker:
    def __init__(self, manifest: Manifest, sensitivity: float) -> None:
        self._manifest = manifest
        self._looker = Looker(manifest, sensitivity)
        self._changes = ChangeMap()
        self._rejections = Rejections()
        self._numbers = count(1)
        self._flip = False
        self._postponed: list[Candidate] = []
        self.tracks: list[Track] = []

    def forget_picture(self) -> None:
        """Search the whole of the next frame."""
        self._changes.reset()
        self._postponed, self._rejections = [], Rejections()

    def update(
        self, picture: Picture, time_s: float, is_glance: bool, allows: Callable[[Box], bool]
    ) -> Task[None]:
        """Bring every track's sighting up to date and, on a glance, begin new tracks."""
        changes = self._changes.update(picture) if is_glance else None
        candidates = (yield from self._glance(picture, changes, allows)) if is_glance else []
        due = [track for track in self.tracks if track.wants_look(picture, time_s, is_glance)]
        if not due and not candidates:
            return
        self._flip = not self._flip
        places = [Candidate(track.backing, track.box) for track in due] + candidates
        sightings = yield from self._looker.look(picture, places, self._flip)
        for track, sighting in zip(due, sightings, strict=False):
            track.see(picture, sighting)
        for sighting in sorted(sightings[len(due) :], key=lambda sighting: -sighting.activity):
            if self._is_promising(sighting) and allows(sighting.box):
                has_arrived = changes and not changes.is_new_scene and changes.touch(sighting.box)
                self._admit(picture, time_s, sighting, bool(has_arrived))

    def doubles(self) -> list[Track]:
        """Tracks that have slid onto another's hand. The one that has fired, or is older, stays."""
        seen = [track for track in self.tracks if not track.is_lost]
        seen.sort(key=lambda track: not track.activation.has_fired)
        return [
            track
            for index, track in enumerate(seen)
            if any(senior.owns(Candidate(track.evidence, track.box)) for senior in seen[:index])
        ]

    def is_outshone(self, track: Track) -> bool:
        """Whether a likelier hand is beside it, which explains the raised arm that drew the eye."""
        return any(
            other.evidence > track.evidence
            and other.box.distance(track.box)
            < _BESIDE_IN_HANDS * max(other.box.size, track.box.size)
            for other in self.tracks
        )

    def _glance(
        self, picture: Picture, changes: Changes | None, allows: Callable[[Box], bool]
    ) -> Task[list[Candidate]]:
        settings = self._manifest.search
        found, self._postponed = self._postponed, []
        if changes:
            fresh = yield from search(picture, changes.boxes(), settings.threshold)
            # What has not changed was judged when it last did, unless it had to wait its turn.
            found = [old for old in found if not changes.touch(old.box)]
            found += [new for new in fresh if changes.touch(new.box) and allows(new.box)]
        room = self._room() + any(track.is_lost for track in self.tracks)
        found = [new for new in sorted(found, reverse=True) if not self._is_settled(new)]
        found = self._rejections.unjudged(found)
        # Something weak is always in view, so the weak take turns rather than fill the room.
        strong = sum(candidate.score >= _STRONG for candidate in found)
        room = min(room, strong + 1)
        chosen, self._postponed = found[:room], found[room : room + _MOST_TRACKS]
        hands = yield from self._looker.zoom(picture, chosen)
        self._rejections.record(chosen, hands)
        unowned = []
        for hand in hands:
            if owner := self._owner(hand):
                owner.aim(hand)
            else:
                unowned.append(hand)
        return unowned[: room + 1]

    def _is_settled(self, hand: Candidate) -> bool:
        """Whether a track has this hand, and no need of the locator's word on it."""
        owner = self._owner(hand)
        return owner is not None and (owner.activation.has_fired or owner.sighting.activity > _SURE)

    def _is_promising(self, sighting: Sighting) -> bool:
        is_trusted = sighting.is_hand and sighting.backing >= self._manifest.search.trusted_score
        return is_trusted or sighting.activity >= self._manifest.gate.closes_below

    def _room(self) -> int:
        pending = sum(not track.activation.has_fired for track in self.tracks)
        return max(min(self._manifest.search.hands - pending, _MOST_TRACKS - len(self.tracks)), 0)

    def _owner(self, hand: Candidate) -> Track | None:
        return next((track for track in self.tracks if track.owns(hand)), None)

    def _admit(
        self, picture: Picture, time_s: float, sighting: Sighting, has_arrived: bool
    ) -> None:
        if self._owner(Candidate(sighting.activity * sighting.backing, sighting.box)):
            return
        box = sighting.box
        near = [
            track
            for track in self.tracks
            if track.is_lost
            and track.box.distance(box) < _REACH_IN_HANDS * box.size
            and 0.5 < track.box.size / box.size < 2
        ]
        if near:
            min(near, key=lambda track: track.box.distance(box)).see(picture, sighting)
        elif self._room():
            number = next(self._numbers)
            self.tracks.append(
                Track(number, self._manifest, picture, time_s, sighting, has_arrived)
            )
