"""What stands at each end of a venue in a benchmark: a camera, and an MQTT subscriber."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Self

import av
from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion

from beckon.server.listener import LOOPBACK
from beckon_backend.errors import ServerError


class Publisher:
    """Sends a clip to an RTSP server through FFmpeg, in real time, round and round.

    It is on the air within a `with` statement, and sends nothing until `play`. `misstamp` gives
    the seconds by which a frame of that number is to be stamped wrongly.
    """

    def __init__(
        self, url: str, clip: Path, misstamp: Callable[[int], float] = lambda _: 0
    ) -> None:
        self.url, self._misstamp = url, misstamp
        self._source = av.open(str(clip))
        self._stream = self._source.streams.video[0]
        self._packets = [own for own in self._source.demux(self._stream) if own.size]
        self._tick_s = float(self._stream.time_base or 0)
        self._turn = round(
            len(self._packets) / float(self._stream.guessed_rate or 30) / self._tick_s
        )
        self.turn_s = self._turn * self._tick_s
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def __enter__(self) -> Self:
        self._output = av.open(self.url, "w", "rtsp", options={"rtsp_transport": "tcp"})
        self._sent = self._output.add_stream_from_template(self._stream, opaque=True)
        self._output.start_encoding()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join()
        with self._source, suppress(av.FFmpegError):
            self._output.close()

    def play(self, after_s: float = 0, turns: int | None = None) -> Self:
        """`start_s` is then when its first frame is due, on the monotonic clock."""
        self.start_s = time.monotonic() + after_s
        self._thread = threading.Thread(target=self._send, args=(turns,), daemon=True)
        self._thread.start()
        return self

    def _send(self, turns: int | None) -> None:
        first = self._packets[0].dts or 0
        with suppress(av.FFmpegError):
            for number in count() if turns is None else range(turns * len(self._packets)):
                turn, index = divmod(number, len(self._packets))
                stored, shift = self._packets[index], turn * self._turn - first
                packet = av.Packet(bytes(stored))
                packet.stream, packet.time_base = self._sent, stored.time_base
                packet.is_keyframe, due = stored.is_keyframe, (stored.dts or 0) + shift
                error = round(self._misstamp(number) / self._tick_s)
                packet.pts, packet.dts = (stored.pts or 0) + shift + error, due
                if self._stopping.wait(self.start_s + due * self._tick_s - time.monotonic()):
                    return
                self._output.mux(packet)


class Message(NamedTuple):
    topic: str
    text: str
    is_retained: bool
    heard_s: float


class Subscriber:
    """It hears every topic, from when it is entered, and connects again if it has to."""

    def __init__(
        self, port: int, login: tuple[str, str] | None = None, ca: Path | None = None
    ) -> None:
        self.messages: list[Message] = []
        self._port, self._is_subscribed = port, threading.Event()
        self._client = client = paho.Client(CallbackAPIVersion.VERSION2)
        client.on_connect = lambda *_: client.subscribe("#", qos=1)  # type: ignore[assignment]
        client.on_subscribe = lambda *_: self._is_subscribed.set()
        client.on_message = lambda _, __, own: self.messages.append(
            Message(own.topic, own.payload.decode(), own.retain, time.monotonic())
        )
        if login:
            client.username_pw_set(*login)
        if ca:
            client.tls_set(str(ca))

    def __enter__(self) -> Self:
        self._client.connect(LOOPBACK, self._port)
        self._client.loop_start()
        if not self._is_subscribed.wait(10):
            raise ServerError("the broker took no subscription")
        return self

    def __exit__(self, *_: object) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def events(self) -> list[tuple[dict[str, Any], float]]:
        """Each with when it was heard."""
        gestures = (own for own in self.messages[:] if own.topic.endswith("/gesture"))
        return [(json.loads(own.text), own.heard_s) for own in gestures]
