"""One window's classes: straight from the classifier, or by way of the patch argmax."""

from collections.abc import Collection, Iterable, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from beckon_backend.contract import Setup
from beckon_backend.decode import Frame
from beckon_backend.driver import Call, Task
from beckon_backend.errors import InputError
from beckon_backend.manifest import CLASSIFIER
from beckon_backend.picture import Floats, Pixels
from beckon_backend.window.manifest import SELECTOR, Padding, Span, WindowManifest
from beckon_backend.window.viewing import Viewer, check_modality

_LONGEST_CLIP_FRAMES = 4096
_RIVAL_SHARE = 0.25
"""Of the best patch's belief, for another to be taken to hold a hand of its own."""


def judge(
    manifest: WindowManifest, windows: Pixels, allowed: Sequence[Collection[int]]
) -> Task[list[tuple[Floats, int]]]:
    """For each window: each class's probability, and the patch that it comes from.

    A window's patch is one of its `allowed`, unless that is empty. Its probabilities are all 0 if
    the only hand is in a patch that is not allowed.
    """
    if manifest.patches is None:
        (probabilities,) = yield Call(CLASSIFIER, windows)
        return [(own, 0) for own in probabilities]
    logits, features = yield Call(SELECTOR, windows)
    cells, beliefs = manifest.patches.cells, np.exp(-np.logaddexp(0, -logits))
    chosen = [
        max(own or range(len(cells)), key=row.__getitem__)
        for own, row in zip(allowed, logits, strict=True)
    ]
    cuts = [own[:, :, *cells[patch]] for own, patch in zip(features, chosen, strict=True)]
    (probabilities,) = yield Call(CLASSIFIER, np.stack(cuts))
    return [
        (own * (belief[patch] >= _RIVAL_SHARE * belief.max()), patch)
        for own, belief, patch in zip(probabilities, beliefs, chosen, strict=True)
    ]


def clip_indices(length: int, span: Span, padding: Padding) -> NDArray[np.int_]:
    """Which frames of a clip fill a window: the middle ones.

    >>> [clip_indices(length, Span(frames=4), "loop").tolist() for length in (9, 3)]
    [[2, 3, 4, 5], [0, 1, 2, 0]]
    >>> [clip_indices(2, Span(frames=4), padding).tolist() for padding in ("hold", "lead")]
    [[0, 0, 1, 1], [0, 0, 0, 1]]
    """
    first = length // 2 - span.frames * span.step // 2
    if padding == "lead" and length < span.length:
        first = length - span.length
    return window_indices(first, length, span, padding)


def window_indices(
    first: float, length: int, span: Span, padding: Padding, speed: float = 1.0
) -> NDArray[np.int_]:
    """The frames of a clip from `first` on. Past its ends, it loops or holds them."""
    offsets: Floats = np.arange(span.frames) * span.step * speed
    indices: NDArray[np.int_] = offsets.round().astype(int)
    if padding == "loop":
        return (indices + max(round(first), 0)) % length
    return np.clip(indices + round(first), 0, length - 1)


def classify_clip(
    manifest: WindowManifest, setup: Setup, frames: Iterable[Frame]
) -> Task[dict[str, float]]:
    check_modality(manifest.modality, setup)
    viewer = Viewer(manifest.view, manifest.modality, setup.settings)
    pictures = list(islice(viewer.clip(frames, manifest.fps), _LONGEST_CLIP_FRAMES + 1))
    if len(pictures) > _LONGEST_CLIP_FRAMES:
        raise InputError(f"a clip may last {_LONGEST_CLIP_FRAMES / manifest.fps:.0f} s at most")
    indices = clip_indices(len(pictures), manifest.classifier, manifest.padding)
    window = np.stack([pictures[index] for index in indices])
    ((probabilities, _),) = yield from judge(manifest, window[None], [()])
    return dict(zip(manifest.classes, probabilities.tolist(), strict=True))
