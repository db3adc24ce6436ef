"""Draws a lit, solid hand round any joints, so that the networks meet shapes that no photo has."""

import math
from random import Random

import cv2
import numpy as np

from beckon_backend.geometry import Box
from beckon_backend.picture import Floats, Pixels
from beckon_build.compose import log_uniform
from beckon_build.puppet import heading, shifted
from beckon_build.skeleton import JOINTS, KNUCKLES, PARENTS, TIPS, WRIST

# Radii are in hand lengths. The palm is rods from the heel of the hand to each knuckle.
_RADII = np.array([0.1, 0.095, 0.066, 0.056, 0.047, *[0.058, 0.049, 0.043, 0.037] * 4])
_RADII[-4:] *= 0.9
_FINGER_RODS = [(parent, joint) for joint, parent in enumerate(PARENTS, 1) if parent != WRIST]
_HEELS = range(JOINTS, JOINTS + 4)
_WEB, _CUFF, _ELBOW = range(JOINTS + 4, JOINTS + 7)
_RODS = np.array(
    [*_FINGER_RODS, *zip(_HEELS, KNUCKLES, strict=True), (_WEB, 2), (_WEB, 1), (_CUFF, _ELBOW)]
)
_ENDS = [index for index, (_, joint) in enumerate(_FINGER_RODS) if joint in TIPS]
_MELT_IN_FINGERS = 0.5


def draw_hand(
    rng: Random,
    host: Pixels,
    joints: Floats,
    centre: tuple[float, float],
    size: float,
    skin: Floats,
) -> tuple[Pixels, Box, Floats]:
    """Set it in a picture with its long side `size`. Returns the picture, its box and joints."""
    points, radii, palmward = _solid(rng, joints)
    low, high = ((points + sign * radii[:, None])[:_CUFF, :2] for sign in (-1, 1))
    box = Box(*low.min(axis=0).tolist(), *high.max(axis=0).tolist())
    scale = size / box.size
    points = (points - (*box.centre, points[:JOINTS, 2].mean())) * scale + (*centre, 0)
    weights, along, normals, height, matte = _surface(points, radii * scale, len(host))
    colours = _painted(rng, skin, weights, along, normals @ palmward.astype(np.float32))
    picture = colours * _lighting(rng, normals, height, matte, size)
    if rng.random() < 0.5:  # the host has an arm of its own
        matte *= 1 - weights[-1] * np.minimum(along[-1] * rng.uniform(3, 8), 1)
    drawn = cv2.blendLinear(picture.clip(0, 255).astype(np.uint8), host, matte, 1 - matte)
    margin = Box.around(*centre, 1.04 * scale * box.width, 1.04 * scale * box.height)
    return drawn, margin, points[:JOINTS]


def _solid(rng: Random, joints: Floats) -> tuple[Floats, Floats, Floats]:
    """The ends of the rods, their radii, and the way that the palm faces."""
    wrist, knuckles = joints[WRIST], joints[KNUCKLES]
    bones = np.linalg.norm(joints[1:] - joints[PARENTS], axis=1)
    length = max(bones[8:12].sum(), 3 * math.dist(knuckles[0], knuckles[-1]))
    middle = knuckles.mean(axis=0)
    palmward = np.cross(knuckles[0] - wrist, knuckles[-1] - wrist)
    palmward *= math.copysign(1, (joints[TIPS] - wrist).sum(axis=0) @ palmward)
    heels = wrist + 0.5 * (knuckles - middle) + 0.2 * (middle - wrist)
    back = (wrist - middle) / math.dist(wrist, middle) + (*heading(rng.gauss(180, 30)), 0)
    elbow = wrist + 1.5 * length * back / (np.linalg.norm(back) + 1e-6)
    points = np.vstack([joints, heels, 0.6 * knuckles[0] + 0.4 * wrist, wrist, elbow])
    radii = np.array([*_RADII, *[0.088] * 4, 0.065, 0.125, rng.uniform(0.15, 0.21)])
    radii *= length * rng.uniform(0.9, 1.3)
    return points, radii, palmward / (np.linalg.norm(palmward) + 1e-6)


def _surface(points: Floats, radii: Floats, side: int) -> tuple[Floats, ...]:
    """Each rod's share of each pixel and how far along it that is; normals, height and opacity."""
    (x, y, depth), (to_x, to_y, to_depth) = points[_RODS].astype(np.float32).transpose(1, 2, 0)
    thick, thin = radii[_RODS].astype(np.float32).T
    x, y, dx, dy, depth, deeper, thick, taper = (
        own[:, None, None]
        for own in (x, y, to_x - x, to_y - y, depth, to_depth - depth, thick, thin - thick)
    )
    grid = np.arange(side, dtype=np.float32) + 0.5
    across, down, span = grid - x, grid[:, None] - y, dx**2 + dy**2 + 1e-3
    along = (across * (dx / span) + down * (dy / span)).clip(0, 1)
    across, down, radius = across - along * dx, down - along * dy, thick + along * taper
    squared = across**2 + down**2
    cover = (radius - np.sqrt(squared) + 0.5).clip(0, 1)
    bulge = np.sqrt(np.maximum(radius**2 - squared, 0))
    heights = bulge - depth - along * deeper
    # Rods at nearly one height melt together, as flesh does.
    melt = np.float32(_MELT_IN_FINGERS * radii[TIPS[1]])
    weights = cover * np.exp((heights / melt).clip(-40, 40))
    weights /= weights.sum(axis=0) + 1e-30
    slope = deeper / np.sqrt(span + deeper**2) * np.sqrt(1 / span)
    facing = across + bulge * slope * dx, down + bulge * slope * dy, -bulge
    normals = np.stack([np.einsum("rij,rij->ij", weights, own) for own in facing], axis=2)
    normals /= np.linalg.norm(normals, axis=2, keepdims=True) + 1e-6
    return weights, along, normals, np.einsum("rij,rij->ij", weights, heights), cover.max(axis=0)


def _painted(rng: Random, skin: Floats, weights: Floats, along: Floats, palm: Floats) -> Floats:
    """A paler palm, creases, nails, blotches and perhaps a sleeve."""
    fingers = len(_FINGER_RODS)
    creases = (weights[:fingers] * np.maximum(1 - 7 * along[:fingers], 0)).sum(axis=0)
    nails = (weights[_ENDS] * (along[_ENDS] > 0.55)).sum(axis=0) * (palm < -0.3)
    noise = np.random.default_rng(rng.getrandbits(32))
    tone = 1 + rng.uniform(0, 0.2) * palm - rng.uniform(0, 0.2) * creases
    for cells in (9, 28):
        blotches = noise.standard_normal((cells, cells), np.float32) * rng.uniform(0, 0.06)
        tone += cv2.resize(blotches, palm.shape[::-1])
    colours: Floats = tone[..., None] * skin.astype(np.float32)
    varnish = noise.uniform(0, 255, 3) if rng.random() < 0.1 else skin * rng.uniform(1, 1.25)
    cloth = rng.uniform(10, 220) * noise.uniform(0.7, 1.2, 3)
    sleeve = weights[-1] * (along[-1] > rng.choice((1, rng.uniform(0, 0.3))))
    for share, colour in ((nails, varnish), (sleeve, cloth)):
        colours += share[..., None] * (colour.astype(np.float32) - colours)
    return colours


def _lighting(rng: Random, normals: Floats, height: Floats, matte: Floats, size: float) -> Floats:
    """One lamp, with its shadows and its sheen, and a room's light, which hollows lack."""
    lamp = np.array([rng.gauss(0, 0.8), rng.gauss(-0.4, 0.6), -rng.uniform(0.2, 1)], np.float32)
    lamp /= np.linalg.norm(lamp)
    height = np.where(matte > 0, height, np.float32(-size))
    shadow = np.zeros_like(height)
    for reach in (0.06 * size, 0.13 * size, 0.22 * size):
        above = shifted(height, -reach * lamp[:2]) - height + reach * lamp[2]
        shadow = np.maximum(shadow, (above / (0.04 * size)).clip(0, 1))
    heights, cover = (
        cv2.GaussianBlur(own, (0, 0), 0.05 * size) for own in (np.multiply(height, matte), matte)
    )
    around = heights / (cover + 1e-3)
    hollow = ((around - height) / (0.08 * size)).clip(0, 1) * rng.uniform(0.2, 0.65)
    direct = np.maximum(normals @ lamp, 0) * (1 - cv2.blur(shadow, (3, 3)))
    room = rng.uniform(0.3, 0.9) * (1 - hollow) * (1 + rng.uniform(0, 0.5) * (-normals[..., 2] - 1))
    light = room + rng.uniform(0.15, 0.8) * direct + rng.uniform(0, 0.15) * direct**12
    light *= log_uniform(rng, 0.85, 1.2) * matte.sum() / ((light * matte).sum() + 1e-6)
    # Skin reddens in shadow.
    lit: Floats = np.maximum(light, 1e-3)[..., None] ** np.array([1.1, 1.05, 0.88], np.float32)
    return lit
