"""The `stream` stage: admits cameras, keeps their state, and answers a batch of their requests."""

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from beckon_backend.camera import Camera
from beckon_backend.contract import (
    IDLE_TIMEOUT_S,
    MAX_LIVE_FPS,
    MAX_REQUEST_PACKETS,
    ErrorCode,
    Reply,
    Request,
)
from beckon_backend.driver import Networks, Task, drive
from beckon_backend.errors import InputError
from beckon_backend.figures import Timings
from beckon_backend.overload import Load, Overload, Relief
from beckon_backend.pack import Manifest, info_of
from beckon_backend.window.manifest import WindowManifest
from beckon_backend.window.pace import Pace

_SILENT_S = 2.0
_ROOM_BESIDE_LIVE = 4
"""Packets in a file's request, since live cameras wait while it is answered."""
_FIRST_ROOM_BESIDE_LIVE = 64
_LIVE_BURST = 4 * MAX_REQUEST_PACKETS
"""Packets beyond the greatest frame rate, for a camera that resends or catches up."""
_logger = logging.getLogger(__name__)


@dataclass(slots=True)
class _Seat:
    camera: Camera
    heard_s: float
    room: int
    load: Load = field(default_factory=Load)
    credit: float = _LIVE_BURST

    def check_pace(self, packets: int, now_s: float) -> None:
        if self.camera.setup.live:
            self.credit = min(self.credit + (now_s - self.heard_s) * MAX_LIVE_FPS, _LIVE_BURST)
            self.credit -= packets
            if self.credit < 0:
                raise InputError(f"a live camera may send {MAX_LIVE_FPS} frames a second at most")
        elif self.room and packets > self.room:
            raise InputError(f"{packets} packets; a recording has room for {self.room} just now")


class Stage:
    """Holds up to `max_cameras` sequences. Neither START nor END is relied on to arrive.

    Attributes:
        name: Its server's, which replies give.
        is_draining: While it is set, cameras are asked to leave and none is admitted.
        on_leaving: Is given each camera as it is forgotten.
    """

    def __init__(
        self,
        manifest: Manifest,
        networks: Networks,
        max_cameras: int,
        idle_timeout_s: float = IDLE_TIMEOUT_S,
        now: Callable[[], float] = time.monotonic,
        decoding_gpu: int | None = None,
    ) -> None:
        self.name, self.is_draining, self.timings = "", False, Timings()
        self.on_leaving: Callable[[Camera], None] = lambda _: None
        self._manifest, self._gpu = manifest, decoding_gpu
        self._networks = networks = self.timings.timed(networks)
        self._max_cameras, self._idle_timeout_s, self._now = max_cameras, idle_timeout_s, now
        self._seats: dict[int, _Seat] = {}
        self._overload = Overload()
        self._pace = Pace(manifest, networks, now) if isinstance(manifest, WindowManifest) else None

    @property
    def cameras(self) -> int:
        return len(self._seats)

    @property
    def seated(self) -> list[Camera]:
        return [seat.camera for seat in self._seats.values()]

    @property
    def strides(self) -> dict[str, int]:
        """For a window pack: the frames between a live camera's runs of each network."""
        return self._pace.strides() if self._pace else {}

    def sweep(self) -> None:
        """Forget silent cameras. Triton does not tell a model when it gives up on a sequence."""
        oldest_s = self._now() - self._idle_timeout_s
        for sequence in [key for key, seat in self._seats.items() if seat.heard_s < oldest_s]:
            self.forget(sequence)
        self._plan()

    def forget(self, sequence: int) -> None:
        if seat := self._seats.pop(sequence, None):
            self.on_leaving(seat.camera)

    def execute(self, requests: Mapping[int, Request]) -> dict[int, Reply]:
        """Answer one request from each of some sequences. A fault in one touches no other."""
        start_s, pace = self._now(), self._pace
        live = {
            sequence: seat.load
            for sequence, seat in self._seats.items()
            if seat.camera.setup.live and sequence in requests and not requests[sequence].setup
        }
        reliefs = self._reliefs(live, requests, start_s)
        tasks = [
            self._answer(sequence, request, reliefs.get(sequence, Relief.NONE))
            for sequence, request in requests.items()
        ]
        outcomes = drive(tasks, pace.timed if pace else self._networks)
        end_s, replies = self._now(), {}
        for (sequence, request), outcome in zip(requests.items(), outcomes, strict=True):
            if request.end or isinstance(outcome, Exception):
                self.forget(sequence)
            elif seat := self._seats.get(sequence):
                seat.heard_s = end_s
            reply = replies[sequence] = as_reply(outcome)
            reply.draining, reply.server = self.is_draining, self.name if request.setup else ""
        self._account(live, requests, replies, start_s, end_s)
        return replies

    def _account(
        self,
        live: dict[int, Load],
        requests: Mapping[int, Request],
        replies: dict[int, Reply],
        start_s: float,
        end_s: float,
    ) -> None:
        """Note what the round cost, and tell each file how much it may send next."""
        frames = {key: len(own.packets) - replies[key].shed for key, own in requests.items()}
        live_share = sum(map(frames.__getitem__, live)) / max(sum(frames.values()), 1)
        watched_s = sum(load.frame_s * frames[key] for key, load in live.items())
        self._overload.record_work(start_s, end_s, live_share, watched_s)
        self.timings.busy_s += end_s - start_s
        self.timings.ages_s += (max(load.lag_s, 0) + end_s - start_s for load in live.values())
        if self._pace:
            self._pace.record_round(end_s - start_s, sum(frames.values()))
            self._plan()
        seats = {key: self._seats[key] for key in requests if key in self._seats}
        if files := {key: seat for key, seat in seats.items() if not seat.camera.setup.live}:
            is_shared = self._has_live_cameras()
            room = self._pace.room(self.cameras) if self._pace else _ROOM_BESIDE_LIVE * is_shared
            for key, seat in files.items():
                replies[key].room, seat.room = room, room * is_shared

    def _has_live_cameras(self) -> bool:
        return any(seat.camera.setup.live for seat in self._seats.values())

    def _reliefs(
        self, asking: dict[int, Load], requests: Mapping[int, Request], now_s: float
    ) -> dict[int, Relief]:
        allowance_s, at_keyframe = self._pace.longest_round_s if self._pace else 0.0, set()
        for sequence, load in asking.items():
            packets, camera = requests[sequence].packets, self._seats[sequence].camera
            self._overload.measure(load, packets, now_s, allowance_s)
            if load.is_resting and any(map(camera.can_start_at, packets)):
                at_keyframe.add(load)
        # One that has fallen silent takes no time, and its last lag is stale.
        loads = [
            seat.load
            for sequence, seat in self._seats.items()
            if sequence in asking or (seat.camera.setup.live and now_s - seat.heard_s < _SILENT_S)
        ]
        relief = self._overload.plan(loads, at_keyframe, now_s)
        return {key: Relief.SKIP if load.is_resting else relief for key, load in asking.items()}

    def _plan(self) -> None:
        if self._pace:
            live = [seat.camera for seat in self._seats.values() if seat.camera.setup.live]
            self._pace.plan(len(live), sum(camera.has_tracks for camera in live))

    def _answer(self, sequence: int, request: Request, relief: Relief) -> Task[Reply]:
        if request.setup:
            self.forget(sequence)
            if request.end and not request.packets:
                return Reply(pack=info_of(self._manifest))
            if self.is_draining or self.cameras >= self._max_cameras:
                state = "stopping" if self.is_draining else "full"
                message = f"the server is {state}, and has no room for {request.setup.camera!r}"
                return Reply.refusal(ErrorCode.FULL, message)
            pace = self._pace if request.setup.live else None
            camera = Camera(self._manifest, request.setup, pace, self._gpu, self.timings)
            room = _FIRST_ROOM_BESIDE_LIVE * self._has_live_cameras()
            self._seats[sequence] = _Seat(camera, self._now(), room)
        if (seat := self._seats.get(sequence)) is None:
            return Reply.refusal(ErrorCode.RESTART, "this sequence is not known; start it again")
        seat.check_pace(len(request.packets), self._now())
        return (yield from seat.camera.handle(request, relief))


def as_reply(outcome: Reply | Exception) -> Reply:
    """Turn an exception into the error that tells the client what to do about it."""
    if isinstance(outcome, Reply):
        return outcome
    if isinstance(outcome, InputError):
        return Reply.refusal(ErrorCode.BAD_INPUT, str(outcome))
    _logger.error("A request failed", exc_info=outcome)
    return Reply.refusal(ErrorCode.RESTART, f"the server failed: {outcome}")
