"""A folder of examples, as people make it: which gesture each file shows."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from natsort import natsorted, ns

from beckon_backend.contract import NO_GESTURE
from beckon_backend.errors import InputError
from beckon_backend.pack import MANIFEST_FILE
from beckon_build.sheet import plain_name

_SYSTEM_NAMES = {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "@eadir"}
_SYSTEM_NAMES |= {"$recycle.bin", "system volume information", "lost+found"}
_SIDECARS = (".aae", ".xmp", ".thm", ".lrv", ".lnk", ".tmp", ":zone.identifier")
_LAYOUT = "put each gesture's clips or photos in a subfolder that has its name"


class Entry(NamedTuple):
    """`name` is its path within the folder, as the report shows it."""

    path: Path
    name: str


def name_of(text: str) -> str:
    """macOS stores an accent apart from its letter, and a name on Linux need not be text."""
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode()).strip()


def label_for(name: str, known: Sequence[str]) -> str:
    """The gesture that a name means: a known one, however it is spelt, or else itself.

    >>> label_for("Thumb Up", ["thumb_up"]), label_for("Café!", ["thumb_up"])
    ('thumb_up', 'Café!')
    """
    name = name_of(name)
    alike = (label for label in (*known, NO_GESTURE) if _key(label) == _key(name))
    return next(alike, name)


def _key(name: str) -> str:
    """Any symbol is kept, since `zoom +` is not `zoom -`."""
    is_plain = all(c.isalnum() or c in " _-" for c in name) and name[-1:].isalnum()
    return plain_name(name) if is_plain else name.casefold()


def read_folder(folder: Path, known: Sequence[str]) -> tuple[dict[str, list[Entry]], list[Entry]]:
    """Each gesture's files, and those that lie in no subfolder."""
    if not folder.is_dir():
        cause = f"is not a folder; {_LAYOUT}" if folder.exists() else "no such folder"
        raise InputError(f"{folder}: {cause}")
    gestures, loose = dict[str, list[Entry]](), []
    for path in _children(folder):
        if not path.is_dir():
            loose.append(Entry(path, name_of(path.name)))
        elif not (label := label_for(path.name, [*known, *gestures])).isprintable() or not label:
            raise InputError(f"{folder}: {path.name!r} cannot be a gesture's name")
        else:
            files = _files(path, {folder.resolve()})
            gestures.setdefault(label, []).extend(
                Entry(file, name_of(file.relative_to(folder).as_posix())) for file in files
            )
    if not gestures:
        raise InputError(f"{folder}: has no subfolders; {_LAYOUT}")
    return gestures, loose


def _children(folder: Path) -> list[Path]:
    """Without what systems and cameras leave about, or a pack that an earlier run wrote here."""
    return [
        path
        for path in natsorted(folder.iterdir(), key=lambda path: name_of(path.name), alg=ns.IC)
        if not (name := path.name.casefold()).startswith((".", "~$"))
        and not (name in _SYSTEM_NAMES or name.endswith(_SIDECARS))
        and not os.path.isfile(path / MANIFEST_FILE)
    ]


def _files(folder: Path, above: set[Path]) -> Iterator[Path]:
    """`above` guards against a link that leads back."""
    if (real := folder.resolve()) not in above:
        for path in _children(folder):
            yield from _files(path, above | {real}) if path.is_dir() else [path]
