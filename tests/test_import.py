"""`beckon import`, on checkpoints in the authors' format."""

import json
import os

import numpy as np
import pytest
import torch
from PIL import Image

import blobs
from beckon import Client, InputError
from beckon_backend.pack import Pack
from beckon_backend.window.manifest import View
from beckon_build.papers import importing
from beckon_build.papers.checkpoints import read_networks
from beckon_build.papers.design import AUTHORS, Design
from beckon_build.papers.model import Model
from beckon_build.papers.transfer import converted_stem, transfer
from serving import beckon, printed_events

SMALL = View(width=32, height=32)


def network(backbone, modality="rgb", classes=3, view=SMALL, frames=16, **design):
    torch.manual_seed(0)
    design = Design(backbone=backbone, frames=frames, scaling=AUTHORS, **design)
    return Model(design, view, modality, classes).eval()


def save(path, model, rename=lambda key: key):
    """As PyTorch 0.4 did, with no zip container and no count of batches."""
    tensors = model.backbone.state_dict()
    state = {f"module.{rename(key)}": tensors[key] for key in tensors if "num_batches" not in key}
    saved = {"epoch": 9, "arch": "resnext", "state_dict": state, "best_prec1": np.float64(0.9)}
    torch.save(saved, path, _use_new_zipfile_serialization=False)
    return path


@pytest.mark.parametrize(
    ("backbone", "modality", "design"),
    [
        *(
            ("resnet10", modality, {"stem_frames": stem, "shortcut": shortcut})
            for modality in ("rgb", "depth", "rgbd")
            for stem, shortcut in ((3, "B"), (7, "A"))
        ),
        ("resnext101", "depth", {"stem_frames": 7}),
        ("c3d", "depth", {}),
        ("c3d-bn", "rgb", {"hidden": 4096}),
        ("mobilenet", "rgb", {"multiplier": 1.5}),
        ("mobilenet-v2", "rgb", {"multiplier": 0.45}),
    ],
)
def test_the_network_is_told_from_its_tensors(tmp_path, backbone, modality, design):
    model = network(backbone, modality, **design)
    path = save(tmp_path / "c.pth", model, lambda key: key.replace("fc.0.", "fc."))
    found = importing.imported_model(path, SMALL, frames=16)
    assert (found.design, found.modality, found.classes) == (model.design, modality, 3)
    torch.testing.assert_close(found.state_dict(), model.state_dict())


@pytest.fixture(scope="module")
def rgbd(tmp_path_factory):
    """An RGB-D pack whose gate is always open, and 11 frames for it."""
    folder, rng = tmp_path_factory.mktemp("rgbd"), np.random.default_rng(0)
    classifier = network("resnet10", "rgbd", view=View(), stem_frames=7)
    classifier.backbone.fc.weight.data /= 120
    detector = network("resnet10", "rgbd", 2, View(), shortcut="A")
    detector.backbone.fc.bias.data[1] = 1e5
    (folder / "classInd.txt").write_text("1 Swipe left\r\n2 Zoom\r\n3 Stop\r\n4 None", "utf-8-sig")
    for name, shape in (("colour", (6, 11, 3)), ("depth", (6, 11))):
        (folder / name).mkdir()
        for index in range(1, 12):
            image = Image.fromarray(rng.integers(0, 256, shape, np.uint8)).resize((213, 120))
            image.save(folder / name / f"{index}.png")
    inputs = "--labels", folder / "classInd.txt", "--detector", save(folder / "d.pth", detector)
    done = beckon(
        "import", save(folder / "c.pth", classifier), *inputs, "--frames", 16, "--out", folder / "p"
    )
    assert done.returncode == 0, done.stderr
    return folder, classifier


def test_an_imported_pack_prepares_frames_as_the_authors_do(rgbd):
    folder, classifier = rgbd

    def prepared(name, index, means):
        image = Image.open(folder / name / f"{index}.png").resize((198, 112), Image.BILINEAR)
        return np.atleast_3d(np.asarray(image.crop((43, 0, 155, 112)))) - np.array(means)

    frames = [
        np.dstack(
            [prepared("colour", i, (114.7748, 107.7354, 99.475)), prepared("depth", i, 114.7748)]
        )
        for i in [*range(1, 12), *range(1, 6)]
    ]
    with torch.no_grad():
        clip = torch.tensor(np.stack(frames), dtype=torch.float32).permute(3, 0, 1, 2)
        wanted = classifier.backbone(clip[None]).softmax(1)[0].tolist()
    assert 0.02 < min(wanted) < max(wanted) - 0.05
    done = beckon(
        "classify", folder / "colour", "--depth", folder / "depth", "--pack", folder / "p"
    )
    assert json.loads(done.stdout) == pytest.approx(
        dict(zip(["Swipe left", "Zoom", "Stop"], wanted, strict=True)), abs=1e-4
    )


def test_an_rgbd_pack_runs_on_two_recordings_and_refuses_one(rgbd, tmp_path):
    folder, _ = rgbd
    manifest = Pack.open(folder / "p").manifest
    assert (manifest.activation.midpoint_s, manifest.detector.frames) == (0.3, 8)
    colour = blobs.write(tmp_path / "c.mp4", np.full((60, 48, 64, 3), (200, 60, 60), np.uint8))
    depth = blobs.write(
        tmp_path / "d.mkv", np.full((60, 24, 32), 900, np.uint16), "ffv1", "gray16le"
    )
    done = beckon("run", colour, "--depth", depth, "--pack", folder / "p", "--engine", "local")
    assert len(printed_events(done.stdout)) == 1
    with Client(engine="local", pack=folder / "p") as client:
        for other, cause in (
            (None, "RGB-D pack"),
            (colour, "not depth"),
            (folder / "depth", "ends"),
        ):
            with pytest.raises(InputError, match=cause):
                list(client.events(colour, depth=other))
        with client.camera() as camera:
            for index in range(40):
                frames = np.zeros((48, 64, 3), np.uint8), np.zeros((24, 32), np.uint16)
                camera.send(frames[0], index / 30, depth=frames[1])
            assert camera.tracks


class Trap:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("zipped", [True, False])
def test_pickled_code_is_refused_and_not_run(tmp_path, zipped):
    saved = {
        "state_dict": network("resnet10").backbone.state_dict(),
        "arch": Trap(tmp_path / "ran"),
    }
    torch.save(saved, tmp_path / "c.pth", _use_new_zipfile_serialization=zipped)
    with pytest.raises(InputError, match="never run"):
        read_networks(tmp_path / "c.pth")
    assert not (tmp_path / "ran").exists()


def test_a_wrong_checkpoint_is_refused_with_its_cause(tmp_path):
    good, bad = save(tmp_path / "good.pth", network("resnet10")), tmp_path / "bad.pth"
    tensors = network("resnet10").backbone.state_dict()
    for write, cause in (
        (lambda: bad.write_bytes(good.read_bytes()[:100_000]), "truncated"),
        (lambda: bad.write_text("<html>Quota exceeded</html>"), "not a"),
        (lambda: bad.write_bytes(b""), "not a"),
        (lambda: torch.save({"weight": torch.zeros(3)}, bad), "not those of"),
        (lambda: torch.save([1], bad), "no state_dict"),
        (lambda: torch.save(tensors | {"layer1.1.conv1.weight": torch.zeros(1)}, bad), "layer1.1"),
        (lambda: save(bad, network("c3d")), "16 or 24 frames"),
    ):
        write()
        with pytest.raises(InputError, match=cause):
            importing.imported_model(bad, SMALL, frames=32)
    with pytest.raises(InputError, match="not a detector"):
        importing.imported_model(good, SMALL, "detector", frames=8)


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("a\nb c\n\n", ["a", "b c"]),
        ("2 b\n1 a\n", ["a", "b"]),
        ("1 1\n2 2", ["1", "2"]),
        ("1 D0X\n2 B0A\n3 B0B", ["B0A", "B0B"]),
        ("a\nb\nc", "has 3 names, but the classifier has 2"),
        ("a\na", "twice"),
        ("1 a\n3 b", "skip"),
        ("2 finger swipe\n1 finger tap", ["2 finger swipe", "1 finger tap"]),
    ],
)
def test_lists_of_names(tmp_path, text, outcome):
    (path := tmp_path / "names.txt").write_text(text)
    if isinstance(outcome, list):
        assert importing.class_names(path, 2, ()) == outcome
    else:
        with pytest.raises(InputError, match=outcome):
            importing.class_names(path, 2, ())


def test_first_weights_fill_a_patch_network_for_depth_but_for_its_head_and_selector(tmp_path):
    jester = network("mobilenet", classes=27, multiplier=0.25)
    (weights,) = read_networks(save(tmp_path / "jester.pth", jester))
    torch.manual_seed(1)
    design = jester.design.model_dump() | {"patches": {"rows": 2, "columns": 2}}
    model = Model(Design.model_validate(design), SMALL, "depth", 27)
    assert transfer(weights, model) == ["classifier", "selector"]
    ours, theirs = model.backbone, jester.backbone
    assert ours.features[0][0].weight.equal(theirs.features[0][0].weight.mean(1, keepdim=True))
    assert ours.features[13].conv2.weight.equal(theirs.features[13].conv2.weight)
    assert not ours.classifier[1].weight.equal(theirs.classifier[1].weight)


def test_an_rgbd_stem_is_the_colours_and_their_mean_at_six_tenths():
    kernels = torch.tensor([1.0, 2, 6]).reshape(1, 3, 1, 1, 1)
    converted = converted_stem(kernels, "rgb", "rgbd")
    assert converted.flatten().tolist() == pytest.approx([0.6, 1.2, 3.6, 1.8])
    torch.testing.assert_close(converted_stem(converted, "rgbd", "rgb"), kernels)
