"""Work that runs side by side."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

_Result = TypeVar("_Result")


async def first_of(*work: Awaitable[_Result]) -> _Result:
    """What the first to end returns or raises. The others are cancelled."""
    tasks = [asyncio.ensure_future(own) for own in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return done.pop().result()
    finally:
        await cancel(*tasks)


async def cancel(*tasks: "asyncio.Future[_Result]") -> None:
    """Returns once they have all unwound."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
