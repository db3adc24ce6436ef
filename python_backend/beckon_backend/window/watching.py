"""Köpüklü et al.'s online system: a detector opens a gate, and then a classifier runs."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from beckon_backend.activation import Activation, Firing, odds_of, reweighing
from beckon_backend.clock import LONGEST_BRIDGED_GAP_S, Tick, slot_at
from beckon_backend.contract import Setup
from beckon_backend.decode import Frame
from beckon_backend.driver import Call, Task
from beckon_backend.errors import InputError
from beckon_backend.gate import Gate
from beckon_backend.geometry import Box
from beckon_backend.manifest import CLASSIFIER, DETECTOR
from beckon_backend.outcome import Fired, Outcome
from beckon_backend.picture import Floats, Pixels
from beckon_backend.window.judging import judge
from beckon_backend.window.manifest import Span, WindowManifest
from beckon_backend.window.pace import Pace
from beckon_backend.window.viewing import Viewer, check_modality

_WHOLE = Box(0, 0, 1, 1)


@dataclass
class _Activity:
    """From the gate's opening to its closing. `box` is the patch that was chosen most often."""

    number: int
    activation: Activation
    box: Box
    counted_to: int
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
    """Counts time in slots, which are frames at the pack's own rate.

    The authors wait for the window to fill. Here a stream's first frame stands for the time before
    it, so that a gesture at the very start is not lost.
    """

    def __init__(
        self,
        manifest: WindowManifest,
        setup: Setup,
        allows: Callable[[Box], bool],
        pace: Pace | None = None,
    ) -> None:
        settings = setup.settings
        check_modality(manifest.modality, setup)
        if (settings.zones or settings.masks) and not manifest.patches:
            raise InputError("this pack judges the whole frame, so it cannot apply zones or masks")
        self._manifest, self._allows, self._pace = manifest, allows, pace
        self._viewer = Viewer(manifest.view, manifest.modality, settings)
        self._odds, self._gate = odds_of(settings.sensitivity), Gate(manifest.gate)
        self._labels = [manifest.classes.index(label) for label in manifest.labels]
        spans = filter(None, (manifest.classifier, manifest.detector))
        self._pictures = deque[Pixels](maxlen=max(span.length for span in spans))
        self._slot, self._ran_at = 0, dict[str, int]()
        self._boxes: dict[int, Box] = {}
        self._activity: _Activity | None = None
        self._activities = 0
        self.size = (0, 0)

    @property
    def tracks(self) -> list[_Activity]:
        return [self._activity] if self._activity else []

    def examine(self, frame: Frame, tick: Tick, slowdown: int = 1) -> Task[Outcome]:
        manifest, picture = self._manifest, self._viewer.see(frame)
        slot = slot_at(frame.time_s, manifest.fps)
        cut_short = self._cross_any_gap(slot, tick)
        self._remember(picture, slot)
        strides = self._pace.strides() if self._pace else {}
        detects, judges = (
            slot - self._ran_at.get(network, -(2**30))
            >= strides.get(network, manifest.stride) * slowdown
            for network in (DETECTOR, CLASSIFIER)
        )
        outcome = Outcome([], [])
        if manifest.detector and detects:
            (scores,) = yield Call(DETECTOR, self._window(manifest.detector)[None])
            outcome = self._weigh(DETECTOR, float(scores[0, 1]))
        if judges and (self._activity or not manifest.detector):
            window = self._window(manifest.classifier)
            scores, patch = yield from judge(manifest, window, list(self._boxes))
            if not manifest.detector:
                outcome = self._weigh(CLASSIFIER, float(scores[self._labels].sum()))
            self._ran_at[CLASSIFIER] = slot
            outcome.fired.extend(self._activate(scores[self._labels], patch, frame.time_s))
        return Outcome(outcome.fired, [*cut_short, *outcome.ended])

    def finish(self) -> Outcome:
        activity, self._activity = self._activity, None
        if activity is None:
            return Outcome([], [])
        return Outcome(activity.fired(activity.activation.end()), [activity])

    def _cross_any_gap(self, slot: int, tick: Tick) -> list[_Activity]:
        """No event spans a gap, and none is repeated because of one. Returns what it ended."""
        is_resized = self._viewer.size != self.size
        if tick.gap_s is None and not is_resized:
            return []
        self._pictures.clear()
        self._slot, self._ran_at, self._gate = slot - 1, {}, Gate(self._manifest.gate)
        if is_resized:
            self.size = self._viewer.size
            self._boxes = self._allowed_boxes()
        is_bridged = not is_resized and (tick.gap_s or 0) <= LONGEST_BRIDGED_GAP_S
        if self._activity and self._activity.has_fired and is_bridged:
            self._gate.reopen(slot / self._manifest.fps)
            self._activity.counted_to = slot - 1
            return []
        ended, self._activity = self.tracks, None
        return ended

    def _allowed_boxes(self) -> dict[int, Box]:
        """The patches that zones and masks leave to the argmax, in pixels of the frame."""
        region, patches = self._manifest.view.region(*self.size), self._manifest.patches
        boxes = (box.within(region) for box in (patches.boxes if patches else [_WHOLE]))
        allowed = {patch: box for patch, box in enumerate(boxes) if self._allows(box)}
        if not allowed:
            raise InputError("the zones and masks leave out the middle of every patch")
        return allowed

    def _remember(self, picture: Pixels, slot: int) -> None:
        pictures = self._pictures
        if pictures:  # a slower camera's frame stands until its next
            pictures.extend([pictures[-1]] * (slot - self._slot - 1))
        pictures.extend([picture] * (1 if pictures else pictures.maxlen or 1))
        self._slot = slot

    def _window(self, span: Span) -> Pixels:
        return np.stack([self._pictures[i] for i in range(-span.length, 0, span.step)])

    def _weigh(self, network: str, activity: float) -> Outcome:
        """Tell the gate, and begin or end a gesture as it says."""
        manifest, slot = self._manifest, self._slot
        last_slot = self._ran_at.get(network, slot - manifest.stride)
        self._ran_at[network], activity = slot, min(activity, 1.0)
        if not self._gate.update(slot / manifest.fps, activity * reweighing(activity, self._odds)):
            return self.finish()
        if self._activity is None:
            self._activities += 1
            activation, whole = Activation(manifest.activation), manifest.view.region(*self.size)
            self._activity = _Activity(self._activities, activation, whole, last_slot)
        return Outcome([], [])

    def _activate(self, scores: Floats, patch: int, time_s: float) -> list[Fired]:
        activity = self._activity
        if activity is None:
            return []
        step_s = (self._slot - activity.counted_to) / self._manifest.fps
        activity.counted_to = self._slot
        activity.chosen[self._boxes[patch]] += int(scores.any())
        activity.box = activity.chosen.most_common(1)[0][0]
        fired = activity.fired(activity.activation.update(time_s, step_s, scores))
        if activity.has_fired:  # whoever gestures next may be elsewhere
            activity.chosen = Counter([activity.box])
        return fired
