"""Fills a repository's network models, and checks each against the pack."""

import importlib.util
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
from torch import nn

from beckon.server.repository import Deployment
from beckon_backend.errors import InputError, ServerError
from beckon_backend.manifest import Signature
from beckon_backend.runtime import load_networks
from beckon_backend.targets import MODEL_FILES, named_for
from beckon_backend.torchscript import TorchScript
from beckon_build.engines import parity
from beckon_build.engines.modules import modules_of
from beckon_build.engines.tensorrt import Plan, write_plan


def build_models(deployment: Deployment, repository: Path) -> Iterator[tuple[str, float]]:
    """Yields each network's name, with how far it is from the original, as it is done."""
    pack, target, device = deployment.pack, deployment.target, _device(deployment)
    is_plan = target == "tensorrt"
    tolerance = parity.SINGLE_TOLERANCE if device == "cpu" else parity.HALF_TOLERANCE
    for name, module in modules_of(pack, torch.float16 if is_plan else torch.float32).items():
        signature = named_for(target, pack.manifest.networks[name])
        path = repository / name / "1" / MODEL_FILES[target]
        original = partial(load_networks(pack, [name]), name)
        try:
            if is_plan:
                write_plan(module, signature, device, path)
            else:
                write_torchscript(module, signature, path)
            exported = Plan(path, signature, device) if is_plan else TorchScript(path, device)
            difference = parity.check(name, signature, original, exported.run, tolerance)
        except RuntimeError as error:
            cause = str(error).strip().rpartition("\n")[2]
            raise ServerError(f"the {name} could not be built for {target}: {cause}") from error
        yield name, difference


def write_torchscript(module: nn.Module, signature: Signature, path: Path) -> None:
    """Tracing keeps any device that the code names, so the networks name none."""
    example = torch.from_numpy(next(parity.trials(signature)))
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.jit.trace(module, example, check_trace=False).save(path)  # type: ignore[no-untyped-call]


def _device(deployment: Deployment) -> str:
    """TorchScript needs no GPU to be made, but is checked on the first one if that is there."""
    present = range(torch.cuda.device_count())
    gpus = deployment.gpus or present
    absent = sorted(set(gpus) - set(present))
    if deployment.target == "tensorrt":
        if absent or not gpus:
            which = f"GPU {absent[0]}" if absent else "GPU"
            raise InputError(
                f"plans are built on the GPU that runs them, and PyTorch sees no {which}"
            )
        if len(set(map(torch.cuda.get_device_capability, gpus))) > 1:
            raise InputError("a plan suits one kind of GPU; name GPUs of one kind with --gpus")
        if not importlib.util.find_spec("torch_tensorrt"):
            raise InputError('plans need torch-tensorrt: in a clone, run pip install ".[tensorrt]"')
    return f"cuda:{gpus[0]}" if gpus and not absent else "cpu"
