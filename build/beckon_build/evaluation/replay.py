"""Sends labelled videos through an engine, as `beckon run` does."""

from collections.abc import Callable, Generator, Sequence
from contextlib import aclosing, closing
from dataclasses import dataclass, field, replace

from beckon.engines import Engine
from beckon.pump import pump
from beckon.relay import Job
from beckon.sources import Source
from beckon.sources.footage import Footage
from beckon_backend.contract import Packet, Settings
from beckon_backend.errors import InputError
from beckon_build.corpora.labels import LabelledVideo
from beckon_build.evaluation.observation import Observation
from beckon_build.evaluation.truth import Truth

_LONGEST_CAMERA_NAME = 200


@dataclass(frozen=True)
class Advance:
    """How far the work has got. A run is one video under one trial's settings."""

    runs_done: int
    runs: int
    footage_done_s: float
    footage_s: float


@dataclass
class Replayed:
    """One video's observation for each trial, or why it could not be read to its end."""

    video: LabelledVideo
    observations: list[Observation]
    error: str | None = None


@dataclass(frozen=True)
class _TimedSource(Source):
    """Notes when each frame is shown, which updates do not say and frame-wise metrics need."""

    observation: Observation = field(default_factory=Observation)

    def open(self) -> Footage:
        footage = super().open()
        return replace(footage, packets=self._noting(footage.packets))

    def _noting(self, packets: Generator[Packet, None, None]) -> Generator[Packet, None, None]:
        with closing(packets):
            for packet in packets:
                self.observation.packet_times_us.append(packet.time_us)
                yield packet


async def replay(
    engine: Engine,
    truth: Truth,
    trials: Sequence[Settings],
    follow: Callable[[Advance], None],
) -> list[Replayed]:
    """Run every video under every trial's settings. Only the first trial follows the hands.

    All runs share one queue, longest first, so that a long video's trials go side by side and no
    core is left idle at the end.
    """
    replayed = [Replayed(video, [Observation() for _ in trials]) for video in truth.videos]
    jobs, runs = list[Job](), dict[str, tuple[Replayed, Observation, float]]()
    declared_s = [length_s or 0.0 for length_s in truth.lengths_s]
    for one, length_s in sorted(zip(replayed, declared_s, strict=True), key=lambda pair: -pair[1]):
        for settings, observation in zip(trials, one.observations, strict=True):
            camera = f"{one.video.name[-_LONGEST_CAMERA_NAME:]} #{len(jobs) + 1}"
            source = _TimedSource(**vars(truth.source(one.video, camera)), observation=observation)
            jobs.append(Job(source, settings, tracks=observation is one.observations[0]))
            runs[camera] = one, observation, length_s
    runs_done, done_s, total_s = 0, 0.0, sum(declared_s) * len(trials)
    follow(Advance(runs_done, len(jobs), done_s, total_s))
    async with aclosing(pump(engine, jobs)) as updates:
        async for update in updates:
            one, observation, length_s = runs[update.camera]
            if isinstance(update.error, InputError):
                one.error = str(update.error).removeprefix(f"{truth.source(one.video).place}: ")
            elif update.error:
                raise update.error
            done_s -= min(observation.reached_s, length_s)
            observation.add(update)
            done_s += length_s if update.finished else min(observation.reached_s, length_s)
            runs_done += update.finished
            follow(Advance(runs_done, len(jobs), done_s, total_s))
    return replayed
