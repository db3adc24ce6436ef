"""How taught gestures and built-in ones give way to each other, with no network."""

import numpy as np
import pytest

from beckon_backend.activation import Firing
from beckon_backend.driver import drive
from beckon_backend.geometry import Box
from beckon_backend.manifest import Taught, TaughtMove
from beckon_backend.movement import MotionReader, Movement
from beckon_backend.pack import Pack
from beckon_backend.picture import Picture
from beckon_backend.precedence import Precedence
from beckon_backend.pursuit import Pursuit
from beckon_backend.recent import SHAPE, STEPS, summarise
from beckon_backend.routing import Candidate
from beckon_backend.taught import Learnt, Perceptron, contest

BASE = Pack.open().manifest
CIRCLE, SWIPE, LOOP = BASE.labels.index("circle"), BASE.labels.index("swipe_left"), len(BASE.labels)
BLANK = Picture.from_bgr(np.zeros((720, 1280, 3), np.uint8))


def taught(is_a=None):
    """A pack that takes any motion for `loop`, with odds of 20 to 1."""
    move = TaughtMove(label="loop", lasts_s=1, trusted_belief=0.5, is_a=is_a)
    settings = Taught(moves=[move], waits_s={"circle": 0.5})
    features = summarise(np.zeros((1, STEPS, SHAPE.start))).shape[1]
    always = Perceptron(np.zeros((features, 1)), np.zeros(1), np.zeros((1, 2)), np.array([0, 3]))
    manifest = BASE.model_copy(update={"labels": [*BASE.labels, "loop"], "taught": settings})
    return manifest.having(Learnt(moves=always))


def firing(label):
    return Firing(label, 0.9, 0, True)


def hand(x):
    return Candidate(0.8, Box.around(x, 300, 40, 40), (0.0, -1.0, 1.0, 0.0))


def moving(pursuit, speed):
    """Gives each time at which it has been seen."""
    for step in range(1, 20):
        pursuit.see(BLANK, step / 15, hand(400 + speed * step))
        yield step / 15


def test_an_overlapped_gesture_waits_and_is_dropped_if_the_taught_one_follows():
    alone, followed = Precedence(taught()), Precedence(taught())
    assert alone.settle(0, firing(SWIPE)) == firing(SWIPE)
    assert alone.settle(1, firing(CIRCLE)) is followed.settle(1, firing(CIRCLE)) is None
    assert followed.settle(1.2, firing(LOOP)) == firing(LOOP)
    assert (alone.settle(1.6, None), followed.settle(1.6, None)) == (firing(CIRCLE), None)


def test_an_overruled_gesture_is_not_reported_again_at_once():
    precedence = Precedence(taught())
    precedence.hush(1)
    assert [precedence.settle(1.5, firing(CIRCLE)), precedence.settle(2.5, None)] == [None, None]
    assert [precedence.settle(3, firing(CIRCLE)), precedence.settle(4, None)][1] == firing(CIRCLE)


@pytest.mark.parametrize(
    ("is_a", "circling", "expected"),
    [(None, 0, [LOOP]), ("circle", 0, []), ("circle", 0.4, [LOOP])],
)
def test_a_kind_of_circle_needs_the_head_to_see_something_of_a_circle(is_a, circling, expected):
    def head(_, trails):
        scores = {None: 1 - circling, "circle": circling}
        row = [scores.get(name, 0) for name in BASE.motion.classes]
        return np.tile(row, (len(trails), 1)), np.ones((len(trails), 1))

    manifest, fired = taught(is_a), []
    movement = Movement(manifest, Pursuit(BASE.motion.history_s, 0, hand(400)))
    for time_s in moving(movement.pursuit, 12):
        task = MotionReader(manifest, 0.5).read([movement], (1280, 720), time_s, 1 / 15)
        fired += [own.label for own in drive([task], head)[0] if own]
    assert fired == expected


@pytest.mark.parametrize(("speed", "expected"), [(0, False), (20, True)])
def test_only_a_hand_that_travels_is_clearly_moving(speed, expected):
    *_, time_s = moving(pursuit := Pursuit(BASE.motion.history_s, 0, hand(400)), speed)
    assert pursuit.is_clearly_moving(time_s) == expected


def test_a_built_in_pose_gives_way_only_to_a_sure_taught_one_or_to_a_veto():
    shares = np.array([[1, 0], [0.5, 0.5], [0.01, 0.99], [0, 0]])
    built_in, taught = contest(np.full((4, 1), 0.9), shares)
    assert built_in[:, 0] == pytest.approx([0.9, 0.9, 0, 0], abs=0.06)
    assert (taught[:, 0] > 0.5).tolist() == [False, False, True, False]
    assert (built_in + taught <= 1).all()
    assert contest(np.zeros(1), shares[1])[1] == pytest.approx(0.5, abs=0.02)
