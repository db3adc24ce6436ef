"""The blocking API: the asyncio one, run on a thread of its own."""

import asyncio
import queue
from collections.abc import AsyncGenerator, Iterator
from contextlib import ExitStack, aclosing
from functools import partial
from typing import Self, TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal

from beckon.aio import DEFAULT_SETTINGS, AsyncCamera, AsyncClient, Colours, PathName
from beckon.engines.hosting import EngineName
from beckon.events import Event, Update
from beckon.sources import SourceName
from beckon.tasks import cancel
from beckon_backend.contract import Settings, TrackState
from beckon_backend.picture import Pixels

_Item = TypeVar("_Item")


class Camera:
    """A camera whose frames you supply. Each method is `AsyncCamera`'s, waited for."""

    def __init__(self, portal: BlockingPortal, camera: AsyncCamera) -> None:
        self._portal, self._camera = portal, camera

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def tracks(self) -> list[TrackState]:
        return self._camera.tracks

    def send(
        self, frame: Pixels, time_s: float | None = None, *, depth: Pixels | None = None
    ) -> list[Event]:
        return self._portal.call(partial(self._camera.send, frame, time_s, depth=depth))

    def finish(self) -> list[Event]:
        return self._portal.call(self._camera.finish)

    def close(self) -> None:
        self._portal.call(self._camera.close)


class Client:
    """Use it in a `with` statement. Each method is `AsyncClient`'s, waited for."""

    def __init__(
        self,
        server: str | None = None,
        *,
        engine: EngineName | None = None,
        pack: PathName | None = None,
        certs: PathName | None = None,
    ) -> None:
        self._client = AsyncClient(server, engine=engine, pack=pack, certs=certs)
        self._stack = ExitStack()
        self._open_portal: BlockingPortal | None = None
        self._unfinished: set[asyncio.Task[None]] = set()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._open_portal = portal = stack.enter_context(start_blocking_portal())
            stack.enter_context(portal.wrap_async_context_manager(self._client))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._stack:
            for task in list(self._unfinished):
                self._abandon(task)
        self._open_portal = None

    def camera(
        self,
        name: str = "camera",
        settings: Settings = DEFAULT_SETTINGS,
        *,
        colours: Colours = "bgr",
    ) -> Camera:
        return Camera(self._portal, self._client.camera(name, settings, colours=colours))

    def events(
        self,
        *sources: SourceName,
        settings: Settings = DEFAULT_SETTINGS,
        fps: float = 30.0,
        depth: PathName | None = None,
    ) -> Iterator[Event]:
        return self._iterate(self._client.events(*sources, settings=settings, fps=fps, depth=depth))

    def updates(
        self,
        *sources: SourceName,
        settings: Settings = DEFAULT_SETTINGS,
        fps: float = 30.0,
        depth: PathName | None = None,
        tracks: bool = False,
        save: PathName | None = None,
    ) -> Iterator[Update]:
        return self._iterate(
            self._client.updates(
                *sources, settings=settings, fps=fps, depth=depth, tracks=tracks, save=save
            )
        )

    def classify(
        self,
        file: PathName,
        settings: Settings = DEFAULT_SETTINGS,
        *,
        fps: float = 30.0,
        depth: PathName | None = None,
    ) -> dict[str, float]:
        return self._portal.call(
            partial(self._client.classify, file, settings, fps=fps, depth=depth)
        )

    @property
    def _portal(self) -> BlockingPortal:
        if self._open_portal is None:
            raise RuntimeError("the client is not open: use it in a `with` statement")
        return self._open_portal

    def _iterate(self, items: AsyncGenerator[_Item, None]) -> Iterator[_Item]:
        results: queue.SimpleQueue[_Item | None] = queue.SimpleQueue()

        async def drain() -> None:
            try:
                async with aclosing(items):
                    async for item in items:
                        results.put(item)
            finally:
                results.put(None)

        async def begin() -> asyncio.Task[None]:
            return asyncio.create_task(drain())

        self._unfinished.add(task := self._portal.call(begin))
        try:
            while (item := results.get()) is not None:
                yield item
            self._portal.call(asyncio.wait_for, task, None)  # raises what the task did
        finally:
            self._abandon(task)

    def _abandon(self, task: asyncio.Task[None]) -> None:
        if task in self._unfinished:
            self._unfinished.remove(task)
            self._portal.call(cancel, task)
