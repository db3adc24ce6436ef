"""A look at the data before any training: counts, and a sheet of what the networks would see."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random
from statistics import fmean

import cv2
import numpy as np
from rich import box
from rich.table import Column, Table

from beckon_backend.manifest import DETECTOR
from beckon_backend.picture import Pixels
from beckon_build.corpora import Corpus
from beckon_build.corpora.labels import LabelledVideo
from beckon_build.papers.examples import Examples
from beckon_build.papers.material import Material
from beckon_build.papers.model import Model
from beckon_build.papers.recipe import Run
from beckon_build.papers.running import check_boxes, classes_of, examples_of

_ROWS, _FRAMES, _TILE_PX, _CAPTION_PX = 12, 8, 128, 20
_GREEN, _WHITE = (96, 214, 64), (255, 255, 255)


def counts_table(corpus: Corpus) -> Table:
    splits = {"train": corpus.for_training, "test": corpus.for_testing}
    labels = [[label for video in own for label in video.labels] for own in splits.values()]
    counts = [Counter(label.gesture for label in own) for own in labels]
    boxed = Counter(label.gesture for label in labels[0] if label.box)
    numbers = (Column(name, justify="right") for name in (*splits, "with a box"))
    table = Table("class", *numbers, box=box.SIMPLE, title=f"{corpus.layout}, {corpus.fps:g} fps")
    for name in corpus.classes:
        table.add_row(name, *(str(own[name]) for own in (*counts, boxed)))
    table.add_section()
    table.add_row("gestures", *(str(own.total()) for own in (*counts, boxed)))
    table.add_row("videos", *(str(len(own)) for own in splits.values()))
    mean_frames = fmean(label.end_s - label.start_s for label in labels[0]) * corpus.fps
    table.caption = f"{mean_frames:.1f} frames a gesture"
    return table


def networks_table(runs: Mapping[str, Run], corpus: Corpus) -> Table:
    numbers = (Column(name, justify="right") for name in ("parameters", "GFLOPs", "paper's"))
    table = Table("network", "backbone", *numbers, box=box.SIMPLE)
    for name, run in runs.items():
        for role, training in run.trainings.items():
            classes = 2 if role == DETECTOR else len(classes_of(run, corpus))
            model, paper = Model(training, run.view, run.modality, classes), run.paper.get("gflops")
            figures = f"{model.parameter_count:,}", f"{model.gflops():.3g}", f"{paper or '-'}"
            table.add_row(f"{name} {role}".strip(), training.backbone, *figures)
    return table


def write_contact_sheet(material: Material, corpus: Corpus, run: Run, path: Path) -> None:
    """A row for each of a few gestures, augmented, with the patch that is labelled as right."""
    videos = _sample(corpus.for_training)
    role, training = list(run.trainings.items())[-1]
    if training.patches:
        material.find_hands(videos, corpus.fps)
        check_boxes(corpus)
    stretches = material.stretches(videos, run, corpus.fps, True)
    Random(0).shuffle(stretches)
    chosen = list({stretch.name: stretch for stretch in stretches}.values())
    chosen = (chosen + [own for own in stretches if own not in chosen])[:_ROWS]
    classes = classes_of(run, corpus)
    model = Model(training, run.view, run.modality, len(classes))
    examples = examples_of(run, role, model, sorted(chosen, key=lambda own: own.name), classes, 0)
    sheet = np.concatenate([_row(examples, index) for index in range(len(examples))])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".png", sheet[..., ::-1])[1].tobytes())


def _sample(videos: Sequence[LabelledVideo]) -> list[LabelledVideo]:
    """Few enough to read quickly, and with many classes."""
    shuffled, seen, chosen = Random(0).sample(videos, len(videos)), set[str](), []
    for video in shuffled:
        if len(seen) < _ROWS and (names := {label.gesture for label in video.labels}) - seen:
            seen |= names
            chosen.append(video)
    return chosen


def _row(examples: Examples, index: int) -> Pixels:
    frames, _, patch_labels = examples[0, index]
    height, width = _TILE_PX, round(_TILE_PX * frames.shape[2] / frames.shape[1])
    tiles = []
    for frame in frames[np.linspace(0, len(frames) - 1, _FRAMES).round().astype(int)]:
        parts = [frame[..., :3], frame[..., 3:]] if frame.shape[2] == 4 else [frame]
        tile = np.concatenate(
            [
                cv2.resize(np.broadcast_to(own, (*own.shape[:2], 3)).copy(), (width, height))
                for own in parts
            ]
        )
        for patch in np.flatnonzero(patch_labels == 1):
            x0, y0, x1, y1 = np.multiply(examples.patches[patch], (width, height) * 2).astype(int)
            cv2.rectangle(tile, (x0, y0), (x1 - 1, y1 - 1), _GREEN)
        tiles.append(np.pad(tile, ((0, 0), (0, 2), (0, 0)), constant_values=72))
    caption = np.full((_CAPTION_PX, _FRAMES * (width + 2), 3), 40, np.uint8)
    stretch = examples.stretches[index]
    place = "/".join(Path(stretch.reel.source.place).parts[-2:])
    text = f"{stretch.name}:  {place}, frames {stretch.start + 1} to {stretch.stop}"
    cv2.putText(caption, text, (4, 14), cv2.FONT_HERSHEY_SIMPLEX, 0.45, _WHITE, 1, cv2.LINE_AA)
    return np.concatenate([caption, np.concatenate(tiles, axis=1)])
