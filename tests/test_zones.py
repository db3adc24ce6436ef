"""A zone's rules, on drawn people."""

import numpy as np
import pytest

import clips
from beckon import Settings, Zone
from beckon.demo.figure import REST, Figure, Step
from clips import names

LEFT = [(0, 0), (0.5, 0), (0.5, 1), (0, 1)]


@pytest.fixture
def watch(local):
    """Two people side by side, each with a script and a hand size."""

    def events(zone, left, right=((REST, 1),), sizes=(44, 44), **settings):
        figures = [
            Figure([*(Step(*step) for step in script), Step(REST, 20)], (360, 360), hand_px)
            for script, hand_px in zip((left, right), sizes, strict=True)
        ]
        duration_s = max(figure.duration_s for figure in figures) - 19.5
        with local.camera(settings=Settings(zones={"stage": zone}, **settings)) as camera:
            return [
                event
                for t in clips.times(duration_s, 15)
                for event in camera.send(np.hstack([own.frame(t) for own in figures]), t)
            ]

    return events


def test_only_hands_of_the_right_size_count(watch):
    people = [(REST, 0.4), ("peace", 1.2)], [(REST, 0.4), ("rock", 1.2)], (34, 72)
    assert sorted(names(watch(Zone(), *people))) == ["peace", "rock"]
    assert names(watch(Zone(hand_px=(55, 200)), *people)) == ["rock"]
    assert names(watch(Zone(hand_px=(10, 55)), *people)) == ["peace"]


def test_a_pose_must_be_held_but_a_swipe_need_not(watch):
    script = [
        (REST, 0.4),
        ("peace", 1.1),
        (REST, 1),
        ("rock", 2.4),
        (REST, 1),
        ("swipe_right", 1.1),
    ]
    rock, swipe = watch(Zone(hold_s=1.5), script)
    assert (rock.gesture, rock.zone, swipe.gesture) == ("rock", "stage", "swipe_right")
    assert 1.5 <= round(rock.time_s - rock.start_s, 3) < 1.65


def test_a_cooldown_swallows_what_comes_too_soon(watch):
    script = [(REST, 0.4), ("peace", 1.2), ("rock", 1.2), (REST, 0.9), ("peace", 1.2)]
    assert names(watch(Zone(), script)) == ["peace", "rock", "peace"]
    assert names(watch(Zone(cooldown_s=2.5), script)) == ["peace", "peace"]


def test_the_hand_that_wakes_a_zone_has_it_for_a_while(watch):
    visitor = [
        ("peace", 1),
        ("rock", 1.2),
        (REST, 4.2),
        ("peace", 1.2),
        (REST, 6.5),
        ("peace", 1.2),
    ]
    bystander = [(REST, 2.4), ("peace", 1.2), ("rock", 1.2), (REST, 11), ("rock", 1.2)]
    events = watch(Zone(wake="rock", awake_s=6), visitor, bystander, gestures=["peace"])
    found = [(event.gesture, event.box.x0 > 360) for event in events]
    assert found == [("rock", False), ("peace", False), ("rock", True)]


def test_a_crowd_outside_the_zone_takes_no_tracks(local):
    figure = Figure([Step(REST, 0.4), Step("peace", 1.4)], (240, 240), 30)
    zones = {"corner": [(0, 0), (0.2, 0), (0.2, 0.25), (0, 0.25)]}
    events, tracks = [], 0
    with local.camera(settings=Settings(zones=zones)) as camera:
        for t in clips.times(1.8, 15):
            events += camera.send(np.tile(figure.frame(t), (4, 5, 1)), t)
            tracks = max(tracks, len(camera.tracks))
    assert [(event.gesture, event.zone) for event in events] == [("peace", "corner")]
    assert tracks <= 2


def test_of_two_zones_the_smaller_has_the_hand(local, clip):
    for zones in ({"all": Zone(), "left": LEFT}, {"left": LEFT, "all": Zone()}):
        assert {event.zone for event in local.events(clip, settings=Settings(zones=zones))} == {
            "left"
        }
