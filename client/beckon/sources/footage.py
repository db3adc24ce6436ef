"""What every source is, once it is open."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass

from pydantic import ValidationError

from beckon_backend.contract import Codec, DepthFormat, Packet, Settings, Setup
from beckon_backend.decode import Decoder, Frame
from beckon_backend.errors import InputError, describe
from beckon_backend.picture import Pixels


@dataclass(frozen=True)
class Footage:
    """Packets, and what a decoder must know of them. Reading `packets` may block.

    Attributes:
        rotation: Degrees clockwise that the source says its picture must be turned.
    """

    codec: Codec
    packets: Generator[Packet, None, None]
    width: int = 0
    height: int = 0
    parameter_sets: bytes = b""
    rotation: int = 0
    live: bool = False
    duration_s: float | None = None
    depth: DepthFormat | None = None

    def setup(self, camera: str, settings: Settings, tracks: bool = False) -> Setup:
        rotation = (self.rotation + settings.rotation) % 360
        return checked_setup(
            camera=camera,
            codec=self.codec,
            parameter_sets=self.parameter_sets,
            width=self.width,
            height=self.height,
            depth=self.depth,
            live=self.live,
            tracks=tracks,
            settings=settings.model_copy(update={"rotation": rotation}),
        )

    def frames(self, unfiltered_frames: int = 0) -> Generator[Frame, None, None]:
        """Decode it here, as a server would."""
        decoder = Decoder(self.setup("footage", Settings()), None, unfiltered_frames)
        with closing(self.packets) as packets:
            for packet in packets:
                yield from decoder.decode(packet) if packet.data else ()
        yield from decoder.interrupt("the footage has ended")


def checked_setup(**fields: object) -> Setup:
    try:
        return Setup.model_validate(fields)
    except ValidationError as error:
        raise InputError(describe(error)) from error


def microseconds(time_s: float) -> int:
    return round(time_s * 1e6)


def raw_packet(image: Pixels, time_s: float) -> Packet:
    return Packet(image.tobytes(), microseconds(time_s))


def raw_codec(image: Pixels, colours: str = "bgr") -> Codec:
    if image.ndim == 3:
        return "bgr24" if colours == "bgr" else "rgb24"
    return "gray16" if image.itemsize == 2 else "gray"


def lost_packet(time_s: float) -> Packet:
    """Stands for a frame that could not be read, so that it is counted. It is never sent."""
    return Packet(b"", microseconds(time_s))
