"""Webhooks, signed as standardwebhooks.com describes."""

import base64
import hmac
import socket
import ssl
import time
from contextlib import suppress
from urllib.parse import urlsplit

import httpx

from beckon.events import Event
from beckon.venue.outputs import Output, OutputError, RefusedError, cause_of
from beckon.venue.outputs.entries import Webhook
from beckon.venue.templates import fields_of, filled, is_json, message, url_part

_FINAL_STATUSES = (400, 413, 415, 422)
"""These are about the event. Any other may pass once the receiver is mended."""


class WebhookOutput(Output):
    def __init__(self, entry: Webhook) -> None:
        self._entry, self._parts = entry, urlsplit(entry.url.get_secret_value())
        self.shown = f"{self._parts.scheme}://{self._parts.netloc.rpartition('@')[2]}"
        self._client: httpx.Client | None = None

    def check(self) -> str:
        host, is_secure = self._parts.hostname or "", self._parts.scheme == "https"
        address = host, self._parts.port or (443 if is_secure else 80)
        with socket.create_connection(address, self._entry.timeout) as connection:
            if is_secure:
                self._trust().wrap_socket(connection, server_hostname=host).close()
        return "accepts a connection"

    def send(self, event: Event) -> None:
        entry, now = self._entry, str(int(time.time()))
        body = message(entry.message, event).encode()
        kind = "application/json" if is_json(entry.message) else "text/plain; charset=utf-8"
        headers = {"content-type": kind, "webhook-id": event.id, "webhook-timestamp": now}
        if entry.secret:
            signed = b".".join([event.id.encode(), now.encode(), body])
            digest = hmac.digest(_key(entry.secret.get_secret_value()), signed, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(digest).decode()}"
        headers |= {name.lower(): own.get_secret_value() for name, own in entry.headers.items()}
        url = filled(entry.url.get_secret_value(), fields_of(event), url_part)
        # A proxy that is set for the web must not be sent a venue's commands.
        self._client = self._client or httpx.Client(
            verify=self._trust(), timeout=entry.timeout, trust_env=False
        )
        try:
            # Streamed, so that an answer of any length is never read.
            with self._client.stream("POST", url, content=body, headers=headers) as response:
                status = response.status_code
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise OutputError(cause_of(error)) from None
        if not 200 <= status < 300:
            is_own_path = url != entry.url.get_secret_value()
            is_final = status in _FINAL_STATUSES or (status == 404 and is_own_path)
            failure = RefusedError if is_final else OutputError
            raise failure(f"it answered with status {status}")

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            client.close()

    def _trust(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self._entry.ca)


def _key(secret: str) -> bytes:
    if secret.startswith("whsec_"):
        with suppress(ValueError):
            return base64.b64decode(secret.removeprefix("whsec_") + "==")
    return secret.encode()
