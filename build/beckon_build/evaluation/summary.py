"""The results in short, for a terminal."""

from collections.abc import Mapping

from rich import box
from rich.table import Column, Table

from beckon_build.evaluation.numerals import clock_text
from beckon_build.evaluation.rendering import counted, median_delay, percent, rate
from beckon_build.evaluation.results import Counts, Results


def summary_tables(results: Results) -> list[Table]:
    overall = results.overall
    seen = {name: row for name, row in results.by_class.items() if row.labels or row.events}
    classes = _table("gesture", seen)
    classes.add_section()
    classes.add_row("all", *_cells(overall))
    classes.title = (
        f"{counted(len(results.videos), 'video')}, {clock_text(results.duration_s)} in all, "
        f"at sensitivity {results.settings.sensitivity:g}"
    )
    classes.caption = (
        f"Levenshtein {percent(overall.levenshtein_accuracy)}, "
        f"mean Jaccard {percent(overall.mean_jaccard)}, "
        f"frame-wise {percent(overall.frame_accuracy)}"
    )
    curve = _table("sensitivity", {f"{point.sensitivity:g}": point for point in results.curve})
    return [classes, curve] if len(results.curve) > 1 else [classes]


def _table(heading: str, rows: Mapping[str, Counts]) -> Table:
    names = ("found", "recall", "precision", "false", "an hour", "95% max", "delay")
    numbers = (Column(name, justify="right") for name in names)
    table = Table(heading, *numbers, box=box.SIMPLE, pad_edge=False, collapse_padding=True)
    for name, row in rows.items():
        table.add_row(name, *_cells(row))
    return table


def _cells(row: Counts) -> list[str]:
    return [
        f"{row.found}/{row.labels}",
        percent(row.recall),
        percent(row.precision),
        str(row.false_events),
        rate(row.false_per_hour),
        rate(row.false_per_hour_upper_95),
        median_delay(row.delay_from_start_s),
    ]
