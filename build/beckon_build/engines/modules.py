"""A pack's networks as PyTorch modules, each with one input and a tuple of outputs."""

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from beckon_backend.errors import InputError
from beckon_backend.manifest import CLASSIFIER, DETECTOR, FOLLOWER, HEAD, LOCATOR
from beckon_backend.pack import Pack
from beckon_backend.window.manifest import WindowManifest
from beckon_build.head import MotionHead
from beckon_build.networks import Classifier, Follower, Locator
from beckon_build.onnx_files import WEIGHTS_FILE
from beckon_build.papers.packing import read_networks
from beckon_build.scout import Scout

_STREAMING = {
    DETECTOR: Scout,
    LOCATOR: Locator,
    CLASSIFIER: Classifier,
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
    path = pack.folder / WEIGHTS_FILE
    if not path.is_file():
        raise InputError(
            f"{pack.folder}: has no {WEIGHTS_FILE}, which a GPU's models are made from"
        )
    try:
        if isinstance(pack.manifest, WindowManifest):
            networks = read_networks(path, pack.manifest)
        else:
            networks = {name: make() for name, make in _STREAMING.items()}
            nn.ModuleDict(networks).load_state_dict(load_file(path))
    except (RuntimeError, SafetensorError, KeyError) as error:
        raise InputError(f"{path}: not the weights of this pack's networks") from error
    return {name: Served(networks[name], precision) for name in pack.manifest.networks}
