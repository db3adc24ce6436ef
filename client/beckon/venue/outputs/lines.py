"""JSON Lines, in a file or on standard output."""

import os
import stat
import sys

from beckon.events import Event
from beckon.venue.outputs import Output, OutputError
from beckon.venue.outputs.entries import Lines
from beckon.venue.templates import message


class LinesOutput(Output):
    """The file is opened for each event, so that it can be rotated at any time."""

    def __init__(self, entry: Lines) -> None:
        self._entry, self.shown = entry, str(entry.path or "standard output")

    def check(self) -> str:
        if path := self._entry.path:
            nearest = next(own for own in (path, *path.parents) if own.exists())
            if nearest.is_dir() == (nearest == path) or not os.access(nearest, os.W_OK):
                raise OutputError("cannot be written")
        return "can be written"

    def send(self, event: Event) -> None:
        line = message(self._entry.message, event).rstrip("\n").encode() + b"\n"
        if (path := self._entry.path) is None:
            os.write(sys.stdout.fileno(), line)  # a thread that is stuck on a pipe holds no lock
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b", buffering=0) as file:
            found = os.fstat(file.fileno())
            if is_file := stat.S_ISREG(found.st_mode):
                file.seek(max(found.st_size - 1, 0))
                line = line if file.read(1) in (b"", b"\n") else b"\n" + line  # after a power cut
            if file.write(line) != len(line):
                raise OutputError("the disk is full")
            if is_file:
                os.fsync(file.fileno())
