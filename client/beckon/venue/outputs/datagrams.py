"""UDP text and OSC, for media players and show control. Neither is acknowledged."""

import socket
from typing import Any

from pythonosc.osc_message_builder import BuildError, OscMessageBuilder

from beckon.events import Event
from beckon.venue.outputs import Output, RefusedError
from beckon.venue.outputs.entries import Osc, Udp
from beckon.venue.templates import fields_of, filled, message, structured, url_part


class DatagramOutput(Output):
    def __init__(self, entry: Udp | Osc) -> None:
        self._entry, self.shown = entry, f"{entry.host}:{entry.port}"

    def check(self) -> str:
        with self._socket():
            return "has a route; UDP cannot tell whether anything listens"

    def send(self, event: Event) -> None:
        entry = self._entry
        data = (
            _osc(entry, event) if isinstance(entry, Osc) else message(entry.message, event).encode()
        )
        with self._socket() as sender:
            sender.send(data)

    def _socket(self) -> socket.socket:
        """IPv4 first, since players seldom listen on anything else."""
        found = socket.getaddrinfo(self._entry.host, self._entry.port, type=socket.SOCK_DGRAM)
        family, kind, _, _, address = min(found, key=lambda own: own[0] != socket.AF_INET)
        sender = socket.socket(family, kind)
        try:
            sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, True)
            sender.connect(address)
        except OSError:
            sender.close()
            raise
        return sender


def _osc(entry: Osc, event: Event) -> bytes:
    fields = fields_of(event)
    builder = OscMessageBuilder(filled(entry.address, fields, url_part))
    for argument in _flat(structured(entry.message, fields)):
        builder.add_arg("" if argument is None else argument)
    try:
        return builder.build().dgram
    except BuildError as error:
        raise RefusedError(f"its arguments do not fit OSC: {error}") from error


def _flat(value: Any) -> list[Any]:
    return [own for item in value for own in _flat(item)] if isinstance(value, list) else [value]
