"""Decides what live cameras give up when the server cannot keep up. Files give up nothing."""

import math
import statistics
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from beckon_backend.clock import LONGEST_STEP_S
from beckon_backend.contract import MAX_HOLD_S, Packet

THRIFT_LAG_S = 0.15
REST_LAG_S = 0.3
_CATCHES_UP_IN_S, _LEAST_SPARE = 1.0, 0.4
_BUSY_MEMORY_S, _COST_MEMORY_S, _SHARE_MEMORY_S = 0.4, 1.0, 8.0
_SATURATED, _STEP_GAIN = 0.7, 0.2
_TURN = 0.25
"""How far one camera's share may run ahead of another's, so that a turn can hold a gesture."""


class Relief(Enum):
    NONE = auto()
    THRIFT = auto()
    """Run the networks half as often."""
    SKIP = auto()
    """Drop packets until the next keyframe: one lost P-frame would spoil all that follow it."""


@dataclass(slots=True, eq=False)
class Load:
    """One live camera.

    Attributes:
        lag_s: How far it is behind, judged against the soonest that its packets have come.
        share: How much of the time it has lately been watched.
        frame_s: The usual time between its frames.
    """

    offset_s: float = math.inf
    lag_s: float = 0.0
    share: float = 1.0
    is_resting: bool = False
    frame_s: float = 1 / 30
    reached_s: float | None = None


class Overload:
    """As many cameras are watched as there is time for, and the rest wait their turn."""

    def __init__(self) -> None:
        self._busy = self._worked_s = self._watched_s = 0.0
        self._worked_until_s = self._planned_s = -math.inf

    def record_work(
        self, start_s: float, end_s: float, live_share: float, watched_s: float
    ) -> None:
        """That share of the work went on live cameras, and dealt with `watched_s` of video."""
        self._busy *= math.exp((self._worked_until_s - start_s) / _BUSY_MEMORY_S)
        self._busy = 1 - (1 - self._busy) * math.exp((start_s - end_s) / _BUSY_MEMORY_S)
        kept = math.exp((self._worked_until_s - end_s) / _COST_MEMORY_S)
        self._worked_s = kept * self._worked_s + live_share * (end_s - start_s)
        self._watched_s = kept * self._watched_s + watched_s
        self._worked_until_s = end_s

    def measure(self, load: Load, packets: list[Packet], now_s: float, allowance_s: float) -> None:
        """`allowance_s` is the delay that a slow network causes even when it keeps up."""
        if not packets:
            return
        # The middle packet is proof against B-frames, and against one wild timestamp in three.
        middle_s = sorted(packet.time_us for packet in packets)[len(packets) // 2] / 1e6
        newest_s, offset_s = max(packet.time_us for packet in packets) / 1e6, now_s - middle_s
        if load.reached_s is not None:
            advance_s = newest_s - load.reached_s
            if abs(advance_s - len(packets) * load.frame_s) > LONGEST_STEP_S + abs(advance_s) / 2:
                load.offset_s = math.inf  # its clock has jumped
            step_s = min(max(advance_s / len(packets), 1e-3), 2 * load.frame_s)
            load.frame_s += _STEP_GAIN * (step_s - load.frame_s)
        load.reached_s = newest_s
        # With time to spare, lateness comes from the network or a clock, and shedding is no cure.
        if self._busy < _SATURATED:
            load.offset_s = offset_s
        else:
            # One that joins a busy server is never early, but its requests show how long it waits.
            waited_s = max(load.frame_s * len(packets) / 2 - MAX_HOLD_S, 0)
            load.offset_s = min(load.offset_s, offset_s - waited_s)
        load.lag_s = offset_s - load.offset_s - allowance_s

    def plan(self, loads: Sequence[Load], at_keyframe: Collection[Load], now_s: float) -> Relief:
        """Set which cameras rest, and return what the others give up."""
        gain, self._planned_s = 1 - math.exp((self._planned_s - now_s) / _SHARE_MEMORY_S), now_s
        for load in loads:
            load.share += gain * ((not load.is_resting) - load.share)
        # Not the worst, which may be one camera's own trouble.
        lag_s = sorted(load.lag_s for load in loads)[-1 - len(loads) // 4] if loads else 0.0
        if lag_s <= THRIFT_LAG_S and not any(load.is_resting for load in loads):
            return Relief.NONE
        spare = max(1 + (REST_LAG_S - lag_s) / _CATCHES_UP_IN_S, _LEAST_SPARE)
        is_known = self._busy >= _SATURATED and self._worked_s > 0
        room = spare * self._watched_s / self._worked_s if is_known else math.inf
        _take_turns(loads, at_keyframe, room, is_late=lag_s > REST_LAG_S)
        return Relief.THRIFT


def _take_turns(
    loads: Sequence[Load], at_keyframe: Collection[Load], room: float, is_late: bool
) -> None:
    by_share = sorted(loads, key=lambda load: load.share)
    watched = [load for load in by_share if not load.is_resting]
    resting = [load for load in by_share if load.is_resting]
    while is_late and len(watched) > room:
        watched.pop().is_resting = True
    usual = statistics.median(load.share for load in resting) if resting else 0.0
    for load in (load for load in resting if load in at_keyframe):
        has_room = len(watched) + 1 <= room or not (watched or is_late)
        if has_room and (load.share <= usual or len(loads) <= room):
            load.is_resting = False
        elif watched and load.share < watched[-1].share - _TURN:
            load.is_resting, watched.pop().is_resting = False, True
        if not load.is_resting:
            watched.insert(0, load)
