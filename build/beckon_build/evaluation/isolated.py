"""The papers' offline test: each labelled gesture is cut out and classified alone."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from beckon.engines import Engine
from beckon.sequence import error_of
from beckon.sources.stills import LONGEST_CLIP_S, cut_request, frames_request, whole_request
from beckon_backend.contract import NO_GESTURE, Request, Settings
from beckon_backend.decode import Frame
from beckon_backend.errors import InputError
from beckon_build.corpora.labels import Label, LabelledVideo
from beckon_build.evaluation.observation import ROUNDING_S
from beckon_build.evaluation.replay import Advance
from beckon_build.evaluation.results import Accuracy, Confusion, Failure, ScoredClip
from beckon_build.evaluation.truth import Truth
from beckon_build.sheet import plain_name

_VIDEOS_AT_ONCE = 2


async def classify_all(
    engine: Engine, truth: Truth, settings: Settings, follow: Callable[[Advance], None]
) -> tuple[list[ScoredClip], list[Failure]]:
    """A video that fails is left out whole."""
    turns, done_s = asyncio.Semaphore(_VIDEOS_AT_ONCE), list[float]()
    total_s = sum(filter(None, truth.lengths_s))

    async def run(video: LabelledVideo, length_s: float | None) -> list[ScoredClip] | Failure:
        async with turns:
            try:
                return await _classify(engine, truth, video, length_s, settings)
            except (InputError, OSError) as error:
                return Failure(video=video.name, error=str(error))
            finally:
                done_s.append(length_s or 0)
                follow(Advance(len(done_s), len(truth.videos), sum(done_s), total_s))

    outcomes = await asyncio.gather(*map(run, truth.videos, truth.lengths_s))
    failures = [own for own in outcomes if isinstance(own, Failure)]
    clips = [clip for own in outcomes if isinstance(own, list) for clip in own]
    if not clips:
        cause = (
            f"{failures[0].video}: {failures[0].error}" if failures else "No gesture is labelled"
        )
        raise InputError(f"no clip could be measured. {cause}")
    return clips, failures


def accuracy(clips: Sequence[ScoredClip]) -> Accuracy:
    right = sum(clip.answer == clip.gesture for clip in clips)
    return Accuracy(clips=len(clips), right=right, accuracy=right / len(clips))


def by_group(
    clips: Sequence[ScoredClip], group_of: Callable[[ScoredClip], str]
) -> dict[str, Accuracy]:
    groups = defaultdict[str, list[ScoredClip]](list)
    for clip in clips:
        groups[group_of(clip)].append(clip)
    return {name: accuracy(groups[name]) for name in sorted(groups) if name}


def confusion(clips: Sequence[ScoredClip]) -> Confusion:
    pairs = Counter((clip.gesture, clip.answer) for clip in clips)
    names = sorted({name for pair in pairs for name in pair})
    return Confusion(names=names, counts=[[pairs[row, own] for own in names] for row in names])


async def _classify(
    engine: Engine, truth: Truth, video: LabelledVideo, length_s: float | None, settings: Settings
) -> list[ScoredClip]:
    clips, requests = [], _requests(truth, video, length_s, settings)
    while cut := await asyncio.to_thread(next, requests, None):
        label, reply = cut[0], await engine.classify(cut[1])
        if reply.error:
            raise error_of(reply.error)
        # As in the papers, a clip is known to hold one of the classes.
        scores = {k: own for k, own in (reply.scores or {}).items() if k.casefold() != NO_GESTURE}
        answer = max(scores, key=scores.__getitem__)
        clips.append(
            ScoredClip(
                video=video.name,
                subset=video.subset,
                gesture=label.gesture,
                start_s=label.start_s,
                end_s=label.end_s,
                answer=_spelt(answer, label) if scores[answer] else NO_GESTURE,
                confidence=scores[answer],
            )
        )
    return clips


def _spelt(answer: str, label: Label) -> str:
    """Jester's two classes for no gesture are not among a pack's gestures, nor renamed to match."""
    return label.gesture if plain_name(answer) == plain_name(label.gesture) != "" else answer


def _requests(
    truth: Truth, video: LabelledVideo, length_s: float | None, settings: Settings
) -> Iterator[tuple[Label, Request]]:
    """The video is decoded once, however many labels it has."""
    labels, source = video.labels, truth.source(video)
    if any(min(own.end_s, length_s or own.end_s) - own.start_s > LONGEST_CLIP_S for own in labels):
        raise InputError(f"has a label over {LONGEST_CLIP_S:g} s long, which is no isolated clip")
    if length_s and all(own.start_s == 0 and own.end_s > length_s - ROUNDING_S for own in labels):
        for label in labels:
            yield (
                label,
                whole_request(source, settings) or cut_request(source, settings, truth.pack),
            )
        return
    footage, waiting = source.open(), sorted(labels, reverse=True)
    begun = list[tuple[Label, list[Frame]]]()

    def cut(label: Label, frames: list[Frame]) -> tuple[Label, Request]:
        times_s = [frame.time_s for frame in frames]
        return label, frames_request(footage, frames, times_s, settings, truth.pack)

    for frame in footage.frames():
        time_s = frame.time_s + ROUNDING_S
        while begun and (over := next((own for own in begun if time_s >= own[0].end_s), None)):
            begun.remove(over)
            yield cut(*over)
        while waiting and waiting[-1].start_s <= time_s:
            begun.append((waiting.pop(), []))
        for _, frames in begun:
            frames.append(frame)
        if not waiting and not begun:
            return
    if waiting:
        raise InputError(f"ends before its label on line {waiting[-1].line} starts")
    yield from (cut(*own) for own in begun)
