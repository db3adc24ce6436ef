"""Collects examples of a gesture from a camera, as clips."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import count
from pathlib import Path

from beckon.sources import Source, blaming
from beckon.sources.webcam import ask_permission
from beckon.writing import VideoWriter
from beckon_backend.decode import Frame

_COUNTDOWN_S = 3
Cue = Callable[[int, int], None]
"""Takes a take's number, and the seconds until it begins, down to 0."""


def record(source: Source, folder: Path, takes: int, take_s: float, cue: Cue) -> Iterator[Path]:
    """The camera is read throughout, or a take would begin with what it filmed while waiting."""
    if source.webcam is not None:
        ask_permission(source.webcam)
    with blaming(source.place):
        footage = source.open()
        with closing(footage.frames()) as frames:
            next(frames)
            paths = (folder / f"{number:03}.mp4" for number in count(1))
            for take in range(1, takes + 1):
                for left_s in range(_COUNTDOWN_S, 0, -1):
                    cue(take, left_s)
                    for _ in _lasting(frames, 1):
                        pass
                cue(take, 0)
                yield _save(
                    _lasting(frames, take_s),
                    next(own for own in paths if not own.exists()),
                    footage.rotation,
                )


def _lasting(frames: Iterator[Frame], duration_s: float) -> Iterator[Frame]:
    end_s = time.monotonic() + duration_s
    while time.monotonic() < end_s:
        yield next(frames)


def _save(frames: Iterator[Frame], path: Path, rotation: int) -> Path:
    """A take that is interrupted leaves no file."""
    partial = path.with_name(f".{path.name}")
    try:
        with closing(VideoWriter(partial, "ultrafast", 18)) as video:
            for frame in frames:
                video.add(frame.picture(rotation).to_bgr(), frame.time_s)
        return partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
