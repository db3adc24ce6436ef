"""What a load test saw, second by second, in a form that workers can send and a master can sum."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple, Self

PROMPT_MS, PROMPT_SHARE = 150, 0.99
SETTLES_S = 2
"""After cameras come or go, this long belongs to neither load."""
_LEAST_STEADY_S = 3


@dataclass
class Tally:
    """Frames count in the second when they were due, however late their answers come.

    Attributes:
        delays_ms: How many frames were answered after each delay.
        counts: Frames `shed` and `unanswered`; gestures `found`, `missed` and `unexpected`.
        frames_by_camera, shed_by_camera: To tell whether cameras fare alike.
    """

    delays_ms: Counter[int] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)
    frames_by_camera: Counter[str] = field(default_factory=Counter)
    shed_by_camera: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, parts: Iterable["Tally"]) -> Self:
        whole = cls()
        for part in parts:
            whole.add(part.packed())
        return whole

    def packed(self) -> dict[str, list[Any]]:
        return {name: list(counter.items()) for name, counter in vars(self).items()}

    def add(self, packed: dict[str, list[Any]]) -> None:
        for name, pairs in packed.items():
            getattr(self, name).update(dict(pairs))

    @property
    def frames(self) -> int:
        return self.frames_by_camera.total()

    @property
    def prompt_share(self) -> float:
        """A frame that was shed has not been answered, however soon its reply said so."""
        prompt = sum(count for delay, count in self.delays_ms.items() if delay <= PROMPT_MS)
        return prompt / self.frames if self.frames else 0.0

    @property
    def keeps_up(self) -> bool:
        return self.prompt_share >= PROMPT_SHARE and not self.counts["missed"]

    def delay_ms(self, share: float) -> int | None:
        """What that share of the answered frames waited, at most."""
        rank = math.ceil(share * self.delays_ms.total())
        for delay, count in sorted(self.delays_ms.items()):
            if (rank := rank - count) <= 0:
                return delay
        return None

    def shed_shares(self) -> list[float]:
        return [self.shed_by_camera[name] / n for name, n in self.frames_by_camera.items()]


class Level(NamedTuple):
    """A stretch of time with one number of cameras."""

    cameras: int
    seconds: range
    tally: Tally


class History:
    """By whole seconds of the wall clock, which a master and its workers must agree on."""

    def __init__(self) -> None:
        self.tallies: defaultdict[int, Tally] = defaultdict(Tally)
        self.cameras: dict[int, int] = {}

    def levels(self) -> list[Level]:
        levels = []
        for cameras, run in groupby(sorted(self.cameras), self.cameras.__getitem__):
            first, *_, last = 2 * list(run)
            seconds = range(first + SETTLES_S, last)
            if cameras and len(seconds) >= _LEAST_STEADY_S:
                levels.append(Level(cameras, seconds, Tally.of(self.tallies[s] for s in seconds)))
        return levels

    def capacity(self) -> int:
        """The most cameras that were kept up with, short of the fewest that were not."""
        levels = self.levels()
        failed = min((own.cameras for own in levels if not own.tally.keeps_up), default=math.inf)
        return max((own.cameras for own in levels if own.cameras < failed), default=0)

    def recovery_s(self) -> float | None:
        """From the end of the peak until frames are prompt for good. `None` if it has no end."""
        levels = self.levels()
        peak = max(levels, key=lambda level: level.cameras, default=None)
        if peak is None or peak is levels[-1]:
            return None
        after = range(peak.seconds.stop, levels[-1].seconds.stop)
        # A second has few frames, so a couple of late ones would be more than 1 in 100.
        poor = [second for second in after if self.tallies[second].prompt_share < 0.95]
        return (
            math.inf if after[-1] in poor else max(poor, default=after.start - 1) + 1 - after.start
        )
