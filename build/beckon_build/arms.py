"""Real arm tracks, as performances. docs/training.md gives their format."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources.abc import Traversable
from itertools import groupby
from pathlib import Path
from random import Random

import numpy as np

from beckon_backend.errors import InputError
from beckon_backend.picture import Floats
from beckon_build.dataset import children, folder_or_zip
from beckon_build.labels import CIRCLE, SWIPE_DOWN, SWIPE_LEFT, SWIPE_RIGHT, SWIPE_UP, WAVE
from beckon_build.performance import RATE_HZ, Performance, Span, finger_degrees, gesturing_openness
from beckon_build.sheet import plain_name, read_sheet

_SIDES, _JOINTS = ("left", "right"), ("shoulder", "elbow", "wrist")
_PLACES = [f"{side}_{joint}_{axis}" for side in _SIDES for joint in _JOINTS for axis in "xy"]
_COLUMNS = ["label", "t_s", *_PLACES]
_STROKES = {
    "swipe_to_image_right": (SWIPE_LEFT, (1, 0)),
    "swipe_to_image_left": (SWIPE_RIGHT, (-1, 0)),
    "swipe_up": (SWIPE_UP, (0, -1)),
    "swipe_down": (SWIPE_DOWN, (0, 1)),
}
_IDLE, _OTHER = "idle", "other"
_SHOULDERS_IN_HANDS, _UPPER_ARM_IN_SHOULDERS = 1.9, 0.87
_ASPECTS = (16 / 9, 4 / 3, 9 / 16)
_SHORTEST_S = 1
_LOWEST_RAISED = 2.0
"""A wrist further below the shoulder than this is on its way to hanging."""


@dataclass(frozen=True)
class ArmTrack:
    """One arm of one recording, and the runs of labels that this arm made."""

    times_s: Floats
    elbow: Floats
    wrist: Floats
    runs: list[tuple[str, float, float]]

    def perform(self, rng: Random) -> Performance:
        """At another pace, which wanders, and with a hand of its own."""
        length_s = self.times_s[-1]
        times_s = np.arange(0, 2 * length_s, 1 / RATE_HZ)
        hurry = rng.uniform(0, 0.4) * np.sin(times_s * rng.uniform(3, 9) + rng.uniform(0, 7))
        own_s = np.exp(rng.uniform(-0.3, 0.4) + hurry).cumsum() / RATE_HZ
        times_s, own_s = times_s[own_s < length_s], own_s[own_s < length_s]
        elbow, wrist = (
            np.stack([np.interp(own_s, self.times_s, axis) for axis in joint.T], axis=1)
            for joint in (self.elbow, self.wrist)
        )
        spans = [
            span
            for label, *ends_s in self.runs
            for span in _spans(label, times_s, wrist, *np.interp(ends_s, own_s, times_s))
        ]
        at_work = gesturing_openness(rng)
        at_rest = rng.choice((at_work, 0.3))
        openness = np.interp(wrist[:, 1], (1.6, 2.6), (at_work, at_rest))
        degrees = finger_degrees(rng, elbow, wrist)
        curled, shoulder = rng.uniform(0, 0.3) * (1 - openness), np.zeros_like(wrist)
        return Performance(wrist, elbow, degrees, openness, curled, shoulder, spans)


def _spans(label: str, times_s: Floats, wrist: Floats, start_s: float, end_s: float) -> list[Span]:
    """Labels are loose in time, so a stroke is taken from one turning point to the other."""
    margin_s = 0.2 if label in _STROKES else 0
    within = (times_s >= start_s - margin_s) & (times_s <= end_s + margin_s)
    times_s, path = times_s[within], wrist[within]
    if len(path) < 2:
        return []
    if label == _OTHER:  # some of these go back and forth
        return [Span(WAVE, times_s, np.linspace(0, 5, len(path)), is_marginal=True)]
    if label == CIRCLE:
        travelled = np.linalg.norm(np.diff(path, axis=0, prepend=path[:1]), axis=1).cumsum()
        return [Span(CIRCLE, times_s, travelled / max(travelled[-1], 1e-6))]
    gesture, way = _STROKES[label]
    along = path @ way
    last = int((along - np.minimum.accumulate(along)).argmax())
    first = int(along[: last + 1].argmin())
    length = along[last] - along[first]
    # The product does not count a hand that merely rises from hanging, or falls back.
    if length < 0.5 or (way[1] and path[[first, last], 1].max() > _LOWEST_RAISED):
        return []
    progress = np.maximum.accumulate(along[first : last + 1] - along[first]) / length
    moving = (progress > 0.02) & (np.roll(progress, 1) < 0.97)
    is_marginal = length < 1.1 or bool(way[1])
    return [Span(gesture, times_s[first : last + 1][moving], progress[moving], is_marginal)]


def read_arms(data: Path) -> list[ArmTrack]:
    folder = folder_or_zip(data / "motion/arms") / "train"
    files = [
        file
        for file in (children(folder) if folder.is_dir() else ())
        if file.name.lower().endswith(".csv")
    ]
    if not (arms := [arm for file in files for arm in _read(file)]):
        raise InputError(f"{folder}: holds nothing to train on")
    return arms


def _read(file: Traversable) -> Iterator[ArmTrack]:
    sheet = read_sheet(file, {name: (name,) for name in _COLUMNS}, _COLUMNS)
    rows, labels = [], [plain_name(row.cells["label"]) for row in sheet.rows]
    for row in sheet.rows:
        try:
            rows.append([float(row.cells[name]) for name in _COLUMNS[1:]])
        except ValueError as error:
            raise InputError(f"{file!s}, line {row.line}: a cell is not a number") from error
    numbers = np.reshape(rows, (-1, len(_COLUMNS) - 1))
    times_s, joints = numbers[:, 0], numbers[:, 1:]
    if unknown := set(labels) - {*_STROKES, CIRCLE, _IDLE, _OTHER}:
        raise InputError(f"{file!s}: no label is named {min(unknown)!r}")
    if not rows or not (times_s[-1] - times_s[0] >= _SHORTEST_S and (np.diff(times_s) >= 0).all()):
        raise InputError(f"{file!s}: needs {_SHORTEST_S} s or more of rows, in time order")
    with np.errstate(all="ignore"):
        arms = _in_hands(joints.reshape(len(rows), len(_SIDES), len(_JOINTS), 2))
    if not (np.isfinite(arms).all() and np.isfinite(times_s).all()):
        raise InputError(f"{file!s}: a number is not finite, or the shoulders are in one place")
    times_s -= times_s[0]
    runs: tuple[list[tuple[str, float, float]], ...] = ([], [])
    for label, group in groupby(range(len(rows)), labels.__getitem__):
        run = list(group)
        busier = int(np.ptp(arms[run, :, 2], axis=0).sum(axis=1).argmax())
        for side in {_IDLE: (), _OTHER: (0, 1)}.get(label, (busier,)):
            runs[side].append((label, times_s[run[0]], times_s[run[-1]]))
    for side, own in enumerate(runs):
        yield ArmTrack(times_s, arms[:, side, 1], arms[:, side, 2], own)


def _in_hands(joints: Floats) -> Floats:
    """Tracks are in fractions of an image whose shape is not recorded. A body's shape tells it."""

    def lengths(aspect: float) -> tuple[float, float]:
        ends = joints[:, 0, 0] - joints[:, [1, 0], [0, 1]].swapaxes(0, 1)
        shoulders, upper_arm = np.percentile(np.linalg.norm(ends * (aspect, 1), axis=2), 65, axis=1)
        return shoulders, upper_arm

    aspect = min(
        _ASPECTS, key=lambda a: abs(np.divide(*lengths(a)[::-1]) - _UPPER_ARM_IN_SHOULDERS)
    )
    hand = lengths(aspect)[0] / _SHOULDERS_IN_HANDS
    in_hands: Floats = (joints - joints[:, :, :1]) * (aspect, 1) / hand
    return in_hands
