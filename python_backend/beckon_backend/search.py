"""A glance: one detector call over the parts of a frame that are worth it, at every scale."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from beckon_backend.driver import Call, Task
from beckon_backend.geometry import Box
from beckon_backend.manifest import DETECTOR, SearchSettings
from beckon_backend.picture import GREY, Picture
from beckon_backend.routing import DETECTOR_MULTIPLE_PX, PATCH_PX, Candidate, best_patches, distinct

_MARGIN_PX = 8
"""Context round a region, in the detector's pixels."""
_LARGEST_HAND_PX = 56
"""The largest hand that the detector is relied on for, in its own pixels."""
_PEAKS_PER_TILE = 16


class _Tile(NamedTuple):
    """A rectangle of one pyramid level, in that level's pixels."""

    level: int
    x: int
    y: int
    width: int
    height: int


class Found(NamedTuple):
    """Possible hands, strongest first, with no two on the same spot."""

    posing: list[Candidate]
    moving: list[Candidate]


def search(
    picture: Picture, past: Picture, regions: list[Box], settings: SearchSettings
) -> Task[Found]:
    """In or near `regions`. `past` is the picture of a moment before."""
    found = Found([], [])
    tiles = [tile for level in _levels(picture) for tile in _tiles(picture, level, regions)]
    if not tiles:
        return found
    places, shape = _pack(tiles)
    sheet = np.full((1, *shape, 4), GREY, np.uint8)
    for (level, x, y, width, height), (left, top) in places.items():
        part = picture.reduced(level, past, np.s_[y : y + height, x : x + width])
        sheet[0, top : top + part.shape[0], left : left + part.shape[1]] = part
    (patches,) = yield Call(DETECTOR, sheet)
    maps = patches.reshape(len(found), -1, *patches.shape[2:])
    thresholds = settings.threshold, settings.moving_threshold
    for tile, (left, top) in places.items():
        rows = slice(top // PATCH_PX, (top + tile.height) // PATCH_PX)
        columns = slice(left // PATCH_PX, (left + tile.width) // PATCH_PX)
        for hands, own, least in zip(found, maps[..., rows, columns], thresholds, strict=True):
            hands.extend(best_patches(own, least, _PEAKS_PER_TILE, (tile.x, tile.y), 2**tile.level))
    return Found(*map(distinct, found))


def _levels(picture: Picture) -> Iterator[int]:
    """Half size, then a quarter of that, and so on until a hand could fill half the frame."""
    level = 1
    yield level
    while _LARGEST_HAND_PX * 2**level < 0.55 * min(picture.width, picture.height):
        level += 2
        yield level


def _tiles(picture: Picture, level: int, regions: list[Box]) -> Iterator[_Tile]:
    width, height = picture.width >> level, picture.height >> level
    grown = (
        Box(x0 - _MARGIN_PX, y0 - _MARGIN_PX, x1 + _MARGIN_PX, y1 + _MARGIN_PX)
        for x0, y0, x1, y1 in (region.scaled(0.5**level) for region in regions)
    )
    for box in _merged(box.clipped(width, height) for box in grown):
        # Starting on the network's own grid gives a hand the same answer in any tile.
        x, y = (int(edge) // PATCH_PX * PATCH_PX for edge in (box.x0, box.y0))
        if box.area:
            yield _Tile(level, x, y, _rounded_up(box.x1 - x), _rounded_up(box.y1 - y))


def _rounded_up(length: float) -> int:
    return math.ceil(length / DETECTOR_MULTIPLE_PX) * DETECTOR_MULTIPLE_PX


def _merged(boxes: Iterable[Box]) -> list[Box]:
    """Join boxes wherever one round both costs no more than the two."""
    kept: list[Box] = []
    for next_box in boxes:
        box = next_box
        while joined := next((k for k in kept if box.union(k).area <= box.area + k.area), None):
            kept.remove(joined)
            box = box.union(joined)
        kept.append(box)
    return kept


def _pack(tiles: list[_Tile]) -> tuple[dict[_Tile, tuple[int, int]], tuple[int, int]]:
    """Lay tiles out on one sheet, in columns or in rows, whichever wastes less."""
    places, (height, width) = _in_columns(tiles)
    turned = [tile._replace(width=tile.height, height=tile.width) for tile in tiles]
    row_places, (row_width, row_height) = _in_columns(turned)
    if row_width * row_height < width * height:
        places, height, width = [(y, x) for x, y in row_places], row_height, row_width
    return dict(zip(tiles, places, strict=True)), (height, width)


def _in_columns(tiles: list[_Tile]) -> tuple[list[tuple[int, int]], tuple[int, int]]:
    height = max(tile.height for tile in tiles)
    places, width = [(0, 0)] * len(tiles), 0
    columns: list[list[int]] = []  # each is its left edge and how far down it is filled
    for index in sorted(range(len(tiles)), key=lambda index: -tiles[index].width):
        tile = tiles[index]
        column = next((c for c in columns if c[1] + tile.height <= height), None)
        if column is None:
            columns.append(column := [width, 0])
            width += tile.width
        places[index] = (column[0], column[1])
        column[1] += tile.height
    return places, (height, width)
