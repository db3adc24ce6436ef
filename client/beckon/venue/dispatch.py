"""Writes each event in the journal, and only then hands it to the outputs."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from beckon.events import Event
from beckon.venue.journal import Journal
from beckon.venue.outputs import Presence
from beckon.venue.outputs.courier import Courier
from beckon.venue.outputs.entries import OutputEntry
from beckon_backend.errors import InputError

_FAREWELL_S = 3.0
_logger = logging.getLogger("beckon")


class Dispatcher:
    """One thread does it all in order, so that a slow disk holds up no camera.

    Attributes:
        failures: How many events could not be written. They were delivered all the same.
    """

    def __init__(self, path: Path, presence: Presence) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._claim = FileLock(f"{path}-lock", thread_local=False)
        try:
            self._claim.acquire(blocking=False)
        except Timeout:
            raise InputError(f"{path}: another gateway is using this journal") from None
        self.journal, self._presence = Journal(path), presence
        self.couriers: dict[str, Courier] = {}
        self.failures = 0
        self._writer = ThreadPoolExecutor(1, "beckon-journal")

    def add(self, event: Event) -> None:
        self._writer.submit(self._add, event).add_done_callback(Future.result)

    async def set_outputs(self, entries: Mapping[str, OutputEntry]) -> None:
        await self._in_turn(partial(self._set_outputs, entries))

    async def close(self) -> None:
        await self._in_turn(self._close)
        self._writer.shutdown()

    async def _in_turn(self, work: Callable[[], None]) -> None:
        await asyncio.shield(asyncio.wrap_future(self._writer.submit(work)))

    def _add(self, event: Event) -> None:
        couriers = [own for own in self.couriers.values() if own.entry.wants(event)]
        try:
            number = self.journal.add(event, [courier.name for courier in couriers])
        except InputError as error:
            number, self.failures = 0, self.failures + 1
            _logger.error("an event is missing from the journal: %s", error)
        for courier in couriers:
            courier.add(number, event)

    def _set_outputs(self, entries: Mapping[str, OutputEntry]) -> None:
        for name in self.couriers.keys() - entries.keys():
            self.couriers[name].stop()
        couriers = {}
        for name, entry in entries.items():
            courier = self.couriers.get(name) or Courier(name, entry, self.journal, self._presence)
            if courier.entry != entry:
                courier.entry = entry
            couriers[name] = courier
        self.couriers = couriers  # a new one, since other threads read the old

    def _close(self) -> None:
        end_s = time.monotonic() + _FAREWELL_S
        for courier in self.couriers.values():
            courier.stop()
        for courier in self.couriers.values():
            courier.join(max(end_s - time.monotonic(), 0))
        self.journal.close()
        self._claim.release()
