"""All that one camera remembers: packets in, gestures out. It does no I/O."""

from beckon_backend.clock import Clock, Tick
from beckon_backend.contract import (
    ErrorCode,
    Fault,
    Gesture,
    Packet,
    Reply,
    Request,
    Setup,
    TrackState,
)
from beckon_backend.decode import Decoder, Frame
from beckon_backend.driver import Task
from beckon_backend.errors import InputError
from beckon_backend.geometry import Box
from beckon_backend.outcome import Fired, Outcome, Subject
from beckon_backend.overload import Relief
from beckon_backend.pack import Manifest
from beckon_backend.watching import Watcher
from beckon_backend.window.looking import Looker
from beckon_backend.window.manifest import WindowManifest
from beckon_backend.window.pace import Pace
from beckon_backend.window.watching import WindowWatcher
from beckon_backend.zones import Zones

_WINDOWS_AT_ONCE = 32
"""Of a file, to fill the cores. A live camera's pace is set frame by frame."""


class Camera:
    """`pace` is for a window pack that must keep up with a live camera. `gpu` decodes."""

    def __init__(
        self, manifest: Manifest, setup: Setup, pace: Pace | None = None, gpu: int | None = None
    ) -> None:
        settings = setup.settings
        if unknown := set(settings.gestures or ()) - set(manifest.labels):
            raise InputError(
                f"no gesture is named {min(unknown)!r}; the pack has {', '.join(manifest.labels)}"
            )
        self.setup = setup
        self._labels = manifest.labels
        self._reported = manifest.labels if settings.gestures is None else settings.gestures
        self._watcher: Watcher | WindowWatcher
        if isinstance(manifest, WindowManifest):
            self._decoder = Decoder(setup, gpu)
            self._clock = Clock(manifest.fps)
            self._watcher = WindowWatcher(manifest)
            self._looker = Looker(manifest, setup, pace)
        else:
            self._decoder = Decoder(setup, gpu, manifest.search.unfiltered_frames)
            self._clock = Clock(manifest.search.look_hz, manifest.search.looks_per_glance)
            self._watcher = Watcher(manifest, settings.sensitivity, self._reported, self._allows)
        self._zones = Zones(settings)
        self._shown_last: dict[int, TrackState] = {}
        self._waiting: list[tuple[Frame, Tick]] = []
        self._time_s = 0.0
        self._is_shedding = False

    @property
    def has_tracks(self) -> bool:
        return bool(self._watcher.tracks)

    def can_start_at(self, packet: Packet) -> bool:
        return self._decoder.can_start_at(packet)

    def handle(self, request: Request, relief: Relief = Relief.NONE) -> Task[Reply]:
        reply, decoder = Reply(), self._decoder
        lost_before, slowdown = decoder.lost, 1 if relief is Relief.NONE else 2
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
            yield from self._examine(decoder.decode(packet), slowdown, reply)
        reply.lost = decoder.lost - lost_before
        if reply.lost and decoder.trouble:
            reply.error = Fault(code=ErrorCode.NEED_KEYFRAME, message=decoder.trouble)
        if request.end:
            yield from self._examine(decoder.interrupt("the stream has ended"), slowdown, reply)
        yield from self._examine_waiting(slowdown, reply)
        if request.end:
            self._conclude(self._watcher.finish(), reply)
        reply.time_s, reply.look_hz = self._time_s, self._clock.look_hz if request.setup else 0.0
        reply.holding = [t.number for t in self._watcher.tracks if t.has_fired]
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
                outcome = yield from watcher.examine(picture, frame.time_s, tick)
                if tick.is_glance:
                    self._clock.is_sparing = outcome.was_dear
                self._record(frame.time_s, outcome, reply)

    def _examine_waiting(self, slowdown: int, reply: Reply) -> Task[None]:
        if self._waiting and isinstance(self._watcher, WindowWatcher):
            waiting, self._waiting = self._waiting, []
            for step in (yield from self._looker.look(waiting, slowdown)):
                self._record(step.time_s, self._watcher.decide(step), reply)

    def _record(self, time_s: float, outcome: Outcome, reply: Reply) -> None:
        self._time_s = time_s
        self._conclude(outcome, reply)
        if self.setup.tracks:
            self._shown_last = {track.number: self._state(track) for track in self._watcher.tracks}
            reply.tracks += self._shown_last.values()

    def _conclude(self, outcome: Outcome, reply: Reply) -> None:
        for fired in outcome.fired:
            self._report(fired, reply)
        if self.setup.tracks:
            ended = (self._shown_last.pop(track.number, None) for track in outcome.ended)
            last = {"time_s": self._time_s, "ended": True}
            reply.tracks += (state.model_copy(update=last) for state in ended if state)

    def _report(self, fired: Fired, reply: Reply) -> None:
        track, firing, box, began_at = fired
        place = next(filter(self._allows, (began_at, box)), None)  # a swipe may leave its zone
        if place and self._labels[firing.label] in self._reported:
            gesture = Gesture(
                gesture=self._labels[firing.label],
                confidence=round(firing.confidence, 3),
                start_s=round(firing.start_s, 3),
                time_s=round(self._time_s, 3),
                box=self._shown(box),
                track=track,
                early=firing.early,
                zone=self._zones.name_at(place, self._watcher.size),
            )
            reply.events.append(gesture)

    def _state(self, track: Subject) -> TrackState:
        leader = track.leader
        return TrackState(
            track=track.number,
            time_s=self._time_s,
            box=self._shown(track.box),
            pose=None if leader is None else self._labels[leader],
            progress=round(track.activation.progress, 2),
            ended=False,
        )

    def _shown(self, box: Box) -> Box:
        """The box in the upright frame as its user sees it, which is mirrored if the camera is."""
        width, height = self._watcher.size
        if self.setup.settings.mirror:
            box = box.mirrored(width)
        return Box(*(round(edge, 1) for edge in box.clipped(width, height)))

    def _allows(self, box: Box) -> bool:
        return self._zones.allow(box, self._watcher.size)
