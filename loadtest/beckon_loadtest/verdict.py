"""What a load test comes to: a table, a plot, and whether it passed."""

import json
import math
from pathlib import Path
from typing import Any

from beckon_loadtest.tally import PROMPT_MS, PROMPT_SHARE, History, Level, Tally

_RECOVERS_WITHIN_S = 5
_COUNTS = ("shed", "unanswered", "found", "missed", "unexpected")
_COLUMNS = ("cameras", "frames", "median_ms", "p99_ms", "worst_ms", "prompt_share", *_COUNTS)


def has_passed(history: History, shape: str | None) -> bool:
    """A ramp and a spike are meant to go too far."""
    levels, recovery_s = history.levels(), history.recovery_s()
    if shape == "ramp":
        return history.capacity() > 0
    if shape == "spike":
        return recovery_s is not None and recovery_s <= _RECOVERS_WITHIN_S
    return bool(levels) and all(level.tally.keeps_up for level in levels)


def summary(history: History, shape: str | None) -> str:
    rows = [_row(level) for level in history.levels()]
    table = [_COLUMNS, *([str(row[name]) for name in _COLUMNS] for row in rows)]
    lines = [
        "  ".join(cell.rjust(max(len(name), 6)) for cell, name in zip(cells, _COLUMNS, strict=True))
        for cells in table
    ]
    rule = f"{PROMPT_SHARE:.0%} of frames answered within {PROMPT_MS} ms and no gesture missed"
    if not rows:
        return "No number of cameras lasted long enough to be judged."
    if shape != "spike":
        least = "at least " if all(row["keeps_up"] for row in rows) else ""
        lines.append(f"Capacity: {least}{history.capacity()} cameras, with {rule}.")
    if not any(row["found"] or row["missed"] for row in rows):
        lines.append("No gesture was due, so only the delay was tested.")
    if (recovery_s := history.recovery_s()) is not None:
        low, high = max(rows, key=lambda row: row["cameras"])["shed_share_by_camera"]
        after = (
            "it did not recover" if math.isinf(recovery_s) else f"it recovered in {recovery_s} s"
        )
        lines.append(
            f"At the peak each camera lost {low:.0%} to {high:.0%} of its frames; {after}."
        )
    return "\n".join(lines)


def write_report(history: History, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    recovery_s = history.recovery_s()
    results = {
        "format": 1,
        "capacity": history.capacity(),
        "recovery_s": None if recovery_s == math.inf else recovery_s,
        "levels": [_row(level) for level in history.levels()],
    }
    (folder / "results.json").write_text(json.dumps(results, indent=2) + "\n", "utf-8")
    _plot(history, folder / "delay.png")


def _row(level: Level) -> dict[str, Any]:
    tally, shares = level.tally, level.tally.shed_shares() or [0.0]
    return {
        "cameras": level.cameras,
        "seconds": len(level.seconds),
        "frames": tally.frames,
        "median_ms": tally.delay_ms(0.5),
        "p99_ms": tally.delay_ms(PROMPT_SHARE),
        "worst_ms": tally.delay_ms(1),
        "prompt_share": math.floor(tally.prompt_share * 1e4) / 1e4,
        **{own: tally.counts[own] for own in _COUNTS},
        "shed_share_by_camera": [round(min(shares), 3), round(max(shares), 3)],
        "keeps_up": tally.keeps_up,
    }


def _plot(history: History, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure((11, 4), 100, layout="constrained")
    by_cameras, by_time = figure.subplots(1, 2, sharey=True)
    levels = sorted(history.levels(), key=lambda level: level.cameras)
    seconds = sorted(second for second, cameras in history.cameras.items() if cameras)
    for share, label in ((PROMPT_SHARE, "99th percentile"), (0.5, "median")):
        delays = _delays([level.tally for level in levels], share)
        by_cameras.plot([level.cameras for level in levels], delays, "o-", label=label)
        delays = _delays([history.tallies[second] for second in seconds], share)
        by_time.plot([second - seconds[0] for second in seconds], delays)
    for axes in (by_cameras, by_time):
        axes.axhline(PROMPT_MS, color="grey", linestyle="--", linewidth=1, label=f"{PROMPT_MS} ms")
        axes.set_yscale("log")
        axes.set_yticks(ticks := [10, 20, 50, 100, 200, 500, 1000, 2000], map(str, ticks))
        axes.minorticks_off()
    if capacity := history.capacity():
        by_cameras.axvline(capacity, color="green", linewidth=1, label=f"capacity: {capacity}")
    by_cameras.set(xlabel="Cameras", ylabel="Delay from when a frame was due, ms")
    by_cameras.legend(loc="upper left")
    by_time.set(xlabel="Seconds")
    load = by_time.twinx()
    counts = [history.cameras[second] for second in seconds]
    load.fill_between(
        [own - seconds[0] for own in seconds], counts, step="post", alpha=0.1, color="k"
    )
    load.set(ylabel="Cameras (shaded)", ylim=(0, None))
    for axis in (by_cameras.xaxis, load.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    figure.savefig(path)


def _delays(tallies: list[Tally], share: float) -> list[float]:
    return [tally.delay_ms(share) or math.nan for tally in tallies]
