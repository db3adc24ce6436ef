"""What a frame costs over every process, for cameras paced as live, beside the peers."""

import asyncio
import json
import multiprocessing
import statistics
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from beckon.engines.remote import RemoteEngine
from beckon.pump import pump
from beckon.relay import Job
from beckon.server.embedded import EmbeddedServer
from beckon.server.repository import Deployment
from beckon.sources import Source, blaming
from beckon_backend.contract import Settings
from beckon_backend.errors import InputError
from beckon_backend.runtime import cores
from beckon_loadtest import peers
from beckon_loadtest.paced import PacedSource
from beckon_loadtest.tally import PROMPT_MS, PROMPT_SHARE

DECODING = "decoding alone"
BECKON, INDEPENDENT = "Beckon", "Beckon, a client for each camera"
_LEAD_S = 0.5
"""Time for the clips to be opened before their first frames are due."""
_IMPORTS_S, _PEER_IMPORTS_S = 1.0, 5.0
_STAGGER_S, _STAGGERS_WITHIN_S = 0.137, 2.0
"""Cameras start this far apart, so that neither their frames nor their keyframes coincide."""


@dataclass(frozen=True)
class Peers:
    """The peers' interpreter, with MediaPipe installed, and a checkout of dynamic_gestures."""

    python: Path | None = None
    dynamic_gestures: Path | None = None

    def commands(self, clip: Path) -> Iterator[tuple[str, list[str]]]:
        for name in peers.PEERS:
            python = sys.executable if name == DECODING else self.python
            checkout = [self.dynamic_gestures] if name == "dynamic_gestures" else []
            if python and all(checkout):
                yield name, list(map(str, [python, "-P", peers.__file__, name, clip, *checkout]))


@dataclass
class Result:
    """One clip's figures. `cpu_ms` has each round's CPU-ms a frame, for each system."""

    clip: str
    cpu_ms: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    cpu_ms_by_process: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    events_by_camera: list[int] = field(default_factory=list)
    frames_shed: int = 0

    def times_decoding(self, system: str) -> float:
        """The median of the rounds' ratios, each against the decoding of its own round."""
        pairs = zip(self.cpu_ms[system], self.cpu_ms[DECODING], strict=True)
        return statistics.median(own / decoding for own, decoding in pairs)


async def measure(
    clips: list[Path],
    deployment: Deployment,
    cameras: int,
    rounds: int,
    others: Peers,
    independent: bool = False,
) -> list[Result]:
    """All the cameras share one client. `independent` also times them with a process each."""
    for clip in clips:
        with blaming(str(clip)):
            Source(str(clip), clip.stem).open()
    results = [Result(clip.stem) for clip in clips]
    async with EmbeddedServer(deployment) as server:
        for _ in range(rounds):
            for clip, result in zip(clips, results, strict=True):
                for name, command in others.commands(clip):
                    result.cpu_ms[name].append(await asyncio.to_thread(time_peer, command))
                await _time_beckon(server, clip, cameras, result, BECKON)
                if independent:
                    await _time_beckon(server, clip, cameras, result, INDEPENDENT)
    return results


def time_peer(command: list[str]) -> float:
    return float(_answer_of(command))


def peer_shares(python: Path, clip: Path) -> Iterator[tuple[int, float]]:
    """More and more cameras, a MediaPipe process each, with the share of frames that is prompt.

    It stops at the first number that is too many.
    """
    for cameras in count(max(cores() - 1, 1)):
        command = [str(python), "-P", peers.__file__, "MediaPipe Hands, lite", str(clip), "--live"]
        starts_s = staggered(cameras, _LEAD_S + _PEER_IMPORTS_S * cameras / cores())
        with ThreadPoolExecutor(cameras) as pool:
            delays = [*chain(*pool.map(_answer_of, ([*command, str(at)] for at in starts_s)))]
        yield cameras, (share := sum(own <= PROMPT_MS for own in delays) / len(delays))
        if share < PROMPT_SHARE:
            return


def _answer_of(command: list[str]) -> Any:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise InputError(f"{command[3]} did not run: {done.stderr.strip().splitlines()[-1:]}")
    return json.loads(done.stdout.splitlines()[-1])


class Replay(NamedTuple):
    """What one client did, and the CPU time that it took."""

    frames: int
    shed: int
    events: list[int]
    cpu_s: float


async def replay(address: str, clip: Path, starts_s: Sequence[float]) -> Replay:
    """A camera begins at each of those times on the monotonic clock."""
    jobs = [
        Job(PacedSource(str(clip), f"camera{index}", start_s=start_s), Settings())
        for index, start_s in enumerate(starts_s)
    ]
    events, frames, shed, before_s = Counter[str](), 0, 0, time.process_time()
    engine = RemoteEngine(address)
    try:
        async for update in pump(engine, jobs):
            if update.error:
                raise update.error
            events[update.camera] += len(update.events)
            frames, shed = frames + update.frames, shed + update.shed
    finally:
        await engine.close()
    return Replay(frames, shed, list(events.values()), time.process_time() - before_s)


def staggered(cameras: int, lead_s: float = _LEAD_S) -> list[float]:
    start_s = time.monotonic() + lead_s
    return [start_s + index * _STAGGER_S % _STAGGERS_WITHIN_S for index in range(cameras)]


def _replay_alone(address: str, clip: Path, start_s: float) -> Replay:
    return asyncio.run(replay(address, clip, [start_s]))


async def _replay_apart(address: str, clip: Path, cameras: int) -> list[Replay]:
    with ProcessPoolExecutor(cameras, multiprocessing.get_context("spawn")) as pool:
        starts_s = staggered(cameras, _LEAD_S + _IMPORTS_S * cameras)
        clients = [pool.submit(_replay_alone, address, clip, start_s) for start_s in starts_s]
        return await asyncio.gather(*map(asyncio.wrap_future, clients))


async def _time_beckon(
    server: EmbeddedServer, clip: Path, cameras: int, result: Result, system: str
) -> None:
    before_s = server_cpu_s(server)
    if system == INDEPENDENT:
        replays = await _replay_apart(server.address, clip, cameras)
    else:
        replays = [await replay(server.address, clip, staggered(cameras))]
    spent_s = {"client": sum(own.cpu_s for own in replays), **(server_cpu_s(server) - before_s)}
    frames = sum(own.frames - own.shed for own in replays)
    for process, seconds in spent_s.items() if system == BECKON else ():
        result.cpu_ms_by_process[process].append(1000 * seconds / frames)
    result.cpu_ms[system].append(1000 * sum(spent_s.values()) / frames)
    for own in replays:
        result.events_by_camera += own.events
        result.frames_shed += own.shed


def server_cpu_s(server: EmbeddedServer) -> Counter[str]:
    """User and system time so far, of Triton and of each model's stubs."""
    seconds: dict[str, float] = defaultdict(float)
    for process in server.processes():
        times = process.cpu_times()
        seconds[_role(process)] += times.user + times.system
    return Counter(seconds)


def _role(process: psutil.Process) -> str:
    models = [Path(part).parts[-3] for part in process.cmdline() if part.endswith("model.py")]
    return models[0] if models else "tritonserver"
