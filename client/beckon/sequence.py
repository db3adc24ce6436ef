"""One camera's conversation with an engine, carried on across restarts of the server."""

import asyncio
import time
import uuid
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

from beckon.engines import Engine, Link
from beckon.events import Event, Update
from beckon_backend.contract import (
    MAX_REQUEST_BYTES,
    MAX_REQUEST_PACKETS,
    ErrorCode,
    Fault,
    Gesture,
    Packet,
    Reply,
    Request,
    Setup,
)
from beckon_backend.errors import BeckonError, InputError, ServerError, ServerFullError

RECOVERY_S = 30.0
"""How long a camera keeps trying to start its sequence again before it gives up."""
_RETRY_PAUSE_S = 0.25
_REQUEST_BYTES = 8 * 2**20
_REPEAT_WITHIN_S = 0.5
_REPEAT_WITHIN_HANDS = 3.0


def in_batches(
    packets: Iterable[Packet], most_packets: int = MAX_REQUEST_PACKETS
) -> Iterator[list[Packet]]:
    """Split packets into requests. Triton's shared memory grows to the largest, and stays so."""
    batch, size = list[Packet](), 0
    try:
        for packet in packets:
            if batch and (len(batch) == most_packets or size + len(packet.data) > _REQUEST_BYTES):
                yield batch
                batch, size = [], 0
            batch.append(packet)
            size += len(packet.data)
    except BeckonError:
        yield batch  # what came before the damage still counts
        raise
    yield batch


def error_of(fault: Fault) -> BeckonError:
    kinds = {ErrorCode.BAD_INPUT: InputError, ErrorCode.FULL: ServerFullError}
    return kinds.get(fault.code, ServerError)(fault.message)


class Repeats:
    """Knows an event that a new sequence reports, but that the old one had already given."""

    def __init__(self) -> None:
        self._held: dict[int, Gesture] = {}
        self._examined_s = -1.0
        self._held_at_gap: list[Gesture] = []
        self._gap_s = -1.0

    def restart(self) -> None:
        if self._examined_s > self._gap_s + _REPEAT_WITHIN_S:
            self._held_at_gap = []
        self._held_at_gap += self._held.values()
        self._held, self._gap_s = {}, max(self._gap_s, self._examined_s)

    def fresh(self, reply: Reply) -> list[Gesture]:
        events = [event for event in reply.events if not self._is_repeat(event)]
        known = self._held | {event.track: event for event in reply.events}
        self._held = {track: known[track] for track in reply.holding if track in known}
        self._examined_s = reply.time_s
        if reply.time_s > self._gap_s + 4 * _REPEAT_WITHIN_S:
            self._gap_s, self._held_at_gap = -1.0, []  # past it, so time may now jump back
        return events

    def _is_repeat(self, event: Gesture) -> bool:
        return event.time_s <= round(self._gap_s, 3) or any(
            held.gesture == event.gesture
            and event.start_s <= self._gap_s + _REPEAT_WITHIN_S
            and held.box.distance(event.box) < _REPEAT_WITHIN_HANDS * event.box.size
            for held in self._held_at_gap
        )


class Sequence:
    def __init__(self, engine: Engine, setup: Setup) -> None:
        self.setup = setup
        self._engine = engine
        self._link: Link | None = None
        self._since_keyframe: list[Packet] = []
        self._since_keyframe_bytes = 0
        self._repeats = Repeats()

    async def send(self, packets: list[Packet], end: bool = False) -> Update:
        """Send packets and wait for what they show. `end` also flushes late frames and events."""
        update = Update(self.setup.camera, frames=len(packets))
        sent_at, outgoing, give_up_s = datetime.now(UTC), packets, None
        while fault := await self._deliver(outgoing, end, update):
            await self.close()
            if fault.code is not ErrorCode.RESTART:
                raise error_of(fault)
            if give_up_s is None:
                give_up_s = time.monotonic() + RECOVERY_S
            elif time.monotonic() < give_up_s:
                await asyncio.sleep(_RETRY_PAUSE_S)
            else:
                raise ServerError(f"the server did not come back: {fault.message}")
            self._repeats.restart()
            outgoing = self._since_keyframe + packets
        self._remember(packets)
        if self.setup.live and update.events:
            newest_s = max((packet.time_us / 1e6 for packet in packets), default=update.time_s)
            update.events = [
                event.model_copy(update={"at": sent_at - timedelta(0, newest_s - event.time_s)})
                for event in update.events
            ]
        return update

    async def close(self) -> None:
        link, self._link = self._link, None
        if link:
            await link.close()

    async def _deliver(self, packets: list[Packet], end: bool, update: Update) -> Fault | None:
        batches = list(in_batches(packets))
        for batch in batches:
            setup = None if self._link else self.setup
            self._link = self._link or self._engine.link()
            reply = await self._link.exchange(Request(batch, setup, end and batch is batches[-1]))
            if reply.error and reply.error.code is not ErrorCode.NEED_KEYFRAME:
                return reply.error
            update.events += [
                Event(**dict(gesture), id=str(uuid.uuid4()), camera=self.setup.camera)
                for gesture in self._repeats.fresh(reply)
            ]
            update.tracks += reply.tracks
            update.time_s = reply.time_s
            update.shed += reply.shed
            update.lost += reply.lost
        return None

    def _remember(self, packets: list[Packet]) -> None:
        for packet in packets:
            if packet.is_keyframe or self._since_keyframe_bytes > MAX_REQUEST_BYTES:
                self._since_keyframe, self._since_keyframe_bytes = [], 0
            if packet.is_keyframe or self._since_keyframe:
                self._since_keyframe.append(packet)
                self._since_keyframe_bytes += len(packet.data)
