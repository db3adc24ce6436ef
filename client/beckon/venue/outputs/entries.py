"""What the venue file says of each output."""

import math
import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from beckon.events import Event
from beckon.venue.templates import Arguments, Template, Text, checked, placeholders
from beckon.venue.values import Duration, Entry, GestureNames, Names, Place, one_of, spelling

_Port = Annotated[int, Field(ge=1, le=65535)]


def _host(written: str) -> str:
    if not re.fullmatch(
        r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[0-9a-fA-F.]*(:[0-9a-fA-F.]*){2,7}", written
    ):
        raise ValueError("write only a name or an address here; the port has a key of its own")
    return written


_Host = Annotated[str, AfterValidator(_host)]


class Common(Entry):
    cameras: Names | None = None
    """Only these cameras' events."""
    zones: Names | None = None
    gestures: GestureNames | None = None
    max_age: Annotated[Duration, Field(gt=0)] = 10
    """An event older than this is kept in the journal, and not delivered."""
    message: Template = None
    """Text or a structure, with placeholders such as {gesture}. The default is the event's JSON."""

    def wants(self, event: Event) -> bool:
        filters = self.cameras, self.zones, self.gestures
        found = event.camera, event.zone, event.gesture
        return all(
            names is None or (own is not None and spelling(own) in map(spelling, names))
            for names, own in zip(filters, found, strict=True)
        )


class Lines(Common):
    """A line for each event."""

    type: Literal["jsonl"]
    path: Place | None = None
    """The default is standard output."""
    max_age: Annotated[Duration, Field(gt=0)] = Field(default_factory=lambda: math.inf)
    """The default is `forever`, since a record is no command."""


def _web_url(url: SecretStr) -> SecretStr:
    try:
        parts = urlsplit(url.get_secret_value())
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable or any(placeholders(parts.netloc)):
        raise ValueError("write it as https://HOST/PATH, with any placeholders after the host")
    checked(url.get_secret_value())
    return url


def _header(value: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]([ -~]*[!-~])?", value.get_secret_value()):
        raise ValueError("a header is one line of ASCII")
    return value


class Webhook(Common):
    """An HTTP POST for each event."""

    type: Literal["webhook"]
    url: Annotated[SecretStr, AfterValidator(_web_url)]
    secret: Annotated[SecretStr, Field(min_length=1)] | None = None
    """Signs each request, as Standard Webhooks describes."""
    headers: dict[
        Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")],
        Annotated[SecretStr, AfterValidator(_header)],
    ] = {}
    ca: Place | None = None
    """A PEM file of the authority to trust, if not the system's."""
    timeout: Annotated[Duration, Field(gt=0, le=60)] = 5


def _topic(written: str) -> str:
    if not re.fullmatch(r"[^+#$\0][^+#\0]{0,255}", written):
        raise ValueError("a topic to publish on has no + or #, and does not begin with $")
    return written


_Topic = Annotated[Text, AfterValidator(_topic)]


class Mqtt(Common):
    """A message for each event, with availability."""

    type: Literal["mqtt"]
    host: _Host
    port: _Port | None = None
    """The default is 1883, or 8883 with TLS."""
    username: str | None = None
    password: SecretStr | None = None
    tls: bool = False
    ca: Place | None = None
    """A PEM file of the authority to trust, if not the system's. It implies `tls`."""
    protocol: Annotated[Literal["5", "3.1.1"], BeforeValidator(str, str | int)] = "5"
    prefix: _Topic = "beckon"
    topic: _Topic | None = None
    """The default is PREFIX/{camera}/gesture."""
    home_assistant: bool = False
    """Announce each camera to Home Assistant."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.home_assistant and (self.message is not None or self.topic):
            raise ValueError(
                "Home Assistant needs the default topic and message; add a second output for these"
            )
        if self.password and self.username is None:
            raise ValueError("a password needs a username")
        return self


class Udp(Common):
    """A datagram of text for each event."""

    type: Literal["udp"]
    host: _Host
    port: _Port
    message: Template = "{gesture}"


class Osc(Common):
    """An Open Sound Control message for each event."""

    type: Literal["osc"]
    host: _Host
    port: _Port
    address: Annotated[Text, Field(pattern=r"^/[!-~]*$")] = "/beckon/{camera}/{gesture}"
    message: Arguments = ["{confidence}", "{id}"]
    """Its arguments."""

    @model_validator(mode="after")
    def _arguments_are_flat(self) -> Self:
        arguments = self.message if isinstance(self.message, list) else [self.message]
        if any(isinstance(own, dict) for own in arguments):
            raise ValueError("an OSC message is a list of numbers and texts")
        return self


def _of_known_type(written: object) -> object:
    kinds = ("jsonl", "webhook", "mqtt", "udp", "osc")
    keys = [key for key in written if spelling(key) == "type"] if isinstance(written, dict) else []
    if not (isinstance(written, dict) and keys and written[keys[0]]):
        raise ValueError(f"an output needs a type; add `type:` with one of {', '.join(kinds)}")
    rest = {key: value for key, value in written.items() if key not in keys}
    return rest | {"type": one_of(str(written[keys[0]]), kinds, "type")}


OutputEntry = Annotated[
    Lines | Webhook | Mqtt | Udp | Osc, Field(discriminator="type"), BeforeValidator(_of_known_type)
]
