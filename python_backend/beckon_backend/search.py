"""A glance: the detector over the parts of a frame that are worth it, at every scale."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from beckon_backend.driver import Call, Task
from beckon_backend.geometry import Box
from beckon_backend.manifest import DETECTOR, SearchSettings
from beckon_backend.picture import GREY, Picture
from beckon_backend.routing import DETECTOR_MULTIPLE_PX, PATCH_PX, Candidate, distinct, peaks_of

_MARGIN_PX = 8
"""Context round a region, in the detector's pixels."""
_LARGEST_HAND_PX = 56
"""The largest hand that the detector is relied on for, in its own pixels."""
_LEAST_REGION_PX = 12
"""A smaller change is left to the level below, whose hands are of that order."""
_MOST_PEAKS = 64
_CALL_IN_PX = 5000
"""What a call to the detector costs, as the pixels that it could search in that time."""
LARGEST_SHEET_PX = 2560
"""The longest side of a sheet, for a frame of up to 4096 px a side."""


class _Tile(NamedTuple):
    """A rectangle of one pyramid level, in that level's pixels."""

    level: int
    x: int
    y: int
    width: int
    height: int


_Places = dict[_Tile, tuple[int, int]]
"""Where on a sheet each tile's corner goes."""


class Found(NamedTuple):
    """Possible hands, strongest first, with no two on the same spot."""

    posing: list[Candidate]
    moving: list[Candidate]
    searched_px: int = 0


def search(
    picture: Picture, past: Picture, regions: list[Box], settings: SearchSettings
) -> Task[Found]:
    """In or near `regions`. `past` is the picture of a moment before."""
    posing, moving, searched_px = list[Candidate](), list[Candidate](), 0
    for places, shape in _sheets(picture, regions):
        yield from _scan(picture, past, places, shape, settings, (posing, moving))
        searched_px += math.prod(shape)
    return Found(distinct(posing), distinct(moving), searched_px)


def _sheets(picture: Picture, regions: list[Box]) -> list[tuple[_Places, tuple[int, int]]]:
    """One; or two, if the largest tile would leave more of one blank than a further call costs."""
    if not (tiles := _tiles(picture, regions)):
        return []
    sheet = _pack(tiles)
    if max(sheet[1]) > LARGEST_SHEET_PX or 3 * math.prod(sheet[1]) > picture.width * picture.height:
        sheet = _pack(tiles := _tiles(picture, [picture.bounds]))  # which is no dearer
    areas = {tile: tile.width * tile.height for tile in tiles}
    if math.prod(sheet[1]) - sum(areas.values()) > _CALL_IN_PX:
        *others, largest = sorted(tiles, key=areas.__getitem__)
        rest = _pack(others)
        is_cheaper = areas[largest] + math.prod(rest[1]) + _CALL_IN_PX < math.prod(sheet[1])
        if is_cheaper and max(rest[1]) <= LARGEST_SHEET_PX:
            return [_pack([largest]), rest]
    return [sheet]


def _scan(
    picture: Picture,
    past: Picture,
    places: _Places,
    shape: tuple[int, int],
    settings: SearchSettings,
    found: tuple[list[Candidate], ...],
) -> Task[None]:
    """Adds the peaks of each of the detector's maps to its list in `found`."""
    sheet = np.full((1, *shape, 4), GREY, np.uint8)
    for (level, x, y, width, height), (left, top) in places.items():
        part = picture.reduced(level, past, np.s_[y : y + height, x : x + width])
        sheet[0, top : top + part.shape[0], left : left + part.shape[1]] = part
    (patches,) = yield Call(DETECTOR, sheet)
    maps = patches.reshape(len(found), -1, *patches.shape[2:])
    thresholds = settings.threshold, settings.moving_threshold
    for hands, own, least in zip(found, maps, thresholds, strict=True):
        for peak in peaks_of(own, least)[:_MOST_PEAKS]:
            across, down = peak.column * PATCH_PX, peak.row * PATCH_PX
            for (level, x, y, width, height), (left, top) in places.items():
                if 0 <= across - left < width and 0 <= down - top < height:
                    hands.append(peak.placed(((x - left) << level, (y - top) << level), 1 << level))


def _levels(picture: Picture) -> Iterator[int]:
    """Half size, then a quarter of that, and so on until a hand could fill half the frame."""
    level = 1
    yield level
    while _LARGEST_HAND_PX * 2**level < 0.55 * min(picture.width, picture.height):
        level += 2
        yield level


def _tiles(picture: Picture, regions: list[Box]) -> list[_Tile]:
    return [tile for level in _levels(picture) for tile in _tiles_at(picture, level, regions)]


def _tiles_at(picture: Picture, level: int, regions: list[Box]) -> Iterator[_Tile]:
    width, height = picture.width >> level, picture.height >> level
    grown = (
        Box(x0 - _MARGIN_PX, y0 - _MARGIN_PX, x1 + _MARGIN_PX, y1 + _MARGIN_PX)
        for x0, y0, x1, y1 in (region.scaled(0.5**level) for region in regions)
        if level == 1 or max(x1 - x0, y1 - y0) >= _LEAST_REGION_PX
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


def _pack(tiles: list[_Tile]) -> tuple[_Places, tuple[int, int]]:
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
