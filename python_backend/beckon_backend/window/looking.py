"""What the networks say of each frame. Nothing here depends on what fired, so frames batch."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beckon_backend.activation import odds_of, reweighing
from beckon_backend.clock import Tick, slot_at
from beckon_backend.contract import Setup
from beckon_backend.decode import Frame
from beckon_backend.driver import Call, Task
from beckon_backend.errors import InputError
from beckon_backend.gate import Gate
from beckon_backend.geometry import Box
from beckon_backend.manifest import CLASSIFIER, DETECTOR
from beckon_backend.picture import Floats, Pixels
from beckon_backend.window.judging import judge
from beckon_backend.window.manifest import Span, WindowManifest
from beckon_backend.window.pace import Pace
from beckon_backend.window.viewing import Viewer, check_modality
from beckon_backend.zones import Zones

_WHOLE = Box(0, 0, 1, 1)


@dataclass(slots=True)
class Step:
    """One frame. A slot is a frame's place in time at the pack's own rate.

    Attributes:
        gap_s: How far time jumped to reach it, if it did. At a start or a new size, infinite.
        pictures: Up to it, as many as the longer window reads.
        felt: Slots that the gate's answer stands for, if it was asked.
        scores, box: For each label, and where, if the classifier ran.
    """

    time_s: float
    slot: int
    gap_s: float | None
    size: tuple[int, int]
    pictures: Sequence[Pixels]
    felt: int = 0
    is_open: bool = False
    scores: Floats | None = None
    box: Box = _WHOLE


class Looker:
    """A stream's first frame stands for the time before it.

    The authors wait for the window to fill, which loses a gesture at the very start.
    """

    def __init__(self, manifest: WindowManifest, setup: Setup, pace: Pace | None) -> None:
        settings = setup.settings
        check_modality(manifest.modality, setup)
        if (settings.zones or settings.masks) and not manifest.patches:
            raise InputError("this pack judges the whole frame, so it cannot apply zones or masks")
        if any(zone.hand_px or zone.hold_s for zone in settings.zones.values()):
            raise InputError(
                "this pack finds no hands, so a zone can have no hand size or hold time"
            )
        self._manifest, self._zones, self._pace = manifest, Zones(settings), pace
        self._boxes: tuple[tuple[int, int], dict[int, Box]] = (0, 0), {}
        self._viewer = Viewer(manifest.view, manifest.modality, settings)
        self._odds, self._gate = odds_of(settings.sensitivity), Gate(manifest.gate)
        self._labels = [manifest.classes.index(label) for label in manifest.labels]
        spans = filter(None, (manifest.classifier, manifest.detector))
        self._length = max(span.length for span in spans)
        self._pictures = deque[Pixels](maxlen=self._length)
        self._slot, self._size, self._ran_at = 0, (0, 0), dict[str, int]()

    def look(self, frames: Sequence[tuple[Frame, Tick]], slowdown: int) -> Task[list[Step]]:
        manifest, pictures = self._manifest, self._viewer.see_all([frame for frame, _ in frames])
        steps = [self._take(*own, picture) for own, picture in zip(frames, pictures, strict=True)]
        paced = self._pace.strides() if self._pace else {}
        strides = {
            name: paced.get(name, manifest.stride) * slowdown for name in (DETECTOR, CLASSIFIER)
        }
        first = DETECTOR if manifest.detector else CLASSIFIER
        for step in steps:
            step.felt = self._run_if_due(first, step, strides[first], True)
        felt = [step for step in steps if step.felt]
        activities = iter((yield from self._activities(felt)))
        for step in steps:
            if step.gap_s is not None:
                self._gate = Gate(manifest.gate)
            if step.felt:
                activity = min(next(activities), 1.0)
                activity *= reweighing(activity, self._odds)
                self._gate.update(step.slot / manifest.fps, activity)
            step.is_open = self._gate.is_open
        if manifest.detector:
            stride = strides[CLASSIFIER]
            yield from self._judge(
                [s for s in steps if self._run_if_due(CLASSIFIER, s, stride, s.is_open)]
            )
        return steps

    def _take(self, frame: Frame, tick: Tick, picture: Pixels) -> Step:
        pictures = self._pictures
        slot, size = slot_at(frame.time_s, self._manifest.fps), self._viewer.size_of(frame)
        gap_s = tick.gap_s if size == self._size else np.inf
        if gap_s is None:  # a slower camera's frame stands until its next
            pictures.extend([pictures[-1]] * (slot - self._slot - 1))
        pictures.extend([picture] * (1 if gap_s is None else self._length))
        self._slot, self._size = slot, size
        return Step(frame.time_s, slot, gap_s, size, tuple(pictures))

    def _run_if_due(self, network: str, step: Step, stride: int, is_wanted: bool) -> int:
        """The slots since that network's last run if it runs on this step, or else 0."""
        if step.gap_s is not None:
            self._ran_at.pop(network, None)
        last = self._ran_at.get(network)
        if not is_wanted or (last is not None and step.slot - last < stride):
            return 0
        self._ran_at[network] = step.slot
        return self._manifest.stride if last is None else step.slot - last

    def _activities(self, steps: list[Step]) -> Task[list[float]]:
        detector = self._manifest.detector
        if steps and detector:
            (scores,) = yield Call(DETECTOR, _windows(steps, detector))
            return [float(own) for own in scores[:, 1]]
        yield from self._judge(steps)
        return [float(step.scores.sum()) for step in steps if step.scores is not None]

    def _judge(self, steps: list[Step]) -> Task[None]:
        if steps:
            manifest, boxes = self._manifest, [self._allowed_boxes(step.size) for step in steps]
            verdicts = yield from judge(manifest, _windows(steps, manifest.classifier), boxes)
            for step, own, (scores, patch) in zip(steps, boxes, verdicts, strict=True):
                step.scores, step.box = scores[self._labels], own[patch]

    def _allowed_boxes(self, size: tuple[int, int]) -> dict[int, Box]:
        """The patches that zones and masks leave to the argmax, in pixels of the frame."""
        if size != self._boxes[0]:
            region, patches = self._manifest.view.region(*size), self._manifest.patches
            boxes = (box.within(region) for box in (patches.boxes if patches else [_WHOLE]))
            self._boxes = (
                size,
                {patch: box for patch, box in enumerate(boxes) if self._zones.allow(box, size)},
            )
        if not self._boxes[1]:
            raise InputError("the zones and masks leave out the middle of every patch")
        return self._boxes[1]


def _windows(steps: list[Step], span: Span) -> Pixels:
    return np.array([step.pictures[-span.length :: span.step] for step in steps])
