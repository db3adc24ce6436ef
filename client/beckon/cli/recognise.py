"""`beckon run` and `beckon classify`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from beckon.aio import DEFAULT_SETTINGS, AsyncClient
from beckon.cli import options
from beckon.cli.output import run_to_end, show
from beckon.events import Event


def run(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...",
            help="Video files, folders of frames, cameras' URLs, or webcams (webcam, webcam:1).",
        ),
    ],
    server: options.Server = None,
    certs: options.Certs = None,
    engine: options.Engine = None,
    pack: options.Pack = None,
    rotate: options.Rotate = 0,
    mirror: options.Mirror = False,
    sensitivity: options.Sensitivity = DEFAULT_SETTINGS.sensitivity,
    gestures: options.Gestures = None,
    save: Annotated[
        Path | None,
        typer.Option(help="Write the video with boxes and events: FILE.mp4, or a folder."),
    ] = None,
    fps: options.Fps = 30.0,
    depth: options.Depth = None,
    depth_unit: options.DepthUnit = DEFAULT_SETTINGS.depth_unit_m,
) -> None:
    """Print one JSON line for each gesture in some videos or cameras."""
    settings = options.settings_of(
        rotation=rotate,
        mirror=mirror,
        sensitivity=sensitivity,
        gestures=options.gestures_in(gestures),
        depth_unit_m=depth_unit,
    )

    async def recognise() -> bool:
        async with AsyncClient(server, engine=engine, pack=pack, certs=certs) as client:
            updates = client.updates(*sources, settings=settings, fps=fps, depth=depth, save=save)
            return await show(updates, Event.to_json)

    if not run_to_end(recognise()):
        raise typer.Exit(1)


def classify(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A photo, a short clip, or a folder of frames.")
    ],
    server: options.Server = None,
    certs: options.Certs = None,
    engine: options.Engine = None,
    pack: options.Pack = None,
    rotate: options.Rotate = 0,
    mirror: options.Mirror = False,
    fps: options.Fps = 30.0,
    depth: options.Depth = None,
    depth_unit: options.DepthUnit = DEFAULT_SETTINGS.depth_unit_m,
) -> None:
    """Print each gesture's probability for one photo or clip, as a JSON object."""
    settings = options.settings_of(rotation=rotate, mirror=mirror, depth_unit_m=depth_unit)

    async def recognise() -> dict[str, float]:
        async with AsyncClient(server, engine=engine, pack=pack, certs=certs) as client:
            return await client.classify(file, settings, fps=fps, depth=depth)

    print(json.dumps(run_to_end(recognise())))
