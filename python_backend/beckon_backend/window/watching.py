"""Köpüklü et al.'s online system: a detector opens a gate, and then a classifier runs."""

from collections import Counter
from dataclasses import dataclass, field

from beckon_backend.activation import Activation, Firing
from beckon_backend.clock import LONGEST_BRIDGED_GAP_S
from beckon_backend.geometry import Box
from beckon_backend.outcome import Fired, Outcome
from beckon_backend.window.looking import Step
from beckon_backend.window.manifest import WindowManifest


@dataclass
class _Activity:
    """From the gate's opening to its closing. `box` is the patch that was chosen most often."""

    number: int
    activation: Activation
    box: Box
    counted_to: int
    kept_to: int = -1
    chosen: Counter[Box] = field(default_factory=Counter)

    @property
    def leader(self) -> int | None:
        return self.activation.leader

    @property
    def has_fired(self) -> bool:
        return self.activation.has_fired

    def fired(self, firing: Firing | None) -> list[Fired]:
        return [Fired(self.number, firing, self.box, self.box)] if firing else []


class WindowWatcher:
    """Turns one step after another into gestures."""

    def __init__(self, manifest: WindowManifest) -> None:
        self._manifest = manifest
        self._activity: _Activity | None = None
        self._activities = 0
        self.size = (0, 0)

    @property
    def tracks(self) -> list[_Activity]:
        return [self._activity] if self._activity else []

    def decide(self, step: Step) -> Outcome:
        cut_short, self.size = self._cross_any_gap(step), step.size
        if not step.is_open:
            if self._activity and step.slot <= self._activity.kept_to:
                return Outcome([], [])
            return self.finish() if self._activity else Outcome([], cut_short)
        if self._activity is None:
            self._activities += 1
            activation = Activation(self._manifest.activation)
            whole = self._manifest.view.region(*step.size)
            self._activity = _Activity(self._activities, activation, whole, step.slot - step.felt)
        return Outcome(self._activate(self._activity, step), cut_short)

    def finish(self) -> Outcome:
        activity, self._activity = self._activity, None
        if activity is None:
            return Outcome([], [])
        return Outcome(activity.fired(activity.activation.end()), [activity])

    def _cross_any_gap(self, step: Step) -> list[_Activity]:
        """No event spans a gap, and none is repeated because of one. Returns what it ended."""
        activity, manifest = self._activity, self._manifest
        if step.gap_s is None or activity is None:
            return []
        if activity.has_fired and step.gap_s <= LONGEST_BRIDGED_GAP_S:
            # The gate cannot tell whether it is still under way until its window has filled again.
            activity.kept_to = step.slot + (manifest.detector or manifest.classifier).length
            activity.counted_to = step.slot - 1
            return []
        self._activity = None
        return [activity]

    def _activate(self, activity: _Activity, step: Step) -> list[Fired]:
        if step.scores is None:
            return []
        step_s = (step.slot - activity.counted_to) / self._manifest.fps
        activity.counted_to = step.slot
        activity.chosen[step.box] += int(step.scores.any())
        activity.box = activity.chosen.most_common(1)[0][0]
        fired = activity.fired(activity.activation.update(step.time_s, step_s, step.scores))
        if activity.has_fired:  # whoever gestures next may be elsewhere
            activity.chosen = Counter([activity.box])
        return fired
