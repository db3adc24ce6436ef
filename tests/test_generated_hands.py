"""Generated hands, from which the locator learns shapes that no photo has."""

from random import Random

import cv2
import numpy as np
import pytest

from beckon_backend.pack import Pack
from beckon_backend.picture import Picture
from beckon_backend.routing import hands_in
from beckon_backend.runtime import load_networks
from beckon_build.mannequin import draw_hand
from beckon_build.skeleton import PARENTS, any_pose

SKIN = np.array([120.0, 140, 190])


def drawn(seed, size, shade=0):
    rng, host = Random(seed), np.full((80, 80, 3), shade, np.uint8)
    return draw_hand(rng, host, any_pose(rng), (42, 38), size, SKIN)


@pytest.mark.parametrize("seed", range(12))
def test_a_hand_fills_its_box_and_only_its_arm_is_outside(seed):
    picture, box = drawn(seed, 50)
    assert box.centre == pytest.approx((42, 38))
    assert box.size == pytest.approx(50, rel=0.05)
    is_drawn, (x0, y0, x1, y1) = picture.any(axis=2), map(round, box)
    assert cv2.boundingRect(is_drawn[y0:y1, x0:x1].astype(np.uint8))[2:] == pytest.approx(
        (x1 - x0, y1 - y0), abs=3
    )
    assert not is_drawn[: y0 - 1].any()


def test_poses_differ_and_their_bones_do_not():
    poses = np.array([any_pose(Random(seed)) for seed in range(100)])
    bones = np.linalg.norm(poses[:, 1:] - poses[:, PARENTS], axis=2)
    assert (bones.max(axis=0) < 1.5 * bones.min(axis=0)).all()
    reaches = np.linalg.norm(poses[:, 8] - poses[:, 0], axis=1)
    assert reaches.min() < 0.5 < 0.9 < reaches.max()


def test_the_shipped_locator_finds_most_hands_whatever_their_shape():
    networks, found = load_networks(Pack.open(), ["locator"]), 0
    for seed in range(100):
        image, box = drawn(seed, 31, shade=90)
        picture = Picture.from_bgr(image)
        [[patches]] = networks("locator", picture.window(picture.bounds, 80)[None])
        found += any(own.box.iou(box) > 0.6 for own in hands_in(patches, picture.bounds, 0.5, 1))
    assert found >= 75
