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
from beckon.engines.hosting import EngineName, hosting
from beckon.events import Event, Update
from beckon.pump import pump, save_paths
from beckon.relay import Job
from beckon.sequence import Sequence, error_of, pack_served
from beckon.sources import Source, SourceName, blaming, check_fps, name_sources
from beckon.sources.depth import depth_format
from beckon.sources.footage import checked_setup, raw_codec, raw_packet
from beckon.sources.stills import cut_request, whole_request
from beckon.sources.webcam import ask_permission
from beckon_backend.contract import Settings, TrackState
from beckon_backend.errors import InputError
from beckon_backend.pack import DEFAULT_PACK, Pack
from beckon_backend.picture import Pixels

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
        self._form: list[tuple[tuple[int, ...], int]] = []
        self._turn = asyncio.Lock()
        self._started_s = time.monotonic()
        self.tracks: list[TrackState] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def send(
        self, frame: Pixels, time_s: float | None = None, *, depth: Pixels | None = None
    ) -> list[Event]:
        """Give one frame, and get the events that it completes.

        Args:
            frame: `uint8`, as `(height, width, 3)` or, in grey, `(height, width)`. For a depth
                pack it may also be `uint16`, as a depth camera gives it.
            time_s: Its time in a recording. Leave it out for a live frame, which is timed now.
            depth: For an RGB-D pack: `(height, width)` of `uint8` or `uint16`, of the same view.
        """
        _check_image("a frame", frame, may_have_colour=True)
        if time_s is not None and not 0 <= time_s < 2**40:
            raise InputError(f"time_s must be seconds from 0 up, not {time_s}")
        packet = raw_packet(frame, time.monotonic() - self._started_s if time_s is None else time_s)
        if depth is not None:
            _check_image("depth", depth, may_have_colour=False)
            packet = packet._replace(depth=depth.tobytes())
        form = [(image.shape, image.itemsize) for image in (frame, depth) if image is not None]
        async with self._turn:
            late = await self._finish() if form != self._form else []
            self._form = form
            self._sequence = self._sequence or self._begin(frame, depth, live=time_s is None)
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

    def _begin(self, frame: Pixels, depth: Pixels | None, live: bool) -> Sequence:
        setup = checked_setup(
            camera=self._name,
            codec=raw_codec(frame, self._colours),
            depth=None if depth is None else depth_format(depth),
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


def _check_image(name: str, image: Pixels, may_have_colour: bool) -> None:
    is_array = isinstance(image, np.ndarray)
    if not is_array or not (image.dtype == np.uint8 or (image.dtype == "<u2" and image.ndim == 2)):
        found = getattr(image, "dtype", type(image).__name__)
        raise InputError(f"{name} must be a uint8 array, or 2D uint16 depth, not {found}")
    if image.ndim != 2 and not (may_have_colour and image.shape[2:] == (3,)):
        shapes = "(height, width, 3) or 2D" if may_have_colour else "2D"
        raise InputError(f"{name} must be {shapes}, not {image.shape}")


class AsyncClient:
    """Use it with `async with`, which starts and stops whatever it needs.

    Args:
        server: `HOST:PORT` of a running server. Without it, the client brings its own engine.
        engine: `"triton"` starts an embedded server, and `"local"` works in this process. The
            default is Triton wherever it can run.
        pack: The folder of the pack to use with an engine of the client's own.
        certs: For a running server that uses TLS: the client's folder from `beckon certs`.
    """

    def __init__(
        self,
        server: str | None = None,
        *,
        engine: EngineName | None = None,
        pack: PathName | None = None,
        certs: PathName | None = None,
    ) -> None:
        if engine not in (None, "triton", "local"):
            raise InputError(f"the engine must be 'triton' or 'local', not {engine!r}")
        if server is not None and (pack is not None or engine == "local"):
            raise InputError("a running server has its own engine and pack; give one or the other")
        if server is None and certs is not None:
            raise InputError("certificates are for a running server; give its address")
        self._server, self._engine_name = server, engine
        self._certs = None if certs is None else Path(certs)
        self._pack = DEFAULT_PACK if pack is None else os.fspath(pack)
        self._stack = AsyncExitStack()
        self._running: Engine | None = None

    async def __aenter__(self) -> Self:
        served = Pack.open(self._pack) if self._server is None else self._server
        opening = hosting(served, self._engine_name, self._certs)
        self._running = (await self._stack.enter_async_context(opening)).engine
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
        self,
        *sources: SourceName,
        settings: Settings = DEFAULT_SETTINGS,
        fps: float = 30.0,
        depth: PathName | None = None,
    ) -> AsyncGenerator[Event, None]:
        """Events from files, folders of frames (at `fps`), URLs and webcams, as they happen.

        `depth` is a video or a folder to go with one source, for an RGB-D pack.
        If a source fails, its error is raised once the others have finished.
        """
        errors = []
        updates = self.updates(*sources, settings=settings, fps=fps, depth=depth)
        async with aclosing(updates):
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
        depth: PathName | None = None,
        tracks: bool = False,
        save: PathName | None = None,
    ) -> AsyncGenerator[Update, None]:
        """Like `events`, with progress, dropped frames, each source's error and, if asked, tracks.

        `save` is a video file, or a folder for several, to write with boxes and events drawn.
        """
        named = name_sources(sources, fps, None if depth is None else os.fspath(depth))
        for source in named:
            if source.webcam is not None:
                ask_permission(source.webcam)
        paths = [None] * len(named) if save is None else save_paths(named, Path(save))
        jobs = [Job(one, settings, tracks, path) for one, path in zip(named, paths, strict=True)]
        return pump(self.engine, jobs)

    async def classify(
        self,
        file: PathName,
        settings: Settings = DEFAULT_SETTINGS,
        *,
        fps: float = 30.0,
        depth: PathName | None = None,
    ) -> dict[str, float]:
        """Each label's probability, likeliest first, for a photo, a clip or a folder of frames."""
        check_fps(fps)
        source = Source(
            os.fspath(file), "classify", None, fps, None if depth is None else os.fspath(depth)
        )
        with blaming(source.place):
            request = await asyncio.to_thread(whole_request, source, settings)
            if request is None:
                pack = await pack_served(self.engine)
                request = await asyncio.to_thread(cut_request, source, settings, pack)
            reply = await self.engine.classify(request)
            if reply.error:
                raise error_of(reply.error)
        return reply.scores or {}
