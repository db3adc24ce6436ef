"""Fits a window pack's work into the time that there is, from what its networks really cost."""

import math
from collections.abc import Callable, Sequence

from beckon_backend.driver import Networks
from beckon_backend.manifest import CLASSIFIER, DETECTOR
from beckon_backend.picture import Floats, Pixels
from beckon_backend.window.manifest import WindowManifest

_BUSY_SHARE, _LEAST_SHARE = 0.8, 0.2
"""How much of the time to work, and the least that the networks get of it after decoding."""
_NEWEST_WEIGHT = 0.2
_FILE_ROUND_S, _FILE_ROUND_BESIDE_LIVE_S = 4.0, 0.1
_UNMEASURED_S = 0.25


class Pace:
    """Live cameras get a longer stride when they need one, and files get smaller requests.

    The detector is served first, with up to half of the time, since a gate that looks seldom runs
    two gestures into one. The classifier takes what is left.
    """

    def __init__(
        self, manifest: WindowManifest, networks: Networks, now: Callable[[], float]
    ) -> None:
        self._manifest, self._networks, self._now = manifest, networks, now
        self._costs_s: dict[str, float] = {}
        self._frame_s = self._in_networks_s = 0.0
        self._live = self._gesturing = 0

    def timed(self, network: str, batch: Pixels) -> Sequence[Floats]:
        start_s = self._now()
        outputs = self._networks(network, batch)
        taken_s = self._now() - start_s
        self._in_networks_s += taken_s
        cost_s = self._costs_s.get(network, taken_s / len(batch))
        self._costs_s[network] = cost_s + _NEWEST_WEIGHT * (taken_s / len(batch) - cost_s)
        return outputs

    def record_round(self, taken_s: float, frames: int) -> None:
        """What the networks did not take went on decoding and shrinking."""
        if frames:
            frame_s = (taken_s - self._in_networks_s) / frames
            self._frame_s += _NEWEST_WEIGHT * (frame_s - self._frame_s)
        self._in_networks_s = 0.0

    def plan(self, live: int, gesturing: int) -> None:
        self._live, self._gesturing = live, gesturing

    def strides(self) -> dict[str, int]:
        """Frames between a live camera's runs of each network, were it to gesture now."""
        manifest, rate_hz = self._manifest, self._live * self._manifest.fps
        share = max(_BUSY_SHARE - rate_hz * self._frame_s, _LEAST_SHARE)
        strides = {}
        if manifest.detector:
            load = rate_hz * self._costs_s.get(DETECTOR, 0)
            strides[DETECTOR] = self._stride(load, share / 2 if self._gesturing else share)
            share = max(share - load / strides[DETECTOR], share / 2)
            rate_hz = min(self._live, max(self._gesturing, 1)) * manifest.fps
        return strides | {CLASSIFIER: self._stride(rate_hz * self._judging_s, share)}

    @property
    def longest_round_s(self) -> float:
        """One run of every network for each live camera that may need it."""
        judged = max(self._gesturing, 1) if self._manifest.detector else self._live
        return self._live * self._costs_s.get(DETECTOR, 0) + judged * self._judging_s

    def room(self, cameras: int) -> int:
        """How many frames a file may send at once, so that no reply is long in coming."""
        step_s = self._costs_s.get(DETECTOR, 0) + (self._judging_s or _UNMEASURED_S)
        round_s = _FILE_ROUND_BESIDE_LIVE_S if self._live else _FILE_ROUND_S
        return math.ceil(round_s / (step_s / self._manifest.stride * max(cameras, 1)))

    @property
    def _judging_s(self) -> float:
        return sum(cost_s for network, cost_s in self._costs_s.items() if network != DETECTOR)

    def _stride(self, load: float, share: float) -> int:
        return max(math.ceil(load / share), self._manifest.stride)
