"""A camera's hands: which are new, which are the same as before, and which are gone."""

from collections.abc import Callable, Iterable
from itertools import count

from beckon_backend.change import ChangeMap, Changes, Recall
from beckon_backend.driver import Task
from beckon_backend.following import LEAST_FIT, Following
from beckon_backend.geometry import Box
from beckon_backend.hold import Hold
from beckon_backend.looking import Sighting
from beckon_backend.manifest import StreamingManifest
from beckon_backend.movement import Movement
from beckon_backend.picture import Picture
from beckon_backend.posing import PoseFinder, owner
from beckon_backend.pursuit import Pursuit
from beckon_backend.routing import Candidate
from beckon_backend.scenery import Scenery
from beckon_backend.search import Found, search
from beckon_backend.track import Track

MOST_TRACKS = 16
_TOUCHING = 0.2
_REACH_IN_HANDS = 3.0
"""How far a lost pose may have gone and still be known again."""


class Tracker:
    """`allows` says where hands count. Unless it `follows`, it keeps only hands that pose."""

    def __init__(
        self,
        manifest: StreamingManifest,
        sensitivity: float,
        allows: Callable[[Box], bool],
        follows: bool,
    ) -> None:
        self._manifest, self._allows, self._follows = manifest, allows, follows
        self._poses = PoseFinder(manifest, sensitivity)
        self._changes, self._scenery = ChangeMap(), Scenery()
        self._numbers = count(1)
        self.tracks: list[Track] = []
        self.forget_picture()

    @property
    def holds(self) -> list[Hold]:
        return [track.hold for track in self.tracks if track.hold]

    def forget_picture(self) -> None:
        """Search the whole of the next frame, and compare it with none before."""
        self._past: Picture | None = None
        self._recall = Recall()
        self._following = Following(self._manifest, self._recall)
        self._changes.reset()
        self._poses.forget_picture()

    def update(self, picture: Picture, time_s: float, is_glance: bool) -> Task[int]:
        """Bring every track up to date and, on a glance, begin new ones.

        Returns how many pixels the detector was given.
        """
        past, self._past = self._past or picture, picture
        changes, found = None, Found([], [])
        self._recall.update(picture, time_s)
        if is_glance:
            changes = self._changes.update(picture)
            self._scenery.update(picture, time_s, changes)
        if changes:
            found = yield from search(picture, past, changes.boxes(), self._manifest.search)
        posing, moving = (
            [new for new in hands if changes and changes.touch(new.box) and self._allows(new.box)]
            for hands in (found.posing, found.moving)
        )
        spotted = []
        if self._follows:
            due, resting = self._due(picture, time_s, is_glance)
            spotted = yield from self._following.follow(picture, past, time_s, due, resting, moving)
            for track in self.tracks:
                if track.hold:
                    track.hold.keep_up(track.movement.pursuit)
        if is_glance:
            pursuits = (track.movement.pursuit for track in self.tracks)
            flying = [pursuit.box for pursuit in pursuits if pursuit.is_flying]
            posing = yield from self._poses.zoom(
                picture, time_s, posing, changes, self.holds, flying
            )
        elif settling := self._settling(time_s):
            posing = yield from self._poses.zoom_on(picture, settling, self.holds)
        stale = [hold for hold in self.holds if hold.wants_look(picture, time_s, is_glance)]
        for sighting in (yield from self._poses.look(picture, time_s, stale, posing)):
            self._admit_posing(picture, time_s, sighting, changes)
        for hand in spotted:
            self._admit_moving(picture, time_s, hand)
        return found.searched_px

    def over(self, time_s: float) -> list[Track]:
        """The tracks to let go: the idle, the lost, and the least worthy of any too many."""
        gone = [
            track for track in self.tracks if track.is_over(time_s) or self._is_spare(track, time_s)
        ]
        if len(self.tracks) - len(gone) > MOST_TRACKS:
            staying = (track for track in self.tracks if track not in gone)
            gone += sorted(staying, key=lambda track: track.worth, reverse=True)[MOST_TRACKS:]
        return gone

    def _due(
        self, picture: Picture, time_s: float, is_glance: bool
    ) -> tuple[list[Pursuit], list[Box]]:
        """The pursuits to move on, and the hands of the others."""
        due, resting = [], []
        for track in self.tracks:
            pursuit = track.movement.pursuit
            if is_glance or not pursuit.can_wait:
                is_disputed = track.is_posing and not (pursuit.belief or track.has_fired)
                if is_disputed or pursuit.is_due(picture, time_s):
                    if track.is_posing and pursuit.has_given_up(time_s):
                        self._restart_pursuit(track, time_s)
                    due.append(track.movement.pursuit)
                    continue
                pursuit.stay(time_s)
            if not pursuit.is_lost:
                resting.append(pursuit.box)
        return due, resting

    def _settling(self, time_s: float) -> list[Candidate]:
        """Hands that need not wait for the next glance to be looked at."""
        pursuits = (track.movement.pursuit for track in self.tracks if not track.hold)
        return [Candidate(own.belief, own.box) for own in pursuits if own.is_settling(time_s)]

    def _is_spare(self, track: Track, time_s: float) -> bool:
        """Whether it has come to rest where hands do not count, or is on a part of another's."""
        if track.hold or track.is_lost or track.movement.gate.is_open:
            return False
        return not (self._allows(track.box) or track.movement.pursuit.is_stirring(time_s)) or any(
            track.box.share_inside(other.box) > 0.7
            and not (other.is_lost or track.box.is_about_as_large(other.box))
            for other in self.tracks
        )

    def _admit_posing(
        self, picture: Picture, time_s: float, sighting: Sighting, changes: Changes | None
    ) -> None:
        box = sighting.box
        if (
            not self._allows(box)
            or owner(Candidate(sighting.activity * sighting.backing, box), self.holds)
            or self._scenery.holds(picture, box)
        ):
            return
        free = [track for track in self.tracks if not track.is_posing]
        alike = [track for track in free if track.box.is_about_as_large(box)]
        # A hand that has gone off on a moving gesture is not the one that now poses where it was.
        near = [t for t in free if not t.movement.pursuit.is_clearly_moving(time_s)]
        track = _nearest((t for t in alike if t.box.overlaps(box)), box) or _nearest(
            (t for t in near if t.hold and _may_be(t.hold.box, box)), box
        )
        if track and track.hold:
            track.hold.see(picture, sighting)
        elif self._poses.room(self.holds):
            track = track or self._begin(time_s, Candidate(0, box))
            # Between glances, only a hand that was followed here is looked at.
            has_arrived = changes is None and track.movement.pursuit.is_settling(time_s)
            has_arrived |= bool(changes and not changes.is_new_scene and changes.touch(box))
            has_arrived = has_arrived and not self._recall.is_unchanged(picture, box)
            track.hold = Hold(self._manifest, picture, time_s, sighting, has_arrived)
        if track and not track.movement.pursuit.box.overlaps(box):
            self._restart_pursuit(track, time_s)

    def _restart_pursuit(self, track: Track, time_s: float) -> None:
        """From where the classifier has the hand. A leap in its trail would read as a stroke."""
        box = track.hold.box if track.hold else track.box
        track.movement.pursuit = Pursuit(self._manifest.motion.history_s, time_s, Candidate(0, box))

    def _admit_moving(self, picture: Picture, time_s: float, hand: Candidate) -> None:
        seen = (track.box for track in self.tracks if not track.is_lost)
        if not self._allows(hand.box) or any(hand.box.overlaps(box, _TOUCHING) for box in seen):
            return
        lost = (
            t for t in self.tracks if t.is_lost and t.movement.pursuit.fit(time_s, hand) > LEAST_FIT
        )
        if track := _nearest(lost, hand.box):
            track.movement.pursuit.see(picture, time_s, hand)
        else:
            self._begin(time_s, hand)

    def _begin(self, time_s: float, hand: Candidate) -> Track:
        pursuit = Pursuit(self._manifest.motion.history_s, time_s, hand)
        self.tracks.append(Track(next(self._numbers), time_s, Movement(self._manifest, pursuit)))
        return self.tracks[-1]


def _may_be(lost: Box, found: Box) -> bool:
    return lost.distance(found) < _REACH_IN_HANDS * found.size and lost.is_about_as_large(found)


def _nearest(tracks: Iterable[Track], box: Box) -> Track | None:
    return min(tracks, key=lambda track: track.box.distance(box), default=None)
