"""The server's own logic, run in this process."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from beckon_backend.classify import classify
from beckon_backend.contract import ErrorCode, Reply, Request
from beckon_backend.driver import drive
from beckon_backend.pack import Pack
from beckon_backend.runtime import cores, load_networks
from beckon_backend.stage import Stage, as_reply

_Result = TypeVar("_Result")


class LocalEngine:
    """Cameras share a pool of threads: decoding and the networks both release the GIL."""

    def __init__(self, pack: Pack) -> None:
        self.served = pack.manifest, load_networks(pack)
        self._workers = ThreadPoolExecutor(cores(), "beckon-engine")

    def link(self) -> "_LocalLink":
        return _LocalLink(self, Stage(*self.served, max_cameras=1))

    async def classify(self, request: Request) -> Reply:
        manifest, networks = self.served
        task = classify(manifest, request)
        return as_reply((await self.work(lambda: drive([task], networks)))[0])

    async def use(self, pack: Pack) -> None:
        """Cameras start again with it."""
        self.served = pack.manifest, await self.work(lambda: load_networks(pack))

    async def work(self, job: Callable[[], _Result]) -> _Result:
        return await asyncio.wrap_future(self._workers.submit(job))

    async def close(self) -> None:
        self._workers.shutdown(wait=False, cancel_futures=True)


class _LocalLink:
    def __init__(self, engine: LocalEngine, stage: Stage) -> None:
        self._engine, self._stage, self._served = engine, stage, engine.served

    async def exchange(self, request: Request) -> Reply:
        if self._served is not self._engine.served:
            return Reply.refusal(ErrorCode.RESTART, "the pack has changed")
        return (await self._engine.work(lambda: self._stage.execute({0: request})))[0]

    async def close(self) -> None:
        self._stage.forget(0)
