"""`beckon bench`."""

import json
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Column, Table
from rich.text import Text

from beckon.cli import options
from beckon.cli.output import console, results, run_to_end
from beckon_backend.errors import InputError
from beckon_backend.pack import DEFAULT_PACK, Pack

if TYPE_CHECKING:
    from beckon_loadtest.bench import Result
    from beckon_loadtest.survey import Row

_STANDARD_CLIPS = ("video/bench_quiet.mp4", "video/bench_busy.mp4")


def bench(
    clips: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[CLIP]...", help="The default is the data folder's bench clips."),
    ] = None,
    data: options.Data = None,
    cameras: Annotated[int, typer.Option(min=1, max=256, help="How many replay each clip.")] = 8,
    rounds: Annotated[int, typer.Option(min=1, max=20, help="Medians are over these.")] = 3,
    pack: options.Pack = None,
    networks: options.Networks = "inline",
    instances: Annotated[
        int | None, typer.Option(min=1, max=256, help="The default is as for `serve`.")
    ] = None,
    independent: Annotated[
        bool, typer.Option("--independent", help="Also time a client process for each camera.")
    ] = False,
    survey: Annotated[
        bool, typer.Option("--survey", help="Time each interface on copies of a clip instead.")
    ] = False,
    venue: Annotated[
        bool, typer.Option("--venue", help="Time RTSP to MQTT, and the gateway, instead.")
    ] = False,
    peer_python: Annotated[
        Path | None, typer.Option(exists=True, help="A Python that has MediaPipe and PyAV.")
    ] = None,
    dynamic_gestures: Annotated[
        Path | None, typer.Option(exists=True, help="A checkout of it, run by --peer-python.")
    ] = None,
    papers: Annotated[
        bool,
        typer.Option("--papers", help="Time ResNet-10 and ResNeXt-101 beside PyTorch instead."),
    ] = False,
    gpu: Annotated[
        int | None, typer.Option(min=0, help="With --papers, run the networks on this GPU.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every round as JSON.")] = False,
) -> None:
    """Measure CPU a frame over all processes, for live cameras, beside decoding alone and peers."""
    from beckon.server.repository import Deployment
    from beckon_loadtest.bench import Peers, measure

    if papers:
        _race(clips or [], rounds, gpu, as_json)
        return
    if gpu is not None:
        raise InputError("--gpu needs --papers")
    clips = clips or ([data / name for name in _STANDARD_CLIPS] if data else [])
    if not clips:
        raise InputError("name a clip to measure, or a data folder with --data")
    if dynamic_gestures and not peer_python:
        raise InputError("--dynamic-gestures needs --peer-python")
    if survey or venue:
        if pack or instances or networks != "inline":
            raise InputError(
                "--survey and --venue are of the shipped pack, with its default settings"
            )
        from beckon_loadtest import survey as interfaces
        from beckon_loadtest import venue_bench

        rows = (
            venue_bench.measure(clips[-1], 20 * rounds) if venue else interfaces.survey(clips[-1])
        )
        _print_rows(rows, as_json)
        return
    chosen = options.given(max_cameras=2 * cameras, networks=networks, instances=instances)
    deployment = Deployment.for_this_machine(Pack.open(pack or DEFAULT_PACK), **chosen)
    console.print(f"{cameras} live cameras replay each clip in real time, for {rounds} rounds.")
    peers = Peers(peer_python, dynamic_gestures)
    for result in run_to_end(measure(clips, deployment, cameras, rounds, peers, independent)):
        if as_json:
            ratios = {system: result.times_decoding(system) for system in result.cpu_ms}
            print(json.dumps({**vars(result), "times_decoding": ratios}))
        else:
            results.print(_table(result))


def _print_rows(rows: Iterable["Row"], as_json: bool) -> None:
    for row in rows:
        figures = ", ".join(f"{value:.3g} {unit}" for unit, value in row.figures.items())
        text = (
            json.dumps(row._asdict()) if as_json else f"{row.interface:<16}{row.input:<22}{figures}"
        )
        print(text, flush=True)


def _race(clips: list[Path], rounds: int, gpu: int | None, as_json: bool) -> None:
    options.require_training("--papers")
    from beckon_build.papers.race import race

    if not clips:
        raise InputError("name a clip of a few seconds, in colour or of depth")
    for clip in clips:
        result = race(clip, rounds, gpu)
        if as_json:
            print(json.dumps({"clip": clip.name, **vars(result)}))
            continue
        numbers = (Column(name, justify="right") for name in ("frames a second", "Triton is"))
        table = Table("gate", "", *numbers, title=Text(f"{clip.name}, {result.modality}"))
        table.caption = f"probabilities within {result.largest_difference:.0e}"
        for state, rates in result.rates.items():
            medians = {system: statistics.median(own) for system, own in rates.items()}
            for system, rate in medians.items():
                table.add_row(state, system, f"{rate:.2f}", f"{medians['triton'] / rate:.2f}x")
        results.print(table)


def _table(result: "Result") -> Table:
    counts = " to ".join(map(str, sorted({f(result.events_by_camera) for f in (min, max)})))
    numbers = (Column(name, justify="right") for name in ("CPU-ms a frame", "range", "x decoding"))
    table = Table(
        "",
        *numbers,
        title=Text(result.clip),
        caption=f"{counts} events a camera; {result.frames_shed} frames shed",
    )
    for system, costs in result.cpu_ms.items():
        spread = f"{min(costs):.2f}-{max(costs):.2f}"
        ratio = result.times_decoding(system)
        table.add_row(system, f"{statistics.median(costs):.2f}", spread, f"{ratio:.2f}")
    for process, costs in result.cpu_ms_by_process.items():
        table.add_row(f"  {process}", f"{statistics.median(costs):.2f}", style="dim")
    return table
