"""Writes trained networks out as a pack."""

import io
import warnings
from pathlib import Path

import onnx
import torch
from pydantic import JsonValue
from safetensors.torch import save
from torch import Tensor, nn

from beckon_backend.pack import (
    DETECTOR,
    HEAD,
    MANIFEST_FILE,
    NETWORK_TENSORS,
    Geometry,
    Manifest,
    MotionSettings,
)
from beckon_build.head import STEPS
from beckon_build.labels import BACKGROUND, CLASSES, MOVEMENTS, POSES, WAVE
from beckon_build.networks import EMBEDDING_SIZE
from beckon_build.observing import STEP_HZ
from beckon_build.pair_examples import FOLLOW_IN_HANDS, FOLLOW_PX
from beckon_build.windows import WINDOW_PX, ZOOM

WEIGHTS_FILE = "weights.safetensors"
"""The same weights for PyTorch."""
_ODDS = {WAVE: 0.65}
"""Clicking fingers pass for a small wave. A real wave goes on, and is only a little later."""
_LOOK_IN_HANDS = 1.5
"""A little tighter than in training, since too wide a window costs more than too narrow a one."""


def write_pack(
    folder: Path, networks: dict[str, nn.Module], provenance: dict[str, JsonValue]
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    manifest, together = _manifest(provenance), nn.ModuleDict(networks).eval()
    # Rounded before either file is written, so that the two hold the same network.
    weights = {name: _halved(tensor) for name, tensor in together.state_dict().items()}
    together.load_state_dict(weights)
    (folder / WEIGHTS_FILE).write_bytes(save(weights))
    for name, network in networks.items():
        model = _as_onnx(network, name, manifest.tensor_shapes(name)[0])
        onnx.save(_stored_halved(model), folder / f"{name}.onnx")
    (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2) + "\n", "utf-8")


def _manifest(provenance: dict[str, JsonValue]) -> Manifest:
    label_of = {name: pose for pose, names in POSES.items() for name in names}
    return Manifest(
        format=1,
        kind="streaming",
        labels=[*POSES, *filter(None, MOVEMENTS)],
        classes={name: label_of.get(name) for name in CLASSES},
        background_class=BACKGROUND,
        geometry=Geometry(
            window_px=WINDOW_PX,
            look_in_hands=_LOOK_IN_HANDS,
            zoom_in_hands=ZOOM.in_hands,
            follow_px=FOLLOW_PX,
            follow_in_hands=FOLLOW_IN_HANDS,
            embedding_size=EMBEDDING_SIZE,
        ),
        motion=MotionSettings(
            classes=list(MOVEMENTS), steps=STEPS, step_hz=STEP_HZ, odds=_ODDS, preludes=["palm"]
        ),
        provenance=provenance,
    )


def _halved(tensor: Tensor) -> Tensor:
    return (tensor.half() if tensor.ndim > 1 else tensor).contiguous()


def _as_onnx(network: nn.Module, name: str, shape: list[int]) -> onnx.ModelProto:
    input_name, output_names = NETWORK_TENSORS[name]
    axes = {tensor: {0: "batch"} for tensor in (input_name, *output_names)}
    if name == DETECTOR:
        axes[input_name] |= {1: "height", 2: "width"}
        axes[output_names[0]] |= {2: "rows", 3: "columns"}
    sides = [WINDOW_PX if side < 0 else side for side in shape]
    example = torch.zeros((2, *sides), dtype=torch.float32 if name == HEAD else torch.uint8)
    written = io.BytesIO()
    # The newer exporter writes stack traces, with their file paths, into the model.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            network,
            (example,),
            written,  # type: ignore[arg-type]
            input_names=[input_name],
            output_names=list(output_names),
            dynamic_axes=axes,
            opset_version=17,
            do_constant_folding=False,  # which would fold batch norms in, and undo the rounding
            dynamo=False,
        )
    return onnx.load_from_string(written.getvalue())


def _stored_halved(model: onnx.ModelProto) -> onnx.ModelProto:
    """Weights are stored in 16 bits, with casts that a runtime does once, as it loads them."""
    for stored in model.graph.initializer:
        weights = onnx.numpy_helper.to_array(stored)
        if weights.ndim > 1 and weights.dtype == "float32":
            name, halved = stored.name, weights.astype("float16")
            if (halved == weights).all():
                stored.CopyFrom(onnx.numpy_helper.from_array(halved, f"{name}.half"))
                cast = onnx.helper.make_node(
                    "Cast", [stored.name], [name], to=onnx.TensorProto.FLOAT
                )
                model.graph.node.insert(0, cast)
    return model
