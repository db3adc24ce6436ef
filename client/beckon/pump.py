"""Carries sources through an engine, several at once."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import nullcontext
from pathlib import Path

from beckon.engines import Engine
from beckon.events import Update
from beckon.relay import Job, Relay
from beckon.sources import Source, blaming
from beckon.tasks import cancel
from beckon_backend.errors import BeckonError, InputError

FILES_AT_ONCE = 8
_VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov", ".m4v")


def save_paths(sources: Sequence[Source], save: Path) -> list[Path]:
    """One video for each source: `save` itself, or `save/CAMERA.mp4`."""
    if save.suffix.lower() in _VIDEO_SUFFIXES:
        if len(sources) > 1:
            raise InputError(f"{save}: several sources need a folder to be saved in, not a file")
        paths = [save]
    elif save.suffix[1:2].isalpha() and not save.is_dir():  # as "seen.avi" is, and "v1.2" is not
        raise InputError(f"{save}: save to a folder, or to one of {', '.join(_VIDEO_SUFFIXES)}")
    else:
        paths = [save / f"{source.camera}.mp4" for source in sources]
    places = (Path(place) for own in sources for place in (own.place, own.depth) if place)
    inputs = [place for place in places if place.is_file()]
    for path in paths:
        if path.exists() and any(map(path.samefile, inputs)):
            raise InputError(f"{path}: saving there would overwrite a source")
    return paths


async def pump(engine: Engine, jobs: Sequence[Job]) -> AsyncGenerator[Update, None]:
    """Every job ends with one `finished` update. One that fails does not stop the others."""
    updates: asyncio.Queue[Update | Exception] = asyncio.Queue()
    turns = asyncio.Semaphore(FILES_AT_ONCE)

    async def run(job: Job) -> None:
        try:
            async with nullcontext() if job.source.is_live else turns:
                with blaming(job.source.place):
                    await Relay(engine, job).run(updates.put_nowait)
            updates.put_nowait(Update(job.source.camera, finished=True))
        except BeckonError as error:
            updates.put_nowait(Update(job.source.camera, finished=True, error=error))
        except Exception as error:
            updates.put_nowait(error)

    tasks, running = [asyncio.create_task(run(job)) for job in jobs], len(jobs)
    try:
        while running:
            update = await updates.get()
            if isinstance(update, Exception):
                raise update
            running -= update.finished
            yield update
    finally:
        await cancel(*tasks)
