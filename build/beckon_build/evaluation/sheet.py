"""Finds the header and the rows of a CSV file, as a spreadsheet or a person saved it."""

import csv
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from beckon_backend.errors import InputError

_HEADINGS = {
    "video": ("video", "file", "filename", "file_name", "clip"),
    "gesture": ("gesture", "label", "class"),
    "start": ("start", "start_s", "start_sec", "start_seconds", "start_time"),
    "end": ("end", "end_s", "end_sec", "end_seconds", "end_time"),
    "hand_px": ("hand_px",),
}
"""What each column may be called. If a header has several of these, the first listed wins."""
_REQUIRED = ("video", "gesture", "start", "end")
_DELIMITERS = ",;\t"
_HEADER_WITHIN_ROWS = 20
_END_MARK = "\0"


@dataclass(frozen=True)
class Row:
    """`cells` has every known column, stripped. `surplus` is what lies beyond the header."""

    line: int
    cells: dict[str, str]
    surplus: list[str]


@dataclass(frozen=True)
class Sheet:
    delimiter: str
    rows: list[Row]


def plain_name(text: str) -> str:
    """A name without the differences that people do not mean.

    >>> plain_name(" Thumb-Up "), plain_name("Start (s)")
    ('thumb_up', 'start_s')
    """
    return "_".join(re.findall(r"[^\W_]+", text.casefold()))


def read_sheet(path: Path) -> Sheet:
    text = _read_text(path)
    delimiter, header_line, header = _find_header(path, text)
    columns = _columns(header)
    if missing := [name for name in _REQUIRED if name not in columns]:
        raise InputError(
            f"{path}, line {header_line}: the header has no {' or '.join(missing)} column; "
            f"it must name {', '.join(_REQUIRED)}"
        )
    headings = [plain_name(cell) for cell in header]
    for index in columns.values():
        if headings.count(headings[index]) > 1:
            raise InputError(f"{path}, line {header_line}: two columns are named {header[index]!r}")
    rows = []
    for line, cells in _records(text, delimiter):
        if any(_END_MARK in cell for cell in cells):
            raise InputError(f"{path}, line {line}: a quotation mark is never closed")
        known = dict.fromkeys(_HEADINGS, "")
        known |= {name: cells[index] for name, index in columns.items() if index < len(cells)}
        is_header = line <= header_line or cells == header  # joined files repeat theirs
        if any(known.values()) and not is_header:
            rows.append(Row(line, known, [cell for cell in cells[len(header) :] if cell]))
    return Sheet(delimiter, rows)


def _read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))  # UTF-8 or UTF-16, with or without a BOM
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f'{path}, line {line}: is not UTF-8 text; save it as "CSV UTF-8"'
        ) from error
    if _END_MARK in text:
        raise InputError(f'{path}: is not text; save it as "CSV UTF-8"')
    return text


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that has anything in it, with the line on which it begins.

    An open quote swallows the rest of the file, and then its row holds the end mark. The strict
    reader would notice that too, but it also refuses a space after a closing quote.
    """
    lines = io.StringIO(f"{text}\n{_END_MARK}", newline=None)
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            if any(cells) and record != [_END_MARK]:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:  # the swallowed text has outgrown the reader's limit
        yield line, [_END_MARK]


def _find_header(path: Path, text: str) -> tuple[str, int, list[str]]:
    """The delimiter and the row that give the most known columns. A title may stand above it."""
    candidates = [
        (delimiter, line, cells)
        for delimiter in _DELIMITERS
        for line, cells in islice(_records(text, delimiter), _HEADER_WITHIN_ROWS)
    ]
    if not candidates:
        raise InputError(f"{path}: is empty")
    return max(candidates, key=lambda candidate: len(_columns(candidate[2])))


def _columns(header: list[str]) -> dict[str, int]:
    headings = [plain_name(cell) for cell in header]
    return {
        column: headings.index(name)
        for column, names in _HEADINGS.items()
        for name in reversed(names)
        if name in headings
    }
