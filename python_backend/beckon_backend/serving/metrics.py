"""The stage's figures on Triton's metrics port. docs/monitoring.md lists them."""

from collections.abc import Iterable
from itertools import product
from typing import Any

import triton_python_backend_utils as triton

from beckon_backend.camera import Camera
from beckon_backend.figures import DECODE, CameraFigures
from beckon_backend.pack import Manifest
from beckon_backend.stage import Stage

_COUNTERS = {
    "frames_total": "Frames received.",
    "frames_decoded_total": "Frames decoded.",
    "frames_shed_total": "Frames dropped under overload.",
    "frames_lost_total": "Frames that could not be decoded.",
    "events_total": "Gestures recognised.",
    "busy_seconds_total": "Time spent answering requests.",
    "work_seconds_total": "Time spent on decoding and on each network.",
    "heartbeats_total": "It rises while the stage is idle or getting on.",
    "camera_frames_total": "A live camera's frames received.",
    "camera_frames_decoded_total": "A live camera's frames decoded.",
    "camera_frames_shed_total": "A live camera's frames dropped under overload.",
    "camera_looks_total": "A live camera's frames examined.",
    "camera_open_looks_total": "Those in which a hand's gate was open.",
    "camera_patch_looks_total": "The same, by the ninth of the picture that was chosen.",
}
_GAUGES = {
    "live_cameras": "Cameras that have a sequence open.",
    "camera_limit": "How many cameras it admits.",
    "stride_frames": "Frames between a live camera's runs of a network.",
    "camera_hand_pixels": "The long side of the hand that last gestured.",
}
_HISTOGRAMS = {
    "step_seconds": "One frame's decoding, or one call to a network. Sampled.",
    "frame_age_seconds": "From when a live request could have come, to its reply. Sampled.",
}
_BOUNDS_S = {
    "step_seconds": [0.00025 * 2**power for power in range(14)],
    "frame_age_seconds": [0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.3, 0.5, 1.0, 2.5],
}


class _Series:
    """Triton drops a series only along with its family, so each camera has families of its own."""

    def __init__(self, **labels: str) -> None:
        self._labels = labels
        self._families: dict[str, Any] = {}
        self._metrics: dict[tuple[str, ...], Any] = {}
        self._levels: dict[tuple[str, ...], float] = {}

    def add(self, name: str, amount: float = 0, **labels: str) -> None:
        """With no amount it begins at zero, without which a rate would miss its first."""
        metric = self._metric(name, labels)
        if amount:
            metric.increment(amount)

    def set(self, name: str, level: float, **labels: str) -> None:
        if self._levels.get(key := (name, *labels.values())) != level:
            self._levels[key] = level
            self._metric(name, labels).set(level)

    def observe(self, name: str, samples: Iterable[float], **labels: str) -> None:
        metric = self._metric(name, labels)
        for sample in samples:
            metric.observe(sample)

    def _metric(self, name: str, labels: dict[str, str]) -> Any:
        if name not in self._families:
            kind = "COUNTER" if name in _COUNTERS else "GAUGE" if name in _GAUGES else "HISTOGRAM"
            self._families[name] = triton.MetricFamily(
                name=f"beckon_{name}",
                description=(_COUNTERS | _GAUGES | _HISTOGRAMS)[name],
                kind=getattr(triton.MetricFamily, kind),
            )
        if (key := (name, *labels.values())) not in self._metrics:
            bounds = {"buckets": _BOUNDS_S[name]} if name in _BOUNDS_S else {}
            self._metrics[key] = self._families[name].Metric(labels=self._labels | labels, **bounds)
        return self._metrics[key]


class Metrics:
    """Figures gather in memory until `publish`, since each update is a call to the server."""

    def __init__(self, instance: str, stage: Stage, manifest: Manifest, max_cameras: int) -> None:
        self._instance, self._stage = instance, stage
        self._own, self._cameras = _Series(stage=instance), dict[str, _Series]()
        self._count_figures(CameraFigures())
        for gesture, timing in product(manifest.labels, ("early", "late")):
            self._own.add("events_total", gesture=gesture, timing=timing)
        for step in (DECODE, *manifest.networks):
            self._own.add("work_seconds_total", step=step)
        self._own.set("camera_limit", max_cameras)
        self.publish()
        self.beat()
        stage.on_leaving = self._count_totals

    def beat(self) -> None:
        self._own.add("heartbeats_total", 1)

    def publish_levels(self) -> None:
        self._own.set("live_cameras", self._stage.cameras)
        for network, frames in self._stage.strides.items():
            self._own.set("stride_frames", frames, network=network)

    def publish(self) -> None:
        self.publish_levels()
        before, self._cameras = self._cameras, {}
        for camera in self._stage.seated:
            if camera.setup.live:
                name = camera.setup.camera
                series = self._cameras.get(name) or before.get(name)
                self._cameras[name] = series or _Series(stage=self._instance, camera=name)
                _count_own(self._cameras[name], camera.figures)
            self._count_totals(camera)
        timings = self._stage.timings
        self._own.add("busy_seconds_total", timings.busy_s)
        self._own.observe("frame_age_seconds", timings.ages_s)
        for step, spent_s in timings.totals_s.items():
            self._own.add("work_seconds_total", spent_s, step=step)
            self._own.observe("step_seconds", timings.samples_s[step], step=step)
        timings.clear()

    def _count_totals(self, camera: Camera) -> None:
        figures, camera.figures = camera.figures, CameraFigures()
        self._count_figures(figures)

    def _count_figures(self, figures: CameraFigures) -> None:
        own = self._own
        own.add("frames_total", figures.received)
        own.add("frames_decoded_total", figures.decoded)
        own.add("frames_shed_total", figures.shed)
        own.add("frames_lost_total", figures.lost)
        for (gesture, is_early), count in figures.events.items():
            own.add("events_total", count, gesture=gesture, timing="early" if is_early else "late")


def _count_own(series: _Series, figures: CameraFigures) -> None:
    series.add("camera_frames_total", figures.received)
    series.add("camera_frames_decoded_total", figures.decoded)
    series.add("camera_frames_shed_total", figures.shed)
    series.add("camera_looks_total", figures.looks)
    series.add("camera_open_looks_total", figures.open_looks)
    for patch, count in figures.patches.items():
        series.add("camera_patch_looks_total", count, patch=patch)
    if figures.hand_px:
        series.set("camera_hand_pixels", round(figures.hand_px))
