"""What needs an NVIDIA GPU. `make test-gpu` runs these, and a missing GPU fails them."""

import time

import cv2
import pytest
import torch

import clips
from beckon import Client
from beckon_backend.pack import Pack
from beckon_backend.targets import MODEL_FILES, named_for
from beckon_backend.torchscript import TorchScript
from beckon_build.engines import parity
from beckon_build.engines.tensorrt import Plan
from beckon_build.papers.packing import write_pack
from beckon_build.papers.race import ONLINE, random_models
from serving import beckon, running_server

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module", params=["streaming", "window"])
def pack(request, tmp_path_factory):
    """The window pack is the paper's ResNet-10 and ResNeXt-101, with random weights."""
    assert torch.cuda.is_available(), "PyTorch sees no GPU"
    if request.param == "streaming":
        return Pack.open()
    pictures = [cv2.resize(frame, (112, 112)) for _, frame in clips.film()]
    write_pack(folder := tmp_path_factory.mktemp("papers"), random_models("rgb", pictures), ONLINE)
    return Pack.open(folder)


def export(pack, target, folder):
    done = beckon(
        "export", pack.folder, "--target", target, "--gpus=0", "--out", folder, timeout=3600
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("of the pack's") == len(pack.manifest.networks)


@pytest.mark.parametrize("target", ["torchscript", "tensorrt"])
def test_each_network_matches_the_packs_on_the_gpu(pack, target, tmp_path):
    export(pack, target, tmp_path)
    for name, signature in pack.manifest.networks.items():
        path, named = tmp_path / name / "1" / MODEL_FILES[target], named_for(target, signature)
        network = (
            Plan(path, named, "cuda:0") if target == "tensorrt" else TorchScript(path, "cuda:0")
        )
        batch = next(parity.trials(signature))[:1]
        assert len(network.run(batch)) == len(signature.outputs)
        start_s = time.perf_counter()
        for _ in range(200):
            network.run(batch)
        rate = 200 / (time.perf_counter() - start_s)
        print(f"\n{pack.manifest.kind} {target} {name}: {rate:.0f} calls a second, one at a time")


def test_the_embedded_server_runs_torchscript_on_the_gpu(pack, clip, tmp_path):
    export(pack, "torchscript", tmp_path)
    with Client(engine="local", pack=pack.folder) as local:
        expected, scores = list(local.events(clip)), local.classify(clip)
    with running_server(tmp_path) as server, Client(server.address) as client:
        start_s, events = time.perf_counter(), list(client.events(clip))
        rate = len(clips.times()) / (time.perf_counter() - start_s)
        assert client.classify(clip) == pytest.approx(scores, abs=0.03)
    print(f"\n{pack.manifest.kind}: {rate:.0f} frames a second through Triton, for one camera")
    if pack.manifest.kind == "streaming":
        clips.assert_same_events(events, expected)


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_decoding_on_the_gpu_gives_the_same_events(codec, expected, tmp_path):
    path = clips.write(tmp_path / "clip.mp4", clips.film(), codec)
    with running_server(decode="cuda") as server, Client(server.address) as client:
        clips.assert_same_events(list(client.events(path)), expected)
