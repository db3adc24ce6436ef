"""Köpüklü et al.'s comparisons: the early threshold, weighted against uniform, and the filters.

Each variant is a real camera. They take the same frames in step, so a network runs once for all.
"""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, get_args

import numpy as np

from beckon.sources import Source
from beckon.sources.depth import depth_format
from beckon.sources.footage import checked_setup, raw_codec, raw_packet
from beckon_backend.camera import Camera
from beckon_backend.contract import Gesture, Packet, Request, Settings, Setup
from beckon_backend.driver import Networks, drive
from beckon_backend.manifest import Averaging, Filter
from beckon_backend.pack import Manifest, Pack
from beckon_backend.picture import Floats, Pixels
from beckon_backend.runtime import load_networks
from beckon_backend.window.manifest import WindowManifest
from beckon_backend.window.viewing import Viewer
from beckon_build.corpora.labels import Label
from beckon_build.evaluation import metrics
from beckon_build.evaluation.matching import match
from beckon_build.evaluation.observation import Span
from beckon_build.evaluation.replay import Advance, Replayed
from beckon_build.evaluation.results import Sweep, SweepPoint
from beckon_build.evaluation.truth import Truth

_THRESHOLDS = [tenths / 10 for tenths in range(2, 11)]


class _Variant(NamedTuple):
    filter: Filter
    averaging: Averaging
    early: float

    def of(self, manifest: Manifest) -> Manifest:
        gate = manifest.gate.model_copy(update={"filter": self.filter})
        changes = {"averaging": self.averaging, "early": self.early}
        activation = manifest.activation.model_copy(update=changes)
        return manifest.model_copy(update={"gate": gate, "activation": activation})


async def run_sweep(
    pack: Pack,
    truth: Truth,
    replayed: Sequence[Replayed],
    settings: Settings,
    tolerance_s: float,
    follow: Callable[[Advance], None],
) -> Sweep:
    manifest, networks = pack.manifest, _Shared(load_networks(pack))
    own = _Variant(manifest.gate.filter, manifest.activation.averaging, manifest.activation.early)
    thresholds = [
        own._replace(averaging=averaging, early=early)
        for averaging in get_args(Averaging)
        for early in _THRESHOLDS
    ]
    filters = [own._replace(filter=name) for name in get_args(Filter)]
    runs = {variant: list[tuple[list[Label], list[Gesture]]]() for variant in thresholds + filters}
    lengths_s = [one.observations[0].reached_s for one in replayed]
    wanted = manifest.labels if settings.gestures is None else settings.gestures
    for done, one in enumerate(replayed):
        follow(Advance(done, len(replayed), sum(lengths_s[:done]), sum(lengths_s)))
        manifests, source = [variant.of(manifest) for variant in runs], truth.source(one.video)
        events = await _events(manifests, source, settings, networks)
        labels = [label for label in one.video.labels if label.gesture in wanted]
        for variant, seen in zip(runs, events, strict=True):
            runs[variant].append((labels, seen))
    return Sweep(
        thresholds=[_point(variant, runs[variant], tolerance_s) for variant in thresholds],
        filters=[_point(variant, runs[variant], tolerance_s) for variant in filters],
    )


class _Shared:
    """Answers a call from memory if another camera has just made it."""

    def __init__(self, networks: Networks) -> None:
        self._networks = networks
        self.recent: list[tuple[str, Pixels, Sequence[Floats]]] = []

    def __call__(self, network: str, batch: Pixels) -> Sequence[Floats]:
        for name, asked, outputs in self.recent:
            if name == network and np.array_equal(asked, batch):
                return [output.copy() for output in outputs]
        self.recent.append((network, batch, self._networks(network, batch)))
        return self(network, batch)


async def _events(
    manifests: list[Manifest], source: Source, settings: Settings, networks: _Shared
) -> list[list[Gesture]]:
    cameras, events = list[Camera](), [list[Gesture]() for _ in manifests]

    def send(request: Request) -> None:
        networks.recent.clear()
        for camera, own in zip(cameras, events, strict=True):
            (reply,) = drive([camera.handle(request)], networks)
            if isinstance(reply, Exception):
                raise reply
            own.extend(reply.events)

    for setup, packet in _packets(manifests[0], source, settings):
        cameras = cameras or [Camera(manifest, setup) for manifest in manifests]
        send(Request([packet]))
        await asyncio.sleep(0)  # to hear of an interruption
    send(Request([], end=True))
    return events


def _packets(
    manifest: Manifest, source: Source, settings: Settings
) -> Iterator[tuple[Setup, Packet]]:
    """A window pack's are decoded and shrunk here, once, unless zones need the whole view."""
    footage = source.open()
    setup = footage.setup(source.camera, settings)
    if not isinstance(manifest, WindowManifest) or settings.zones or settings.masks:
        yield from ((setup, packet) for packet in footage.packets if packet.data)
        return
    viewer, small = Viewer(manifest.view, manifest.modality, setup.settings), None
    for frame in footage.frames():
        picture = viewer.see(frame)
        image = picture[..., 0] if manifest.modality == "depth" else picture[..., :3]
        depth = picture[..., 3] if manifest.modality == "rgbd" else None
        small = small or checked_setup(
            camera=source.camera,
            codec=raw_codec(image, "rgb"),
            width=manifest.view.width,
            height=manifest.view.height,
            depth=None if depth is None else depth_format(depth),
            settings=settings.model_copy(update={"rotation": 0, "mirror": False}),
        )
        packet = raw_packet(image, frame.time_s)
        yield small, packet if depth is None else packet._replace(depth=depth.tobytes())


def _point(
    variant: _Variant, videos: list[tuple[list[Label], list[Gesture]]], tolerance_s: float
) -> SweepPoint:
    leads_s, early = [], 0
    for labels, events in videos:
        spans = [Span(own.gesture, own.start_s, own.time_s, own.time_s, 0) for own in events]
        for event, (outcome, index) in zip(events, match(labels, spans, tolerance_s), strict=True):
            if outcome == "right" and index is not None:
                leads_s.append(labels[index].end_s - event.time_s)
                early += event.early
    sequences = [
        ([label.gesture for label in labels], [event.gesture for event in events])
        for labels, events in videos
    ]
    return SweepPoint(
        **variant._asdict(),
        levenshtein_accuracy=metrics.levenshtein_accuracy(sequences),
        earliness_s=metrics.ratio(sum(leads_s), len(leads_s)),
        early_share=metrics.ratio(early, len(leads_s)),
    )
