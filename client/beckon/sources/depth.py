"""Joins a recording of depth to one of colour."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain

from pydantic import ValidationError

from beckon.sources.footage import Footage, raw_codec
from beckon_backend.contract import DepthFormat, Packet
from beckon_backend.decode import Frame
from beckon_backend.errors import InputError, describe
from beckon_backend.picture import Pixels

_REORDERING_S = 1.0
"""Colour comes in decoding order, so depth is kept for this long after it is first passed."""
_LONGEST_LACK_S = 0.5


def depth_format(image: Pixels) -> DepthFormat:
    height, width = image.shape
    try:
        return DepthFormat.model_validate(
            {"codec": raw_codec(image), "width": width, "height": height}
        )
    except ValidationError as error:
        raise InputError(f"depth: {describe(error)}") from error


def with_depth(colour: Footage, depth: Footage) -> Footage:
    """Each packet gets the frame of depth that is nearest in time."""
    if colour.live:
        raise InputError("is live, and cannot be joined to a recording of depth")
    frames = depth.frames()
    first = next(frames, None)
    if first is None or first.has_colour:
        raise InputError(f"its depth has {'colour, so it is not depth' if first else 'no frames'}")
    packets = _joined(colour.packets, chain([first], frames))
    return replace(colour, packets=packets, depth=depth_format(first.grey()))


def _joined(
    packets: Generator[Packet, None, None], depths: Iterator[Frame]
) -> Generator[Packet, None, None]:
    recent = [next(depths)]
    with closing(packets):
        for packet in packets:
            time_s = packet.time_us / 1e6
            while recent[-1].time_s < time_s and (frame := next(depths, None)):
                recent = [*(own for own in recent if own.time_s > time_s - _REORDERING_S), frame]
            _, index = min((abs(own.time_s - time_s), i) for i, own in enumerate(recent))
            if time_s > recent[-1].time_s + _LONGEST_LACK_S:
                raise InputError(f"goes on after its depth ends, at {recent[-1].time_s:.1f} s")
            yield packet._replace(depth=recent[index].grey().tobytes())
