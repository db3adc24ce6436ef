"""Where each gesture's hand is: from a CSV file, or model-labelled by the default pack."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from pathlib import Path

from beckon import Client
from beckon_backend.contract import TrackState
from beckon_backend.errors import InputError
from beckon_backend.geometry import Box
from beckon_build.corpora.labels import Fault, Label, LabelError, LabelledVideo
from beckon_build.corpora.numerals import read_time_s
from beckon_build.corpora.videos import VideoFinder
from beckon_build.sheet import read_sheet, write_sheet

COLUMNS = ("video", "time", "x0", "y0", "x1", "y1")
_HEADINGS = {name: (name,) for name in COLUMNS} | {"time": ("time", "time_s")}
_ROUNDING_S = 0.002


def add_boxes(file: Path, videos: Sequence[LabelledVideo], root: Path) -> None:
    """Give each label the union of its video's boxes from its start to its end."""
    finder, faults = VideoFinder(root), list[Fault]()
    timed = {video.path.resolve(): list[tuple[float, Box]]() for video in videos}
    for row in read_sheet(file, _HEADINGS, COLUMNS).rows:
        try:
            if row.surplus:
                raise InputError("has more cells than the header")
            if (own := timed.get(finder.find(row.cells["video"]).resolve())) is None:
                raise InputError(f"{row.cells['video']} has no labels")
            own.append((read_time_s(row.cells["time"]), _box(row.cells)))
        except InputError as error:
            faults.append((row.line, str(error)))
    if faults:
        raise LabelError(file, faults)
    for video in videos:
        own = timed[video.path.resolve()]
        for index, label in enumerate(video.labels):
            if inside := [box for time_s, box in own if _holds(label, time_s)]:
                video.labels[index] = replace(label, box=reduce(Box.union, inside))


def detect_boxes(
    videos: Sequence[LabelledVideo], fps: float, file: Path, follow: Callable[[int], None]
) -> None:
    """Write a row for each label in which a hand was seen. `follow` is told of each video done."""
    rows = []
    with Client(engine="local") as client:
        for done, video in enumerate(videos, 1):
            states: list[TrackState] = []
            for update in client.updates(video.path, fps=fps, tracks=True):
                if update.error:
                    raise update.error
                states += update.tracks
            for label in video.labels:
                if box := _gesturing_hand([s for s in states if _holds(label, s.time_s)]):
                    middle_s = (label.start_s + label.end_s) / 2
                    rows.append([video.name, f"{middle_s:.4f}", *(round(edge) for edge in box)])
            follow(done)
    write_sheet(file, [COLUMNS, *rows])


def _holds(label: Label, time_s: float) -> bool:
    """A box where two labels meet is the later one's."""
    return (
        label.start_s - _ROUNDING_S
        <= time_s
        < max(label.end_s - _ROUNDING_S, label.start_s + _ROUNDING_S)
    )


def _box(cells: dict[str, str]) -> Box:
    try:
        box = Box(*(float(cells[edge].replace(",", ".")) for edge in Box._fields))
    except ValueError as error:
        raise InputError("x0, y0, x1 and y1 must be numbers of pixels") from error
    if not (1 <= box.width < math.inf and 1 <= box.height < math.inf):
        raise InputError("x1 and y1 must be a pixel or more beyond x0 and y0")
    return box


def _gesturing_hand(states: list[TrackState]) -> Box | None:
    """All that is covered by the hand that gestured longest or, failing that, moved furthest."""
    tracks = defaultdict[int, list[TrackState]](list)
    for state in states:
        tracks[state.track] += [state] if min(state.box.width, state.box.height) >= 2 else []

    def worth(track: list[TrackState]) -> tuple[int, float, int]:
        travel = sum(a.box.distance(b.box) for a, b in pairwise(track))
        return sum(state.pose is not None for state in track), travel, len(track)

    best: list[TrackState] = max(tracks.values(), key=worth, default=[])
    return reduce(Box.union, (state.box for state in best)) if best else None
