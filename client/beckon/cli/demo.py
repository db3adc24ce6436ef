"""`beckon demo`."""

import asyncio
import tempfile
import threading
import webbrowser
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from beckon.aio import AsyncClient
from beckon.cli import options
from beckon.cli.output import console, run_to_end, show
from beckon.demo.clips import SCRIPT, draw_clips
from beckon.demo.figure import REST
from beckon.engines.hosting import EngineName
from beckon.events import Event, Update
from beckon.pump import save_paths
from beckon.server.install import why_unavailable
from beckon.sources import blaming, name_sources
from beckon.sources.webcam import ask_permission
from beckon_backend.pack import Pack


def demo(
    source: Annotated[
        str | None,
        typer.Argument(metavar="[SOURCE]", help="A video, a URL or webcam. Else a drawn clip."),
    ] = None,
    out: Annotated[Path, typer.Option(help="Where to save the annotated video.")] = Path("out"),
    engine: options.Engine = None,
    page: Annotated[
        bool, typer.Option("--page", help="Play a video round and round on the live page instead.")
    ] = False,
) -> None:
    """Recognise some gestures, and print them. A video is saved; a camera is shown live."""
    with tempfile.TemporaryDirectory(prefix="beckon_demo_") as scratch:
        if page or (source and name_sources([source])[0].is_live):
            with suppress(KeyboardInterrupt):
                sources = [source] if source else list(map(str, draw_clips(Path(scratch))))
                run_to_end(_show_live(sources, Path(scratch), engine))
            return
        if source is None:
            poses = ", ".join(step.pose for step in SCRIPT if step.pose != REST)
            console.print(f"This clip is drawn, not filmed. Its figure makes: {poses}.")
            sources = [str(path) for path in draw_clips(Path(scratch))]
        else:
            console.print(f"Looking for: {', '.join(Pack.open().manifest.labels)}.")
            sources = [source]
        is_local = engine == "local" or (engine is None and why_unavailable())
        console.print(f"Starting {'the local engine' if is_local else 'Triton'}...")

        async def recognise() -> bool:
            async with AsyncClient(engine=engine) as client:
                return await show(client.updates(*sources, save=out), _as_text)

        try:
            succeeded = run_to_end(recognise())
        except KeyboardInterrupt:
            succeeded = True
    if not succeeded:
        raise typer.Exit(1)
    if saved := [str(path) for path in save_paths(name_sources(sources), out) if path.exists()]:
        console.print(f"Saved {' and '.join(saved)}, with boxes and events drawn.")


async def _show_live(places: list[str], scratch: Path, engine: EngineName | None) -> None:
    """A venue that needs no file, and keeps nothing."""
    from beckon.venue.schema import Venue
    from beckon.venue.values import Surroundings
    from beckon.venue.watching import running

    sources = name_sources(places)
    for source in sources:  # a venue would wait for ever for a camera that is not there
        if source.webcam is not None:
            ask_permission(source.webcam)
        with blaming(source.place), closing((await asyncio.to_thread(source.open)).packets) as own:
            await asyncio.to_thread(next, own, None)
    cameras = {source.camera[:64]: place for source, place in zip(sources, places, strict=True)}
    written = {"cameras": cameras, "page": {"port": 0}}
    venue = Venue.model_validate(written, context=Surroundings(Path.cwd()))

    def print_events(_: object, update: Update) -> None:
        for event in update.events:
            print(_as_text(event), flush=True)

    async with running(venue, scratch / "journal", engine=engine) as (_, gateway, url):
        gateway.listeners.append(print_events)
        await gateway.apply(venue, Pack.open().manifest.labels)
        console.print(f"The live page is at {url}. Hold up a hand. Ctrl-C ends.")
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        await asyncio.Event().wait()


def _as_text(event: Event) -> str:
    return (
        f"{event.camera:<8} {event.time_s:6.2f} s  {event.gesture:<10} {event.confidence:4.0%}"
        f"  hand {event.box.size:.0f} px"
    )
