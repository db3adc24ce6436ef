"""Routing, and the glance that feeds it, against a detector that simply finds bright squares."""

import math

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beckon_backend.change import ChangeMap
from beckon_backend.driver import drive
from beckon_backend.geometry import Box
from beckon_backend.manifest import SearchSettings
from beckon_backend.picture import Picture
from beckon_backend.routing import best_patches
from beckon_backend.search import search


def picture_with(boxes, size=(1280, 720), ground=60):
    image = np.full((size[1], size[0], 3), ground, np.uint8)
    for x0, y0, x1, y1 in boxes:
        image[int(y0) : int(y1), int(x0) : int(x1)] = 255
    return Picture.from_bgr(image)


def bright_squares(_, batch):
    _, height, width, _ = batch.shape
    assert height % 16 == width % 16 == 0
    patches = np.zeros((1, 10, height // 8, width // 8), np.float32)
    _, _, found, _ = cv2.connectedComponentsWithStats((batch[0, ..., 0] > 150).astype(np.uint8))
    for x, y, across, down, _ in found[1:]:
        if 7 <= min(across, down) <= max(across, down) <= 57:
            column, row = (x + across / 2) / 8, (y + down / 2) / 8
            sizes = math.log(across / 8), math.log(down / 8)
            patches[0, :5, int(row), int(column)] = 0.9, column % 1 - 0.5, row % 1 - 0.5, *sizes
    return [patches]


def posing_hands(picture, regions):
    [found] = drive([search(picture, picture, regions, SearchSettings())], bright_squares)
    assert found.moving == []
    return found.posing


def test_argmax_gives_the_strongest_peaks_in_order_and_not_their_shoulders():
    patches = np.zeros((5, 10, 10), np.float32)
    for (row, column), score in {
        (1, 1): 0.5,
        (1, 2): 0.4,
        (5, 5): 0.9,
        (8, 2): 0.7,
        (8, 8): 0.3,
    }.items():
        patches[0, row, column] = score
    assert [round(c.score, 1) for c in best_patches(patches, 0.2, 9)] == [0.9, 0.7, 0.5, 0.3]
    assert [c.box for c in best_patches(patches, 0.2, 1, (16, 0), 2)] == [Box(96, 80, 112, 96)]
    assert best_patches(patches, 0.95, 4) == []


@settings(max_examples=40)
@given(st.sampled_from([16, 24, 48, 100, 200, 400]), st.floats(0, 1), st.floats(0, 1))
def test_a_hand_of_any_size_is_found_wherever_it_appears(size, across, down):
    x, y = round(across * (1280 - size)), round(down * (720 - size))
    hand, changes = Box(x, y, x + size, y + size), ChangeMap()
    changes.update(picture_with([]))
    picture = picture_with([hand])
    found = posing_hands(picture, changes.update(picture).boxes())
    assert max(candidate.box.iou(hand) for candidate in found) > 0.7


@settings(max_examples=40)
@given(st.sets(st.tuples(st.integers(0, 7), st.integers(0, 4)), min_size=1, max_size=8))
def test_scattered_regions_share_one_sheet_and_each_hand_comes_back_to_its_place(cells):
    hands = [Box.around(80 + 160 * column, 72 + 144 * row, 24, 32) for column, row in cells]
    found = posing_hands(picture_with(hands), hands)
    assert sorted(c.box for c in found) == [pytest.approx(hand, abs=0.01) for hand in sorted(hands)]


def test_a_change_of_exposure_is_no_change_but_a_hand_that_fades_in_slowly_is():
    changes, hand = ChangeMap(), Box(600, 300, 620, 320)
    assert changes.update(picture_with([])).touch(Box(1270, 710, 1280, 720))
    assert changes.update(picture_with([], ground=120)) is None
    noticed = [changes.update(picture_with([hand], ground=255 - step)) for step in range(40)]
    assert noticed[:8] == [None] * 8
    first = next(filter(None, noticed))
    assert first.touch(hand)
    assert not first.touch(hand.moved(100, 0))


@pytest.mark.parametrize("size", [16, 40, 130, 500])
def test_a_window_is_centred_on_its_box_at_every_scale(size):
    hand = Box.around(600, 350, size, size)
    luma = picture_with([hand]).window(hand.square(2), 80)[..., 0]
    rows, columns = np.nonzero((luma > 150) & (luma != 128))
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (20, 59, 20, 59)
