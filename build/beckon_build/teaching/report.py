"""What teaching has to tell whoever asked for it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from beckon_backend.manifest import StreamingManifest
from beckon_build.teaching.choosing import Skipped
from beckon_build.teaching.learning import Learner, Verdicts
from beckon_build.teaching.moments import Kind

KINDS: dict[Kind, str] = {
    "held": "held",
    "path": "moving: a path",
    "change": "moving: a change of pose",
}
_FEW, _ENOUGH = 5, 10
_POOR_RECALL, _CONFUSED, _LOST = 0.7, 0.25, 0.15


@dataclass(frozen=True)
class Result:
    """One gesture's. `verdicts` is empty if it has too few examples to leave one out."""

    label: str
    kind: Kind
    examples: int
    verdicts: Verdicts

    @property
    def recalled(self) -> int:
        return self.verdicts[self.label]

    @property
    def mistakes(self) -> list[tuple[str | None, int]]:
        return [own for own in self.verdicts.most_common() if own[0] != self.label]


@dataclass(frozen=True)
class Hushing:
    """The events in the footage that must not fire, before teaching and after."""

    files: int
    before: int
    after: int


@dataclass(frozen=True)
class Report:
    pack: Path
    contact_sheet: Path
    results: list[Result]
    hushing: Hushing | None
    skipped: list[Skipped]
    warnings: list[str]


def results_of(learner: Learner) -> list[Result]:
    verdicts = learner.cross_validate()
    return [
        Result(own.label, own.kind, len(own.examples), verdicts[own.label])
        for own in learner.lessons
    ]


def warnings_of(
    learner: Learner, manifest: StreamingManifest, results: list[Result]
) -> Iterator[str]:
    built_in = learner.base.labels
    for result in results:
        yield from _weaknesses(result, result.label in built_in)
    twins = {}
    for lesson in (own for own in learner.lessons if own.kind == "held"):
        twin = learner.pose_course.twin(lesson)
        if twin in built_in and twin != lesson.label:
            twins[twin] = lesson.label
            if lesson.label in built_in:
                yield f"The examples of {lesson.label} look like {twin}. Are they misfiled?"
            else:
                yield f"{lesson.label} cannot be told from the built-in {twin}, and replaces it."
    for (owner, label), share in learner.losses().items():
        if share > _LOST and twins.get(owner) != label:
            yield (
                f"{label} cannot always be told from the built-in {owner}: "
                f"expect it to fire for about {round(share, 1):.0%} of those."
            )
    for label, wait_s in manifest.taught.waits_s.items() if manifest.taught else ():
        yield f"{label} overlaps a taught gesture, so it is now reported {wait_s:.1f} s later."


def _weaknesses(result: Result, is_built_in: bool) -> Iterator[str]:
    label, tried = result.label, result.verdicts.total()
    if result.examples < _FEW and not is_built_in:
        count = f"{result.examples} usable example{'s' * (result.examples > 1)}"
        yield f"{label} has too few examples: only {count}. Give it about {_ENOUGH}."
    rival = next((name for name, n in result.mistakes if name and n >= _CONFUSED * tried), None)
    if rival:
        yield f"{label} cannot be told reliably from {rival}. Make the two differ more."
    elif result.examples >= _FEW and result.recalled < _POOR_RECALL * tried:
        yield f"{label} is often missed. Check the contact sheet, and add examples that are alike."
