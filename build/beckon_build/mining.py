"""Finds what the networks take for a posing hand where there is none."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch

from beckon_backend.geometry import Box
from beckon_backend.picture import Floats, Picture, snapped
from beckon_backend.routing import DETECTOR_MULTIPLE_PX, best_patches, box_in_window
from beckon_build.dataset import Scene, scene_pixels
from beckon_build.labels import POSES
from beckon_build.networks import Classifier, Detector
from beckon_build.windows import LOOK, WINDOW_PX, Mistake, is_clear_of_hands

_POSE_CLASSES = sum(map(len, POSES.values()))
_PROPOSAL_THRESHOLD = 0.06
_PROPOSALS_PER_LEVEL = 4
_MOST_SCENES = 6_000


def mine(scenes: list[Scene], detector: Detector, classifier: Classifier) -> Floats:
    """Rows of scene index, box, and how sure the classifier is of a pose there."""
    detector.eval()
    classifier.eval()
    rows = []
    with torch.inference_mode():
        for index in range(0, len(scenes), -(-len(scenes) // _MOST_SCENES)):
            for box, belief in _false_poses(scenes[index], detector, classifier):
                rows.append([index, *box, belief])
    return np.array(rows).reshape(-1, 6)


def weigh(scenes: list[Scene], rows: Floats) -> list[Mistake]:
    """Each mistake repeated: once if only the detector made it, many times if both networks did."""
    return [
        Mistake(scenes[int(index)], Box(*box))
        for index, *box, belief in rows.tolist()
        for _ in range(1 + int(40 * belief**0.7))
    ]


def _false_poses(
    scene: Scene, detector: Detector, classifier: Classifier
) -> Iterator[tuple[Box, float]]:
    image = scene_pixels(scene)[0]
    # Photos are small, so they are enlarged to give the detector the scales that a camera would.
    zoom = 1.5 if scene.hands else 1.0
    picture = Picture.from_bgr(cv2.resize(image, None, fx=zoom, fy=zoom))
    boxes = []
    for level in (1, 2) if scene.hands else (1, 2, 3):
        reduced = picture.reduced(level, picture)
        height, width = (side - side % DETECTOR_MULTIPLE_PX for side in reduced.shape[:2])
        if height and width:
            patches = detector(torch.from_numpy(reduced[None, :height, :width]))[0].numpy()
            limit = _PROPOSALS_PER_LEVEL * (1 if scene.hands else 3)
            found = best_patches(patches, _PROPOSAL_THRESHOLD, limit, scale=2**level)
            boxes += [candidate.box for candidate in found]
    for _ in range(2):  # as when serving, the first look moves the box for the second
        boxes = [box for box in boxes if is_clear_of_hands(scene, box.scaled(1 / zoom))]
        if not boxes:
            return
        squares = [snapped(box, LOOK.in_hands, WINDOW_PX) for box in boxes]
        windows = np.stack([picture.window(square, WINDOW_PX) for square in squares])
        scores, placements = classifier(torch.from_numpy(windows))
        beliefs = scores[:, :_POSE_CLASSES].sum(1).tolist()
        yield from zip((box.scaled(1 / zoom) for box in boxes), beliefs, strict=True)
        boxes = [
            box_in_window(square, placement)
            for square, placement, belief in zip(squares, placements.numpy(), beliefs, strict=True)
            if belief > 0.03
        ]
