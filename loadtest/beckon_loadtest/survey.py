"""Times every interface, on inputs of other sizes, codecs and crowds than the benchmark's."""

import asyncio
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import av
import cv2
from anyio.from_thread import start_blocking_portal

from beckon import AsyncClient, Client
from beckon.server.embedded import EmbeddedServer
from beckon.server.repository import Deployment
from beckon.sources import blaming, existing
from beckon.sources.video import open_video
from beckon_backend.errors import ServerError
from beckon_backend.pack import Pack
from beckon_backend.picture import Pixels
from beckon_loadtest import bench, samples
from beckon_loadtest.launching import memory_mb_of

_COPIES = [*((size, "H.264") for size in samples.SIZES), ("720p", "H.265"), ("720p", "JPEG")]
_RAW_FRAMES = 90


class Row(NamedTuple):
    """`figures` are by their units."""

    interface: str
    input: str
    figures: dict[str, float]


def survey(clip: Path) -> Iterator[Row]:
    with blaming(str(clip)):
        open_video(existing(str(clip)))
    with TemporaryDirectory(prefix="beckon_survey_") as scratch:
        copies = [samples.copy_of(clip, Path(scratch), *form) for form in _COPIES]
        crowds = [samples.crowd(Path(scratch), hands) for hands in (0, 1, 4, 8)]
        yield from _commands(copies[1])
        server = EmbeddedServer(Deployment.for_this_machine(Pack.open()))
        with start_blocking_portal() as portal, portal.wrap_async_context_manager(server):
            yield from _live(server, copies[1])
            with Client(server.address) as remote, Client(engine="local") as local:
                timed = partial(_timed, server)
                yield from _files(timed, remote, local, server.address, copies + crowds)
                for video in copies[:4]:
                    yield from _frames(timed, remote, local, server.address, video)


_Timer = Callable[[Callable[[], object], int], dict[str, float]]


def _timed(server: EmbeddedServer, work: Callable[[], object], frames: int) -> dict[str, float]:
    def cpu_s() -> float:
        return time.process_time() + sum(bench.server_cpu_s(server).values())

    before_s, start_s = cpu_s(), time.perf_counter()
    work()
    taken_s = time.perf_counter() - start_s
    return {"CPU-ms": 1000 * (cpu_s() - before_s) / frames, "ms": 1000 * taken_s / frames}


def _commands(video: Path) -> Iterator[Row]:
    """From starting the command, so with its imports and any server of its own."""
    labels = video.with_suffix(".csv")
    labels.write_text(f"video,gesture,start,end\n{video.name},palm,0,1\n")
    for name, *arguments in (
        ("run", video),
        ("run", video, "--engine=local"),
        ("classify", _photo(video)),
        ("evaluate", labels, f"--out={video.with_name('report')}"),
    ):
        command, start_s = [sys.executable, "-m", "beckon", name, *arguments], time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            said = process.stdout and process.stdout.readline()
            figures = {"s to its first line": time.perf_counter() - start_s} if said else {}
            process.communicate()
        if process.returncode:
            raise ServerError(f"`beckon {name}` failed")
        figures["s in all"] = time.perf_counter() - start_s
        yield Row(
            f"beckon {name}", "local" if "--engine=local" in arguments else video.stem, figures
        )


def _live(server: EmbeddedServer, video: Path) -> Iterator[Row]:
    async def watched(cameras: int) -> tuple[bench.Replay, float]:
        replay = asyncio.ensure_future(
            bench.replay(server.address, video, bench.staggered(cameras))
        )
        await asyncio.sleep(samples.FRAMES / samples.FPS)
        memory_mb = memory_mb_of(server.processes())
        return await replay, memory_mb

    for cameras in (1, 4, 8, 12):
        before_s = sum(bench.server_cpu_s(server).values())
        replay, memory_mb = asyncio.run(watched(cameras))
        spent_s = replay.cpu_s + sum(bench.server_cpu_s(server).values()) - before_s
        figures = {
            "CPU-ms": 1000 * spent_s / (replay.frames - replay.shed),
            "shed": replay.shed,
            "MB": memory_mb,
        }
        yield Row("live", f"{cameras} x {video.stem}", figures)


def _files(
    timed: _Timer, remote: Client, local: Client, address: str, videos: list[Path]
) -> Iterator[Row]:
    async def awaited(video: Path) -> None:
        async with AsyncClient(address) as client:
            async for _ in client.events(video):
                pass

    for video in videos:
        decoding_ms = bench.time_peer(dict(bench.Peers().commands(video))[bench.DECODING])
        yield Row(bench.DECODING, video.stem, {"CPU-ms": decoding_ms})
        works: dict[str, Callable[[], object]] = {
            "Client": partial(list, remote.events(video)),
            "AsyncClient": partial(asyncio.run, awaited(video)),
            "local": partial(list, local.events(video)),
            "classify clip": partial(remote.classify, video),
        }
        for interface, work in works.items():
            yield Row(interface, video.stem, timed(work, samples.FRAMES))


def _frames(
    timed: _Timer, remote: Client, local: Client, address: str, video: Path
) -> Iterator[Row]:
    images, size = _images(video, _RAW_FRAMES), video.stem.split()[0]

    def send(client: Client) -> None:
        with client.camera() as camera:
            for index, image in enumerate(images):
                camera.send(image, index / samples.FPS)

    async def send_awaiting() -> None:
        async with AsyncClient(address) as client, client.camera() as camera:
            for index, image in enumerate(images):
                await camera.send(image, index / samples.FPS)

    yield Row("Client", f"{size} raw", timed(partial(send, remote), len(images)))
    yield Row(
        "AsyncClient", f"{size} raw", timed(partial(asyncio.run, send_awaiting()), len(images))
    )
    yield Row("local", f"{size} raw", timed(partial(send, local), len(images)))
    yield Row("classify photo", size, timed(partial(remote.classify, _photo(video)), 1))


def _images(video: Path, count: int) -> list[Pixels]:
    with av.open(str(video)) as container:
        frames = zip(container.decode(video=0), range(count), strict=False)
        return [frame.to_ndarray(format="bgr24") for frame, _ in frames]


def _photo(video: Path) -> Path:
    photo = video.with_suffix(".jpg")
    photo.write_bytes(cv2.imencode(".jpg", _images(video, 36)[-1])[1].tobytes())
    return photo
