"""An evaluation from end to end: check, run, score."""

import asyncio
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from beckon.aio import DEFAULT_SETTINGS, AsyncClient, EngineName, PathName
from beckon.sources import check_fps
from beckon_backend.contract import Settings
from beckon_backend.errors import InputError
from beckon_backend.pack import DEFAULT_PACK, Pack
from beckon_build.evaluation import scoring
from beckon_build.evaluation.labels import LabelError, check_videos, gesture_named, read_labels
from beckon_build.evaluation.matching import DEFAULT_TOLERANCE_S
from beckon_build.evaluation.replay import Advance, Replayed, gestures_served, replay
from beckon_build.evaluation.results import CurvePoint, Failure, Results


async def evaluate(
    labels: PathName,
    *,
    videos: PathName | None = None,
    server: str | None = None,
    engine: EngineName | None = None,
    pack: PathName | None = None,
    settings: Settings = DEFAULT_SETTINGS,
    sensitivities: Sequence[float] = (),
    tolerance_s: float = DEFAULT_TOLERANCE_S,
    fps: float = 30.0,
    follow: Callable[[Advance], None] = lambda _: None,
) -> Results:
    """Measure a pack on the videos that the CSV file `labels` names.

    Args:
        videos: The folder that the file's paths start from, if not its own.
        server, engine, pack: As for `AsyncClient`, but the default engine is the local one.
        sensitivities: Each gives a point of the curve, and the first gives all else. Without any,
            the one in `settings` is used.
        tolerance_s: How long after a label's end an event may still find it.
        fps: The rate of a folder of frames.
        follow: Told of progress.
    """
    if not 0 <= tolerance_s < math.inf:
        raise InputError(f"the tolerance must be seconds from 0 up, not {tolerance_s}")
    if outside := [value for value in sensitivities if not 0 <= value <= 1]:
        raise InputError(f"a sensitivity must be from 0 to 1, not {outside[0]}")
    check_fps(fps)
    client = AsyncClient(server, engine=engine or (None if server else "local"), pack=pack)
    file, pack_name = Path(labels), DEFAULT_PACK if pack is None else os.fspath(pack)
    if server is None:
        gestures = Pack.open(pack_name).manifest.labels
    else:
        async with client:
            gestures = await gestures_served(client.engine)
    if settings.gestures is not None:
        chosen = [gesture_named(name, gestures) for name in settings.gestures]
        settings = settings.model_copy(update={"gestures": chosen})
    trials = [
        settings.model_copy(update={"sensitivity": value})
        for value in dict.fromkeys(sensitivities or [settings.sensitivity])
    ]
    labelled = read_labels(file, gestures, None if videos is None else Path(videos))
    lengths_s = await asyncio.to_thread(check_videos, file, labelled, fps)
    async with client:
        replayed = await replay(client.engine, labelled, lengths_s, trials, fps, follow)
    return summarise(replayed, trials, gestures, tolerance_s, file, pack_name, server)


def summarise(
    replayed: Sequence[Replayed],
    trials: Sequence[Settings],
    gestures: Sequence[str],
    tolerance_s: float,
    file: Path,
    pack: str = DEFAULT_PACK,
    server: str | None = None,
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
