"""Carries one source through an engine."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass
from pathlib import Path

from beckon.annotate import Annotator
from beckon.engines import Engine
from beckon.events import Update
from beckon.feeds import Batch, LiveFeed, recorded
from beckon.sequence import Sequence
from beckon.sources import Source
from beckon_backend.contract import Packet, Settings
from beckon_backend.errors import InputError


@dataclass(frozen=True)
class Job:
    """A live source that `persists` is tried again whenever it fails, even at first."""

    source: Source
    settings: Settings
    tracks: bool = False
    save: Path | None = None
    persists: bool = False


class Relay:
    """It can be run again after it has failed.

    Attributes:
        wants_tracks: It may be set at any time.
        is_waiting: Whether a request is unanswered.
    """

    def __init__(self, engine: Engine, job: Job) -> None:
        self._engine, self._job = engine, job
        self._feed = LiveFeed(job.source, job.persists)
        self._restarts = 0
        self._latest: Batch | None = None
        self._annotator: Annotator | None = None
        self.sequence: Sequence | None = None
        self.wants_tracks = self.is_waiting = False

    @property
    def packets(self) -> list[Packet]:
        return self._latest.packets if self._latest else []

    @property
    def source_trouble(self) -> str | None:
        return self._feed.trouble

    @property
    def server_trouble(self) -> str | None:
        return self.sequence.trouble if self.sequence else None

    @property
    def reconnects(self) -> Counter[str]:
        restarts = self._restarts + (self.sequence.restarts if self.sequence else 0)
        return Counter(camera=self._feed.reconnects, server=restarts)

    async def run(self, report: Callable[[Update], None]) -> None:
        source = self._job.source
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._close)
            # One thread, so that closing waits for a write that an interruption has abandoned.
            self._painter = stack.enter_context(ThreadPoolExecutor(1, "beckon-painter"))
            stack.push_async_callback(self._finish_video)
            batches = self._feed.batches() if source.is_live else recorded(source)
            await stack.enter_async_context(aclosing(batches))
            while True:
                try:
                    batch = await anext(batches)
                except StopAsyncIteration:
                    break
                except (InputError, OSError):
                    await self._end(report)  # a source that stops short still has its last frames
                    raise
                await self._send(await self._sequence_for(batch), batch, report)
            await self._end(report)

    async def _sequence_for(self, batch: Batch) -> Sequence:
        """A camera that comes back as it was keeps its sequence, and so repeats no gesture."""
        job = self._job
        if self.sequence and self._latest and batch.footage is self._latest.footage:
            return self.sequence
        setup = batch.footage.setup(job.source.camera, job.settings, job.tracks or bool(job.save))
        if self.sequence is None:
            self.sequence = Sequence(self._engine, setup)
            self._annotator = Annotator(job.save, setup) if job.save else None
        elif self.sequence.setup != setup:
            await self.sequence.change(setup)
            if self._annotator:
                self._annotator.change(setup)
        return self.sequence

    async def _send(
        self, sequence: Sequence, batch: Batch, report: Callable[[Update], None], end: bool = False
    ) -> None:
        self._latest, self.is_waiting, sent_s = batch, True, time.monotonic()
        first_s, last_s = batch.arrived_s or (sent_s, sent_s)
        update = await sequence.send(batch.packets, end, self.wants_tracks, sent_s - last_s)
        self.is_waiting, answered_s = False, time.monotonic()
        self._feed.urgent_hz = sequence.urgent_hz
        update.shed += batch.shed
        update.frames += batch.shed
        update.duration_s, update.round_trip_s = batch.footage.duration_s, answered_s - sent_s
        update.delay_s = answered_s - first_s
        report(update)
        if self._annotator:
            painting = self._painter.submit(self._annotator.add, batch.packets, update)
            await asyncio.wrap_future(painting)

    async def _end(self, report: Callable[[Update], None]) -> None:
        if self.sequence and self._latest:
            await self._send(self.sequence, Batch(self._latest.footage, []), report, end=True)

    async def _finish_video(self) -> None:
        if self._annotator:
            await asyncio.wrap_future(self._painter.submit(self._annotator.close))

    async def _close(self) -> None:
        sequence, self.sequence, self.is_waiting = self.sequence, None, False
        if sequence:
            self._restarts += sequence.restarts
            await sequence.close()
