"""Decides what live cameras give up when the server cannot keep up. Files give up nothing."""

import math
from dataclasses import dataclass
from enum import Enum, auto

from beckon_backend.contract import Packet

THRIFT_LAG_S = 0.2
SKIP_LAG_S = 0.45
_BUSY_MEMORY_S = 0.4
_SATURATED = 0.7


class Relief(Enum):
    NONE = auto()
    THRIFT = auto()
    """Run the networks half as often."""
    SKIP = auto()
    """Drop packets until the next keyframe: one lost P-frame would spoil all that follow it."""


@dataclass(slots=True)
class Lag:
    """How far one camera is behind, judged against the soonest that its packets have come."""

    offset_s: float = math.inf
    lag_s: float = 0.0
    skipped_at_s: float = -math.inf


class Overload:
    def __init__(self) -> None:
        self._busy = 0.0
        self._worked_until_s = -math.inf

    def record_work(self, start_s: float, end_s: float) -> None:
        """Keep a running mean of the share of time that is spent working."""
        self._busy *= math.exp((self._worked_until_s - start_s) / _BUSY_MEMORY_S)
        self._busy = 1 - (1 - self._busy) * math.exp((start_s - end_s) / _BUSY_MEMORY_S)
        self._worked_until_s = end_s

    def measure(self, lag: Lag, packets: list[Packet], now_s: float, allowance_s: float) -> None:
        """`allowance_s` is the delay that a slow network causes even when it keeps up."""
        if not packets:
            return
        # The middle packet is proof against B-frames, and against one wild timestamp in three.
        offset_s = now_s - sorted(packet.time_us for packet in packets)[len(packets) // 2] / 1e6
        # With time to spare, lateness comes from the network or a clock, and shedding is no cure.
        if self._busy < _SATURATED or offset_s < lag.offset_s:
            lag.offset_s = offset_s
        lag.lag_s = offset_s - lag.offset_s - allowance_s

    def reliefs(self, lags: dict[int, Lag], now_s: float) -> dict[int, Relief]:
        """Cameras skip in turn: of those far behind, the ones that skipped longest ago.

        Half of them skip, and more as the lag grows, so that no load can outrun it.
        """
        reliefs = {key: Relief.THRIFT for key, lag in lags.items() if lag.lag_s > THRIFT_LAG_S}
        behind = [key for key in reliefs if lags[key].lag_s > SKIP_LAG_S]
        behind.sort(key=lambda key: lags[key].skipped_at_s)
        worst_s = max((lags[key].lag_s for key in behind), default=0)
        for key in behind[: math.ceil(len(behind) * worst_s / (2 * SKIP_LAG_S))]:
            reliefs[key], lags[key].skipped_at_s = Relief.SKIP, now_s
        return reliefs
