"""Crops, warps and shades a window of frames at random."""

import math

import cv2
import numpy as np

from beckon_backend.geometry import Box
from beckon_backend.picture import Floats, Pixels
from beckon_backend.window.manifest import View
from beckon_build.papers.recipe import Augmentation


def augmented(
    frames: Pixels,
    size: tuple[int, int],
    box: Box | None,
    view: View,
    augment: Augmentation,
    rng: np.random.Generator,
) -> tuple[Pixels, Box | None]:
    """The window in `view`, and `box` as fractions of it.

    `frames` show the whole of a frame that was `size` before shrinking, and `box` is in its pixels.
    """
    to_frame = _placement(size, view, augment, rng)
    columns, rows = np.meshgrid(np.arange(view.width) + 0.5, np.arange(view.height) + 0.5)
    points = np.stack([columns, rows], axis=2)
    alpha, sigma = augment.elastic
    if alpha:
        points += alpha * cv2.GaussianBlur(rng.uniform(-1, 1, points.shape), (0, 0), sigma)
    shrinking = np.array(frames.shape[2:0:-1]) / size
    sources = (
        cv2.transform(points / (view.width, view.height), to_frame) * shrinking - 0.5
    ).astype(np.float32)
    maps = cv2.convertMaps(sources, None, cv2.CV_16SC2)  # type: ignore[call-overload]
    warped = np.stack([cv2.remap(frame, *maps, cv2.INTER_LINEAR) for frame in frames])  # type: ignore[call-overload]
    warped = warped.reshape(len(frames), view.height, view.width, -1)
    if augment.depth_shift and warped.shape[3] != 3:
        _shift_depth(warped[..., -1], rng.uniform(-1, 1) * augment.depth_shift)
    if box is None:
        return warped, None
    corners = cv2.transform(np.reshape(box, (1, 2, 2)) * 1.0, cv2.invertAffineTransform(to_frame))[
        0
    ]
    return warped, Box(*corners.min(axis=0).tolist(), *corners.max(axis=0).tolist())


def _placement(
    size: tuple[int, int], view: View, augment: Augmentation, rng: np.random.Generator
) -> Floats:
    """The 2x3 matrix from fractions of the view to pixels of the frame."""
    region, scale = view.region(*size), rng.choice(augment.scales)
    squeeze = 1 + rng.uniform(-1, 1) * augment.squeeze
    sides = np.array([region.width * squeeze, region.height]) * scale
    slack = np.abs(size - sides) / 2 if augment.shift is None else np.multiply(size, augment.shift)
    centre = np.divide(size, 2) + rng.uniform(-1, 1, 2) * slack
    angle = math.radians(rng.uniform(-1, 1) * augment.tilt)
    linear = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    linear *= sides
    return np.column_stack([linear, centre - linear.sum(axis=1) / 2])


def _shift_depth(depth: Pixels, levels: float) -> None:
    """0 is no reading, and stays so. Dim levels, where an edge blends into it, move in part."""
    table = np.arange(256)
    shifted = (table + levels * np.minimum(table / 64, 1)).round().clip(table > 0, 255)
    flat = np.ascontiguousarray(depth).reshape(-1, depth.shape[-1])
    depth[...] = cv2.LUT(flat, shifted.astype(np.uint8)).reshape(depth.shape)
