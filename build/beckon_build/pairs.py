"""Two frames a moment apart, with a hand that may have moved between them.

The photos are still, so the motion is made: a hand is lifted off its backdrop and moved, while
parts of the backdrop move too. Where there is footage with marked hands, some pairs are real.
"""

import math
import string
from dataclasses import replace
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from beckon_backend.change import slices
from beckon_backend.geometry import Box
from beckon_backend.picture import Floats, Pixels
from beckon_build.compose import View, log_uniform, random_tilt, random_view, scribble, transplant
from beckon_build.dataset import (
    Dataset,
    Hand,
    crop_pixels,
    handless_pixels,
    scene_pixels,
)
from beckon_build.labels import IDLE, OPENNESS
from beckon_build.puppet import (
    Arm,
    Layer,
    Posture,
    as_layer,
    draw,
    heading,
    over,
    shifted,
    streaked,
)
from beckon_build.sampling import Sampler
from beckon_build.windows import Mistake

Shape = tuple[int, int]
_LEAST_CONTRAST = 11


class Marked(NamedTuple):
    """A hand in the later frame. `None` is not known.

    Attributes:
        is_sure: Whether it must be found. If not, it may be.
        moved: How far it has moved by itself, in hand sizes.
        carried: The share of its motion that is the camera's, or the whole body's.
    """

    box: Box
    is_sure: bool = False
    moved: float | None = None
    direction: Floats | None = None
    openness: float | None = None
    carried: float | None = None


class Pair(NamedTuple):
    now: Pixels
    before: Pixels
    hands: list[Marked]


class ClipPlace(NamedTuple):
    clip: int
    frame: int
    box: Box


class Mistakes(NamedTuple):
    """Places that the follower took for a hand."""

    in_photos: list[Mistake]
    in_clips: list[ClipPlace]


class _Lifted(NamedTuple):
    """A hand, off its backdrop, as it is now and as it was."""

    backdrop: Pixels
    now: Layer
    before: Layer
    hands: list[Marked]


class Pairs:
    def __init__(self, dataset: Dataset) -> None:
        self.sampler, self._clips = Sampler(dataset), dataset.marked_clips
        self.mistakes = Mistakes([], [])

    def draw(self, rng: Random, shape: Shape, centre: Floats, size: float) -> Pair:
        """With a hand of about this size at `centre`, or something there that is like one."""
        shares = {
            self._puppet: 24,
            self._photo: 17,
            self._transplant: 10,
            self._elbow: 8,
            self._decoy: 8,
            self._lettering: 5,
            self._detail: 14,
            None: 22 if self._clips else 0,
        }
        make = rng.choices(list(shares), list(shares.values()))[0]
        if make is None:
            return self._filmed(rng, shape, centre, size)
        speed = 0.0 if rng.random() < 0.12 else log_uniform(rng, 0.04, 1.5)
        is_carried = rng.random() < 0.14
        if is_carried and rng.random() < 0.7:
            speed = 0.0
        step = heading(rng.uniform(0, 360)) * speed * size
        exposure = rng.choice((0.05, 0.25, 0.5)) * rng.uniform(0.6, 1.2)
        lifted = make(rng, shape, centre, size, step, exposure)
        behind, was_behind = _stirred(rng, lifted.backdrop, size)
        now, before = over(behind, lifted.now), over(was_behind, lifted.before)
        shown = cv2.absdiff(now, behind)
        ride = log_uniform(rng, 0.08, 0.9) if is_carried else 0.0
        if is_carried:
            now, before = _carried(rng, now, before, centre, size, ride, exposure)
        if rng.random() < 0.05:  # a light goes on or off
            before = cv2.convertScaleAbs(before, alpha=log_uniform(rng, 0.5, 1.6))
        share = ride / (ride + speed) if ride + speed > 0.08 else None
        hands = [
            hand._replace(is_sure=_stands_out(shown, hand.box), moved=speed, carried=share)
            if hand.is_sure
            else hand
            for hand in lifted.hands
        ]
        return Pair(now, before, hands)

    def _elbow(
        self, rng: Random, shape: Shape, centre: Floats, size: float, step: Floats, exposure: float
    ) -> _Lifted:
        """An arm's other end, or its middle."""
        size *= log_uniform(rng, 1, 2.2)
        return self._puppet(rng, shape, centre, size, step, exposure, min(rng.uniform(0.5, 2), 1))

    def _puppet(
        self,
        rng: Random,
        shape: Shape,
        centre: Floats,
        size: float,
        step: Floats,
        exposure: float,
        towards_elbow: float = 0.0,
    ) -> _Lifted:
        backdrop = self._backdrop(rng, shape, centre, size)
        hand, label = self.sampler.cut_out(rng, is_open=rng.random() < 0.5)
        arm, degrees = Arm.for_hand(rng, hand, backdrop), _any_direction(rng)
        forearm = heading(degrees + rng.gauss(0, 25)) * rng.choice((rng.uniform(0.3, 1.5), 1.4))
        elbow = centre - size * (0.4 * heading(degrees) + forearm)
        aside = towards_elbow * (centre - elbow)
        centre, elbow = centre + aside, elbow + aside
        shoulder = elbow + 1.6 * size * heading(rng.gauss(0, 50)) if rng.random() < 0.6 else None
        narrowed, shortened = (rng.uniform(0.5, 1) if rng.random() < p else 1 for p in (0.4, 0.2))
        length = size / max(shortened, 0.75)
        posture = Posture(centre, elbow, shoulder, length, degrees, narrowed, shortened)
        now, box = draw(shape, hand, arm, posture, step * exposure)
        before = now
        if step.any():
            turn = math.degrees(step @ heading(degrees + 90) / size) * rng.uniform(0, 0.7)
            elbow = elbow - step * rng.uniform(0.1, 0.8)
            was = Posture(
                centre - step, elbow, shoulder, length, degrees - turn, narrowed, shortened
            )
            if rng.random() < 0.15:
                hand, _ = self.sampler.cut_out(rng, is_open=False)
            before, _ = draw(shape, hand, arm, was, step * exposure * rng.uniform(0.4, 1.4))
        marked = Marked(box, True, None, heading(degrees), OPENNESS.get(label, 0))
        return _Lifted(backdrop, now, before, [marked])

    def _photo(
        self, rng: Random, shape: Shape, centre: Floats, size: float, step: Floats, exposure: float
    ) -> _Lifted:
        scene, hand = self.sampler.hand(rng)
        view = _turned_view(rng, hand, centre, size)
        photo = view.render(scene_pixels(scene), shape, cv2.BORDER_REPLICATE)
        backdrop = view.render(handless_pixels(scene), shape, cv2.BORDER_REPLICATE)
        marked = [_marked(view.box(h.box), h.label, view.degrees) for h in scene.hands]
        return _lift(rng, photo, backdrop, marked, step, exposure)

    def _transplant(
        self, rng: Random, shape: Shape, centre: Floats, size: float, step: Floats, exposure: float
    ) -> _Lifted:
        crop = self.sampler.crop(rng, is_open=rng.random() < 0.4)
        scene, place = self.sampler.host(rng, crop.label)
        view = _turned_view(rng, Hand(box=place, label=crop.label), centre, 0.85 * size)
        host = view.render(handless_pixels(scene), shape, cv2.BORDER_REPLICATE)
        photo, box = transplant(rng, host, crop_pixels(crop), tuple(centre), size, view.degrees)
        return _lift(rng, photo, host, [_marked(box, crop.label, view.degrees)], step, exposure)

    def _decoy(
        self, rng: Random, shape: Shape, centre: Floats, size: float, step: Floats, exposure: float
    ) -> _Lifted:
        """A piece of another picture moves: a head, or a whole person far away."""
        piece = self._backdrop(rng, shape, centre, size * log_uniform(rng, 0.15, 2))
        layer = as_layer(piece, _blob(rng, shape, centre, size * log_uniform(rng, 0.3, 1.5)))
        layer = streaked(layer, step * exposure)
        return _Lifted(self._backdrop(rng, shape, centre, size), layer, shifted(layer, -step), [])

    def _lettering(
        self, rng: Random, shape: Shape, centre: Floats, size: float, step: Floats, exposure: float
    ) -> _Lifted:
        """A camera's clock ticks, or a screen's headline scrolls."""
        backdrop = self._backdrop(rng, shape, centre, size)
        if rng.random() < 0.4:
            backdrop[:] = rng.choice((15, 128, [rng.randrange(256) for _ in range(3)]))
        letters = rng.choice((string.digits + ":-", string.ascii_letters + "  "))
        text, font = "".join(rng.choices(letters, k=12)), rng.randrange(5)
        height = max(round(size * rng.uniform(0.45, 1.2)), 4)
        thickness, ink = max(round(height * rng.uniform(0.06, 0.2)), 1), rng.choice((0, 230, 255))
        scale = cv2.getFontScaleFromHeight(font, height, thickness)
        ticks = rng.random() < 0.5
        earlier = text[:5] + "".join(rng.choices(letters, k=2)) + text[7:] if ticks else text
        layers = [np.zeros((*shape, 4), np.uint8) for _ in range(2)]
        for layer, line, left in zip(
            layers, (text, earlier), (0, step[0] * (not ticks)), strict=True
        ):
            x = centre[0] - cv2.getTextSize(text[:6], font, scale, thickness)[0][0] + left
            origin = (round(x), round(centre[1] + height / 2))
            cv2.putText(
                layer, line, origin, font, scale, (ink, ink, ink, 255), thickness, cv2.LINE_AA
            )
        return _Lifted(backdrop, layers[0], layers[1], [])

    def _detail(
        self, rng: Random, shape: Shape, centre: Floats, size: float, step: Floats, exposure: float
    ) -> _Lifted:
        """Close to a person who stirs: a nose, a print on a shirt, one finger."""
        if self.mistakes.in_photos and rng.random() < 0.75:
            scene, place = rng.choice(self.mistakes.in_photos)
        else:
            scene, place = self.sampler.near_a_hand(rng)
        view = View(place.centre, tuple(centre), size / place.size, random_tilt(rng))
        view = replace(view, mirror=rng.random() < 0.5)
        photo = view.render(scene_pixels(scene), shape, cv2.BORDER_REFLECT)
        step = step * rng.choice((0.1, 0.5, 1))
        matte = _blob(rng, shape, centre, size * log_uniform(rng, 0.7, 5))
        layer = streaked(as_layer(photo, matte), step * exposure)
        hands = [Marked(view.box(hand.box)) for hand in scene.hands]
        return _Lifted(photo, layer, shifted(layer, -step), hands)

    def _backdrop(self, rng: Random, shape: Shape, centre: Floats, size: float) -> Pixels:
        """A person of the right size, with any part of them behind the hand; or any clutter."""
        if rng.random() < 0.3:
            scale = log_uniform(rng, 0.2, 1.5)
            clutter = random_view(rng, self.sampler.background(rng), max(shape), scale)
            if rng.random() < 0.15:
                scribble(rng, clutter)
            return np.ascontiguousarray(clutter[: shape[0], : shape[1]])
        scene, hand = self.sampler.hand(rng)
        person = handless_pixels(scene)
        (x, y), reach = hand.box.centre, hand.box.size
        point = (rng.gauss((x + person[0].shape[1]) / 3, reach), rng.gauss(y, reach))
        scale = size / reach * log_uniform(rng, 0.6, 1.2)
        view = View(point, tuple(centre), scale, rng.gauss(0, 7), rng.random() < 0.5)
        return view.render(person, shape, cv2.BORDER_REFLECT)

    def place_in_a_clip(self, rng: Random, on_a_hand: bool) -> ClipPlace:
        """A marked hand if one is wanted and there is one, or else any place that has changed."""
        [number] = rng.choices(range(len(self._clips)), [len(clip) ** 0.5 for clip in self._clips])
        clip = self._clips[number]
        index = rng.randrange(1, len(clip))
        if on_a_hand and (sure := [hand for hand in clip[index].hands if hand.direction]):
            return ClipPlace(number, index, rng.choice(sure).box)
        change = cv2.absdiff(clip[index].pixels[2], clip[index - 1].pixels[2]).max(axis=2)
        rows, columns = np.nonzero(change >= min(12, change.max()))
        pick, side = rng.randrange(len(rows)), log_uniform(rng, 9, 130)
        return ClipPlace(number, index, Box.around(4 * columns[pick], 4 * rows[pick], side, side))

    def _filmed(self, rng: Random, shape: Shape, centre: Floats, size: float) -> Pair:
        if self.mistakes.in_clips and rng.random() < 0.45:
            number, index, place = rng.choice(self.mistakes.in_clips)
        else:
            number, index, place = self.place_in_a_clip(rng, on_a_hand=rng.random() < 0.8)
        clip = self._clips[number]
        beside = [i for i in (index - 1, index + 1, index - 2) if 0 <= i < len(clip)]
        now, before, scale = clip[index], clip[rng.choice(beside)], size / place.size
        degrees = rng.uniform(0, 360) if rng.random() < 0.2 else random_tilt(rng)
        view = View(place.centre, tuple(centre), scale, degrees, rng.random() < 0.5)
        marked = []
        for own, earlier in zip(now.hands, before.hands, strict=True):
            box = view.box(own.box)
            if own.direction is None:
                marked.append(Marked(box.square(1.5)))
                continue
            moved = own.box.distance(earlier.box) / own.box.size if earlier.direction else None
            direction = view.matrix()[:, :2] @ own.direction / scale
            marked.append(Marked(box, True, moved, direction, own.openness))
        now_seen, before_seen = (
            view.render(frame.pixels, shape, cv2.BORDER_REPLICATE) for frame in (now, before)
        )
        return Pair(now_seen, before_seen, marked)


def _stands_out(difference: Pixels, box: Box) -> bool:
    """To demand a hand that cannot be seen would teach the networks to see hands everywhere."""
    within = difference[slices(box)]
    return bool(within.size) and max(cv2.mean(within)) > _LEAST_CONTRAST


def _any_direction(rng: Random) -> float:
    return rng.uniform(0, 360) if rng.random() < 0.4 else rng.gauss(0, 60)


def _turned_view(rng: Random, hand: Hand, centre: Floats, size: float) -> View:
    """The whole photo turns, so that a real arm comes from any side."""
    degrees = random_tilt(rng)
    if rng.random() < 0.5:
        degrees = _any_direction(rng) + 180 * (hand.label == IDLE)
    mirror, stretch = rng.random() < 0.5, rng.uniform(0.8, 1.15)
    return View(hand.box.centre, tuple(centre), size / hand.box.size, degrees, mirror, stretch)


def _marked(box: Box, label: str, degrees: float) -> Marked:
    if label == "other":  # which may hang, or may not
        return Marked(box, True)
    return Marked(box, True, None, heading(degrees + 180 * (label == IDLE)), OPENNESS.get(label, 0))


def _lift(
    rng: Random, photo: Pixels, backdrop: Pixels, hands: list[Marked], step: Floats, exposure: float
) -> _Lifted:
    """The hand is wherever the photo differs from its backdrop. Some of its arm moves with it."""
    difference = cv2.transform(cv2.absdiff(photo, backdrop), np.ones((1, 3)))
    matte = (cv2.blur(difference, (3, 3)).astype(np.float32) / 30 - 0.4).clip(0, 1)
    for hand in hands:
        if hand.direction is not None:
            wrist = np.array(hand.box.centre) - 0.4 * hand.box.size * hand.direction
            elbow = wrist - hand.direction * hand.box.size * rng.uniform(0.3, 1.2)
            width = max(round(0.4 * hand.box.size), 1)
            cv2.line(matte, wrist.astype(int).tolist(), elbow.astype(int).tolist(), (1,), width)
    layer = streaked(as_layer(photo, matte), step * exposure)
    return _Lifted(backdrop, layer, shifted(layer, -step), hands)


def _blob(rng: Random, shape: Shape, centre: Floats, radius: float) -> Floats:
    matte = np.zeros(shape, np.float32)
    axes = (2 * radius * rng.uniform(0.6, 1), 2 * radius * rng.uniform(0.9, 1.6))
    cv2.ellipse(matte, (tuple(centre), axes, rng.gauss(0, 35)), (1,), cv2.FILLED)
    return cv2.blur(matte, (rng.choice((2, 3, 7)),) * 2)


def _stirred(rng: Random, backdrop: Pixels, size: float) -> tuple[Pixels, Pixels]:
    """Now and before: whoever gestures seldom keeps the rest of themselves still."""
    if rng.random() < 0.4:
        return backdrop, backdrop
    height, width = backdrop.shape[:2]
    place = np.array([rng.uniform(0, width), rng.uniform(0, height)])
    matte = _blob(rng, (height, width), place, size * log_uniform(rng, 0.6, 3))
    step = heading(rng.uniform(0, 360)) * size * log_uniform(rng, 0.02, 0.4)
    return backdrop, cv2.blendLinear(shifted(backdrop, step), backdrop, matte, 1 - matte)


def _carried(
    rng: Random,
    now: Pixels,
    before: Pixels,
    centre: Floats,
    size: float,
    ride: float,
    exposure: float,
) -> tuple[Pixels, Pixels]:
    """The camera shakes, or a body takes the hand along."""
    if rng.random() < 0.55:
        step = heading(rng.uniform(0, 360)) * ride * size
        return streaked(now, step * exposure), streaked(shifted(before, step), step * exposure)
    step = heading(rng.choice((90, 270)) + rng.gauss(0, 15)) * ride * size
    body = centre + size * np.array([rng.uniform(-1, 1), rng.uniform(-0.5, 1)])
    matte = _blob(rng, (len(now), now.shape[1]), body, 2.2 * size)
    return now, cv2.blendLinear(shifted(before, step), before, matte, 1 - matte)
