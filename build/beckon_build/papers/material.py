"""Gathers what a run learns from: the data set, its hands' boxes, and its frames."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from beckon.sources import blaming
from beckon_backend.errors import InputError
from beckon_backend.geometry import Box
from beckon_build.corpora import Corpus, read_corpus
from beckon_build.corpora.boxes import add_boxes, detect_boxes
from beckon_build.corpora.labels import LabelledVideo
from beckon_build.papers import depth_study
from beckon_build.papers.examples import Stretch, stretches_of
from beckon_build.papers.recipe import Run
from beckon_build.papers.reels import Reel, frame_size

DETECT = "detect"
Tell = Callable[[str, int, int, str], None]
"""Of progress: what is being done, how much of it is done, of how much, and a note."""


@dataclass(frozen=True)
class Material:
    """`work` is a folder for what is made on the way. `boxes` is a CSV file, or `DETECT`."""

    data: Path
    work: Path
    boxes: str | None
    tell: Tell

    def corpus(self, run: Run) -> Corpus:
        data, root = self.data, self._root
        if run.dataset in (depth_study.FAR, depth_study.JOINED):
            data = depth_study.prepare(run.dataset, data, root := self.work / run.dataset)
        corpus = read_corpus(data, run.fps)
        if run.dataset == depth_study.FAR:
            add_boxes(root / depth_study.BOXES_FILE, corpus.videos, root)
        elif data == self.data and run.dataset not in (None, corpus.layout):
            raise InputError(f"{data}: is {corpus.layout}, but the recipe is for {run.dataset}")
        corpus.check_modality(run.modality)
        if self.boxes not in (None, DETECT):
            add_boxes(Path(self.boxes), corpus.videos, root)
        if not any(video.labels for video in corpus.for_training):
            raise InputError(f"{data}: has no gesture to train on")
        return corpus

    def find_hands(self, videos: Sequence[LabelledVideo], fps: float) -> None:
        """If that was asked for. What is found is kept, to be read or mended."""
        if self.boxes != DETECT:
            return
        file = self.work / "model-labelled-boxes.csv"
        if not file.exists():
            self.work.mkdir(parents=True, exist_ok=True)
            detect_boxes(
                videos, fps, file, lambda n: self.tell("Finding hands", n, len(videos), "")
            )
        add_boxes(file, videos, self._root)

    def stretches(
        self, videos: Sequence[LabelledVideo], run: Run, fps: float, is_augmented: bool
    ) -> list[Stretch]:
        """Frames to augment keep the detail that the tightest crop needs."""
        scales = (scale for own in run.trainings.values() for scale in own.augment.scales)
        zoom, caches = 1 / min(scales) if is_augmented else None, self.work / "frames"

        def read(video: LabelledVideo) -> list[Stretch]:
            with blaming(video.name):
                source = video.source(run.modality, fps)
            reel = Reel.open(source, run.view, run.modality, caches, zoom)
            for line, cause in video.beyond(reel.length / fps):
                raise InputError(f"{self.data}: the label on line {line} {cause}")
            own = list(stretches_of(video, reel))
            if source.place == str(video.path) or not any(stretch.box for stretch in own):
                return own
            # Boxes are in the colour frame's pixels, and depth may have others.
            width, height = frame_size(video.source("rgb", fps))
            pixel = Box(0, 0, reel.size[0] / width, reel.size[1] / height)
            return [one._replace(box=one.box and one.box.within(pixel)) for one in own]

        stretches, pool = [], ThreadPoolExecutor(os.cpu_count())
        try:
            for done, own in enumerate(pool.map(read, videos), 1):
                stretches += own
                self.tell("Reading videos", done, len(videos), "")
        finally:
            pool.shutdown(cancel_futures=True)
        return stretches

    @property
    def _root(self) -> Path:
        return self.data if self.data.is_dir() else self.data.parent
