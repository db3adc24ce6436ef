"""`beckon teach`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from beckon.cli import options
from beckon.cli.output import printable, results, telling
from beckon_backend.contract import NO_GESTURE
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
    ],
    out: Annotated[
        Path,
        typer.Option(metavar="PACK", help="A new or an empty folder, or a taught pack to replace."),
    ],
    pack: Annotated[
        str, typer.Option(metavar="FOLDER", help="Add to this pack rather than to the shipped one.")
    ] = DEFAULT_PACK,
    held: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="This gesture is a held pose.")
    ] = None,
    moving: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="This gesture moves.")
    ] = None,
    rotate: options.Rotate = 0,
    mirror: options.Mirror = False,
) -> None:
    """Make a pack that knows new gestures, from a few clips or photos of each."""
    from beckon_build.teaching import course

    settings = options.settings_of(rotation=rotate, mirror=mirror)
    with telling() as tell:
        report = course.teach(
            folder, out, pack, held=held or (), moving=moving or (), settings=settings, tell=tell
        )
    show_report(report)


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
