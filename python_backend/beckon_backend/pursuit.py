"""One hand's trail, and where that hand is likely to be next. Speeds are hand sizes a second."""

import math

from beckon_backend.change import RECALL_S, Thumbnail
from beckon_backend.geometry import Box
from beckon_backend.picture import Picture
from beckon_backend.routing import Candidate
from beckon_backend.trail import Mark, Trail

RAISED, HANGING = 0.45, 0.85
"""How far down the fingers point, from -1 to 1. Between the two, a hand may be on its way up."""
FIRM_BELIEF, _CLEAR_BELIEF = 0.5, 0.6
_MOMENTUM = 0.8
_COASTS_FOR_S = 0.25
_SLOW, _FAST = 1.5, 3.0
_GROWTH_GAIN, _SHRINK_GAIN, _BELIEF_GAIN = 0.5, 0.25, 0.2
_STIRRED_HANDS, _STIRRED_WITHIN_S = 0.25, 0.4
_STIRS_FOR_S = 0.4
"""After it has stopped, which is when some strokes are first known for swipes."""
_LOWERED_FOR_S, _RESTED_FOR_S = 0.4, 1.2
"""Either is a rest, after which a stroke need not be the way back from the last."""
_SETTLES_FOR_S = 0.25
_SLIPPED_BELOW = 0.62
"""A share of its belief."""
_YOUNG_S, TRUSTED_BELIEF, _DISTRUST = 0.6, 0.72, 6
_SEARCH_OFFSET = 1.25


class Pursuit:
    """It begins from a hand that the follower found, or from a bare box that it has yet to see.

    Attributes:
        belief: The follower's recent scores, smoothed.
        seen_s: When the follower last found it.
        stirred_s, raised_s: When it was last seen to move, and not to hang.
        afresh_s: When its last rest began.
    """

    def __init__(self, history_s: float, time_s: float, hand: Candidate) -> None:
        self.box, self._size, self._velocity = hand.box, hand.box.size, (0.0, 0.0)
        self.trail = Trail(_mark(time_s, hand), history_s)
        self.belief, self.born_s = hand.score, time_s
        self.seen_s = self.stirred_s = time_s if hand.score else -math.inf
        self.raised_s = self.seen_s if self.trail.last.points_y < RAISED else -math.inf
        self.afresh_s, self._fast_s = -math.inf, time_s
        self._as_last_seen: Thumbnail | None = None

    @property
    def is_lost(self) -> bool:
        return not self.trail.last.score

    @property
    def speed(self) -> float:
        return math.hypot(*self._velocity) / self._size

    @property
    def is_flying(self) -> bool:
        """Too fast to hold a pose, and not by one slip of the follower's."""
        is_fast = not self.is_lost and self.speed > _FAST and self.belief > FIRM_BELIEF
        return is_fast and self.trail.strayed(0.12) > 0.4

    @property
    def is_travelling(self) -> bool:
        """If so, it cannot now be anything that was already there a second ago."""
        return self.trail.strayed(RECALL_S) > 0.7

    @property
    def can_wait(self) -> bool:
        """Whatever is slow and only doubtfully a hand is followed at glances alone."""
        return self._as_last_seen is not None and self.belief < _CLEAR_BELIEF and self.speed < _SLOW

    @property
    def precedence(self) -> float:
        """Of two tracks that want one hand, the likelier that had it last keeps it."""
        return (self.belief + 0.1) * (0.6 if self.is_lost else 1)

    def is_settling(self, time_s: float) -> bool:
        """Clearly a raised hand, which has just slowed, and so may be taking up a pose."""
        is_raised = self.belief > _CLEAR_BELIEF and self.raised_s == time_s
        return is_raised and self.speed < _FAST and time_s - self._fast_s < _SETTLES_FOR_S

    def odds(self, time_s: float) -> float:
        """A track that is both new and doubtful is most often a walker's head or knee."""
        return self.trust(TRUSTED_BELIEF) if time_s - self.born_s < _YOUNG_S else 1.0

    def trust(self, trusted_belief: float) -> float:
        """What the odds of a gesture are multiplied by, if it is believed in less than that."""
        return min(self.belief / trusted_belief, 1) ** _DISTRUST

    def is_stirring(self, time_s: float) -> bool:
        return time_s - self.stirred_s < _STIRS_FOR_S

    def is_clearly_moving(self, time_s: float) -> bool:
        is_clear = not self.is_lost and self.belief > _CLEAR_BELIEF
        return is_clear and self.is_stirring(time_s) and self.is_travelling

    def has_given_up(self, time_s: float) -> bool:
        return time_s - self.seen_s > _COASTS_FOR_S

    def is_due(self, picture: Picture, time_s: float) -> bool:
        """If its pixels have not changed it has not moved, unless it was lost on the move."""
        if self._as_last_seen is None or (self.is_lost and not self.has_given_up(time_s)):
            return True
        if self.is_stirring(time_s):
            return self._as_last_seen.differs(picture)
        return self._as_last_seen.has_shifted(picture)

    def expected(self, time_s: float) -> Box:
        ahead_s = _MOMENTUM * min(time_s - self.seen_s, _COASTS_FOR_S)
        (x, y), (across, down) = self.box.centre, self._velocity
        return Box.around(x + across * ahead_s, y + down * ahead_s, self._size, self._size)

    def fit(self, time_s: float, hand: Candidate) -> float:
        """How well a hand matches this one. The faster or the longer unseen, the looser."""
        unseen_s, speed = min(time_s - self.seen_s, 2 * _COASTS_FOR_S), self.speed
        offset = self.expected(time_s).distance(hand.box) / self._size
        furthest = 1.1 + unseen_s * (2 + 3.5 * speed) if self.belief else 0.5
        if offset > furthest:  # no arm accelerates so
            return 0.0
        growth = math.log(hand.box.size / self._size)
        growth /= 0.9 if growth > 0 else 0.45  # what seems smaller is often only a part
        # A hand can reverse within one look, so far places are unlikely but not ruled out.
        usual = 0.5 + unseen_s * (3 + 0.5 * speed)
        nearness = math.pow(1 + (offset / usual) ** 2 / 2, -1.5)
        return hand.score**2 * math.exp(-(growth**2) / 2) * nearness

    def where_else(self, time_s: float, hand: Candidate | None) -> list[Box]:
        """Further places to try, if a good hand on the move has found nothing nearly as good."""
        is_poor = hand is None or hand.score < _SLIPPED_BELOW * self.belief
        is_worth_it = self.speed > _FAST and self.belief > FIRM_BELIEF
        if not (is_poor and is_worth_it) or self.has_given_up(time_s):
            return []
        expected, reach = self.expected(time_s), _SEARCH_OFFSET * self._size
        return [expected.moved(x, y) for x in (-reach, reach) for y in (-reach, reach)]

    def see(self, picture: Picture, time_s: float, hand: Candidate | None) -> None:
        if hand is None:
            self.trail.add(self.trail.last._replace(time_s=time_s, score=0.0))
        else:
            (x, y), (was_x, was_y) = hand.box.centre, self.box.centre
            unseen_s = time_s - self.seen_s
            self._velocity = ((x - was_x) / unseen_s, (y - was_y) / unseen_s)
            growth = hand.box.size - self._size
            self._size += growth * (_GROWTH_GAIN if growth > 0 else _SHRINK_GAIN)
            self.box = hand.box
            self.belief += (_BELIEF_GAIN if self.belief else 1) * (hand.score - self.belief)
            self._record(_mark(time_s, hand))
        self._as_last_seen = Thumbnail(picture, self.box)

    def stay(self, time_s: float) -> None:
        mark = self.trail.last._replace(time_s=time_s)
        if self.is_lost:
            self.trail.add(mark)
        else:
            self._velocity = (0.0, 0.0)
            self._record(mark)

    def resume(self, time_s: float) -> None:
        """Take the gap before this instant out of its past."""
        self.trail.shift_to(time_s - _COASTS_FOR_S / 2)
        self.seen_s = self.stirred_s = self.raised_s = self.trail.last.time_s
        self.afresh_s = -math.inf
        self._fast_s = -math.inf
        self.born_s, self._as_last_seen = min(self.born_s, self.seen_s), None

    def _record(self, mark: Mark) -> None:
        self.trail.add(mark)
        self.seen_s = mark.time_s
        if self.speed > _FAST:
            self._fast_s = mark.time_s
        if mark.points_y < RAISED:
            self.raised_s = mark.time_s
        if self.trail.strayed(_STIRRED_WITHIN_S) > _STIRRED_HANDS:
            self.stirred_s = mark.time_s
        elif mark.points_y > HANGING and mark.time_s - self.raised_s > _LOWERED_FOR_S:
            self.afresh_s = mark.time_s - _LOWERED_FOR_S
        elif mark.time_s - self.stirred_s > _RESTED_FOR_S:
            self.afresh_s = mark.time_s - _RESTED_FOR_S


def is_hanging(hand: Candidate) -> bool:
    return _mark(0, hand).points_y > HANGING


def _mark(time_s: float, hand: Candidate) -> Mark:
    return Mark(time_s, *hand.box.centre, hand.box.size, hand.score, *hand.traits)
