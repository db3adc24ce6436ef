"""The results in short, for a terminal."""

from collections import defaultdict
from collections.abc import Mapping

from rich import box
from rich.table import Column, Table

from beckon_build.corpora.numerals import clock_text
from beckon_build.evaluation.rendering import counted, median_delay, percent, rate, seconds
from beckon_build.evaluation.results import Counts, IsolatedResults, Results, Sweep


def summary_tables(results: Results | IsolatedResults) -> list[Table]:
    if isinstance(results, IsolatedResults):
        return [_isolated_table(results)]
    overall = results.overall
    seen = {name: row for name, row in results.by_class.items() if row.labels or row.events}
    classes = _table("gesture", seen)
    classes.add_section()
    classes.add_row("all", *_cells(overall))
    for name, row in results.by_subset.items():
        classes.add_row(f"subset {name}", *_cells(row))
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
    tables = [classes, curve] if len(results.curve) > 1 else [classes]
    return tables + (_sweep_tables(results.sweep) if results.sweep else [])


def _isolated_table(results: IsolatedResults) -> Table:
    table = _empty("gesture", "right", "accuracy")
    table.title = counted(results.overall.clips, "isolated clip")
    subsets = {f"subset {name}": row for name, row in results.by_subset.items()}
    for rows in (results.by_class, {"all": results.overall} | subsets):
        for name, row in rows.items():
            table.add_row(name, f"{row.right}/{row.clips}", percent(row.accuracy))
        table.add_section()
    return table


def _sweep_tables(sweep: Sweep) -> list[Table]:
    thresholds = _empty("early", "weighted", "earlier by", "uniform", "earlier by")
    filters = _empty("filter", "Levenshtein", "earlier by")
    for table, points, key in (
        (thresholds, sweep.thresholds, "early"),
        (filters, sweep.filters, "filter"),
    ):
        rows = defaultdict[str, list[str]](list)
        for point in points:
            cells = percent(point.levenshtein_accuracy), seconds(point.earliness_s)
            rows[str(getattr(point, key))] += cells
        for name, row in rows.items():
            table.add_row(name, *row)
    thresholds.title = "Levenshtein accuracy at each early threshold"
    return [thresholds, filters]


def _empty(heading: str, *names: str) -> Table:
    numbers = (Column(name, justify="right") for name in names)
    return Table(heading, *numbers, box=box.SIMPLE, pad_edge=False, collapse_padding=True)


def _table(heading: str, rows: Mapping[str, Counts]) -> Table:
    table = _empty(heading, "found", "recall", "precision", "false", "an hour", "95% max", "delay")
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
