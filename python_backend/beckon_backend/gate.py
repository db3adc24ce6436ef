"""The gate: whether a subject is gesturing, from a noisy activity score."""

import math
import statistics
from collections import deque

from beckon_backend.manifest import GateSettings

TIME_TOLERANCE_S = 1e-6


class Gate:
    """A filtered queue and a miss counter (Köpüklü et al., section III-A-3).

    The queue starts empty rather than full of zeros, so a hand first seen posing opens it at once.

    >>> gate = Gate(GateSettings(queue_s=0.3, patience_s=0))
    >>> [gate.update(step / 10, activity) for step, activity in enumerate([1, 1, 0, 1, 0, 0])]
    [True, True, True, True, False, False]
    """

    def __init__(self, settings: GateSettings) -> None:
        self._settings = settings
        self._queue: deque[tuple[float, float]] = deque()
        self._missing_since_s: float | None = None
        self.is_open = False

    def reopen(self, time_s: float) -> None:
        """Forget the queue, as if a gesture had been under way until now."""
        self._queue.clear()
        self.update(time_s, 1.0)

    @property
    def is_missing(self) -> bool:
        """Whether the gate is open only through its patience."""
        return self._missing_since_s is not None

    def update(self, time_s: float, activity: float) -> bool:
        settings = self._settings
        while self._queue and time_s - self._queue[0][0] > settings.queue_s - TIME_TOLERANCE_S:
            self._queue.popleft()
        self._queue.append((time_s, activity))
        level = self._filtered(time_s)
        if level >= (settings.closes_below if self.is_open else settings.opens_at):
            self.is_open, self._missing_since_s = True, None
        elif self.is_open:
            if self._missing_since_s is None:
                self._missing_since_s = time_s
            if time_s - self._missing_since_s > settings.patience_s - TIME_TOLERANCE_S:
                self.is_open, self._missing_since_s = False, None
        return self.is_open

    def _filtered(self, now_s: float) -> float:
        activities = [activity for _, activity in self._queue]
        if self._settings.filter == "median" or len(activities) == 1:
            return statistics.median(activities)
        if self._settings.filter == "mean":
            return statistics.fmean(activities)
        # The newest weighs most, as in the paper. Its authors' code has the weights reversed.
        weights = [math.exp((time_s - now_s) / self._settings.queue_s) for time_s, _ in self._queue]
        return statistics.fmean(activities, weights)
