"""`beckon import`."""

from pathlib import Path
from typing import Annotated

import typer

from beckon.cli.options import require_training
from beckon.cli.output import complain, console
from beckon_backend.errors import check_vacant
from beckon_backend.manifest import CLASSIFIER, DETECTOR
from beckon_backend.window.manifest import View

_Frames = Annotated[int, typer.Option(min=1, max=128, help="How many frames it reads.")]


def import_checkpoint(
    checkpoint: Annotated[
        Path, typer.Argument(metavar="CHECKPOINT", help="A classifier, as its authors saved it.")
    ],
    labels: Annotated[Path, typer.Option(help="A classInd list, or one name a line.")],
    out: Annotated[Path, typer.Option(metavar="PACK", help="A new or an empty folder.")],
    frames: _Frames = 32,
    detector: Annotated[Path | None, typer.Option(help="A detector's checkpoint.")] = None,
    detector_frames: _Frames = 8,
    step: Annotated[
        int, typer.Option(min=1, max=16, help="The classifier reads every so many frames.")
    ] = 1,
    fps: Annotated[
        float, typer.Option(min=2, max=240, help="The rate it was trained at. Jester's is 12.")
    ] = 30.0,
    size: Annotated[int, typer.Option(min=32, max=1024, help="The side of its picture.")] = 112,
    mean_frames: Annotated[
        float, typer.Option(min=1, max=400, help="A gesture's mean length. LD-ConGR's is 18.7.")
    ] = 38.4,
    std_norm: Annotated[
        bool, typer.Option("--std-norm", help="It was trained with the authors' --std_norm.")
    ] = False,
    background: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A class that is no gesture, if its name does not say so."
        ),
    ] = None,
) -> None:
    """Turn Köpüklü et al.'s checkpoints into a pack. No pickled code is run."""
    require_training("importing")
    from beckon_build.corpora.labels import is_background
    from beckon_build.papers import importing
    from beckon_build.papers.packing import Online, write_pack

    check_vacant(out)
    view, paths = View(width=size, height=size), {CLASSIFIER: checkpoint}
    classifier = importing.imported_model(
        checkpoint, view, frames=frames, step=step, std_norm=std_norm
    )
    names, models = importing.class_names(labels, classifier.classes, background or ()), {}
    models[CLASSIFIER] = classifier
    if detector:
        paths[DETECTOR] = detector
        models[DETECTOR] = importing.imported_model(
            detector, view, DETECTOR, frames=detector_frames, std_norm=std_norm
        )
        importing.check_alike(classifier, models[DETECTOR])
    idle = [name for name in names if is_background(name) or name in (background or ())]
    provenance = {role: importing.provenance_of(path) for role, path in paths.items()}
    write_pack(out, models, Online(names, idle, fps, mean_frames, provenance=provenance))
    for role, model in models.items():
        modality, design = importing.MODALITY_NAMES[model.modality], model.design
        console.print(
            f"{role}: {design.backbone} on {design.frames} frames of {modality}, "
            f"{model.classes} classes, {model.parameter_count:,} parameters"
        )
    console.print(f"Wrote the pack {out}")
    if not detector and not idle:
        complain(
            "with no --detector and no class for no gesture, this pack sees a gesture in anything: "
            "use it to classify clips, not to run on streams"
        )
