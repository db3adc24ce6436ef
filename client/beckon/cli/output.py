"""What the commands show. Results go to standard output, and all else to standard error."""

import asyncio
import signal
import sys
import time
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from beckon.events import Event, Update

_Result = TypeVar("_Result")

console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
results = Console(markup=False, emoji=False, highlight=False)
_MOST_FAULTS_SHOWN = 20
_LOG_EVERY_S = 15.0


def printable(text: str) -> str:
    """One line, whatever a file's name holds."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def complain(text: str) -> None:
    console.print("beckon: " + printable(text))


def list_faults(faults: list[str]) -> None:
    for fault in faults[:_MOST_FAULTS_SHOWN]:
        complain(fault)
    if hidden := faults[_MOST_FAULTS_SHOWN:]:
        complain(f"and {len(hidden)} more")


def progress_bars(transient: bool = True) -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        TimeRemainingColumn(),
        console=console,
        disable=not console.is_terminal,
        transient=transient,
        redirect_stdout=sys.stdout.isatty(),
    )


@contextmanager
def telling(transient: bool = True) -> Iterator[Callable[[str, float, float, str], None]]:
    """Takes a piece of work's name, how much is done, of how much, and a note.

    Each gets a bar or, in a log, a line now and then.
    """
    with progress_bars(transient) as progress:
        bars, next_line_s = dict[str, TaskID](), 0.0

        def tell(name: str, done: float, total: float, note: str) -> None:
            nonlocal next_line_s
            is_last = not transient and done == total
            if name not in bars:
                bars[name] = progress.add_task(name, total=None, note="")
            progress.update(bars[name], completed=done, total=total or None, note=note)
            if progress.disable and (time.monotonic() >= next_line_s or is_last):
                next_line_s = time.monotonic() + _LOG_EVERY_S
                console.print(f"{name}: {note}")

        yield tell


def run_to_end(work: Coroutine[Any, Any, _Result]) -> _Result:
    """Run it so that SIGTERM unwinds it as Ctrl-C does, which finishes any video being saved."""

    async def supervised() -> _Result:
        task = asyncio.ensure_future(work)
        with suppress(NotImplementedError):  # on Windows
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        return await task

    try:
        return asyncio.run(supervised())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


async def terminated() -> None:
    """Returns at SIGTERM, which from then on does nothing else."""
    heard = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, heard.set)
    await heard.wait()


async def show(updates: AsyncGenerator[Update, None], as_text: Callable[[Event], str]) -> bool:
    """Print events as they come, under a bar for each source. Returns whether all succeeded."""
    bars: dict[str, TaskID] = {}
    events, lost, shed = Counter[str](), Counter[str](), Counter[str]()
    succeeded = True
    with progress_bars() as progress:
        async with aclosing(updates):
            async for update in updates:
                camera = update.camera
                for event in update.events:
                    print(as_text(event), flush=True)
                events[camera] += len(update.events)
                lost[camera] += update.lost
                shed[camera] += update.shed
                if camera not in bars:
                    bars[camera] = progress.add_task(camera, total=update.duration_s, note="")
                note = f"{update.time_s:.0f} s, {events[camera]} events"
                note += f", {shed[camera]} frames shed" if shed[camera] else ""
                progress.update(bars[camera], completed=update.time_s, note=note)
                if update.finished:
                    progress.remove_task(bars[camera])
                    if update.error:
                        succeeded = False
                        complain(str(update.error))
                    elif lost[camera]:
                        complain(f"{camera}: {lost[camera]} damaged frames were skipped")
    return succeeded
