"""Makes two labelled sets of videos from UTD-MHAD's depth clips, one for each paper's claim.

`depth-far` shrinks each person to half size, and places those for testing at random. `depth-joined`
runs each person's clips together, with starts and ends model-labelled from the speed of the hands.
"""

import io
import json
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

import av
import numpy as np

from beckon_backend.errors import InputError
from beckon_backend.geometry import Box
from beckon_backend.picture import Floats, Pixels, halve
from beckon_build.corpora.boxes import COLUMNS
from beckon_build.sheet import write_sheet

FAR, JOINED = "depth-far", "depth-joined"
LABELS_FILE, BOXES_FILE = "labels.csv", "boxes.csv"
_FPS, _HAND_PX = 30, 16
_SPEED_FRAMES, _LEAST_SPEED_PX, _SHARE_OF_PEAK = 4, 0.8, 0.15
_ORDERS_TO_TRAIN_ON = 2
"""A network should not be able to tell a gesture by the one before it."""
Row = list[str | float]


@dataclass(frozen=True)
class _Clip:
    file: str
    label: str
    split: str
    take: str
    hands: Floats
    """`(2, frames, 2)`: where the left and the right are."""


def prepare(name: str, data: Path, folder: Path) -> Path:
    """`data` holds `clips.jsonl` and `clips.zip`. Returns the file of labels."""
    if not (folder / LABELS_FILE).exists():
        clips = _read_clips(data)
        folder.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(data / "clips.zip") as archive:
            rows = list((_far if name == FAR else _joined)(clips, archive, folder))
        write_sheet(folder / LABELS_FILE, [("video", "gesture", "start", "end", "split"), *rows])
    return folder / LABELS_FILE


def moving_frames(hands: Floats) -> tuple[int, int]:
    """From the first frame in which either hand is moving to just past the last.

    >>> along = np.concatenate([np.zeros(10), np.arange(0, 100, 10), np.full(10, 100)])
    >>> moving_frames(np.stack([along, along], axis=1)[None])
    (9, 22)
    """
    moves = hands[:, _SPEED_FRAMES:] - hands[:, :-_SPEED_FRAMES]
    speeds = np.linalg.norm(moves, axis=2).max(axis=0) / _SPEED_FRAMES
    threshold = min(max(_LEAST_SPEED_PX, _SHARE_OF_PEAK * speeds.max()), speeds.max() / 2)
    moving = np.flatnonzero(speeds >= threshold) + _SPEED_FRAMES // 2
    return int(moving[0]), int(moving[-1]) + 1


def _read_clips(data: Path) -> list[_Clip]:
    if not (data / "clips.jsonl").is_file():
        raise InputError(f"{data}: has no clips.jsonl, so it is not the folder of depth clips")
    rows = map(json.loads, (data / "clips.jsonl").read_text("utf-8").splitlines())
    return [
        _Clip(
            row["file"],
            row["label"],
            "train" if row["split"] == "train" else "test",
            Path(row["file"]).stem.partition("_")[2],
            np.array([row["left_hand"], row["right_hand"]], float),
        )
        for row in rows
    ]


def _far(clips: list[_Clip], archive: zipfile.ZipFile, folder: Path) -> Iterator[Row]:
    """Those for training stay in the middle, since augmentation places them afresh each time."""
    boxes: list[Row] = []
    for clip in clips:
        frames = _frames(archive, clip)
        small, placed = np.stack([halve(frame) for frame in frames]), np.zeros_like(frames)
        rows, columns = (np.flatnonzero(small.any(axis=(0, axis))) for axis in (2, 1))
        person = small[:, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        spare, rng = np.subtract(frames.shape[1:], person.shape[1:]).tolist(), Random(clip.file)
        top, left = (rng.randint(0, own) if clip.split == "test" else own // 2 for own in spare)
        placed[:, top : top + person.shape[1], left : left + person.shape[2]] = person
        _write_video(folder / clip.file, placed)
        hands = clip.hands.reshape(-1, 2) / 2 + (left - columns[0], top - rows[0])
        box = Box(*(hands.min(axis=0) - _HAND_PX / 4), *(hands.max(axis=0) + _HAND_PX / 4))
        boxes.append([clip.file, 0, *(round(edge) for edge in box)])
        yield [clip.file, clip.label, 0, _seconds(len(frames)), clip.split]
    write_sheet(folder / BOXES_FILE, [COLUMNS, *boxes])


def _joined(clips: list[_Clip], archive: zipfile.ZipFile, folder: Path) -> Iterator[Row]:
    """One stream for each person's take of all the actions, shuffled, with nothing put between."""
    takes = defaultdict[tuple[str, str], list[_Clip]](list)
    for clip in clips:
        takes[clip.split, clip.take].append(clip)
    for (split, take), own in takes.items():
        frames = {clip.file: _frames(archive, clip) for clip in own}
        for order in range(_ORDERS_TO_TRAIN_ON if split == "train" else 1):
            name, passed = f"{take}_{order}.mp4", 0
            Random(name).shuffle(own)
            _write_video(folder / name, np.concatenate([frames[clip.file] for clip in own]))
            for clip in own:
                start, stop = moving_frames(clip.hands)
                yield [name, clip.label, _seconds(passed + start), _seconds(passed + stop), split]
                passed += len(frames[clip.file])


def _seconds(frames: int) -> str:
    return f"{frames / _FPS:.4f}"


def _frames(archive: zipfile.ZipFile, clip: _Clip) -> Pixels:
    with av.open(io.BytesIO(archive.read(clip.file)), "r") as container:
        return np.stack([frame.to_ndarray(format="gray") for frame in container.decode(video=0)])


def _write_video(path: Path, frames: Pixels) -> None:
    with av.open(str(path.absolute()), "w") as container:
        stream = container.add_stream(
            "libx264", _FPS, {"preset": "ultrafast", "crf": "12", "g": "60"}
        )
        stream.height, stream.width = frames.shape[1:]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        container.mux(stream.encode(None))
