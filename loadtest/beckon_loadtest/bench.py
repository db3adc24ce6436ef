"""What a frame costs over every process, for cameras paced as live, beside the peers."""

import asyncio
import json
import statistics
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from beckon.engines.remote import RemoteEngine
from beckon.pump import Job, pump
from beckon.server.embedded import EmbeddedServer
from beckon.server.repository import Deployment
from beckon.sources import Source, blaming
from beckon_backend.contract import Settings
from beckon_backend.errors import InputError
from beckon_loadtest import peers
from beckon_loadtest.paced import PacedSource

DECODING = "decoding alone"
BECKON = "Beckon"
_LEAD_S = 0.5
"""Time for the clips to be opened before their first frames are due."""
_STAGGER_S = 0.137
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
    clips: list[Path], deployment: Deployment, cameras: int, rounds: int, others: Peers
) -> list[Result]:
    for clip in clips:
        with blaming(str(clip)):
            Source(str(clip), clip.stem).open()
    results = [Result(clip.stem) for clip in clips]
    async with EmbeddedServer(deployment) as server:
        engine = RemoteEngine(server.address)
        try:
            for _ in range(rounds):
                for clip, result in zip(clips, results, strict=True):
                    for name, command in others.commands(clip):
                        result.cpu_ms[name].append(await asyncio.to_thread(_time_peer, command))
                    await _time_beckon(server, engine, clip, cameras, result)
        finally:
            await engine.close()
    return results


def _time_peer(command: list[str]) -> float:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise InputError(f"{command[3]} did not run: {done.stderr.strip().splitlines()[-1:]}")
    return float(json.loads(done.stdout.splitlines()[-1]))


async def _time_beckon(
    server: EmbeddedServer, engine: RemoteEngine, clip: Path, cameras: int, result: Result
) -> None:
    start_s = time.monotonic() + _LEAD_S
    jobs = [
        Job(PacedSource(str(clip), f"camera{i}", start_s=start_s + i * _STAGGER_S), Settings())
        for i in range(cameras)
    ]
    events, frames = Counter[str](), 0
    before_s = _cpu_s(server)
    async for update in pump(engine, jobs):
        if update.error:
            raise update.error
        events[update.camera] += len(update.events)
        frames += update.frames
        result.frames_shed += update.shed
    spent_s = _cpu_s(server) - before_s
    for process, seconds in spent_s.items():
        result.cpu_ms_by_process[process].append(1000 * seconds / frames)
    result.cpu_ms[BECKON].append(1000 * sum(spent_s.values()) / frames)
    result.events_by_camera += events.values()


def _cpu_s(server: EmbeddedServer) -> Counter[str]:
    """User and system time so far: of this process, Triton, and each model's stubs."""
    seconds: dict[str, float] = defaultdict(float, client=time.process_time())
    for process in server.processes():
        times = process.cpu_times()
        seconds[_role(process)] += times.user + times.system
    return Counter(seconds)


def _role(process: psutil.Process) -> str:
    models = [Path(part).parts[-3] for part in process.cmdline() if part.endswith("model.py")]
    return models[0] if models else "tritonserver"
