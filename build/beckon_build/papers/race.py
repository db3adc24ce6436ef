"""Times Köpüklü et al.'s networks through Triton, beside a plain PyTorch loop."""

import os
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from anyio.from_thread import start_blocking_portal
from torch import nn

from beckon import Client
from beckon.server.embedded import EmbeddedServer
from beckon.server.repository import Deployment
from beckon.sources import Source, blaming
from beckon_backend.contract import Settings
from beckon_backend.errors import InputError
from beckon_backend.manifest import CLASSIFIER, DETECTOR
from beckon_backend.pack import Pack
from beckon_backend.picture import Pixels
from beckon_backend.runtime import load_networks
from beckon_backend.window.judging import clip_indices
from beckon_backend.window.manifest import Modality, View
from beckon_backend.window.viewing import Viewer
from beckon_build.engines.building import build_models
from beckon_build.papers.design import Design
from beckon_build.papers.model import Model
from beckon_build.papers.packing import Online, write_pack

_CLASSES = [str(number) for number in range(83)]
ONLINE = Online(_CLASSES, [], fps=30, mean_frames=40)
_LEAST_FRAMES = {"idle": 300, "active": 12}
_LEAST_FRAMES_ON_A_GPU = {"idle": 1000, "active": 300}
_FORCING_LOGIT = 50.0
_LAYOUTS = {"eager": torch.contiguous_format, "eager, channels last": torch.preserve_format}


@dataclass(frozen=True)
class Race:
    """Frames a second at stride 1, by state of the gate and then by system, for each round."""

    modality: Modality
    rates: dict[str, dict[str, list[float]]]
    largest_difference: float


def race(clip: Path, rounds: int, gpu: int | None = None) -> Race:
    """The weights are random, and the detector's last bias holds the gate shut or open.

    Both decode and shrink the same clip, in the same way, and have all the cores.
    """
    if gpu is not None and gpu >= torch.cuda.device_count():
        raise InputError(f"PyTorch sees no GPU {gpu}")
    torch.set_num_threads(os.cpu_count() or 1)
    with blaming(str(clip)):
        source = Source(str(clip), "race")
        modality: Modality = "rgb" if next(source.open().frames()).has_colour else "depth"
        pictures = list(Viewer(View(), modality, Settings()).clip(source.open().frames(), 30))
    models, rates = random_models(modality, pictures), dict[str, dict[str, list[float]]]()
    with TemporaryDirectory(prefix="beckon_") as folder:
        write_pack(plain := Path(folder, "plain"), models, ONLINE)
        difference = _difference(plain, gpu, models, clip, pictures)
        for state, sign in (("idle", -1), ("active", 1)):
            models[DETECTOR].get_parameter("backbone.fc.bias").data[1] = sign * _FORCING_LOGIT
            write_pack(pack := Path(folder, state), models, ONLINE)
            frames = (_LEAST_FRAMES if gpu is None else _LEAST_FRAMES_ON_A_GPU)[state]
            placed = {role: deepcopy(own).to(gpu) for role, own in models.items()}
            rates[state] = {system: [] for system in ("triton", *_LAYOUTS)}
            with _served(pack, gpu) as client:
                for _ in range(rounds):
                    rates[state]["triton"].append(_triton_rate(client, clip, frames))
                    for system, layout in _LAYOUTS.items():
                        rates[state][system].append(_eager_rate(placed, source, frames, layout))
    return Race(modality, rates, difference)


@contextmanager
def _served(folder: Path, gpu: int | None) -> Iterator[Client]:
    pack = Pack.open(folder)
    served: Deployment | Path = Deployment(pack)
    if gpu is not None:
        deployment = Deployment(pack, networks="bls", target="torchscript", gpus=(gpu,))
        deployment.write(served := folder.with_suffix(".models"))
        list(build_models(deployment, served))
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(EmbeddedServer(served)) as server,
        Client(server.address) as client,
    ):
        yield client


def _window(pictures: Sequence[Pixels], first: int, frames: int) -> torch.Tensor:
    indices = np.arange(first, first + frames) % len(pictures)
    return torch.from_numpy(np.stack([pictures[index] for index in indices]))[None]


@torch.no_grad()
def random_models(modality: Modality, pictures: list[Pixels]) -> dict[str, Model]:
    """Their norms are fitted to the clip, or every probability would be 0 or 1."""
    torch.manual_seed(0)
    stem_frames = 3 if modality == "rgb" else 7  # as in the released checkpoints
    designs = {
        DETECTOR: {"backbone": "resnet10", "frames": 8, "shortcut": "A"},
        CLASSIFIER: {"backbone": "resnext101", "frames": 32},
    }
    models = {}
    for role, fields in designs.items():
        design = Design.model_validate(fields | {"stem_frames": stem_frames})
        model = Model(design, View(), modality, 2 if role == DETECTOR else len(_CLASSES))
        for layer in model.modules():
            if isinstance(layer, nn.BatchNorm3d):
                layer.momentum = 1
        starts = (0, len(pictures) // 2)
        model(torch.cat([_window(pictures, first, design.frames) for first in starts]))
        models[role] = model.eval()
    return models


@torch.no_grad()
def _difference(
    pack: Path, gpu: int | None, models: dict[str, Model], clip: Path, pictures: list[Pixels]
) -> float:
    """The classifier answers through Triton. No reply holds the detector's, so it runs here."""
    indices = clip_indices(len(pictures), models[CLASSIFIER].design.span, "loop")
    window = torch.from_numpy(np.stack([pictures[index] for index in indices]))[None]
    with _served(pack, gpu) as client:
        scores = client.classify(clip)
    (detected,) = load_networks(Pack.open(pack), [DETECTOR])(DETECTOR, window[:, :8].numpy())
    served = {CLASSIFIER: np.array([scores[name] for name in _CLASSES]), DETECTOR: detected[0]}
    return max(
        float(
            np.abs(
                model(window[:, : model.design.frames]).classes.softmax(1)[0].numpy() - served[role]
            ).max()
        )
        for role, model in models.items()
    )


def _triton_rate(client: Client, clip: Path, least: int) -> float:
    """It waits for the clip's end, so that no frame is still being worked on afterwards."""
    frames, start_s = 0, time.perf_counter()
    while frames < least:
        for update in client.updates(clip):
            if update.error:
                raise update.error
            frames += update.frames
    return frames / (time.perf_counter() - start_s)


@torch.inference_mode()
def _eager_rate(
    models: dict[str, Model], source: Source, least: int, layout: torch.memory_format
) -> float:
    def run(model: Model, window: torch.Tensor) -> torch.Tensor:
        clips = model.normalised(window.to(model.mean.device)).clone(memory_format=layout)
        logits: torch.Tensor = model.backbone(clips)
        return logits.softmax(1).cpu()

    viewer = Viewer(View(), models[DETECTOR].modality, Settings())
    frames = chain.from_iterable(source.open().frames() for _ in count())
    pictures, start_s = deque[Pixels](maxlen=32), time.perf_counter()
    for frame in islice(frames, least):
        pictures.extend([viewer.see(frame)] * (1 if pictures else 32))
        if run(models[DETECTOR], _window(pictures, 24, 8))[0, 1] > 0.5:
            run(models[CLASSIFIER], _window(pictures, 0, 32))
    return least / (time.perf_counter() - start_s)
