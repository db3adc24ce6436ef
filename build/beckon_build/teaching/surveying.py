"""Makes a newly trained pack's reference, from windows like those that it was trained on."""

from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import cast

import cv2
import numpy as np

from beckon_backend.manifest import StreamingManifest
from beckon_backend.pack import Pack
from beckon_backend.picture import Floats, Picture
from beckon_backend.runtime import load_networks
from beckon_build.dataset import Dataset, Scene, scene_pixels
from beckon_build.labels import CLASSES, classes_of
from beckon_build.strange import strange_scene
from beckon_build.teaching.eyes import Eyes
from beckon_build.teaching.fitting import principal_axes
from beckon_build.teaching.reference import Reference, residuals_of
from beckon_build.windows import DESCRIBE, Mistake, Windows, for_classifier, is_clear_of_hands

_FEWEST, _MOST = 32, 11_000
_WINDOWS_PER_SEARCH, _WINDOWS_PER_STRANGE_SCENE = 6, 8
_AXES = 96


def write_reference(folder: Path, dataset: Dataset, count: int) -> None:
    """Add it to the pack in `folder`. It holds about `count` windows."""
    pack, rng, dataset = Pack.open(folder), Random(0), for_classifier(dataset)
    manifest = cast(StreamingManifest, pack.manifest)
    eyes = Eyes(manifest, load_networks(pack, manifest.all_networks))
    windows, count = Windows(dataset, DESCRIBE), min(max(count, _FEWEST), _MOST)
    for _ in range(count // _WINDOWS_PER_SEARCH):
        windows.mistakes += _mistakes(eyes, windows.sampler.any_scene(rng))
    drawn = [windows.draw(rng) for _ in range(count)]
    for _ in range(count // _WINDOWS_PER_STRANGE_SCENE):
        drawn += [
            windows.mistaken(rng, own) for own in _mistakes(eyes, strange_scene(rng, dataset))
        ]
    scores, _, described = eyes.read([windows.film(rng, own.canvas) for own in drawn])
    allowed = [[name in classes_of(own.label) for name in CLASSES] for own in drawn]
    classes = np.where(allowed, scores[:, 0], -1).argmax(axis=1)
    crops = rng.choices(dataset.crops, k=count // 4)
    (*_, first), (*_, second) = (
        eyes.read([windows.film(rng, windows.hosted(rng, crop).canvas) for crop in crops])
        for _ in range(2)
    )
    spreads = described.std(axis=0)
    scales = 1 / (spreads + 0.1 * spreads.mean() + 1e-6)
    axes = _axes(described * scales, classes, first * scales, second * scales)
    Reference.write(folder, axes * scales[:, None], described, classes)


def _mistakes(eyes: Eyes, scene: Scene) -> Iterator[Mistake]:
    zoom = 1.5 if scene.hands else 1.0  # photos are smaller than a camera's frames
    picture = Picture.from_bgr(cv2.resize(scene_pixels(scene)[0], None, fx=zoom, fy=zoom))
    boxes = (sighting.box.scaled(1 / zoom) for sighting in eyes.sightings(picture))
    return (Mistake(scene, box) for box in boxes if is_clear_of_hands(scene, box))


def _axes(rows: Floats, classes: Floats, first: Floats, second: Floats) -> Floats:
    """The directions in which hands differ from each other, more than one hand does from itself.

    `first` and `second` are the same hands in different rooms. So this is discriminant analysis
    in which every hand is a class, and it keeps what the classes have no use for.
    """
    everything = np.concatenate([rows, first])
    everything -= everything.mean(axis=0)
    axes = _whitening(first - second, 0.3)
    axes = axes @ principal_axes(everything @ axes, _AXES)
    residuals = residuals_of(rows @ axes, classes)
    whitening = _whitening(residuals, 1)
    axes = axes @ whitening / ((residuals @ whitening).std() + 1e-6)
    ordered: Floats = axes @ principal_axes(everything @ axes, _AXES)
    return ordered


def _whitening(rows: Floats, shrinkage: float) -> Floats:
    spreads, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    whitening: Floats = axes / np.sqrt(np.abs(spreads) + shrinkage * spreads.mean() + 1e-9)
    return whitening
