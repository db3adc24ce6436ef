"""Learns held poses: from the shapes of a few hands, against those of all that the pack knows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from beckon_backend.manifest import StreamingManifest
from beckon_backend.picture import Floats
from beckon_backend.taught import Perceptron, Projection, contest, opinions
from beckon_build.labels import BACKGROUND, IDLE
from beckon_build.teaching.fitting import Rows, Schedule, fit_perceptron
from beckon_build.teaching.lessons import WELL_AIMED_VIEWS, Example, Lesson, Site
from beckon_build.teaching.reference import Reference

_SCHEDULE = Schedule(width=192, steps=1500, noise=0.85, decay=0.5)
_WEIGHT, _SITE_WEIGHT = 0.5, 0.2
"""Of one taught pose, and of a site's footage, beside the whole reference."""
_NEW_LEANING, _LEAST_LEANING, _SURE_LEANING, _CLASSIFIED_LEANING = 4.7, 0.7, -4.0, -9.0
_IDLE_LEANING, _CLUTTER_LEANINGS = -2.5, (-2.0, 0.0, -6.0, 0.0)
"""Added to the logarithm of a taught pose's odds."""
_MOST_LOST, _SELDOM = 0.02, 0.08
_USUAL_SCORE = 0.97
_IMAGINED = 4000
_SAME_ABOVE, _SAME_WITHIN = 0.6, 0.47
_TELLING_AXES = 32
_MIRRORED_WITHIN = 0.6


class PoseFit(NamedTuple):
    """As `Learnt` has them."""

    poses: Perceptron
    to_leanings: Projection

    def shares(self, classes: Floats, shapes: Floats) -> Floats:
        return self.poses(shapes, self.to_leanings(opinions(classes)))


@dataclass(frozen=True)
class PoseCourse:
    manifest: StreamingManifest
    reference: Reference
    site: Site

    def fit(self, lessons: Sequence[Lesson]) -> PoseFit:
        rng, reference = np.random.default_rng(0), self.reference
        is_other, parts = np.ones(len(reference.shapes), bool), []
        mirrors, labels = mirror_images(lessons), [lesson.label for lesson in lessons]
        for target, lesson in enumerate(lessons, 1):
            shapes = _views(lesson)
            if lesson.label in mirrors:
                twin = _views(lessons[labels.index(mirrors[lesson.label])])
                seen = np.concatenate([shapes[:, 0], twin[:, 1]])
            else:
                seen = shapes.reshape(-1, shapes.shape[-1])
            parts.append(Rows.of(self._imagined(rng, seen), target, _WEIGHT))
            is_own = np.isin(reference.classes, self.classes_taken(lesson))
            is_other &= ~is_own
            if is_own.any() and lesson.label not in mirrors:
                parts.append(Rows.of(reference.shapes[is_own], target, _WEIGHT / 2))
        parts.append(Rows.of(reference.shapes[is_other], 0, 1))
        if self.site.shapes:
            parts.append(Rows.of(np.array(self.site.shapes), 0, _SITE_WEIGHT))
        poses = fit_perceptron(Rows.joined(parts), 1 + len(lessons), _SCHEDULE)
        return PoseFit(poses, self._leanings(poses, lessons))

    def _leanings(self, poses: Perceptron, lessons: Sequence[Lesson]) -> Projection:
        """The describer is believed when it sees clutter or an idle hand, or is sure of a class.

        It is believed sooner of a built-in pose whose own hands the taught one would take. The
        classifier is believed when it sees clutter, or is sure of a pose not seen in the lesson.
        """
        manifest, reference, names = (
            self.manifest,
            self.reference,
            np.array([*self.manifest.classes]),
        )
        seen, sure, _, classified = leanings = np.zeros((4, len(names), 1 + len(lessons)))
        idle, clutter = names == IDLE, names == manifest.background_class
        seen[idle, 1:], sure[~idle, 1:] = _IDLE_LEANING, _SURE_LEANING
        leanings[:, clutter, 1:] = np.reshape(_CLUTTER_LEANINGS, (4, 1, 1))
        firing = {index for index, label in enumerate(manifest.classes.values()) if label}
        shares = np.log(poses(reference.shapes) + 1e-12)
        for target, lesson in enumerate(lessons, 1):
            # A new pose has further tests to pass, which `Hold` sets.
            seen[:, target] += 0 if lesson.label in manifest.labels else _NEW_LEANING
            taken, unseen = self.classes_taken(lesson), 1 - _scores(lesson)[1] / _SELDOM
            sure[taken, target] = 0
            for index in firing.intersection(reference.classes) - {*taken}:
                own = shares[reference.classes == index]
                lead = np.quantile(own[:, target] - own[:, 0], 1 - _MOST_LOST)
                seen[index, target] = np.clip(-lead, _LEAST_LEANING, seen[index, target])
                classified[index, target] = _CLASSIFIED_LEANING * max(unseen[index], 0)
        return Projection(np.concatenate(leanings), np.zeros(1 + len(lessons)))

    def classes_taken(self, lesson: Lesson) -> list[int]:
        """The classifier's classes that are this very pose, by name or by every appearance."""
        names = [label or name for name, label in self.manifest.classes.items()]
        own = lesson.label if lesson.label in self.manifest.classes.values() else self.twin(lesson)
        return [index for index, name in enumerate(names) if name == own]

    def twin(self, lesson: Lesson) -> str | None:
        """The built-in label, or silent class, that the lesson's pose cannot be told from."""
        names = np.array([label or name for name, label in self.manifest.classes.items()])
        scores = _scores(lesson)[0]
        name = str(names[scores.argmax()])
        if name in (IDLE, BACKGROUND) or scores[names == name].sum() < _SAME_ABOVE:
            return None
        shapes, classes = self.reference.shapes[:, :_TELLING_AXES], self.reference.classes
        means = np.array([shapes[classes == index].mean(axis=0) for index in np.unique(classes)])
        own = _views(lesson).mean(axis=(0, 1))[:_TELLING_AXES]
        distances = np.linalg.norm(means - own, axis=1)
        is_it = names[np.unique(classes)] == name
        is_near = distances[is_it].min(initial=np.inf) < _SAME_WITHIN * np.median(distances)
        return name if is_near else None

    def verdict(self, fit: PoseFit, lessons: list[Lesson], example: Example) -> str | None:
        """What a camera would most likely call it."""
        shares = fit.shares(example.scores, example.shapes[:WELL_AIMED_VIEWS, 0]).mean(axis=0)
        to_labels = self.manifest.to_labels(self.manifest.classes.values())
        scores, taught = contest(example.scores[1] @ to_labels, shares)
        totals = dict(zip(self.manifest.labels, scores.tolist(), strict=True))
        for lesson, share in zip(lessons, taught.tolist(), strict=True):
            totals[lesson.label] = totals.get(lesson.label, 0) + share
        best = max(totals, key=totals.__getitem__)
        return best if totals[best] > 0.5 else None

    def losses(self, fit: PoseFit, lessons: list[Lesson]) -> dict[tuple[str, str], float]:
        """For a built-in pose and a taught one, the share of the first that goes to the second."""
        usual = _USUAL_SCORE * np.eye(len(self.manifest.classes))[self.reference.classes]
        shares = fit.shares(np.stack([usual, usual], axis=1), self.reference.shapes)
        winners = np.hstack(contest(usual.sum(axis=1, keepdims=True), shares)).argmax(axis=1)
        owners = np.array(list(self.manifest.classes.values()))[self.reference.classes]
        return {
            (owner, label): float((winners[owners == owner] == target).mean())
            for owner in dict.fromkeys(filter(None, owners.tolist()))
            for target, label in enumerate((lesson.label for lesson in lessons), 1)
            if label != owner
        }

    def _imagined(self, rng: np.random.Generator, seen: Floats) -> Floats:
        """Other people's hands: those seen, with some of their quirks swapped for strangers'."""
        mean, kept = seen.mean(axis=0), rng.random((_IMAGINED, 1)) ** 0.5
        own, others = (
            rng.choice(rows, _IMAGINED) for rows in (seen - mean, self.reference.residuals)
        )
        imagined: Floats = mean + kept * own + np.sqrt(1 - kept**2) * others
        return imagined


def _scores(lesson: Lesson) -> Floats:
    scores: Floats = np.mean([example.scores for example in lesson.examples], axis=0)
    return scores


def _views(lesson: Lesson) -> Floats:
    return np.concatenate([example.shapes for example in lesson.examples])


def mirror_images(lessons: Sequence[Lesson]) -> dict[str, str]:
    """Poses such as pointing left and pointing right. Any other may be shown with either hand."""
    means, mirrors = {own.label: _views(own).mean(axis=0) for own in lessons}, dict[str, str]()
    for (one, (plain, flipped)), (other, (its, _)) in combinations(means.items(), 2):
        apart = min(np.linalg.norm(plain - its), np.linalg.norm(plain - flipped))
        is_free = not {one, other} & mirrors.keys()
        if is_free and np.linalg.norm(flipped - its) < _MIRRORED_WITHIN * apart:
            mirrors |= {one: other, other: one}
    return mirrors
