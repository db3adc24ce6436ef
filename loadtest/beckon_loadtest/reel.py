"""A clip that a camera plays round and round, and the gestures that it should give."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path
from typing import Self

from beckon.sequence import error_of, in_batches
from beckon.sources import Source, blaming
from beckon_backend.contract import Gesture, Packet, Reply, Request, Settings, Setup
from beckon_backend.errors import InputError

_MOST_BYTES = 2**30
_WHOLE_GLANCES_US = 200_000
"""A turn lasts a multiple of this, so that the same frames are examined on each."""
_REHEARSED_TURNS = 3
SAME_EVENT_S = 0.5


@dataclass(frozen=True)
class Reel:
    """`gestures` came on every turn of a rehearsal, and `possible` on any. Times are in a turn."""

    setup: Setup
    packets: list[Packet]
    turn_us: int
    gestures: tuple[Gesture, ...] = ()
    possible: tuple[Gesture, ...] = ()

    @classmethod
    def open(cls, clip: Path) -> Self:
        with blaming(str(clip)):
            footage, packets, size = Source(str(clip), "reel").open(), list[Packet](), 0
            for packet in footage.packets:
                if packet.data and (packets or packet.is_keyframe):
                    packets.append(packet)
                if (size := size + packet.size) > _MOST_BYTES:
                    raise InputError("is over 1 GiB as it would be sent; use a shorter H.264 clip")
            first_us, *_, last_us = sorted(
                packet.time_us for packet in 2 * packets or [Packet(b"", 0)] * 2
            )
            if last_us - first_us < 1e6:
                raise InputError("is under a second long")
        length_us = (last_us - first_us) * len(packets) / (len(packets) - 1)
        turn_us = math.ceil(length_us / _WHOLE_GLANCES_US - 0.01) * _WHOLE_GLANCES_US
        packets = [packet._replace(time_us=packet.time_us - first_us) for packet in packets]
        return cls(footage.setup("reel", Settings()), packets, turn_us)

    @property
    def keyframes(self) -> list[int]:
        return [index for index, packet in enumerate(self.packets) if packet.is_keyframe]

    def play(self, first: int = 0) -> Iterator[tuple[float, Packet]]:
        """For ever: each packet, after the stream's time at which a camera would have it."""
        due_us = sorted(packet.time_us for packet in self.packets)  # B-frames come out of order
        for turn, index in (divmod(place, len(self.packets)) for place in count(first)):
            packet, shift_us = self.packets[index], turn * self.turn_us
            yield (
                (due_us[index] + shift_us) / 1e6,
                packet._replace(time_us=packet.time_us + shift_us),
            )

    def rehearsed(self, exchange: Callable[[Request], Reply]) -> Self:
        """Play it as a file, which is never shed, to learn what it gives."""
        packets = (own for _, own in islice(self.play(), _REHEARSED_TURNS * len(self.packets)))
        setup: Setup | None = self.setup
        events = []
        for batch in (*in_batches(packets, 30), list[Packet]()):
            reply, setup = exchange(Request(batch, setup, end=not batch)), None
            if reply.error:
                raise error_of(reply.error)
            events += reply.events
        sure = (
            event
            for event in events
            if event.time_s < self.turn_us / 1e6
            and sum(self.is_same(event, other) for other in events) >= _REHEARSED_TURNS
        )
        return replace(self, gestures=tuple(sure), possible=tuple(events))

    def is_same(self, one: Gesture, other: Gesture) -> bool:
        """On whichever turns."""
        apart_s = abs(math.remainder(one.time_s - other.time_s, self.turn_us / 1e6))
        return one.gesture == other.gesture and apart_s <= SAME_EVENT_S


class Expectations:
    """One camera's events against its reel's, from the stream's time `start_s` on."""

    def __init__(self, reel: Reel, start_s: float) -> None:
        self._reel, self._seen = reel, list[Gesture]()
        turn_s = reel.turn_us / 1e6
        # What began before the camera did, or just after, may or may not fire.
        self._sure_from_s = start_s + 2 * SAME_EVENT_S
        self._to_come = (
            (turn * turn_s + event.time_s, event)
            for turn in (count() if reel.gestures else ())
            for event in reel.gestures
            if turn * turn_s + event.start_s >= self._sure_from_s
        )
        self._next = next(self._to_come, None)

    def judge(self, events: list[Gesture], reached_s: float) -> Iterator[tuple[str, str, float]]:
        """Each verdict that can now be given: `found`, `missed` or `unexpected`; of what; when."""
        for event in events:
            is_known = any(self._reel.is_same(event, own) for own in self._reel.possible)
            if not is_known and event.start_s >= self._sure_from_s:
                yield "unexpected", event.gesture, event.time_s
        self._seen = [*self._seen[-64:], *events]
        while self._next and self._next[0] + SAME_EVENT_S < reached_s:
            time_s, wanted = self._next
            is_found = any(
                own.gesture == wanted.gesture and abs(own.time_s - time_s) <= SAME_EVENT_S
                for own in self._seen
            )
            yield "found" if is_found else "missed", wanted.gesture, time_s
            self._next = next(self._to_come, None)
