"""Seeded requests that are wrong in every way that a careless client's might be."""

from collections.abc import Callable, Iterator
from random import Random
from typing import Any

import cv2
import numpy as np

from beckon.engines import wire
from beckon_backend.contract import CLASSIFY_MODEL, DATA, INDEX, SETUP, Packet, Request, Setup

_SEQUENCES = 12
_SETUPS = (
    b"",
    b"[]",
    b"\xff\xfe{",
    b"[" * 5000,
    b'{"camera": "a", "codec": "vp9"}',
    b'{"camera": "a\\u0000", "codec": "jpeg", "live": true}',
    b'{"camera": "\\ud83d\\ude00\\"\\n}", "codec": "jpeg", "live": true}',
    b'{"camera": "a", "codec": "gray", "width": 2000000000, "height": 2000000000}',
    b'{"camera": "a", "codec": "h264", "parameter_sets": "AQID"}',
    b'{"camera": "a", "codec": "hevc", "version": 99}',
    b'{"camera": "a", "codec": "jpeg", "settings": {"zones": {"z": 5}, "sensitivity": NaN}}',
    b'{"camera": "a", "codec": "jpeg", "depth": {"codec": "gray", "width": 4096, "height": 4096}}',
)


def requests(seed: int, setup: Setup, packets: list[Packet]) -> Iterator[Any]:
    """Each begins as a good request of that stream's, and is then spoiled in one or two ways."""
    rng = Random(seed)
    jpeg = Packet(cv2.imencode(".jpg", np.zeros((64, 64), np.uint8))[1].tobytes(), 0)
    while True:
        is_jpeg, first = rng.random() < 0.25, rng.choice([0, rng.randrange(len(packets))])
        own = [jpeg] if is_jpeg else packets[first : first + rng.randint(1, 3)]
        update = {"camera": f"stranger{rng.randrange(1000)}", "live": rng.random() < 0.5}
        start = setup.model_copy(update=update | ({"codec": "jpeg"} if is_jpeg else {}))
        request = Request(own, start if rng.random() < 0.4 else None, rng.random() < 0.1)
        message = wire.sequence_message(seed * _SEQUENCES + rng.randint(1, _SEQUENCES), request)
        for spoil in rng.sample(_SPOILERS, rng.randint(1, 2)):
            spoil(message, rng)
        yield message


def _replace(message: Any, name: str, change: Callable[[bytes], bytes]) -> None:
    for place, tensor in enumerate(message.inputs[: len(message.raw_input_contents)]):
        if tensor.name == name:
            content = message.raw_input_contents[place] = change(message.raw_input_contents[place])
            if name != INDEX:
                tensor.shape[:] = [1, len(content)]


def _damage_packets(message: Any, rng: Random) -> None:
    def damaged(data: bytes) -> bytes:
        spoiled = bytearray(data)
        for _ in range(rng.choice([1, 5, 200]) * bool(data)):
            spoiled[rng.randrange(min(len(data), rng.choice([200, 10**9])))] = rng.randrange(256)
        return bytes(spoiled)

    _replace(message, DATA, damaged)


def _spoil_index(column: int) -> Callable[[Any, Random], None]:
    def spoil(message: Any, rng: Random) -> None:
        def wild(content: bytes) -> bytes:
            index = np.frombuffer(content[: len(content) // 24 * 24], "<i8").copy()
            index[column::3] = rng.choice([0, -1, 2**31, 2**63 - 1, -(2**63), rng.getrandbits(50)])
            return index.tobytes()

        _replace(message, INDEX, wild)

    return spoil


def _spoil_setup(message: Any, rng: Random) -> None:
    _replace(message, SETUP, lambda _: rng.choice(_SETUPS))


def _spoil_shape(message: Any, rng: Random) -> None:
    sides = [0, 1, 2, 3, -1, 64, 2**31, 2**62]
    rng.choice(message.inputs).shape[:] = rng.choices(sides, k=rng.randint(0, 4))


def _spoil_type(message: Any, rng: Random) -> None:
    rng.choice(message.inputs).datatype = rng.choice(
        ["BYTES", "FP32", "BOOL", "INT8", "", "UINT64"]
    )


def _spoil_name(message: Any, rng: Random) -> None:
    rng.choice(message.inputs).name = rng.choice([DATA, INDEX, SETUP, "DEPTH", "", "other"])


def _cut_short(message: Any, rng: Random) -> None:
    place = rng.randrange(len(message.raw_input_contents))
    if rng.random() < 0.3:
        del message.raw_input_contents[place]
    else:
        message.raw_input_contents[place] = message.raw_input_contents[place][: rng.randrange(9)]


def _spoil_sequence(message: Any, rng: Random) -> None:
    name = rng.choice(["sequence_id", "sequence_start", "sequence_end"])
    message.parameters.pop(name, None)
    if rng.random() < 0.5:
        message.parameters[name].string_param = "yes"


def _spoil_model(message: Any, rng: Random) -> None:
    message.model_name = rng.choice(
        [CLASSIFY_MODEL, CLASSIFY_MODEL, "stream", "still", "", "other"]
    )


_SPOILERS = [
    *[_damage_packets] * 3,
    *map(_spoil_index, (0, 1, 1, 2)),
    _spoil_setup,
    _spoil_shape,
    _spoil_type,
    _spoil_name,
    _cut_short,
    _spoil_sequence,
    _spoil_model,
]
