"""A whole recipe: each run in turn, with its figures kept beside the paper's."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from rich import box
from rich.table import Column, Table

from beckon_backend.errors import InputError, check_vacant
from beckon_build.papers.checkpoints import read_networks
from beckon_build.papers.crew import joined_crew
from beckon_build.papers.figures import Figures
from beckon_build.papers.material import Material, Tell
from beckon_build.papers.recipe import Recipe
from beckon_build.papers.running import Runner, fitted
from beckon_build.processor import tuned_processor

FIGURES_FILE = "figures.json"


def work_folder(out: Path) -> Path:
    return out.resolve().with_name(f"{out.resolve().name}.checkpoints")


def train_recipe(
    recipe: Recipe,
    data: Path,
    out: Path,
    *,
    inits: Sequence[Path] = (),
    boxes: str | None = None,
    seed: int = 0,
    threads: int = 1,
    workers: int | None = None,
    tell: Tell = lambda *_: None,
    say: Callable[[str], None] = lambda _: None,
) -> dict[str, Figures]:
    """Each run goes to `out/NAME`. A finished one is not run again, and a stopped one resumes.

    Under `torchrun`, only the first process has figures to return.
    """
    sources = [weights for path in inits for weights in read_networks(path)]
    runs = {name: fitted(run, sources) for name, run in recipe.runs.items()}
    asked = {
        name: {"run": run.model_dump(mode="json", exclude={"paper"}), "seed": seed}
        | {"inputs": [str(Path(path).resolve()) for path in (data, *inits)], "boxes": boxes}
        for name, run in runs.items()
    }
    work = work_folder(out)
    measured = {name: _finished(out / name, work / f"{name}.json", asked[name]) for name in runs}
    with tuned_processor(threads), joined_crew(workers) as crew:
        if not crew.is_first:
            tell, say = lambda *_: None, lambda _: None
        runner = Runner(Material(data, work, boxes, tell), sources, crew, seed, say)
        for name in [name for name in runs if measured[name] is None]:
            if (figures := runner.run(name, runs[name], out / name)) is not None:
                measured[name] = figures
                _write(out / name / FIGURES_FILE, {"measured": figures, "paper": runs[name].paper})
                _write(work / f"{name}.json", asked[name])
    return {name: own for name, own in measured.items() if own is not None and crew.is_first}


def table_of(recipe: Recipe, measured: dict[str, Figures]) -> Table:
    """Figures for single classes are shown only where the paper has them."""
    numbers = (Column(name, justify="right") for name in ("measured", "paper"))
    table = Table("run", "figure", *numbers, title=recipe.title, box=box.SIMPLE)
    for name, figures in measured.items():
        paper = recipe.runs[name].paper
        keys = [key for key in figures | paper if key in paper or not key.startswith("class ")]
        for key in keys:
            cells = (f"{own[key]:.4g}" if key in own else "-" for own in (figures, paper))
            table.add_row(name if key == keys[0] else "", key, *cells)
    return table


def _finished(out: Path, record: Path, asked: object) -> Figures | None:
    """Its figures, if this very run has been finished there. Anything else there is refused."""
    if not (record.exists() and (out / FIGURES_FILE).exists()):
        check_vacant(out)
        return None
    if json.loads(record.read_text("utf-8")) != asked:
        raise InputError(f"{out}: was trained with other settings; train into another folder")
    figures: Figures = json.loads((out / FIGURES_FILE).read_text("utf-8"))["measured"]
    return figures


def _write(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, indent=1) + "\n", "utf-8")
