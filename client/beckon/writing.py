"""Writes pictures as an H.264 video."""

from fractions import Fraction
from pathlib import Path

import av

from beckon_backend.picture import Pixels

_TIME_BASE, _LONGEST_STEP_S = Fraction(1, 90_000), 60


class VideoWriter:
    def __init__(self, path: Path, preset: str, crf: int) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._container = av.open(str(path.absolute()), "w")
        self._options = {"preset": preset, "crf": str(crf), "bf": "0"}
        self._stream: av.VideoStream | None = None
        self._last_s = self._written_s = 0.0

    def add(self, image: Pixels, time_s: float) -> None:
        """A BGR picture. A container needs times that rise, whatever the camera's did."""
        step_s, self._last_s = time_s - self._last_s, time_s
        if self._stream is None:
            self._stream = self._container.add_stream("libx264", 30, self._options)
            self._stream.height, self._stream.width = image.shape[:2]
            self._stream.codec_context.time_base = _TIME_BASE
        else:
            self._written_s += step_s if 0.001 < step_s < _LONGEST_STEP_S else 1 / 30
        frame = av.VideoFrame.from_ndarray(image, "bgr24")
        frame.pts, frame.time_base = round(self._written_s / _TIME_BASE), _TIME_BASE
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._container:
            if self._stream:
                self._container.mux(self._stream.encode(None))
