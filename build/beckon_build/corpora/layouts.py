"""Readers for the papers' data sets. All of them count frames from 1, and include both ends."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from natsort import natsorted

from beckon.sources.pictures import pictures_in
from beckon_backend.errors import InputError
from beckon_backend.geometry import Box
from beckon_build.corpora.corpus import Corpus, numbered_lines, read_class_names
from beckon_build.corpora.labels import Label, LabelledVideo
from beckon_build.sheet import plain_name, read_text

_FPS, _JESTER_FPS = 30.0, 12.0
_EGO_LABELS = "labels-final-revised1"
_EGO_SPLITS = {
    **dict.fromkeys((2, 9, 11, 14, 18, 19, 28, 31, 41, 47), "test"),
    **dict.fromkeys((1, 7, 12, 13, 24, 29, 33, 34, 35, 37), "val"),
}
_NV_LIST = "nvgesture_{}_correct_cvpr2016_v2.lst"
_JESTER_LISTS = {
    "train": ("trainlist01.txt", "trainlist.txt", "jester-v1-train.csv"),
    "val": ("vallist01.txt", "vallist.txt", "jester-v1-validation.csv"),
}
_JESTER_CLASSES = """
    Doing_other_things Drumming_Fingers No_gesture Pulling_Hand_In Pulling_Two_Fingers_In
    Pushing_Hand_Away Pushing_Two_Fingers_Away Rolling_Hand_Backward Rolling_Hand_Forward
    Shaking_Hand Sliding_Two_Fingers_Down Sliding_Two_Fingers_Left Sliding_Two_Fingers_Right
    Sliding_Two_Fingers_Up Stop_Sign Swiping_Down Swiping_Left Swiping_Right Swiping_Up Thumb_Down
    Thumb_Up Turning_Hand_Clockwise Turning_Hand_Counterclockwise Zooming_In_With_Full_Hand
    Zooming_In_With_Two_Fingers Zooming_Out_With_Full_Hand Zooming_Out_With_Two_Fingers
"""
_IPN_CLASSES = ["B0A", "B0B", *(f"G{number:02}" for number in range(1, 12))]
_LD_CLASSES = "palm fist thumb_up shift_right downward upward left right pinch click"
_LD_SHORTEST_FRAMES = 4


@dataclass(frozen=True)
class Layout:
    """It is known by any of its `markers`, which are files or folders."""

    markers: Sequence[str]
    read: Callable[[Path], Corpus]

    def marker_in(self, root: Path) -> Path | None:
        return _found(root, *self.markers) if root.is_dir() else None


def _found(root: Path, *names: str) -> Path | None:
    """In the root or a folder of it: archives unpack so, and the authors keep their lists so."""
    folders = [root, *sorted(path for path in root.iterdir() if not path.name.isdigit())]
    paths = (folder / name for name in names for folder in folders)
    return next((path for path in paths if path.exists()), None)


def _needed(root: Path, *names: str) -> Path:
    if (path := _found(root, *names)) is None:
        raise InputError(f"{root}: has no {' or '.join(names)}")
    return path


@contextmanager
def _reading(path: Path, number: int, form: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError) as error:
        raise InputError(f"{path}, line {number}: is not {form}") from error


def _label(names: Sequence[str], index: int, first: str, last: str, line: int) -> Label:
    if index < 0 or not 0 <= int(first) <= int(last):
        raise ValueError
    return Label(max(int(first) - 1, 0) / _FPS, int(last) / _FPS, names[index], line)


def _names(root: Path, count: int) -> list[str]:
    """From the authors' list if it is there. The data set itself has only numbers."""
    listed = _found(root, "classIndAllbutNone.txt", "classIndAll.txt")
    names = read_class_names(listed)[:count] if listed else [str(i + 1) for i in range(count)]
    if len(names) < count:
        raise InputError(f"{listed}: has {len(names)} names, but the data set has {count} classes")
    return names


def _video(root: Path, path: Path, depth: Path | None, split: str, line: int) -> LabelledVideo:
    depth = depth if depth and depth.exists() else None
    return LabelledVideo(path.relative_to(root).as_posix(), path, line, [], depth, split)


def _egogesture(root: Path) -> Corpus:
    names, videos = _names(root, 83), []
    files = natsorted(_needed(root, _EGO_LABELS).glob("[sS]ubject*/Scene*/Group*.csv"))
    if not files:
        raise InputError(
            f"{root}: its {_EGO_LABELS} has no subject01/Scene1/Group1.csv or the like"
        )
    frames = _needed(root, f"{files[0].parts[-3].title()}/{files[0].parts[-2]}/Color").parents[2]
    for file in files:
        subject, group = file.parts[-3].title(), file.stem.removeprefix("Group")
        scene = frames / subject / file.parts[-2]
        split = _EGO_SPLITS.get(int(re.sub(r"\D", "", subject) or 0), "train")
        video = _video(root, scene / f"Color/rgb{group}", scene / f"Depth/depth{group}", split, 1)
        for number, line in numbered_lines(file):
            with _reading(file, number, "a class from 1 to 83, a first frame and a last"):
                if line.strip(", "):
                    index, first, last = line.split(",")[:3]
                    video.labels.append(_label(names, int(index) - 1, first, last, number))
        video.labels.sort()
        videos.append(video)
    # The paper's test figures come from training on both of the other splits.
    return Corpus("egogesture", names, videos, trains_on=("train", "val"))


def _nvgesture(root: Path) -> Corpus:
    names, videos, frames = _names(root, 25), [], _needed(root, "Video_data").parent

    def recording(folder: Path, name: str) -> Path:
        extracted = folder / f"{name}_all"
        return extracted if extracted.is_dir() else folder / f"{name}.avi"

    for split in ("train", "test"):
        file = _needed(root, _NV_LIST.format(split))
        for number, line in numbered_lines(file):
            with _reading(file, number, "path:, color: with two frames, and label: from 1 to 25"):
                fields = {key: rest for key, *rest in (word.split(":") for word in line.split())}
                folder, (colour, first, last) = frames / fields["path"][0], fields["color"]
                depth = recording(folder, fields["depth"][0]) if "depth" in fields else None
                videos.append(_video(root, recording(folder, colour), depth, split, number))
                videos[-1].labels = [
                    _label(names, int(fields["label"][0]) - 1, first, last, number)
                ]
    return Corpus("nvgesture", names, videos)


def _jester(root: Path) -> Corpus:
    names, videos, frames = _JESTER_CLASSES.split(), [], None
    by_key = {plain_name(name): name for name in names}
    by_key |= {str(number): name for number, name in enumerate(names, 1)}
    for split, lists in _JESTER_LISTS.items():
        file = _needed(root, *lists)
        for number, line in numbered_lines(file):
            with _reading(file, number, "a clip's number and one of Jester's 27 classes"):
                clip, key = re.split(r"[;\s]", line, maxsplit=1)
                name = by_key[plain_name(key)]
            frames = frames or _needed(root, clip).parent
            videos.append(video := _video(root, frames / clip, None, split, number))
            count = len(pictures_in(video.path)) if video.path.is_dir() else 0
            video.labels = [Label(0, count / _JESTER_FPS, name, number)]
    return Corpus("jester", names, videos, _JESTER_FPS)


def _ipn(root: Path) -> Corpus:
    videos, frames = dict[str, LabelledVideo](), _needed(root, "frames")
    for split in ("train", "test"):
        file = _needed(root, f"Annot_{split.title()}List.txt")
        for number, line in numbered_lines(file):
            if line.startswith("video,"):
                continue
            with _reading(file, number, "a video, a name, a class from 1 to 14 and two frames"):
                name, _, index, first, last = map(str.strip, line.split(",")[:5])
                video = videos.setdefault(name, _video(root, frames / name, None, split, number))
                if int(index) != 1:  # which is no gesture
                    video.labels.append(_label(_IPN_CLASSES, int(index) - 2, first, last, number))
                    video.labels.sort()
    return Corpus("ipn", _IPN_CLASSES, list(videos.values()))


def _ld_congr(root: Path) -> Corpus:
    names, videos, frames = _LD_CLASSES.split(), [], _needed(root, "frames")
    regions = _crop_regions(_found(root, "expand_crop_regions.json"))
    for split in ("train", "test"):
        file = _needed(root, f"{split}_labels.txt")
        for number, line in numbered_lines(file):
            name, *gestures = filter(None, map(str.strip, line.split(",")))
            colour, depth = (frames / f"{name}_{kind}_all" for kind in ("color", "depth"))
            videos.append(video := _video(root, colour, depth, split, number))
            video.subset = "4m" if re.search(r"_[lr]3_", name) else "nearer"
            boxes = regions.get(_region_key(name), {})
            with _reading(
                file, number, "a video, then two frames and a class from 0 to 9 for each"
            ):
                for first, last, index in map(str.split, gestures):
                    label = _label(names, int(index), first, last, number)
                    if int(last) - int(first) + 1 >= _LD_SHORTEST_FRAMES:
                        video.labels.append(replace(label, box=boxes.get(int(first))))
            video.labels.sort()
    return Corpus("ld-congr", names, videos)


def _region_key(name: str) -> str:
    return name.replace("/", "_").removesuffix("_color_all")


def _crop_regions(path: Path | None) -> dict[str, dict[int, Box]]:
    """A region is 5 by 4 hand boxes, about the hand. It is used whole: the hand moves within it."""
    try:
        videos = json.loads(read_text(path)) if path else {}
        regions = {
            _region_key(name): {int(first): Box(*map(float, box)) for first, box in own.items()}
            for name, own in videos.items()
        }
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: is not JSON of video, first frame and four edges") from error
    return {
        name: {first: box for first, box in own.items() if box.width > 0 < box.height}
        for name, own in regions.items()
    }


LAYOUTS = {
    "egogesture": Layout([_EGO_LABELS], _egogesture),
    "nvgesture": Layout([_NV_LIST.format("train")], _nvgesture),
    "ipn": Layout(["Annot_TrainList.txt"], _ipn),
    "ld-congr": Layout(["train_labels.txt"], _ld_congr),
    "jester": Layout(_JESTER_LISTS["train"], _jester),
}
