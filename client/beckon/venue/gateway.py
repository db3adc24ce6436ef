"""A running venue: its cameras, its journal and its outputs."""

import asyncio
import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from beckon.balance import Balance
from beckon.engines import Engine
from beckon.events import Update
from beckon.sequence import greeting
from beckon.sources.webcam import ask_permission
from beckon.tasks import cancel
from beckon.venue.dispatch import Dispatcher
from beckon.venue.outputs import Presence
from beckon.venue.post import Post
from beckon.venue.schema import Venue
from beckon_backend.errors import BeckonError, InputError

_PRUNES_EVERY_S, _GREETS_EVERY_S, _MOVES_EVERY_S = 600.0, 3.0, 0.3
_logger = logging.getLogger("beckon")


class Shard(NamedTuple):
    """One of `of` gateways that share a venue file, numbered from 0."""

    number: int = 0
    of: int = 1

    def has(self, camera: str) -> bool:
        """By its name alone, so that adding a camera moves no other."""
        digest = hashlib.sha256(camera.encode()).digest()
        return int.from_bytes(digest[:8]) % self.of == self.number

    @property
    def name(self) -> str:
        return str(self.number) if self.of > 1 else ""


WHOLE = Shard()


class Gateway:
    """Use it with `async with`, and give it a venue with `apply`.

    Attributes:
        listeners: Each is given every update of every camera.
        gestures: The pack's.
        complaint: What is wrong with the venue file, if its last edit was refused.
    """

    def __init__(self, engine: Engine, journal: Path, shard: Shard = WHOLE) -> None:
        self._engine, self._shard = engine, shard
        self.posts: dict[str, Post] = {}
        self.listeners: list[Callable[[Post, Update], None]] = []
        self.gestures: Sequence[str] = ()
        self.complaint: str | None = None
        self.events = Counter[tuple[str, str]]()
        presence = Presence(shard.name, self._watched, self._gestures_of)
        self.dispatcher = Dispatcher(journal, presence)
        self._venue: Venue | None = None

    async def __aenter__(self) -> Self:
        self._chores = [*map(asyncio.create_task, (self._keep_pruned(), self._keep_in_touch()))]
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(cancel(*self._chores), *(post.close() for post in self.posts.values()))
        await self.dispatcher.close()

    async def apply(self, venue: Venue, gestures: Sequence[str]) -> None:
        """Whatever is unchanged is left alone."""
        self._venue, self.gestures = venue, gestures
        await self.dispatcher.set_outputs(venue.outputs)
        entries = {name: own for name, own in venue.cameras.items() if self._shard.has(name)}
        stale = [post for name, post in self.posts.items() if entries.get(name) != post.entry]
        await asyncio.gather(*(post.close() for post in stale))
        kept = {name: post for name, post in self.posts.items() if post not in stale}
        for name, entry in entries.items():
            if name not in kept and (webcam := entry.source(name).webcam) is not None:
                ask_permission(webcam)
        self.posts = {
            name: kept.get(name) or Post(name, entry, self._engine, self._take)
            for name, entry in entries.items()
        }
        self.events = Counter({key: n for key, n in self.events.items() if key[0] in entries})

    def _take(self, post: Post, update: Update) -> None:
        for event in update.events:
            self.dispatcher.add(event)
            self.events[event.camera, event.gesture] += 1
        for listener in self.listeners:
            listener(post, update)

    def _watched(self) -> dict[str, bool]:
        return {name: post.is_watched for name, post in self.posts.items()}

    def _gestures_of(self, camera: str) -> Sequence[str]:
        post = self.posts.get(camera)
        return post.entry.settings().reported(self.gestures) if post else ()

    async def _keep_in_touch(self) -> None:
        """A proxy sends a new stream to its least loaded server, which a greeting names."""
        balance, is_uneven = Balance(), False
        while True:
            await asyncio.sleep(_MOVES_EVERY_S if is_uneven else _GREETS_EVERY_S)
            is_uneven = False
            with suppress(BeckonError):
                if (reply := await greeting(self._engine)).pack:
                    self.gestures = reply.pack.gestures
                    cameras = (
                        post.relay.sequence for post in self.posts.values() if post.is_watched
                    )
                    is_uneven = balance.move_one([*filter(None, cameras)], reply.server)

    async def _keep_pruned(self) -> None:
        while True:
            await asyncio.sleep(1)
            if self._venue:
                limits = self._venue.journal.retention, self._venue.journal.max_events
                try:
                    await asyncio.to_thread(self.dispatcher.journal.prune, *limits)
                except InputError as error:
                    _logger.error("%s", error)
                await asyncio.sleep(_PRUNES_EVERY_S)
