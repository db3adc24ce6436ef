"""Makes many performances of a moving gesture from one, and near misses that are not it."""

import math
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from beckon_backend.picture import Floats
from beckon_backend.recent import (
    CARRIED,
    GROWTH,
    OPENNESS,
    POINTS,
    PRESENT,
    SHAPE,
    STEPS,
    TRAVEL,
)
from beckon_build.compose import log_uniform

_AFTER_STEPS = 26
_SMALLEST_PATH = 1.3
"""Hand sizes. The larger a path, the more it may be shrunk."""
_MOST_SHRUNK, _PACES = 0.25, (0.45, 1.4)
_TRAITS = np.s_[GROWTH:CARRIED]


class Piece(NamedTuple):
    """Steps with their shapes, of which `start` to `end` are the gesture."""

    steps: Floats
    start: int
    end: int


def pasts(steps: Floats, at: Floats) -> Floats:
    """`(len(at), STEPS, channels)`: what a camera has of this hand at each of those steps."""
    padded = np.concatenate([np.zeros((STEPS - 1, steps.shape[1]), steps.dtype), steps])
    windows: Floats = sliding_window_view(padded, STEPS, axis=0)[at].transpose(0, 2, 1)
    return windows


@dataclass
class Variations:
    """Draws from what else hands do.

    Attributes:
        idle: Steps of hands that make no taught gesture, end to end.
        outlines, residuals: Shapes of hands and of clutter, and how those of a class differ.
    """

    rng: Random
    idle: Floats
    outlines: Floats
    residuals: Floats

    @cached_property
    def _noise(self) -> np.random.Generator:
        return np.random.default_rng(self.rng.getrandbits(32))

    def varied(self, piece: Piece, is_path: bool) -> Piece:
        """By someone else, at another pace and size, with another run-up and another ending."""
        rng = self.rng
        steps, start, end = self._framed(self._retimed(piece), is_path)
        extent = np.ptp(np.cumsum(steps[start : end + 1, TRAVEL], axis=0), axis=0).max() / 2
        least = float(np.clip(_SMALLEST_PATH / (extent + 1e-6), _MOST_SHRUNK, 0.75))
        turn, size = math.radians(rng.gauss(0, 9)), log_uniform(rng, least, 1.5)
        cos, sin = math.cos(turn), math.sin(turn)
        bend = np.array([[cos, sin], [-sin, cos]]) + self._noise.normal(0, 0.1, (2, 2))
        steps[:, TRAVEL] = size * steps[:, TRAVEL] @ bend
        steps[:, TRAVEL] *= 1 + self._wander(len(steps), 2, 0.2)
        jitter = self._noise.normal(0, rng.uniform(0, 0.08), (len(steps) + 1, 2))
        steps[:, TRAVEL] += np.diff(jitter, axis=0)
        if rng.random() < 0.5:  # these are the follower's guesses, and differ from hand to hand
            steps[:, _TRAITS] = self._idling(len(steps))[:, _TRAITS]
        steps[:, GROWTH] *= rng.uniform(0.3, 1.3)
        steps[:, POINTS] += self._noise.normal(0, 0.15, 2) + self._wander(len(steps), 2, 0.1)
        steps[:, OPENNESS] += rng.gauss(0, 0.15)
        steps[:, CARRIED] += rng.gauss(0, 0.08)
        if is_path and rng.random() < 0.8:
            steps[:, SHAPE] = self.any_shapes(len(steps))
        else:
            self._personalise(steps, start, end)
        # The tracker finds a moving hand late, and a posing one at any time before.
        latest = start + (0.38 * (end - start) if is_path else 0)
        steps[: max(round(rng.choice((0, latest - rng.expovariate(0.2)))), 0)] = 0
        return Piece(steps, start, end)

    def begun_elsewhere(self, piece: Piece) -> Piece:
        """A loop, closed if it was not quite, and made from some other point of it."""
        loop = piece.steps[piece.start + 1 : piece.end + 1]
        gap, pace = -loop[:, TRAVEL].sum(axis=0), np.linalg.norm(loop[:, TRAVEL], axis=1).mean()
        closing = loop[-1:].repeat(round(np.linalg.norm(gap) / pace), axis=0)
        closing[:, TRAVEL] = gap / max(len(closing), 1)
        loop = np.concatenate([loop, closing])
        steps = np.pad(
            np.roll(loop, self.rng.randrange(len(loop)), axis=0), ((1, 1), (0, 0)), "edge"
        )
        steps[[0, -1], TRAVEL] = 0
        return Piece(steps, 0, len(loop))

    def any_shapes(self, count: int) -> Floats:
        """A hand that takes up a shape now and then."""
        rng, knots = self.rng, [0.0]
        while knots[-1] < count:
            knots += [held := knots[-1] + log_uniform(rng, 3, 90), held + rng.uniform(1, 6)]
        chosen = self._noise.choice(self.outlines, len(knots) // 2 + 1).repeat(2, axis=0)
        course = _rows_at(chosen, np.interp(np.arange(count), knots, np.arange(len(knots))))
        shapes: Floats = course + self._flicker(count)
        return shapes

    def misshapen(self, piece: Piece) -> Piece:
        """A change of pose that is not made, begins or ends otherwise, or is made in passing."""
        rng, (steps, start, end) = self.rng, piece
        steps, chance = steps.copy(), rng.random()
        shapes, at = steps[:, SHAPE], np.arange(len(steps))
        if chance < 0.3:
            shapes[:] = shapes[rng.choice((start, (start + end) // 2, end))] + self._flicker(
                len(at)
            )
        elif chance < 0.8:
            # The part that differs most from the shape that is kept gives way to a stranger's.
            kept = shapes[rng.choice((start, end))].copy()
            away = np.linalg.norm(shapes - kept, axis=1)
            furthest = shapes[start + away[start : end + 1].argmax()]
            options = self._noise.choice(self.outlines, 6)
            is_far = np.linalg.norm(options - furthest, axis=1) > 0.7 * away[start : end + 1].max()
            share = (away / (away[start : end + 1].max() + 1e-6)).clip(0, 1)[:, None]
            other = options[is_far.argmax()] if is_far.any() else kept
            shapes[:] = kept + share * (other - kept) + self._flicker(len(at))
        else:
            way = math.radians(rng.choice((90, 270, rng.uniform(0, 360))) + rng.gauss(0, 20))
            pace = rng.uniform(0.35, 1) * np.array([math.cos(way), math.sin(way)])
            steps[max(start - rng.randint(1, 5), 0) : end + rng.randint(0, 4), TRAVEL] += pace
        return Piece(steps * steps[:, PRESENT, None], start, end)

    def _retimed(self, piece: Piece) -> Piece:
        steps, rng = piece.steps, self.rng
        wavering = np.exp(self._wander(3 * len(steps), 1, 0.2)[:, 0])
        at = np.concatenate([[0], np.cumsum(log_uniform(rng, *_PACES) * wavering)])
        at = at[at <= len(steps) - 1]
        places = _rows_at(np.cumsum(steps[:, TRAVEL], axis=0), at)
        retimed = _rows_at(steps, at)
        retimed[:, TRAVEL] = np.diff(places, axis=0, prepend=places[:1])
        start, end = np.searchsorted(at, (piece.start - 0.5, piece.end - 0.5)).clip(0, len(at) - 1)
        return Piece(retimed, int(start), int(end))

    def _framed(self, piece: Piece, is_path: bool) -> Piece:
        """Its own surroundings, as far as they go, or stillness, or an idle hand's."""
        rng, (steps, start, end) = self.rng, piece
        first = rng.choice((0, 0, max(start - rng.randint(0, 4), 0)))
        stop = rng.choice((len(steps), end + 1 + rng.randint(0, 5)))
        steps, start, end = steps[first:stop], start - first, end - first
        before, after = (
            rng.choice((0, rng.randint(1, 30), STEPS)),
            max(end + _AFTER_STEPS - len(steps), 1),
        )
        steps = np.pad(steps, ((before, after), (0, 0)), "edge")
        for part, gap in ((steps[:before][::-1], rng.randint(0, 8)), (steps[-after:], 3)):
            part[:, TRAVEL] = 0
            if rng.random() < 0.4:
                part[gap:, : SHAPE.start] = self._idling(len(part[gap:]))
                if not is_path and rng.random() < 0.5:
                    part[gap + 2 :, SHAPE] = self.any_shapes(len(part[gap + 2 :]))
        return Piece(steps, start + before, end + before)

    def _personalise(self, steps: Floats, start: int, end: int) -> None:
        """Another hand, in another room: it differs throughout, and each of its poses differs."""
        shapes, count = steps[:, SHAPE], len(steps)
        always, later = self._noise.choice(self.residuals, 2)
        away = np.linalg.norm(shapes - shapes[start], axis=1, keepdims=True)
        share = (away / (away[start : end + 1].max(initial=0) + 1e-6)).clip(0, 1)
        shapes += 0.7 * always + 0.7 * share * later + self._flicker(count)

    def _flicker(self, count: int) -> Floats:
        flicker: Floats = self.rng.uniform(0, 0.4) * self._noise.choice(self.residuals, count)
        return flicker

    def _idling(self, count: int) -> Floats:
        first = self.rng.randrange(len(self.idle))
        return self.idle.take(range(first, first + count), axis=0, mode="wrap")

    def _wander(self, count: int, columns: int, spread: float) -> Floats:
        knots = self._noise.normal(0, spread, (count // 5 + 2, columns))
        return _rows_at(knots, np.arange(count) / 5)


def _rows_at(rows: Floats, at: Floats) -> Floats:
    """Interpolated, at fractional indices."""
    before = at.astype(int)
    after = np.minimum(before + 1, len(rows) - 1)
    between: Floats = rows[before] + (rows[after] - rows[before]) * (at - before)[:, None]
    return between.astype(np.float32)
