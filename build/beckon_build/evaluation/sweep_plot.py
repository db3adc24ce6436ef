"""Plots accuracy and earliness against the early threshold, as SVG."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import get_args

from beckon_backend.geometry import Box
from beckon_backend.manifest import Averaging
from beckon_build.evaluation.curve import round_step
from beckon_build.evaluation.rendering import render
from beckon_build.evaluation.results import Sweep

_LEFT, _RIGHT = Box(56, 56, 346, 276), Box(426, 56, 716, 276)
_INSET = 14


@dataclass(frozen=True)
class _Panel:
    title: str
    plot: Box
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: list[list[tuple[float, float]]]
    """One for each way of averaging."""


def sweep_svg(sweep: Sweep) -> str:
    panels = [
        _panel(sweep, "levenshtein_accuracy", "Levenshtein accuracy", _LEFT, "{:.0%}".format),
        _panel(sweep, "earliness_s", "Fired before the gesture's end, by", _RIGHT, "{:g} s".format),
    ]
    return render("sweep.svg", panels=panels, names=get_args(Averaging))


def _panel(sweep: Sweep, field: str, title: str, plot: Box, text: Callable[[float], str]) -> _Panel:
    points = [own for own in sweep.thresholds if getattr(own, field) is not None]
    values: list[float] = [getattr(point, field) for point in points] or [0.0]
    step = round_step(max(max(values) - min(values), 0.05), 5)
    low = math.floor(min(values) / step)
    high = max(math.ceil(max(values) / step), low + 1)
    thresholds = sorted({point.early for point in sweep.thresholds})

    def x_of(early: float) -> float:
        share = (early - thresholds[0]) / (thresholds[-1] - thresholds[0])
        return round(plot.x0 + _INSET + (plot.width - 2 * _INSET) * share, 1)

    def y_of(value: float) -> float:
        return round(plot.y1 - plot.height * (value / step - low) / (high - low), 1)

    return _Panel(
        title,
        plot,
        [(x_of(early), f"{early:g}") for early in thresholds],
        [(y_of(tick * step), text(round(tick * step, 6))) for tick in range(low, high + 1)],
        [
            [
                (x_of(own.early), y_of(getattr(own, field)))
                for own in points
                if own.averaging == name
            ]
            for name in get_args(Averaging)
        ],
    )
