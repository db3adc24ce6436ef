"""Writes networks out as a window pack, and reads them back."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import onnx
from pydantic import JsonValue
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from beckon_backend.errors import InputError, filling
from beckon_backend.manifest import CLASSIFIER, DETECTOR, ActivationSettings, GateSettings
from beckon_backend.pack import MANIFEST_FILE
from beckon_backend.window.manifest import SELECTOR, Padding, WindowManifest
from beckon_build.onnx_files import WEIGHTS_FILE, as_onnx
from beckon_build.papers.design import Design
from beckon_build.papers.model import Model

_QUEUE_STEPS, _MISSES, _SLOPE_PER_STEP, _LATE = 4, 2, 0.2, 0.15
_CHANGE_S, _UNDECIDED_S, _LONGEST_S = 0.5, 4.0, 60.0


@dataclass(frozen=True)
class Online:
    """What turns networks into a live system. `mean_frames` is a gesture's mean length."""

    classes: Sequence[str]
    background: Sequence[str]
    fps: float
    mean_frames: float
    stride: int = 1
    early: float = 0.6
    padding: Padding = "loop"
    provenance: dict[str, JsonValue] = field(default_factory=dict)


def write_pack(folder: Path, models: Mapping[str, Model], online: Online) -> WindowManifest:
    """`models` has a classifier, and may have a detector. A pack is never left half made."""
    manifest = _manifest(models[CLASSIFIER], models.get(DETECTOR), online)
    with filling(folder) as partial:
        write_weights(partial / WEIGHTS_FILE, models)
        for name, network in _served(models).items():
            onnx.save(as_onnx(network, manifest.networks[name]), partial / f"{name}.onnx")
        (partial / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2) + "\n", "utf-8")
    return manifest


def write_weights(path: Path, models: Mapping[str, Model]) -> None:
    """Each network's design goes in the file's header, so that the file stands alone."""
    tensors = nn.ModuleDict(dict(models)).cpu().eval().state_dict()
    designs = {
        name: model.design.model_dump(include=set(Design.model_fields))
        for name, model in models.items()
    }
    header = {"format": "1", "designs": json.dumps(designs)}
    path.write_bytes(save({name: own.contiguous() for name, own in tensors.items()}, header))


def read_weights(path: Path) -> dict[str, tuple[Design, dict[str, Tensor]]]:
    try:
        with safe_open(path, "pt") as file:
            designs = json.loads((file.metadata() or {})["designs"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError) as error:
        raise InputError(f"{path}: not the weights of a window pack") from error
    return {
        role: (
            Design.model_validate(design),
            {k.removeprefix(f"{role}."): own for k, own in tensors.items() if k.startswith(role)},
        )
        for role, design in designs.items()
    }


def read_networks(path: Path, manifest: WindowManifest) -> dict[str, nn.Module]:
    """The modules that a pack's ONNX files were made from."""
    models = {}
    for role, (design, tensors) in read_weights(path).items():
        classes = 2 if role == DETECTOR else len(manifest.classes)
        models[role] = Model(design, manifest.view, manifest.modality, classes)
        models[role].load_state_dict(tensors)
    return _served(models)


def _manifest(classifier: Model, detector: Model | None, online: Online) -> WindowManifest:
    """Köpüklü et al.'s settings, from steps to seconds."""
    step_s = online.stride / online.fps
    return WindowManifest(
        format=1,
        kind="window",
        modality=classifier.modality,
        classes=list(online.classes),
        background=list(online.background),
        fps=online.fps,
        view=classifier.view,
        classifier=classifier.design.span,
        detector=detector.design.span if detector else None,
        patches=classifier.selector.patches if classifier.selector else None,
        stride=online.stride,
        padding=online.padding,
        gate=GateSettings(
            queue_s=min(_QUEUE_STEPS * step_s, _LONGEST_S),
            opens_at=0.5,
            closes_below=0.5,
            patience_s=(_MISSES - 1) * step_s,
        ),
        activation=ActivationSettings(
            midpoint_s=min(online.mean_frames // (4 * online.stride) * step_s, _LONGEST_S),
            steepness_per_s=_SLOPE_PER_STEP / step_s,
            early=online.early,
            late=_LATE,
            # With no detector to mark a gesture's end, the class must.
            change_s=None if detector else _CHANGE_S,
            undecided_s=None if detector or online.early == 1 else _UNDECIDED_S,
        ),
        provenance=online.provenance,
    )


class _Part(nn.Module):
    def __init__(self, model: Model, run: Callable[[Tensor], Tensor | tuple[Tensor, ...]]) -> None:
        super().__init__()
        self.model, self._run = model, run
        self.eval()

    def forward(self, tensor: Tensor) -> Tensor | tuple[Tensor, ...]:
        return self._run(tensor)


def _served(models: Mapping[str, Model]) -> dict[str, nn.Module]:
    """A patch network is cut in two, since the argmax between the halves is the server's."""

    def whole(model: Model) -> nn.Module:
        return _Part(model, lambda frames: model(frames).classes.softmax(1))

    parts, classifier = {name: whole(own) for name, own in models.items()}, models[CLASSIFIER]
    if selector := classifier.selector:

        def select(frames: Tensor) -> tuple[Tensor, Tensor]:
            features = classifier.features(frames)
            return selector(features), features

        parts[SELECTOR] = _Part(classifier, select)
        parts[CLASSIFIER] = _Part(classifier, lambda own: classifier.classify(own).softmax(1))
    return parts
