"""The parts of following a hand that need no network."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beckon_backend.change import ChangeMap
from beckon_backend.following import assign
from beckon_backend.geometry import Box
from beckon_backend.movement import Movement
from beckon_backend.pack import Pack
from beckon_backend.picture import Picture
from beckon_backend.pursuit import Pursuit
from beckon_backend.routing import Candidate
from beckon_backend.scenery import Scenery
from beckon_backend.track import Track
from beckon_backend.tracking import MOST_TRACKS, Tracker
from beckon_backend.trail import Mark, Trail

MANIFEST = Pack.open().manifest
BLANK = Picture.from_bgr(np.zeros((720, 1280, 3), np.uint8))
AGES_S = np.arange(30, -1, -1) / 15
RAISED, HANGING = (0.0, -1.0, 1.0, 0.0), (0.0, 0.7, 0.3, 0.0)


def hand(x, y=300, traits=RAISED, size=40):
    return Candidate(0.7, Box.around(x, y, size, size), traits)


def described(fps=30, scale=1.0, corner=0.0, start_s=0.0):
    def mark(t):
        return Mark(start_s + t, corner + scale * (400 + 60 * t), corner + scale * 300, scale * 40)

    trail = Trail(mark(0), 2.0)
    for frame in range(1, 3 * fps + 1):
        trail.add(mark(frame / fps))
    return trail.describe(AGES_S, (2 * corner + scale * 1280, 2 * corner + scale * 720))


@given(st.sampled_from([10, 15, 25, 60]), st.floats(0.3, 9), st.floats(0, 900), st.floats(0, 1e6))
def test_a_trail_reads_the_same_at_any_rate_distance_place_and_time(fps, scale, corner, start_s):
    usual = described()
    assert usual[:, 0] == pytest.approx(2 * 1.5 / 15)
    np.testing.assert_allclose(described(fps, scale, corner, start_s), usual, atol=1e-4)


def test_before_a_trail_began_there_is_nothing_and_an_edge_counts_only_when_near():
    trail = Trail(Mark(5.0, 40, 300, 40), 2.0)
    trail.add(Mark(5.2, 40, 300, 40))
    features = trail.describe(AGES_S, (1280, 720))
    assert not features[:-4].any()
    assert features[-1, 10:].tolist() == [0.75, 0, 0, 0]


@given(st.floats(4, 16), st.floats(4, 16), st.floats(0, 1))
def test_two_hands_that_cross_each_keep_their_track(speed, other_speed, phase):
    def places(step):
        time_s = (step - 8 - phase) / 15
        return 640 + 40 * speed * time_s, 640 - 40 * other_speed * time_s

    pursuits = [Pursuit(4, 0, hand(x)) for x in places(0)]
    for step in range(1, 14):
        xs = places(step)
        seen = [hand(x) for x in (xs if abs(xs[0] - xs[1]) > 20 else xs[:1])]
        for pursuit, own in zip(pursuits, assign(step / 15, pursuits, seen, []), strict=True):
            pursuit.see(BLANK, step / 15, own)
    assert [pursuit.box.centre[0] for pursuit in pursuits] == pytest.approx(places(13))


def test_with_too_many_hands_the_hanging_ones_go_first():
    tracker = Tracker(MANIFEST, 0.5, lambda _: True, follows=True)
    for number in range(MOST_TRACKS + 3):
        traits = HANGING if number in (0, 7, 11) else RAISED
        pursuit = Pursuit(4, 0, hand(60 * number, traits=traits))
        pursuit.see(BLANK, 0.1, hand(60 * number + 15, traits=traits))
        tracker.tracks.append(Track(number, 0, Movement(MANIFEST, pursuit)))
    assert sorted(track.number for track in tracker.over(0.1)) == [0, 7, 11]


def test_scenery_is_what_stood_still_for_long_in_any_light():
    rng, box = np.random.default_rng(0), Box(64, 64, 128, 128)
    wall, other = (
        rng.integers(40, 200, (32, 40, 3), np.uint8).repeat(8, 0).repeat(8, 1) for _ in "ab"
    )
    scenery, changes = Scenery(), ChangeMap()

    def watch(image, times_s):
        picture = Picture.from_bgr(image)
        for time_s in times_s:
            scenery.update(picture, time_s, changes.update(picture))
        return scenery.holds(picture, box)

    assert not watch(wall, range(7))
    assert watch(wall, range(7, 11))
    assert not watch(other, range(11, 14))
    assert not watch(np.full_like(wall, 90), [14])
    assert watch(wall // 2, [15])
