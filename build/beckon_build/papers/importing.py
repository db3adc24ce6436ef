"""The authors' checkpoints, as a pack."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from pydantic import JsonValue, ValidationError

from beckon_backend.errors import InputError, describe
from beckon_backend.manifest import CLASSIFIER, DETECTOR
from beckon_backend.window.manifest import View
from beckon_build.corpora.corpus import read_class_names
from beckon_build.corpora.labels import is_background
from beckon_build.papers.backbones import C3D
from beckon_build.papers.checkpoints import Weights, read_checkpoint
from beckon_build.papers.design import AUTHORS_STD_NORM, Design
from beckon_build.papers.model import Model

MODALITY_NAMES = {"rgb": "RGB", "depth": "depth", "rgbd": "RGB-D"}


def imported_model(
    path: Path, view: View, role: str = CLASSIFIER, std_norm: bool = False, **given: object
) -> Model:
    """`given` are the fields of its design that a checkpoint cannot tell."""
    weights = read_checkpoint(path)
    flagged = {"scaling": AUTHORS_STD_NORM} if std_norm else {}
    try:
        design = Design.model_validate(given | weights.traits | flagged)
    except ValidationError as error:
        raise InputError(f"{path}: {describe(error)}") from error
    if role == DETECTOR and weights.classes != 2:
        raise InputError(f"{path}: has {weights.classes} classes, so it is not a detector")
    _check_window(weights, design, view)
    model = Model(design, view, weights.modality, weights.classes)
    own = model.state_dict()
    for key in sorted(own.keys() | weights.tensors.keys()):
        shapes = [
            tuple(both[key].shape) if key in both else None for both in (weights.tensors, own)
        ]
        if shapes[0] != shapes[1] and not key.endswith("num_batches_tracked"):
            found, wanted = (shape or "absent" for shape in shapes)
            name = key.removeprefix("backbone.")
            raise InputError(f"{path}: is not a {design.backbone}: {name} is {found}, not {wanted}")
    model.load_state_dict(weights.tensors, strict=False)
    return model.eval()


def check_alike(classifier: Model, detector: Model) -> None:
    if classifier.modality != detector.modality:
        names = (MODALITY_NAMES[model.modality] for model in (classifier, detector))
        raise InputError("the classifier reads {}, but the detector {}".format(*names))


def class_names(path: Path, count: int, background: Sequence[str]) -> list[str]:
    """The authors' fuller lists end with a class for no gesture, which their classifiers lack."""
    names = read_class_names(path)
    if unknown := set(background) - set(names):
        raise InputError(f"{path}: has no class named {min(unknown)!r}")
    gestures = [name for name in names if not is_background(name) and name not in background]
    if len(names) == count + 1 == len(gestures) + 1:
        return gestures
    if len(names) != count:
        raise InputError(f"{path}: has {len(names)} names, but the classifier has {count} classes")
    if not gestures:
        raise InputError(f"{path}: names no gesture")
    return names


def provenance_of(path: Path) -> JsonValue:
    with path.open("rb") as file:
        return {"file": path.name, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}


def _check_window(weights: Weights, design: Design, view: View) -> None:
    """C3D alone is tied to the length of its window."""
    if weights.family != "c3d":
        return
    flattened, normed = weights.tensors["backbone.fc1.0.weight"].shape[1], design.backbone != "c3d"
    fitting = [
        frames
        for frames in sorted({design.frames, *range(16, 129, 8)})
        if C3D.flattened((frames, view.height, view.width), normed) == flattened
    ]
    if fitting and design.frames not in fitting:
        choices = " or ".join(map(str, fitting))
        raise InputError(f"{weights.path}: this C3D reads {choices} frames; give that as --frames")
