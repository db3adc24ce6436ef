"""The values in a venue file, as people write them."""

import math
import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)
from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA

_NUMBER = r"(\d+(?:\.\d*|,\d\d?(?!\d))?|\.\d+)"
_UNITS_S = {
    "ms|msecs?|milliseconds?": 0.001,
    "|s|secs?|seconds?": 1,
    "m|mins?|minutes?": 60,
    "h|hrs?|hours?": 3600,
    "d|days?": 86400,
    "w|weeks?": 7 * 86400,
}
_LONGEST_NAME = 64


class Plain(str):
    """Text that was not in quotes, and so may stand for a number or a truth value."""


@dataclass(frozen=True)
class Surroundings:
    """`gestures` are the pack's. Unless that `is_certain`, other names are let through."""

    folder: Path
    gestures: Collection[str] = ()
    is_certain: bool = False


@dataclass(frozen=True)
class UnknownKey:
    """Stands in for a key's value, so that the error about the key can give advice."""

    advice: str


def advice(written: str, choices: Collection[str]) -> str:
    for scorer, least in ((OSA.normalized_similarity, 0.6), (fuzz.WRatio, 70)):  # slips, then parts
        options = {"scorer": scorer, "processor": spelling, "score_cutoff": least}
        if near := process.extractOne(written, list(choices), **options):  # type: ignore[call-overload]
            return f"did you mean {near[0]!r}?"
    return f"choose from {', '.join(choices)}" if choices else "there are none"


def spelling(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def one_of(written: str, choices: Collection[str], kind: str) -> str:
    """The choice that is meant, in whatever letter case."""
    for choice in sorted(choices, key=lambda own: own != written):
        if spelling(choice) == spelling(written):
            return choice
    raise ValueError(f"there is no {kind} {quoted(written)}; {advice(written, choices)}")


def quoted(written: object) -> str:
    """What is not a plain word may be a password in the wrong place, and is not repeated."""
    return repr(written) if re.fullmatch(r"[\w -]{1,40}", str(written)) else "of that name"


def seconds(written: str) -> float:
    """
    >>> [seconds(text) for text in ("30", "30s", "1,5 S", "250ms", "2 days", "forever")]
    [30.0, 30.0, 1.5, 0.25, 172800.0, inf]
    """
    if (text := written.strip().casefold()) == "forever":
        return math.inf
    for units, unit_s in _UNITS_S.items():
        if match := re.fullmatch(rf"{_NUMBER}\s*(?:{units})", text):
            return float(match[1].replace(",", ".")) * unit_s
    raise ValueError("this is not a length of time; write it as 30, 30s, 500ms, 5m, 12h or 30d")


def _duration(written: object) -> object:
    return seconds(written) if isinstance(written, str) else written


def _number(written: object) -> object:
    pattern = rf"{_NUMBER}\s*(%|px|°|deg|degrees)?"
    if isinstance(written, str) and (match := re.fullmatch(pattern, written.strip().casefold())):
        return float(match[1].replace(",", ".")) / (100 if match[2] == "%" else 1)
    return written


def _inside_picture(fraction: float) -> float:
    if not 0 <= fraction <= 1:
        raise ValueError(
            "a corner is a fraction of the picture, from 0 to 1; divide pixels by its size, "
            "or click on the live page to read corners off"
        )
    return fraction


def _name(written: str) -> str:
    if not 0 < len(written) <= _LONGEST_NAME or not written.isprintable() or "://" in written:
        raise ValueError(f"a name is 1 to {_LONGEST_NAME} printable characters, and not a URL")
    return written


def _gesture(written: str, info: ValidationInfo) -> str:
    surroundings: Surroundings = info.context  # type: ignore[assignment]
    try:
        return one_of(written, surroundings.gestures, "gesture")
    except ValueError:
        if surroundings.is_certain:
            raise
        return written


def _beside_file(path: Path, info: ValidationInfo) -> Path:
    surroundings: Surroundings = info.context  # type: ignore[assignment]
    return surroundings.folder / os.path.expanduser(path)


def _listed(written: object) -> object:
    if isinstance(written, Plain):
        return [part.strip() for part in written.split(",")]
    return [written] if isinstance(written, str) else written


def _by_name(written: object) -> object:
    """A list of things that each have a `name` is as good as a mapping."""
    if not isinstance(written, list):
        return written
    named = {}
    for item in written:
        keys = {spelling(key): key for key in item} if isinstance(item, dict) else {}
        if not isinstance(name := item.get(keys["name"]) if "name" in keys else None, str):
            raise ValueError("each needs a name; write `NAME:` in place of `-`")
        if name in named:
            raise ValueError(f"two have the name {quoted(name)}")
        named[name] = {key: value for key, value in item.items() if key != keys["name"]}
    return named


def short_for(key: str, short: Any, full: Any) -> BeforeValidator:
    """Lets an entry be given as only its main value."""
    return BeforeValidator(
        lambda written: written if isinstance(written, dict) else {key: written}, short | full
    )


Duration = Annotated[float, Field(ge=0), BeforeValidator(_duration, float | str)]
WITH_UNIT = BeforeValidator(_number, float | str)
Fraction = Annotated[float, AfterValidator(_inside_picture), WITH_UNIT]
Corners = Annotated[list[tuple[Fraction, Fraction]], Field(min_length=3, max_length=64)]
Name = Annotated[str, AfterValidator(_name)]
GestureName = Annotated[str, AfterValidator(_gesture)]
Place = Annotated[Path, AfterValidator(_beside_file)]
Port = Annotated[int, Field(ge=0, le=65535)]
_LISTED = BeforeValidator(_listed, str | list[str])
Names = Annotated[list[str], Field(min_length=1), _LISTED]
GestureNames = Annotated[list[GestureName], Field(min_length=1), _LISTED]
BY_NAME = BeforeValidator(_by_name)


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _tidied(cls, written: object) -> object:
        """Keys may be in any letter case, and one with no value is as good as absent."""
        if not isinstance(written, dict):
            return written
        tidy: dict[str, object] = {}
        for key, value in written.items():
            if (own := spelling(key)) not in cls.model_fields:
                tidy[key] = UnknownKey(advice(key, cls.model_fields))
            elif own in tidy:
                raise ValueError(f"{own} is given twice")
            elif value is not None:
                tidy[own] = value
        return tidy
