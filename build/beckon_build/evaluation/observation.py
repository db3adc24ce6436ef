"""What one run over one video showed: its events, how long each was held, and its hands."""

import statistics
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from beckon.events import Update
from beckon_backend.clock import LONGEST_STEP_S
from beckon_backend.contract import Gesture, TrackState
from beckon_backend.picture import Floats

ROUNDING_S = 0.0006
"""Events' times are rounded to milliseconds, so times this close are the same instant."""


@dataclass
class Span:
    """An event, which fired at `time_s` and was let go at `end_s`."""

    gesture: str
    start_s: float
    time_s: float
    end_s: float
    hand_px: float
    confidence: float = 1.0


class Observation:
    """Takes a camera's updates as they come, and keeps only numbers: an hour needs a few MB.

    Attributes:
        packet_times_us: When each frame is shown. Whoever reads the video fills it.
    """

    def __init__(self) -> None:
        self.spans: list[Span] = []
        self.packet_times_us = array("q")
        self.lost_frames = 0
        self.reached_s = 0.0
        self._held: dict[int, Span] = {}
        self._last_posed: dict[int, TrackState] = {}
        self._hand_times_s, self._hand_sizes_px = array("d"), array("d")
        self._hand_tracks = array("q")

    def add(self, update: Update) -> None:
        self.lost_frames += update.lost
        self.reached_s = max(self.reached_s, update.time_s)
        # An event comes before its track's state at the same instant, as it did in the camera.
        happenings: list[tuple[float, Gesture | TrackState]] = [
            *((event.time_s - ROUNDING_S, event) for event in update.events),
            *((state.time_s, state) for state in update.tracks),
        ]
        for _, happening in sorted(happenings, key=lambda timed: timed[0]):
            if isinstance(happening, Gesture):
                self._fire(happening)
            else:
                self._follow(happening)

    def frames(self) -> tuple[Floats, float]:
        """Each frame's time, in order, and the video's length."""
        times_s = np.sort(np.array(self.packet_times_us)) / 1e6
        # As in the camera's clock, lead-in does not count, nor does a frame stamped hours off.
        times_s = times_s[(times_s >= 0) & (times_s <= self.reached_s + LONGEST_STEP_S)]
        if len(times_s) < 2:
            return times_s, 0.0
        return times_s, round(float(times_s[-1] + np.median(np.diff(times_s))), 3)

    def hand_px_during(self, start_s: float, end_s: float) -> float | None:
        """The median size of the hand that seemed to gesture for longest between those times."""
        sizes_px, times_s = defaultdict[int, list[float]](list), self._hand_times_s
        for index in range(bisect_left(times_s, start_s), bisect_right(times_s, end_s)):
            sizes_px[self._hand_tracks[index]].append(self._hand_sizes_px[index])
        longest: list[float] = max(sizes_px.values(), key=len, default=[])
        return round(statistics.median(longest), 1) if longest else None

    def _fire(self, event: Gesture) -> None:
        size_px, end_s = round(event.box.size, 1), event.time_s
        if earlier := self._held.pop(event.track, None):
            # A hand keeps its old pose's name until the new one is sure.
            earlier.end_s = max(earlier.time_s, min(earlier.end_s, event.start_s))
        posed = self._last_posed.get(event.track)
        if not event.early and posed and posed.pose == event.gesture:
            end_s = max(event.start_s, round(posed.time_s, 3))  # it fired after it was over
        span = Span(event.gesture, event.start_s, event.time_s, end_s, size_px, event.confidence)
        self.spans.append(span)
        if event.early:
            self._held[event.track] = span

    def _follow(self, state: TrackState) -> None:
        if span := self._held.get(state.track):
            # With no pose but full progress, the hand is out of sight and may yet come back.
            if state.ended or state.progress < 1 or state.pose not in (None, span.gesture):
                del self._held[state.track]
            elif state.pose:
                span.end_s = max(span.end_s, round(state.time_s, 3))
        if state.ended:
            self._last_posed.pop(state.track, None)
            return
        if not state.pose:  # an idle hand may be a bystander's
            return
        self._last_posed[state.track] = state
        if not self._hand_times_s or state.time_s >= self._hand_times_s[-1]:
            self._hand_times_s.append(state.time_s)
            self._hand_sizes_px.append(state.box.size)
            self._hand_tracks.append(state.track)
