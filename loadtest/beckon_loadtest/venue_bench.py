"""What a venue adds: the delay from a camera to an MQTT subscriber, and the gateway's own cost."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from beckon.server.listener import LOOPBACK
from beckon_backend.errors import InputError
from beckon_loadtest import rig, samples
from beckon_loadtest.actors import Publisher, Subscriber
from beckon_loadtest.survey import Row

_DELAY_CAMERAS, _FORWARDED_CAMERAS, _STREAMS = 6, 50, 5
_STAGGER_S, _WARM_UP_S = 0.311, 10.0


def measure(clip: Path, duration_s: float) -> Iterator[Row]:
    for trial in (_delay, _forwarding):
        with TemporaryDirectory(prefix="beckon_venue_") as scratch, ExitStack() as stack:
            yield trial(clip, duration_s, Path(scratch), stack)


def _delay(clip: Path, duration_s: float, folder: Path, stack: ExitStack) -> Row:
    """Cameras begin once they are being read, so an event's time says which frame decided it."""
    rtsp, broker = (stack.enter_context(own(folder)) for own in (rig.mediamtx, rig.mosquitto))
    subscriber = stack.enter_context(Subscriber(broker.port))
    urls = {f"camera{n}": f"rtsp://{rtsp.address}/camera{n}" for n in range(_DELAY_CAMERAS)}
    cameras = {name: stack.enter_context(Publisher(url, clip)) for name, url in urls.items()}
    outputs = {"broker": {"type": "mqtt", "host": LOOPBACK, "port": broker.port}}
    stack.enter_context(rig.Gateway(folder, {"cameras": urls, "outputs": outputs}))
    rig.wait_for(lambda: rtsp.said().count("is reading from") == len(urls), "the gateway")
    for number, camera in enumerate(cameras.values()):
        camera.play(number * _STAGGER_S)
    time.sleep(duration_s)
    delays_ms = [
        1000 * (heard_s - cameras[event["camera"]].start_s - event["time_s"])
        for event, heard_s in subscriber.events()
    ]
    if not delays_ms:
        raise InputError(f"{clip}: gave no event to time")
    names, shares = ("ms at least", "median", "p95", "worst"), (0, 50, 95, 100)
    found = dict(zip(names, np.percentile(delays_ms, shares).tolist(), strict=True))
    return Row("RTSP to MQTT", f"{len(urls)} cameras", found | {"events": len(delays_ms)})


def _forwarding(clip: Path, duration_s: float, folder: Path, stack: ExitStack) -> Row:
    """A server that fell behind would be sent fewer requests, and flatter the gateway."""
    padded = samples.padded_thumbnail(clip, folder)
    rtsp = stack.enter_context(rig.mediamtx(folder))
    server = stack.enter_context(rig.Server(folder / "server.log", "--max-cameras=128"))
    urls = [f"rtsp://{rtsp.address}/stream{number}" for number in range(_STREAMS)]
    for number, url in enumerate(urls):
        stack.enter_context(Publisher(url, padded)).play(number * _STAGGER_S)
    cameras = {f"camera{n}": urls[n % _STREAMS] for n in range(_FORWARDED_CAMERAS)}
    gateway = stack.enter_context(
        rig.Gateway(folder, {"cameras": cameras, "server": server.address})
    )
    gateway.wait_for_cameras(len(cameras))
    time.sleep(_WARM_UP_S)

    def reading() -> list[float]:
        process, names = gateway.family()[0], ("frames_sent_total", "frames_shed_total")
        counts = [
            sum(gateway.by_camera(own).values()) for own in (*names, "round_trip_seconds_count")
        ]
        return [sum(process.cpu_times()[:2]), process.memory_info().rss / 1e6, *counts]

    before = reading()
    time.sleep(duration_s)
    cpu_s, grown_mb, frames, shed, requests = np.subtract(reading(), before).tolist()
    found = {
        "CPU-ms": 1000 * cpu_s / frames,
        "fps each": frames / duration_s / len(cameras),
        "frames a request": frames / requests,
        "shed": shed,
        "MB": before[1],
        "MB more at the end": grown_mb,
    }
    return Row("gateway", f"{len(cameras)} cameras", found)
