"""Decides which event answers which label."""

import heapq
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from beckon_build.corpora.labels import Label
from beckon_build.evaluation.observation import ROUNDING_S, Span

DEFAULT_TOLERANCE_S = 0.5
EventOutcome = Literal["right", "wrong", "repeat", "spurious"]
"""It found a label, misnamed one that was not found, found one again, or did none of those."""


class Verdict(NamedTuple):
    """`label` is an index, and is `None` only for a spurious event."""

    outcome: EventOutcome
    label: int | None


def match(labels: Sequence[Label], events: Sequence[Span], tolerance_s: float) -> list[Verdict]:
    """A verdict for each event. No other pairing finds more labels."""

    def pair(
        some_labels: Iterable[int], some_events: Iterable[int], slack_s: float
    ) -> dict[int, int]:
        windows = [(labels[i].start_s, labels[i].end_s + slack_s, i) for i in some_labels]
        return _pair(windows, [(events[i].time_s, i) for i in some_events])

    verdicts = dict[int, Verdict]()
    for gesture in {label.gesture for label in labels}:
        its_labels = {i for i, label in enumerate(labels) if label.gesture == gesture}
        its_events = {i for i, event in enumerate(events) if event.gesture == gesture}
        found = pair(its_labels, its_events, tolerance_s)
        # An event inside a label belongs to it, not to the tolerance of a missed one before.
        overdue = [event for event, i in found.items() if events[event].time_s > labels[i].end_s]
        found |= pair(its_labels - set(found.values()), overdue, 0)
        verdicts |= {event: Verdict("right", label) for event, label in found.items()}
        for event in its_events - set(found):
            time_s = events[event].time_s
            if around := [i for i in its_labels if _is_within(time_s, labels[i], tolerance_s)]:
                verdicts[event] = Verdict("repeat", max(around))
    missed = set(range(len(labels))) - {verdict.label for verdict in verdicts.values()}
    misnamed = pair(missed, set(range(len(events))) - set(verdicts), tolerance_s)
    verdicts |= {event: Verdict("wrong", label) for event, label in misnamed.items()}
    return [verdicts.get(event, Verdict("spurious", None)) for event in range(len(events))]


def _is_within(time_s: float, label: Label, tolerance_s: float) -> bool:
    return label.start_s - ROUNDING_S <= time_s <= label.end_s + tolerance_s + ROUNDING_S


def _pair(
    windows: list[tuple[float, float, int]], instants: list[tuple[float, int]]
) -> dict[int, int]:
    """Give each instant, in order, the open window that closes first: a maximum matching."""
    waiting, pairs = sorted(windows, reverse=True), {}
    open_windows: list[tuple[float, float, int]] = []
    for time_s, instant in sorted(instants):
        while waiting and waiting[-1][0] - ROUNDING_S <= time_s:
            opens_s, closes_s, window = waiting.pop()
            heapq.heappush(open_windows, (closes_s, opens_s, window))
        while open_windows and open_windows[0][0] + ROUNDING_S < time_s:
            heapq.heappop(open_windows)
        if open_windows:
            pairs[instant] = heapq.heappop(open_windows)[-1]
    return pairs
