"""Tries each camera and output of a venue, and sends an output an event to order."""

import asyncio
import statistics
import time
import uuid
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from beckon.aio import AsyncClient
from beckon.events import Event
from beckon.sequence import pack_served
from beckon.sources import Source
from beckon.venue.outputs import Output, cause_of
from beckon.venue.outputs.courier import output_for
from beckon.venue.outputs.entries import Lines, OutputEntry
from beckon.venue.outputs.lines import LinesOutput
from beckon.venue.reading import VenueFile
from beckon.venue.schema import Server, Venue
from beckon.venue.values import one_of
from beckon_backend.contract import Settings
from beckon_backend.decode import Decoder
from beckon_backend.errors import BeckonError, InputError
from beckon_backend.geometry import Box

_SAMPLE_S, _KEYFRAME_WITHIN_S = 2.5, 12.0
_LEAST_FPS, _AT_ONCE = 10, 32


class Finding(NamedTuple):
    kind: str
    name: str
    place: str
    is_working: bool
    detail: str


async def check(file: Path, venue: Venue, journal: Path) -> list[Finding]:
    with ThreadPoolExecutor(_AT_ONCE, "beckon-check") as pool:

        def trying(
            kind: str, name: str, place: str, trial: Callable[[], str]
        ) -> Awaitable[Finding]:
            return asyncio.wrap_future(pool.submit(_finding, kind, name, place, trial))

        sources = [entry.source(name) for name, entry in venue.cameras.items()]
        outputs = {name: output_for(entry) for name, entry in venue.outputs.items()}
        writable = LinesOutput(Lines.model_construct(path=journal)).check
        return await asyncio.gather(
            *(trying("camera", own.camera, own.place, _camera_trial(own)) for own in sources),
            *(trying("output", n, own.shown, _output_trial(own)) for n, own in outputs.items()),
            trying("journal", "", str(journal), writable),
            _check_server(file, venue.server),
        )


def fire(
    venue: Venue,
    gestures: Sequence[str],
    outputs: Sequence[str],
    gesture: str | None,
    camera: str | None,
    zone: str | None,
) -> list[Finding]:
    """Each is sent an event that it would take, but for what is named. None is journalled."""
    try:
        entries = {
            (own := one_of(name, venue.outputs, "output")): venue.outputs[own] for name in outputs
        }
        events = [_example(venue, gestures, own, gesture, camera, zone) for own in entries.values()]
    except ValueError as error:
        raise InputError(str(error)) from None
    return [_fire(*named, event) for named, event in zip(entries.items(), events, strict=True)]


def _example(
    venue: Venue,
    gestures: Sequence[str],
    entry: OutputEntry,
    gesture: str | None,
    camera: str | None,
    zone: str | None,
) -> Event:
    zones = [zone for own in venue.cameras.values() for zone in own.zones]
    zone = zone or next(iter(entry.zones or ()), None)
    zone = one_of(zone, zones, "zone") if zone else None
    having = [name for name, own in venue.cameras.items() if zone is None or zone in own.zones]
    camera = one_of(camera or (entry.cameras or having)[0], venue.cameras, "camera")
    gesture = gesture or (entry.gestures or gestures)[0]
    return Event(
        gesture=gesture if venue.server.address else one_of(gesture, gestures, "gesture"),
        confidence=1,
        start_s=0,
        time_s=0,
        box=Box(0.0, 0.0, 64.0, 64.0),
        track=0,
        early=True,
        zone=zone or next(iter(venue.cameras[camera].zones), None),
        id=f"test-{uuid.uuid4()}",
        camera=camera,
        at=datetime.now(UTC),
    )


def _fire(name: str, entry: OutputEntry, event: Event) -> Finding:
    output = output_for(entry)

    def trial() -> str:
        with closing(output):
            output.tend()
            output.send(event)
        caution = "" if entry.wants(event) else ", which its filter would have stopped"
        return f"sent {event.gesture} from {event.camera}{caution}"

    return _finding("output", name, output.shown, trial)


def _finding(kind: str, name: str, place: str, trial: Callable[[], str]) -> Finding:
    try:
        return Finding(kind, name, place, True, trial())
    except (BeckonError, OSError, ValueError) as error:
        return Finding(kind, name, place, False, cause_of(error))


def _output_trial(output: Output) -> Callable[[], str]:
    def trial() -> str:
        with closing(output):
            return output.check()

    return trial


def _camera_trial(source: Source) -> Callable[[], str]:
    def trial() -> str:
        footage, start_s = source.open(), time.monotonic()
        decoder = Decoder(footage.setup(source.camera, Settings()))
        times_us, size = list[int](), None
        with closing(footage.packets) as packets:
            for packet in packets:
                times_us.append(packet.time_us)
                if size is None and packet.data and (frames := decoder.decode(packet)):
                    size = frames[0].size
                if time.monotonic() - start_s > (_SAMPLE_S if size else _KEYFRAME_WITHIN_S):
                    break
        if size is None:
            raise InputError(f"no picture in {_KEYFRAME_WITHIN_S:g} s: {decoder.trouble}")
        steps_us = [later - earlier for earlier, later in pairwise(sorted(times_us))]
        fps = 1e6 / max(statistics.median(steps_us or [1e6]), 1)
        caution = f"; moving gestures need {_LEAST_FPS}" * (round(fps) < _LEAST_FPS)
        return f"{footage.codec}, {size[0]}x{size[1]}, {fps:.0f} frames a second{caution}"

    return trial


async def _check_server(file: Path, server: Server) -> Finding:
    """Only now can a running server's gestures be compared with the file's."""
    place = server.address or "embedded"
    try:
        async with AsyncClient(server.address, pack=server.pack, certs=server.certs) as client:
            pack = await pack_served(client.engine)
        VenueFile(file).venue(pack.gestures)
    except BeckonError as error:
        return Finding("server", "", place, False, str(error))
    return Finding("server", "", place, True, f"knows {len(pack.gestures)} gestures")
