"""Reads footage off the event loop, and groups its packets into requests."""

import asyncio
import threading
import time
from collections.abc import AsyncGenerator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple

from beckon.sequence import in_batches
from beckon.sources.footage import Footage
from beckon_backend.contract import MAX_HOLD_S, MAX_REQUEST_BYTES, Flag, Packet

_FILE_BATCH_PACKETS = 60
_BACKLOG_PACKETS = 120
_TICK_S = MAX_HOLD_S - 0.001  # timers fire late
_FIRST_TICK_S = time.monotonic()
"""Each client has its own, or all on one machine would reach the server at the same instant."""


class Batch(NamedTuple):
    packets: list[Packet]
    shed: int = 0


def feed(footage: Footage) -> AsyncGenerator[Batch, None]:
    return _live(footage) if footage.live else _recorded(footage)


async def _recorded(footage: Footage) -> AsyncGenerator[Batch, None]:
    """Reads one batch ahead, as fast as they are taken. Nothing is dropped."""
    batches = in_batches(footage.packets, _FILE_BATCH_PACKETS)
    reader = ThreadPoolExecutor(1, "beckon-reader")
    try:
        ahead = reader.submit(next, batches, None)
        while packets := await asyncio.wrap_future(ahead):
            ahead = reader.submit(next, batches, None)
            yield Batch(packets)
        await asyncio.wrap_future(reader.submit(next, batches, None))  # any error that is due
    finally:
        reader.submit(footage.packets.close)
        reader.shutdown(wait=False)


async def _live(footage: Footage) -> AsyncGenerator[Batch, None]:
    """Gives what has arrived at each tick. Cameras share the tick, so the server batches them."""
    backlog = Backlog()
    reader = threading.Thread(target=backlog.fill, args=(footage,), daemon=True)
    reader.start()
    try:
        while True:
            await asyncio.sleep(_TICK_S - (time.monotonic() - _FIRST_TICK_S) % _TICK_S)
            is_over = not reader.is_alive()
            if (batch := backlog.take()).packets:
                yield batch
            if is_over:
                break
        if backlog.error:
            raise backlog.error
    finally:
        backlog.is_wanted = False


class Backlog:
    """A live camera's packets that are not yet sent. If they pile up, they are dropped."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._packets: list[Packet] = []
        self._bytes = self._shed = 0
        self._needs_keyframe = False
        self.is_wanted = True
        self.error: Exception | None = None

    def fill(self, footage: Footage) -> None:
        try:
            with closing(footage.packets) as packets:
                for packet in packets:
                    if not self.is_wanted:
                        break
                    self.add(packet)
        except Exception as error:
            self.error = error

    def add(self, packet: Packet) -> None:
        with self._lock:
            if len(self._packets) >= _BACKLOG_PACKETS or self._bytes > MAX_REQUEST_BYTES:
                self._shed += len(self._packets)
                self._packets, self._bytes, self._needs_keyframe = [], 0, True
            if self._needs_keyframe:
                if not packet.is_keyframe:
                    self._shed += 1
                    return
                packet = packet._replace(flags=packet.flags | Flag.DISCONTINUITY.value)
                self._needs_keyframe = False
            self._packets.append(packet)
            self._bytes += packet.size

    def take(self) -> Batch:
        with self._lock:
            if not self._packets:
                return Batch([])
            batch = Batch(self._packets, self._shed)
            self._packets, self._bytes, self._shed = [], 0, 0
            return batch
