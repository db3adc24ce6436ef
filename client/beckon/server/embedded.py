"""A Triton server that is kept working."""

import asyncio
import logging
import socket
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

import psutil

from beckon.backoff import pauses_s
from beckon.engines.remote import RemoteEngine
from beckon.server.health import Health, scrape
from beckon.server.install import own_triton, why_unavailable
from beckon.server.listener import Listener
from beckon.server.process import Models, ServerProcess
from beckon.server.repository import Deployment
from beckon.tasks import cancel
from beckon_backend.contract import GESTURES_MODEL
from beckon_backend.errors import InputError, ServerError

_START_TIMEOUT_S, _FIRST_ANSWER_WITHIN_S, _LONGEST_PAUSE_S = 120.0, 5.0, 10.0
_logger = logging.getLogger("beckon")


class EmbeddedServer:
    """Use it with `async with`. Triton never restarts a stub, so any fault replaces all of it.

    Attributes:
        is_working: A real inference has succeeded, and nothing has failed since.
        restarts: How often it has been replaced for a fault.
    """

    def __init__(self, served: Deployment | Path, listener: Listener | None = None) -> None:
        if reason := why_unavailable():
            raise ServerError(f"the embedded server cannot run here: {reason}")
        if isinstance(served, Path):
            _check_servable(served)
        self._served, self._listener = served, (listener or Listener()).claimed()
        self._metrics = Listener().claimed()
        self.address = self._listener.address
        self.metrics_url = f"http://{self._metrics.address}/metrics"
        self.is_working = self.is_draining = False
        self.restarts = 0
        self._changing = asyncio.Lock()

    async def __aenter__(self) -> Self:
        self._models = await asyncio.to_thread(Models, self._served)
        try:
            await self._start()
        except BaseException:
            self._models.close()
            raise
        self._keeper = asyncio.create_task(self._keep())
        return self

    async def __aexit__(self, *_: object) -> None:
        await cancel(self._keeper)
        await self._stop()
        self._models.close()

    def processes(self) -> list[psutil.Process]:
        return self._process.processes()

    async def metrics(self) -> bytes:
        """Triton's, whose own HTTP stays on loopback, and the supervisor's."""
        from beckon.server.supervision import Supervision

        tritons = await scrape(self.metrics_url)
        return tritons + Supervision(self.is_working, self.restarts).as_text()

    async def use(self, deployment: Deployment) -> None:
        """Serve this instead, once a server of its own has shown that it works."""
        async with self._changing, EmbeddedServer(replace(deployment, instances=1)):
            models = await asyncio.to_thread(Models, deployment)
            await cancel(self._keeper)
            await self._stop()
            self._models, models = models, self._models
            try:
                await self._start()
            except ServerError:
                self._models, models = models, self._models
                await self._start_somehow()
                raise
            finally:
                models.close()
                self._keeper = asyncio.create_task(self._keep())

    async def drain(self, within_s: float) -> None:
        """Send the cameras elsewhere, each at a quiet moment, and admit no more."""
        self.is_draining = True
        self._process.drain()
        with suppress(TimeoutError):
            async with asyncio.timeout(within_s):
                while self.is_working and await self.health.count_cameras():  # noqa: ASYNC110
                    await asyncio.sleep(0.1)

    async def _start(self) -> None:
        listener = self._listener
        self._process = ServerProcess(self._models, listener, self._metrics.port)
        self._engine = RemoteEngine(self.address, listener.certs, _name_of(listener))
        self.health = Health(self._engine, self.metrics_url)
        try:
            await self._await_inference()
            self._members = self.processes()
        except BaseException:
            await self._stop()
            raise
        self.is_working = self._process.is_heard = True

    async def _await_inference(self) -> None:
        give_up_s = time.monotonic() + _START_TIMEOUT_S
        while not self._is_listening():  # the port opens only once every model has loaded
            if self._process.has_exited or time.monotonic() > give_up_s:
                raise ServerError(f"the server did not start: {self._process.complaint()}")
            await asyncio.sleep(0.05)
        give_up_s = time.monotonic() + _FIRST_ANSWER_WITHIN_S
        while fault := await self.health.inference_fault():
            if time.monotonic() > give_up_s:
                raise ServerError(f"the server started, but does not work: {fault}")
            await asyncio.sleep(0.05)

    async def _stop(self) -> None:
        self.is_working = False
        try:
            await self._engine.close()
        finally:
            self._process.stop()  # not awaited, so that no cancellation can skip it

    async def _keep(self) -> None:
        while fault := await self.health.first_fault(self._members):
            _logger.warning("The server is being replaced: %s.", fault)
            self.restarts += 1
            await self._stop()
            if self.is_draining:
                return
            await self._start_somehow()

    async def _start_somehow(self) -> None:
        """It has worked before, so whatever stops it now may pass."""
        for pause_s in pauses_s(_LONGEST_PAUSE_S):
            try:
                await self._start()
                return
            except (ServerError, OSError) as error:
                _logger.error("%s; trying again", error)
            await asyncio.sleep(pause_s)

    def _is_listening(self) -> bool:
        address = self._listener.near_host, self._listener.port
        with suppress(OSError), socket.create_connection(address, 1):
            return True
        return False


def _name_of(listener: Listener) -> str | None:
    """One that its certificate has, which need not be for loopback."""
    if listener.certs is None:
        return None
    from beckon.authority import names_in

    return next(iter(names_in(listener.certs)), "").replace("*", "any") or None


def _check_servable(repository: Path) -> None:
    if not (repository / GESTURES_MODEL / "config.pbtxt").is_file():
        raise InputError(f"{repository}: not a repository; `beckon export` writes one")
    configs = (own.read_text("utf-8") for own in repository.glob("*/config.pbtxt"))
    if not own_triton() and any("tensorrt_plan" in config for config in configs):
        raise InputError(f"{repository}: only NVIDIA's container can serve TensorRT plans")
