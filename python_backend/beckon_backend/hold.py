"""A hand that looks like a pose: its sightings, its gate and its activation."""

from beckon_backend.activation import Activation, Firing
from beckon_backend.change import Thumbnail
from beckon_backend.gate import Gate
from beckon_backend.looking import Sighting
from beckon_backend.manifest import StreamingManifest
from beckon_backend.picture import Picture
from beckon_backend.pursuit import Pursuit
from beckon_backend.routing import Candidate

_SETTLES_AFTER_S = 0.6
"""For this long after it last moved, a hand that has not fired gets a fresh look every time."""
_IDLE_LIFE_S = 0.3
_AT_REST_HANDS = 0.3
_JITTER_HANDS, _BOX_GAIN = 0.15, 0.15
"""A held hand is nearly still, so most of what moves the classifier's box is its own error."""
_AIM_SHARE = 0.8
"""The locator moves a box only if it is nearly as sure as it has ever been of that hand."""
_SURELY_A_HAND, _DISTRUST, _LEAST_ODDS = 0.46, 3, 0.1
_WELL_BACKED = 0.55
_NEVER_CAME_ODDS = 0.12
_NEW_POSE_KEPT_S = 0.7
"""An idle hand passes through many shapes, so a newly taught one must be kept for longer."""


class Hold:
    """A pose on its way to an event, or held after one.

    Attributes:
        has_arrived: It was seen coming into its place, as scenery never is.
        still_since_s: When it last came to rest.
    """

    def __init__(
        self,
        manifest: StreamingManifest,
        picture: Picture,
        time_s: float,
        sighting: Sighting,
        has_arrived: bool,
    ) -> None:
        self.has_arrived = has_arrived
        self.box = self._anchor = self._rest = sighting.box
        self.backing = sighting.backing
        self.gate = Gate(manifest.gate)
        self.activation = Activation(manifest.activation)
        self._settings, self._faint = manifest.search, manifest.gate.closes_below
        self._new_poses = set(map(manifest.labels.index, manifest.new_poses))
        self._active_s = self._changed_s = self.still_since_s = time_s
        self._as_last_seen: Thumbnail | None = None
        self._motionless = None if has_arrived else Thumbnail(picture, self.box)
        self.see(picture, sighting)

    @property
    def is_lost(self) -> bool:
        return self.sighting.activity < self._faint

    @property
    def evidence(self) -> float:
        """How far the classifier and the locator together believe in it."""
        return self.sighting.activity * self.backing

    def owns(self, hand: Candidate) -> bool:
        """Whether that is the hand being followed, or a mere part of it."""
        is_part = hand.box.share_inside(self.box) > 0.6 and hand.score < self.evidence
        return not self.is_lost and (is_part or hand.box.iou(self.box) > 0.35)

    def wants_look(self, picture: Picture, time_s: float, is_glance: bool) -> bool:
        """If its pixels have not changed, its last look still holds."""
        if self.activation.has_fired and not self.is_lost and not is_glance:
            return False
        if self._as_last_seen is None or self._as_last_seen.differs(picture):
            self._changed_s = time_s
            return True
        return not self.activation.has_fired and time_s - self._changed_s < _SETTLES_AFTER_S

    def aim(self, hand: Candidate) -> None:
        """Take the locator's word. Left to follow its own boxes, an unsure classifier drifts."""
        if not self.activation.has_fired and hand.score > _AIM_SHARE * self.backing:
            self.box = hand.box
        self.backing = max(self.backing, hand.score)

    def keep_up(self, pursuit: Pursuit) -> None:
        """Go with a hand that moves faster than the classifier's own window can follow."""
        if pursuit.is_flying:
            self.box = pursuit.box

    def odds_as_taught(self, pursuit: Pursuit | None) -> float:
        """A pose known from ten photos has look-alikes in any room, so more must speak for it.

        `pursuit` is the follower's view of this hand, if it can have one.
        """
        if not self._new_poses or int(self.sighting.scores.argmax()) not in self._new_poses:
            return 1.0
        odds = 1.0 if self.has_arrived else _NEVER_CAME_ODDS
        odds *= min(self.backing / _WELL_BACKED, 1) ** 2
        if pursuit:
            odds *= max(min(pursuit.belief / _SURELY_A_HAND, 1) ** _DISTRUST, _LEAST_ODDS)
        return odds

    def see(self, picture: Picture, sighting: Sighting) -> None:
        if self._motionless and self._motionless.differs(picture):
            self._motionless = None
        doubt = self._settings.motionless_odds
        self.sighting: Sighting = sighting.weighed(doubt) if self._motionless else sighting
        self.backing = max(self.backing, sighting.backing)
        if sighting.is_hand:
            has_moved = self.box.distance(sighting.box) > _JITTER_HANDS * self.box.size
            self.box = self.box.towards(sighting.box, 1 if has_moved else _BOX_GAIN)
        self._as_last_seen = Thumbnail(picture, self.box)

    def update(
        self, time_s: float, step_s: float, odds: float, is_unsettled: bool
    ) -> Firing | None:
        """Feed the latest sighting, weighed by other evidence, to the gate and to activation."""
        if not self.is_lost:
            self._active_s = time_s
        if self.box.distance(self._rest) > _AT_REST_HANDS * self.box.size:
            self._rest, self.still_since_s, self.has_arrived = self.box, time_s, True
        is_kept = time_s - self.still_since_s > _NEW_POSE_KEPT_S
        self.activation.withheld = () if is_kept else self._new_poses
        sighting = self.sighting if self.activation.has_fired else self.sighting.weighed(odds)
        if not self.gate.update(time_s, sighting.activity):
            return self.activation.end()
        if self.gate.is_missing:
            return None
        if is_unsettled:
            if not self.activation.has_fired:
                self.activation.reset()
            return None
        strayed = self.box.distance(self._anchor) > self._settings.steady_hands * self.box.size
        if self.activation.leader is None or (strayed and not self.activation.has_fired):
            self.activation.reset()
            self._anchor = self.box
        return self.activation.update(time_s, step_s, sighting.scores)

    def is_over(self, time_s: float) -> bool:
        """The detector finds it again as soon as its pixels change."""
        if self.activation.has_fired:
            return False
        is_stale = time_s - self._changed_s > 2 * _SETTLES_AFTER_S
        return is_stale or (not self.gate.is_open and time_s - self._active_s > _IDLE_LIFE_S)

    def resume(self, time_s: float) -> None:
        """Carry a gesture that has fired across a gap, so that it does not fire again."""
        self._active_s = self._changed_s = self.still_since_s = time_s
        self._as_last_seen = None
        self.gate.reopen(time_s)
