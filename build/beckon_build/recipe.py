"""How the default pack's networks are trained."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from pydantic import JsonValue

from beckon_backend.errors import InputError
from beckon_backend.pack import CLASSIFIER, DETECTOR, MANIFEST_FILE
from beckon_build.classifier_examples import ClassifierExamples, for_classifier
from beckon_build.dataset import Dataset
from beckon_build.detector_examples import DetectorExamples
from beckon_build.export import write_pack
from beckon_build.mining import mine, weigh
from beckon_build.networks import Classifier, Detector, classifier_loss, detector_loss
from beckon_build.trainer import Schedule, Trainer

_DETECTOR_BATCH, _CLASSIFIER_BATCH = 48, 128
_MINE_AT = (0.4, 0.6, 0.78)
"""Fractions of the classifier's steps at which its mistakes are collected."""


@dataclass(frozen=True)
class Recipe:
    """`work` holds the checkpoints, from which an interrupted run resumes."""

    dataset: Dataset
    work: Path
    steps: int
    seed: int

    def detector(self) -> Trainer[Detector]:
        schedule = Schedule(self.steps, _DETECTOR_BATCH, self.seed)
        return Trainer(Detector, detector_loss, schedule, self.work / "detector.pt")

    def classifier(self) -> Trainer[Classifier]:
        schedule = Schedule(self.steps, _CLASSIFIER_BATCH, self.seed)
        return Trainer(Classifier, classifier_loss, schedule, self.work / "classifier.pt")

    def train_detector(self, trainer: Trainer[Detector]) -> Iterator[float]:
        return trainer.run(DetectorExamples(self.dataset), self.steps)

    def train_classifier(
        self, trainer: Trainer[Classifier], detector: Callable[[], Detector]
    ) -> Iterator[float]:
        dataset = for_classifier(self.dataset)
        examples, scenes = ClassifierExamples(dataset), dataset.footage + dataset.scenes
        mistakes = []
        for index, fraction in enumerate(_MINE_AT):
            yield from trainer.run(examples, round(fraction * self.steps))
            saved = self.work / f"mistakes_{index}.npy"
            if not saved.exists():
                np.save(saved, mine(scenes, detector(), trainer.network))
            mistakes += weigh(scenes, np.load(saved))
            examples.mistakes = mistakes
        yield from trainer.run(examples, self.steps)


def train_pack(
    data: Path,
    out: Path,
    steps: int,
    seed: int,
    threads: int,
    follow: Callable[[str, int, Iterator[float]], None],
) -> None:
    """Train both networks and write them to `out`. Checkpoints go beside it, in `OUT.checkpoints`.

    `follow` is given a network's name, the steps already done, and the losses to come. Training
    advances as it consumes them.
    """
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    dataset, out = Dataset.open(data), out.resolve()
    recipe = Recipe(dataset, out.with_name(f"{out.name}.checkpoints"), steps, seed)
    if (out / MANIFEST_FILE).exists() and not recipe.work.exists():
        raise InputError(f"{out}: is already a pack; train into another folder")
    recipe.work.mkdir(parents=True, exist_ok=True)
    detector, classifier = recipe.detector(), recipe.classifier()
    follow(DETECTOR, detector.step, recipe.train_detector(detector))
    follow(
        CLASSIFIER, classifier.step, recipe.train_classifier(classifier, lambda: detector.network)
    )
    provenance: dict[str, JsonValue] = {
        "steps": steps,
        "seed": seed,
        "scenes": len(dataset.scenes),
        "crops": len(dataset.crops),
        "footage_frames": len(dataset.footage),
    }
    write_pack(out, detector.network, classifier.network, provenance)
