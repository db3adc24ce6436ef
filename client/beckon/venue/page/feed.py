"""The feed: states, tracks and events, as server-sent events. docs/page.md describes it."""

import asyncio
import json
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from aiohttp import web

from beckon.events import Update
from beckon.venue.gateway import Gateway
from beckon.venue.post import Post

_STATE_EVERY_S = 1.0
_MOST_BEHIND = 2000
"""Messages. A reader that falls further behind is cut off, and may connect again."""


class Feed:
    """A camera's tracks are asked of the server only while someone reads them."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._readers: dict[asyncio.Queue[bytes], Collection[str]] = {}
        gateway.listeners.append(self._take)

    async def handle(self, request: web.Request) -> web.StreamResponse:
        cameras = set(request.query.getall("camera", ()))
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        inbox = asyncio.Queue[bytes](_MOST_BEHIND)
        self._readers[inbox] = cameras
        try:
            with suppress(ConnectionError):
                await response.write(b"retry: 1000\n\n")
                while inbox in self._readers:
                    await response.write(_message("state", self._state(cameras)))
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_STATE_EVERY_S):
                            while True:
                                await response.write(await inbox.get())
        finally:
            self._readers.pop(inbox, None)
        return response

    def _take(self, post: Post, update: Update) -> None:
        inboxes = [own for own, names in self._readers.items() if not names or post.name in names]
        post.relay.wants_tracks = bool(inboxes)
        if not inboxes:
            return
        messages = [_message("gesture", event.to_json()) for event in update.events]
        if update.tracks:
            latest = {track.track: track.model_dump(mode="json") for track in update.tracks}
            tracks = {"camera": post.name, "size": post.size, "tracks": [*latest.values()]}
            messages.insert(0, _message("tracks", tracks))
        for inbox in inboxes:
            try:
                for message in messages:
                    inbox.put_nowait(message)
            except asyncio.QueueFull:
                del self._readers[inbox]

    def _state(self, cameras: Collection[str]) -> dict[str, Any]:
        gateway = self._gateway
        return {
            "version": 1,
            "cameras": [
                _camera(post)
                for name, post in gateway.posts.items()
                if not cameras or name in cameras
            ],
            "outputs": [
                {
                    "name": name,
                    "type": own.entry.type,
                    "backlog": own.backlog,
                    "trouble": own.trouble,
                }
                for name, own in gateway.dispatcher.couriers.items()
            ],
            "gestures": list(gateway.gestures),
            "complaint": gateway.complaint,
        }


def _camera(post: Post) -> dict[str, Any]:
    delay_s = post.delay_s
    return {
        "name": post.name,
        "state": post.state,
        "trouble": post.trouble,
        "fps": round(post.fps, 1),
        "delay_ms": None if delay_s is None else round(1000 * delay_s),
        "size": post.size,
        "hand_px": post.hand_px and round(post.hand_px),
        "zones": {name: zone.polygon for name, zone in post.entry.zones.items()},
        "masks": post.entry.masks,
    }


def _message(kind: str, data: object) -> bytes:
    return (
        f"event: {kind}\ndata: {data if isinstance(data, str) else json.dumps(data)}\n\n".encode()
    )
