"""From lessons to a taught manifest, and how well that does on examples left out of it."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import numpy as np

from beckon_backend.manifest import StreamingManifest, Taught
from beckon_backend.picture import Floats
from beckon_backend.recent import path_of
from beckon_backend.taught import Learnt
from beckon_build.teaching.fitting import fit_veto
from beckon_build.teaching.lessons import Example, Lesson, Site
from beckon_build.teaching.moves import MoveCourse, usual_poses
from beckon_build.teaching.poses import PoseCourse, mirror_images
from beckon_build.teaching.reference import Reference

_FOLDS = 4
_Fit = TypeVar("_Fit")
Verdicts = Counter[str | None]
"""What a gesture's examples were taken for, each by a fit that had not seen it."""


class _Course(Protocol[_Fit]):
    def fit(self, lessons: list[Lesson], /) -> _Fit: ...

    def verdict(self, fit: _Fit, lessons: list[Lesson], example: Example, /) -> str | None: ...


@dataclass
class Learner:
    """`base` is the manifest with nothing taught."""

    base: StreamingManifest
    reference: Reference
    lessons: list[Lesson]
    site: Site

    def __post_init__(self) -> None:
        self._held = [lesson for lesson in self.lessons if lesson.kind == "held"]
        self._moving = [lesson for lesson in self.lessons if lesson.kind != "held"]
        self.pose_course = PoseCourse(self.base, self.reference, self.site)
        self._move_course = MoveCourse(self.base, self.reference, self.site, self._moving)
        self._poses = self.pose_course.fit(self._held) if self._held else None
        self._moves = self._move_course.fit(self._moving) if self._moving else None

    def manifest(self, site: Site) -> StreamingManifest:
        """With vetoes for all that is false in `site`."""
        base, course = self.base, self._move_course
        moves, waits_s = course.settings(self._moves) if self._moves else ([], {})
        poses, mirrored = _labels(self._held), mirror_images(self._held)
        new = [own for own in self._moving if own.label not in base.labels]
        preludes = [*base.motion.preludes, *(pose for own in new for pose in usual_poses(own, 0))]
        changed = {
            "labels": list(dict.fromkeys([*base.labels, *_labels(self.lessons)])),
            "motion": base.motion.model_copy(update={"preludes": list(dict.fromkeys(preludes))}),
            "taught": Taught(poses=poses, moves=moves, mirrored=mirrored, waits_s=waits_s),
        }
        pose_veto = move_veto = None
        if site.false_shapes:
            pose_veto = fit_veto(np.array(site.false_shapes, np.float32), self._true_shapes())
        if site.false_steps:
            false = path_of(np.array(site.false_steps, np.float32))
            move_veto = fit_veto(false, course.true_paths())
        to_shapes = self.reference.to_shapes if self._poses or pose_veto else None
        perceptron, to_leanings = self._poses or (None, None)
        learnt = Learnt(
            to_shapes=to_shapes,
            poses=perceptron,
            to_leanings=to_leanings,
            pose_veto=pose_veto,
            to_outlines=course.to_outlines,
            moves=self._moves,
            move_veto=move_veto,
        )
        return base.model_copy(update=changed).having(learnt)

    def losses(self) -> dict[tuple[str, str], float]:
        """For a built-in gesture and a taught one, the share of the first that fires the second."""
        poses = self.pose_course.losses(self._poses, self._held) if self._poses else {}
        moves = self._move_course.losses(self._moves, self._moving) if self._moves else {}
        return poses | moves

    def cross_validate(self) -> dict[str, Verdicts]:
        held = _cross_validated(self.pose_course, self._held)
        return held | _cross_validated(self._move_course, self._moving)

    def _true_shapes(self) -> Floats:
        is_firing = np.array([label is not None for label in self.base.classes.values()])
        taught = [
            own.shapes[::4, side]
            for lesson in self._held
            for own in lesson.examples
            for side in (0, 1)
        ]
        return np.concatenate([self.reference.shapes[is_firing[self.reference.classes]], *taught])


def _cross_validated(course: _Course[_Fit], lessons: list[Lesson]) -> dict[str, Verdicts]:
    verdicts = {lesson.label: Verdicts() for lesson in lessons}
    for fold in range(_FOLDS):
        splits = [_split(lesson, fold) for lesson in lessons]
        if any(left_out.examples for _, left_out in splits):
            fitted = course.fit(kept := [own for own, _ in splits])
            for _, left_out in splits:
                verdicts[left_out.label].update(
                    course.verdict(fitted, kept, own) for own in left_out.examples
                )
    return verdicts


def _labels(lessons: list[Lesson]) -> list[str]:
    return [lesson.label for lesson in lessons]


def _split(lesson: Lesson, fold: int) -> tuple[Lesson, Lesson]:
    """Those to learn from, and those to try. A file's stay together, unless it is the only one."""
    files = list(dict.fromkeys(example.facts.digest for example in lesson.examples))
    kept, left_out = replace(lesson, examples=[]), replace(lesson, examples=[])
    for index, example in enumerate(lesson.examples):
        group = files.index(example.facts.digest) if len(files) > 1 else index
        is_left_out = len(lesson.examples) > 1 and group % _FOLDS == fold
        (left_out if is_left_out else kept).examples.append(example)
    return kept, left_out
