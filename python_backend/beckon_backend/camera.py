"""All that one camera remembers: packets in, gestures out. It does no I/O."""

import time

from beckon_backend.clock import Clock, Tick
from beckon_backend.contract import ErrorCode, Fault, Packet, Reply, Request, Setup
from beckon_backend.decode import Decoder, Frame
from beckon_backend.driver import Task
from beckon_backend.figures import DECODE, CameraFigures, Timings
from beckon_backend.outcome import Outcome
from beckon_backend.overload import Relief
from beckon_backend.pack import Manifest
from beckon_backend.reporting import Reporter
from beckon_backend.watching import Watcher
from beckon_backend.window.looking import Looker
from beckon_backend.window.manifest import WindowManifest
from beckon_backend.window.pace import Pace
from beckon_backend.window.watching import WindowWatcher

_WINDOWS_AT_ONCE = 32
"""Of a file, to fill the cores. A live camera's pace is set frame by frame."""


class Camera:
    """`pace` is for a window pack that must keep up with a live camera. `gpu` decodes."""

    def __init__(
        self,
        manifest: Manifest,
        setup: Setup,
        pace: Pace | None = None,
        gpu: int | None = None,
        timings: Timings | None = None,
    ) -> None:
        self.setup, self.figures, self._timings = setup, CameraFigures(), timings or Timings()
        self._reporter = reporter = Reporter(manifest.labels, setup.settings)
        self._watcher: Watcher | WindowWatcher
        if isinstance(manifest, WindowManifest):
            self._decoder = Decoder(setup, gpu)
            self._clock = Clock(manifest.fps)
            self._watcher = WindowWatcher(manifest)
            self._looker = Looker(manifest, setup, pace)
        else:
            self._decoder = Decoder(setup, gpu, manifest.search.unfiltered_frames)
            sensitivity = setup.settings.sensitivity
            self._watcher = Watcher(manifest, sensitivity, reporter.reported, reporter.may_count)
            self._clock = self._watcher.clock
        self._waiting: list[tuple[Frame, Tick]] = []
        self._is_shedding = self._shows_tracks = False

    @property
    def has_tracks(self) -> bool:
        return bool(self._watcher.tracks)

    def can_start_at(self, packet: Packet) -> bool:
        return self._decoder.can_start_at(packet)

    def handle(self, request: Request, relief: Relief = Relief.NONE) -> Task[Reply]:
        reply, decoder = Reply(), self._decoder
        lost_before, slowdown = decoder.lost, 1 if relief is Relief.NONE else 2
        self._shows_tracks = self.setup.tracks or request.asks_for_tracks
        if relief is Relief.SKIP:
            self._is_shedding = True
            decoder.interrupt("the server is overloaded")
        for packet in request.packets:
            if self._is_shedding and (not decoder.can_start_at(packet) or relief is Relief.SKIP):
                reply.shed += 1
                continue
            if packet.follows_gap:
                yield from self._examine(decoder.interrupt("packets are missing"), slowdown, reply)
            if self._is_shedding or decoder.trouble or packet.follows_gap:
                self._clock.mark_gap()
            self._is_shedding = False
            if self.setup.codec == "jpeg" and self._clock.passes_over(packet.time_us / 1e6):
                continue
            yield from self._examine(self._decoded(packet), slowdown, reply)
        reply.lost = decoder.lost - lost_before
        if reply.lost and decoder.trouble:
            reply.error = Fault(code=ErrorCode.NEED_KEYFRAME, message=decoder.trouble)
        if request.end:
            yield from self._examine(decoder.interrupt("the stream has ended"), slowdown, reply)
        yield from self._examine_waiting(slowdown, reply)
        if request.end:
            self._conclude(self._watcher.finish(), reply)
        return self._completed(request, reply)

    def _decoded(self, packet: Packet) -> list[Frame]:
        start_s, frames = time.perf_counter(), self._decoder.decode(packet)
        self._timings.add(DECODE, start_s)
        self.figures.decoded += len(frames)
        return frames

    def _completed(self, request: Request, reply: Reply) -> Reply:
        reporter, tracks, figures = self._reporter, self._watcher.tracks, self.figures
        reply.time_s, reply.look_hz = reporter.time_s, self._clock.look_hz if request.setup else 0.0
        reply.holding = [track.number for track in tracks if track.has_fired]
        reply.deciding = reporter.rules.is_holding or any(
            track.leader is not None and not track.has_fired for track in tracks
        )
        reply.busy = (
            reply.deciding or bool(reply.holding) or reporter.rules.is_running(reply.time_s)
        )
        figures.received += len(request.packets)
        figures.shed += reply.shed
        figures.lost += reply.lost
        for event in reply.events:
            figures.events[event.gesture, event.early] += 1
        return reply

    def _examine(self, frames: list[Frame], slowdown: int, reply: Reply) -> Task[None]:
        settings, watcher = self.setup.settings, self._watcher
        for frame in frames:
            if isinstance(watcher, WindowWatcher):
                # A window needs every frame, so it is its stride that overload stretches.
                if tick := self._clock.tick(frame.time_s):
                    self._waiting.append((frame, tick))
                if self.setup.live or len(self._waiting) == _WINDOWS_AT_ONCE:
                    yield from self._examine_waiting(slowdown, reply)
            elif tick := self._clock.tick(frame.time_s, slowdown):
                picture = frame.picture(settings.rotation, settings.mirror)
                self._begin_look(frame.time_s, (picture.width, picture.height), tick.gap_s, reply)
                self._conclude((yield from watcher.examine(picture, frame.time_s, tick)), reply)

    def _examine_waiting(self, slowdown: int, reply: Reply) -> Task[None]:
        if self._waiting and isinstance(self._watcher, WindowWatcher):
            waiting, self._waiting = self._waiting, []
            for step in (yield from self._looker.look(waiting, slowdown)):
                self._begin_look(step.time_s, step.size, step.gap_s, reply)
                self._conclude(self._watcher.decide(step), reply)

    def _begin_look(
        self, time_s: float, size: tuple[int, int], gap_s: float | None, reply: Reply
    ) -> None:
        reporter = self._reporter
        if size != reporter.size:
            reporter.size = reply.size = size
        if gap_s is not None:
            reporter.rules.cross_gap(time_s)
        reporter.time_s = time_s
        self.figures.looks += 1

    def _conclude(self, outcome: Outcome, reply: Reply) -> None:
        reporter, tracks = self._reporter, self._watcher.tracks
        if not (tracks or outcome.fired or outcome.ended):
            return
        reporter.add_events(outcome, tracks, reply)
        if self._shows_tracks:
            reporter.add_tracks(outcome, tracks, reply)
        if hand := next((track for track in tracks if track.leader is not None), None):
            self.figures.open_looks += 1
            self.figures.see(reporter.shown(hand.box), reporter.size)
