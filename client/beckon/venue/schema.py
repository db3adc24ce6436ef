"""The venue file, format 1. docs/venue.md is its guide, and `make generated` its JSON Schema."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, ValidationInfo, model_validator

from beckon.server.listener import LOOPBACK, is_loopback
from beckon.sources import Source
from beckon.sources.network import Address, is_url
from beckon.sources.webcam import webcam_number
from beckon.venue.outputs.entries import OutputEntry
from beckon.venue.values import (
    BY_NAME,
    WITH_UNIT,
    Corners,
    Duration,
    Entry,
    GestureName,
    GestureNames,
    Name,
    Place,
    Port,
    Surroundings,
    short_for,
)
from beckon_backend import contract
from beckon_backend.errors import InputError

_HandSize = Annotated[float, Field(ge=0, le=4096), WITH_UNIT]


class Zone(Entry):
    """A part of a camera's view, and the rules that hold in it."""

    polygon: Corners = contract.WHOLE_FRAME
    """Its corners, as fractions of the upright picture. The default is all of it."""
    hand_px: tuple[_HandSize, _HandSize] | None = None
    """The smallest and the largest hand that counts."""
    hold: Annotated[Duration, Field(le=contract.LONGEST_HOLD_S)] = 0
    """How long a pose must be held."""
    cooldown: Annotated[Duration, Field(le=contract.LONGEST_RULE_S)] = 0
    """After an event, the zone gives no other for this long."""
    wake: GestureName | None = None
    """Only the hand that has made this gesture counts."""
    awake: Annotated[Duration, Field(gt=0, le=contract.LONGEST_RULE_S)] = 10
    """How long that hand keeps control after its last gesture."""

    @model_validator(mode="after")
    def _sizes_are_in_order(self) -> Self:
        if self.hand_px and self.hand_px[0] >= self.hand_px[1]:
            raise ValueError("hand_px is the smallest hand, then the largest")
        return self

    def on_the_wire(self) -> contract.Zone:
        return contract.Zone(
            polygon=self.polygon,
            hand_px=self.hand_px,
            hold_s=self.hold,
            cooldown_s=self.cooldown,
            wake=self.wake,
            awake_s=self.awake,
        )


def _located(url: SecretStr, info: ValidationInfo) -> SecretStr:
    surroundings: Surroundings = info.context  # type: ignore[assignment]
    place = url.get_secret_value().strip()
    if is_url(place):
        try:
            Address.parse(place)
        except InputError as error:
            raise ValueError(f"this {error}") from None
    elif webcam_number(place) is None:
        if re.search(r"[@=?&]|^[\w.-]{2,}:", place) and not os.path.exists(
            surroundings.folder / place
        ):
            raise ValueError("there is no such file; a camera's URL begins with rtsp:// or http://")
        place = str(surroundings.folder / os.path.expanduser(place))
    return SecretStr(place)


class Camera(Entry):
    """One camera."""

    url: Annotated[SecretStr, AfterValidator(_located)]
    """RTSP, HTTP MJPEG, `webcam:N`, or a video file to play round and round."""
    username: str | None = None
    password: SecretStr | None = None
    verify: bool = True
    """Whether to check the certificate of an rtsps or https camera."""
    rotation: Annotated[contract.Rotation, WITH_UNIT] = 0
    """Degrees clockwise that make the picture upright."""
    mirrored: bool = False
    gestures: GestureNames | None = None
    """Report only these."""
    sensitivity: Annotated[float, Field(ge=0, le=1), WITH_UNIT] = 0.5
    """Higher misses fewer gestures and raises more false events."""
    zones: Annotated[
        dict[Name, Annotated[Zone, short_for("polygon", Corners, Zone)]],
        Field(max_length=contract.MAX_ZONES),
        BY_NAME,
    ] = {}
    """If there are any, only hands inside one count."""
    masks: Annotated[list[Corners], Field(max_length=contract.MAX_ZONES)] = []
    """Polygons in which no hand counts."""

    def source(self, name: str) -> Source:
        place = self.url.get_secret_value()
        if is_url(place):
            password = self.password.get_secret_value() if self.password else None
            address = Address.parse(place).signed_in(self.username, password)
            return Source(address.shown, name, address=address._replace(verify=self.verify))
        return Source(place, name, webcam_number(place), is_looped=webcam_number(place) is None)

    def settings(self) -> contract.Settings:
        return contract.Settings(
            rotation=self.rotation,
            mirror=self.mirrored,
            gestures=self.gestures,
            sensitivity=self.sensitivity,
            zones={name: zone.on_the_wire() for name, zone in self.zones.items()},
            masks=self.masks,
        )


def _address(written: str) -> str | None:
    return None if written.casefold() == "embedded" else written


class Server(Entry):
    """Where gestures are recognised."""

    address: Annotated[str | None, AfterValidator(_address)] = None
    """HOST:PORT of a running server or proxy. The default is `embedded`."""
    certs: Place | None = None
    """The client's folder of certificates, for TLS."""
    pack: Place | None = None
    """For the embedded server: a pack other than the shipped one."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.address and self.pack:
            raise ValueError("a running server has its own pack; give an address or a pack")
        if self.certs and not self.address:
            raise ValueError("certs are for a running server; give its address")
        return self


def _hard_to_guess(token: SecretStr) -> SecretStr:
    if len(token.get_secret_value()) < 16:
        raise ValueError("a token has 16 characters or more")
    return token


class Page(Entry):
    """The live page and its feed."""

    host: str = LOOPBACK
    port: Port = 8470
    token: Annotated[SecretStr, AfterValidator(_hard_to_guess)] | None = None
    """Whoever has it can see the cameras. Any host but loopback needs one."""
    origins: list[str] = []
    """Other sites whose pages may read the feed, as in http://localhost:3000."""

    @model_validator(mode="after")
    def _is_guarded(self) -> Self:
        if not (self.token or is_loopback(self.host)):
            raise ValueError(
                "a page that leaves loopback needs a token; add `token: ${PAGE_TOKEN}`"
            )
        return self


def _long_enough(retention_s: float) -> float:
    if retention_s < 3600:
        raise ValueError("a bare number is seconds, and the least is 1h; for days write 30d")
    return retention_s


class Journal(Entry):
    """Where every event is kept."""

    path: Place | None = None
    """The default is beside the venue file, as NAME.journal."""
    retention: Annotated[Duration, AfterValidator(_long_enough)] = 30 * 86400
    max_events: Annotated[int, Field(ge=100)] = 1_000_000

    def path_for(self, venue_file: Path, shard: str = "") -> Path:
        path = self.path or venue_file.with_suffix(".journal")
        return path.with_stem(f"{path.stem}-{shard}") if shard else path


class Venue(Entry):
    """A Beckon venue."""

    version: Annotated[Literal[1], WITH_UNIT] = 1
    cameras: Annotated[
        dict[Name, Annotated[Camera, short_for("url", str, Camera)]],
        Field(min_length=1, max_length=4096),
        BY_NAME,
    ]
    outputs: Annotated[dict[Name, OutputEntry], Field(max_length=256), BY_NAME] = {}
    server: Annotated[Server, short_for("address", str, Server)] = Server()
    page: Page = Page()
    journal: Annotated[Journal, short_for("path", str, Journal)] = Journal()
