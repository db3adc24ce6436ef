"""Training, on a tiny drawn data set in the documented format."""

import json
import shutil

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import clips
from beckon import InputError
from beckon.demo.figure import Figure, Step
from beckon_backend.pack import Pack
from beckon_backend.picture import Picture
from beckon_backend.runtime import OnnxNetworks
from beckon_build.dataset import Dataset
from beckon_build.networks import Classifier, Detector, Locator
from beckon_build.recipe import train_pack
from beckon_build.windows import for_classifier
from serving import beckon

HAND = [215, 98, 262, 162]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("data"), []
    for part in ("hands/scenes", "video/quiet/train"):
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
    return folder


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
        train_pack(folder, tmp_path / "broken", 6, 0, 1, None, interrupt)
    with pytest.raises(InputError, match="begun with other settings"):
        train_pack(folder, tmp_path / "broken", 6, 1, 1, None, interrupt)
    starts = {}

    def finish(name, done, _total, losses):
        starts[name] = done
        assert np.isfinite(list(losses)).all()

    train_pack(folder, tmp_path / "broken", 6, 0, 1, None, finish)
    assert starts == {"detector": 9, "classifier": 4, "locator": 0}
    options = ["--data", folder, "--steps", 6, "--backbone", "none"]
    assert beckon("train", *options, "--out", tmp_path / "whole").returncode == 0
    broken, whole = (
        load_file(tmp_path / name / "weights.safetensors") for name in ("broken", "whole")
    )
    assert all(torch.equal(broken[name], whole[name]) for name in whole)
    OnnxNetworks(Pack.open(tmp_path / "whole"))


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


@pytest.mark.parametrize(
    ("name", "network"), [("detector", Detector), ("locator", Locator), ("classifier", Classifier)]
)
def test_the_shipped_onnx_and_pytorch_weights_are_one_network(name, network):
    pack, picture = Pack.open(), Picture.from_bgr(clips.FIGURE.frame(1.5)[:352])
    window = picture.window(clips.Box(*HAND).square(1.6), pack.manifest.geometry.window_px)
    batch = (picture.reduced(1) if name == "detector" else window)[None]
    module = torch.nn.ModuleDict({name: network()}).eval()
    weights = load_file(pack.folder / "weights.safetensors")
    module.load_state_dict({key: value for key, value in weights.items() if key.startswith(name)})
    with torch.inference_mode():
        outputs = module[name](torch.from_numpy(batch))
    outputs = outputs if isinstance(outputs, tuple) else [outputs]
    for ours, theirs in zip(outputs, OnnxNetworks(pack)(name, batch), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)
