"""A picture of all that was learnt from, so that a wrong hand or moment is seen at once."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from beckon_backend.contract import NO_GESTURE
from beckon_backend.picture import Floats, Pixels
from beckon_build.teaching.hushing import Heard
from beckon_build.teaching.lessons import Example, Lesson
from beckon_build.teaching.moves import route_of
from beckon_build.teaching.report import KINDS

SHEET_FILE = "contact-sheet.png"
_TILE_PX, _GAP_PX, _WIDTH_PX = 104, 10, 1360
_HEADING_PX, _CAPTION_PX = 44, 24
_MOST_CARDS = 60
_PAPER, _INK, _FAINT, _ROUTE = (250, 250, 248), (30, 30, 30), (95, 95, 95), (190, 100, 20)
_FONTS = ("DejaVuSans.ttf", "Arial Unicode.ttf", "segoeui.ttf", "Arial.ttf")
_Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


class _Card(NamedTuple):
    tiles: Sequence[Pixels]
    caption: str


def write_contact_sheet(folder: Path, lessons: Sequence[Lesson], heard: Sequence[Heard]) -> None:
    sections = [
        _section(f"{own.label} ({KINDS[own.kind]})", cards)
        for own in lessons
        if (
            cards := [
                _card(example, own.kind == "path") for example in own.examples if example.portraits
            ]
        )
    ]
    if heard:
        cards = [
            _Card([own.portrait], f"{own.label}, {own.time_s:.0f} s")
            for file in heard
            for own in file.triggers
        ]
        sections.append(
            _section(f"{NO_GESTURE} ({'what' if cards else 'nothing'} fired in it)", cards)
        )
    sections = sections or [_section("Nothing new was learnt", [])]
    Image.fromarray(np.concatenate(sections)).save(folder / SHEET_FILE)


def _card(example: Example, is_path: bool) -> _Card:
    tiles = [example.portraits[1], _drawn(route_of(example))] if is_path else example.portraits
    return _Card(tiles, PurePosixPath(example.facts.name).name)


def _drawn(route: Floats) -> Pixels:
    """The path as the camera saw it, from a dot to an arrowhead."""
    tile = np.full((_TILE_PX, _TILE_PX, 3), 236, np.uint8)
    middle = (route.min(axis=0) + route.max(axis=0)) / 2
    scale = 0.76 * _TILE_PX / max(np.ptp(route, axis=0).max(), 1)
    points = ((route - middle) * scale + _TILE_PX / 2).round().astype(np.int32)
    cv2.polylines(tile, [points], False, _ROUTE, 2, cv2.LINE_AA)
    cv2.circle(tile, points[0].tolist(), 4, _INK, cv2.FILLED, cv2.LINE_AA)
    away = np.linalg.norm(points - points[-1], axis=1)
    if len(earlier := np.flatnonzero(away > 6)):
        tail, tip = points[earlier[-1]].tolist(), points[-1].tolist()
        cv2.arrowedLine(tile, tail, tip, _ROUTE, 2, cv2.LINE_AA, tipLength=10 / away[earlier[-1]])
    return tile


def _section(heading: str, cards: Sequence[_Card]) -> Pixels:
    if len(cards) > _MOST_CARDS:
        heading, cards = f"{heading}: the first {_MOST_CARDS} of {len(cards)}", cards[:_MOST_CARDS]
    width = _TILE_PX * (len(cards[0].tiles) if cards else 1)
    columns, row_px = (_WIDTH_PX - _GAP_PX) // (width + _GAP_PX), _TILE_PX + _CAPTION_PX
    page = Image.new("RGB", (_WIDTH_PX, _HEADING_PX + -(-len(cards) // columns) * row_px), _PAPER)
    pen, small = ImageDraw.Draw(page), _font(11)
    pen.text((_GAP_PX, 12), heading, _INK, _font(20))
    for index, (tiles, caption) in enumerate(cards):
        row, column = divmod(index, columns)
        x, y = _GAP_PX + column * (width + _GAP_PX), _HEADING_PX + row * row_px
        sized = [
            cv2.resize(tile, (_TILE_PX, _TILE_PX), interpolation=cv2.INTER_AREA) for tile in tiles
        ]
        page.paste(Image.fromarray(cv2.cvtColor(np.hstack(sized), cv2.COLOR_BGR2RGB)), (x, y))
        pen.text((x, y + _TILE_PX + 3), _fitted(caption, small, width), _FAINT, small)
    return np.array(page)


def _fitted(text: str, font: _Font, width: int) -> str:
    """Cut from the front, since it is the end of a name that tells files apart."""
    text = " ".join(text.split())
    options = (text, *(f"…{text[cut:]}" for cut in range(1, len(text) + 1)))
    return next(own for own in options if font.getlength(own) <= width)


def _font(size: int) -> _Font:
    """One of the system's, since Pillow's own has few letters beyond English."""
    for name in _FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)
