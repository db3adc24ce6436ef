"""`beckon evaluate`."""

from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from beckon.aio import DEFAULT_SETTINGS
from beckon.cli import options, output
from beckon.cli.output import complain, console, run_to_end, telling
from beckon_backend.errors import InputError

if TYPE_CHECKING:
    from beckon_build.evaluation.replay import Advance


def evaluate(
    labels: Annotated[
        Path,
        typer.Argument(
            metavar="LABELS.csv|DATASET",
            help="Rows of video, gesture, start and end, or a data set's folder.",
        ),
    ],
    videos: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Where the videos' paths start, if not at the CSV."),
    ] = None,
    out: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Where to write results.json and report.html.")
    ] = Path("evaluation"),
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the results that are there.")
    ] = False,
    tolerance: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long after a label an event may find it.")
    ] = 0.5,
    sensitivity: Annotated[
        list[str] | None,
        typer.Option(
            metavar="0..1,...",
            help=f"{options.SENSITIVITY_HELP} Several give a curve, and details for the first.",
        ),
    ] = None,
    isolated: Annotated[
        bool, typer.Option("--isolated", help="Cut out each labelled gesture and classify it.")
    ] = False,
    sweep: Annotated[
        bool, typer.Option("--sweep", help="Try each early threshold, averaging and gate filter.")
    ] = False,
    split: Annotated[
        Literal["train", "val", "test", "all"] | None,
        typer.Option(help="The default is the held-out one, if there is one."),
    ] = None,
    subset: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only these videos, such as LD-ConGR's 4m.")
    ] = None,
    gestures: options.Gestures = None,
    server: options.Server = None,
    certs: options.Certs = None,
    engine: options.EngineLocalByDefault = None,
    pack: options.Pack = None,
    rotate: options.Rotate = 0,
    mirror: options.Mirror = False,
    fps: Annotated[
        float | None, typer.Option(help="The rate of a folder of frames: 30, or the data set's.")
    ] = None,
    depth_unit: options.DepthUnit = DEFAULT_SETTINGS.depth_unit_m,
) -> None:
    """Measure a pack on labelled videos, and write the results as JSON and as a report."""
    from beckon_build import evaluation
    from beckon_build.evaluation.outputs import check_folder, write_results
    from beckon_build.evaluation.summary import summary_tables

    settings = options.settings_of(
        rotation=rotate,
        mirror=mirror,
        gestures=options.gestures_in(gestures),
        depth_unit_m=depth_unit,
    )
    sensitivities = [value for text in sensitivity or () for value in _sensitivities_in(text)]
    if isolated and (sweep or sensitivities or gestures):
        raise InputError("--sweep, --sensitivity and --gestures are about events, not --isolated")
    check_folder(out, overwrite)
    measure = (
        evaluation.evaluate_isolated
        if isolated
        else partial(
            evaluation.evaluate, sensitivities=sensitivities, tolerance_s=tolerance, sweep=sweep
        )
    )
    with _progress() as follow:
        work: Coroutine[None, None, evaluation.Results | evaluation.IsolatedResults] = measure(
            labels,
            videos=videos,
            split=split,
            subset=subset,
            server=server,
            certs=certs,
            engine=engine,
            pack=pack,
            settings=settings,
            fps=fps,
            follow=follow,
        )
        results = run_to_end(work)
    written = write_results(results, out, overwrite)
    output.results.print(*summary_tables(results))
    for video in results.videos if isinstance(results, evaluation.Results) else ():
        if video.lost_frames:
            complain(f"{video.video}: {video.lost_frames} damaged frames were skipped")
    for failure in results.failures:
        complain(f"{failure.video} is left out: {failure.error}")
    console.print(f"Wrote {' and '.join(map(str, written))}")
    if results.failures:
        raise typer.Exit(1)


def _sensitivities_in(text: str) -> list[float]:
    parts = text.replace(",", " ").split()
    try:
        values = [float(part) for part in parts]
    except ValueError:
        values = []
    if not values or not all(0 <= value <= 1 for value in values):
        raise InputError(f"--sensitivity takes numbers from 0 to 1, as in 0.5,0.8, not {text!r}")
    return values


@contextmanager
def _progress() -> Iterator[Callable[["Advance"], None]]:
    with telling() as tell:

        def follow(advance: "Advance") -> None:
            done_s, total_s = advance.footage_done_s, advance.footage_s
            note = f"{advance.runs_done} of {advance.runs} runs"
            note += f", {done_s:.0f} of {total_s:.0f} s" if total_s else ""
            tell("Evaluating", done_s, total_s, note)

        yield follow
