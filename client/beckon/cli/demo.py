"""`beckon demo`."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from beckon.aio import AsyncClient
from beckon.cli import options
from beckon.cli.output import console, run_to_end, show
from beckon.demo.clips import SCRIPT, draw_clips
from beckon.demo.figure import REST
from beckon.events import Event
from beckon.pump import save_paths
from beckon.server.install import why_unavailable
from beckon.sources import name_sources
from beckon_backend.pack import Pack


def demo(
    source: Annotated[
        str | None,
        typer.Argument(metavar="[SOURCE]", help="Your own video, or webcam. Else a drawn clip."),
    ] = None,
    out: Annotated[Path, typer.Option(help="Where to save the annotated video.")] = Path("out"),
    engine: options.Engine = None,
) -> None:
    """Recognise some gestures, print them, and save the video with them drawn on it."""
    with tempfile.TemporaryDirectory(prefix="beckon_demo_") as scratch:
        if source is None:
            poses = ", ".join(step.pose for step in SCRIPT if step.pose != REST)
            console.print(f"This clip is drawn, not filmed. Its figure makes: {poses}.")
            sources = [str(path) for path in draw_clips(Path(scratch))]
        else:
            console.print(f"Hold up a hand: {', '.join(Pack.open().manifest.labels)}. Ctrl-C ends.")
            sources = [source]
        is_local = engine == "local" or (engine is None and why_unavailable())
        console.print(f"Starting {'the local engine' if is_local else 'Triton'}...")

        async def recognise() -> bool:
            async with AsyncClient(engine=engine) as client:
                return await show(client.updates(*sources, save=out), _as_text)

        try:
            succeeded = run_to_end(recognise())
        except KeyboardInterrupt:  # the only way to end a webcam
            succeeded = True
    if not succeeded:
        raise typer.Exit(1)
    if saved := [str(path) for path in save_paths(name_sources(sources), out) if path.exists()]:
        console.print(f"Saved {' and '.join(saved)}, with boxes and events drawn.")


def _as_text(event: Event) -> str:
    return (
        f"{event.camera:<8} {event.time_s:6.2f} s  {event.gesture:<10} {event.confidence:4.0%}"
        f"  hand {event.box.size:.0f} px"
    )
