"""The shipped weights on real photos and video that they were not trained on.

These catch a broken pack or pipeline. The published figures come from the longer range test.
"""

import json
import zipfile
from collections import Counter

import cv2
import numpy as np
import pytest

import clips
from beckon import Box
from beckon.demo.moves import MOVES
from beckon_backend.pack import Pack

LABELS = Pack.open().manifest.classes


def held_out_photos(data, each=3):
    archive, counts = zipfile.ZipFile(data / "hands/scenes.zip"), Counter()
    for scene in map(json.loads, (data / "hands/scenes.jsonl").read_text().splitlines()):
        pose = LABELS.get(scene["label"])
        if scene["split"] == "val" and pose and counts[pose] < each:
            counts[pose] += 1
            box = next(hand["box"] for hand in scene["hands"] if hand["label"] == scene["label"])
            image = cv2.imdecode(np.frombuffer(archive.read(scene["file"]), np.uint8), 1)
            yield image, Box(*box), pose


@pytest.mark.parametrize(("hand_px", "least"), [(24, 24), (48, 26), (400, 25)])
def test_real_poses_fire_near_and_far(data, local, hand_px, least):
    right = 0
    for image, box, pose in held_out_photos(data):
        scale = hand_px / box.size
        small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        x, y = box.scaled(scale).centre
        frame = cv2.warpAffine(small, np.array([[1, 0, 640 - x], [0, 1, 360 - y]]), (1280, 720))
        with local.camera() as camera:
            events = [event for t in clips.times(1, 15) for event in camera.send(frame, t)]
        right += clips.names(events) == [pose]
    assert right >= least


def test_people_who_do_not_gesture_raise_no_event(data, client):
    assert list(client.events(*sorted((data / "video/quiet/measure").iterdir()))) == []


def moving_events(client, videos):
    found = {video.stem: [] for video in videos}
    for event in client.events(*videos):
        found[event.camera] += [event.gesture] * (event.gesture in MOVES)
    return found


def test_real_waves_and_circles_across_a_room(data, client):
    found = moving_events(client, sorted((data / "video/moving").glob("far_*")))
    assert [found.pop(f"far_no_gesture_{metres}m") for metres in (2, 3)] == [[], []]
    assert sum(gestures == [name.split("_")[1]] for name, gestures in found.items()) >= 7


def test_real_swipes_at_a_webcam_and_nothing_for_clicks_and_zooms(data, client):
    found = moving_events(client, sorted((data / "video/moving").glob("ipn_[sncz]*")))
    assert sum(gestures == [name[4:-2]] for name, gestures in found.items()) >= 3
    assert not any(gestures for name, gestures in found.items() if "swipe" not in name)


def test_sign_language_gives_at_most_one_moving_event(data, client):
    found = moving_events(client, sorted((data / "video/signing/measure").iterdir()))
    assert sum(map(len, found.values())) <= 1


def test_the_bench_clips_give_seven_poses_and_none(data, client):
    events = client.events(data / "video/bench_busy.mp4", data / "video/bench_quiet.mp4")
    poses = ["thumb_up", "thumb_down", "ok", "palm", "peace", "shush", "palm"]
    assert [(e.camera, e.gesture) for e in events] == [("bench_busy", pose) for pose in poses]
