"""The blocking API: the asyncio one, run on a thread of its own."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import ExitStack
from typing import Self, TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal

from beckon.aio import DEFAULT_SETTINGS, AsyncCamera, AsyncClient, Colours, EngineName, PathName
from beckon.events import Event, Update
from beckon.sources import SourceName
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

    def send(self, frame: Pixels, time_s: float | None = None) -> list[Event]:
        return self._portal.call(self._camera.send, frame, time_s)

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
    ) -> None:
        self._client = AsyncClient(server, engine=engine, pack=pack)
        self._stack = ExitStack()
        self._open_portal: BlockingPortal | None = None
        self._unfinished: set[AsyncGenerator[object, None]] = set()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._open_portal = portal = stack.enter_context(start_blocking_portal())
            stack.enter_context(portal.wrap_async_context_manager(self._client))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._stack:
            for items in list(self._unfinished):
                self._abandon(items)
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
        self, *sources: SourceName, settings: Settings = DEFAULT_SETTINGS, fps: float = 30.0
    ) -> Iterator[Event]:
        return self._iterate(self._client.events(*sources, settings=settings, fps=fps))

    def updates(
        self,
        *sources: SourceName,
        settings: Settings = DEFAULT_SETTINGS,
        fps: float = 30.0,
        tracks: bool = False,
        save: PathName | None = None,
    ) -> Iterator[Update]:
        return self._iterate(
            self._client.updates(*sources, settings=settings, fps=fps, tracks=tracks, save=save)
        )

    def classify(self, file: PathName, settings: Settings = DEFAULT_SETTINGS) -> dict[str, float]:
        return self._portal.call(self._client.classify, file, settings)

    @property
    def _portal(self) -> BlockingPortal:
        if self._open_portal is None:
            raise RuntimeError("the client is not open: use it in a `with` statement")
        return self._open_portal

    def _iterate(self, items: AsyncGenerator[_Item, None]) -> Iterator[_Item]:
        async def step() -> _Item | None:
            return await anext(items, None)

        self._unfinished.add(items)
        try:
            while True:
                pending = self._portal.start_task_soon(step)
                try:
                    item = pending.result()
                finally:
                    pending.cancel()  # on Ctrl-C, which reaches only this thread
                if item is None:
                    return
                yield item
        finally:
            self._abandon(items)

    def _abandon(self, items: AsyncGenerator[object, None]) -> None:
        async def close() -> None:
            while items.ag_running:  # a cancelled step is still unwinding
                await asyncio.sleep(0.01)
            await items.aclose()

        if items in self._unfinished:
            self._unfinished.remove(items)
            self._portal.call(close)
