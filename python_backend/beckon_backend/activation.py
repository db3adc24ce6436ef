"""Single-time activation: one event for one gesture, as early as it is sure."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from beckon_backend.gate import TIME_TOLERANCE_S
from beckon_backend.manifest import ActivationSettings
from beckon_backend.picture import Floats

_SENSITIVITY_RANGE = 100.0
"""From sensitivity 0 to 1, the odds of a gesture against none grow this many times."""


def odds_of(sensitivity: float) -> float:
    return math.pow(_SENSITIVITY_RANGE, sensitivity - 0.5)


def reweighing(activity: float, odds: float) -> float:
    """What to scale scores by, to multiply the odds of a gesture against none."""
    return odds / (odds * activity + 1 - activity)


class Firing(NamedTuple):
    label: int
    confidence: float
    start_s: float
    early: bool


@dataclass(slots=True)
class _Episode:
    """Scores summed over time, since one gesture began."""

    start_s: float
    weighted: Floats
    plain: Floats
    elapsed_s: float = 0.0
    fired: int | None = None

    @property
    def leader(self) -> int:
        return int(self.weighted.argmax()) if self.fired is None else self.fired

    @property
    def lead(self) -> float:
        *_, second, first = sorted([0.0, *self.weighted.tolist()])
        return float(first - second) / self.elapsed_s

    def firing(self, early: bool) -> Firing:
        self.fired = self.leader
        confidence = float(self.plain[self.fired]) / self.elapsed_s
        return Firing(self.fired, confidence, self.start_s, early)


class Activation:
    """Algorithm 1 of Köpüklü et al., with sums over frames turned into sums over time.

    Scores are weighted by a sigmoid of the gesture's age, which discounts its ambiguous start. As
    in the paper, the sum is divided by the age and not by the weights, so the mean rises slowly
    even for perfect scores: that is what makes a pose have to be held.

    Unlike its authors' code, this reports a gesture again when it is made again. Unlike the paper,
    it also begins a new gesture when the class changes for good, with no pause between.

    Attributes:
        withheld: Labels that gather evidence as others do, but may not fire just now.
    """

    def __init__(self, settings: ActivationSettings) -> None:
        self._settings = settings
        self.withheld: Collection[int] = ()
        self._episode: _Episode | None = None
        self._rival: _Episode | None = None

    def reset(self) -> None:
        self._episode = self._rival = None

    @property
    def has_fired(self) -> bool:
        return self._episode is not None and self._episode.fired is not None

    @property
    def leader(self) -> int | None:
        return self._episode.leader if self._episode else None

    @property
    def progress(self) -> float:
        """From 0 to 1, where it fires."""
        if self._episode is None:
            return 0.0
        return 1.0 if self.has_fired else min(self._episode.lead / self._settings.early, 1.0)

    def update(self, time_s: float, step_s: float, scores: Floats) -> Firing | None:
        """Take the class scores of an instant that stands for `step_s` seconds."""
        settings = self._settings
        episode = self._episode = self._add(self._episode, time_s, step_s, scores)
        best = int(scores.argmax())
        if settings.change_s is None or best == episode.leader or scores[best] <= 0.5:
            self._rival = None
        else:
            rival = self._rival if self._rival and self._rival.leader == best else None
            rival = self._rival = self._add(rival, time_s, step_s, scores)
            # A gesture that has fired gives way only to one that is sure enough to fire itself.
            is_sure = episode.fired is None or rival.lead >= settings.early
            if is_sure and rival.elapsed_s > settings.change_s - TIME_TOLERANCE_S:
                episode, self._episode, self._rival = rival, rival, None
        if episode.fired is not None:
            return None
        is_free = episode.leader not in self.withheld
        if is_free and settings.early < 1 and episode.lead >= settings.early:
            return episode.firing(early=True)
        if settings.undecided_s is not None and episode.elapsed_s >= settings.undecided_s:
            self.reset()
        return None

    def end(self) -> Firing | None:
        """The gesture is over: fire late if it has not fired and was likely enough."""
        episode = self._episode
        self.reset()
        if episode is None or episode.fired is not None or episode.leader in self.withheld:
            return None
        is_likely = episode.weighted.max() / episode.elapsed_s >= self._settings.late
        return episode.firing(early=False) if is_likely else None

    def _add(
        self, episode: _Episode | None, time_s: float, step_s: float, scores: Floats
    ) -> _Episode:
        episode = episode or _Episode(time_s, np.zeros(len(scores)), np.zeros(len(scores)))
        episode.elapsed_s += step_s
        if episode.fired is None:
            episode.weighted += scores * (self._weight(episode.elapsed_s) * step_s)
            episode.plain += scores * step_s
        return episode

    def _weight(self, age_s: float) -> float:
        settings = self._settings
        if settings.averaging == "uniform":
            return 1.0
        return 0.5 + math.tanh(settings.steepness_per_s * (age_s - settings.midpoint_s) / 2) / 2
