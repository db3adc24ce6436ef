"""An embedded Triton server that is kept working."""

import asyncio
import logging
import os
import socket
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

import psutil

from beckon.engines.remote import RemoteEngine
from beckon.server.install import why_unavailable
from beckon.server.process import LOOPBACK, ServerProcess
from beckon.server.repository import Deployment
from beckon_backend.contract import GESTURES_MODEL, ErrorCode, Packet, Request, Setup
from beckon_backend.errors import InputError, ServerError

_START_TIMEOUT_S = 120.0
_CHECK_EVERY_S = 2.0
_PROBE_SETUP = Setup(camera="probe", codec="gray", width=32, height=32)
_PROBE_FRAME = Packet(bytes(32 * 32), 0)

_logger = logging.getLogger("beckon")


class EmbeddedServer:
    """Use it with `async with`. A port of 0 takes any that is free.

    Triton goes on reporting ready after a Python stub has died, and never restarts one. So this
    asks for a real inference every few seconds, checks on the stubs, and replaces the whole server
    if either is wrong.
    """

    def __init__(
        self,
        served: Deployment | Path,
        grpc_port: int = 0,
        metrics_port: int = 0,
        grace_s: float = 0.0,
    ) -> None:
        if reason := why_unavailable():
            raise ServerError(f"the embedded server cannot run here: {reason}")
        if isinstance(served, Path):
            _check_servable(served)
        self._served, self._grace_s = served, grace_s
        self._ports = _claim_ports(grpc_port, metrics_port)
        self.address = f"{LOOPBACK}:{self._ports[0]}"
        self.metrics_url = f"http://{LOOPBACK}:{self._ports[1]}/metrics"

    async def __aenter__(self) -> Self:
        await self._start()
        self._keeper = asyncio.create_task(self._keep())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._keeper.cancel()
        await asyncio.gather(self._keeper, return_exceptions=True)
        await self._stop()

    def processes(self) -> list[psutil.Process]:
        return self._process.processes()

    async def wait(self) -> None:
        """Serve until cancelled. Raises if the server fails and cannot be replaced."""
        await asyncio.shield(self._keeper)

    async def _start(self) -> None:
        self._process = ServerProcess(self._served, self._ports, self._grace_s)
        self._engine = RemoteEngine(self.address)
        give_up_s = time.monotonic() + _START_TIMEOUT_S
        try:
            # The port opens only once every model has loaded.
            while not (self._is_listening() and await self._answers()):
                if self._process.has_exited or time.monotonic() > give_up_s:
                    raise ServerError(f"the server did not start: {self._process.complaint()}")
                await asyncio.sleep(0.05)
            self._members = self.processes()
        except BaseException:
            await self._stop()
            raise

    async def _stop(self) -> None:
        try:
            await self._engine.close()
        finally:
            self._process.stop()  # not awaited, so that no cancellation can skip it

    async def _keep(self) -> None:
        while True:
            await asyncio.sleep(_CHECK_EVERY_S)
            if not (all(map(_is_alive, self._members)) and await self._answers()):
                _logger.warning("The server has stopped answering, and is being replaced.")
                await self._stop()
                await self._start()

    def _is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, self._ports[0])) == 0

    async def _answers(self) -> bool:
        """A frame goes through `classify`. The sequence is empty, to count as no camera's."""
        link = self._engine.link()
        try:
            reply = await link.exchange(Request([], _PROBE_SETUP, end=True))
            if reply.pack is None:  # with every slot taken, only a refusal can be had
                return reply.error is not None and reply.error.code is ErrorCode.FULL
            if reply.pack.kind == "window":
                # Its classifier would take the cores from the cameras, so a refusal must do.
                error = (await self._engine.classify(Request([], _PROBE_SETUP))).error
                return error is not None and error.code is ErrorCode.BAD_INPUT
            return not (await self._engine.classify(Request([_PROBE_FRAME], _PROBE_SETUP))).error
        finally:
            await link.close()


def _check_servable(repository: Path) -> None:
    if not (repository / GESTURES_MODEL / "config.pbtxt").is_file():
        raise InputError(f"{repository}: not a repository; `beckon export` writes one")
    if any("tensorrt_plan" in own.read_text("utf-8") for own in repository.glob("*/config.pbtxt")):
        raise InputError(f"{repository}: only NVIDIA's container can serve TensorRT plans")


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def _claim_ports(grpc_port: int, metrics_port: int) -> tuple[int, int]:
    ports = []
    with ExitStack() as stack:
        for port in (grpc_port, metrics_port):
            try:
                listener = stack.enter_context(socket.create_server((LOOPBACK, port)))
            except OSError as error:
                cause = os.strerror(error.errno or 0)
                raise ServerError(f"cannot listen on port {port}: {cause}") from error
            ports.append(listener.getsockname()[1])
    return ports[0], ports[1]
