"""What every data set is, once it has been read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from beckon_backend.errors import InputError
from beckon_build.corpora.labels import LabelledVideo
from beckon_build.sheet import read_text


@dataclass(frozen=True)
class Corpus:
    """`classes` are in the data set's own order. `fps` is that of its folders of frames."""

    layout: str
    classes: list[str]
    videos: list[LabelledVideo]
    fps: float = 30.0
    trains_on: tuple[str, ...] = ("", "train")

    @property
    def for_training(self) -> list[LabelledVideo]:
        return [video for video in self.videos if video.split in self.trains_on]

    @property
    def for_testing(self) -> list[LabelledVideo]:
        """Its `test` split or, if it has none, its `val`."""
        split = "test" if any(video.split == "test" for video in self.videos) else "val"
        return [video for video in self.videos if video.split == split not in self.trains_on]

    def check_modality(self, modality: str) -> None:
        """A file of labels may name depth videos themselves, but a data set keeps them apart."""
        if modality == "rgbd" or (modality == "depth" and self.layout != "csv"):
            for video in (video for video in self.videos if video.depth is None):
                raise InputError(f"{video.path}: has no depth beside it")


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Those that are not blank."""
    lines = enumerate(map(str.strip, re.split(r"\r\n|\r|\n", read_text(path))), 1)
    return ((number, line) for number, line in lines if line)


def read_class_names(path: Path) -> list[str]:
    """One name a line, or the authors' `classInd` list, which has a number before each."""
    lines = [line for _, line in numbered_lines(path)]
    numbered = [found for line in lines if (found := re.fullmatch(r"([0-9]+)\s+(.+)", line))]
    numbers = [int(found[1]) for found in numbered]
    is_in_order = numbers in (list(range(len(lines))), list(range(1, len(lines) + 1)))
    # Otherwise `2 finger swipe` is a name. The authors' own have no spaces.
    if len(numbered) == len(lines) and (is_in_order or all(" " not in own[2] for own in numbered)):
        if numbers and sorted(numbers) != list(range(min(numbers), min(numbers) + len(lines))):
            raise InputError(f"{path}: its numbers skip or repeat")
        lines = [own[2] for own in sorted(numbered, key=lambda own: int(own[1]))]
    if not lines:
        raise InputError(f"{path}: is empty")
    if repeated := [name for name in lines if lines.count(name) > 1]:
        raise InputError(f"{path}: names {repeated[0]!r} twice")
    return lines
