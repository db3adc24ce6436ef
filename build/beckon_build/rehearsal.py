"""Runs the real tracker over puppet video and idle footage, for trails with its real faults."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from random import Random

import av
import cv2
import numpy as np

from beckon_backend.driver import Networks, Task, drive
from beckon_backend.geometry import Box
from beckon_backend.manifest import StreamingManifest
from beckon_backend.picture import Floats, Picture, Pixels
from beckon_backend.trail import Mark, Trail
from beckon_backend.watching import Watcher
from beckon_build.compose import View, log_uniform, random_tilt
from beckon_build.dataset import Dataset, handless_pixels, read_frames
from beckon_build.degrade import relight
from beckon_build.observing import Observed, look_times
from beckon_build.performance import RATE_HZ, Performance
from beckon_build.puppet import Arm, Posture, draw, over, shifted
from beckon_build.sampling import Sampler

Film = Iterable[tuple[float, Pixels]]
_STAGE = Box(-6.5, -4.5, 6.5, 5)
_OWN_HAND_WITHIN = 0.7
_MOST_FRAMES, _WIDEST_PX = 600, 720


class Rehearsal:
    def __init__(self, manifest: StreamingManifest, networks: Networks, dataset: Dataset) -> None:
        self._manifest, self._networks = manifest, networks
        self._sampler, self._videos = Sampler(dataset), dataset.videos

    def puppets(self, rng: Random, performances: Iterable[Performance]) -> Iterator[Observed]:
        for acted in performances:
            yield from self._puppet(rng, acted)

    def idle(self, rng: Random, seconds: float) -> Iterator[Observed]:
        """Footage with no moving gesture has none when it is mirrored, hurried or run backwards."""
        while seconds > 0:
            video = read_frames(rng.choice(self._videos))
            frames = [(f.time, _reduced(f)) for f in islice(video, _MOST_FRAMES)]
            seconds -= max(frames[-1][0] - frames[0][0], 1)
            yield from self._trails(_retaken(rng, frames))

    def _puppet(self, rng: Random, acted: Performance) -> Iterator[Observed]:
        hand_px = log_uniform(rng, 16, 44)
        film = puppet_film(rng, self._sampler, acted, _STAGE, hand_px)
        for trail in self._trails(film):
            centre = acted.centre[np.round(trail.marks[:, 0] * RATE_HZ).astype(int)]
            off = np.linalg.norm(trail.marks[:, 1:3] / hand_px + _STAGE[:2] - centre, axis=1)
            is_on_hand = (off < _OWN_HAND_WITHIN).mean() > 0.5
            if is_on_hand or off.min() > _OWN_HAND_WITHIN:
                yield trail._replace(performance=acted if is_on_hand else None, view=_STAGE)

    def _trails(self, film: Film) -> list[Observed]:
        [trails] = drive([self._watch(film)], self._networks)
        if isinstance(trails, Exception):
            raise trails
        return trails

    def _watch(self, film: Film) -> Task[list[Observed]]:
        manifest, marks = self._manifest, defaultdict[Trail, dict[float, Mark]](dict)
        watcher = Watcher(manifest, 0.5, manifest.labels, lambda _: True)
        for time_s, image in film:
            if tick := watcher.clock.tick(time_s):
                yield from watcher.examine(Picture.from_bgr(image), time_s, tick)
                for trail in (track.movement.pursuit.trail for track in watcher.tracks):
                    marks[trail][trail.last.time_s] = trail.last
        return [Observed(np.array([*own.values()]), watcher.size) for own in marks.values()]


def _reduced(frame: av.VideoFrame) -> Pixels:
    scale = min(_WIDEST_PX / frame.width, 1)
    return frame.to_ndarray(
        format="bgr24", width=round(scale * frame.width), height=round(scale * frame.height)
    )


def _retaken(rng: Random, frames: list[tuple[float, Pixels]]) -> Film:
    height, width = frames[0][1].shape[:2]
    scale, pace = rng.uniform(380, _WIDEST_PX) / width, log_uniform(rng, 0.75, 1.4)
    shape = (round(height * scale), round(width * scale))
    middle, tilt = (shape[1] / 2, shape[0] / 2), random_tilt(rng) / 2
    view = View((width / 2, height / 2), middle, scale, tilt, rng.random() < 0.5)
    pictures = [picture for _, picture in frames][:: rng.choice((1, 1, -1))]
    light = rng.random()
    for (time_s, _), picture in zip(frames, pictures, strict=True):
        seen = view.render([picture], shape, cv2.BORDER_REPLICATE)
        yield time_s / pace, relight(Random(light), seen)


def puppet_film(
    rng: Random, sampler: Sampler, acted: Performance, view: Box, hand_px: float
) -> Iterator[tuple[float, Pixels]]:
    """A person from a photo, with a puppet's arm at about their shoulder."""
    shape = (round(view.height * hand_px), round(view.width * hand_px))
    scene, own = sampler.hand(rng)
    shoulder = -np.array(view[:2]) * hand_px
    beside = shoulder + hand_px * np.array([rng.gauss(0, 0.9), rng.gauss(-0.3, 0.6)])
    placed = View(own.box.centre, tuple(beside), hand_px / own.box.size, mirror=rng.random() < 0.5)
    backdrop = placed.render(handless_pixels(scene), shape, cv2.BORDER_REFLECT)
    hands = [sampler.cut_out(rng, is_open)[0] for is_open in (False, True)]
    arm, light = Arm.for_hand(rng, hands[1], backdrop), rng.random()
    shutter_s, narrowed = rng.choice((1 / 120, 1 / 60, 1 / 30)), min(rng.uniform(0.55, 1.4), 1)
    has_upper_arm = rng.random() < 0.6
    centre: Floats = acted.centre * hand_px + shoulder
    travel = np.gradient(centre, axis=0) * RATE_HZ * shutter_s
    for time_s in look_times(rng, acted.duration_s).tolist():
        now = round(time_s * RATE_HZ)
        ride, is_open = acted.shoulder[now] * hand_px, acted.openness[now] > 0.4
        posture = Posture(
            centre[now],
            shoulder + ride + acted.elbow[now] * hand_px,
            shoulder + ride if has_upper_arm else None,
            hand_px * (1 - acted.curled[now]),
            acted.degrees[now],
            narrowed,
        )
        layer, _ = draw(shape, hands[int(is_open)], arm, posture, travel[now])
        behind = shifted(backdrop, ride, cv2.BORDER_REFLECT) if ride.any() else backdrop
        yield time_s, relight(Random(light), over(behind, layer))
