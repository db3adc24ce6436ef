"""`beckon events`."""

import csv
import json
import sys
import time
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from beckon_backend.errors import InputError

if TYPE_CHECKING:
    from beckon.venue.journal import Record

_When = Annotated[
    str | None, typer.Option(metavar="AGE|TIME", help="As 2h, or 2027-03-01 18:00 in local time.")
]
_Names = Annotated[list[str] | None, typer.Option(metavar="NAME", help="It may be repeated.")]
_COLUMNS = ("at", "camera", "zone", "gesture", "confidence", "hand_px", "id", "outputs")


def events(
    file: Annotated[Path, typer.Argument(metavar="VENUE.yaml|JOURNAL")],
    since: _When = None,
    until: _When = None,
    camera: _Names = None,
    zone: _Names = None,
    gesture: _Names = None,
    undelivered: Annotated[
        bool, typer.Option("--undelivered", help="Only those that an output has not had.")
    ] = False,
    last: Annotated[
        int | None, typer.Option(min=1, max=2**31, help="Only the newest so many.")
    ] = None,
    shard: Annotated[int | None, typer.Option(min=0, help="That gateway's journal.")] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV for a spreadsheet.")] = False,
) -> None:
    """Print events from a venue's journal, oldest first, as JSON Lines."""
    from beckon.venue.journal import Query, is_journal, records
    from beckon.venue.reading import VenueFile
    from beckon.venue.schema import Journal

    if not is_journal(file):
        file = (
            VenueFile(file)
            .part("journal", Journal, "path")
            .path_for(file, "" if shard is None else str(shard))
        )
    times = (_moment_s(own) if own else None for own in (since, until))
    found = records(
        file,
        Query(next(times), next(times), camera or (), zone or (), gesture or (), undelivered, last),
    )
    if as_csv:
        _print_csv(found)
        return
    for event, fates in found:
        fields = event.model_dump(mode="json", exclude_none=True) | {"outputs": fates}
        print(json.dumps(fields, ensure_ascii=False))


def _moment_s(text: str) -> float:
    from beckon.venue.values import seconds

    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError:
        try:
            return time.time() - seconds(text)
        except ValueError:
            raise InputError(
                f"{text!r} is neither an age, as 2h, nor a time, as 2027-03-01 18:00"
            ) from None


def _print_csv(found: Iterable["Record"]) -> None:
    sys.stdout.write("\ufeff")  # or Excel would not take it for UTF-8
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for event, fates in found:
        at = event.at.isoformat(timespec="milliseconds") if event.at else ""
        outputs = "; ".join(f"{output}: {fate}" for output, fate in fates.items())
        names = map(_as_text, (event.camera, event.zone or "", event.gesture))
        size = round(event.box.size)
        writer.writerow([at, *names, event.confidence, size, event.id, _as_text(outputs)])


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins so."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
