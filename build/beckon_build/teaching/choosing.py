"""Settles what kind of gesture some files show, and where in each it is, by what they share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import NamedTuple, TypeVar

import numpy as np

from beckon_backend.picture import Floats, Pixels
from beckon_backend.recent import STEPS
from beckon_build.teaching.eyes import Eyes
from beckon_build.teaching.lessons import WELL_AIMED_VIEWS, Example, Facts
from beckon_build.teaching.moments import LONGEST_STEPS, Kind, Moment
from beckon_build.teaching.reference import Reference
from beckon_build.teaching.takes import NO_POSE
from beckon_build.teaching.viewing import Still, Viewed

_Option = TypeVar("_Option", bound=Still | Moment)
_LEAST_PROMISE, _CONVINCING, _ALIKE = 0.19, 0.42, 0.12
_HELD_PULL, _MOVING_PULL = 7, 3
_OUTSHONE = 0.3
"""A hand that is this much less trusted than another in its clip has no say in the kind."""
_LATER, _REPEAT_ABOVE = 0.8, 0.75
_VIEWS, _PORTRAITS = 48, 8
_TAIL_STEPS = 20
_NO_HAND = "no raised hand was found in it"
_UNUSABLE: dict[Kind, str] = {
    "held": "the hand is never held still in it",
    "path": "the hand does not travel in it, beyond coming up and going down",
    "change": "the hand does not change its pose in it",
}


class Skipped(NamedTuple):
    name: str
    reason: str


def kind_of(files: Sequence[Viewed], is_moving: bool | None) -> Kind:
    """By vote. `is_moving` is what is known already, if anything."""
    votes = Counter(_vote(viewed) for viewed in files if viewed.is_clip or is_moving is None)
    if is_moving is False or (not is_moving and votes["held"] >= votes["path"] + votes["change"]):
        return "held"
    return (
        "change"
        if votes["change"] > votes["path"]
        or not any(viewed.moments.get("path") for viewed in files)
        else "path"
    )


def _vote(viewed: Viewed) -> Kind | None:
    if not viewed.is_clip:
        return "held"
    best = max((_trust(own) for found in viewed.moments.values() for own in found), default=0)
    clear = {
        kind: [own for own in found if _trust(own) > _OUTSHONE * best]
        for kind, found in viewed.moments.items()
    }
    if clear["path"]:
        return "path"
    # A pose is often formed as the hand comes up, and let go as it leaves.
    return next(
        (
            "change"
            for change in clear["change"]
            if not any(_only_frames(change, hold) for hold in clear["held"])
        ),
        "held" if clear["held"] else None,
    )


def _trust(moment: Moment) -> float:
    return float(moment.take.beliefs[moment.start : moment.end + 1].mean() ** 6)


def _only_frames(change: Moment, hold: Moment) -> bool:
    return change.take is hold.take and change.is_at_edge and hold.end - hold.start >= 10


class Chooser:
    def __init__(self, eyes: Eyes, reference: Reference) -> None:
        self._eyes, self._reference = eyes, reference
        self.skipped: list[Skipped] = []

    def examples(self, files: Sequence[Viewed], kind: Kind) -> list[Example]:
        return self._held(files) if kind == "held" else self._moving(files, kind)

    def _held(self, files: Sequence[Viewed]) -> list[Example]:
        usable: list[tuple[Viewed, Sequence[Still | Moment]]] = []
        for viewed in files:
            holds = [own for own in viewed.moments.get("held", ()) if own.promise > _LEAST_PROMISE]
            if options := holds or viewed.stills:
                usable.append((viewed, options))
            else:
                self._skip(viewed, "held")
        chosen, examples = _agreed([options for _, options in usable], _HELD_PULL), []
        for index, ((viewed, _), own) in enumerate(zip(usable, chosen, strict=True)):
            # Any room has something that looks a little like a hand, but not like the others.
            likeness = (
                min(float(own.sketch @ _others(chosen, index)), _ALIKE)
                if chosen[1:]
                else _ALIKE / 2
            )
            if own.promise * np.exp(_HELD_PULL * likeness) > _CONVINCING:
                examples.append(self._views(viewed, _portraits(own)))
            else:
                self.skipped.append(Skipped(viewed.name, _NO_HAND))
        return examples

    def _views(self, viewed: Viewed, portraits: list[Pixels]) -> Example:
        rng = Random(viewed.digest)
        aims = [0.4] * WELL_AIMED_VIEWS + [1.0] * (_VIEWS - WELL_AIMED_VIEWS)
        windows = [
            self._eyes.retake(rng, portraits[index % len(portraits)], mirror, aim)
            for index, aim in enumerate(aims)
            for mirror in (False, True)
        ]
        scores, _, described = self._eyes.read(windows)
        shapes = self._reference.to_shapes(described).reshape(_VIEWS, 2, -1)
        facts, shown = Facts(name=viewed.name, digest=viewed.digest), portraits[len(portraits) // 2]
        return Example(facts, shapes, scores.mean(axis=0), portraits=(shown,))

    def _moving(self, files: Sequence[Viewed], kind: Kind) -> list[Example]:
        usable, examples = [], []
        for viewed in files:
            if found := [m for m in viewed.moments.get(kind, ()) if m.promise > _LEAST_PROMISE]:
                usable.append((viewed, found))
            else:
                self._skip(viewed, kind)
        # A return stroke is as regular as the stroke, but it comes second.
        ranked = [[_discounted(own, found) for own in found] for _, found in usable]
        for (viewed, _), found, best in zip(
            usable, ranked, _agreed(ranked, _MOVING_PULL), strict=True
        ):
            alike = _repeats(best, found)
            examples += [self._cut(viewed, own, alike) for own in alike]
        return examples

    def _cut(self, viewed: Viewed, moment: Moment, alike: list[Moment]) -> Example:
        """With as much before and after it as holds no other showing of the gesture."""
        take, start, end = moment.take, moment.start, moment.end
        others = [own for own in alike if own.take is take]
        first = max([start - STEPS, 0, *(own.end for own in others if own.end < start)])
        tail = _TAIL_STEPS if end - start < LONGEST_STEPS else 0
        stop = min([end + tail + 1, *(own.start for own in others if own.start > end)])
        labels = self._eyes.manifest.labels
        ends = take.poses[[max(start - 1, 0), min(end + 1, len(take.poses) - 1)]].tolist()
        before, after = (None if pose == NO_POSE else labels[pose] for pose in ends)
        facts = Facts(
            name=viewed.name,
            digest=viewed.digest,
            start=start - first,
            end=end - first,
            belief=float(take.marks[start : end + 1, 4].mean()),
            fired=[(label, at - first) for label, at in take.fired if start <= at <= end + 8],
            poses=(before, after),
        )
        portraits = tuple(take.portrait(at) for at in (start - 1, (start + end) / 2, end + 1))
        shapes = take.shapes[first:stop].astype(np.float32)
        return Example(facts, shapes, steps=take.steps[first:stop], portraits=portraits)

    def _skip(self, viewed: Viewed, kind: Kind) -> None:
        reason = _UNUSABLE[kind] if any(viewed.moments.values()) else _NO_HAND
        if kind != "held" and not viewed.is_clip:
            reason = "is a photo, and this gesture moves"
        self.skipped.append(Skipped(viewed.name, reason))


def _discounted(moment: Moment, found: list[Moment]) -> Moment:
    is_later = any(own.take is moment.take and own.end < moment.start for own in found)
    return replace(moment, promise=moment.promise * (_LATER if is_later else 1))


def _repeats(best: Moment, found: list[Moment]) -> list[Moment]:
    """It, and every other showing of the same gesture in its clip."""
    repeats = [best]
    for own in sorted(found, key=lambda own: -own.sketch @ best.sketch):
        is_alike = own.sketch @ best.sketch > _REPEAT_ABOVE and own.promise > 0.4 * best.promise
        if is_alike and not any(map(own.overlaps, repeats)):
            repeats.append(own)
    return repeats


def _portraits(option: Still | Moment) -> list[Pixels]:
    if isinstance(option, Still):
        return [option.portrait]
    steps = np.linspace(option.start + 1, option.end - 1, _PORTRAITS)
    return [option.take.portrait(step) for step in steps]


def _agreed(options: Sequence[Sequence[_Option]], pull: float) -> list[_Option]:
    """One from each file: promising, and like those from the other files, as far as `pull` says."""
    chosen = [max(found, key=lambda own: own.promise) for found in options]
    for _ in range(3 if len(options) > 1 else 0):
        for index, found in enumerate(options):
            others = _others(chosen, index)
            scores = [own.promise * np.exp(pull * own.sketch @ others) for own in found]
            chosen[index] = found[int(np.argmax(scores))]
    return chosen


def _others(chosen: list[_Option], index: int) -> Floats:
    mean: Floats = np.mean([own.sketch for own in chosen[:index] + chosen[index + 1 :]], axis=0)
    return mean
