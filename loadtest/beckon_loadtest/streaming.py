"""One simulated camera: it sends each packet when it is due, and reports what comes of it."""

import random
import secrets
import time
from collections import deque
from collections.abc import Callable

from beckon.sequence import in_batches
from beckon_backend.contract import ErrorCode, Packet, Reply, Request, Setup
from beckon_loadtest.reel import Expectations, Reel
from beckon_loadtest.tally import History

Report = Callable[[str, str, float | None, str | None], None]
"""Takes a kind, a name, a delay in ms if there is one, and any failure."""


class Streamer:
    """A frame is due at a fixed time. A slow server cannot slow the camera, and so hide delay."""

    def __init__(self, reel: Reel, hold_s: float, history: History, report: Report) -> None:
        self._hold_s, self._history, self._report = hold_s, history, report
        self._name = f"load-{secrets.token_hex(4)}"
        self._setup: Setup | None = reel.setup.model_copy(
            update={"camera": self._name, "live": True}
        )
        self._to_come = reel.play(random.choice(reel.keyframes))
        self._next = next(self._to_come)
        self._epoch_s = time.time() - self._next[0]
        self._expectations = Expectations(reel, self._next[0])
        self._unanswered: deque[tuple[float, Packet]] = deque()

    def step(self, exchange: Callable[[Request], Reply], is_last: bool = False) -> bool:
        """Send one request, with all that is due by then. Returns whether the sequence goes on."""
        self._gather(self._now_s())
        held_until_s = (self._unanswered[0] if self._unanswered else self._next)[0] + self._hold_s
        self._gather(held_until_s)  # it need not wait beyond the last packet that will have come
        time.sleep(max(self._unanswered[-1][0] - self._now_s(), 0))
        packets = next(in_batches(packet for _, packet in self._unanswered))
        reply, self._setup = exchange(Request(packets, self._setup, is_last)), None
        if reply.error and reply.error.code is not ErrorCode.NEED_KEYFRAME:
            self._gather(self._now_s())
            why = reply.error.message.replace(self._name, "a camera")
            for due_s, _ in self._unanswered:
                self._count(due_s, "unanswered", why)
            return False
        for index in range(len(packets)):
            due_s, _ = self._unanswered.popleft()
            self._count(due_s, "shed" if index < reply.shed + reply.lost else None)
        for verdict, gesture, time_s in self._expectations.judge(reply.events, due_s):
            self._history.tallies[int(self._epoch_s + time_s)].counts[verdict] += 1
            self._report("gesture", gesture, None, None if verdict == "found" else verdict)
        return True

    def _gather(self, until_s: float) -> None:
        while self._next[0] <= until_s:
            self._unanswered.append(self._next)
            self._next = next(self._to_come)

    def _count(self, due_s: float, failure: str | None, why: str | None = None) -> None:
        tally = self._history.tallies[int(self._epoch_s + due_s)]
        delay_ms = 1000 * (self._now_s() - due_s)
        tally.frames_by_camera[self._name] += 1
        if failure:
            tally.counts[failure] += 1
            tally.shed_by_camera[self._name] += 1
        else:
            tally.delays_ms[round(delay_ms)] += 1
        self._report("frame", "delay", delay_ms, why or failure)

    def _now_s(self) -> float:
        return time.time() - self._epoch_s
