"""How the default pack's networks are trained."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from pydantic import JsonValue

from beckon_backend.errors import InputError
from beckon_backend.pack import CLASSIFIER, DETECTOR, LOCATOR, MANIFEST_FILE
from beckon_build.dataset import Dataset
from beckon_build.detector_examples import DetectorExamples
from beckon_build.export import write_pack
from beckon_build.mining import mine, weigh
from beckon_build.networks import Classifier, Detector, Locator, classifier_loss, patch_loss
from beckon_build.trainer import Schedule, Trainer
from beckon_build.window_examples import ClassifierExamples, LocatorExamples
from beckon_build.windows import for_classifier

_MINE_AT = (0.33, 0.55, 0.75)
"""Fractions of the classifier's steps at which its mistakes are collected."""

Follow = Callable[[str, int, int, Iterator[float]], None]
"""Is given a network's name, its steps already done and in all, and the losses to come. Training
advances as it consumes them."""


def train_pack(
    data: Path, out: Path, steps: int, seed: int, threads: int, backbone: str | None, follow: Follow
) -> None:
    """Train the three networks in turn, and write them to `out`.

    Checkpoints go beside it, in `OUT.checkpoints`, and an interrupted run resumes from them.
    """
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    dataset, out = Dataset.open(data), out.resolve()
    work = out.with_name(f"{out.name}.checkpoints")
    if (out / MANIFEST_FILE).exists() and not work.exists():
        raise InputError(f"{out}: is already a pack; train into another folder")
    work.mkdir(parents=True, exist_ok=True)

    # Both are made first, so that a backbone that cannot be had is known at once.
    schedule = Schedule(math.ceil(1.5 * steps), batch=24, seed=seed, peak_rate=0.008)
    detector = Trainer(Detector, patch_loss, schedule, work / f"{DETECTOR}.pt")
    schedule = Schedule(steps, batch=96, seed=seed, peak_rate=0.004)
    make_classifier = partial(Classifier, backbone)
    classifier = Trainer(make_classifier, classifier_loss, schedule, work / f"{CLASSIFIER}.pt")

    follow(
        DETECTOR, detector.step, detector.schedule.steps, detector.run(DetectorExamples(dataset))
    )
    looks = ClassifierExamples(for_classifier(dataset))
    losses = _train_with_mining(classifier, looks, detector.network, work)
    follow(CLASSIFIER, classifier.step, steps, losses)

    schedule = Schedule(math.ceil(0.75 * steps), batch=48, seed=seed, peak_rate=0.004)
    make_locator = partial(Locator, classifier.network.backbone)
    locator = Trainer(make_locator, patch_loss, schedule, work / f"{LOCATOR}.pt")
    zooms = LocatorExamples(for_classifier(dataset))
    zooms.windows.mistakes = looks.windows.mistakes
    follow(LOCATOR, locator.step, locator.schedule.steps, locator.run(zooms))

    provenance: dict[str, JsonValue] = {
        "steps": steps,
        "seed": seed,
        "backbone": Path(backbone).name if backbone else None,
        "scenes": len(dataset.scenes),
        "crops": len(dataset.crops),
        "footage_frames": len(dataset.footage),
    }
    write_pack(out, detector.network, locator.network, classifier.network, provenance)


def _train_with_mining(
    trainer: Trainer[Classifier], examples: ClassifierExamples, detector: Detector, work: Path
) -> Iterator[float]:
    windows = examples.windows
    scenes = windows.sampler.dataset.footage + windows.sampler.dataset.scenes
    for index, fraction in enumerate(_MINE_AT):
        yield from trainer.run(examples, round(fraction * trainer.schedule.steps))
        saved = work / f"mistakes_{index}.npy"
        if not saved.exists():
            np.save(saved, mine(scenes, detector, trainer.network))
        windows.mistakes = [*windows.mistakes, *weigh(scenes, np.load(saved))]
        trainer.network.backbone.freeze_first_layers()
    yield from trainer.run(examples)
