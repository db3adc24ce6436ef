"""The stage's figures on Triton's metrics port."""

from collections import Counter
from collections.abc import Iterable

import triton_python_backend_utils as triton

from beckon_backend.contract import Reply


class Metrics:
    """Counts in memory until `publish`, since each update of a metric is a call to the server."""

    def __init__(self, instance: str, gestures: list[str], strided: Iterable[str]) -> None:
        counter, gauge = triton.MetricFamily.COUNTER, triton.MetricFamily.GAUGE
        # A family must outlive its metrics.
        self._families = frames, shed, lost, events, cameras, stride = [
            triton.MetricFamily(name=f"beckon_{name}", description=description, kind=kind)
            for name, kind, description in (
                ("frames_total", counter, "Frames received."),
                ("frames_shed_total", counter, "Frames dropped under overload."),
                ("frames_lost_total", counter, "Frames that could not be decoded."),
                ("events_total", counter, "Gestures recognised."),
                ("live_cameras", gauge, "Cameras that have a sequence open."),
                ("stride_frames", gauge, "Frames between a live camera's runs of a network."),
            )
        ]
        own = {"stage": instance}
        self._counters = {
            ("frames", ""): frames.Metric(labels=own),
            ("shed", ""): shed.Metric(labels=own),
            ("lost", ""): lost.Metric(labels=own),
            **{("events", g): events.Metric(labels={**own, "gesture": g}) for g in gestures},
        }
        self._gauges = {
            ("cameras", ""): cameras.Metric(labels=own),
            **{("stride", n): stride.Metric(labels={**own, "network": n}) for n in strided},
        }
        self._published: dict[tuple[str, str], int] = {}
        self._counts: Counter[tuple[str, str]] = Counter()

    def count(self, frames: int, reply: Reply) -> None:
        self._counts["frames", ""] += frames
        self._counts["shed", ""] += reply.shed
        self._counts["lost", ""] += reply.lost
        for event in reply.events:
            self._counts["events", event.gesture] += 1

    def publish(self, cameras: int, strides: dict[str, int]) -> None:
        for key, count in (+self._counts).items():
            self._counters[key].increment(count)
        self._counts.clear()
        levels = {("cameras", ""): cameras} | {("stride", n): own for n, own in strides.items()}
        for key, level in levels.items() - self._published.items():
            self._gauges[key].set(level)
        self._published = levels
