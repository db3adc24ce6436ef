"""Fills the templates, and says how numbers are shown. Every value is escaped."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from beckon_build.corpora.numerals import clock_text
from beckon_build.evaluation.results import Delay

UNDEFINED = "-"


def percent(share: float | None) -> str:
    return UNDEFINED if share is None else f"{share:.1%}"


def rate(per_hour: float | None) -> str:
    if per_hour is None:
        return UNDEFINED
    if per_hour < 1:
        return f"{per_hour:.2g}"
    return f"{per_hour:,.0f}" if per_hour >= 100 else f"{per_hour:.1f}"


def median_delay(delay: Delay | None) -> str:
    return seconds(delay.median if delay else None)


def seconds(time_s: float | None) -> str:
    return UNDEFINED if time_s is None else f"{time_s:.2f} s"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("beckon_build.evaluation"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        percent=percent,
        seconds=seconds,
        rate=rate,
        median_delay=median_delay,
        counted=counted,
        clock=clock_text,
    )
    return environment
