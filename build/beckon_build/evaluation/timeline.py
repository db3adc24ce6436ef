"""Lays out a video's labels and events along its time. Places are percentages of a strip."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from beckon_build.corpora.numerals import clock_text
from beckon_build.evaluation.curve import round_step
from beckon_build.evaluation.results import ScoredEvent, ScoredLabel, ScoredVideo

_STRIP_S = 30.0
"""Any longer, and a gesture of one second would be much narrower than its name."""
_LETTER_PERCENT = 0.72


@dataclass(frozen=True)
class Bar:
    """`fired` is where an event fired, if that is on this strip."""

    item: ScoredLabel | ScoredEvent
    left: float
    width: float
    fired: float | None

    @property
    def is_name_flush_right(self) -> bool:
        return self.left + self._name_width > 100

    @property
    def room(self) -> tuple[float, float]:
        """What it and its name take up."""
        if self.is_name_flush_right:
            return min(self.left, self.left + self.width - self._name_width), 100
        return self.left, self.left + max(self.width, self._name_width)

    @property
    def _name_width(self) -> float:
        return (len(self.item.gesture) + 0.5) * _LETTER_PERCENT


@dataclass(frozen=True)
class Strip:
    """Bars that would collide are in separate lanes."""

    ticks: list[tuple[float, str]]
    label_lanes: list[list[Bar]]
    event_lanes: list[list[Bar]]


def overview(video: ScoredVideo) -> tuple[list[Bar], list[Bar]]:
    """The whole video's labels and events. Mistakes come last, to be drawn on top."""
    labels = sorted(video.labels, key=lambda label: label.outcome != "found")
    events = sorted(video.events, key=lambda event: event.outcome != "right")
    return (
        [_bar(label, 0, video.duration_s) for label in labels],
        [_bar(event, 0, video.duration_s) for event in events],
    )


def strips(video: ScoredVideo) -> list[Strip]:
    """The video in lengths that can be read, without those in which nothing happens."""
    count = math.ceil(video.duration_s / _STRIP_S)
    length_s = video.duration_s / count
    labels, events = (
        _bars_by_strip(items, length_s, count) for items in (video.labels, video.events)
    )
    return [
        Strip(_ticks(index * length_s, length_s), _lanes(labels[index]), _lanes(events[index]))
        for index in sorted(labels.keys() | events.keys())
    ]


def _bars_by_strip(
    items: Sequence[ScoredLabel | ScoredEvent], length_s: float, count: int
) -> dict[int, list[Bar]]:
    bars = defaultdict(list)
    for item in items:
        end_s = max(item.end_s, item.time_s) if isinstance(item, ScoredEvent) else item.end_s
        first = min(int(item.start_s // length_s), count - 1)
        for index in range(first, min(max(math.ceil(end_s / length_s), first + 1), count)):
            bars[index].append(_bar(item, index * length_s, length_s))
    return bars


def _bar(item: ScoredLabel | ScoredEvent, from_s: float, length_s: float) -> Bar:
    def place(time_s: float) -> float:
        return round(100 * (time_s - from_s) / length_s, 2)

    left, right = (min(max(place(time_s), 0), 100) for time_s in (item.start_s, item.end_s))
    fired = place(item.time_s) if isinstance(item, ScoredEvent) else -1
    return Bar(item, left, round(right - left, 2), fired if 0 <= fired <= 100 else None)


def _lanes(bars: list[Bar]) -> list[list[Bar]]:
    lanes: list[list[Bar]] = [[]]
    for bar in sorted(bars, key=lambda bar: bar.room):
        free = (lane for lane in lanes if not lane or lane[-1].room[1] <= bar.room[0] + 0.02)
        if (lane := next(free, None)) is None:
            lanes.append(lane := [])
        lane.append(bar)
    return lanes


def _ticks(from_s: float, length_s: float) -> list[tuple[float, str]]:
    step_s = max(round_step(length_s, 8), 0.1)
    steps = range(math.ceil(from_s / step_s), math.ceil((from_s + 0.96 * length_s) / step_s))
    return [
        (round(100 * (step * step_s - from_s) / length_s, 2), clock_text(step * step_s))
        for step in steps
    ]
