"""A whole deployment on loopback, with mutual TLS, and a clip whose gestures are known."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from beckon.authority import make_certs
from beckon.demo.figure import REST, Figure, Step
from beckon.events import Event
from beckon.venue.journal import Query, records
from beckon_loadtest import rig, samples

POSES, POSE_EVERY_S = ("peace", "rock"), 2.0
_RAISED_AT_S, _HELD_S = 0.5, 1.2
FIRES_AT_S = 1.15
"""Into each pose's two seconds, give or take a few frames."""


@dataclass
class Site:
    """The proxy knows of all the `servers`, whether or not they are running."""

    folder: Path
    clip: Path
    servers: list[rig.Server]
    proxy: rig.Program
    stack: ExitStack

    def certs(self, name: str) -> Path:
        return self.folder / "certs" / name

    def venue(self, cameras: Sequence[str]) -> dict[str, Any]:
        server = {"address": self.proxy.address, "certs": self.certs("gateway")}
        return {"cameras": dict.fromkeys(cameras, self.clip), "server": server}

    def start_gateway(self, cameras: Sequence[str]) -> rig.Gateway:
        gateway = self.stack.enter_context(rig.Gateway(self.folder, self.venue(cameras)))
        gateway.wait_for_cameras(len(cameras))
        return gateway

    def events(self, camera: str | None = None) -> list[Event]:
        query = Query(camera=[camera] if camera else ())
        return [record.event for record in records(self.folder / "venue.journal", query)]


@contextmanager
def deployed(deploy: Path, options: Sequence[Sequence[str]], running: int) -> Iterator[Site]:
    """A server for each list of options, of which the first so many are started."""
    rig.installed("haproxy")
    with TemporaryDirectory(prefix="beckon-drill-") as scratch, ExitStack() as stack:
        folder = Path(scratch)
        (certs, _), *_ = make_certs(folder / "certs", [], ["gateway", "stranger"], days=1)
        servers = [
            rig.Server(folder / f"server{number}.log", "--instances=1", f"--certs={certs}", *own)
            for number, own in enumerate(options)
        ]
        for server in servers[:running]:
            stack.enter_context(server)
        proxy = stack.enter_context(rig.haproxy(folder, deploy, servers, certs))
        yield Site(folder, _draw(folder), servers, proxy, stack)


def memory_mb(program: rig.Program) -> tuple[float, float]:
    """What its processes have resident, and the size of its files in /dev/shm."""
    resident, shared = 0, dict[str, int]()
    for process in program.family():
        with suppress(psutil.Error, OSError):
            resident += process.memory_info().rss
            regions = (
                own.path for own in process.memory_maps() if own.path.startswith("/dev/shm/")
            )
            shared |= {path: Path(path).stat().st_size for path in regions}
    return resident / 1e6, sum(shared.values()) / 1e6


def _draw(folder: Path) -> Path:
    rest_s = POSE_EVERY_S - _RAISED_AT_S - _HELD_S
    script = [
        step
        for pose in POSES
        for step in (Step(REST, _RAISED_AT_S), Step(pose, _HELD_S), Step(REST, rest_s))
    ]
    return samples.filmed(Figure(script, samples.SIZES["360p"], 56), folder / "poses.mp4")
