"""Judges each video, and sums the judgements over any part of the labels and events."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from beckon_backend.contract import NO_GESTURE
from beckon_backend.picture import Floats
from beckon_build.corpora.labels import Label
from beckon_build.evaluation import metrics
from beckon_build.evaluation.matching import match
from beckon_build.evaluation.observation import Observation, Span
from beckon_build.evaluation.results import (
    Confusion,
    Counts,
    Delay,
    ScoredEvent,
    ScoredLabel,
    ScoredVideo,
    Scores,
)

_SIZE_EDGES_PX = (20, 28, 40, 64, 128)
"""One band lies round each of the model card's sizes: 16, 24, 32, 48 and 96 px."""
UNKNOWN_SIZE = "unknown"
SIZE_BANDS = (
    f"under {_SIZE_EDGES_PX[0]} px",
    *(f"{low}-{high} px" for low, high in pairwise(_SIZE_EDGES_PX)),
    f"{_SIZE_EDGES_PX[-1]} px and over",
    UNKNOWN_SIZE,
)


@dataclass(frozen=True)
class Judged:
    """A video, and those of its labels and events that are being counted."""

    video: ScoredVideo
    labels: list[ScoredLabel]
    events: list[ScoredEvent]
    frame_times_s: Floats
    is_frame_right: NDArray[np.bool_]


def judge(name: str, labels: Sequence[Label], seen: Observation, tolerance_s: float) -> Judged:
    labels, spans = sorted(labels), sorted(seen.spans, key=lambda span: (span.time_s, span.start_s))
    verdicts = match(labels, spans, tolerance_s)
    events = [
        ScoredEvent(**vars(span), outcome=outcome, label=label)
        for span, (outcome, label) in zip(spans, verdicts, strict=True)
    ]
    answers = {
        label: span
        for span, (outcome, label) in zip(spans, verdicts, strict=True)
        if outcome in ("right", "wrong")
    }
    scored = [_scored_label(label, answers.get(index), seen) for index, label in enumerate(labels)]
    times_s, duration_s = seen.frames()
    video = ScoredVideo(
        video=name,
        duration_s=duration_s,
        frames=len(times_s),
        lost_frames=seen.lost_frames,
        labels=scored,
        events=events,
    )
    true, reported = metrics.frame_sets(scored, times_s), metrics.frame_sets(events, times_s)
    return Judged(
        video, scored, events, times_s, metrics.right_frames(true, reported, len(times_s))
    )


def counts(videos: Sequence[Judged]) -> Counts:
    hours = sum(one.video.duration_s for one in videos) / 3600
    labels, events = sum(len(one.labels) for one in videos), sum(len(one.events) for one in videos)
    hits = [
        (event.time_s, one.video.labels[event.label])
        for one in videos
        for event in one.events
        if event.outcome == "right" and event.label is not None
    ]
    false_events = events - len(hits)
    return Counts(
        labels=labels,
        events=events,
        found=len(hits),
        false_events=false_events,
        precision=metrics.ratio(len(hits), events),
        recall=metrics.ratio(len(hits), labels),
        false_per_hour=metrics.ratio(false_events, hours),
        false_per_hour_upper_95=metrics.ratio(metrics.poisson_upper_bound(false_events), hours),
        delay_from_start_s=_delay([time_s - label.start_s for time_s, label in hits]),
        delay_from_end_s=_delay([time_s - label.end_s for time_s, label in hits]),
    )


def scores(videos: Sequence[Judged], labelled_frames_only: bool = False) -> Scores:
    sequences, jaccards, right_frames, frames = [], [], 0, 0
    for one in videos:
        sequences.append(([x.gesture for x in one.labels], [x.gesture for x in one.events]))
        true = metrics.frame_sets(one.labels, one.frame_times_s)
        overlap = metrics.jaccard(true, metrics.frame_sets(one.events, one.frame_times_s))
        jaccards += [] if overlap is None else [overlap]
        is_right = one.is_frame_right
        if labelled_frames_only:
            is_right = is_right[np.any([*true.values(), np.zeros_like(is_right)], axis=0)]
        right_frames += int(is_right.sum())
        frames += len(is_right)
    return Scores(
        **dict(counts(videos)),
        levenshtein_accuracy=metrics.levenshtein_accuracy(sequences),
        mean_jaccard=metrics.ratio(sum(jaccards), len(jaccards)),
        frame_accuracy=metrics.ratio(right_frames, frames),
    )


def by_class(videos: Sequence[Judged], gestures: Sequence[str]) -> dict[str, Scores]:
    return _by_group(videos, gestures, lambda _, item: item.gesture)


def by_hand_size(videos: Sequence[Judged]) -> dict[str, Scores]:
    def band(video: ScoredVideo, item: ScoredLabel | ScoredEvent) -> str:
        if isinstance(item, ScoredEvent) and item.label is not None:
            item = video.labels[item.label]  # so that a pair is never split between two bands
        size_px = item.hand_px
        return (
            UNKNOWN_SIZE if size_px is None else SIZE_BANDS[bisect_right(_SIZE_EDGES_PX, size_px)]
        )

    return _by_group(videos, SIZE_BANDS, band)


def confusion(videos: Sequence[Judged], gestures: Sequence[str]) -> Confusion:
    pairs = Counter[tuple[str, str]]()
    for one in videos:
        pairs.update((x.gesture, NO_GESTURE) for x in one.labels if x.outcome == "missed")
        for event in one.events:
            if event.label is None or event.outcome == "repeat":
                pairs[NO_GESTURE, event.gesture] += 1
            else:
                pairs[one.video.labels[event.label].gesture, event.gesture] += 1
    names = [*gestures, NO_GESTURE]
    return Confusion(
        names=names, counts=[[pairs[row, column] for column in names] for row in names]
    )


def _by_group(
    videos: Sequence[Judged],
    groups: Sequence[str],
    group_of: Callable[[ScoredVideo, ScoredLabel | ScoredEvent], str],
) -> dict[str, Scores]:
    def part(one: Judged, group: str) -> Judged:
        labels = [label for label in one.labels if group_of(one.video, label) == group]
        events = [event for event in one.events if group_of(one.video, event) == group]
        return replace(one, labels=labels, events=events)

    return {
        group: scores([part(one, group) for one in videos], labelled_frames_only=True)
        for group in groups
    }


def _scored_label(label: Label, answer: Span | None, seen: Observation) -> ScoredLabel:
    sizes_px = {
        "label": label.hand_px,
        "event": answer and answer.hand_px,
        "tracks": seen.hand_px_during(label.start_s, label.end_s),
    }
    origin = next((origin for origin, size_px in sizes_px.items() if size_px), None)
    answered = "found" if answer and answer.gesture == label.gesture else "misnamed"
    return ScoredLabel.model_validate(
        vars(label)
        | {
            "outcome": answered if answer else "missed",
            "hand_px": sizes_px[origin] if origin else None,
            "hand_px_from": origin,
        }
    )


def _delay(delays_s: Sequence[float]) -> Delay | None:
    if not delays_s:
        return None
    median, p90 = np.percentile(delays_s, [50, 90]).tolist()
    return Delay(mean=sum(delays_s) / len(delays_s), median=median, p90=p90)
