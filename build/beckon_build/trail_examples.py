"""The motion head's examples: stretches of trails, from every source that there is."""

from collections.abc import Iterable, Iterator, Sequence
from random import Random

import numpy as np

from beckon_backend.picture import Floats
from beckon_backend.trail import describe
from beckon_build.arms import ArmTrack
from beckon_build.choreography import improvise
from beckon_build.head import STEPS
from beckon_build.labels import MOVEMENTS
from beckon_build.observing import STEP_HZ, Observed, observe
from beckon_build.performance import Performance, any_view
from beckon_build.rehearsal import Rehearsal

_IMPROVISED_S = 30
_FILMED_SHARE = 0.025
_STIRRED = 0.5
"""Less than makes a server ask the head, so that it is never asked what it was not taught."""


class Pool:
    """The trails of one source, end to end, and the instants at which the head would be asked."""

    def __init__(self, trails: Iterable[Observed]) -> None:
        parts = [_described(trail) for trail in trails if len(trail.marks) > 2]
        self._features, self._allowed, self._ages_s, is_asked = (
            [np.concatenate(column) for column in zip(*parts, strict=True)] if parts else [[]] * 4
        )
        self._instants = np.flatnonzero(is_asked)

    def __len__(self) -> int:
        return len(self._instants)

    def draw(self, rng: Random) -> tuple[Floats, Floats, Floats]:
        now = self._instants[rng.randrange(len(self))]
        trail = self._features[now + 1 - STEPS : now + 1].astype(np.float32)
        return trail, self._allowed[now], self._ages_s[now]


def _described(trail: Observed) -> tuple[Floats, Floats, Floats, Floats]:
    first_s, last_s = trail.marks[[0, -1], 0]
    times_s = first_s + np.arange(-STEPS, (last_s - first_s) * STEP_HZ + 0.01) / STEP_HZ
    features = describe(trail.marks, times_s, trail.frame)
    allowed = np.tile(np.arange(len(MOVEMENTS)) == 0, (len(features), 1))
    ages_s = np.zeros(len(features), np.float32)
    if trail.performance:
        lived = np.s_[STEPS - 1 :]
        allowed[lived], ages_s[lived] = trail.performance.targets(times_s[1:][lived], trail.view)
    travel = np.convolve(np.hypot(*features[:, :2].T), np.ones(10))[: len(features)]
    is_asked = (features[:, 9] > 0) & ((travel > _STIRRED) | ~allowed[:, 0])
    is_asked &= times_s[1:] >= trail.asked_from_s
    return features.astype(np.float16), allowed, ages_s.clip(max=STEPS / STEP_HZ), is_asked


def performances(rng: Random, arms: Sequence[ArmTrack], seconds: float) -> Iterator[Performance]:
    """Made from real arm tracks if any are given, and otherwise improvised."""
    busy = [1 if arm.runs else 0.3 for arm in arms]
    while seconds > 0:
        made = rng.choices(arms, busy)[0].perform(rng) if arms else improvise(rng, _IMPROVISED_S)
        seconds -= made.duration_s
        yield made.seen_anew(rng)


def simulated(rng: Random, arms: Sequence[ArmTrack], seconds: float) -> Iterator[Observed]:
    for performance in performances(rng, arms, seconds):
        yield from observe(rng, performance, any_view(rng, performance))


class TrailExamples:
    def __init__(self, shares: dict[Pool, float]) -> None:
        self._pools = [pool for pool in shares if pool]
        self._shares = np.cumsum([shares[pool] for pool in self._pools]).tolist()

    def __call__(self, rng: Random) -> tuple[Floats, Floats, Floats]:
        """A trail, the classes allowed at its end, and the age of its gesture."""
        return rng.choices(self._pools, cum_weights=self._shares)[0].draw(rng)


def gather_trails(
    rng: Random, arms: Sequence[ArmTrack], rehearsal: Rehearsal, seconds: float
) -> TrailExamples:
    """`seconds` of improvisation, and the rest in proportion. Rehearsed trails cost far more."""
    filmed_s = _FILMED_SHARE * seconds
    return TrailExamples({
        Pool(simulated(rng, (), seconds)): 48,
        Pool(simulated(rng, arms, seconds / 2)): 24,
        Pool(rehearsal.puppets(rng, performances(rng, (), filmed_s))): 9,
        Pool(rehearsal.puppets(rng, performances(rng, arms, filmed_s))): 11,
        Pool(rehearsal.idle(rng, filmed_s / 2)): 8,
    })  # fmt: skip
