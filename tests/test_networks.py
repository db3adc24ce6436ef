"""The papers' networks: their sizes, their losses, and that each can learn."""

import io
import re
import zipfile

import av
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from beckon_backend.window.manifest import View
from beckon_build.papers.depthwise import Depthwise
from beckon_build.papers.design import Design
from beckon_build.papers.examples import UNKNOWN
from beckon_build.papers.model import Logits, Model
from beckon_build.papers.recipe import Training
from beckon_build.papers.trainer import loss_of
from serving import ROOT


def paper_sized(backbone, modality="rgb", classes=83, frames=32, **design):
    with torch.device("meta"):
        return Model(Design(backbone=backbone, frames=frames, **design), View(), modality, classes)


@pytest.mark.parametrize(
    ("backbone", "modality", "classes", "design", "count"),
    [
        ("resnet10", "depth", 2, {"shortcut": "A", "stem_frames": 7}, 891_474),
        ("resnet10", "rgb", 2, {"shortcut": "A"}, 893_042),
        ("resnet10", "rgb", 2, {"shortcut": "A", "stem_frames": 7}, 902_450),
        ("resnext101", "rgb", 27, {"stem_frames": 7}, 47_576_539),
        ("resnext101", "rgb", 600, {"stem_frames": 7}, 48_750_616),
        ("resnext101", "rgb", 83, {}, 47_653_651),
        ("resnext101", "depth", 83, {"stem_frames": 7}, 47_647_379),
        ("c3d", "rgb", 83, {}, 50_898_771),
        ("c3d-bn", "rgb", 83, {}, 65_584_339),
        ("mobilenet", "rgb", 27, {}, 3_325_659),
        ("mobilenet", "rgb", 600, {}, 3_912_984),
        ("mobilenet-v2", "rgb", 27, {}, 2_388_635),
        ("mobilenet-v2", "rgb", 600, {}, 3_122_648),
    ],
)
def test_parameter_counts_are_the_authors(backbone, modality, classes, design, count):
    assert paper_sized(backbone, modality, classes, **design).parameter_count == count


def test_the_documented_gflops_are_what_the_networks_cost():
    page = (ROOT / "docs/papers.md").read_text("utf-8")
    rows = re.findall(
        r"^\| `([\w-]+)` \| (\d+) \| (?:(\d)\D(\d))? ?\|[^|]+\| ([\d.]+) \|", page, re.M
    )
    assert len(rows) >= 12
    for backbone, frames, down, across, gflops in rows:
        small = {"width": 8, "pool": (4, 4)} if backbone == "mobilenet" else {}
        patches = {"rows": int(down), "columns": int(across), **small} if down else None
        model = paper_sized(
            backbone, frames=int(frames), patches=patches, shortcut="AB"[backbone != "resnet10"]
        )
        assert model.gflops() == pytest.approx(float(gflops), rel=0.01), backbone


@settings(max_examples=20)
@given(st.integers(1, 6), st.integers(1, 7), st.sampled_from([(1, 1, 1), (2, 2, 2), (2, 1, 1)]))
def test_the_quick_depthwise_gradient_is_pytorchs(frames, side, stride):
    torch.manual_seed(0)
    layer, clips = Depthwise(4, stride), torch.randn(2, 4, frames, side, 5, requires_grad=True)
    ours, theirs = (
        torch.autograd.grad(layer.train(mode)(clips).square().sum(), (clips, layer.weight))
        for mode in (True, False)
    )
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


def test_a_missed_gesture_costs_a_detector_three_times_a_false_one():
    logits, training = (
        torch.zeros(2, 2, requires_grad=True),
        Training(backbone="resnet10", frames=8),
    )
    loss_of(Logits(logits, None), torch.tensor([0, 1]), None, training, True).backward()
    assert logits.grad[1, 0] / logits.grad[0, 1] == pytest.approx(3)


def test_the_patch_loss_is_twice_the_sum_over_patches_whose_hand_is_known():
    classes, patches, targets = torch.randn(2, 5), torch.zeros(2, 6), torch.tensor([1, 2])
    labels = torch.tensor([[0, 1, 0, 0, 0, 0], [UNKNOWN] * 6])
    loss = loss_of(
        Logits(classes, patches), targets, labels, Training(backbone="mobilenet", frames=8), False
    )
    assert loss - functional.cross_entropy(classes, targets) == pytest.approx(2 * 6 * np.log(2) / 2)


def test_resnexts_patches_are_cut_from_the_features_that_the_paper_states():
    model = paper_sized("resnext101", patches={"rows": 2, "columns": 3})
    assert model.selector.patches.features == (64, 16, 56, 56)


@pytest.fixture(scope="module")
def real_clips(data):
    """Three actions of one person, as 16 frames of 32x32."""
    clips = []
    with zipfile.ZipFile(data / "depth/clips.zip") as archive:
        for action in (1, 4, 27):
            with av.open(io.BytesIO(archive.read(f"a{action:02}_s1_t1.mp4"))) as video:
                frames = [
                    own.to_ndarray(width=64, height=40, format="gray") for own in video.decode()
                ]
            clips.append(np.stack(frames)[:48:3, 4:36, 16:48, None])
    return torch.from_numpy(np.stack(clips))


@pytest.mark.parametrize(
    ("backbone", "patches"),
    [
        ("resnet10", None),
        ("resnext101", None),
        ("resnext101", {"rows": 2, "columns": 2}),
        ("c3d", None),
        ("c3d-bn", None),
        ("mobilenet", None),
        ("mobilenet", {"rows": 2, "columns": 3, "overlap": 0.5}),
        ("mobilenet-v2", None),
    ],
)
def test_each_network_learns_real_clips_perfectly(real_clips, backbone, patches):
    torch.manual_seed(0)
    scaling = {"mean": [float(real_clips.float().mean())] * 4, "deviation": [40] * 4}
    training = Training(backbone=backbone, frames=16, patches=patches, scaling=scaling)
    model, targets = Model(training, View(width=32, height=32), "depth", 3), torch.arange(3)
    model.backbone.to(memory_format=torch.channels_last_3d)
    labels = torch.eye(patches["rows"] * patches["columns"])[[1] * 3] if patches else None
    optimiser = torch.optim.Adam(
        model.parameters(),
        1e-3 if "mob" in backbone else 1e-4,
        fused=True,
    )
    norms = [layer for layer in model.modules() if isinstance(layer, torch.nn.BatchNorm3d)]

    def is_perfect():
        """In evaluation mode, with the norms' statistics taken from these clips."""
        hooks = [layer.register_forward_pre_hook(keep_statistics) for layer in norms]
        with torch.no_grad():
            probabilities = model.eval()(real_clips).classes.softmax(1)
        for hook in hooks:
            hook.remove()
        return probabilities.diagonal().min() > 2 / 3

    assert not is_perfect()
    for step in range(1, 100):
        loss_of(model.train()(real_clips), targets, labels, training, False).backward()
        optimiser.step()
        optimiser.zero_grad()
        if step % 3 == 0 and is_perfect():
            return
    pytest.fail("it did not learn them")


def keep_statistics(norm, inputs):
    norm.running_var, norm.running_mean = torch.var_mean(inputs[0], (0, 2, 3, 4), correction=0)
