"""A bad client beside a healthy camera, whose events must not change."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain, islice, pairwise, repeat, takewhile
from pathlib import Path
from typing import Any, TypeAlias

import grpc
from tritonclient.grpc import service_pb2_grpc

from beckon.certs import read_certs
from beckon.engines import wire
from beckon.engines.remote import CHANNEL_OPTIONS
from beckon_backend.contract import Packet, Request, Setup
from beckon_loadtest import rig
from beckon_loadtest.drills import Verdict, malformed
from beckon_loadtest.drills.site import FIRES_AT_S, POSE_EVERY_S, POSES, Site, deployed, memory_mb
from beckon_loadtest.reel import Reel

_CLIENTS, _SAME_EVENT_S = 8, 0.15
_BOUNDED_MB = 1000
"""Of growth. Unchecked, a flood passes this within seconds."""
_Stub: TypeAlias = service_pb2_grpc.GRPCInferenceServiceStub


def drill(deploy: Path, requests: int, flood_s: float) -> Iterator[Verdict]:
    """Malformed requests go to the server's own port, and floods through the proxy."""
    with deployed(deploy, [()], running=1) as site:
        site.start_gateway(["healthy"])
        rig.wait_for(site.events, "the first gesture")
        reel = Reel.open(site.clip)
        malform = partial(_send_malformed, reel, requests // _CLIENTS)
        yield _trial(site, f"{requests} malformed requests", site.servers[0].address, malform)
        for name, size, flood in (
            ("small requests, unpaced", 2, _pipeline),
            ("large requests, unpaced", 2048, _pipeline),
            ("large requests, abandoned", 2048, _abandon),
        ):
            work = partial(flood, size, time.monotonic() + flood_s)
            yield _trial(site, f"flood of {name}", site.proxy.address, work)


def _trial(
    site: Site, name: str, address: str, work: Callable[[_Stub, int], Counter[str]]
) -> Verdict:
    server, began = site.servers[0], len(site.events()) - 1
    before_mb = peak_mb = memory_mb(server)[0] + memory_mb(site.proxy)[0]
    credentials = grpc.ssl_channel_credentials(*read_certs(site.certs("stranger")))
    with (
        grpc.secure_channel(address, credentials, CHANNEL_OPTIONS) as channel,
        ThreadPoolExecutor(_CLIENTS) as pool,
    ):
        clients = [pool.submit(work, _Stub(channel), seed) for seed in range(_CLIENTS)]
        while not all(client.done() for client in clients):
            peak_mb = max(peak_mb, memory_mb(server)[0] + memory_mb(site.proxy)[0])
            time.sleep(0.25)
    answers = sum((client.result() for client in clients), Counter[str]())
    ended = len(site.events())
    rig.wait_for(lambda: site.events()[ended:], "the healthy camera")
    events = site.events()[began:]
    numbers = [round((event.time_s - FIRES_AT_S) / POSE_EVERY_S) for event in events]
    changed = sum(later != earlier + 1 for earlier, later in pairwise(numbers)) + sum(
        event.gesture != POSES[number % len(POSES)]
        or abs(event.time_s - number * POSE_EVERY_S - FIRES_AT_S) > _SAME_EVENT_S
        for event, number in zip(events, numbers, strict=True)
    )
    crashes = rig.figures(server.metrics_url, "beckon_server_restarts_total").get("", 1)
    tally = ", ".join(f"{count} {answer}" for answer, count in answers.most_common())
    found = (
        f"{crashes:g} crashes; {peak_mb - before_mb:.0f} MB more at the peak; {changed} of "
        f"{len(events)} events changed; {tally}"
    )
    return Verdict(name, not (crashes or changed) and peak_mb - before_mb < _BOUNDED_MB, found)


def _send_malformed(reel: Reel, count: int, stub: _Stub, seed: int) -> Counter[str]:
    answers = Counter[str]()
    for message in islice(malformed.requests(seed, reel.setup, reel.packets), count):
        try:
            fault = wire.reply_of(stub.ModelInfer(message, timeout=30)).error
            answers[fault.code if fault else "taken"] += 1
        except grpc.RpcError as error:
            is_lost = error.code() is grpc.StatusCode.DEADLINE_EXCEEDED
            answers["unanswered" if is_lost else "refused by Triton"] += 1
    return answers


def _frames(side: int) -> Iterator[Any]:
    sequence, packets = wire.new_sequence_id(), [Packet(bytes(side * side), 0)]
    setup = Setup(camera="flood", codec="gray", width=side, height=side)
    first, later = (wire.sequence_message(sequence, Request(packets, own)) for own in (setup, None))
    return chain([first], repeat(later))


def _pipeline(side: int, end_s: float, stub: _Stub, _: int) -> Counter[str]:
    """It never waits for an answer, and begins again when it is refused."""
    answers = Counter[str]()
    while (left_s := end_s - time.monotonic()) > 0:
        frames = takewhile(lambda _: time.monotonic() < end_s, _frames(side))
        replies = stub.ModelStreamInfer(frames, timeout=left_s)
        with suppress(grpc.RpcError):
            for reply in replies:
                answers["refused" if reply.error_message else "answered"] += 1
                if reply.error_message:
                    replies.cancel()
    return answers


def _abandon(side: int, end_s: float, stub: _Stub, _: int) -> Counter[str]:
    answers = Counter[str]()
    for message in takewhile(lambda _: time.monotonic() < end_s, _frames(side)):
        try:
            stub.ModelInfer(message, timeout=0.3)
            answers["answered"] += 1
        except grpc.RpcError as error:
            answers[
                "abandoned" if error.code() is grpc.StatusCode.DEADLINE_EXCEEDED else "refused"
            ] += 1
    return answers
