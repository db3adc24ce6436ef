"""Errors, divided by who must act."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ValidationError


class BeckonError(Exception):
    """The root of every error that Beckon raises on purpose. Its text is one line."""


class InputError(BeckonError):
    """A source, setting, pack or data set is wrong: the user must mend it."""


class FaultsError(InputError):
    """All that is wrong with a file, a line each, so that one edit can mend it."""

    def __init__(self, faults: Sequence[str]) -> None:
        more = f" (and {len(faults) - 1} more)" if faults[1:] else ""
        super().__init__(f"{faults[0]}{more}")
        self.faults = list(faults)


class ServerError(BeckonError):
    """The server cannot be started or reached, or has failed: its operator must act."""


class ServerFullError(ServerError):
    """The server already has as many cameras as it admits."""


def check_vacant(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: already exists; name a new or an empty folder")


def describe(error: ValidationError) -> str:
    """Each fault as `place: cause`, on one line."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"]]))
        for fault in error.errors()
    )


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Gives a place to write in, whose contents reach the vacant `folder` only if all goes well."""
    check_vacant(folder)
    folder = folder.resolve()
    home = folder if folder.exists() else folder.parent  # one that exists may be a mount
    home.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=home, prefix=".beckon_") as partial:
        yield Path(partial)
        folder.mkdir(exist_ok=True)
        for entry in Path(partial).iterdir():
            entry.replace(folder / entry.name)
