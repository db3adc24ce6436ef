"""Writes a camera's video with its hands and events drawn on it."""

from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import av
import cv2

from beckon.events import Event, Update
from beckon.writing import VideoWriter
from beckon_backend.contract import Packet, Setup, TrackState
from beckon_backend.decode import Decoder, Frame
from beckon_backend.errors import InputError
from beckon_backend.geometry import Box
from beckon_backend.picture import Pixels

_SHOWN_FOR_S = 1.5
_GREEN, _AMBER, _INK, _WHITE = (96, 214, 64), (32, 190, 255), (28, 24, 24), (255, 255, 255)
_FONT = cv2.FONT_HERSHEY_SIMPLEX


class Annotator:
    """Decodes the packets that were sent, as the server did, and draws what it said of them."""

    def __init__(self, path: Path, setup: Setup) -> None:
        self._path, self._rotation = path, setup.settings.rotation
        self._decoder = Decoder(setup)
        self._coming_tracks: deque[TrackState] = deque()
        self._tracks: dict[int, TrackState] = {}
        self._events: list[Event] = []
        with self._writing():
            self._video = VideoWriter(path, "veryfast", 21)

    def add(self, packets: list[Packet], update: Update) -> None:
        self._coming_tracks += update.tracks
        self._events += update.events
        with self._writing():
            for packet in (packet for packet in packets if packet.data):
                for frame in self._decoder.decode(packet):
                    self._write(frame)

    def change(self, setup: Setup) -> None:
        self._decoder = Decoder(setup)

    def close(self) -> None:
        with self._writing(), closing(self._video):
            for frame in self._decoder.interrupt("the stream has ended"):
                self._write(frame)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, av.FFmpegError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"cannot write {self._path}: {cause}") from error

    def _write(self, frame: Frame) -> None:
        if frame.time_s < 0:
            return
        image = frame.picture(self._rotation).to_bgr()
        self._draw(image, frame.time_s)
        self._video.add(image, frame.time_s)

    def _draw(self, image: Pixels, time_s: float) -> None:
        while self._coming_tracks and self._coming_tracks[0].time_s <= time_s:
            state = self._coming_tracks.popleft()
            self._tracks[state.track] = state
            if state.ended:
                del self._tracks[state.track]
        unit = max(min(image.shape[:2]) / 720, 0.55)
        for state in self._tracks.values():
            if state.pose:
                _draw_hand(image, state.box, state.pose, state.progress, unit)
        self._events = [event for event in self._events if time_s < event.time_s + _SHOWN_FOR_S]
        for row, event in enumerate(e for e in self._events if e.time_s <= time_s + 0.001):
            text = f"{event.time_s:.2f} s  {event.gesture}  {event.confidence:.0%}"
            _draw_label(image, text, (16 * unit, (52 + 44 * row) * unit), unit, _INK, _WHITE)


def _draw_hand(image: Pixels, box: Box, pose: str, progress: float, unit: float) -> None:
    """Amber, with a bar that fills, until the pose fires. Then green."""
    colour = _GREEN if progress >= 1 else _AMBER
    x0, y0, x1, y1 = map(round, box)
    cv2.rectangle(image, (x0, y0), (x1, y1), colour, max(round(2 * unit), 1))
    if progress < 1:
        bar_end = (x0 + round(progress * (x1 - x0)), y1 + round(8 * unit))
        cv2.rectangle(image, (x0, y1 + round(4 * unit)), bar_end, colour, cv2.FILLED)
    _draw_label(image, pose, (x0, y0 - 2 * unit), 0.7 * unit, colour, _INK)


def _draw_label(
    image: Pixels,
    text: str,
    bottom_left: tuple[float, float],
    unit: float,
    fill: tuple[int, int, int],
    ink: tuple[int, int, int],
) -> None:
    scale, thickness, pad = 0.8 * unit, max(round(1.8 * unit), 1), round(9 * unit)
    (width, height), _ = cv2.getTextSize(text, _FONT, scale, thickness)
    x = max(min(round(bottom_left[0]), image.shape[1] - width - 2 * pad), 0)
    y = max(round(bottom_left[1]), height + 2 * pad)
    cv2.rectangle(image, (x, y - height - 2 * pad), (x + width + 2 * pad, y), fill, cv2.FILLED)
    cv2.putText(image, text, (x + pad, y - pad), _FONT, scale, ink, thickness, cv2.LINE_AA)
