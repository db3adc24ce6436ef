"""A pack's networks as PyTorch modules, each with one input and a tuple of outputs."""

from collections.abc import Callable, Mapping
from pathlib import Path

import torch
from google.protobuf.message import DecodeError
from safetensors import SafetensorError
from torch import Tensor, nn

from beckon_backend.errors import InputError
from beckon_backend.manifest import CLASSIFIER, DESCRIBER, DETECTOR, FOLLOWER, HEAD, LOCATOR
from beckon_backend.pack import Pack
from beckon_backend.window.manifest import WindowManifest
from beckon_build.describer import Describer
from beckon_build.head import MotionHead
from beckon_build.networks import Classifier, Follower, Locator
from beckon_build.onnx_files import WEIGHTS_FILE, weights_in
from beckon_build.papers.packing import read_networks
from beckon_build.scout import Scout

_STREAMING: dict[str, Callable[[], nn.Module]] = {
    DETECTOR: Scout,
    LOCATOR: Locator,
    CLASSIFIER: Classifier,
    DESCRIBER: Describer,
    FOLLOWER: Follower,
    HEAD: MotionHead,
}


class Served(nn.Module):
    """Computes in `precision`, and answers in `float32`."""

    def __init__(self, network: nn.Module, precision: torch.dtype) -> None:
        super().__init__()
        self.network, self._precision = network.to(precision), precision
        self.eval().requires_grad_(False)

    def forward(self, batch: Tensor) -> tuple[Tensor, ...]:
        # TensorRT allows nothing but a cast on 8-bit pixels, and names its input `batch` too.
        outputs = self.network(batch.to(self._precision))
        return tuple(own.float() for own in (outputs if isinstance(outputs, tuple) else [outputs]))


def modules_of(pack: Pack, precision: torch.dtype = torch.float32) -> dict[str, Served]:
    if isinstance(pack.manifest, WindowManifest):
        networks = _window_networks(pack.folder / WEIGHTS_FILE, pack.manifest)
    else:
        networks = {name: streaming_network(pack, name) for name in pack.manifest.networks}
    return {name: Served(networks[name], precision) for name in pack.manifest.networks}


def streaming_network(pack: Pack, name: str) -> nn.Module:
    """Its ONNX file lacks whatever only training uses."""
    network, path = _STREAMING[name](), pack.weights(name)
    try:
        network.load_state_dict(weights_in(path), strict=False)
    except (RuntimeError, DecodeError) as error:
        raise InputError(f"{path}: not the weights of a {name}") from error
    return network.eval()


def _window_networks(path: Path, manifest: WindowManifest) -> Mapping[str, nn.Module]:
    if not path.is_file():
        raise InputError(f"{path.parent}: has no {path.name}, which a GPU's models are made from")
    try:
        return read_networks(path, manifest)
    except (RuntimeError, SafetensorError, KeyError) as error:
        raise InputError(f"{path}: not the weights of this pack's networks") from error
