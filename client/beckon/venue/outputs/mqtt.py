"""MQTT: a message for each gesture, availability, and Home Assistant's discovery."""

import hashlib
import json
import math
import queue
import ssl
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from beckon.events import Event
from beckon.venue.outputs import Output, OutputError, Presence, RefusedError
from beckon.venue.outputs.entries import Mqtt
from beckon.venue.templates import fields_of, filled, message, topic_level

_TIMEOUT_S, _KEEPALIVE_S = 3.0, 10


class MqttOutput(Output):
    """With no `presence` it only sends, and leaves a running gateway's availability alone.

    Each connection has a new client: an old one would resend its queue, however stale.
    """

    def __init__(self, entry: Mqtt, presence: Presence | None) -> None:
        self._entry, self._presence = entry, presence
        self._is_secure = entry.tls or entry.ca is not None
        self._port = entry.port or (8883 if self._is_secure else 1883)
        self.shown = f"{entry.host}:{self._port}"
        shard = f"-{presence.shard}" if presence and presence.shard else ""
        self._status_topic = f"{entry.prefix}/status{shard}"
        self._client: paho.Client | None = None
        self._answers: queue.SimpleQueue[ReasonCode | None] = queue.SimpleQueue()
        self._retained: dict[str, str | None] = {}
        self._is_contradicted = False

    def check(self) -> str:
        self.tend()
        return "accepts the login" if self._entry.username else "accepts a connection"

    def tend(self) -> None:
        if not (self._client and self._client.is_connected()):
            self._connect()
        if self._is_contradicted:
            self._is_contradicted, self._retained[self._status_topic] = False, None
        wanted = dict(self._announcements())
        for topic in {**self._retained, **wanted}:
            if self._retained.get(topic) != (text := wanted.get(topic, "")):
                self._publish(topic, text, is_retained=True)  # an empty one withdraws it
                self._retained[topic] = text
            if not text:
                del self._retained[topic]

    def send(self, event: Event) -> None:
        entry, properties = self._entry, None
        if entry.protocol == "5" and event.at and math.isfinite(entry.max_age):
            # Or the broker would keep it for a subscriber that is away.
            properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
            left_s = event.at.timestamp() + entry.max_age - time.time()
            properties.MessageExpiryInterval = min(max(math.ceil(left_s), 1), 2**31)
        topic = entry.topic or f"{entry.prefix}/{{camera}}/gesture"
        topic = filled(topic, fields_of(event), topic_level) or entry.prefix
        if reason := self._publish(topic, message(entry.message, event), properties):
            raise RefusedError(f"the broker refused the message: {reason}")

    def close(self) -> None:
        if self._presence and self._client and self._client.is_connected():
            with suppress(OutputError):
                for topic in [own for own, text in self._retained.items() if text == "online"]:
                    self._publish(topic, "offline", is_retained=True)
        self._drop()

    def _connect(self) -> None:
        self._drop()
        entry = self._entry
        answers = self._answers = queue.SimpleQueue()
        protocol = paho.MQTTv5 if entry.protocol == "5" else paho.MQTTv311
        client = paho.Client(
            CallbackAPIVersion.VERSION2, protocol=protocol, reconnect_on_failure=False
        )
        client.on_connect = client.on_publish = lambda *said: answers.put(said[3])
        client.on_disconnect = lambda *_: answers.put(None)
        client.on_message = self._hear_status
        client.connect_timeout = _TIMEOUT_S
        if entry.username is not None:
            password = entry.password.get_secret_value() if entry.password else None
            client.username_pw_set(entry.username, password)
        if self._is_secure:
            client.tls_set_context(ssl.create_default_context(cafile=entry.ca))
        if self._presence:
            client.will_set(self._status_topic, "offline", qos=1, retain=True)
        client.connect(entry.host, self._port, _KEEPALIVE_S)
        client.loop_start()
        self._client, self._retained = client, dict.fromkeys(self._retained)
        if reason := self._answer():
            self._drop()
            raise OutputError(f"the broker refused the connection: {reason}")
        if self._presence:
            client.subscribe(self._status_topic)

    def _hear_status(self, _: object, __: object, message: paho.MQTTMessage) -> None:
        """The will of an old connection, or of another output's, may come after our own word."""
        self._is_contradicted |= message.payload != b"online" and not message.retain

    def _publish(
        self, topic: str, text: str, properties: Properties | None = None, is_retained: bool = False
    ) -> str | None:
        """Why the broker would not take it, if it would not."""
        assert self._client
        self._client.publish(topic, text, 1, is_retained, properties)
        return self._answer()

    def _answer(self) -> str | None:
        """One thing is asked at a time, so the next answer is its own."""
        with suppress(queue.Empty):
            if (reason := self._answers.get(timeout=_TIMEOUT_S)) is not None:
                return str(reason) if reason.is_failure else None
        self._drop()
        raise OutputError("the broker closed the connection, or does not answer")

    def _drop(self) -> None:
        client, self._client = self._client, None
        if client:
            client.disconnect(ReasonCode(PacketTypes.DISCONNECT, "Disconnect with will message"))
            client.loop_stop()

    def _announcements(self) -> Iterator[tuple[str, str]]:
        if not self._presence:
            return
        yield self._status_topic, "online"
        for camera, is_watched in self._presence.cameras().items():
            base = f"{self._entry.prefix}/{topic_level(camera)}"
            yield f"{base}/status", "online" if is_watched else "offline"
            if self._entry.home_assistant:
                key = f"beckon_{hashlib.sha256(base.encode()).hexdigest()[:16]}"
                gestures = list(self._presence.gestures(camera))
                config = self._discovery(key, camera, base) | {"event_types": gestures}
                yield f"homeassistant/event/{key}/config", json.dumps(config)

    def _discovery(self, key: str, camera: str, base: str) -> dict[str, Any]:
        return {
            "name": "Gesture",
            "unique_id": key,
            "state_topic": f"{base}/gesture",
            "value_template": "{{ dict(value_json, event_type=value_json.gesture) | tojson }}",
            "availability": [{"topic": self._status_topic}, {"topic": f"{base}/status"}],
            "availability_mode": "all",
            "device": {"identifiers": [key], "name": camera, "manufacturer": "Beckon"},
        }
