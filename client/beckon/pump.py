"""Carries sources through an engine, several at once."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, aclosing, nullcontext
from dataclasses import dataclass
from pathlib import Path

from beckon import sequence
from beckon.annotate import Annotator
from beckon.engines import Engine
from beckon.events import Update
from beckon.feeds import feed
from beckon.sources import Source, blaming
from beckon_backend.contract import Packet, Settings
from beckon_backend.errors import BeckonError, InputError

FILES_AT_ONCE = 8
_VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov", ".m4v")


@dataclass(frozen=True)
class Job:
    source: Source
    settings: Settings
    tracks: bool = False
    save: Path | None = None


def save_paths(sources: Sequence[Source], save: Path) -> list[Path]:
    """One video for each source: `save` itself, or `save/CAMERA.mp4`."""
    if save.suffix.lower() in _VIDEO_SUFFIXES:
        if len(sources) > 1:
            raise InputError(f"{save}: several sources need a folder to be saved in, not a file")
        paths = [save]
    elif save.suffix and not save.is_dir():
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
                    await _carry(engine, job, updates.put_nowait)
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
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _carry(engine: Engine, job: Job, report: Callable[[Update], None]) -> None:
    footage = await asyncio.to_thread(job.source.open)
    setup = footage.setup(job.source.camera, job.settings, job.tracks or job.save is not None)
    camera = sequence.Sequence(engine, setup)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(camera.close)
        if annotator := job.save and Annotator(job.save, setup):
            # One thread, so that closing waits for a write that an interruption has abandoned.
            painter = stack.enter_context(ThreadPoolExecutor(1, "beckon-painter"))
            stack.push_async_callback(lambda: asyncio.wrap_future(painter.submit(annotator.close)))

        async def send(packets: list[Packet], shed: int = 0, end: bool = False) -> None:
            update = await camera.send(packets, end)
            update.shed += shed
            update.frames += shed
            update.duration_s = footage.duration_s
            report(update)
            if annotator:
                await asyncio.wrap_future(painter.submit(annotator.add, packets, update))

        async with aclosing(feed(footage)) as batches:
            while True:
                try:
                    batch = await anext(batches)
                except StopAsyncIteration:
                    break
                except (InputError, OSError):
                    await send([], end=True)  # a source that stops short still has its last frames
                    raise
                await send(*batch)
        await send([], end=True)
