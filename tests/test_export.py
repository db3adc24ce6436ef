"""Repositories for GPUs, as far as they can be tested with none."""

import filecmp
import inspect
import re
import shutil

import numpy as np
import onnx
import pytest
import torch
from google.protobuf import text_format
from onnx.compose import add_prefix
from tritonclient.grpc import model_config_pb2

from beckon import Client
from beckon.server.repository import Deployment
from beckon_backend.errors import InputError
from beckon_backend.pack import Pack
from beckon_backend.runtime import load_networks
from beckon_backend.targets import named_for
from beckon_build.engines import parity
from beckon_build.engines.modules import Served, modules_of
from beckon_build.engines.tensorrt import program_of
from clips import assert_same_events
from serving import ROOT, beckon, metric, running_server

KEPT = {"rename_inputs": False, "rename_outputs": False}
no_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")


def exported(folder, *arguments):
    done = beckon("export", *arguments, "--out", folder)
    assert done.returncode == 0, done.stderr
    return folder


def files_of(top):
    found = (path for path in top.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return sorted(str(path.relative_to(top)) for path in found)


def configs_of(repository):
    return {
        path.parent.name: text_format.Parse(path.read_text(), model_config_pb2.ModelConfig())
        for path in repository.glob("*/config.pbtxt")
    }


@pytest.fixture(scope="module", params=["streaming", "window"])
def pack(request):
    return Pack.open(
        "default" if request.param == "streaming" else request.getfixturevalue("window_pack")
    )


@pytest.fixture(scope="module")
def scripted(pack, tmp_path_factory):
    """Written from a copy of the pack, which is then removed, and itself moved."""
    folder = tmp_path_factory.mktemp("scripted")
    exported(
        folder / "first", shutil.copytree(pack.folder, folder / "pack"), "--target=torchscript"
    )
    shutil.rmtree(folder / "pack")
    return (folder / "first").rename(folder / "moved")


@pytest.mark.parametrize(
    ("kept", "target"),
    [
        ("model_repository", "cpu"),
        ("deploy/torchscript", "torchscript"),
        ("deploy/tensorrt", "tensorrt"),
    ],
)
def test_the_checked_in_repositories_are_what_export_writes(tmp_path, kept, target):
    written = files_of(exported(tmp_path, "--target", target, "--configs-only"))
    assert written == files_of(ROOT / kept)
    assert filecmp.cmpfiles(tmp_path, ROOT / kept, written, shallow=False)[0] == written


@pytest.mark.parametrize("target", ["torchscript", "tensorrt"])
def test_configs_follow_tritons_schema_and_each_backends_names(pack, target, tmp_path):
    Deployment(pack, networks="bls", target=target, gpus=(0, 2), decode="cuda").write(tmp_path)
    configs = configs_of(tmp_path)
    assert all(config.name == name for name, config in configs.items())
    assert configs["stream"].parameters["gpus"].string_value == "0,2"
    for name in pack.manifest.networks:
        config = configs[name]
        [taken], [group] = config.input, config.instance_group
        assert (group.kind, group.gpus) == (group.KIND_GPU, [0, 2])
        assert config.HasField("dynamic_batching")
        assert max(own.batch_size for own in config.model_warmup) == config.max_batch_size > 1
        assert all(min(own.inputs[taken.name].dims) > 0 for own in config.model_warmup)
        if target == "torchscript":
            assert config.platform == "pytorch_libtorch"
            for index, tensor in (*enumerate(config.input), *enumerate(config.output)):
                assert re.fullmatch(rf"[A-Z]+__{index}", tensor.name)
        else:
            assert config.platform == "tensorrt_plan"
            assert [taken.name] == list(inspect.signature(Served.forward).parameters)[1:]
            assert all(own.name == f"output{index}" for index, own in enumerate(config.output))


def test_the_torchscript_repository_gives_the_same_events(pack, scripted, clip, request):
    if pack.manifest.kind == "window":
        clip = request.getfixturevalue("blob_data") / "4.mp4"
    with Client(engine="local", pack=pack.folder) as local:
        expected, scores = list(local.events(clip)), local.classify(clip)
    with running_server(scripted) as server, Client(server.address) as client:
        assert_same_events(list(client.events(clip)), expected)
        assert client.classify(clip) == pytest.approx(scores, abs=0.01)
        assert metric(server, "nv_inference_exec_count", model="classifier") > 5


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_torchscript_files_are_tied_to_no_device_and_no_batch(pack, scripted):
    for name, signature in pack.manifest.networks.items():
        module = torch.jit.load(scripted / name / "1/model.pt")
        graph = module.inlined_graph
        constants = [own.output().toIValue() for own in graph.findAllNodes("prim::Constant")]
        assert not any(
            isinstance(own, torch.device) or getattr(own, "ndim", 0) for own in constants
        )
        shape = [7, *(32 if side < 0 else side for side in signature.shape)]
        outputs = module(torch.zeros(shape, dtype=getattr(torch, signature.dtype)))
        assert [len(own) for own in outputs] == [7] * len(signature.outputs)


def test_each_network_exports_with_a_free_batch(pack):
    """As for TensorRT, though PyTorch cannot pool in 3D in half precision on a CPU."""
    precision = torch.float16 if pack.manifest.kind == "streaming" else torch.float32
    original = load_networks(pack)
    for name, module in modules_of(pack, precision).items():
        signature = named_for("tensorrt", pack.manifest.networks[name])
        program = program_of(module, signature, "cpu")
        assert program.graph_signature.user_inputs == (signature.input,)

        def run(batch, exported=program.module()):  # noqa: B008
            return [own.numpy() for own in exported(torch.from_numpy(batch))]

        parity.check(name, signature, lambda b, n=name: original(n, b), run, parity.HALF_TOLERANCE)


def test_weights_that_are_not_the_packs_are_refused_and_nothing_is_left(tmp_path):
    pack = shutil.copytree(Pack.open().folder, tmp_path / "pack")
    onnx.save(add_prefix(onnx.load(pack / "locator.onnx"), "other.", **KEPT), pack / "locator.onnx")
    done = beckon("export", pack, "--target", "torchscript", "--out", tmp_path / "out")
    assert done.returncode == 1
    assert "the exported locator is not the pack's" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["pack"]


@pytest.mark.parametrize("wrong", [np.full((1, 7), np.nan), np.zeros((1, 6))])
def test_an_answer_that_is_no_number_or_of_another_shape_is_a_mismatch(wrong):
    signature = Pack.open().manifest.networks["follower"]
    with pytest.raises(InputError, match="PATCHES differ"):
        parity.check("follower", signature, lambda _: [np.zeros((1, 7))], lambda _: [wrong], 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["export", "--gpus=0;1", "--out=out"], "numbers with commas"),
        (["export", "--gpus=0", "--out=out"], "would use them"),
        (["export", "--target=tensorrt", "--networks=inline", "--out=out"], "cannot run inline"),
        (["serve", "--repository=."], "not a repository"),
        (["serve", "--repository=.", "--instances=2"], "give --instances to"),
        (["serve", f"--repository={ROOT}/deploy/tensorrt"], "only NVIDIA's container"),
        pytest.param(["export", "--target=tensorrt", "--out=out"], "sees no GPU", marks=no_gpu),
        pytest.param(
            ["serve", "--decode=cuda", "--grpc-port=0", "--metrics-port=0", "--instances=1"],
            "cannot decode on GPU 0",
            marks=no_gpu,
        ),
    ],
)
def test_what_cannot_be_done_is_said_in_one_line(tmp_path, arguments, cause):
    done = beckon(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert cause in done.stderr
    assert not any(tmp_path.iterdir())
