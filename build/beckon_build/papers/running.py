"""One run of a recipe, from a data set to a pack and its figures."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from pydantic import JsonValue

from beckon_backend.contract import NO_GESTURE
from beckon_backend.errors import InputError
from beckon_backend.manifest import CLASSIFIER, DETECTOR
from beckon_build.corpora import Corpus
from beckon_build.corpora.labels import is_background
from beckon_build.onnx_files import WEIGHTS_FILE
from beckon_build.papers import figures
from beckon_build.papers.checkpoints import Weights
from beckon_build.papers.crew import Crew
from beckon_build.papers.examples import Examples, Stretch, scaling_of
from beckon_build.papers.material import Material
from beckon_build.papers.model import Model
from beckon_build.papers.packing import Online, write_pack, write_weights
from beckon_build.papers.recipe import Run, Training
from beckon_build.papers.trainer import Trainer, predictions
from beckon_build.papers.transfer import fitted_to, source_for, transfer
from beckon_build.resuming import Checkpoint
from beckon_build.trainer import running_mean


def classes_of(run: Run, corpus: Corpus) -> list[str]:
    """The classifier's. With no detector to say that nothing is happening, it must."""
    wish = run.classifier.learns_none if run.classifier else False
    learns_none = run.detector is None if wish is None else wish
    has_gaps = corpus.layout != "jester" and NO_GESTURE not in corpus.classes
    return [*corpus.classes, *[NO_GESTURE] * (learns_none and has_gaps)]


def fitted(run: Run, sources: Sequence[Weights]) -> Run:
    """With each network in the version that its first weights have."""
    changes = {}
    for role, training in run.trainings.items():
        if weights := source_for(training, sources):
            changes[role] = fitted_to(training, weights)
        elif sources and role == CLASSIFIER:
            given = " and ".join(dict.fromkeys(weights.family for weights in sources))
            raise InputError(f"--init gives a {given}, but the recipe has a {training.backbone}")
    return run.model_copy(update=changes)


def examples_of(
    run: Run, role: str, model: Model, stretches: Sequence[Stretch], classes: list[str], seed: int
) -> Examples:
    if role == DETECTOR:
        targets = [int(stretch.is_gesture) for stretch in stretches]
    else:
        stretches = [stretch for stretch in stretches if stretch.name in classes]
        targets = [classes.index(stretch.name) for stretch in stretches]
    patches = model.selector.patches.boxes if model.selector else ()
    training = run.trainings[role]
    return Examples(
        stretches, targets, training, run.view, run.padding, patches, seed, role == DETECTOR
    )


@dataclass(frozen=True)
class Runner:
    material: Material
    sources: Sequence[Weights]
    crew: Crew
    seed: int
    say: Callable[[str], None]

    def run(self, name: str, run: Run, out: Path) -> figures.Figures | None:
        """Train its networks, test them and write them to `out`. Only the first process answers."""
        with self.crew.first_alone():
            corpus = self.material.corpus(run)
            if run.classifier and run.classifier.patches:
                self.material.find_hands(corpus.for_training, corpus.fps)
                check_boxes(corpus)
            stretches = self.material.stretches(corpus.for_training, run, corpus.fps, True)
            held_out = self.material.stretches(corpus.for_testing, run, corpus.fps, False)
        has_idle = any(not stretch.is_gesture for stretch in stretches)
        if run.detector and not has_idle:
            raise InputError(
                "a detector needs time with no gesture in it, and the labels leave none"
            )
        classes = classes_of(run, corpus) if has_idle else corpus.classes
        models = {
            role: self._trained(name, run, role, stretches, classes) for role in run.trainings
        }
        if not self.crew.is_first:
            return None
        measured = figures.Figures()
        for role, model in models.items():
            examples = examples_of(run, role, model, held_out, classes, self.seed)
            logits = predictions(model, examples, self.crew) if len(examples) else None
            measured |= figures.measure(role, model, examples, logits, classes)
        if run.classifier is None:
            out.mkdir(parents=True, exist_ok=True)
            write_weights(out / WEIGHTS_FILE, models)
            return measured
        lengths = [stretch.stop - stretch.start for stretch in stretches if stretch.is_gesture]
        provenance: dict[str, JsonValue] = {
            "dataset": run.dataset or corpus.layout,
            "run": run.model_dump(mode="json", exclude={"paper"}, exclude_none=True),
            "seed": self.seed,
            "first_weights": [weights.path.name for weights in self.sources],
        }
        online = Online(
            classes,
            list(filter(is_background, classes)),
            corpus.fps,
            statistics.fmean(lengths),
            run.stride,
            run.early,
            run.padding,
            provenance,
        )
        write_pack(out, models, online)
        return measured

    def _trained(
        self, name: str, run: Run, role: str, stretches: list[Stretch], classes: list[str]
    ) -> Model:
        training, title = run.trainings[role], f"{name} {role}".strip()
        training = training.model_copy(
            update={"scaling": training.scaling or scaling_of(stretches)}
        )
        torch.manual_seed(self.seed)
        model = Model(training, run.view, run.modality, 2 if role == DETECTOR else len(classes))
        if weights := source_for(training, self.sources):
            fresh = ", ".join(transfer(weights, model))
            self.say(f"{title}: starts from {weights.path}, but for {fresh}")
        examples = examples_of(run, role, model, stretches, classes, self.seed)
        checkpoint = self._checkpoint(title, run, training, weights, examples)
        trainer = Trainer(model, examples, self.crew, checkpoint)
        for mean in running_mean(trainer.run()):
            self.material.tell(title, trainer.step, trainer.steps, f"loss {mean:.3f}")
        return model

    def _checkpoint(
        self, title: str, run: Run, training: Training, weights: Weights | None, examples: Examples
    ) -> Checkpoint:
        settings = training.model_dump(mode="json")
        settings |= run.model_dump(mode="json", include={"modality", "view", "padding"})
        settings |= {"seed": self.seed, "processes": self.crew.size, "data": examples.digest()}
        settings["init"] = str(weights.path.resolve()) if weights else None
        self.material.work.mkdir(parents=True, exist_ok=True)
        return Checkpoint(self.material.work / f"{title.replace(' ', '.')}.pt", settings)


def check_boxes(corpus: Corpus) -> None:
    if not any(label.box for video in corpus.for_training for label in video.labels):
        raise InputError(
            "a patch selector learns from hand boxes, and there are none: give --boxes FILE.csv "
            "or --boxes detect, or put LD-ConGR's expand_crop_regions.json with its labels"
        )
