"""How the default pack's networks are trained."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from random import Random
from typing import cast

import numpy as np
from pydantic import JsonValue
from torch import Tensor, nn

from beckon_backend.errors import InputError
from beckon_backend.manifest import (
    CLASSIFIER,
    DESCRIBER,
    DETECTOR,
    FOLLOWER,
    HEAD,
    LOCATOR,
    StreamingManifest,
)
from beckon_backend.pack import MANIFEST_FILE, Pack
from beckon_backend.picture import Floats
from beckon_backend.runtime import load_networks
from beckon_build.arms import read_arms
from beckon_build.dataset import Dataset
from beckon_build.describer import Describer, describer_loss
from beckon_build.detector_examples import DetectorExamples
from beckon_build.export import write_pack
from beckon_build.follower_mining import mine_follower, note_mistakes
from beckon_build.head import MotionHead, head_loss
from beckon_build.joint_marking import hands_of, mark_joints
from beckon_build.marking import mark, marked_clips
from beckon_build.mining import mine, weigh
from beckon_build.networks import (
    Classifier,
    Detector,
    Follower,
    Locator,
    Spotter,
    classifier_loss,
    patch_loss,
)
from beckon_build.pair_examples import FollowerExamples, SpotterExamples
from beckon_build.processor import tuned_processor
from beckon_build.rehearsal import Rehearsal
from beckon_build.scout import Scout, ScoutExamples, imitation_loss
from beckon_build.teaching.surveying import write_reference
from beckon_build.trail_examples import gather_trails
from beckon_build.trainer import Examples, Network, Schedule, Trainer
from beckon_build.window_examples import ClassifierExamples, DescriberExamples, LocatorExamples
from beckon_build.windows import for_classifier

_SPOTTER, _SCOUT = "spotter", "scout"
_SCHEDULES = {
    DETECTOR: (1.5, 24, 0.008),
    CLASSIFIER: (1, 96, 0.004),
    LOCATOR: (0.75, 48, 0.004),
    DESCRIBER: (1.2, 128, 0.005),
    FOLLOWER: (1, 48, 0.005),
    _SPOTTER: (0.6, 24, 0.008),
    _SCOUT: (1.87, 24, 0.006),
    HEAD: (1, 256, 0.01),
}
"""Steps, as a multiple of the classifier's; the batch; and the peak rate."""
_MINE_AT = (0.33, 0.55, 0.75)
"""Fractions of a network's steps at which its mistakes are collected."""
_MINED_BATCHES_PER_STEP = 0.04
_TRAIL_SECONDS_PER_STEP = 10

Follow = Callable[[str, int, int, Iterator[float]], None]
"""Is given a network's name, its steps already done and in all, and the losses to come. Training
advances as it consumes them."""


@dataclass(frozen=True)
class Recipe:
    """The backbones name first weights, and `teacher` a Python with MediaPipe."""

    steps: int
    seed: int = 0
    threads: int = 1
    backbone: str | None = None
    describer_backbone: str | None = None
    teacher: Path | None = None


def train_pack(data: Path, out: Path, recipe: Recipe, follow: Follow) -> None:
    """Train the networks in turn, and write them to `out`.

    Checkpoints go beside it, in `OUT.checkpoints`, and an interrupted run resumes from them.
    """
    with tuned_processor(recipe.threads):
        _train_pack(data, out, recipe, follow)


def _train_pack(data: Path, out: Path, recipe: Recipe, follow: Follow) -> None:
    dataset, arms, out = Dataset.open(data), read_arms(data), out.resolve()
    work = out.with_name(f"{out.name}.checkpoints")
    if (out / MANIFEST_FILE).exists() and not work.exists():
        raise InputError(f"{out}: is already a pack; train into another folder")
    work.mkdir(parents=True, exist_ok=True)
    marks = work / "marks.jsonl"
    if (work / f"{DESCRIBER}.pt").exists() and marks.exists() != bool(recipe.teacher):
        raise InputError(f"{work}: begun {'with' if marks.exists() else 'without'} --teacher")
    if recipe.teacher:
        dataset = _marked(dataset, recipe.teacher, marks)

    run = _Run(recipe, work, follow)
    detector, locator, classifier, describer = _train_for_poses(run, dataset)
    scout, follower = _train_for_motion(run, dataset, detector, locator)
    networks: dict[str, nn.Module] = {
        DETECTOR: scout,
        LOCATOR: locator,
        CLASSIFIER: classifier,
        FOLLOWER: follower,
        DESCRIBER: describer,
    }
    # The head learns from the tracker's own trails, for which it is not yet needed.
    write_pack(work / "tracker", networks | {HEAD: MotionHead()}, {})
    tracker = Pack.open(work / "tracker")
    rehearsal = Rehearsal(
        cast(StreamingManifest, tracker.manifest), load_networks(tracker), dataset
    )
    seconds = _TRAIL_SECONDS_PER_STEP * recipe.steps
    head = run.trainer(HEAD, MotionHead, head_loss)
    run.finish(HEAD, head, gather_trails(Random(recipe.seed), arms, rehearsal, seconds))

    provenance: dict[str, JsonValue] = {
        "steps": recipe.steps,
        "seed": recipe.seed,
        "backbone": recipe.backbone and Path(recipe.backbone).name,
        "describer_backbone": recipe.describer_backbone and Path(recipe.describer_backbone).name,
        "scenes": len(dataset.scenes),
        "crops": len(dataset.crops),
        "footage_frames": len(dataset.footage),
        "marked_frames": sum(map(len, dataset.marked_clips)),
        "marked_hands": len(dataset.joints),
        "arm_tracks": len(arms),
    }
    write_pack(out, networks | {HEAD: head.network}, provenance)
    write_reference(out, dataset, recipe.steps)


def _marked(dataset: Dataset, teacher: Path, marks: Path) -> Dataset:
    hands, saved = hands_of(for_classifier(dataset)), marks.with_name("joints.npy")
    if not marks.exists():
        np.save(saved, mark_joints(teacher, hands))
        mark(teacher, dataset.videos, marks)
    if len(found := np.load(saved)) != len(hands):
        raise InputError(f"{saved.parent}: begun with other photos")
    joints = {hand: own for hand, own in zip(hands, found, strict=True) if np.isfinite(own).all()}
    return replace(dataset, marked_clips=marked_clips(marks), joints=joints)


@dataclass(frozen=True)
class _Run:
    recipe: Recipe
    work: Path
    follow: Follow

    def trainer(
        self, name: str, make: Callable[[], Network], loss: Callable[..., Tensor]
    ) -> Trainer[Network]:
        share, batch, rate = _SCHEDULES[name]
        schedule = Schedule(math.ceil(share * self.recipe.steps), batch, self.recipe.seed, rate)
        return Trainer(make, loss, schedule, self.work / f"{name}.pt")

    def finish(self, name: str, trainer: Trainer[Network], examples: Examples) -> None:
        self.follow(name, trainer.step, trainer.schedule.steps, trainer.run(examples))

    def finish_with_mining(
        self,
        name: str,
        trainer: Trainer[Network],
        examples: Examples,
        find: Callable[[], Floats],
        learn_from: Callable[[Floats], None],
    ) -> None:
        def losses() -> Iterator[float]:
            for index, fraction in enumerate(_MINE_AT):
                yield from trainer.run(examples, round(fraction * trainer.schedule.steps))
                if not (saved := self.work / f"{name}_mistakes_{index}.npy").exists():
                    np.save(saved, find())
                learn_from(np.load(saved))
            yield from trainer.run(examples)

        self.follow(name, trainer.step, trainer.schedule.steps, losses())


def _train_for_poses(
    run: _Run, dataset: Dataset
) -> tuple[Detector, Locator, Classifier, Describer]:
    # These are made first, so that a backbone that cannot be had is known at once.
    detector = run.trainer(DETECTOR, Detector, patch_loss)
    classifier = run.trainer(CLASSIFIER, partial(Classifier, run.recipe.backbone), classifier_loss)
    trunk = run.recipe.describer_backbone
    describer = run.trainer(DESCRIBER, partial(Describer, trunk), describer_loss)
    run.finish(DETECTOR, detector, DetectorExamples(dataset))

    known = for_classifier(dataset)
    looks, scenes = ClassifierExamples(known), known.footage + known.scenes

    def learn_from(rows: Floats) -> None:
        looks.windows.mistakes += weigh(scenes, rows)
        classifier.network.backbone.freeze_first_layers()

    find = partial(mine, scenes, detector.network, classifier.network)
    run.finish_with_mining(CLASSIFIER, classifier, looks, find, learn_from)

    locator = run.trainer(LOCATOR, partial(Locator, classifier.network.backbone), patch_loss)
    zooms = LocatorExamples(known)
    zooms.windows.mistakes = looks.windows.mistakes
    run.finish(LOCATOR, locator, zooms)
    shapes = DescriberExamples(known)
    shapes.windows.mistakes = looks.windows.mistakes
    run.finish(DESCRIBER, describer, shapes)
    return detector.network, locator.network, classifier.network, describer.network


def _train_for_motion(
    run: _Run, dataset: Dataset, detector: Detector, locator: Locator
) -> tuple[Scout, Follower]:
    follower = run.trainer(FOLLOWER, partial(Follower, locator), patch_loss)
    windows, collages = FollowerExamples(dataset), SpotterExamples(dataset)

    def find() -> Floats:
        batches = math.ceil(_MINED_BATCHES_PER_STEP * run.recipe.steps)
        rng = Random(f"{run.recipe.seed}/mining/{follower.step}")
        return mine_follower(windows.pairs, follower.network, rng, batches)

    learn_from = partial(note_mistakes, dataset, windows.pairs.mistakes)
    run.finish_with_mining(FOLLOWER, follower, windows, find, learn_from)
    spotter = run.trainer(_SPOTTER, partial(Spotter, detector), patch_loss)
    collages.pairs.mistakes = windows.pairs.mistakes
    run.finish(_SPOTTER, spotter, collages)
    teacher = spotter.network.eval()
    scout = run.trainer(_SCOUT, partial(Scout, teacher), partial(imitation_loss, teacher))
    run.finish(_SCOUT, scout, ScoutExamples(dataset, DetectorExamples(dataset), collages))
    return scout.network, follower.network
