"""Knows an event that a restarted sequence reports, but that the old one had already given."""

import math

from beckon_backend.clock import LONGEST_BRIDGED_GAP_S
from beckon_backend.contract import Gesture, Packet, Reply

_FOUND_AGAIN_S = 0.5
"""A pose that is held across a restart has begun anew within this long."""
_SURELY_JUDGED_S, _SURELY_FIRED_S = 2.0, 6.0
"""A slow wave takes three strokes to fire again."""
_WITHIN_HANDS = 4.0


class Repeats:
    def __init__(self) -> None:
        self._held: dict[int, Gesture] = {}
        self._examined_s = self._judged_s = self._resumed_s = self._sent_s = -math.inf
        self._held_at_restart: list[Gesture] = []

    def restart(self) -> None:
        if self._examined_s > self._resumed_s + _FOUND_AGAIN_S:
            self._held_at_restart = []
        self._held_at_restart += self._held.values()
        self._held, self._judged_s = {}, max(self._judged_s, self._examined_s)
        self._resumed_s = max(self._resumed_s, self._judged_s)

    def expect(self, packets: list[Packet]) -> None:
        """A live camera drops what it films during an outage, so its picture resumes later."""
        for packet in packets:
            time_s = packet.time_us / 1e6
            is_first_gap = self._sent_s < self._resumed_s + _FOUND_AGAIN_S < time_s
            is_short = _FOUND_AGAIN_S < time_s - self._sent_s <= LONGEST_BRIDGED_GAP_S
            if is_first_gap and is_short:
                self._resumed_s = time_s
            self._sent_s = time_s

    def fresh(self, reply: Reply) -> list[Gesture]:
        events = [event for event in reply.events if not self._is_repeat(event)]
        known = self._held | {event.track: event for event in reply.events}
        self._held = {track: known[track] for track in reply.holding if track in known}
        self._examined_s = reply.time_s
        if reply.time_s > self._resumed_s + _SURELY_JUDGED_S:  # so time may now jump back
            self._judged_s = -math.inf
        has_jumped_back = self._judged_s == -math.inf and reply.time_s < self._resumed_s
        if has_jumped_back or reply.time_s > self._resumed_s + _SURELY_FIRED_S:
            self._resumed_s, self._held_at_restart = -math.inf, []
        return events

    def _is_repeat(self, event: Gesture) -> bool:
        return event.time_s <= self._judged_s + 0.0005 or any(  # an event's time is rounded
            held.gesture == event.gesture
            and event.start_s <= self._resumed_s + _FOUND_AGAIN_S
            and held.box.distance(event.box) < _WITHIN_HANDS * event.box.size
            for held in self._held_at_restart
        )
