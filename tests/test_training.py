"""Training, on a tiny drawn data set in the documented format."""

import json
import shutil
from random import Random

import cv2
import numpy as np
import pytest
import torch

import clips
from beckon import InputError
from beckon.demo.figure import Figure, Step
from beckon.demo.moves import eased
from beckon_backend.pack import Pack
from beckon_backend.picture import Picture
from beckon_backend.runtime import load_networks
from beckon_build.arms import read_arms
from beckon_build.dataset import Dataset
from beckon_build.engines.modules import streaming_network
from beckon_build.recipe import Recipe, train_pack
from beckon_build.windows import for_classifier
from serving import beckon

JOINTS = ("shoulder", "elbow", "wrist")
HAND = [215, 98, 262, 162]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("data"), []
    for part in ("hands/scenes", "video/quiet/train", "motion/arms/train"):
        (folder / part).mkdir(parents=True)
    for pose, label, split in (
        ("palm", "palm", "train"),
        ("point_up", "one", "train"),
        ("fist", "grip", "train"),
        ("rock", "rock", "val"),
    ):
        image = Figure([Step(pose, 1)], clips.SIZE, 56).frame(0)
        cv2.imwrite(str(folder / f"hands/scenes/{label}.jpg"), image)
        rows.append(
            {"file": f"{label}.jpg", "split": split, "hands": [{"box": HAND, "label": label}]}
        )
        if split == "train":
            (crops := folder / "hands/crops" / label).mkdir(parents=True)
            cv2.imwrite(str(crops / "1.png"), image[HAND[1] : HAND[3], HAND[0] : HAND[2]])
    (folder / "hands/scenes.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    clips.write(folder / "video/quiet/train/idle.mp4", clips.perform(("rest", 0.6)))
    (folder / "motion/arms/train/1.csv").write_text(arm_track())
    return folder


def arm_track(aspect=16 / 9):
    """The arm on the right of the image sweeps three hand lengths to the left, from 1 s to 1.5."""
    joints = [f"{side}_{joint}" for side in ("left", "right") for joint in JOINTS]
    lines = [",".join(["t_s", *(f"{joint}_{axis}" for joint in joints for axis in "xy"), "label"])]
    for time_s in clips.times(3):
        wrist = (2.5 - 3 * eased((time_s - 1) / 0.5), 1)
        points = np.array([(0.95, 0), (0.95, 1.65), wrist, (-0.95, 0), (-0.95, 1.65), (-0.95, 3)])
        label = "swipe_to_image_left" if 0.9 < time_s < 1.7 else "idle"
        lines.append(",".join(map(str, [time_s, *(0.5 + points / (10 * aspect, 10)).flat, label])))
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("aspect", [16 / 9, 9 / 16])
def test_an_arm_track_as_people_save_it_labels_the_arm_that_moved(tmp_path, aspect):
    (tracks := tmp_path / "motion/arms/train").mkdir(parents=True)
    text = arm_track(aspect).replace("idle", "Idle ").replace(",", "; ").replace("t_s;", "T (s);")
    (tracks / "1.CSV").write_text(text + "\n", "utf-8-sig", newline="\r\n")
    moving, resting = read_arms(tmp_path)
    assert np.ptp(moving.wrist, axis=0) == pytest.approx((3, 0))
    assert resting.runs == []
    for seed in range(8):
        acted = moving.perform(rng := Random(seed)).seen_anew(rng)
        [span] = acted.spans
        goes_right = acted.wrist[-1, 0] > acted.wrist[0, 0]
        assert span.label == ("swipe_left" if goes_right else "swipe_right")
        times_s = np.arange(0, acted.duration_s, 1 / 15)
        due = times_s[~acted.targets(times_s, clips.Box(-9, -9, 9, 9))[0][:, 0]]
        assert span.times_s[0] < due[0] < span.times_s[-1] < due[-1]
        assert not acted.targets(times_s, clips.Box(-1, -9, 1, 9))[0][:, 1:].any()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("t_s,", "time,", "no t_s column"), ("idle", "nod", "'nod'"), ("0.5,", "?,", "number")],
)
def test_a_bad_arm_track_is_named(tmp_path, old, new, cause):
    (tracks := tmp_path / "motion/arms/train").mkdir(parents=True)
    (tracks / "1.csv").write_text(arm_track().replace(old, new))
    with pytest.raises(InputError, match=rf"1\.csv.*{cause}"):
        read_arms(tmp_path)


def test_only_training_data_is_read_and_unknown_poses_reach_only_the_detector(folder):
    dataset = Dataset.open(folder)
    assert [scene.hands[0].label for scene in dataset.scenes] == ["palm", "one", "grip"]
    assert [scene.hands[0].label for scene in for_classifier(dataset).scenes] == ["palm", "one"]
    assert [crop.label for crop in dataset.crops] == ["one", "palm"]


def test_an_interrupted_run_resumes_to_the_very_weights_of_an_unbroken_one(folder, tmp_path):
    def interrupt(name, _done, _total, losses):
        for step, _ in enumerate(losses, 1):
            if name == "classifier" and step == 4:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_pack(folder, tmp_path / "broken", Recipe(6), interrupt)
    with pytest.raises(InputError, match="begun with other settings"):
        train_pack(folder, tmp_path / "broken", Recipe(6, seed=1), interrupt)
    starts = {}

    def finish(name, done, _total, losses):
        starts[name] = done
        assert np.isfinite(list(losses)).all()

    train_pack(folder, tmp_path / "broken", Recipe(6), finish)
    assert starts == {"detector": 9, "classifier": 4} | dict.fromkeys(
        ("locator", "describer", "follower", "spotter", "scout", "motion_head"), 0
    )
    options = ["--data", folder, "--steps", 6, "--backbone", "none"]
    assert beckon("train", *options, "--out", tmp_path / "whole").returncode == 0
    broken, whole = (
        {file.name: file.read_bytes() for file in (tmp_path / name).glob("*.onnx")}
        for name in ("broken", "whole")
    )
    assert broken == whole
    assert len(whole) == 6
    load_networks(Pack.open(tmp_path / "whole"))


@pytest.mark.parametrize("box", ["[9, 9, 4, 40]", "[NaN, 9, 40, 40]"])
def test_a_bad_line_is_named(folder, tmp_path, box):
    copy = shutil.copytree(folder, tmp_path / "data")
    with (copy / "hands/scenes.jsonl").open("a") as index:
        index.write(f'{{"file": "palm.jpg", "hands": [{{"box": {box}, "label": "palm"}}]}}\n')
    with pytest.raises(InputError, match=r"scenes\.jsonl, line 5: hands\.0\.box"):
        Dataset.open(copy)


def test_an_index_as_people_save_it_is_the_same_index(folder, tmp_path):
    index = shutil.copytree(folder, tmp_path / "data") / "hands/scenes.jsonl"
    text = index.read_text().replace('"palm"', '"Palm "')
    index.write_text(text + "\n", "utf-8-sig", newline="\r\n")
    hands = [[scene.hands for scene in Dataset.open(f).scenes] for f in (folder, index.parents[1])]
    assert hands[0] == hands[1]


@pytest.mark.parametrize("name", Pack.open().manifest.all_networks)
def test_each_shipped_network_can_be_had_back_in_pytorch(name):
    pack, square = Pack.open(), clips.Box(188, 80, 288, 180)
    picture, past = (Picture.from_bgr(clips.FIGURE.frame(t)[:352]) for t in (1.5, 0.7))
    shape = pack.manifest.all_networks[name].shape
    batch = {
        "detector": picture.reduced(1, past),
        "follower": picture.window(square, pack.manifest.geometry.follow_px, past),
        "motion_head": np.random.default_rng(0).random(np.abs(shape), np.float32),
    }.get(name, picture.window(square, pack.manifest.geometry.window_px))[None]
    with torch.inference_mode():
        outputs = streaming_network(pack, name)(torch.from_numpy(batch))
    outputs = outputs if isinstance(outputs, tuple) else [outputs]
    for ours, theirs in zip(outputs, load_networks(pack, [name])(name, batch), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)
