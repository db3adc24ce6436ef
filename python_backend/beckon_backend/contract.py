"""The wire contract, version 1. Client and server both import it; docs/protocol.md describes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntFlag, StrEnum
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from beckon_backend.errors import InputError, describe
from beckon_backend.geometry import Box
from beckon_backend.picture import Pixels

GESTURES_MODEL, CLASSIFY_MODEL = "gestures", "classify"
SETUP, DATA, INDEX, DEPTH, REPLY = "SETUP", "DATA", "INDEX", "DEPTH", "REPLY"
NO_GESTURE = "none"
DRAINING_FILE = "beckon-draining"
"""While the server's working folder holds this, it sends its cameras elsewhere."""

MAX_PIXELS = 4096 * 3072
MAX_REQUEST_BYTES = 64 * 2**20
MAX_REQUEST_PACKETS = 512
MAX_CODED_BYTES = 16 * 2**20
MAX_SETUP_BYTES = 2**18
MAX_LIVE_FPS = 240
MAX_ZONES, LONGEST_HOLD_S, LONGEST_RULE_S = 32, 5.0, 3600.0
MAX_HOLD_S = 0.07
"""The longest that a live client may keep a packet back, to send several together."""
IDLE_TIMEOUT_S = 10.0
"""A server with the default settings forgets a camera that is silent for this long."""

Codec = Literal["h264", "hevc", "jpeg", "yuv420p", "bgr24", "rgb24", "gray", "gray16"]
Rotation = Literal[0, 90, 180, 270]
RAW_CODECS = ("yuv420p", "bgr24", "rgb24", "gray", "gray16")
INTRA_CODECS = ("jpeg", *RAW_CODECS)
"""Each frame stands alone."""

_NOTHING = np.zeros((1, 0), np.uint8)
_Fraction = Annotated[float, Field(ge=0, le=1)]
_Name = Annotated[str, Field(min_length=1, max_length=255, pattern=r"^[^\x00]*$")]
Polygon = Annotated[list[tuple[_Fraction, _Fraction]], Field(min_length=3, max_length=64)]
"""Corners, as fractions of the upright frame's width and height."""
WHOLE_FRAME = [(0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0)]


class Strict(BaseModel):
    """What people write. A misspelt key is an error, not a default."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        ser_json_bytes="base64",
        val_json_bytes="base64",
    )


class Zone(Strict):
    """A part of the view, and its rules. A bare polygon stands for one that has none.

    Attributes:
        hand_px: The smallest and the largest hand that counts.
        hold_s: How long a pose must be held.
        cooldown_s: After an event, the zone gives no other for this long.
        wake: Only the hand that has made this gesture counts, until it has made none for `awake_s`.
    """

    polygon: Polygon = WHOLE_FRAME
    hand_px: tuple[float, float] | None = None
    hold_s: Annotated[float, Field(ge=0, le=LONGEST_HOLD_S)] = 0.0
    cooldown_s: Annotated[float, Field(ge=0, le=LONGEST_RULE_S)] = 0.0
    wake: str | None = None
    awake_s: Annotated[float, Field(gt=0, le=LONGEST_RULE_S)] = 10.0

    @model_validator(mode="before")
    @classmethod
    def _from_polygon(cls, given: object) -> object:
        return given if isinstance(given, dict | Zone) else {"polygon": given}


class Settings(Strict):
    """How one camera is watched.

    Attributes:
        rotation: Degrees clockwise that make the picture upright.
        mirror: The picture is a mirror image, as from a selfie camera.
        gestures: Report only these. `None` reports all that the pack has.
        sensitivity: Higher misses fewer gestures and raises more false events.
        zones: If there are any, only hands inside one count, and events name it.
        masks: Hands inside these never count.
        depth_unit_m: What a step of 16-bit depth stands for. Most cameras count millimetres.
    """

    rotation: Rotation = 0
    mirror: bool = False
    gestures: list[str] | None = None
    sensitivity: _Fraction = 0.5
    zones: Annotated[dict[_Name, Zone], Field(max_length=MAX_ZONES)] = {}
    masks: Annotated[list[Polygon], Field(max_length=MAX_ZONES)] = []
    depth_unit_m: Annotated[float, Field(gt=0, le=1)] = 0.001

    @property
    def wakes(self) -> set[str]:
        return {zone.wake for zone in self.zones.values() if zone.wake}

    def reported(self, labels: Sequence[str]) -> list[str]:
        """Those of a pack's gestures that the camera can report."""
        chosen = labels if self.gestures is None else {*self.gestures, *self.wakes}
        return [label for label in labels if label in chosen]


class DepthFormat(Strict):
    """Raw depth that comes with each colour frame, and shows the same view."""

    codec: Literal["gray", "gray16"]
    width: Annotated[int, Field(ge=2, le=4096)]
    height: Annotated[int, Field(ge=2, le=4096)]

    @property
    def dtype(self) -> str:
        return "u1" if self.codec == "gray" else "<u2"

    @property
    def frame_bytes(self) -> int:
        return self.width * self.height * np.dtype(self.dtype).itemsize


class Setup(Strict):
    """What a sequence's first request says of its camera."""

    version: Literal[1] = 1
    camera: _Name
    codec: Codec
    parameter_sets: bytes = b""
    width: Annotated[int, Field(ge=0)] = 0
    height: Annotated[int, Field(ge=0)] = 0
    depth: DepthFormat | None = None
    live: bool = False
    tracks: bool = False
    settings: Settings = Settings()

    @model_validator(mode="after")
    def _size_is_usable(self) -> Self:
        if self.codec in RAW_CODECS and min(self.width, self.height) < 2:
            raise ValueError("raw frames need a width and a height of at least 2")
        if self.width * self.height > MAX_PIXELS:
            raise ValueError(f"{self.width}x{self.height} is over the limit of {MAX_PIXELS} pixels")
        return self


class Flag(IntFlag):
    KEYFRAME = 1
    DISCONTINUITY = 2
    """Packets were lost before this one."""
    TRACKS = 4
    """This request's reply is to have tracks."""


_KEYFRAME, _DISCONTINUITY, _TRACKS = map(int, Flag)
"""An enum's arithmetic is slow."""


class Packet(NamedTuple):
    """One frame, coded or raw. `time_us` is when it is shown, in the stream's own time."""

    data: bytes | memoryview
    time_us: int
    flags: int = Flag.KEYFRAME.value
    depth: bytes | memoryview = b""

    @property
    def size(self) -> int:
        return len(self.data) + len(self.depth)

    @property
    def is_keyframe(self) -> bool:
        return bool(self.flags & _KEYFRAME)

    @property
    def follows_gap(self) -> bool:
        return bool(self.flags & _DISCONTINUITY)


@dataclass(frozen=True, slots=True)
class Request:
    """Packets in decoding order. The request that has a `setup` starts its sequence."""

    packets: list[Packet]
    setup: Setup | None = None
    end: bool = False

    @property
    def asks_for_tracks(self) -> bool:
        return any(packet.flags & _TRACKS for packet in self.packets)

    def to_tensors(self) -> dict[str, Pixels]:
        """Each tensor has a leading batch dimension of 1."""
        index = [(len(packet.data), packet.time_us, packet.flags) for packet in self.packets]
        tensors = {
            DATA: to_tensor(b"".join([packet.data for packet in self.packets])),
            INDEX: np.array(index, "<i8").reshape(1, -1, 3),
        }
        if depth := b"".join([packet.depth for packet in self.packets]):
            tensors[DEPTH] = to_tensor(depth)
        if self.setup:
            tensors[SETUP] = to_tensor(self.setup.model_dump_json(exclude_defaults=True).encode())
        return tensors

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Pixels], start: bool, end: bool) -> "Request":
        """Check and unpack what a client sent. The packets are views of `tensors`, not copies."""
        data, index, depth = tensors[DATA], tensors[INDEX], tensors.get(DEPTH, _NOTHING)
        if len(data) != 1 or len(depth) != 1:
            raise InputError(f"the batch dimension is {max(len(data), len(depth))}; it must be 1")
        size, count = data.size + depth.size, index.shape[1]
        if size > MAX_REQUEST_BYTES or count > MAX_REQUEST_PACKETS:
            raise InputError(
                f"{count} packets in {size} bytes; a request may hold "
                f"{MAX_REQUEST_PACKETS} packets and {MAX_REQUEST_BYTES} bytes"
            )
        packets, offset, view = [], 0, data[0].data
        for length, time_us, flags in index[0].tolist():
            if length <= 0:
                raise InputError(f"{INDEX} gives a packet {length} bytes")
            packets.append(Packet(view[offset : offset + length], time_us, flags))
            offset += length
        if offset != data.size:
            raise InputError(f"{INDEX} adds up to {offset} bytes, but {DATA} has {data.size}")
        if depth.size:
            if not count or depth.size % count:
                raise InputError(f"{DEPTH}'s {depth.size} bytes are not {count} equal frames")
            frames = depth.reshape(count, -1)
            packets = [own._replace(depth=frames[i].data) for i, own in enumerate(packets)]
        if start != (SETUP in tensors):
            raise InputError(f"{SETUP} must come with a sequence's first request, and only then")
        return cls(packets, _read_setup(tensors[SETUP]) if start else None, end)


def _read_setup(tensor: Pixels) -> Setup:
    if tensor.size > MAX_SETUP_BYTES:
        raise InputError(f"{SETUP} has {tensor.size} bytes; the limit is {MAX_SETUP_BYTES}")
    try:
        return Setup.model_validate_json(tensor.tobytes())
    except ValidationError as error:
        raise InputError(f"{SETUP}: {describe(error)}") from error


def to_tensor(data: bytes) -> Pixels:
    return np.frombuffer(data, np.uint8)[None]


class Gesture(BaseModel, frozen=True):
    """One gesture, recognised once.

    Attributes:
        gesture: Its name.
        confidence: The classifier's mean probability for it, up to the moment that it fired.
        start_s: When it began, in the stream's own time.
        time_s: When it fired.
        box: The hand, in pixels of the upright frame.
        track: Which of this camera's hands made it.
        early: Whether it fired while still under way, rather than at its end.
        zone: The zone that it was made in, if the camera has zones.
    """

    gesture: str
    confidence: float
    start_s: float
    time_s: float
    box: Box
    track: int
    early: bool
    zone: str | None = None


class TrackState(BaseModel, frozen=True):
    """A hand at one instant. `progress` runs from 0 to 1, where its pose fires."""

    track: int
    time_s: float
    box: Box
    pose: str | None = None
    progress: float = 0.0
    ended: bool = False
    zone: str | None = None


class ErrorCode(StrEnum):
    NEED_KEYFRAME = "need_keyframe"
    RESTART = "restart"
    FULL = "full"
    BAD_INPUT = "bad_input"


class Fault(BaseModel, frozen=True):
    code: ErrorCode
    message: str


class PackInfo(BaseModel, frozen=True):
    """`window_s` is how much of a clip a window pack classifies."""

    kind: str
    modality: str
    gestures: list[str]
    window_s: float | None = None


class Reply(BaseModel):
    """The answer to one request, as JSON. Fields at their defaults are left out.

    Attributes:
        time_s: The time of the latest frame that has been examined.
        holding: Tracks whose gesture has fired and is still under way.
        busy: A gesture may be under way, or a zone's rule is running, so a restart could be felt.
        deciding: A gesture may be about to fire, so frames are best not held back.
        draining: The server is about to stop. Start again, elsewhere, once it is not `busy`.
        server: In a sequence's first reply: a name that tells this server from others.
        size: The upright frame's width and height, when they are first known or have changed.
        shed: Frames dropped because the server is overloaded.
        lost: Frames dropped because they, or frames that they depend on, could not be decoded.
        room: The most packets that the next request should hold, lest it keep others waiting.
        look_hz: In a sequence's first reply: only the first frame of each such slot is examined.
        pack: What is being served. It answers a sequence that starts and ends with no packets.
        scores: From `classify` only: each label's probability.
    """

    events: list[Gesture] = Field(default_factory=list)
    tracks: list[TrackState] = Field(default_factory=list)
    time_s: float = 0.0
    holding: list[int] = Field(default_factory=list)
    busy: bool = False
    deciding: bool = False
    draining: bool = False
    server: str = ""
    size: tuple[int, int] | None = None
    shed: int = 0
    lost: int = 0
    room: int = 0
    look_hz: float = 0.0
    pack: PackInfo | None = None
    scores: dict[str, float] | None = None
    error: Fault | None = None

    @classmethod
    def refusal(cls, code: ErrorCode, message: str) -> "Reply":
        return cls(error=Fault(code=code, message=message))

    def to_json(self) -> bytes:
        said = {name for name, value in vars(self).items() if value}
        return self.model_dump_json(include=said, exclude_none=True).encode()
