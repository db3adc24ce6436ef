"""Small pictures for the page. A camera is decoded here only while someone is looking at it."""

import asyncio
import json
import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import cv2
from aiohttp import WSMsgType, web

from beckon.events import Update
from beckon.venue.gateway import Gateway
from beckon.venue.post import Post
from beckon_backend.contract import Packet, Setup
from beckon_backend.decode import Decoder, Frame
from beckon_backend.errors import InputError
from beckon_backend.picture import halve

_PICTURE_EVERY_S, _WIDEST_PX, _QUALITY = 0.1, 960, 72
_MOST_BEHIND = 300
"""Packets. Beyond that a preview skips to the next keyframe."""


class _Preview:
    def __init__(self, setup: Setup, packets: list[Packet]) -> None:
        self.setup, self.waiting, self.is_busy = setup, packets, False
        self._decoder, self._drawn_s = Decoder(setup), -math.inf

    def picture(self, packets: list[Packet]) -> bytes | None:
        """The newest frame as a JPEG, if one is due."""
        if len(packets) > _MOST_BEHIND:
            self._decoder.interrupt("the preview is behind")
            packets = packets[-_MOST_BEHIND // 4 :]
        frames: list[Frame] = []
        with suppress(InputError):
            for packet in packets:
                if packet.follows_gap:
                    self._decoder.interrupt("packets are missing")
                frames = self._decoder.decode(packet) or frames
        if not frames or time.monotonic() - self._drawn_s < _PICTURE_EVERY_S:
            return None
        self._drawn_s, image = (
            time.monotonic(),
            frames[-1].picture(self.setup.settings.rotation).to_bgr(),
        )
        while max(image.shape) > _WIDEST_PX:
            image = halve(image)
        return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1].tobytes()


class _Viewer:
    """Only each camera's newest picture waits, so a slow viewer sees fewer, and never old ones."""

    def __init__(self) -> None:
        self.cameras: set[str] = set()
        self.unsent: dict[str, bytes] = {}
        self.has_news = asyncio.Event()

    async def keep_sending(self, socket: web.WebSocketResponse) -> None:
        with suppress(ConnectionError):
            while await self.has_news.wait():
                self.has_news.clear()
                while self.unsent:
                    camera = next(iter(self.unsent))
                    await socket.send_bytes(camera.encode() + b"\n" + self.unsent.pop(camera))


class Previews:
    """A viewer sends a JSON list of names, and gets messages of a name, a line end and a JPEG."""

    def __init__(self, gateway: Gateway) -> None:
        self._viewers: set[_Viewer] = set()
        self._previews: dict[str, _Preview] = {}
        # One thread, so that a wall of cameras can take no more than a core from recognition.
        self._painter = ThreadPoolExecutor(1, "beckon-preview")
        gateway.listeners.append(self._take)

    async def handle(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(heartbeat=10, compress=False, max_msg_size=2**18)
        await socket.prepare(request)
        self._viewers.add(viewer := _Viewer())
        sender = asyncio.create_task(viewer.keep_sending(socket))
        try:
            async for message in socket:
                with suppress(ValueError, TypeError):
                    is_text = message.type is WSMsgType.TEXT
                    viewer.cameras = set(json.loads(message.data)) if is_text else set()
                self._forget_unwatched()
        finally:
            sender.cancel()
            self._viewers.remove(viewer)
            self._forget_unwatched()
        return socket

    def _forget_unwatched(self) -> None:
        watched = set().union(*(viewer.cameras for viewer in self._viewers))
        self._previews = {name: own for name, own in self._previews.items() if name in watched}

    def _take(self, post: Post, _: Update) -> None:
        sequence = post.relay.sequence
        if not (sequence and any(post.name in viewer.cameras for viewer in self._viewers)):
            return
        preview = self._previews.get(post.name)
        if preview and preview.setup is sequence.setup:
            preview.waiting += post.relay.packets
        else:
            preview = self._previews[post.name] = _Preview(
                sequence.setup, sequence.since_keyframe[:]
            )
        if not preview.is_busy:
            packets, preview.waiting, preview.is_busy = preview.waiting, [], True
            post.counts["previewed"] += len(packets)
            painting = asyncio.wrap_future(self._painter.submit(preview.picture, packets))
            painting.add_done_callback(lambda done: self._show(preview, done))

    def _show(self, preview: _Preview, painting: "asyncio.Future[bytes | None]") -> None:
        preview.is_busy, camera = False, preview.setup.camera
        if picture := painting.result():
            for viewer in (own for own in self._viewers if camera in own.cameras):
                viewer.unsent[camera] = picture
                viewer.has_news.set()
