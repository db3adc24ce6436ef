"""What is kept of each example, in the pack too, so that a taught pack can be taught more."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from pydantic import BaseModel, TypeAdapter, ValidationError

from beckon_backend.errors import InputError
from beckon_backend.picture import Floats, Pixels
from beckon_backend.taught import read_arrays
from beckon_build.teaching.moments import Kind

LESSONS_FILE = "lessons.npz"
WELL_AIMED_VIEWS = 10
"""A held pose's first views. It is on these that it is tried."""


class Facts(BaseModel, frozen=True):
    """What is known of an example beside its arrays.

    Attributes:
        digest: Of its file's bytes.
        start, end: The first and last of its steps that are the gesture.
        fired: The built-in moving gestures that it fired, each with its step.
        poses: The built-in poses that the hand had as it began and as it ended.
    """

    name: str
    digest: str
    start: int = 0
    end: int = 0
    belief: float = 1.0
    fired: list[tuple[str, int]] = []
    poses: tuple[str | None, str | None] = (None, None)


@dataclass(frozen=True, eq=False)
class Example:
    """One showing of a gesture.

    Attributes:
        shapes: `(rows, 2, axes)`, as the hand is and flipped: a row for each of many views of a
            held pose, and for each step of a moving one.
        scores: For a held pose, each class's mean probability, by the describer and by the
            classifier.
        steps: For a moving one, its trail with what came before and after.
        portraits: For the contact sheet. No picture is stored with the lessons.
    """

    facts: Facts
    shapes: Floats
    scores: Floats = field(default_factory=lambda: np.zeros(0))
    steps: Floats = field(default_factory=lambda: np.zeros(0))
    portraits: tuple[Pixels, ...] = ()


@dataclass(frozen=True)
class Lesson:
    label: str
    kind: Kind
    examples: list[Example]


@dataclass
class Site:
    """What must not fire.

    Attributes:
        shapes: Whatever was looked at.
        false_shapes: Those of them that passed for a pose.
        trails: The hands that moved, as examples of nothing.
        false_steps: `(rows, STEPS, channels)`: the pasts that passed for a moving gesture.
    """

    shapes: list[Floats] = field(default_factory=list)
    false_shapes: list[Floats] = field(default_factory=list)
    trails: list[Example] = field(default_factory=list)
    false_steps: list[Floats] = field(default_factory=list)


_INDEX = TypeAdapter(tuple[list[tuple[str, Kind, list[Facts]]], list[Facts]])
_ARRAYS, _SITE_ARRAYS = ("shapes", "scores", "steps"), ("shapes", "false_shapes", "false_steps")


def write_lessons(folder: Path, lessons: list[Lesson], site: Site) -> None:
    listed = [(own.label, own.kind, [example.facts for example in own.examples]) for own in lessons]
    index = _INDEX.dump_json((listed, [trail.facts for trail in site.trails]))
    examples = [*(example for own in lessons for example in own.examples), *site.trails]
    arrays = {f"{n}.{key}": getattr(own, key) for n, own in enumerate(examples) for key in _ARRAYS}
    arrays |= {key: np.array(getattr(site, key)) for key in _SITE_ARRAYS}
    halved = {name: array.astype(np.float16) for name, array in arrays.items()}
    np.savez_compressed(folder / LESSONS_FILE, index=np.frombuffer(index, np.uint8), **halved)


def read_lessons(folder: Path) -> tuple[list[Lesson], Site]:
    if not (path := folder / LESSONS_FILE).is_file():
        raise InputError(f"{folder}: cannot be taught more: it has no {LESSONS_FILE}")
    arrays = read_arrays(path, ("index", *_SITE_ARRAYS))
    numbers = iter(range(len(arrays)))

    def example(facts: Facts) -> Example:
        number = next(numbers)
        shapes, scores, steps = (arrays[f"{number}.{key}"].astype(np.float32) for key in _ARRAYS)
        return Example(facts, shapes, scores, steps)

    try:
        listed, trails = _INDEX.validate_json(arrays["index"].tobytes())
        lessons = [Lesson(label, kind, list(map(example, own))) for label, kind, own in listed]
        shapes, false_shapes, false_steps = (list(arrays[key]) for key in _SITE_ARRAYS)
        return lessons, Site(shapes, false_shapes, list(map(example, trails)), false_steps)
    except (ValidationError, KeyError) as error:
        raise InputError(f"{path}: is damaged") from error
