"""`beckon train`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer

from beckon.cli.options import require_training
from beckon.cli.output import console, results, telling
from beckon_backend.errors import InputError

if TYPE_CHECKING:
    from beckon_build.papers.recipe import Recipe
    from beckon_build.recipe import Recipe as StreamingRecipe

_MOBILENET, _RESNET = "timm/mobilenetv4_conv_small.e2400_r224_in1k", "timm/resnet18.a1_in1k"
_STREAMING, _WINDOW = "Without a recipe: a streaming pack", "With a recipe: window packs"


def _of(panel: str, text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **settings)


def train(
    data: Annotated[
        Path, typer.Option(envvar="BECKON_DATA", help="A data set's folder, or a CSV of labels.")
    ],
    out: Annotated[Path | None, typer.Option(help="The folder to write the pack to.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same weights.")] = 0,
    threads: Annotated[int, typer.Option(min=1, help="CPU threads for PyTorch.")] = 1,
    recipe: Annotated[
        str | None, _of(_WINDOW, "A shipped recipe or a TOML file. See docs/papers.md.")
    ] = None,
    check: Annotated[
        bool, _of(_WINDOW, "Only count the data and draw a contact sheet.", "--check")
    ] = False,
    init: Annotated[
        list[Path] | None,
        _of(_WINDOW, "First weights. Give one for each backbone.", metavar="CHECKPOINT|PACK"),
    ] = None,
    boxes: Annotated[
        str | None, _of(_WINDOW, "Hand boxes, for a patch selector.", metavar="FILE.csv|detect")
    ] = None,
    only: Annotated[list[str] | None, _of(_WINDOW, "Just this run.", metavar="RUN")] = None,
    changes: Annotated[
        list[str] | None, _of(_WINDOW, "As in classifier.epochs=5.", "--set", metavar="KEY=VALUE")
    ] = None,
    workers: Annotated[int | None, _of(_WINDOW, "Processes that read frames.", min=0)] = None,
    steps: Annotated[
        int | None, _of(_STREAMING, "The classifier's, 15000. Others' are in proportion.", min=1)
    ] = None,
    backbone: Annotated[
        str | None, _of(_STREAMING, "The classifier's first weights: a hub name, a file, or none.")
    ] = None,
    describer_backbone: Annotated[
        str | None, _of(_STREAMING, "The same for the describer, which is a ResNet-18.")
    ] = None,
    teacher: Annotated[
        Path | None, _of(_STREAMING, "A Python with MediaPipe and PyAV, to mark hands and joints.")
    ] = None,
) -> None:
    """Train a pack. If it is interrupted, the same command resumes."""
    require_training("training")
    from beckon_build.corpora import layout_of
    from beckon_build.papers.recipe import read_recipe, shipped_recipes

    is_window = recipe is not None or check or layout_of(data) is not None
    for_window = {"init": init, "boxes": boxes, "only": only, "set": changes, "workers": workers}
    for_streaming = {"steps": steps, "backbone": backbone, "teacher": teacher}
    for_streaming["describer-backbone"] = describer_backbone
    for name, value in (for_streaming if is_window else for_window).items():
        if value is not None:
            raise InputError(
                f"--{name} is for training {'without' if is_window else 'with'} --recipe"
            )
    if is_window and recipe is None and not check:
        raise InputError(
            f"{data}: is labelled video, so name a --recipe: {', '.join(shipped_recipes())}"
        )
    chosen = read_recipe(recipe or "kopuklu", changes or (), only or ()) if is_window else None
    if chosen and check:
        _check(chosen, data, out, boxes, init or [])
    elif out is None:
        raise InputError("give --out, the folder to write the pack to")
    elif chosen:
        from beckon_build.papers.study import table_of, train_recipe

        with _progress() as tell:
            measured = train_recipe(
                chosen,
                data,
                out,
                inits=init or (),
                boxes=boxes,
                seed=seed,
                threads=threads,
                workers=workers,
                tell=tell,
                say=console.print,
            )
        if measured:
            results.print(table_of(chosen, measured))
            console.print(f"Wrote {', '.join(str(out / name) for name in measured)}")
    else:
        from beckon_build.recipe import Recipe as StreamingRecipe

        sources = (
            backbone or _MOBILENET,
            describer_backbone or ("none" if backbone == "none" else _RESNET),
        )
        first, second = (None if own == "none" else own for own in sources)
        streaming = StreamingRecipe(steps or 15_000, seed, threads, first, second, teacher)
        _train_streaming(data, out, streaming)


def _check(
    recipe: "Recipe", data: Path, out: Path | None, boxes: str | None, inits: list[Path]
) -> None:
    from beckon_build.papers.checkpoints import read_networks
    from beckon_build.papers.material import Material
    from beckon_build.papers.preview import counts_table, networks_table, write_contact_sheet
    from beckon_build.papers.running import fitted

    sources = [weights for path in inits for weights in read_networks(path)]
    runs = {name: fitted(run, sources) for name, run in recipe.runs.items()}
    run = max(runs.values(), key=lambda run: any(own.patches for own in run.trainings.values()))
    sheet = Path(f"{out.resolve()}.check.png" if out else "check.png")
    with TemporaryDirectory(prefix="beckon_") as work, _progress() as tell:
        material = Material(data, Path(work), boxes, tell)
        corpus = material.corpus(run)
        for own in runs.values():
            corpus.check_modality(own.modality)
        results.print(counts_table(corpus), networks_table(runs, corpus))
        write_contact_sheet(material, corpus, run, sheet)
    console.print(f"Wrote {sheet}")


def _train_streaming(data: Path, out: Path, recipe: "StreamingRecipe") -> None:
    from beckon_build.recipe import train_pack
    from beckon_build.trainer import running_mean

    with _progress() as tell:

        def follow(name: str, done: int, total: int, losses: Iterator[float]) -> None:
            for step, mean in enumerate(running_mean(losses), done + 1):
                tell(name, step, total, f"loss {mean:.3f}")

        train_pack(data, out, recipe, follow)
    console.print(f"Wrote the pack {out}")


@contextmanager
def _progress() -> Iterator[Callable[[str, int, int, str], None]]:
    with telling(transient=False) as tell:
        yield lambda name, done, total, remark: tell(
            name,
            done,
            total,
            f"step {done} of {total}, {remark}" if remark else f"{done} of {total}",
        )
