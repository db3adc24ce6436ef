"""The joints of the hands in the photos, as a teacher marks them. They are model-labelled."""

import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import cv2
import numpy as np

from beckon_backend.errors import InputError
from beckon_backend.geometry import Box
from beckon_backend.picture import Floats, Pixels
from beckon_build.compose import View
from beckon_build.dataset import Crop, Dataset, Marked, crop_pixels, scene_pixels

_SIDE_PX, _HAND_PX = 192, 88
_LEAST_OVERLAP = 0.4


def hands_of(dataset: Dataset) -> list[Marked]:
    return [*dataset.crops, *((s, hand.box) for s in dataset.scenes for hand in s.hands)]


def mark_joints(teacher: Path, hands: Sequence[Marked]) -> Floats:
    """For each hand, its joints in its own picture's pixels, or NaN.

    `teacher` is the Python of an environment that has MediaPipe.
    """
    script = Path(__file__).with_name("joint_teacher.py")
    with TemporaryFile() as answers, TemporaryFile("w+") as complaints:
        command = [str(teacher), "-P", str(script), str(_SIDE_PX)]
        child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=answers, stderr=complaints)
        with suppress(BrokenPipeError), child:
            assert child.stdin
            child.stdin.writelines(portrait.tobytes() for portrait in _portraits(hands))
        answers.seek(0)
        complaints.seek(0)
        if child.wait():
            raise InputError(f"{teacher}: could not mark joints: {complaints.readlines()[-1:]}")
        found = np.frombuffer(answers.read(), np.float32).reshape(len(hands), -1, 3)
    return np.array(list(map(_in_own_picture, map(_box_of, hands), found)), np.float32)


def _box_of(hand: Marked) -> Box:
    return Box(0, 0, *crop_pixels(hand)[0].shape[1::-1]) if isinstance(hand, Crop) else hand[1]


def _portraits(hands: Sequence[Marked]) -> Iterator[Pixels]:
    for hand in hands:
        pyramid = crop_pixels(hand) if isinstance(hand, Crop) else scene_pixels(hand[0])
        box = _box_of(hand)
        view = View(box.centre, (_SIDE_PX / 2, _SIDE_PX / 2), _HAND_PX / box.size)
        yield cv2.cvtColor(view.render(pyramid, (_SIDE_PX, _SIDE_PX)), cv2.COLOR_BGR2RGB)


def _in_own_picture(box: Box, joints: Floats) -> Floats:
    """Joints that do not fill the hand's box are another hand's, or a bad guess."""
    placed: Floats = (joints - (_SIDE_PX / 2, _SIDE_PX / 2, 0)) * box.size / _HAND_PX
    placed[:, :2] += box.centre
    span = Box(*placed[:, :2].min(axis=0).tolist(), *placed[:, :2].max(axis=0).tolist())
    return placed if span.iou(box) > _LEAST_OVERLAP else placed * np.nan
