"""The stage's figures on Triton's metrics port. docs/monitoring.md lists them."""

from collections import defaultdict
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
_Labels = tuple[tuple[str, str], ...]


class Metrics:
    """Figures gather in memory until `publish`, since each update is a call to the server."""

    def __init__(self, instance: str, stage: Stage, manifest: Manifest, max_cameras: int) -> None:
        kinds = triton.MetricFamily
        # A family must outlive its metrics.
        self._families = {
            name: triton.MetricFamily(name=f"beckon_{name}", description=text, kind=kind)
            for kind, table in (
                (kinds.COUNTER, _COUNTERS),
                (kinds.GAUGE, _GAUGES),
                (kinds.HISTOGRAM, _HISTOGRAMS),
            )
            for name, text in table.items()
        }
        self._instance, self._stage = instance, stage
        self._series = defaultdict[str | None, dict[tuple[str, _Labels], Any]](dict)
        self._levels: dict[tuple[str, _Labels], float] = {}
        # From zero, or a rate would miss each one's first.
        for name in _COUNTERS:
            if name.startswith(("frames", "busy", "heartbeats")):
                self._metric(name)
        for gesture in manifest.labels:
            for timing in ("early", "late"):
                self._metric("events_total", gesture=gesture, timing=timing)
        for step in (DECODE, *manifest.networks):
            self._metric("work_seconds_total", step=step)
        self._metric("frame_age_seconds")
        self._set("camera_limit", max_cameras)
        self.publish_levels()
        stage.on_leaving = self._count_totals

    def close(self) -> None:
        self._series.clear()

    def beat(self) -> None:
        self._metric("heartbeats_total").increment(1)

    def publish_levels(self) -> None:
        self._set("live_cameras", self._stage.cameras)
        for network, frames in self._stage.strides.items():
            self._set("stride_frames", frames, network=network)

    def publish(self) -> None:
        self.publish_levels()
        seated = self._stage.seated
        for camera in seated:
            if camera.setup.live:
                self._count_own(camera.setup.camera, camera.figures)
            self._count_totals(camera)
        names = {camera.setup.camera for camera in seated if camera.setup.live}
        for name in self._series.keys() - names - {None}:
            del self._series[name]  # Triton drops a series once nothing refers to it
        self._publish_timings()

    def _count_totals(self, camera: Camera) -> None:
        figures, camera.figures = camera.figures, CameraFigures()
        self._add("frames_total", figures.received)
        self._add("frames_decoded_total", figures.decoded)
        self._add("frames_shed_total", figures.shed)
        self._add("frames_lost_total", figures.lost)
        for (gesture, is_early), count in figures.events.items():
            self._add(
                "events_total", count, gesture=gesture, timing="early" if is_early else "late"
            )

    def _count_own(self, camera: str, figures: CameraFigures) -> None:
        self._add("camera_frames_total", figures.received, camera=camera)
        self._add("camera_frames_decoded_total", figures.decoded, camera=camera)
        self._add("camera_frames_shed_total", figures.shed, camera=camera)
        self._add("camera_looks_total", figures.looks, camera=camera)
        self._add("camera_open_looks_total", figures.open_looks, camera=camera)
        for patch, count in figures.patches.items():
            self._add("camera_patch_looks_total", count, camera=camera, patch=patch)
        if figures.hand_px:
            self._metric("camera_hand_pixels", camera=camera).set(round(figures.hand_px))

    def _publish_timings(self) -> None:
        timings = self._stage.timings
        self._add("busy_seconds_total", timings.busy_s)
        timings.busy_s = 0.0
        while timings.totals_s:
            step, spent_s = timings.totals_s.popitem()
            self._add("work_seconds_total", spent_s, step=step)
            for sample_s in timings.samples_s.pop(step):
                self._metric("step_seconds", step=step).observe(sample_s)
        while timings.ages_s:
            self._metric("frame_age_seconds").observe(timings.ages_s.pop())

    def _add(self, name: str, amount: float, **labels: str) -> None:
        metric = self._metric(name, **labels)
        if amount:
            metric.increment(amount)

    def _set(self, name: str, level: float, **labels: str) -> None:
        if self._levels.get(key := (name, tuple(labels.items()))) != level:
            self._levels[key] = level
            self._metric(name, **labels).set(level)

    def _metric(self, name: str, **labels: str) -> Any:
        series, key = self._series[labels.get("camera")], (name, tuple(labels.items()))
        if key not in series:
            bounds = {"buckets": _BOUNDS_S[name]} if name in _BOUNDS_S else {}
            labels |= {"stage": self._instance}
            series[key] = self._families[name].Metric(labels=labels, **bounds)
        return series[key]
