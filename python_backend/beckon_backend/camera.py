"""All that one camera remembers: packets in, gestures out. It does no I/O."""

from beckon_backend.activation import Firing
from beckon_backend.clock import LONGEST_BRIDGED_GAP_S, Clock, Tick
from beckon_backend.contract import (
    ErrorCode,
    Fault,
    Gesture,
    Reply,
    Request,
    Setup,
    TrackState,
)
from beckon_backend.decode import Decoder, Frame
from beckon_backend.driver import Task
from beckon_backend.errors import InputError
from beckon_backend.geometry import Box
from beckon_backend.overload import Relief
from beckon_backend.pack import Manifest
from beckon_backend.track import Track
from beckon_backend.tracking import Tracker
from beckon_backend.zones import Point, Zones


class Camera:
    def __init__(self, manifest: Manifest, setup: Setup) -> None:
        settings = setup.settings
        if unknown := set(settings.gestures or ()) - set(manifest.labels):
            raise InputError(
                f"no gesture is named {min(unknown)!r}; the pack has {', '.join(manifest.labels)}"
            )
        self.setup = setup
        self._labels = manifest.labels
        self._reported = manifest.labels if settings.gestures is None else settings.gestures
        self._decoder = Decoder(setup)
        self._clock = Clock(manifest.search)
        self._tracker = Tracker(manifest, settings.sensitivity)
        self._zones = Zones(settings)
        self._size = (0, 0)
        self._time_s = 0.0
        self._is_shedding = False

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
            yield from self._examine(decoder.decode(packet), slowdown, reply)
        reply.lost = decoder.lost - lost_before
        if reply.lost and decoder.trouble:
            reply.error = Fault(code=ErrorCode.NEED_KEYFRAME, message=decoder.trouble)
        if request.end:
            yield from self._examine(decoder.interrupt("the stream has ended"), slowdown, reply)
            for track in list(self._tracker.tracks):
                self._report(track, track.activation.end(), reply)
                self._retire(track, reply)
        reply.time_s = self._time_s
        reply.holding = [t.number for t in self._tracker.tracks if t.activation.has_fired]
        return reply

    def _examine(self, frames: list[Frame], slowdown: int, reply: Reply) -> Task[None]:
        settings, tracker = self.setup.settings, self._tracker
        for frame in frames:
            if not (tick := self._clock.tick(frame.time_s, slowdown)):
                continue
            self._time_s = frame.time_s
            if not (tick.is_glance or tracker.tracks):
                continue
            picture = frame.picture(settings.rotation, settings.mirror)
            self._cross_any_gap(tick, (picture.width, picture.height), reply)
            yield from tracker.update(picture, frame.time_s, tick.is_glance, self._allows)
            for track in tracker.doubles():
                self._retire(track, reply)
            for track in list(tracker.tracks):
                firing = track.update(frame.time_s, tick.step_s, tracker.is_outshone(track))
                self._report(track, firing, reply)
                if track.is_over(frame.time_s):
                    self._retire(track, reply)
                elif self.setup.tracks:
                    reply.tracks.append(self._state(track))

    def _cross_any_gap(self, tick: Tick, size: tuple[int, int], reply: Reply) -> None:
        """No event spans a gap, and none is repeated because of one."""
        if tick.gap_s is None and size == self._size:
            return
        is_bridged = size == self._size and (tick.gap_s or 0) <= LONGEST_BRIDGED_GAP_S
        for track in list(self._tracker.tracks):
            if is_bridged and track.activation.has_fired:
                track.resume(self._time_s)
            else:
                self._retire(track, reply)
        self._tracker.forget_picture()
        self._size = size

    def _report(self, track: Track, firing: Firing | None, reply: Reply) -> None:
        if firing and self._labels[firing.label] in self._reported and self._allows(track.box):
            gesture = Gesture(
                gesture=self._labels[firing.label],
                confidence=round(firing.confidence, 3),
                start_s=round(firing.start_s, 3),
                time_s=round(self._time_s, 3),
                box=self._shown(track.box),
                track=track.number,
                early=firing.early,
                zone=self._zones.name_at(self._point(track.box)),
            )
            reply.events.append(gesture)

    def _retire(self, track: Track, reply: Reply) -> None:
        self._tracker.tracks.remove(track)
        if self.setup.tracks:
            reply.tracks.append(self._state(track, ended=True))

    def _state(self, track: Track, ended: bool = False) -> TrackState:
        leader = None if track.is_lost else track.activation.leader
        return TrackState(
            track=track.number,
            time_s=self._time_s,
            box=self._shown(track.box),
            pose=None if leader is None else self._labels[leader],
            progress=round(track.activation.progress, 2),
            ended=ended,
        )

    def _shown(self, box: Box) -> Box:
        """The box in the upright frame as its user sees it, which is mirrored if the camera is."""
        width, height = self._size
        if self.setup.settings.mirror:
            box = box.mirrored(width)
        return Box(*(round(edge, 1) for edge in box.clipped(width, height)))

    def _point(self, box: Box) -> Point:
        (x, y), (width, height) = box.centre, self._size
        return 1 - x / width if self.setup.settings.mirror else x / width, y / height

    def _allows(self, box: Box) -> bool:
        return self._zones.allow(self._point(box))
