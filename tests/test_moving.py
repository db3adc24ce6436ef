"""Moving gestures, several people and false triggers, with the shipped weights."""

import math

import cv2
import numpy as np
import pytest

import clips
from beckon.demo.figure import REST, Figure, Step
from beckon.demo.moves import MOVES, eased
from clips import assert_same_events, names, perform

SWIPES = ["swipe_left", "swipe_right", "swipe_up", "swipe_down"]
SECONDS = {"swipe_left": 1.1, "swipe_right": 1.1, "swipe_up": 1.6, "swipe_down": 1.6}
SECONDS |= {"wave": 2.3, "circle": 2.1}


def script(*gestures):
    steps = [step for name in gestures for step in ((name, SECONDS[name]), (REST, 1.3))]
    return [Step(*step) for step in ((REST, 0.4), *steps)]


def moving(events):
    return [event for event in events if event.gesture in MOVES]


def shifted(image, x, y=0):
    matrix = np.array([[1, 0, x], [0, 1, y]], float)
    return cv2.warpAffine(image, matrix, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


@pytest.fixture
def with_path(monkeypatch):
    """A figure that raises an open hand and takes it along a path of the test's own."""

    def film(path, duration_s):
        monkeypatch.setitem(MOVES, "own", path)
        return perform((REST, 0.4), ("own", duration_s), (REST, 0.8))

    return film


@pytest.mark.parametrize("gesture", MOVES)
def test_each_moving_gesture_is_one_event_and_no_palm(events_of, gesture):
    [event] = events_of(perform(*script(gesture)))
    assert event.gesture == gesture
    assert 0.4 < event.start_s < event.time_s < 0.4 + SECONDS[gesture]
    assert 35 < event.box.size < 85


@pytest.mark.parametrize("swipe", SWIPES[:2])
def test_left_is_the_persons_own_and_a_mirrored_camera_says_the_same(events_of, swipe):
    frames = list(perform(*script(swipe)))
    plain = events_of(frames)
    assert names(plain) == [swipe]
    assert (plain[0].box.centre[0] > 280) == (swipe == "swipe_left")
    flipped = [(time_s, image[:, ::-1]) for time_s, image in frames]
    assert swipe not in names(events_of(flipped))
    mirrored = events_of(flipped, mirror=True)
    assert_same_events(mirrored, plain, to_expected=lambda box: box.mirrored(clips.SIZE[0]))


@pytest.mark.parametrize("fps", [10, 15, 25, 60])
def test_the_frame_rate_does_not_matter(events_of, fps):
    figure = Figure(script("swipe_left", "circle"), clips.SIZE, 56)
    assert names(events_of(clips.film(figure, fps))) == ["swipe_left", "circle"]


def test_the_same_swipe_twice_fires_twice(events_of):
    assert names(events_of(perform(*script("swipe_left", "swipe_left")))) == ["swipe_left"] * 2


def test_a_long_wave_is_one_wave(events_of):
    assert names(events_of(perform((REST, 0.4), ("wave", 8), (REST, 0.6)))) == ["wave"]


@pytest.mark.parametrize("pause_s", [0.1, 0.5])
def test_the_return_stroke_is_not_a_swipe(events_of, with_path, pause_s):
    def there_and_back(t):
        return -0.9 + 2.6 * (eased((t - 0.75) / 0.4) - eased((t - 1.15 - pause_s) / 0.55)), 0.4

    assert names(events_of(with_path(there_and_back, 1.85 + pause_s))) == ["swipe_left"]


@pytest.mark.xfail(reason="the motion head is unsure of a swipe that retraces the last one")
def test_after_two_seconds_the_way_back_is_a_swipe_of_its_own(events_of, with_path):
    def there_and_back(t):
        return 1.6 - 2.6 * (eased((t - 0.5) / 0.4) - eased((t - 2.9) / 0.4)), 0.4

    events = moving(events_of(with_path(there_and_back, 3.6)))
    assert names(events) == ["swipe_right", "swipe_left"]


@pytest.mark.parametrize("held_s", [0.45, 0.8, 2])
def test_raising_and_lowering_a_hand_is_no_swipe(events_of, held_s):
    assert moving(events_of(perform((REST, 0.6), ("palm", held_s), (REST, 1)))) == []


def test_a_palm_that_is_held_before_a_swipe_fires_too(events_of, with_path):
    frames = with_path(lambda t: (-0.9 + 2.8 * eased((t - 1.8) / 0.4), 0.4), 2.4)
    assert names(events_of(frames)) == ["palm", "swipe_left"]


def test_a_slow_drift_is_no_swipe(events_of, with_path):
    assert moving(events_of(with_path(lambda t: (-0.9 + 2 * eased((t - 0.5) / 2.2), 0.4), 3))) == []


def test_a_hand_that_leaves_the_frame_is_no_swipe(events_of):
    frames = list(perform(*script("swipe_right")))
    assert names(events_of(frames)) == ["swipe_right"]
    assert events_of((time_s, image[:, 250:]) for time_s, image in frames) == []


@pytest.mark.parametrize("pose", [REST, "palm"])
def test_someone_who_walks_by_fires_nothing(events_of, pose):
    figure = Figure([Step(pose, 3)], (1280, 360), 44)
    room = Figure([Step(REST, 1)], (2600, 360), 44).frame(0)[:, 900:1300]
    room = cv2.resize(room, (640, 360))

    def frame(t):
        person = figure.frame(t)[:, 540:800]
        wall = np.abs(person.astype(int) - person[:, -1:]).sum(axis=2, keepdims=True) < 12
        layer = np.zeros((360, 640, 4), np.uint8)
        layer[:, 190:450] = np.dstack([person, ~wall])
        layer = shifted(layer, round(260 * t) - 440, round(4 * math.sin(12 * t)))
        return np.where(layer[..., 3:] > 0, layer[..., :3], room)

    assert events_of((t, frame(t)) for t in clips.times(3.4)) == []


@pytest.mark.parametrize(("hertz", "reach_px"), [(1.5, 30), (4, 14)])
def test_a_shaking_camera_makes_no_wave_of_a_raised_hand(events_of, hertz, reach_px):
    frames = (
        (t, shifted(image, reach_px * math.sin(2 * math.pi * hertz * t), 3 * math.sin(9 * t)))
        for t, image in perform(("palm", 4))
    )
    assert moving(events_of(frames)) == []


def test_eight_people_gesture_at_once_and_each_gets_their_own_event(events_of):
    acts = ["swipe_left", "peace", "wave", "swipe_right", "circle", "rock", "swipe_up", "wave"]
    figures = [
        Figure([Step(REST, 0.4), Step(act, SECONDS.get(act, 2)), Step(REST, 2)], (320, 360), 40)
        for act in acts
    ]

    def frame(t):
        tiles = [figure.frame(t) for figure in figures]
        return np.vstack([np.hstack(tiles[:4]), np.hstack(tiles[4:])])

    events = events_of((t, frame(t)) for t in clips.times(3.2))
    tiles = [
        (int(e.box.centre[1] // 360) * 4 + int(e.box.centre[0] // 320), e.gesture) for e in events
    ]
    assert sorted(tiles) == list(enumerate(acts))
    assert len({event.track for event in events}) == 8


def test_a_wave_that_is_hidden_for_a_moment_keeps_its_track_and_fires_once(client, tmp_path):
    def behind_a_pillar(t, image):
        if 2.4 < t < 2.7:
            image[:, 150:310] = 90
        return t, image

    frames = [behind_a_pillar(*frame) for frame in perform((REST, 0.4), ("wave", 4.5))]
    updates = list(client.updates(clips.write(tmp_path / "hidden.mp4", frames), tracks=True))
    [event] = [event for update in updates for event in update.events]
    last = max(state.time_s for u in updates for state in u.tracks if state.track == event.track)
    assert (event.gesture, event.time_s < 2.4, last > 4.5) == ("wave", True, True)


def test_gestures_that_are_switched_off_are_not_reported_and_hold_up_no_palm(events_of):
    frames = list(perform(*script("swipe_left"), ("palm", 1.6)))
    swipe, palm = events_of(frames)
    assert events_of(frames, gestures=["wave"]) == []
    assert_same_events(events_of(frames, gestures=["swipe_left"]), [swipe])
    [prompt] = events_of([own for own in frames if own[0] > 2], gestures=["palm"])
    assert prompt.time_s + 2 < palm.time_s - 0.15


def test_a_swipe_belongs_to_the_zone_that_it_began_in(events_of):
    def zone(left, right):
        return [(left, 0), (right, 0), (right, 1), (left, 1)]

    frames = list(perform(*script("swipe_left")))
    [event] = events_of(frames, zones={"start": zone(0, 0.4), "end": zone(0.4, 1)})
    assert (event.zone, event.box.centre[0] > 0.4 * clips.SIZE[0]) == ("start", True)
    assert names(events_of(frames, zones={"start": zone(0, 0.4)})) == ["swipe_left"]
    assert events_of(frames, zones={"elsewhere": zone(0.7, 1)}) == []


def test_a_poster_does_not_fire_again_behind_each_passer_by(events_of):
    _, poster = next(perform(("peace", 1)))

    def hidden_at(*moments_s):
        for t in clips.times(moments_s[-1] + 2.5, 15):
            is_hidden = any(0 < t - moment_s < 1 for moment_s in moments_s)
            yield (
                t,
                cv2.rectangle(poster.copy(), (180, 0), (300, 360), (70,) * 3, -1)
                if is_hidden
                else poster,
            )

    assert names(events_of(hidden_at(10, 13))) == ["peace"]
    assert names(events_of(hidden_at(2))) == ["peace", "peace"]


def test_classify_names_a_moving_gesture_in_a_clip(client, tmp_path):
    scores = client.classify(clips.write(tmp_path / "wave.mp4", perform(*script("wave")[:2])))
    assert next(iter(scores)) == "wave"
    assert sum(scores.values()) == pytest.approx(1, abs=0.01)
