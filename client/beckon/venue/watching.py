"""What `beckon watch` does: runs a venue, and follows its file."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from beckon.engines import Engine
from beckon.engines.hosting import EngineName, Host, hosting
from beckon.renewal import Renewal
from beckon.sequence import pack_served
from beckon.tasks import first_of
from beckon.venue.gateway import WHOLE, Gateway, Shard
from beckon.venue.metrics import metrics_app
from beckon.venue.page.app import page_app
from beckon.venue.reading import VenueFile, contents_of
from beckon.venue.schema import Server, Venue
from beckon.web import serving
from beckon_backend.errors import BeckonError, ServerError
from beckon_backend.pack import DEFAULT_PACK, Pack

_READS_EVERY_S, _ASKS_FOR_S, _MOST_INSTANCES = 0.4, 3.0, 32
_logger = logging.getLogger("beckon")


async def read_venue(path: Path, engine: Engine | None = None) -> tuple[Venue, list[str]]:
    """With its pack's gestures: the shipped ones, if only a server that is down could say."""
    file, gestures = await asyncio.to_thread(VenueFile, path), None
    server = file.part("server", Server, "address")
    if server.address is None:
        gestures = Pack.open(server.pack or DEFAULT_PACK).manifest.labels
    elif engine:
        with suppress(ServerError, TimeoutError):
            async with asyncio.timeout(_ASKS_FOR_S):
                gestures = (await pack_served(engine)).gestures
    return await asyncio.to_thread(file.venue, gestures), gestures or Pack.open().manifest.labels


@asynccontextmanager
async def running(
    venue: Venue, journal: Path, shard: Shard = WHOLE, engine: EngineName | None = None
) -> AsyncIterator[tuple[Host, Gateway, str]]:
    """Gives the gateway, which has yet to be given its venue, and the page's URL.

    A server that is down is waited for, since a venue may be switched on in any order.
    """
    server, page = venue.server, venue.page
    served = server.address or Pack.open(server.pack or DEFAULT_PACK)
    async with (
        hosting(served, engine, server.certs, _MOST_INSTANCES, must_answer=False) as host,
        Gateway(host.engine, journal, shard) as gateway,
        serving(page_app(gateway, page), page.host, page.port, "the page") as url,
    ):
        yield host, gateway, url


async def watch(
    path: Path,
    shard: Shard,
    journal: Path | None,
    metrics: tuple[str, int] | None,
    announce: Callable[[Gateway, str], None],
) -> None:
    """Until it is cancelled."""
    seen = contents_of(path)
    first, _ = await read_venue(path)
    renewal = Renewal(first.server.pack or DEFAULT_PACK)
    async with AsyncExitStack() as stack:
        journal = journal or first.journal.path_for(path, shard.name)
        host, gateway, url = await stack.enter_async_context(running(first, journal, shard))
        if metrics:
            app = metrics_app(gateway, host)
            await stack.enter_async_context(serving(app, *metrics, "metrics"))
        await gateway.apply(*await read_venue(path, host.engine))
        announce(gateway, url)

        async def take_edit() -> None:
            try:
                venue, gestures = await read_venue(path, host.engine)
                if host.use and not venue.server.address:
                    await renewal.move_to(venue.server.pack or DEFAULT_PACK, host.use)
            except Exception as error:  # whatever an edit holds, it must not stop the venue
                cause = error if isinstance(error, BeckonError) else f"{path}: cannot be read"
                gateway.complaint = f"{cause}\nThe venue goes on as it was."
            else:
                await gateway.apply(venue, gestures)
                _logger.warning("%s: the edit has taken effect", path)
                gateway.complaint = _needing_restart(first, venue)
            for line in (gateway.complaint or "").splitlines():
                _logger.warning("%s", line)

        renewing = [renewal.follow(host.use)] if host.use else []
        await first_of(_follow(path, seen, take_edit), *renewing)


async def _follow(path: Path, taken: object, take: Callable[[], Awaitable[None]]) -> None:
    """A file that is still being written could pass for a whole one, so it must be seen twice."""
    seen = taken
    while True:
        await asyncio.sleep(_READS_EVERY_S)
        before, seen = seen, await asyncio.to_thread(contents_of, path)
        if seen == before != taken:
            taken = seen
            await take()


def _needing_restart(first: Venue, now: Venue) -> str | None:
    servers = {(own.server.address, own.server.certs) for own in (first, now)}
    changed = {
        "page": first.page != now.page,
        "journal's path": first.journal.path != now.journal.path,
        "server": len(servers) > 1,
    }
    names = " and the ".join(name for name, has_changed in changed.items() if has_changed)
    return f"The change to the {names} takes effect at the next start." if names else None
