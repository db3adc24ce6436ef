"""`beckon train`."""

import importlib.util
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from beckon.cli.output import console, progress_bars
from beckon_backend.errors import InputError

_REPORT_EVERY_STEPS = 500
_IMAGENET_WEIGHTS = "timm/mobilenetv4_conv_small.e2400_r224_in1k"


def train(
    data: Annotated[Path, typer.Option(envvar="BECKON_DATA", help="See docs/training.md.")],
    out: Annotated[Path, typer.Option(help="The folder to write the pack to.")],
    steps: Annotated[
        int, typer.Option(min=1, help="The classifier's steps. The others' are in proportion.")
    ] = 15_000,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same weights.")] = 0,
    threads: Annotated[int, typer.Option(min=1, help="CPU threads for PyTorch.")] = 1,
    backbone: Annotated[
        str,
        typer.Option(help="The classifier's first weights: a hub name, a file, or `none`."),
    ] = _IMAGENET_WEIGHTS,
    teacher: Annotated[
        Path | None,
        typer.Option(help="A Python that has MediaPipe and PyAV, to mark the hands in the videos."),
    ] = None,
) -> None:
    """Train a pack, for poses and moving gestures. If interrupted, the same command resumes."""
    if missing := [
        name
        for name in ("torch", "onnx", "safetensors", "huggingface_hub")
        if not importlib.util.find_spec(name)
    ]:
        raise InputError(f'training needs {missing[0]}: in a clone, run pip install ".[train]"')
    from beckon_build.recipe import Recipe, train_pack

    with progress_bars(transient=False) as progress:

        def follow(name: str, done: int, total: int, losses: Iterator[float]) -> None:
            bar, mean = progress.add_task(name, total=total, completed=done, note=""), None
            for step, loss in enumerate(losses, done + 1):
                mean = loss if mean is None else 0.98 * mean + 0.02 * loss
                note = f"step {step} of {total}, loss {mean:.3f}"
                progress.update(bar, completed=step, note=note)
                if progress.disable and (step % _REPORT_EVERY_STEPS == 0 or step == total):
                    console.print(f"{name}: {note}")

        recipe = Recipe(steps, seed, threads, None if backbone == "none" else backbone, teacher)
        train_pack(data, out, recipe, follow)
    console.print(f"Wrote the pack {out}")
