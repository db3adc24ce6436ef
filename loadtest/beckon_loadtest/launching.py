"""Runs Locust, against a server of its own unless it is given one."""

import asyncio
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from beckon.server.embedded import EmbeddedServer
from beckon.server.repository import Deployment

LOCUSTFILE = Path(__file__).with_name("locustfile.py")
_WEIGHS_EVERY_S = 2.0


async def run_locust(host: str, arguments: Sequence[str]) -> int:
    """Its exit status. It has a process to itself, since gevent and asyncio do not mix."""
    command = "-m", "locust", "-f", str(LOCUSTFILE), "--host", host, *arguments
    locust = await asyncio.create_subprocess_exec(sys.executable, "-P", *command)
    try:
        return await locust.wait()
    finally:
        with suppress(ProcessLookupError):
            locust.terminate()
        await locust.wait()


async def load_own_server(
    deployment: Deployment, arguments: Sequence[str]
) -> tuple[int, list[float]]:
    """Locust's exit status, and the server's memory in MB as the test went on."""
    async with EmbeddedServer(deployment) as server:
        locust, memory_mb = asyncio.ensure_future(run_locust(server.address, arguments)), []
        try:
            while not locust.done():
                memory_mb.append(memory_mb_of(server.processes()))
                await asyncio.wait([locust], timeout=_WEIGHS_EVERY_S)
        finally:
            locust.cancel()
            await asyncio.wait([locust])
        return locust.result(), memory_mb


def memory_mb_of(processes: Sequence[psutil.Process]) -> float:
    """Resident, so what they share counts for each."""
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 1e6
