"""Whether a server works. Triton itself says that it is ready even after a stub has died."""

import asyncio
import re
import time
import urllib.request
from collections.abc import Sequence
from contextlib import suppress
from http.client import HTTPException

import psutil

from beckon.engines import Engine
from beckon.sequence import greeting
from beckon.tasks import first_of
from beckon_backend.contract import DepthFormat, ErrorCode, Packet, PackInfo, Request, Setup
from beckon_backend.errors import ServerError

_FEELS_EVERY_S, _SCRAPE_TIMEOUT_S = 0.5, 1.0
_HUNG_AFTER_S = {"streaming": 4.0, "window": 30.0}
_INFERS_EVERY_S = {"streaming": 2.0, "window": 30.0}
"""One call to a window pack's classifier can take every core for a second or more."""
_SIDE = 32
_STAGE_FIGURE = re.compile(
    rb"^beckon_(heartbeats_total|live_cameras|camera_limit){(.*)} (.*)", re.M
)
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


async def scrape(url: str) -> bytes:
    """Empty if it does not answer."""

    def fetch() -> bytes:
        with suppress(OSError, HTTPException), _DIRECT.open(url, timeout=_SCRAPE_TIMEOUT_S) as page:
            return bytes(page.read())
        return b""

    return await asyncio.to_thread(fetch)


class Health:
    """`room` is how many more cameras the server would admit when it last said."""

    def __init__(self, engine: Engine, metrics_url: str) -> None:
        self._engine, self._metrics_url = engine, metrics_url
        self._pack: PackInfo | None = None
        self.room = 1

    async def inference_fault(self) -> str | None:
        """A frame goes through `classify`. The sequence is empty, to count as no camera's."""
        reply = await greeting(self._engine)
        self._pack = reply.pack or self._pack
        # With every slot taken, a refusal is all that can be had.
        if reply.error and not (reply.error.code is ErrorCode.FULL and self._pack):
            return reply.error.message
        if self._pack is None:
            return "it does not name its pack"
        error = (await self._engine.classify(_blank_frame(self._pack))).error
        return error.message if error and error.code is not ErrorCode.FULL else None

    async def count_cameras(self) -> int:
        return _total(_STAGE_FIGURE.findall(await scrape(self._metrics_url)), b"live_cameras")

    async def first_fault(self, members: Sequence[psutil.Process]) -> str:
        """Returns only when something is wrong."""
        return await first_of(self._infer(), self._feel_pulse(members))

    @property
    def _kind(self) -> str:
        return self._pack.kind if self._pack else "window"

    async def _infer(self) -> str:
        while True:
            await asyncio.sleep(_INFERS_EVERY_S[self._kind])
            try:
                fault = await self.inference_fault()
            except ServerError as error:
                fault = str(error)
            if fault:
                return f"an inference failed ({fault})"

    async def _feel_pulse(self, members: Sequence[psutil.Process]) -> str:
        """A probe may wait long behind files, so a hang is told by each stage's own heartbeat."""
        beats, still_s = dict[bytes, bytes](), {b"": 0.0}
        while all(map(_is_alive, members)):
            start_s = time.monotonic()
            await asyncio.sleep(_FEELS_EVERY_S)
            figures = _STAGE_FIGURE.findall(await scrape(self._metrics_url))
            # Time in which this process too stood still, as on a laptop asleep, does not count.
            passed_s = min(time.monotonic() - start_s, _FEELS_EVERY_S + _SCRAPE_TIMEOUT_S)
            still_s = {stage: own_s + passed_s for stage, own_s in still_s.items()}
            for name, stage, value in figures:
                if name == b"heartbeats_total" and beats.get(stage) != value:
                    beats[stage], still_s[stage], still_s[b""] = value, 0.0, 0.0
            if figures:
                self.room = _total(figures, b"camera_limit") - _total(figures, b"live_cameras")
            if max(still_s.values()) > _HUNG_AFTER_S[self._kind]:
                return "it has hung"
        return "one of its processes has died"


def _total(figures: list[tuple[bytes, bytes, bytes]], wanted: bytes) -> int:
    return round(sum(float(value) for name, _, value in figures if name == wanted))


def _blank_frame(pack: PackInfo) -> Request:
    depth = (
        DepthFormat(codec="gray", width=_SIDE, height=_SIDE) if pack.modality == "rgbd" else None
    )
    setup = Setup(camera="probe", codec="gray", width=_SIDE, height=_SIDE, depth=depth)
    return Request([Packet(blank := bytes(_SIDE**2), 0, depth=blank if depth else b"")], setup)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
