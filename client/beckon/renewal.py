"""Keeps an engine serving whatever is in its pack's folder."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from beckon_backend.errors import BeckonError
from beckon_backend.pack import Pack

_LOOKS_EVERY_S = 1.0
_logger = logging.getLogger("beckon")


class Renewal:
    """Make it before the pack is opened, so that no change is missed."""

    def __init__(self, place: str | Path) -> None:
        self._place, self._tried = place, _fingerprint(place)
        self._turn = asyncio.Lock()

    async def move_to(self, place: str | Path, use: Callable[[Pack], Awaitable[None]]) -> None:
        """Raises, and changes nothing, if that pack does not work."""
        async with self._turn:
            if place != self._place:
                tried = _fingerprint(place)
                await use(Pack.open(place))
                self._place, self._tried = place, tried

    async def follow(self, use: Callable[[Pack], Awaitable[None]]) -> None:
        """A folder that is still being copied is left until it has stopped changing."""
        seen = self._tried
        while True:
            await asyncio.sleep(_LOOKS_EVERY_S)
            async with self._turn:
                before, seen = seen, _fingerprint(self._place)
                if seen == before != self._tried:
                    self._tried = seen
                    try:
                        await use(Pack.open(self._place))
                        _logger.warning("%s: the new pack is being served", self._place)
                    except (BeckonError, OSError) as error:
                        _logger.error("The new pack is refused, and the old goes on: %s", error)


def _fingerprint(place: str | Path) -> object:
    folder = Pack.folder_of(place)
    with suppress(OSError):
        files = sorted(own for own in folder.iterdir() if own.name[0] != ".")
        return folder, [(own.name, own.stat().st_size, own.stat().st_mtime_ns) for own in files]
    return None
