"""A recipe: a TOML file of training runs, such as the rows of one of the papers' tables."""

import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from beckon_backend.contract import Strict
from beckon_backend.errors import InputError, describe
from beckon_backend.manifest import CLASSIFIER, DETECTOR
from beckon_backend.window.manifest import Fps, Modality, Padding, View
from beckon_build.papers.design import Design

_SHIPPED = files("beckon_build.papers") / "recipes"
_Share = Annotated[float, Field(ge=0, le=1)]
_Count = Annotated[int, Field(ge=1)]
_Scale = Annotated[float, Field(ge=0.2, le=3)]
Table = dict[str, Any]


class Augmentation(Strict):
    """The defaults are Köpüklü et al.'s. Each is drawn once for a whole window.

    Attributes:
        scales: The crop's side, as a share of the view's. One is picked.
        shift: How far the crop may be from the middle, as shares of the frame's width and height.
            Without it, the crop is anywhere inside the frame.
        elastic: Simard et al.'s displacement: alpha and sigma, in pixels.
        squeeze, speed: How much the crop's width, and the pace of time, may be more or less.
        tilt: Degrees either way.
        depth_shift: How many levels nearer or further all that has a depth may be.
    """

    scales: Annotated[tuple[_Scale, ...], Field(min_length=1)] = (1.0, 2**-0.25, 2**-0.75, 0.5)
    shift: tuple[_Share, _Share] | None = None
    elastic: tuple[Annotated[float, Field(ge=0)], Annotated[float, Field(gt=0)]] = (1.0, 2.0)
    squeeze: Annotated[float, Field(ge=0, lt=1)] = 0.0
    speed: Annotated[float, Field(ge=0, lt=1)] = 0.0
    tilt: Annotated[float, Field(ge=0, le=180)] = 0.0
    depth_shift: Annotated[int, Field(ge=0, le=255)] = 0


class Training(Design):
    """One network, and how it learns. The defaults are Köpüklü et al.'s.

    Attributes:
        batch: Over all GPUs together.
        optimiser: `muon` needs several times fewer steps when there are no first weights.
        drops: The epochs at which the rate falls tenfold, or `cosine`.
        sampling: `inside` takes frames from within a gesture. `trailing` takes a window that ends
            in it, with whatever came before, which is what a live stream gives.
        learns_none: Whether a classifier gets a class for the time between gestures. It does if
            the run has no detector, unless this says otherwise.
        gesture_weight: In a detector's loss, against 1 for no gesture.
        selector_weight: Bhatnagar et al.'s lambda.
    """

    epochs: _Count = 30
    batch: Annotated[int, Field(ge=2)] = 8
    optimiser: Literal["sgd", "muon"] = "sgd"
    rate: Annotated[float, Field(gt=0)] = 0.01
    drops: tuple[_Count, ...] | Literal["cosine"] = (10, 25)
    momentum: _Share = 0.9
    dampening: _Share = 0.9
    weight_decay: _Share = 0.001
    smoothing: _Share = 0.0
    sampling: Literal["inside", "trailing"] = "inside"
    learns_none: bool | None = None
    gesture_weight: Annotated[float, Field(gt=0)] = 3.0
    selector_weight: Annotated[float, Field(ge=0)] = 2.0
    augment: Augmentation = Augmentation()


class Run(Strict):
    """One pack, or a detector alone.

    Attributes:
        dataset: The layout that the data must have. Without it, any will do.
        fps: The rate of the networks, and of folders of frames. Without it, the data set's.
        paper: The paper's figures for it, to be shown beside ours.
    """

    dataset: str | None = None
    modality: Modality = "rgb"
    fps: Fps | None = None
    view: View = View()
    classifier: Training | None = None
    detector: Training | None = None
    stride: Annotated[int, Field(ge=1, le=64)] = 1
    early: Annotated[float, Field(gt=0, le=1)] = 0.6
    padding: Padding = "loop"
    paper: dict[str, float] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if not self.trainings:
            raise ValueError("it has neither a classifier nor a detector")
        if self.detector and self.detector.patches:
            raise ValueError("a detector cannot have patches")
        return self

    @property
    def trainings(self) -> dict[str, Training]:
        both = {DETECTOR: self.detector, CLASSIFIER: self.classifier}
        return {role: training for role, training in both.items() if training}


class _File(Strict):
    format: Literal[1]
    title: str = ""
    all: Table = Field(default_factory=dict)
    runs: dict[Annotated[str, Field(pattern=r"^\w[\w.-]*$")], Table] = Field(default_factory=dict)


@dataclass(frozen=True)
class Recipe:
    """One with no `runs` in its file has a single run, whose name is empty."""

    name: str
    title: str
    runs: dict[str, Run]


def shipped_recipes() -> list[str]:
    return sorted(file.name.removesuffix(".toml") for file in _SHIPPED.iterdir())


def read_recipe(name: str, changes: Sequence[str] = (), only: Sequence[str] = ()) -> Recipe:
    """`name` is a file or a shipped recipe, and each of `changes` is `key.key=value`."""
    path = _SHIPPED / f"{name}.toml" if name in shipped_recipes() else Path(name)
    if not path.is_file():
        raise InputError(f"{name}: no such file; the recipes are {', '.join(shipped_recipes())}")
    try:
        file = _File.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except UnicodeDecodeError as error:
        raise InputError(f"{name}: not UTF-8 text") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{name}: not TOML: {error}") from error
    except ValidationError as error:
        raise InputError(f"{name}: {describe(error)}") from error
    if unknown := set(only) - set(file.runs):
        known = ", ".join(file.runs) or "just one"
        raise InputError(f"{name}: no run is named {min(unknown)!r}; it has {known}")
    tables = {run: _merged(file.all, own) for run, own in (file.runs or {"": {}}).items()}
    tables, runs = {run: tables[run] for run in only or tables}, {}
    for change in map(_parsed, changes):
        # Changing a table's detectors must not give one to a run that has none.
        roles = change.keys() & {CLASSIFIER, DETECTOR} if file.runs else set()
        if not (reached := [run for run in tables if roles <= tables[run].keys()]):
            raise InputError(f"{name}: has no {min(roles)} for --set to change")
        tables |= {run: _merged(tables[run], change) for run in reached}
    for run, table in tables.items():
        try:
            runs[run] = Run.model_validate(table)
        except ValidationError as error:
            raise InputError(f"{' '.join(filter(None, (name, run)))}: {describe(error)}") from error
    return Recipe(Path(name).name, file.title, runs)


def _parsed(change: str) -> Table:
    key, _, value = change.partition("=")
    if key and value:
        for text in (change, f"{key}='{value}'"):  # a shell takes the quotes off a word
            with suppress(tomllib.TOMLDecodeError):
                return tomllib.loads(text)
    raise InputError(f"--set takes KEY=VALUE, as in classifier.epochs=5, not {change!r}")


def _merged(base: Table, over: Table) -> Table:
    both = {key for key in over if isinstance(over[key], dict) and isinstance(base.get(key), dict)}
    return base | over | {key: _merged(base[key], over[key]) for key in both}
