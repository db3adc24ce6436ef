"""One camera's conversation with an engine, carried on across restarts of the server."""

import asyncio
import time
import uuid
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

from beckon.engines import Engine, Link
from beckon.events import Event, Update
from beckon.repeats import Repeats
from beckon_backend.clock import Clock
from beckon_backend.contract import (
    INTRA_CODECS,
    MAX_REQUEST_BYTES,
    MAX_REQUEST_PACKETS,
    ErrorCode,
    Fault,
    Packet,
    PackInfo,
    Request,
    Setup,
)
from beckon_backend.errors import BeckonError, InputError, ServerError, ServerFullError

RECOVERY_S = 30.0
"""How long a camera keeps trying to start its sequence again before it gives up."""
_RETRY_PAUSE_S = 0.25
_REQUEST_BYTES = 8 * 2**20


def in_batches(
    packets: Iterable[Packet], most_packets: int = MAX_REQUEST_PACKETS
) -> Iterator[list[Packet]]:
    """Split packets into requests. Triton's shared memory grows to the largest, and stays so."""
    batch, size = list[Packet](), 0
    try:
        for packet in packets:
            if batch and (len(batch) == most_packets or size + packet.size > _REQUEST_BYTES):
                yield batch
                batch, size = [], 0
            batch.append(packet)
            size += packet.size
    except (BeckonError, OSError):
        yield batch  # what came before the damage still counts
        raise
    yield batch


def error_of(fault: Fault) -> BeckonError:
    kinds = {ErrorCode.BAD_INPUT: InputError, ErrorCode.FULL: ServerFullError}
    return kinds.get(fault.code, ServerError)(fault.message)


async def pack_served(engine: Engine) -> PackInfo:
    link = engine.link()
    try:
        reply = await link.exchange(Request([], Setup(camera="probe", codec="jpeg"), end=True))
    finally:
        await link.close()
    if reply.pack:
        return reply.pack
    raise error_of(reply.error) if reply.error else ServerError("the server does not name its pack")


class Sequence:
    def __init__(self, engine: Engine, setup: Setup) -> None:
        self.setup = setup
        self._engine = engine
        self._link: Link | None = None
        self._since_keyframe: list[Packet] = []
        self._since_keyframe_bytes = 0
        self._repeats = Repeats()
        self._room = MAX_REQUEST_PACKETS
        self._clock: Clock | None = None
        self._time_s = 0.0

    async def send(self, packets: list[Packet], end: bool = False) -> Update:
        """Send packets and wait for what they show. `end` also flushes late frames and events.

        An empty packet stands for a frame that its source could not read.
        """
        update = Update(self.setup.camera, frames=len(packets), time_s=self._time_s)
        packets = [packet for packet in packets if packet.data]
        update.lost = update.frames - len(packets)
        if packets and not (packets := list(filter(self._is_needed, packets))) and not end:
            return update
        sent_at, outgoing, give_up_s = datetime.now(UTC), packets, None
        while fault := await self._deliver(outgoing, end, update):
            await self.close()
            # After a broken connection, the seat that makes a server full may be this camera's own.
            is_own_seat = fault.code is ErrorCode.FULL and give_up_s is not None
            if fault.code is not ErrorCode.RESTART and not is_own_seat:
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
        while True:
            # Only a reply can say how many frames a slow pack has room for.
            batch = next(in_batches(packets, self._room if self._link else 1))
            packets = packets[len(batch) :]
            self._repeats.expect(batch)
            setup = None if self._link else self.setup
            self._link = self._link or self._engine.link()
            reply = await self._link.exchange(Request(batch, setup, end and not packets))
            if reply.error and reply.error.code is not ErrorCode.NEED_KEYFRAME:
                return reply.error
            update.events += [
                Event(**dict(gesture), id=str(uuid.uuid4()), camera=self.setup.camera)
                for gesture in self._repeats.fresh(reply)
            ]
            update.tracks += reply.tracks
            update.time_s = self._time_s = reply.time_s
            if setup and setup.codec in INTRA_CODECS:
                self._clock = Clock(reply.look_hz) if reply.look_hz else None
            update.shed += reply.shed
            update.lost += reply.lost
            self._room = min(reply.room or MAX_REQUEST_PACKETS, MAX_REQUEST_PACKETS)
            if not packets:
                return None

    def _is_needed(self, packet: Packet) -> bool:
        """Raw frames cost more to send than to examine, and most are not examined."""
        clock, time_s = self._clock, packet.time_us / 1e6
        if clock is None or packet.follows_gap:
            return True
        is_needed = not clock.passes_over(time_s)
        clock.tick(time_s)
        return is_needed

    def _remember(self, packets: list[Packet]) -> None:
        for packet in packets:
            if packet.is_keyframe or self._since_keyframe_bytes > MAX_REQUEST_BYTES:
                self._since_keyframe, self._since_keyframe_bytes = [], 0
            if packet.is_keyframe or self._since_keyframe:
                self._since_keyframe.append(packet)
                self._since_keyframe_bytes += packet.size
