"""Learns moving gestures: from variations on a few trails, against all else that hands do."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from random import Random
from typing import NamedTuple

import numpy as np

from beckon_backend.activation import Activation
from beckon_backend.manifest import StreamingManifest, TaughtMove
from beckon_backend.picture import Floats
from beckon_backend.pursuit import TRUSTED_BELIEF
from beckon_backend.recent import POINTS, PRESENT, STEP_HZ, STEPS, TRAVEL, path_of, summarise
from beckon_backend.taught import Perceptron, Projection
from beckon_build.choreography import improvise
from beckon_build.observing import observe
from beckon_build.performance import any_view
from beckon_build.teaching.fitting import Rows, Schedule, fit_perceptron, principal_axes
from beckon_build.teaching.lessons import Example, Lesson, Site
from beckon_build.teaching.moments import lengths_along
from beckon_build.teaching.reference import Reference
from beckon_build.teaching.takes import stepped
from beckon_build.teaching.variations import Piece, Variations, pasts

_SCHEDULE = Schedule(width=96, steps=2400, noise=0.08, decay=0.15)
_ACTS, _ACT_S = 100, 40.0
_VARIATIONS = 500
_WEIGHTS = {"path": 0.15, "change": 0.4}
_NEAR_MISS_WEIGHT, _SITE_WEIGHT = 0.25, 0.2
_NOT_BEFORE, _DUE = 0.55, 0.85
"""Shares of the gesture: until the first it must not be named, and from the second it must."""
_LEAST_SEEN = 0.6
_LINGERS_STEPS, _OVER_STEPS = 4, 12
_COMMON_AXES, _OWN_AXES, _OUTLINE_SCALE = 14, 4, 0.15
_ONE_WAY, _ROUND = 0.35, 0.5
_OVERLAPS_ABOVE, _IS_A_ABOVE = 0.2, 0.65
_WAIT_MARGIN_S, _LONGEST_WAIT_S = 0.4, 2.0
_LEAST_TRUSTED = {"path": 0.58, "change": 0.45}


class _Act(NamedTuple):
    """A simulated hand. `under_way` names the built-in gesture at each step, or is empty."""

    steps: Floats
    under_way: Floats


def _improvised(rng: Random) -> Iterator[_Act]:
    for _ in range(_ACTS):
        acted = improvise(rng, _ACT_S).seen_anew(rng)
        for trail in observe(rng, acted, any_view(rng, acted)):
            if trail.performance and len(trail.marks) > 5:
                times_s, steps = stepped(trail.marks, trail.frame)
                under_way = np.full(len(steps), "", object)
                for span in acted.spans:
                    start_s, end_s = span.times_s[[0, -1]]
                    due_s = start_s + min(0.3 * (end_s - start_s), 0.6)
                    under_way[(times_s > due_s) & (times_s < end_s + 0.7)] = span.label
                yield _Act(steps, under_way)


class MoveCourse:
    """All that is drawn at random is drawn once, so that fitting without some examples is cheap."""

    def __init__(
        self, manifest: StreamingManifest, reference: Reference, site: Site, lessons: list[Lesson]
    ) -> None:
        self._manifest, self._reference, self._lessons = manifest, reference, lessons
        self._axes, self._rng = _outline_axes(reference, lessons), Random(0)
        self._site = site
        self._drawn = {own: rows for lesson in lessons for own, rows in self._draw(lesson)}
        self._others = self._idle_rows() if lessons else None

    @cached_property
    def _acts(self) -> list[_Act]:
        return list(_improvised(Random(0)))

    @cached_property
    def _variations(self) -> Variations:
        reference = self._reference
        return Variations(
            self._rng,
            np.concatenate([act.steps for act in self._acts]),
            reference.shapes @ self._axes,
            reference.residuals @ self._axes,
        )

    @property
    def to_outlines(self) -> Projection | None:
        axes, to_shapes = self._axes, self._reference.to_shapes
        return Projection(to_shapes.axes @ axes, to_shapes.origin @ axes) if axes.size else None

    def fit(self, lessons: Sequence[Lesson]) -> Perceptron:
        parts = [self._others] if self._others else []
        for target, lesson in enumerate(lessons, 1):
            hits, misses = zip(*(self._drawn[own] for own in lesson.examples), strict=True)
            parts.append(Rows.of(np.concatenate(hits), target, _WEIGHTS[lesson.kind]))
            parts.append(Rows.of(np.concatenate(misses), 0, _NEAR_MISS_WEIGHT))
        if trails := [self.with_shapes(trail) for trail in self._site.trails]:
            windows = [summarise(pasts(steps, np.arange(len(steps)))) for steps in trails]
            parts.append(Rows.of(np.concatenate(windows), 0, _SITE_WEIGHT))
        return fit_perceptron(Rows.joined(parts), 1 + len(lessons), _SCHEDULE)

    def verdict(self, moves: Perceptron, lessons: list[Lesson], example: Example) -> str | None:
        """What a camera would first call it."""
        firing = self._first_firing(moves, example)
        return (
            lessons[firing[0]].label if firing else next((n for n, _ in example.facts.fired), None)
        )

    def true_paths(self) -> Floats:
        """Gestures, built-in and taught, that no veto may cover."""
        windows = [pasts(act.steps, np.flatnonzero(act.under_way)[::2]) for act in self._acts]
        examples = (own for lesson in self._lessons for own in lesson.examples)
        windows += [pasts(own.steps, np.arange(own.facts.end + 1)[-4:]) for own in examples]
        return path_of(np.concatenate(windows))

    def settings(self, moves: Perceptron) -> tuple[list[TaughtMove], dict[str, float]]:
        """Each gesture's entry in the manifest, and how long each built-in one must wait."""
        entries, waits_s = [], dict[str, float]()
        for lesson in self._lessons:
            lasted, overlapped = [], overlaps(lesson)
            for example in lesson.examples:
                firing, facts = self._first_firing(moves, example), example.facts
                due = firing[1] if firing else facts.end
                lasted.append(max(due - facts.start, 0) / STEP_HZ)
                for label, step in (own for own in facts.fired if own[0] in overlapped):
                    wait_s = min(max(due - step, 0) / STEP_HZ + _WAIT_MARGIN_S, _LONGEST_WAIT_S)
                    waits_s[label] = round(max(waits_s.get(label, 0), wait_s), 2)
            belief = np.percentile([example.facts.belief for example in lesson.examples], 15)
            entries.append(
                TaughtMove(
                    label=lesson.label,
                    lasts_s=round(float(np.median(lasted)), 2),
                    trusted_belief=round(
                        float(np.clip(belief, _LEAST_TRUSTED[lesson.kind], TRUSTED_BELIEF)), 2
                    ),
                    is_a=next(iter(overlaps(lesson, _IS_A_ABOVE)), None),
                    ends_in=usual_poses(lesson, 1) if lesson.kind == "change" else [],
                )
            )
        return entries, waits_s

    def losses(self, moves: Perceptron, lessons: list[Lesson]) -> dict[tuple[str, str], float]:
        """For a built-in gesture and a taught one, the share of the first that fires the second."""
        made, taken = Counter[str](), Counter[tuple[str, str]]()
        for steps, under_way in self._acts[::2]:
            at = np.flatnonzero(under_way)
            shaped = np.hstack([steps, self._variations.any_shapes(len(steps))])
            scores = moves(summarise(pasts(shaped, at)))[:, 1:]
            for run in np.split(np.arange(len(at)), np.flatnonzero(np.diff(at) > 1) + 1):
                if len(run) > 8:
                    made[owner := under_way[at[run[0]]]] += 1
                    best = np.sort(scores[run], axis=0)[-2]
                    taken[owner, lessons[best.argmax()].label] += int(best.max() > 0.7)
        return {key: count / made[key[0]] for key, count in taken.items() if key[0] != key[1]}

    def with_shapes(self, example: Example, flip: bool = False) -> Floats:
        steps = np.hstack([example.steps, example.shapes[:, int(flip)] @ self._axes])
        if flip:
            steps[:, [0, POINTS.start]] *= -1
        return steps.astype(np.float32)

    def _first_firing(self, moves: Perceptron, example: Example) -> tuple[int, int] | None:
        """The index of the lesson, and the step."""
        steps, activation = self.with_shapes(example), Activation(self._manifest.motion.activation)
        for step, shares in enumerate(moves(summarise(pasts(steps, np.arange(len(steps)))))):
            if 1 - shares[0] < self._manifest.motion.gate.opens_at:
                activation.reset()
            elif firing := activation.update(step / STEP_HZ, 1 / STEP_HZ, shares[1:]):
                return firing.label, step
        return None

    def _idle_rows(self) -> Rows:
        """Built-in gestures are among them, but for those that a lesson is, or overlaps."""
        taken = [name for own in self._lessons for name in (own.label, *overlaps(own))]
        windows = []
        for steps, under_way in self._acts:
            shaped = np.hstack([steps, self._variations.any_shapes(len(steps))])
            windows.append(summarise(pasts(shaped, np.flatnonzero(~np.isin(under_way, taken)))))
        return Rows.of(np.concatenate(windows), 0, 1)

    def _draw(self, lesson: Lesson) -> Iterator[tuple[Example, tuple[Floats, Floats]]]:
        """For each example, features at which the gesture must be named, and must not."""
        rng, vary, is_path = self._rng, self._variations, lesson.kind == "path"
        usual = float(np.median([_windings(own) for own in lesson.examples]))
        # A wave goes neither anywhere nor round, and is itself when it is run backwards.
        sense = np.mean([_sense(own) for own in lesson.examples], axis=0)
        has_opposite = is_path and np.linalg.norm(sense) > _ONE_WAY
        is_loop = is_path and abs(sense[2]) > _ROUND and np.hypot(*sense[:2]) < _ONE_WAY
        for example in lesson.examples:
            hits, misses, facts = [], [], example.facts
            # One that goes on for longer than the others is due no later than they are.
            share = min(1.15 * usual / _windings(example), 1) if is_path else 1
            for _ in range(max(_VARIATIONS // len(lesson.examples), 12)):
                steps = self.with_shapes(example, flip=not is_path and rng.random() < 0.5)
                own = Piece(steps, facts.start, facts.end)
                if is_loop and rng.random() < 0.5:
                    own = vary.begun_elsewhere(own)
                piece = vary.varied(own, is_path)
                due, undue = _labelled(piece, is_path, share)
                hits.append(pasts(piece.steps, self._some(due, 6)))
                misses.append(pasts(piece.steps, self._some(undue, 8)))
                if not is_path:
                    miss = vary.misshapen(piece)
                elif has_opposite and rng.random() < 0.5:
                    miss = vary.varied(_reversed(own), is_path)
                else:
                    miss = _tail_of(piece, rng.uniform(0.65, 0.9))
                near = np.arange(miss.start, min(miss.end + _OVER_STEPS, len(miss.steps)))
                misses.append(pasts(miss.steps, self._some(near, 8)))
            yield example, (summarise(np.concatenate(hits)), summarise(np.concatenate(misses)))

    def _some(self, steps: Floats, count: int) -> Floats:
        return np.array(self._rng.sample(steps.tolist(), min(count, len(steps))), int)


def overlaps(lesson: Lesson, share: float = _OVERLAPS_ABOVE) -> list[str]:
    """The built-in moving gestures that such a share of its examples fire."""
    fired = Counter(name for own in lesson.examples for name in dict(own.facts.fired))
    least = share * len(lesson.examples)
    return [name for name, count in fired.items() if count >= least and name != lesson.label]


def usual_poses(lesson: Lesson, side: int) -> list[str]:
    """Those that its examples begin in, for side 0, or end in, for side 1."""
    poses = Counter(example.facts.poses[side] for example in lesson.examples)
    least = _OVERLAPS_ABOVE * len(lesson.examples)
    return [pose for pose, count in poses.items() if pose and count >= least]


def route_of(example: Example) -> Floats:
    """Where the hand went during the gesture, in hand sizes."""
    travel = example.steps[example.facts.start : example.facts.end + 1, TRAVEL]
    return np.cumsum(travel / 2, axis=0)


def _windings(example: Example) -> float:
    """A path's length over its extent, which grows with each turn or stroke whatever its size."""
    route = route_of(example)
    return float(lengths_along(route)[-1] / (np.ptp(route, axis=0).max() + 1e-6) + 1e-6)


def _sense(example: Example) -> Floats:
    """How far a path goes across and down, and how far round, each from -1 to 1."""
    route = route_of(example)
    (x, y), length = (route - route.mean(axis=0)).T, lengths_along(route)[-1] + 1e-6
    swept = (x[:-1] * y[1:] - x[1:] * y[:-1]).sum() / (np.ptp(route, axis=0).max() + 1e-6)
    return np.array([*(route[-1] - route[0]) / length, 2 * swept / length])


def _labelled(piece: Piece, is_path: bool, share: float) -> tuple[Floats, Floats]:
    """The steps at which it must be named, and must not. Between them either will do."""
    steps, start, end = piece
    at = np.arange(len(steps))
    progress = (at - start) / max(end - start, 1)
    if is_path:
        along = np.linalg.norm(steps[:, TRAVEL], axis=1).cumsum()
        progress = (along - along[start]) / (share * (along[end] - along[start]) + 1e-6)
    is_due = (progress >= _DUE) & (at <= end + _LINGERS_STEPS)
    is_undue = ((progress < _NOT_BEFORE) & (at > start - 15)) | (at >= end + _OVER_STEPS)
    is_present = steps[:, PRESENT] > 0
    is_due &= progress - max(progress[is_present.argmax()], 0) >= _LEAST_SEEN
    return at[is_due & is_present], at[is_undue & is_present & (at < end + STEPS // 2)]


def _reversed(piece: Piece) -> Piece:
    steps = piece.steps[::-1].copy()
    steps[:, TRAVEL] *= -1
    return Piece(steps, len(steps) - 1 - piece.end, len(steps) - 1 - piece.start)


def _tail_of(piece: Piece, share: float) -> Piece:
    """With the hand still until that share of its path is over."""
    steps, start, end = piece
    steps, along = steps.copy(), np.linalg.norm(steps[start : end + 1, TRAVEL], axis=1).cumsum()
    steps[start : start + int(np.searchsorted(along, share * along[-1])) + 1, TRAVEL] = 0
    return Piece(steps, start, end)


def _outline_axes(reference: Reference, lessons: list[Lesson]) -> Floats:
    """The axes that tell most shapes apart, and those along which the taught changes run."""
    courses = [
        course - course.mean(axis=0)
        for lesson in lessons
        for own in lesson.examples
        if lesson.kind == "change"
        for course in own.shapes[own.facts.start : own.facts.end + 1].swapaxes(0, 1)
    ]
    size = reference.shapes.shape[1]
    if not courses:
        return np.zeros((size, 0), np.float32)
    rest = np.concatenate(courses) * (np.arange(size) >= _COMMON_AXES)
    axes = np.hstack([np.eye(size)[:, :_COMMON_AXES], principal_axes(rest, _OWN_AXES)])
    return np.array(_OUTLINE_SCALE * axes, np.float32)
