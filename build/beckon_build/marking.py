"""Real footage of moving people, with hands marked by a teacher. The marks are model-labelled."""

import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from beckon_backend.errors import InputError
from beckon_backend.picture import halve
from beckon_build.dataset import MarkedFrame, TaughtHand, pyramid_of, read_frames

_STEP_S = 0.06
_WIDEST_PX = 800
_SHORTEST_RUN = 4


class _Row(BaseModel):
    video: Path
    frame: int
    hands: list[TaughtHand]


def mark(teacher: Path, videos: list[Path], out: Path) -> None:
    """`teacher` is the Python of an environment that has MediaPipe and PyAV."""
    script = Path(__file__).with_name("teacher.py")
    done = subprocess.run(
        [teacher, "-P", script, *videos], capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise InputError(f"{teacher}: could not mark hands: {done.stderr.splitlines()[-1:]}")
    partial = out.with_suffix(".partial")
    partial.write_text(done.stdout, "utf-8")
    partial.replace(out)


def marked_clips(marks: Path) -> list[list[MarkedFrame]]:
    by_video: dict[Path, dict[int, list[TaughtHand]]] = defaultdict(dict)
    for row in map(_Row.model_validate_json, marks.read_text("utf-8").splitlines()):
        by_video[row.video][row.frame] = row.hands
    runs = (run for video, hands in by_video.items() for run in _runs(video, hands))
    return [run for run in runs if len(run) >= _SHORTEST_RUN]


def _runs(video: Path, hands: dict[int, list[TaughtHand]]) -> Iterator[list[MarkedFrame]]:
    """A run ends where the teacher sees nobody, since it may only have missed them."""
    run: list[MarkedFrame] = []
    due_s = 0.0
    for index, frame in enumerate(read_frames(video)):
        if frame.time < due_s:
            continue
        due_s = frame.time + _STEP_S
        if index not in hands:
            yield run
            run = []
            continue
        pixels, marks = frame.to_ndarray(format="bgr24"), hands[index]
        while pixels.shape[1] > _WIDEST_PX:
            pixels = halve(pixels)
            marks = [mark.model_copy(update={"box": mark.box.scaled(0.5)}) for mark in marks]
        run.append(MarkedFrame(pyramid_of(pixels), marks))
    yield run
