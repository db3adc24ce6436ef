"""The server's own logic, run in this process."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from beckon_backend.classify import classify
from beckon_backend.contract import Reply, Request
from beckon_backend.driver import drive
from beckon_backend.pack import Pack
from beckon_backend.runtime import cores, load_networks
from beckon_backend.stage import Stage, as_reply

_Result = TypeVar("_Result")


class LocalEngine:
    """Cameras share a pool of threads: decoding and the networks both release the GIL."""

    def __init__(self, pack: Pack) -> None:
        self._manifest, self._networks = pack.manifest, load_networks(pack)
        self._workers = ThreadPoolExecutor(cores(), "beckon-engine")

    def link(self) -> "_LocalLink":
        return _LocalLink(self, Stage(self._manifest, self._networks, max_cameras=1))

    async def classify(self, request: Request) -> Reply:
        task = classify(self._manifest, request)
        return as_reply((await self.work(lambda: drive([task], self._networks)))[0])

    async def work(self, job: Callable[[], _Result]) -> _Result:
        return await asyncio.wrap_future(self._workers.submit(job))

    async def close(self) -> None:
        self._workers.shutdown(wait=False, cancel_futures=True)


class _LocalLink:
    def __init__(self, engine: LocalEngine, stage: Stage) -> None:
        self._engine, self._stage = engine, stage

    async def exchange(self, request: Request) -> Reply:
        return (await self._engine.work(lambda: self._stage.execute({0: request})))[0]

    async def close(self) -> None:
        self._stage.forget(0)
