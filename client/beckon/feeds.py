"""Reads a source off the event loop, and groups its packets into requests."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncGenerator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import NamedTuple

from beckon.backoff import pauses_s
from beckon.sequence import in_batches
from beckon.sources import Source
from beckon.sources.footage import Footage
from beckon.sources.network import LoginError
from beckon.timeline import Timeline
from beckon_backend.clock import slot_at
from beckon_backend.contract import MAX_HOLD_S, MAX_REQUEST_BYTES, Flag, Packet
from beckon_backend.errors import InputError

_FILE_BATCH_PACKETS = 60
_BACKLOG_PACKETS, _BACKLOG_S = 240, 2.5
_LONGEST_PAUSE_S, _LOGIN_PAUSE_S, _STEADY_AFTER_S = 4.0, 30.0, 10.0
_TICK_S = MAX_HOLD_S - 0.001  # timers fire late
_FIRST_TICK_S = time.monotonic()
"""Each client has its own, or all on one machine would reach the server at the same instant."""
_logger = logging.getLogger("beckon")


class Batch(NamedTuple):
    """`arrived_s` is when a live batch's first and last packets came, on the monotonic clock."""

    footage: Footage
    packets: list[Packet]
    shed: int = 0
    arrived_s: tuple[float, float] | None = None


async def recorded(source: Source) -> AsyncGenerator[Batch, None]:
    """Reads one batch ahead, as fast as they are taken. Nothing is dropped."""
    footage = await asyncio.to_thread(source.open)
    batches = in_batches(footage.packets, _FILE_BATCH_PACKETS)
    reader = ThreadPoolExecutor(1, "beckon-reader")
    try:
        ahead = reader.submit(next, batches, None)
        while packets := await asyncio.wrap_future(ahead):
            ahead = reader.submit(next, batches, None)
            yield Batch(footage, packets)
        await asyncio.wrap_future(reader.submit(next, batches, None))  # any error that is due
    finally:
        reader.submit(footage.packets.close)
        reader.shutdown(wait=False)


class LiveFeed:
    """A network camera that has once worked is opened again whenever it fails.

    One that `persists` is, whatever its kind and from the start.

    Attributes:
        trouble: Why it is giving no packets, while it is being tried again.
        urgent_hz: While it is set, the first frame of each such slot does not wait for the tick.
    """

    def __init__(self, source: Source, persists: bool) -> None:
        self._source, self._persists = source, persists
        self._error: Exception | None = None
        self.trouble: str | None = None
        self.reconnects, self.urgent_hz = 0, 0.0

    async def batches(self) -> AsyncGenerator[Batch, None]:
        """What has arrived at each tick. Cameras share the tick, so the server batches them."""
        backlog, stopping = Backlog(), threading.Event()
        loop, is_due = asyncio.get_running_loop(), asyncio.Event()
        self._hurry = partial(loop.call_soon_threadsafe, is_due.set)
        reader = threading.Thread(target=self._keep_reading, args=(backlog, stopping), daemon=True)
        reader.start()
        try:
            while True:
                gone_s = 0 if self.urgent_hz else (time.monotonic() - _FIRST_TICK_S) % _TICK_S
                tick = loop.call_later(_TICK_S - gone_s, is_due.set)
                await is_due.wait()
                is_due.clear()
                tick.cancel()
                is_over = not reader.is_alive()
                if batch := backlog.take():
                    yield batch
                if is_over:
                    break
            if self._error:
                raise self._error
        finally:
            stopping.set()

    def _keep_reading(self, backlog: "Backlog", stopping: threading.Event) -> None:
        timeline, pauses = Timeline(), pauses_s(_LONGEST_PAUSE_S)
        while True:
            began_s = time.monotonic()
            try:
                self._read(backlog, timeline, stopping)
                return
            except Exception as error:
                if not (self._persists and isinstance(error, InputError | OSError)):
                    self._error = error
                    return
                if time.monotonic() - began_s > _STEADY_AFTER_S:
                    pauses = pauses_s(_LONGEST_PAUSE_S)
                pause_s = _LOGIN_PAUSE_S if isinstance(error, LoginError) else next(pauses)
                self._report(f"{self._source.place} {getattr(error, 'strerror', None) or error}")
            if stopping.wait(pause_s):
                return
            self.reconnects += 1
            timeline.reconnect()

    def _read(self, backlog: "Backlog", timeline: Timeline, stopping: threading.Event) -> None:
        footage, time_s = self._source.open(), 0.0
        self._persists |= self._source.address is not None
        backlog.begin(footage)
        with closing(footage.packets) as packets:
            for packet in packets:
                if stopping.is_set():
                    return
                if self.trouble:
                    self._report(None)
                timed = timeline.retimed(packet, now_s := time.monotonic())
                backlog.add(timed, now_s)
                before_s, time_s, rate_hz = time_s, timed.time_us / 1e6, self.urgent_hz
                if rate_hz and slot_at(time_s, rate_hz) != slot_at(before_s, rate_hz):
                    self._hurry()

    def _report(self, trouble: str | None) -> None:
        if trouble != self.trouble:
            camera, said = self._source.camera, f"{trouble}; trying again" if trouble else "is back"
            _logger.warning("%s: %s", camera, said, extra={"camera": camera})
        self.trouble = trouble


class Backlog:
    """A live camera's packets that are not yet sent. If they pile up, the oldest are dropped."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._footage: Footage | None = None
        self._waiting: list[tuple[Packet, float]] = []
        self._bytes = self._shed = 0
        self._needs_keyframe = self._has_gap = self._is_joining = False

    def begin(self, footage: Footage) -> None:
        """What a camera sends before its first keyframe is of no use, and no loss."""
        with self._lock:
            self._drop(len(self._waiting))
            self._has_gap, self._footage = self._footage is not None, footage
            self._is_joining = True

    def add(self, packet: Packet, now_s: float) -> None:
        with self._lock:
            waiting = self._waiting
            is_full = len(waiting) >= _BACKLOG_PACKETS or self._bytes > MAX_REQUEST_BYTES
            if is_full or (waiting and now_s - waiting[0][1] > _BACKLOG_S):
                keyframes = (i for i in range(len(waiting) - 1, 0, -1) if waiting[i][0].is_keyframe)
                self._drop(next(keyframes, len(waiting)))
            if self._needs_keyframe and not packet.is_keyframe:
                self._shed += not self._is_joining
                return
            self._needs_keyframe = self._is_joining = False
            self._waiting.append((packet, now_s))
            self._bytes += packet.size

    def take(self) -> Batch | None:
        with self._lock:
            if not (self._waiting and self._footage):
                return None
            packets = [packet for packet, _ in self._waiting]
            if self._has_gap:
                packets[0] = packets[0]._replace(flags=packets[0].flags | Flag.DISCONTINUITY.value)
            batch = Batch(
                self._footage, packets, self._shed, (self._waiting[0][1], self._waiting[-1][1])
            )
            self._waiting, self._bytes, self._shed, self._has_gap = [], 0, 0, False
            return batch

    def _drop(self, count: int) -> None:
        del self._waiting[:count]
        self._shed += count
        self._bytes = sum(packet.size for packet, _ in self._waiting)
        self._needs_keyframe, self._has_gap = not self._waiting, True
