"""Plots recall against false events an hour, as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from beckon_backend.errors import InputError
from beckon_backend.geometry import Box
from beckon_build.evaluation.rendering import render
from beckon_build.evaluation.results import CurvePoint

_PLOT = Box(64, 44, 616, 324)
_ZERO_X = _PLOT.x0 + 44
"""Many points have no false event, and their captions need room to the left."""
_LETTER_PX, _LINE_PX = 7.2, 11


@dataclass
class _Dot:
    """One or more sensitivities that gave the same result."""

    x: float
    y: float
    bound_x: float
    names: list[str]
    caption: Box | None = None

    @property
    def text(self) -> str:
        return (
            ", ".join(self.names) if len(self.names) < 3 else f"{self.names[0]} to {self.names[-1]}"
        )


def round_step(extent: float, most_steps: int) -> float:
    """The least of 1, 2, 5, 10, 20... or their tenths that covers `extent` in so many steps."""
    power = 10.0 ** math.floor(math.log10(extent / most_steps))
    return next(
        power * digit for digit in (1, 2, 5, 10, 20) if power * digit * most_steps >= extent
    )


def curve_svg(curve: Sequence[CurvePoint]) -> str:
    """A standalone picture of `Results.curve`, with each rate's 95% upper bound as a whisker."""
    points = sorted(
        (point.sensitivity, point.recall, point.false_per_hour, point.false_per_hour_upper_95)
        for point in curve
        if point.recall is not None
        and point.false_per_hour is not None
        and point.false_per_hour_upper_95 is not None
    )
    if not points:
        raise InputError("there is no curve to plot: recall needs at least one labelled gesture")
    highest_rate = max(bound for *_, bound in points)
    rate_step = round_step(highest_rate, 7)
    rate_steps = math.ceil(highest_rate / rate_step)
    missed = min(1.0, 1.02 - min(recall for _, recall, *_ in points))
    recall_step = round_step(max(missed, 0.05), 6)
    recall_steps = math.ceil(round(max(missed, 0.05) / recall_step, 6))

    def x_of(rate: float) -> float:
        return round(_ZERO_X + (_PLOT.x1 - _ZERO_X) * rate / (rate_step * rate_steps), 1)

    def y_of(recall: float) -> float:
        share = (1 - recall) / (recall_step * recall_steps)
        return round(_PLOT.y0 + (_PLOT.y1 - _PLOT.y0) * share, 1)

    dots: list[_Dot] = []
    for sensitivity, recall, rate, bound in points:
        if not dots or (dots[-1].x, dots[-1].y) != (x_of(rate), y_of(recall)):
            dots.append(_Dot(x_of(rate), y_of(recall), x_of(bound), []))
        dots[-1].names.append(f"{sensitivity:g}")
    _place_captions(dots)
    rates = (step * rate_step for step in range(rate_steps + 1))
    recalls = (abs(1 - step * recall_step) for step in range(recall_steps + 1))
    return render(
        "curve.svg",
        plot=_PLOT,
        dots=dots,
        x_ticks=[(x_of(rate), f"{rate:,g}") for rate in rates],
        y_ticks=[(y_of(recall), f"{recall:.0%}") for recall in recalls],
    )


def _place_captions(dots: list[_Dot]) -> None:
    """Each takes the corner of its dot where it covers least, and stays right of the axis."""
    taken = [Box(dot.x - 5, dot.y - 5, dot.x + 5, dot.y + 5) for dot in dots]
    for dot in dots:
        width = len(dot.text) * _LETTER_PX
        corners = [
            Box(left, top, left + width, top + _LINE_PX)
            for left, top in (
                (dot.x - 8 - width, dot.y - (_LINE_PX / 2 if dot.x == _ZERO_X else _LINE_PX + 3)),
                (dot.x + 7, dot.y - 2 - _LINE_PX),
                (dot.x + 7, dot.y + 2),
                (dot.x - 6 - width, dot.y + 5),
            )
            if left >= _PLOT.x0 and top + _LINE_PX <= _PLOT.y1
        ]
        dot.caption = min(corners, key=lambda box: round(sum(map(box.iou, taken)), 1))
        taken.append(dot.caption)
