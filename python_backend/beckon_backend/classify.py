"""Names the gesture in a photo or a short clip, remembering nothing."""

import math
from collections.abc import Iterator

import numpy as np

from beckon_backend.contract import NO_GESTURE, Packet, Reply, Request, Setup
from beckon_backend.decode import Decoder, Frame
from beckon_backend.driver import Task
from beckon_backend.errors import InputError
from beckon_backend.looking import Looker
from beckon_backend.manifest import StreamingManifest
from beckon_backend.outcome import Fired
from beckon_backend.pack import Manifest
from beckon_backend.picture import Floats, Picture
from beckon_backend.routing import Candidate
from beckon_backend.search import search
from beckon_backend.watching import Watcher
from beckon_backend.window.judging import classify_clip
from beckon_backend.window.manifest import WindowManifest

_MOST_CANDIDATES = 12
_MOST_FRAMES, _FIRST_STEP_S = 32, 0.125
_CLEAREST_SHARE = 0.25
"""A clip is judged on this share of its frames, since a gesture seldom fills it."""


def classify(manifest: Manifest, request: Request) -> Task[Reply]:
    setup = request.setup
    if setup is None:
        raise InputError("a request to classify needs a setup")
    frames = _decoded(setup, request.packets)
    if isinstance(manifest, WindowManifest):
        scores = yield from classify_clip(manifest, setup, frames)
    else:
        scores = yield from _judge_hands(manifest, setup, frames, len(request.packets) > 1)
    ranked = sorted(scores.items(), key=lambda item: -item[1])
    return Reply(scores={label: round(score, 4) for label, score in ranked})


def _decoded(setup: Setup, packets: list[Packet]) -> Iterator[Frame]:
    decoder, is_empty = Decoder(setup), True
    for packet in [*packets, None]:
        trouble = decoder.trouble
        for frame in decoder.decode(packet) if packet else decoder.interrupt("the clip has ended"):
            if frame.time_s >= 0:
                is_empty = False
                yield frame
    if is_empty:
        raise InputError(f"no frame could be decoded: {trouble}")


def _judge_hands(
    manifest: StreamingManifest, setup: Setup, frames: Iterator[Frame], is_clip: bool
) -> Task[dict[str, float]]:
    settings = setup.settings
    looker = Looker(manifest, settings.sensitivity)
    watcher = Watcher(manifest, settings.sensitivity, manifest.labels, lambda _: True)
    kept, fired = _Spaced(), list[Fired]()
    for frame in frames:
        kept.offer(frame)
        if is_clip and (tick := watcher.clock.tick(frame.time_s)):
            picture = frame.picture(settings.rotation, settings.mirror)
            fired += (yield from watcher.examine(picture, frame.time_s, tick)).fired
    moved = np.zeros(len(manifest.labels))
    for _, firing, *_ in fired + watcher.finish().fired:
        moved[firing.label] = max(moved[firing.label], firing.confidence)
    by_frame = []
    for frame in kept.frames:
        picture = frame.picture(settings.rotation, settings.mirror)
        by_frame.append((yield from _clearest_hand(manifest, looker, picture)))
    by_frame.sort(key=lambda scores: -scores.sum())
    held = np.mean(by_frame[: math.ceil(_CLEAREST_SHARE * len(by_frame))], axis=0)
    # The shape of a hand that makes a moving gesture is beside the point.
    moved *= manifest.to_labels(manifest.moving_labels).any(axis=0)
    moved /= max(moved.sum(), 1)
    mean = (moved + held * (1 - moved.sum())).tolist()
    return dict(zip(manifest.labels, mean, strict=True)) | {NO_GESTURE: max(1 - sum(mean), 0)}


class _Spaced:
    """Keeps a few evenly spaced frames of a clip whose length is not known."""

    def __init__(self) -> None:
        self.frames: list[Frame] = []
        self._step_s = _FIRST_STEP_S

    def offer(self, frame: Frame) -> None:
        if not self.frames or abs(frame.time_s - self.frames[-1].time_s) >= self._step_s:
            self.frames.append(frame)
        if len(self.frames) > _MOST_FRAMES:
            self.frames, self._step_s = self.frames[::2], self._step_s * 2


def _clearest_hand(manifest: StreamingManifest, looker: Looker, picture: Picture) -> Task[Floats]:
    found = yield from search(picture, picture, [picture.bounds], manifest.search)
    hands = yield from looker.zoom(picture, found.posing[:_MOST_CANDIDATES])
    first = yield from looker.look(picture, hands)
    second = yield from looker.look(
        picture, [Candidate(s.backing, s.box) for s in first], flip=True
    )
    opinions = [((a.scores + b.scores) / 2, a.backing) for a, b in zip(first, second, strict=True)]
    nothing = (np.zeros(len(manifest.labels)), 0.0)
    scores: Floats = max(opinions, key=lambda pair: pair[0].sum() * pair[1], default=nothing)[0]
    return scores
