"""What fires, and when, through the real server and the shipped weights."""

from collections import defaultdict

import cv2
import numpy as np
import pytest

import clips
from beckon import Box, Settings
from beckon.demo.figure import REST, Figure, Step
from clips import assert_same_events, names, perform

POSES = ["palm", "peace", "point_up", "rock", "fist"]
LEFT, RIGHT = [(0, 0), (0.5, 0), (0.5, 1), (0, 1)], [(0.5, 0), (1, 0), (1, 1), (0.5, 1)]


def crowd(poses, duration_s=2.5):
    figures = [Figure([Step(REST, 0.4), Step(pose, duration_s)], (256, 360), 44) for pose in poses]
    return ((t, np.hstack([f.frame(t) for f in figures])) for t in clips.times(duration_s))


def test_an_event_says_what_where_and_when(client, clip):
    event = next(iter(client.events(clip)))
    assert (event.camera, event.gesture, event.early, event.at) == ("plain", "palm", True, None)
    assert 0.5 < event.start_s < event.time_s < 1.7
    assert event.confidence > 0.8
    assert event.box.iou(Box(215, 98, 262, 162)) > 0.5


def test_a_pose_held_for_five_seconds_fires_once(events_of):
    assert names(events_of(perform((REST, 0.5), ("peace", 5.3), (REST, 0.6)))) == ["peace"]


def test_the_same_pose_twice_with_a_pause_fires_twice(events_of):
    frames = perform((REST, 0.3), ("rock", 1.2), (REST, 0.8), ("rock", 1.2))
    assert names(events_of(frames)) == ["rock", "rock"]


def test_a_hand_first_seen_posing_fires_even_if_it_never_moves(events_of):
    _, still = next(perform(("palm", 1)))
    [event] = events_of((time_s, still) for time_s in clips.times(3))
    assert event.gesture == "palm"
    assert event.time_s <= 0.4


@pytest.mark.parametrize("start_s", [0.3, 0.37])
def test_a_hand_that_shoots_up_and_stops_dead_fires(events_of, start_s):
    figure = Figure([Step(REST, start_s), Step("peace", 1)], clips.SIZE, 56)
    frames = ((t, figure.frame(min(t, start_s + 0.3))) for t in clips.times(2))
    assert names(events_of(frames)) == ["peace"]


def test_a_hand_idle_in_view_for_ten_seconds_fires_as_promptly_as_a_new_one(events_of):
    [idle] = events_of(perform((REST, 10.4), ("peace", 1.3)))
    [new] = events_of(perform((REST, 0.4), ("peace", 1.3)))
    assert idle.time_s - 10 == pytest.approx(new.time_s, abs=0.07)


def test_a_pose_carried_briskly_across_the_view_is_not_held(events_of):
    _, still = next(perform(("palm", 1)))
    assert events_of((t, np.roll(still, round(220 * t) - 170, 1)) for t in clips.times(2)) == []


def test_a_light_switched_on_and_off_in_an_empty_room_fires_nothing(events_of):
    room = Figure([Step(REST, 1)], (1280, 720), 44).frame(0)[:, :560]
    frames = (
        (t, cv2.convertScaleAbs(room, alpha=0.2 if t % 1 < 0.5 else 1)) for t in clips.times(4)
    )
    assert events_of(frames) == []


@pytest.mark.parametrize("people", [4, 5])
def test_several_people_each_get_an_event_on_their_own_hand(events_of, people):
    events = sorted(events_of(crowd(POSES[:people])), key=lambda event: event.box.x0)
    assert names(events) == POSES[:people]
    assert [int(event.box.x0 // 256) for event in events] == list(range(people))
    assert len({event.track for event in events}) == people


@pytest.mark.parametrize("hand_px", [20, 400])
def test_hands_near_and_far(events_of, hand_px):
    figure = Figure([Step("peace", 1.2)], (2600, 1400) if hand_px > 100 else (1280, 720), hand_px)
    frames = ((t, image[100:820, :1280]) for t, image in clips.film(figure, 15))
    assert names(events_of(frames)) == ["peace"]


def test_zones_masks_and_a_choice_of_gestures_are_applied(events_of):
    def found(**settings):
        return {(e.gesture, e.zone) for e in events_of(crowd(["palm", "rock"], 1.9), **settings)}

    assert found(zones={"a": LEFT, "b": RIGHT}) == {("palm", "a"), ("rock", "b")}
    assert found(zones={"b": RIGHT}, mirror=True) == {("rock", "b")}
    assert found(masks=[RIGHT]) == {("palm", None)}
    assert found(gestures=["rock"]) == {("rock", None)}


def test_sensitivity_moves_confidence_both_ways(client, tmp_path):
    _, image = next(perform(("peace", 1), hand_px=16))
    cv2.imwrite(str(photo := tmp_path / "far.png"), image)
    low, usual, high = (
        client.classify(photo, Settings(sensitivity=s))["none"] for s in (0, 0.5, 1)
    )
    assert low > usual > high


def test_eight_cameras_at_once_get_what_each_gets_alone_on_either_engine(client, local, tmp_path):
    paths = [
        clips.write(
            tmp_path / f"camera{i}.mp4",
            perform(
                (REST, 0.2 + i / 7),
                (POSES[i % 5], 1.2),
                (POSES[(i + 2) % 5], 1.2),
                hand_px=36 + 4 * i,
            ),
        )
        for i in range(8)
    ]
    together = defaultdict(list)
    for event in client.events(*paths):
        together[event.camera].append(event)
    for i, path in enumerate(paths):
        assert names(together[path.stem]) == [POSES[i % 5], POSES[(i + 2) % 5]]
        assert_same_events(list(client.events(path)), together[path.stem])
        assert_same_events(list(local.events(path)), together[path.stem])
    assert len({event.id for events in together.values() for event in events}) == 16
