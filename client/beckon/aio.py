"""The asyncio API."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, aclosing
from pathlib import Path
from typing import Literal, Self

import numpy as np

from beckon.engines import Engine
from beckon.events import Event, Update
from beckon.pump import Job, pump, save_paths
from beckon.sequence import Sequence, error_of
from beckon.server.install import why_unavailable
from beckon.sources import SourceName, blaming, name_sources
from beckon.sources.footage import checked_setup, raw_packet
from beckon.sources.stills import still_request
from beckon.sources.webcam import ask_permission
from beckon_backend.contract import Settings, TrackState
from beckon_backend.errors import InputError
from beckon_backend.pack import DEFAULT_PACK, Pack
from beckon_backend.picture import Pixels

EngineName = Literal["triton", "local"]
Colours = Literal["bgr", "rgb"]
PathName = str | os.PathLike[str]
DEFAULT_SETTINGS = Settings()

_logger = logging.getLogger("beckon")


class AsyncCamera:
    """A camera whose frames you supply. `AsyncClient.camera` makes one.

    Attributes:
        tracks: The hands in the latest frame that was examined.
    """

    def __init__(self, engine: Engine, name: str, settings: Settings, colours: Colours) -> None:
        self._engine, self._name, self._settings, self._colours = engine, name, settings, colours
        self._sequence: Sequence | None = None
        self._shape: tuple[int, ...] = ()
        self._turn = asyncio.Lock()
        self._started_s = time.monotonic()
        self.tracks: list[TrackState] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def send(self, frame: Pixels, time_s: float | None = None) -> list[Event]:
        """Give one frame, and get the events that it completes.

        Args:
            frame: `uint8`, as `(height, width, 3)` or, in grey, `(height, width)`.
            time_s: Its time in a recording. Leave it out for a live frame, which is timed now.
        """
        if not isinstance(frame, np.ndarray) or frame.dtype != np.uint8:
            found = getattr(frame, "dtype", type(frame).__name__)
            raise InputError(f"a frame must be a uint8 array, not {found}")
        if frame.ndim < 2 or frame.shape[2:] not in ((), (3,)):
            raise InputError(f"a frame must be (height, width, 3) or 2D, not {frame.shape}")
        if time_s is not None and not 0 <= time_s < 2**40:
            raise InputError(f"time_s must be seconds from 0 up, not {time_s}")
        packet = raw_packet(frame, time.monotonic() - self._started_s if time_s is None else time_s)
        async with self._turn:
            late = await self._finish() if frame.shape != self._shape else []
            self._sequence = self._sequence or self._begin(frame, live=time_s is None)
            try:
                update = await self._sequence.send([packet])
            except asyncio.CancelledError:
                await self.close()  # its reply would be taken for the next frame's
                raise
        self.tracks = [t for t in update.tracks if not t.ended] if update.tracks else self.tracks
        return late + update.events

    async def finish(self) -> list[Event]:
        """End the stream, and get any gesture that its end completes."""
        async with self._turn:
            return await self._finish()

    async def close(self) -> None:
        sequence, self._sequence, self.tracks = self._sequence, None, []
        if sequence:
            await sequence.close()

    def _begin(self, frame: Pixels, live: bool) -> Sequence:
        self._shape = frame.shape
        setup = checked_setup(
            camera=self._name,
            codec="gray" if frame.ndim == 2 else f"{self._colours}24",
            width=frame.shape[1],
            height=frame.shape[0],
            live=live,
            tracks=True,
            settings=self._settings,
        )
        return Sequence(self._engine, setup)

    async def _finish(self) -> list[Event]:
        events = (await self._sequence.send([], end=True)).events if self._sequence else []
        await self.close()
        return events


class AsyncClient:
    """Use it with `async with`, which starts and stops whatever it needs.

    Args:
        server: `HOST:PORT` of a running server. Without it, the client brings its own engine.
        engine: `"triton"` starts an embedded server, and `"local"` works in this process. The
            default is Triton wherever it can run.
        pack: The folder of the pack to use with an engine of the client's own.
    """

    def __init__(
        self,
        server: str | None = None,
        *,
        engine: EngineName | None = None,
        pack: PathName | None = None,
    ) -> None:
        if engine not in (None, "triton", "local"):
            raise InputError(f"the engine must be 'triton' or 'local', not {engine!r}")
        if server is not None and (pack is not None or engine == "local"):
            raise InputError("a running server has its own engine and pack; give one or the other")
        self._server, self._engine_name = server, engine
        self._pack = DEFAULT_PACK if pack is None else os.fspath(pack)
        self._stack = AsyncExitStack()
        self._running: Engine | None = None

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            self._running = await self._start(stack)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._running = None
        await self._stack.aclose()

    @property
    def engine(self) -> Engine:
        if self._running is None:
            raise RuntimeError("the client is not open: use it in a `with` statement")
        return self._running

    def camera(
        self,
        name: str = "camera",
        settings: Settings = DEFAULT_SETTINGS,
        *,
        colours: Colours = "bgr",
    ) -> AsyncCamera:
        """A camera to give frames to. OpenCV's are `"bgr"`; most other libraries' are `"rgb"`."""
        return AsyncCamera(self.engine, name, settings, colours)

    async def events(
        self, *sources: SourceName, settings: Settings = DEFAULT_SETTINGS, fps: float = 30.0
    ) -> AsyncGenerator[Event, None]:
        """Events from files, folders of frames (at `fps`) and webcams, as they happen.

        If a source fails, its error is raised once the others have finished.
        """
        errors = []
        async with aclosing(self.updates(*sources, settings=settings, fps=fps)) as updates:
            async for update in updates:
                for event in update.events:
                    yield event
                if update.error:
                    errors.append(update.error)
                    if len(sources) > 1:
                        _logger.warning("%s", update.error)
        if errors:
            raise errors[0]

    def updates(
        self,
        *sources: SourceName,
        settings: Settings = DEFAULT_SETTINGS,
        fps: float = 30.0,
        tracks: bool = False,
        save: PathName | None = None,
    ) -> AsyncGenerator[Update, None]:
        """Like `events`, with progress, dropped frames, each source's error and, if asked, tracks.

        `save` is a video file, or a folder for several, to write with boxes and events drawn.
        """
        named = name_sources(sources, fps)
        for source in named:
            if source.webcam is not None:
                ask_permission(source.webcam)
        paths = [None] * len(named) if save is None else save_paths(named, Path(save))
        jobs = [Job(one, settings, tracks, path) for one, path in zip(named, paths, strict=True)]
        return pump(self.engine, jobs)

    async def classify(
        self, file: PathName, settings: Settings = DEFAULT_SETTINGS
    ) -> dict[str, float]:
        """Each label's probability for a photo or a short clip, likeliest first."""
        with blaming(place := os.fspath(file)):
            reply = await self.engine.classify(
                await asyncio.to_thread(still_request, place, settings)
            )
            if reply.error:
                raise error_of(reply.error)
        return reply.scores or {}

    async def _start(self, stack: AsyncExitStack) -> Engine:
        # Each engine is imported only if used: gRPC and ONNX Runtime are both slow to load.
        address = self._server
        if address is None:
            pack = Pack.open(self._pack)
            if self._engine_name == "local" or (self._engine_name is None and why_unavailable()):
                from beckon.engines.local import LocalEngine

                local = LocalEngine(pack)
                stack.push_async_callback(local.close)
                return local
            from beckon.server.embedded import EmbeddedServer
            from beckon.server.repository import Deployment

            server = EmbeddedServer(Deployment.for_own_use(pack))
            address = (await stack.enter_async_context(server)).address
        from beckon.engines.remote import RemoteEngine

        remote = RemoteEngine(address)
        stack.push_async_callback(remote.close)
        await remote.connect()
        return remote
