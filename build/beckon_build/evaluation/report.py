"""The HTML report: one file, which loads nothing and runs no script."""

from beckon_build.evaluation import timeline
from beckon_build.evaluation.curve import curve_svg
from beckon_build.evaluation.rendering import render
from beckon_build.evaluation.results import IsolatedResults, Results
from beckon_build.evaluation.sweep_plot import sweep_svg

_UNFOLDED_STRIPS = 12
"""The worst video's timeline starts unfolded, and the next ones while they stay within this."""


def report_html(results: Results | IsolatedResults) -> str:
    if isinstance(results, IsolatedResults):
        return render("isolated.html", results=results)
    has_curve = len(results.curve) > 1 and results.overall.recall is not None
    timelines, strips_so_far = [], 0
    for video in sorted(results.videos, key=lambda video: -video.mistakes):
        strips = timeline.strips(video)
        strips_so_far += len(strips)
        is_open = bool(strips) and (
            strips_so_far <= _UNFOLDED_STRIPS or strips_so_far == len(strips)
        )
        timelines.append((video, timeline.overview(video), strips, is_open))
    return render(
        "report.html",
        results=results,
        curve=curve_svg(results.curve) if has_curve else None,
        sweep=sweep_svg(results.sweep) if results.sweep else None,
        timelines=timelines,
    )
