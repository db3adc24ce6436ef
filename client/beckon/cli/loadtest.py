"""`beckon loadtest`."""

import tempfile
from pathlib import Path
from typing import Annotated, Literal

import typer

from beckon.cli import options
from beckon.cli.output import console, run_to_end
from beckon_backend.errors import InputError
from beckon_backend.pack import DEFAULT_PACK, Pack
from beckon_backend.runtime import cores

_STANDARD_CLIP = "video/bench_busy.mp4"
_STAGES_S = {"ramp": 15, "spike": 20, "churn": 60, "soak": 300}
_CAMERAS_PER_CORE = {"ramp": 32, "spike": 16, "churn": 4, "soak": 4}


def loadtest(
    context: typer.Context,
    clip: Annotated[
        list[Path] | None, typer.Option(help="A video for the cameras to play. It may be repeated.")
    ] = None,
    data: options.Data = None,
    shape: Annotated[
        Literal["ramp", "spike", "churn", "soak"], typer.Option(help="How the load changes.")
    ] = "ramp",
    cameras: Annotated[int | None, typer.Option(min=1, max=2048, help="The most at once.")] = None,
    stage_s: Annotated[
        float | None, typer.Option(min=7, max=86400, help="Seconds at each number of cameras.")
    ] = None,
    server: options.Server = None,
    pack: options.Pack = None,
    out: Annotated[Path, typer.Option(help="For the plot and the results.")] = Path("out/loadtest"),
    peer_python: Annotated[
        Path | None, typer.Option(exists=True, help="A Python with MediaPipe, to test that first.")
    ] = None,
    page: Annotated[bool, typer.Option("--page", help="Also serve Locust's own page.")] = False,
) -> None:
    """Find how many cameras a server carries, with Locust. Any other option is passed on to it."""
    options.require_extra("loadtest", "a load test", "locust", "matplotlib")
    from beckon.demo.clips import draw_clips
    from beckon.server.repository import Deployment
    from beckon_loadtest.bench import peer_shares
    from beckon_loadtest.launching import load_own_server, run_locust

    if server and pack:
        raise InputError("a running server has its own pack; give one or the other")
    cameras = cameras or _CAMERAS_PER_CORE[shape] * cores()
    showing = ["--autostart", "--autoquit=10", "--web-host=127.0.0.1"] if page else ["--headless"]
    with tempfile.TemporaryDirectory(prefix="beckon_load_") as scratch:
        if not (clips := clip or (data and [data / _STANDARD_CLIP])):
            console.print("These clips are drawn, and far cheaper than a camera's. Try --clip.")
            clips = draw_clips(Path(scratch))
        for number, share in peer_shares(peer_python, clips[0]) if peer_python else ():
            print(f"MediaPipe Hands, lite, on {number}: {share:.1%} of frames prompt", flush=True)
        arguments = [
            *(f"--clip={path}" for path in clips),
            *(
                f"--shape={shape}",
                f"--cameras={cameras}",
                f"--stage-s={stage_s or _STAGES_S[shape]}",
            ),
            *(f"--least={2 * cores()}", f"--step={cores()}", f"--report={out}", "--only-summary"),
            *showing,
            *context.args,
        ]
        if server:
            raise typer.Exit(run_to_end(run_locust(server, arguments)))
        # A camera that is leaving and one that is arriving may both have a place for a moment.
        deployment = Deployment.for_this_machine(
            Pack.open(pack or DEFAULT_PACK), max_cameras=2 * cameras
        )
        status, memory_mb = run_to_end(load_own_server(deployment, arguments))
    first, most, last = memory_mb[0], max(memory_mb), memory_mb[-1]
    console.print(
        f"The server's memory: {first:.0f} MB at first, {most:.0f} at most, {last:.0f} at the end."
    )
    raise typer.Exit(status)
