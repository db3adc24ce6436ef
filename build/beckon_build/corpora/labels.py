"""The truth: which gestures each video holds, read from a CSV file and checked."""

import difflib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from beckon.sources import Source
from beckon_backend.errors import FaultsError, InputError
from beckon_backend.geometry import Box
from beckon_build.corpora.numerals import clock_text, doubtful_times, read_size_px, read_time_s
from beckon_build.corpora.videos import VideoFinder, declared_length_s
from beckon_build.sheet import Row, plain_name, read_sheet

_HEADINGS = {
    "video": ("video", "file", "filename", "file_name", "clip"),
    "gesture": ("gesture", "label", "class"),
    "start": ("start", "start_s", "start_sec", "start_seconds", "start_time"),
    "end": ("end", "end_s", "end_sec", "end_seconds", "end_time"),
    "hand_px": ("hand_px",),
    "depth": ("depth", "depth_video"),
    "split": ("split",),
    "subset": ("subset",),
}
SPLITS = ("train", "val", "test")
_BACKGROUND = re.compile(r"none|no[ _-]?gesture|doing[ _-]other[ _-]things|d0x", re.IGNORECASE)
_REQUIRED = ("video", "gesture", "start", "end")
Fault = tuple[int, str]
"""A line of the label file, and what is wrong with it."""


class LabelError(FaultsError):
    def __init__(self, file: Path, faults: Sequence[Fault]) -> None:
        super().__init__([f"{file}, line {line}: {cause}" for line, cause in sorted(faults)])


@dataclass(frozen=True, order=True)
class Label:
    start_s: float
    end_s: float
    gesture: str
    line: int = 0
    hand_px: float | None = None
    box: Box | None = field(default=None, compare=False)
    """All that its hand covers, in pixels. Only a patch selector learns from it."""


@dataclass
class LabelledVideo:
    """Nothing must fire outside its `labels`. `line` is where the file first names it."""

    name: str
    path: Path
    line: int
    labels: list[Label] = field(default_factory=list)
    depth: Path | None = None
    split: str = ""
    subset: str = ""

    def source(self, modality: str, fps: float, camera: str = "") -> Source:
        """What to give a pack of that modality. A video with no `depth` may itself be depth."""
        place = self.depth if self.depth and modality == "depth" else self.path
        if modality == "rgbd" and self.depth is None:
            raise InputError("has no depth, which an RGB-D pack needs")
        depth = str(self.depth) if modality == "rgbd" else None
        return Source(str(place), camera or "video", None, fps, depth)

    def beyond(self, length_s: float) -> Iterator[Fault]:
        for label in self.labels:
            if label.start_s >= length_s:
                start, end = clock_text(label.start_s), clock_text(length_s)
                yield label.line, f"starts at {start}, but {self.name} ends at {end}"


def read_labels(
    file: Path, gestures: Sequence[str] | None, folder: Path | None = None
) -> list[LabelledVideo]:
    """The videos in the order of their first rows. Paths start at `folder`, or beside `file`.

    Without `gestures`, any name is taken, and spelt as it was first written.
    """
    if folder is not None and not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    sheet, finder = read_sheet(file, _HEADINGS, _REQUIRED), VideoFinder(folder or file.parent)
    if not sheet.rows:
        raise InputError(f"{file}: has a header, but no rows")
    if gestures is None:
        names = [row.cells["gesture"] for row in reversed(sheet.rows)]
        gestures = list({_spelling(name): name for name in names}.values())
    times = (row.cells[column] for row in sheet.rows for column in ("start", "end"))
    doubtful = doubtful_times(times, sheet.delimiter)
    videos, faults = dict[Path, LabelledVideo](), list[Fault]()
    missing = set[str]()
    for row in sheet.rows:
        try:
            if row.surplus and sheet.delimiter == ",":
                raise InputError(
                    "has more cells than the header; put quotes round any value with a comma in it"
                )
            if not (written := row.cells["video"]):
                raise InputError("names no video")
            label = _label(row, gestures, doubtful)
        except InputError as error:
            faults.append((row.line, str(error)))
            continue
        if written in missing:
            continue
        try:
            path = finder.find(written)
        except InputError as error:
            missing.add(written)
            faults.append((row.line, str(error)))
            continue
        video = videos.setdefault(
            path.resolve(), LabelledVideo(finder.name_of(path), path, row.line)
        )
        video.labels += [label] if label else []
        faults += [(row.line, cause) for cause in _describe(video, row, finder)]
    if faults:
        raise LabelError(file, faults)
    for video in videos.values():
        video.labels.sort()
    return list(videos.values())


def _describe(video: LabelledVideo, row: Row, finder: VideoFinder) -> Iterator[str]:
    """Take the cells that are about the whole video, which any one of its rows may give."""
    cells: dict[str, str | Path] = {"split": plain_name(row.cells["split"])}
    cells["subset"] = row.cells["subset"]
    try:
        cells["depth"] = row.cells["depth"] and finder.find(row.cells["depth"])
    except InputError as error:
        yield str(error)
    if cells["split"] not in ("", *SPLITS):
        yield f"split must be one of {', '.join(SPLITS)}, not {row.cells['split']!r}"
    for column, value in cells.items():
        if value and (earlier := getattr(video, column)) and earlier != value:
            yield f"an earlier row gives {video.name} another {column}, {earlier}"
        elif value:
            setattr(video, column, value)


def check_videos(
    file: Path, videos: Sequence[LabelledVideo], modality: str, fps: float
) -> list[float | None]:
    """Open each video, to refuse now what would fail later. Returns their lengths, if known."""
    faults = list[Fault]()

    def check(video: LabelledVideo) -> float | None:
        try:
            length_s = declared_length_s(video.source(modality, fps))
        except (InputError, OSError) as error:
            faults.append((video.line, f"{video.name}: {getattr(error, 'strerror', error)}"))
            return None
        faults.extend(video.beyond(length_s) if length_s else ())
        return length_s

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        lengths_s = list(pool.map(check, videos))
    if faults:
        raise LabelError(file, faults)
    return lengths_s


def is_background(name: str) -> bool:
    """The data sets' words for no gesture."""
    return bool(_BACKGROUND.fullmatch(name))


def _spelling(name: str) -> str:
    """Unlike a plain name, it keeps `volume+` from `volume-`."""
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", "_", name.casefold())


def gesture_named(written: str, gestures: Sequence[str]) -> str:
    """The pack's own spelling, which `Thumb Up` is close enough to."""
    for key in (str, _spelling, plain_name):
        alike = [gesture for gesture in gestures if key(gesture) == key(written) != ""]
        if len(alike) == 1:
            return alike[0]
    plain, by_plain_name = plain_name(written), {plain_name(own): own for own in gestures}
    close = difflib.get_close_matches(plain, by_plain_name, 1)
    hint = f"did you mean {by_plain_name[close[0]]!r}? The" if close else "the"
    raise InputError(f"no gesture is named {written!r}; {hint} pack has {', '.join(gestures)}")


def _label(row: Row, gestures: Sequence[str], doubtful: set[str]) -> Label | None:
    """`None` for a row that only declares its video."""

    def cell(column: str, read: Callable[[str], float]) -> float:
        if not (text := row.cells[column]):
            raise InputError(f"has a gesture, but no {column}")
        try:
            return read(text)
        except InputError as error:
            raise InputError(f"{column}: {error}") from error

    def certain_time_s(text: str) -> float:
        if text in doubtful:
            raise InputError(
                f"the mark in {text!r} may be for thousands; leave it out, or add a fourth decimal"
            )
        return read_time_s(text)

    if not row.cells["gesture"] or is_background(row.cells["gesture"]):
        return None
    gesture = gesture_named(row.cells["gesture"], gestures)
    start_s, end_s = cell("start", certain_time_s), cell("end", certain_time_s)
    if end_s < start_s:
        raise InputError(f"the end, {row.cells['end']}, is before the start, {row.cells['start']}")
    hand_px = cell("hand_px", read_size_px) if row.cells["hand_px"] else None
    return Label(start_s, end_s, gesture, row.line, hand_px)
