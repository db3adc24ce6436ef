"""What a stage counts and times for its metrics. Whoever publishes them empties them."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from beckon_backend.driver import Networks
from beckon_backend.geometry import Box
from beckon_backend.picture import Floats, Pixels

DECODE = "decode"
_ROWS, _COLUMNS = ("top", "middle", "bottom"), ("left", "centre", "right")
PATCHES = [f"{row}_{column}" for row in _ROWS for column in _COLUMNS]
_SAMPLES = 4
"""A histogram is given only the last few of each interval, since each costs a call to Triton."""


@dataclass(slots=True)
class CameraFigures:
    """`looks` are frames examined, and `open_looks` those in which a hand was gesturing."""

    received: int = 0
    decoded: int = 0
    shed: int = 0
    lost: int = 0
    looks: int = 0
    open_looks: int = 0
    hand_px: float = 0.0
    patches: Counter[str] = field(default_factory=Counter)
    events: Counter[tuple[str, bool]] = field(default_factory=Counter)

    def see(self, hand: Box, size: tuple[int, int]) -> None:
        column, row = (
            min(int(3 * at / side), 2) for at, side in zip(hand.centre, size, strict=True)
        )
        self.patches[PATCHES[3 * row + column]] += 1
        self.hand_px = hand.size


class Timings:
    """`steps` rises with every piece of work, and so shows that a long batch is not a hang."""

    def __init__(self) -> None:
        self.steps, self.busy_s = 0, 0.0
        self.totals_s = defaultdict[str, float](float)
        self.samples_s = defaultdict[str, deque[float]](lambda: deque(maxlen=_SAMPLES))
        self.ages_s = deque[float](maxlen=4 * _SAMPLES)

    def add(self, step: str, since_s: float) -> None:
        """From that reading of `time.perf_counter` until now."""
        spent_s = time.perf_counter() - since_s
        self.steps += 1
        self.totals_s[step] += spent_s
        self.samples_s[step].append(spent_s)

    def clear(self) -> None:
        self.busy_s = 0.0
        for figures in (self.totals_s, self.samples_s, self.ages_s):
            figures.clear()

    def timed(self, networks: Networks) -> Networks:
        def call(network: str, batch: Pixels) -> Sequence[Floats]:
            start_s = time.perf_counter()
            outputs = networks(network, batch)
            self.add(network, start_s)
            return outputs

        return call
