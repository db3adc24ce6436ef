"""An evaluation from end to end: check, run, score."""

import asyncio
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from beckon.aio import DEFAULT_SETTINGS, AsyncClient, PathName
from beckon.engines.hosting import EngineName
from beckon.sequence import pack_served
from beckon_backend.contract import PackInfo, Settings
from beckon_backend.errors import InputError
from beckon_backend.pack import DEFAULT_PACK, Pack, info_of
from beckon_build.corpora.labels import LabelError, gesture_named
from beckon_build.evaluation import isolated, scoring
from beckon_build.evaluation.matching import DEFAULT_TOLERANCE_S
from beckon_build.evaluation.replay import Advance, Replayed, replay
from beckon_build.evaluation.results import CurvePoint, Failure, IsolatedResults, Results
from beckon_build.evaluation.sweep import run_sweep
from beckon_build.evaluation.truth import read_truth


async def evaluate(
    labels: PathName,
    *,
    videos: PathName | None = None,
    split: str | None = None,
    subset: str | None = None,
    server: str | None = None,
    certs: PathName | None = None,
    engine: EngineName | None = None,
    pack: PathName | None = None,
    settings: Settings = DEFAULT_SETTINGS,
    sensitivities: Sequence[float] = (),
    tolerance_s: float = DEFAULT_TOLERANCE_S,
    fps: float | None = None,
    sweep: bool = False,
    follow: Callable[[Advance], None] = lambda _: None,
) -> Results:
    """Measure a pack on whole videos. `labels` is a CSV file that names them, or a data set.

    Args:
        videos: The folder that the file's paths start from, if not its own.
        split, subset: Only these videos. The split is otherwise the held-out one, if there is one.
        server, certs, engine, pack: As for `AsyncClient`, but the default engine is the local one.
        sensitivities: Each gives a point of the curve, and the first gives all else. Without any,
            the one in `settings` is used.
        tolerance_s: How long after a label's end an event may still find it.
        fps: The rate of a folder of frames: 30, or the data set's.
        sweep: Also try each early threshold, way of averaging and gate filter, in this process.
        follow: Told of progress.
    """
    if not 0 <= tolerance_s < math.inf:
        raise InputError(f"the tolerance must be seconds from 0 up, not {tolerance_s}")
    if outside := [value for value in sensitivities if not 0 <= value <= 1]:
        raise InputError(f"a sensitivity must be from 0 to 1, not {outside[0]}")
    if sweep and server:
        raise InputError("a sweep changes the pack's settings, so it needs a pack, not a server")
    client, pack_name, served = await _target(server, certs, engine, pack)
    if settings.gestures is not None:
        chosen = [gesture_named(name, served.gestures) for name in settings.gestures]
        settings = settings.model_copy(update={"gestures": chosen})
    trials = [
        settings.model_copy(update={"sensitivity": value})
        for value in dict.fromkeys(sensitivities or [settings.sensitivity])
    ]
    truth = await asyncio.to_thread(read_truth, labels, videos, served, fps, split, subset)
    async with client:
        replayed = await replay(client.engine, truth, trials, follow)
    results = summarise(
        replayed, trials, served.gestures, tolerance_s, truth.place, pack_name, server
    )
    if not sweep:
        return results
    measured = {video.video for video in results.videos}
    whole = [one for one in replayed if one.video.name in measured]
    swept = await run_sweep(Pack.open(pack_name), truth, whole, trials[0], tolerance_s, follow)
    return results.model_copy(update={"sweep": swept})


async def evaluate_isolated(
    labels: PathName,
    *,
    videos: PathName | None = None,
    split: str | None = None,
    subset: str | None = None,
    server: str | None = None,
    certs: PathName | None = None,
    engine: EngineName | None = None,
    pack: PathName | None = None,
    settings: Settings = DEFAULT_SETTINGS,
    fps: float | None = None,
    follow: Callable[[Advance], None] = lambda _: None,
) -> IsolatedResults:
    """Cut out each labelled gesture and `classify` it. The arguments are `evaluate`'s."""
    client, pack_name, served = await _target(server, certs, engine, pack)
    truth = await asyncio.to_thread(read_truth, labels, videos, served, fps, split, subset)
    async with client:
        clips, failures = await isolated.classify_all(client.engine, truth, settings, follow)
    return IsolatedResults(
        labels_file=_printable(str(truth.place)),
        pack=_printable(pack_name) if server is None else None,
        server=server,
        settings=settings,
        overall=isolated.accuracy(clips),
        by_class=isolated.by_group(clips, lambda clip: clip.gesture),
        by_subset=isolated.by_group(clips, lambda clip: clip.subset),
        confusion=isolated.confusion(clips),
        clips=clips,
        failures=failures,
    )


async def _target(
    server: str | None, certs: PathName | None, engine: EngineName | None, pack: PathName | None
) -> tuple[AsyncClient, str, PackInfo]:
    """No engine is started yet, so that a mistake in the labels is told at once."""
    client = AsyncClient(
        server, engine=engine or (None if server else "local"), pack=pack, certs=certs
    )
    name = DEFAULT_PACK if pack is None else os.fspath(pack)
    if server is None:
        return client, name, info_of(Pack.open(name).manifest)
    async with client:
        return client, name, await pack_served(client.engine)


def summarise(
    replayed: Sequence[Replayed],
    trials: Sequence[Settings],
    gestures: Sequence[str],
    tolerance_s: float,
    file: Path,
    pack: str = DEFAULT_PACK,
    server: str | None = None,
    certs: PathName | None = None,
) -> Results:
    """A video that failed is left out of every figure, so that it does not cost the others'."""
    failures, whole = [], []
    for one in replayed:
        if error := one.error or _why_unusable(one, file):
            failures.append(Failure(video=one.video.name, error=error))
        else:
            whole.append(one)
    if not whole:
        raise InputError(f"no video could be measured. {failures[0].video}: {failures[0].error}")
    chosen = trials[0].gestures
    gestures = [gesture for gesture in gestures if chosen is None or gesture in chosen]

    def judged_in(trial: int) -> list[scoring.Judged]:
        return [
            scoring.judge(
                one.video.name,
                [label for label in one.video.labels if label.gesture in gestures],
                one.observations[trial],
                tolerance_s,
            )
            for one in whole
        ]

    judged = judged_in(0)
    curve = [
        CurvePoint(
            **dict(scoring.counts(judged_in(trial) if trial else judged)),
            sensitivity=settings.sensitivity,
        )
        for trial, settings in enumerate(trials)
    ]
    return Results(
        labels_file=_printable(str(file)),
        pack=_printable(pack) if server is None else None,
        server=server,
        settings=trials[0],
        tolerance_s=tolerance_s,
        duration_s=sum(one.video.duration_s for one in judged),
        overall=scoring.scores(judged),
        by_class=scoring.by_class(judged, gestures),
        by_subset={
            subset: scoring.scores(
                [own for own, one in zip(judged, whole, strict=True) if one.video.subset == subset]
            )
            for subset in sorted({one.video.subset for one in whole} - {""})
        },
        by_hand_size=scoring.by_hand_size(judged),
        confusion=scoring.confusion(judged, gestures),
        curve=sorted(curve, key=lambda point: point.sensitivity),
        videos=[one.video for one in judged],
        failures=failures,
    )


def _why_unusable(one: Replayed, file: Path) -> str | None:
    """Some videos declare no length, or that of their sound, so only reading them tells."""
    _, length_s = one.observations[0].frames()
    if not length_s:
        return "has fewer than two frames"
    faults = list(one.video.beyond(length_s))
    return _printable(str(LabelError(file, faults))) if faults else None


def _printable(path: str) -> str:
    """A file's name need not be valid Unicode, but JSON must."""
    return path.encode(errors="replace").decode()
