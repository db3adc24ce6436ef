"""One hand over time: the pose that it may be holding, and the way that it moves."""

from dataclasses import dataclass

from beckon_backend.activation import Activation
from beckon_backend.geometry import Box
from beckon_backend.hold import Hold
from beckon_backend.movement import Movement
from beckon_backend.pursuit import FIRM_BELIEF

LOST_LIFE_S = 0.7
"""How long a hand may be hidden and keep its track."""
RISING_LIFE_S, LOWERED_LIFE_S = 0.6, 3.0
"""A swipe is over soon after a hand leaves its side, so one that has been up is kept in view."""
_LEAST_BELIEF = 0.42
_STILL_LIFE_S = (1.0, 5.0)
"""For what may be no hand, and for what firmly is one."""


@dataclass(eq=False)
class Track:
    """`hold` is there only while the hand looks like a pose."""

    number: int
    born_s: float
    movement: Movement
    hold: Hold | None = None

    @property
    def is_posing(self) -> bool:
        return self.hold is not None and not self.hold.is_lost

    @property
    def box(self) -> Box:
        return self.hold.box if self.hold and self.is_posing else self.movement.pursuit.box

    @property
    def is_lost(self) -> bool:
        return not self.is_posing and self.movement.pursuit.is_lost

    @property
    def activation(self) -> Activation:
        """That of the gesture under way."""
        moving = self.movement.activation
        if self.hold is None or moving.has_fired:
            return moving
        is_outdone = self.movement.gate.is_open and not self.hold.activation.has_fired
        return moving if is_outdone else self.hold.activation

    @property
    def has_fired(self) -> bool:
        """Whether a gesture that has fired, of either kind, is still under way."""
        is_held = self.hold is not None and self.hold.activation.has_fired
        return is_held or self.movement.activation.has_fired

    @property
    def leader(self) -> int | None:
        """The label that it is showing now, if any."""
        if self.activation is self.movement.activation:
            return None if self.is_lost or self.movement.gate.is_missing else self.activation.leader
        return self.activation.leader if self.is_posing else None

    @property
    def worth(self) -> tuple[bool, bool, float]:
        """Who keeps a place when there are too many: the gesturing, then the raised and moving."""
        pursuit = self.movement.pursuit
        is_gesturing = self.is_posing or self.movement.gate.is_open
        return is_gesturing, not pursuit.is_lost, min(pursuit.raised_s, pursuit.stirred_s)

    def resume(self, time_s: float) -> None:
        """Carry a gesture that has fired across a gap, so that it does not fire again."""
        self.born_s = min(self.born_s, time_s)
        self.movement.resume(time_s)
        if self.hold and self.hold.activation.has_fired:
            self.hold.resume(time_s)
        else:
            self.hold = None

    def is_over(self, time_s: float) -> bool:
        """Whether to let it go. The detector finds it again as soon as it moves or poses."""
        if self.hold or self.movement.gate.is_open:
            return False
        pursuit = self.movement.pursuit
        return (
            pursuit.belief < _LEAST_BELIEF
            or time_s - pursuit.seen_s > LOST_LIFE_S
            or time_s > max(pursuit.born_s + RISING_LIFE_S, pursuit.raised_s + LOWERED_LIFE_S)
            or time_s - max(pursuit.stirred_s, self.born_s)
            > _STILL_LIFE_S[pursuit.belief > FIRM_BELIEF]
        )
