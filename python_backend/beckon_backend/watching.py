"""One examined frame after another: pictures in, gestures out."""

from collections.abc import Callable, Collection, Iterator

from beckon_backend.activation import Firing
from beckon_backend.clock import LONGEST_BRIDGED_GAP_S, Clock, Tick
from beckon_backend.driver import Task
from beckon_backend.geometry import Box
from beckon_backend.hold import Hold
from beckon_backend.manifest import StreamingManifest
from beckon_backend.movement import MotionReader
from beckon_backend.outcome import Fired, Outcome
from beckon_backend.picture import Picture
from beckon_backend.routing import Candidate
from beckon_backend.shaping import ShapeFollower
from beckon_backend.track import Track
from beckon_backend.tracking import Tracker

_BESIDE_IN_HANDS = 2.5
_FOLLOWED_WELL_BELOW = 0.35


class Watcher:
    """With no moving gesture or new pose among those `wanted`, it does not follow hands.

    Its `clock` picks the frames to examine.
    """

    def __init__(
        self,
        manifest: StreamingManifest,
        sensitivity: float,
        wanted: Collection[str],
        allows: Callable[[Box], bool],
    ) -> None:
        motion = manifest.motion
        follows = any(label in wanted for label in (*manifest.moving_labels, *manifest.new_poses))
        self._tracker = Tracker(manifest, sensitivity, allows, follows)
        self._reader = MotionReader(manifest, sensitivity)
        self._shapes = ShapeFollower(manifest, sensitivity)
        self._preludes = set(map(manifest.labels.index, motion.preludes if follows else ()))
        self._follows, self._search, self._settles_s = follows, manifest.search, motion.settles_s
        self.clock = Clock(manifest.search.look_hz, manifest.search.looks_per_glance)
        self.size = (0, 0)

    @property
    def tracks(self) -> list[Track]:
        return self._tracker.tracks

    def examine(self, picture: Picture, time_s: float, tick: Tick) -> Task[Outcome]:
        cut_short = self._cross_any_gap(time_s, tick, (picture.width, picture.height))
        searched_px = yield from self._tracker.update(picture, time_s, tick.is_glance)
        if tick.is_glance:
            self.clock.is_sparing = searched_px > self._search.dear_glance_px
        if not self.tracks:
            return Outcome([], cut_short)
        yield from self._shapes.follow(picture, time_s, self.tracks)
        firings = yield from self._reader.read(
            [track.movement for track in self.tracks], self.size, time_s, tick.step_s
        )
        fired = [_moved(t, own) for t, own in zip(self.tracks, firings, strict=True) if own]
        fired += self._held(time_s, tick.step_s)
        return Outcome(fired, cut_short + self._drop(self._tracker.over(time_s)))

    def finish(self) -> Outcome:
        """A pose can fire late, and so can a moving gesture that was held back."""
        fired = [
            Fired(track.number, firing, track.hold.box)
            for track in self.tracks
            if track.hold and (firing := track.hold.activation.end())
        ]
        fired += [_moved(t, own) for t in self.tracks if (own := t.movement.precedence.release())]
        return Outcome(fired, self._drop(self.tracks[:]))

    def _cross_any_gap(self, time_s: float, tick: Tick, size: tuple[int, int]) -> list[Track]:
        """No event spans a gap, and none is repeated because of one. Returns the tracks ended."""
        if tick.gap_s is None and size == self.size:
            return []
        is_bridged = size == self.size and (tick.gap_s or 0) <= LONGEST_BRIDGED_GAP_S
        self.size = size
        self._tracker.forget_picture()
        kept = [track for track in self.tracks if is_bridged and track.has_fired]
        for track in kept:
            track.resume(time_s)
        return self._drop([track for track in self.tracks if track not in kept])

    def _held(self, time_s: float, step_s: float) -> Iterator[Fired]:
        for track in self._doubles():
            track.hold = None
        for track in self.tracks:
            if hold := track.hold:
                is_unsettled = self._is_unsettled(track, hold, time_s)
                if firing := hold.update(time_s, step_s, self._odds(track, hold), is_unsettled):
                    yield Fired(track.number, firing, hold.box)
                if hold.is_over(time_s):
                    track.hold = None

    def _doubles(self) -> list[Track]:
        """Tracks that have slid onto another's pose. The one that has fired, or is older, stays."""
        seen = [(track, track.hold) for track in self.tracks if track.hold and track.is_posing]
        seen.sort(key=lambda pair: not pair[1].activation.has_fired)
        return [
            track
            for index, (track, hold) in enumerate(seen)
            if any(senior.owns(Candidate(hold.evidence, hold.box)) for _, senior in seen[:index])
        ]

    def _odds(self, track: Track, hold: Hold) -> float:
        # Round a very near hand, the follower's window lies mostly outside the frame.
        is_in_view = hold.box.size < _FOLLOWED_WELL_BELOW * min(self.size)
        is_unseen = self._follows and is_in_view and not track.movement.pursuit.belief
        odds = self._search.unseen_odds if is_unseen else 1.0
        odds *= hold.odds_as_taught(
            track.movement.pursuit if self._follows and is_in_view else None
        )
        return odds * (self._search.outshone_odds if self._is_outshone(hold) else 1.0)

    def _is_outshone(self, hold: Hold) -> bool:
        """Whether a likelier hand is beside it, which explains the raised arm that drew the eye."""
        return any(
            other.evidence > hold.evidence
            and other.box.distance(hold.box) < _BESIDE_IN_HANDS * max(other.box.size, hold.box.size)
            for other in self._tracker.holds
        )

    def _is_unsettled(self, track: Track, hold: Hold, time_s: float) -> bool:
        """Whether its shape may be no more than a part of a moving gesture."""
        pose = int(hold.sighting.scores.argmax())
        if track.movement.gate.is_open or track.movement.precedence.explains(pose, time_s):
            return True
        if pose not in self._preludes:
            return False
        has_moved = hold.has_arrived or track.movement.pursuit.is_stirring(time_s)
        return has_moved and time_s - hold.still_since_s < self._settles_s

    def _drop(self, tracks: list[Track]) -> list[Track]:
        for track in tracks:
            self.tracks.remove(track)
        return tracks


def _moved(track: Track, firing: Firing) -> Fired:
    pursuit = track.movement.pursuit
    began = pursuit.trail.at(firing.start_s)
    return Fired(
        track.number, firing, pursuit.box, Box.around(began.x, began.y, began.size, began.size)
    )
