"""Writes trained networks out as a pack."""

from pathlib import Path

import onnx
from pydantic import JsonValue
from torch import nn

from beckon_backend.manifest import DESCRIBER, Geometry, MotionSettings, StreamingManifest
from beckon_backend.pack import MANIFEST_FILE
from beckon_build.describer import DESCRIPTION_SIZE
from beckon_build.head import STEPS
from beckon_build.labels import BACKGROUND, CLASSES, MOVEMENTS, POSES, WAVE
from beckon_build.observing import STEP_HZ
from beckon_build.onnx_files import as_onnx, store_smaller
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
    manifest = _manifest(provenance)
    for name, network in networks.items():
        write_network(folder, name, network, manifest)
    (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2) + "\n", "utf-8")


def write_network(folder: Path, name: str, network: nn.Module, manifest: StreamingManifest) -> None:
    model = as_onnx(network.eval(), manifest.all_networks[name])
    store_smaller(model, dict(network.named_parameters()), in_bytes=name == DESCRIBER)
    onnx.save(model, folder / f"{name}.onnx")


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
            description_size=DESCRIPTION_SIZE,
        ),
        motion=MotionSettings(
            classes=list(MOVEMENTS), steps=STEPS, step_hz=STEP_HZ, odds=_ODDS, preludes=["palm"]
        ),
        provenance=provenance,
    )
