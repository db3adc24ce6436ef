"""Reads the authors' checkpoints, and tells from their tensors what network they hold."""

import pickle
import struct
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from beckon_backend.errors import InputError
from beckon_backend.window.manifest import CHANNELS, Modality
from beckon_build.onnx_files import WEIGHTS_FILE
from beckon_build.papers.backbones import C3D, MobileNet, ResidualNetwork
from beckon_build.papers.design import AUTHORS
from beckon_build.papers.packing import read_weights

Tensors = dict[str, Tensor]
_C3D_HEAD = {"fc.weight": "fc.0.weight", "fc.bias": "fc.0.bias"}
_KNOWN = "ResNet-10, ResNeXt-101, C3D, MobileNet or MobileNetV2"


@dataclass(frozen=True)
class Weights:
    """One network's tensors, under `Model`'s names. `traits` are the fields of its `Design`."""

    path: Path
    traits: dict[str, Any]
    tensors: Tensors

    @property
    def family(self) -> str:
        return str(self.traits["backbone"]).removesuffix("-bn")

    @property
    def stem_key(self) -> str:
        return f"backbone.{self._class.first}.weight"

    @property
    def head_prefix(self) -> str:
        return f"backbone.{self._class.last}."

    @property
    def modality(self) -> Modality:
        channels = self.tensors[self.stem_key].shape[1]
        for modality, own in CHANNELS.items():
            if own == channels:
                return modality
        raise InputError(f"{self.path}: its stem reads {channels} channels, not 1, 3 or 4")

    @property
    def classes(self) -> int:
        return len(self.tensors[f"{self.head_prefix}weight"])

    @property
    def _class(self) -> type[C3D | MobileNet | ResidualNetwork]:
        return {"c3d": C3D, "mob": MobileNet, "res": ResidualNetwork}[self.family[:3]]


def read_networks(path: Path) -> list[Weights]:
    """From a checkpoint, a window pack, or a file of its weights."""
    if path.is_dir():
        if not (path / WEIGHTS_FILE).is_file():
            raise InputError(f"{path}: not a pack: it has no {WEIGHTS_FILE}")
        path /= WEIGHTS_FILE
    if path.suffix == ".safetensors":
        own = read_weights(path).values()
        return [Weights(path, dict(design), tensors) for design, tensors in own]
    return [read_checkpoint(path)]


def read_checkpoint(path: Path) -> Weights:
    if path.is_dir() or path.suffix == ".safetensors":
        raise InputError(f"{path}: is not a checkpoint; a pack needs no importing")
    tensors = _read_tensors(path)
    try:
        traits = _traits(tensors) | {"scaling": AUTHORS}
        weights = Weights(path, traits, {f"backbone.{key}": own for key, own in tensors.items()})
        if weights.tensors[weights.stem_key].ndim != 5 or not weights.classes:
            raise KeyError
    except (LookupError, StopIteration) as error:
        raise InputError(f"{path}: its tensors are not those of a 3D {_KNOWN}") from error
    return weights


def _read_tensors(path: Path) -> Tensors:
    """PyTorch's restricted reader builds tensors and plain data, and calls nothing else."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    # A best accuracy is sometimes saved as one of NumPy's numbers.
    scalar = np.float64(0).__reduce__()[0]
    numbers: list[Any] = [(scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")]
    numbers += [np.dtype, *(type(np.dtype(kind)) for kind in ("f4", "f8", "i8"))]
    try:
        with torch.serialization.safe_globals(numbers), warnings.catch_warnings(action="ignore"):
            saved = torch.load(path, "cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path}: is not a checkpoint of plain tensors; pickled code is never run"
        ) from error
    except (RuntimeError, EOFError, ValueError, LookupError, OSError, struct.error) as error:
        raise InputError(f"{path}: is not a PyTorch checkpoint, or is truncated") from error
    state = saved.get("state_dict", saved) if isinstance(saved, dict) else None
    if not isinstance(state, dict) or not all(isinstance(own, Tensor) for own in state.values()):
        raise InputError(f"{path}: has no state_dict")
    tensors = {str(key).removeprefix("module."): own for key, own in state.items()}
    if not all(own.isfinite().all() for own in tensors.values()):
        raise InputError(f"{path}: some of its weights are not finite")
    if "group1.0.weight" in tensors:  # a fine-tuned C3D's head may have lost its wrapper
        return {_C3D_HEAD.get(key, key): own for key, own in tensors.items()}
    return tensors


def _traits(tensors: Tensors) -> dict[str, Any]:
    if "group1.0.weight" in tensors:
        name = "c3d-bn" if "group1.1.running_mean" in tensors else "c3d"
        return {"backbone": name, "hidden": len(tensors["fc1.0.weight"])}
    if "features.0.0.weight" in tensors:
        inverted = "features.1.conv.0.weight" in tensors
        name = "mobilenet-v2" if inverted else "mobilenet"
        return {"backbone": name, "multiplier": _multiplier(tensors, inverted)}
    return {
        "backbone": "resnext101" if "layer1.0.conv3.weight" in tensors else "resnet10",
        "stem_frames": {3: 3, 7: 7}[tensors["conv1.weight"].shape[2]],
        "shortcut": "B" if any("downsample" in key for key in tensors) else "A",
    }


def _multiplier(tensors: Tensors, inverted: bool) -> float:
    """The roundest that gives every stage its width."""
    widths, block = {32: len(tensors["features.0.0.weight"])}, 0
    for nominal, blocks, _, expansion in MobileNet.V2_STAGES if inverted else MobileNet.V1_STAGES:
        block += blocks
        last = f"conv.{6 if expansion > 1 else 3}" if inverted else "conv2"
        widths[nominal] = len(tensors[f"features.{block}.{last}.weight"])
    options = (count / parts for parts in (20, 1000) for count in range(1, 4 * parts + 1))
    return next(own for own in options if all(int(n * own) == widths[n] for n in widths))
