"""Recordings, played as a live camera would send them."""

import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing

from beckon.sources.footage import Footage
from beckon_backend.contract import Flag, Packet

_BETWEEN_TURNS_US = 33_333


def paced(packets: Iterable[Packet], start_s: float) -> Generator[Packet, None, None]:
    """Each when it falls due, counting from `start_s` on the monotonic clock."""
    for packet in packets:
        time.sleep(max(start_s + packet.time_us / 1e6 - time.monotonic(), 0))
        yield packet


def looped(first: Footage, reopen: Callable[[], Footage]) -> Generator[Packet, None, None]:
    """Round and round. The join is a cut, so it counts as a gap."""
    footage, shift_us = first, 0
    while True:
        flags, reached_us = Flag.DISCONTINUITY.value if shift_us else 0, shift_us
        with closing(footage.packets) as packets:
            for packet in packets:
                time_us = packet.time_us + shift_us
                yield packet._replace(time_us=time_us, flags=packet.flags | flags)
                flags, reached_us = 0, max(reached_us, time_us)
        footage, shift_us = reopen(), reached_us + _BETWEEN_TURNS_US
