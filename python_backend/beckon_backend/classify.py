"""Names the gesture in a photo or a short clip, remembering nothing."""

import math

import numpy as np

from beckon_backend.clock import Clock
from beckon_backend.contract import NO_GESTURE, Reply, Request
from beckon_backend.decode import Decoder
from beckon_backend.driver import Task
from beckon_backend.errors import InputError
from beckon_backend.looking import Looker
from beckon_backend.pack import Manifest
from beckon_backend.picture import Floats, Picture
from beckon_backend.routing import Candidate
from beckon_backend.search import search
from beckon_backend.watching import Watcher

_MOST_CANDIDATES = 12
_CLEAREST_SHARE = 0.25
"""A clip is judged on this share of its frames, since a gesture seldom fills it."""


def classify(manifest: Manifest, request: Request) -> Task[Reply]:
    setup = request.setup
    if setup is None:
        raise InputError("a request to classify needs a setup")
    looker, decoder = Looker(manifest, setup.settings.sensitivity), Decoder(setup)
    watcher = Watcher(manifest, setup.settings.sensitivity, manifest.labels, lambda _: True)
    clock, by_frame, moved = Clock(manifest.search), [], np.zeros(len(manifest.labels))
    for packet in [*request.packets, None]:
        trouble = decoder.trouble
        for frame in decoder.decode(packet) if packet else decoder.interrupt("the clip has ended"):
            picture = frame.picture(setup.settings.rotation, setup.settings.mirror)
            by_frame.append((yield from _clearest_hand(manifest, looker, picture)))
            if tick := clock.tick(frame.time_s):
                outcome = yield from watcher.examine(picture, frame.time_s, tick)
                for firing in (fired.firing for fired in outcome.fired):
                    moved[firing.label] = max(moved[firing.label], firing.confidence)
    if not by_frame:
        raise InputError(f"no frame could be decoded: {trouble}")
    by_frame.sort(key=lambda scores: -scores.sum())
    held = np.mean(by_frame[: math.ceil(_CLEAREST_SHARE * len(by_frame))], axis=0)
    # The shape of a hand that makes a moving gesture is beside the point.
    moved *= manifest.to_labels(manifest.motion.classes).any(axis=0)
    moved /= max(moved.sum(), 1)
    mean = (moved + held * (1 - moved.sum())).tolist()
    scores = dict(zip(manifest.labels, mean, strict=True)) | {NO_GESTURE: max(1 - sum(mean), 0)}
    ranked = sorted(scores.items(), key=lambda item: -item[1])
    return Reply(scores={label: round(score, 4) for label, score in ranked})


def _clearest_hand(manifest: Manifest, looker: Looker, picture: Picture) -> Task[Floats]:
    candidates, _ = yield from search(picture, picture, [picture.bounds], manifest.search)
    hands = yield from looker.zoom(picture, candidates[:_MOST_CANDIDATES])
    first = yield from looker.look(picture, hands)
    second = yield from looker.look(
        picture, [Candidate(s.backing, s.box) for s in first], flip=True
    )
    opinions = [((a.scores + b.scores) / 2, a.backing) for a, b in zip(first, second, strict=True)]
    nothing = (np.zeros(len(manifest.labels)), 0.0)
    scores: Floats = max(opinions, key=lambda pair: pair[0].sum() * pair[1], default=nothing)[0]
    return scores
