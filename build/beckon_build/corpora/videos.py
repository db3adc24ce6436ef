"""Finds the videos that a label file names, and how long they are."""

import difflib
import os
import re
import unicodedata
from collections import defaultdict
from contextlib import closing
from pathlib import Path, PureWindowsPath

from beckon.sources import Source
from beckon_backend.errors import InputError

_VIDEO_SUFFIX = re.compile(
    r"\.(h?26[45]|3gp|asf|avi|flv|gif|hevc|m?2?ts|m4v|mjpe?g|mkv|mov|mp4|mpe?g|ogv|webm|wmv|y4m)"
)
"""What a name with no extension may stand for, which keeps subtitles and thumbnails out."""


class VideoFinder:
    """Reads paths as Windows and macOS do, in any case. It lists each folder once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def find(self, written: str) -> Path:
        parts = Path(written.replace("\\", "/")).parts
        path = self._root
        for part in parts[:-1]:
            folders = [entry for entry in self._named(path, part) if entry.is_dir()]
            path = folders[0] if len(folders) == 1 else path / part
        found = self._named(path, parts[-1]) if parts else []
        if len(found) > 1:
            names = " or ".join(entry.name for entry in found)
            raise InputError(f"the video {written!r} could be {names}; write its name in full")
        if not found:
            hint = self._hint(path, written)
            raise InputError(f"there is no video {written!r} in {self._root.absolute()}{hint}")
        return found[0]

    def name_of(self, path: Path) -> str:
        """What results call it. It keeps its folders, so that two of one stem stay apart."""
        shown = path.relative_to(self._root) if path.is_relative_to(self._root) else path
        return shown.as_posix().encode(errors="replace").decode()

    def _named(self, folder: Path, name: str) -> list[Path]:
        if os.path.isfile(folder / name):
            return [folder / name]
        alike = self._listing(folder).get(_folded(name), [])
        exact = [entry for entry in alike if name in (entry.name, entry.stem)]
        return exact or alike or ([folder / name] if os.path.isdir(folder / name) else [])

    def _listing(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self._listings:
            listing = self._listings[folder] = defaultdict(list)
            for entry in sorted(folder.iterdir()) if os.path.isdir(folder) else ():
                listing[_folded(entry.name)].append(entry)
                if _VIDEO_SUFFIX.fullmatch(entry.suffix.lower()):
                    listing[_folded(entry.stem)].append(entry)
        return self._listings[folder]

    def _hint(self, folder: Path, written: str) -> str:
        path, listing = PureWindowsPath(written), self._listing(folder)
        if path.drive and not os.path.isdir(folder):
            return "; it is a path on another computer, so make it relative"
        close = difflib.get_close_matches(_folded(path.name), listing, 1, cutoff=0.75)
        return f"; did you mean {listing[close[0]][0].name!r}?" if close else ""


def declared_length_s(source: Source) -> float | None:
    """What its header says. Opening it also shows whether it is a video at all."""
    footage = source.open()
    with closing(footage.packets):
        return footage.duration_s


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
