"""`beckon teach`."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from beckon import recording
from beckon.cli import options
from beckon.cli.output import console, printable, results, telling
from beckon.sources import name_sources
from beckon_backend.contract import NO_GESTURE
from beckon_backend.errors import InputError
from beckon_backend.pack import DEFAULT_PACK

if TYPE_CHECKING:
    from beckon_build.teaching.report import Report, Result


def teach(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="FOLDER",
            help="Clips or photos in a subfolder for each gesture. `none` must not fire.",
        ),
    ] = Path("examples"),
    out: Annotated[
        Path | None,
        typer.Option(metavar="PACK", help="A new or an empty folder, or a taught pack to replace."),
    ] = None,
    pack: Annotated[
        str, typer.Option(metavar="FOLDER", help="Add to this pack rather than to the shipped one.")
    ] = DEFAULT_PACK,
    held: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="This gesture is a held pose.")
    ] = None,
    moving: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="This gesture moves.")
    ] = None,
    record: Annotated[
        str | None, typer.Option(metavar="NAME", help="First film examples of this, into FOLDER.")
    ] = None,
    camera: Annotated[str, typer.Option(help="What films them: webcam:N, or a URL.")] = "webcam",
    takes: Annotated[int, typer.Option(min=1, max=100, help="How many to film.")] = 10,
    seconds: Annotated[float, typer.Option(min=1, max=60, help="How long each lasts.")] = 3,
    rotate: options.Rotate = 0,
    mirror: options.Mirror = False,
) -> None:
    """Make a pack that knows new gestures, from a few clips or photos of each."""
    from beckon_build.teaching import course

    settings = options.settings_of(rotation=rotate, mirror=mirror)
    if record is not None:
        _record(record, folder, camera, takes, seconds)
    if out is None:
        if record is None:
            raise InputError("name the pack to write with --out, or film examples with --record")
        console.print("Film any other gestures, then run `beckon teach` with --out PACK.")
        return
    with telling() as tell:
        report = course.teach(
            folder, out, pack, held=held or (), moving=moving or (), settings=settings, tell=tell
        )
    show_report(report)


def _record(name: str, folder: Path, camera: str, takes: int, take_s: float) -> None:
    if not name.isprintable() or not re.fullmatch(r"[^./\\ ][^/\\]{0,63}", name):
        raise InputError(f"{name!r} cannot be a gesture's name, which is also a folder's")
    [source] = name_sources([camera])
    if not source.is_live:
        raise InputError("--camera is a webcam or a camera's URL; put files straight in the folder")

    def cue(take: int, left_s: int) -> None:
        words = f"\anow: {name}" if left_s == 0 else f"{left_s}..."
        print(f"Take {take} of {takes}: {words}", file=sys.stderr, flush=True)

    console.print("Begin each take with the hand lowered, and vary how you stand.")
    for path in recording.record(source, folder / name, takes, take_s, cue):
        console.print(f"Saved {printable(str(path))}")


def show_report(report: "Report") -> None:
    if report.results:
        table = Table(
            "Gesture", "Kind", "Examples", "Recall", "Taken for", box=None, pad_edge=False
        )
        for column in table.columns:
            column.overflow = "fold"
        for result in report.results:
            table.add_row(*_cells(result))
        results.print(table)
        _say("Recall is cross-validated: each example was tried on a fit that had not seen it.")
    if hushing := report.hushing:
        files = f"{hushing.files} file{'s' * (hushing.files > 1)}"
        _say(f"{NO_GESTURE}: events in its {files}: {hushing.before} before, {hushing.after} now.")
    for heading, lines in (
        ("Not used:", [f"{name}: {reason}" for name, reason in report.skipped]),
        ("Take note:", report.warnings),
    ):
        if lines:
            _say("", heading, *(f"  {line}" for line in lines))
    _say("", f"Wrote the pack {report.pack}", f"See what it learnt from in {report.contact_sheet}")


def _cells(result: "Result") -> list[str]:
    from beckon_build.teaching.report import KINDS

    tried = result.verdicts.total()
    recall = f"{result.recalled / tried:.0%} ({result.recalled}/{tried})" if tried else "unknown"
    mistakes = ", ".join(f"{name or 'nothing'} ({count})" for name, count in result.mistakes)
    return [result.label, KINDS[result.kind], str(result.examples), recall, mistakes]


def _say(*lines: str) -> None:
    for line in lines:
        results.print(printable(line), soft_wrap=True)
