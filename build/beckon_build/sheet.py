"""Finds the header and the rows of a CSV file, as a spreadsheet or a person saved it."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources.abc import Traversable
from itertools import islice
from pathlib import Path

from beckon_backend.errors import InputError

Headings = Mapping[str, Sequence[str]]
"""What each column may be called. If a header has several of these, the first listed wins."""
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


def read_sheet(path: Traversable, headings_of: Headings, required: Sequence[str]) -> Sheet:
    text = read_text(path)
    delimiter, header_line, header = _find_header(path, text, headings_of)
    columns = _columns(header, headings_of)
    if missing := [name for name in required if name not in columns]:
        raise InputError(
            f"{path!s}, line {header_line}: the header has no {' or '.join(missing)} column; "
            f"it must name {', '.join(required)}"
        )
    headings = [plain_name(cell) for cell in header]
    for index in columns.values():
        if headings.count(headings[index]) > 1:
            raise InputError(
                f"{path!s}, line {header_line}: two columns are named {header[index]!r}"
            )
    rows = []
    for line, cells in _records(text, delimiter):
        if any(_END_MARK in cell for cell in cells):
            raise InputError(f"{path!s}, line {line}: a quotation mark is never closed")
        known = dict.fromkeys(headings_of, "")
        known |= {name: cells[index] for name, index in columns.items() if index < len(cells)}
        is_header = line <= header_line or cells == header  # joined files repeat theirs
        if any(known.values()) and not is_header:
            rows.append(Row(line, known, [cell for cell in cells[len(header) :] if cell]))
    return Sheet(delimiter, rows)


def write_sheet(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """The file appears whole or not at all."""
    partial = path.with_suffix(".partial")
    with partial.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    partial.replace(path)


def read_text(path: Traversable) -> str:
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))  # UTF-8 or UTF-16, with or without a BOM
    except OSError as error:
        raise InputError(f"{path!s}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f'{path!s}, line {line}: is not UTF-8 text; save it as "CSV UTF-8"'
        ) from error
    if _END_MARK in text:
        raise InputError(f'{path!s}: is not text; save it as "CSV UTF-8"')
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


def _find_header(path: Traversable, text: str, headings_of: Headings) -> tuple[str, int, list[str]]:
    """The delimiter and the row that give the most known columns. A title may stand above it."""
    candidates = [
        (delimiter, line, cells)
        for delimiter in _DELIMITERS
        for line, cells in islice(_records(text, delimiter), _HEADER_WITHIN_ROWS)
    ]
    if not candidates:
        raise InputError(f"{path!s}: is empty")
    return max(candidates, key=lambda candidate: len(_columns(candidate[2], headings_of)))


def _columns(header: list[str], headings_of: Headings) -> dict[str, int]:
    headings = [plain_name(cell) for cell in header]
    return {
        column: headings.index(name)
        for column, names in headings_of.items()
        for name in reversed(names)
        if name in headings
    }
