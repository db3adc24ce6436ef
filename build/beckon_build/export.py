"""Writes trained networks out as a pack."""

import warnings
from pathlib import Path

import torch
from pydantic import JsonValue
from safetensors.torch import save
from torch import Tensor, nn

from beckon_backend.pack import (
    CLASSIFIER,
    DETECTOR,
    LOCATOR,
    MANIFEST_FILE,
    NETWORK_TENSORS,
    Geometry,
    Manifest,
)
from beckon_build.labels import BACKGROUND, CLASSES, POSES
from beckon_build.networks import EMBEDDING_SIZE, Classifier, Detector, Locator
from beckon_build.windows import WINDOW_PX, ZOOM

WEIGHTS_FILE = "weights.safetensors"
"""The same weights for PyTorch, before batch norms are folded in."""
_LOOK_IN_HANDS = 1.5
"""A little tighter than in training, since too wide a window costs more than too narrow a one."""


def write_pack(
    folder: Path,
    detector: Detector,
    locator: Locator,
    classifier: Classifier,
    provenance: dict[str, JsonValue],
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    networks = nn.ModuleDict({DETECTOR: detector, LOCATOR: locator, CLASSIFIER: classifier}).eval()
    # Rounded before either file is written, so that the two hold the same network.
    weights = {name: _halved(tensor) for name, tensor in networks.state_dict().items()}
    networks.load_state_dict(weights)
    (folder / WEIGHTS_FILE).write_bytes(save(weights))
    _write_onnx(detector, DETECTOR, folder, {1: "height", 2: "width"}, {2: "rows", 3: "columns"})
    _write_onnx(locator, LOCATOR, folder, {}, {})
    _write_onnx(classifier, CLASSIFIER, folder, {}, {})
    label_of = {name: pose for pose, names in POSES.items() for name in names}
    manifest = Manifest(
        format=1,
        kind="streaming",
        labels=list(POSES),
        classes={name: label_of.get(name) for name in CLASSES},
        background_class=BACKGROUND,
        geometry=Geometry(
            window_px=WINDOW_PX,
            look_in_hands=_LOOK_IN_HANDS,
            zoom_in_hands=ZOOM.in_hands,
            embedding_size=EMBEDDING_SIZE,
        ),
        provenance=provenance,
    )
    (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2) + "\n", "utf-8")


def _halved(tensor: Tensor) -> Tensor:
    return (tensor.half() if tensor.ndim > 1 else tensor).contiguous()


def _write_onnx(
    network: nn.Module, name: str, folder: Path, free_in: dict[int, str], free_out: dict[int, str]
) -> None:
    input_name, output_names = NETWORK_TENSORS[name]
    axes = {output: {0: "batch", **free_out} for output in output_names}
    example = torch.zeros((2, WINDOW_PX, WINDOW_PX, 3), dtype=torch.uint8)
    # The newer exporter writes stack traces, with their file paths, into the model.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            network,
            (example,),
            folder / f"{name}.onnx",
            input_names=[input_name],
            output_names=list(output_names),
            dynamic_axes={input_name: {0: "batch", **free_in}, **axes},
            opset_version=17,
            dynamo=False,
        )
