"""One camera's conversation with an engine, carried on across restarts of the server."""

import asyncio
import math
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
    Flag,
    Packet,
    PackInfo,
    Reply,
    Request,
    Setup,
)
from beckon_backend.errors import BeckonError, InputError, ServerError, ServerFullError

RECOVERY_S = 30.0
"""How long a camera keeps trying to start its sequence again before it gives up."""
_RETRY_PAUSE_S = 0.25
_FULL_S = 1.0
"""How long it tries for another server, when the first that it meets is full."""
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


async def greeting(engine: Engine) -> Reply:
    """What a server says of itself."""
    link = engine.link()
    try:
        return await link.exchange(Request([], Setup(camera="probe", codec="jpeg"), end=True))
    finally:
        await link.close()


async def pack_served(engine: Engine) -> PackInfo:
    if (reply := await greeting(engine)).pack:
        return reply.pack
    raise error_of(reply.error) if reply.error else ServerError("the server does not name its pack")


class Sequence:
    """It starts again, from its last keyframe, whenever it has to or is asked to.

    Attributes:
        server: The name of the one that has it.
        is_idle: Whether it could start again without anyone noticing.
        wants_move: Set it to start again at the next idle moment, wherever the proxy then sends it.
        urgent_hz: While a gesture is being decided, the rate of the frames that decide it; else 0.
        trouble: What it is recovering from, while it is.
    """

    def __init__(self, engine: Engine, setup: Setup) -> None:
        self.setup, self.server, self.restarts = setup, "", 0
        self.is_idle = self.wants_move = False
        self.trouble: str | None = None
        self.since_keyframe: list[Packet] = []
        self._engine = engine
        self._link: Link | None = None
        self._since_keyframe_bytes = 0
        self._repeats = Repeats()
        self._room = MAX_REQUEST_PACKETS
        self._clock: Clock | None = None
        self._time_s = self._look_hz = self.urgent_hz = 0.0

    async def send(
        self, packets: list[Packet], end: bool = False, tracks: bool = False, age_s: float = 0
    ) -> Update:
        """Send packets and wait for what they show. `end` also flushes late frames and events.

        An empty packet stands for a frame that its source could not read. `age_s` is how
        long ago the newest arrived.
        """
        update = Update(self.setup.camera, frames=len(packets), time_s=self._time_s)
        packets = [packet for packet in packets if packet.data]
        update.lost = update.frames - len(packets)
        if packets and not (packets := list(filter(self._is_needed, packets))) and not end:
            return update
        arrived_at = datetime.now(UTC) - timedelta(0, age_s)
        if tracks and packets:
            packets[0] = packets[0]._replace(flags=packets[0].flags | Flag.TRACKS.value)
        await self._deliver_somehow(packets, end, update)
        self._remember(packets)
        if self.setup.live and update.events:
            newest_s = max((packet.time_us / 1e6 for packet in packets), default=update.time_s)
            update.events = [
                event.model_copy(update={"at": arrived_at - timedelta(0, newest_s - event.time_s)})
                for event in update.events
            ]
        return update

    async def change(self, setup: Setup) -> None:
        """For a camera that has come back with another codec or size."""
        await self._leave()
        self.setup, self.since_keyframe, self._clock = setup, [], None

    async def _leave(self) -> None:
        await self.close()
        self._repeats.restart()

    async def _deliver_somehow(self, packets: list[Packet], end: bool, update: Update) -> None:
        # Having had a seat, it waits for another: the one that fills a server may be its own.
        outgoing, failed_s, has_had_seat = packets, math.inf, bool(self.server)
        if self.wants_move and self.is_idle and not end:
            await self._leave()
            outgoing = self._from_keyframe(packets)
        while fault := await self._deliver(outgoing, end, update):
            await self._leave()
            failed_s, has_failed_before = min(failed_s, time.monotonic()), failed_s < math.inf
            self.restarts += not has_failed_before
            has_had_seat |= fault.code is ErrorCode.RESTART
            if fault.code is ErrorCode.BAD_INPUT:
                raise error_of(fault)
            if time.monotonic() - failed_s > (RECOVERY_S if has_had_seat else _FULL_S):
                if fault.code is ErrorCode.FULL:
                    raise error_of(fault)
                raise ServerError(f"the server did not come back: {fault.message}")
            if has_failed_before:
                self.trouble = fault.message
                await asyncio.sleep(_RETRY_PAUSE_S)
            outgoing = self._from_keyframe(packets)
        self.trouble = None

    def _from_keyframe(self, packets: list[Packet]) -> list[Packet]:
        return packets if packets and packets[0].follows_gap else self.since_keyframe + packets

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
            update.size = reply.size or update.size
            self.server, self.is_idle = reply.server or self.server, not reply.busy
            self._look_hz = reply.look_hz or self._look_hz
            self.urgent_hz = self._look_hz * reply.deciding
            self.wants_move = reply.draining or (self.wants_move and not setup)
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
                self.since_keyframe, self._since_keyframe_bytes = [], 0
            if packet.is_keyframe or self.since_keyframe:
                self.since_keyframe.append(packet)
                self._since_keyframe_bytes += packet.size
