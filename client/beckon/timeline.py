"""A live camera's time, which runs on steadily whatever the camera's own clock does."""

from beckon_backend.clock import LONGEST_STEP_S
from beckon_backend.contract import Flag, Packet

_JUMP_US = round(LONGEST_STEP_S * 1e6)


class Timeline:
    """Timestamps are trusted as far as the times at which packets arrive bear them out.

    >>> line, stamps = Timeline(), [0, 40, 10_000_080, 120, 160]
    >>> [line.retimed(Packet(b"", ms * 1000), i * 0.04).time_us for i, ms in enumerate(stamps)]
    [0, 40000, 80000, 120000, 160000]
    """

    def __init__(self) -> None:
        self._offset_us = self._latest_us = 0
        self._heard_s: float | None = None
        self._is_reconnected = False
        self._doubted_us: int | None = None

    def reconnect(self) -> None:
        self._is_reconnected = True

    def retimed(self, packet: Packet, now_s: float) -> Packet:
        heard_s, self._heard_s = self._heard_s, now_s
        if heard_s is None:
            self._offset_us, self._is_reconnected = -packet.time_us, False
            return packet._replace(time_us=0)
        time_us, waited_us = packet.time_us + self._offset_us, round((now_s - heard_s) * 1e6)
        doubted_us, self._doubted_us, flags = self._doubted_us, None, packet.flags
        if self._is_reconnected or not -_JUMP_US < time_us - self._latest_us < _JUMP_US + waited_us:
            time_us = self._latest_us + max(waited_us, 1)
            offset_us = time_us - packet.time_us
            # Some recorders stamp one frame hours off, so a jump is believed only the second time.
            has_jumped = doubted_us is not None and abs(offset_us - doubted_us) < _JUMP_US
            if has_jumped or self._is_reconnected:
                self._offset_us, self._is_reconnected = offset_us, False
                flags |= Flag.DISCONTINUITY.value
            else:
                self._doubted_us = offset_us
        self._latest_us = max(self._latest_us, time_us)
        return Packet(packet.data, time_us, flags, packet.depth)
