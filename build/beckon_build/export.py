"""Writes trained networks out as a pack."""

from pathlib import Path

import onnx
from pydantic import JsonValue
from safetensors.torch import save
from torch import Tensor, nn

from beckon_backend.manifest import Geometry, MotionSettings, StreamingManifest
from beckon_backend.pack import MANIFEST_FILE
from beckon_build.head import STEPS
from beckon_build.labels import BACKGROUND, CLASSES, MOVEMENTS, POSES, WAVE
from beckon_build.networks import EMBEDDING_SIZE
from beckon_build.observing import STEP_HZ
from beckon_build.onnx_files import WEIGHTS_FILE, as_onnx
from beckon_build.pair_examples import FOLLOW_IN_HANDS, FOLLOW_PX
from beckon_build.windows import WINDOW_PX, ZOOM

_ODDS = {WAVE: 0.65}
"""Clicking fingers pass for a small wave. A real one goes on, and is only a little later."""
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
        model = as_onnx(network, manifest.networks[name])
        onnx.save(_stored_halved(model), folder / f"{name}.onnx")
    (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2) + "\n", "utf-8")


def _manifest(provenance: dict[str, JsonValue]) -> StreamingManifest:
    label_of = {name: pose for pose, names in POSES.items() for name in names}
    return StreamingManifest(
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
