"""Real programs on loopback and free ports, for benchmarks, drills and tests."""

import getpass
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from beckon.server.listener import LOOPBACK, Listener
from beckon_backend.errors import InputError, ServerError

BECKON = (sys.executable, "-m", "beckon")
_INSTALLS = {
    "mediamtx": "micromamba install -c conda-forge mediamtx",
    "helm": "micromamba install -c conda-forge kubernetes-helm",
    "docker-compose": "micromamba install -c conda-forge docker-compose",
    "promtool": "apt install prometheus",
    "mosquitto_passwd": "apt install mosquitto",
}


def installed(name: str) -> str:
    """Where a program is."""
    if path := shutil.which(name) or shutil.which(name, path="/usr/sbin"):
        return path
    raise InputError(f"this needs {name}: {_INSTALLS.get(name, f'apt install {name}')}")


def free_port() -> int:
    return Listener().claimed().port


def wait_for(condition: Callable[[], object], what: str = "it", timeout_s: float = 60) -> None:
    give_up_s = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > give_up_s:
            raise ServerError(f"waited {timeout_s:g} s in vain for {what}")
        time.sleep(0.05)


def fetch(url: str, **options: Any) -> httpx.Response:
    """Status 0 stands for no answer."""
    try:
        # Nothing here is TLS, and loading the authorities would take longer than the request.
        return httpx.get(url, trust_env=False, verify=False, **options)
    except httpx.TransportError:
        return httpx.Response(0)


def figures(url: str, name: str, by: str = "", **labels: str) -> dict[str, float]:
    """A metric's samples that have those labels, summed by another."""
    sums = defaultdict[str, float](float)
    lines = (line for line in fetch(url).text.splitlines(keepends=True) if line.startswith(name))
    for family in text_string_to_metric_families("".join(lines)):
        for sample in family.samples:
            if sample.name == name and labels.items() <= sample.labels.items():
                sums[sample.labels.get(by, "")] += sample.value
    return dict(sums)


class Program:
    """It runs within a `with` statement, from when its port opens, and can be started again."""

    def __init__(
        self, command: Sequence[object], port: int, log: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.command, self.port, self.log = list(map(str, command)), port, log
        self.address, self._env = f"{LOOPBACK}:{port}", {**os.environ, **(env or {})}

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdout=log, stderr=log, cwd=self.log.parent, env=self._env
            )
        try:
            wait_for(lambda: self.process.poll() is not None or self._is_up(), self.log.stem)
            if self.process.poll() is not None:
                raise ServerError(f"{self.log.stem} did not start: {self.said()[-500:]}")
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(20)
        self.kill()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def family(self) -> list[psutil.Process]:
        own = psutil.Process(self.process.pid)
        return [own, *own.children(recursive=True)]

    def said(self) -> str:
        return self.log.read_text("utf-8", "replace")

    def _is_up(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, self.port)) == 0


class Server(Program):
    """`beckon serve`."""

    def __init__(self, log: Path, *options: object, env: Mapping[str, str] | None = None) -> None:
        port, self.status_port = free_port(), free_port()
        ports = f"--grpc-port={port}", f"--metrics-port={self.status_port}"
        super().__init__([*BECKON, "serve", *ports, *options], port, log, env)
        self.status_url = f"http://{LOOPBACK}:{self.status_port}"
        self.metrics_url = f"{self.status_url}/metrics"

    def stubs(self) -> list[psutil.Process]:
        """Those of the `stream` stage."""
        return [own for own in self.family() if "/stream/" in " ".join(own.cmdline())]

    def _is_up(self) -> bool:
        return fetch(f"{self.status_url}/ready").is_success


class Gateway(Program):
    """`beckon watch`, on a venue file that `write` keeps in its folder."""

    def __init__(
        self, folder: Path, venue: Mapping[str, Any], env: Mapping[str, str] | None = None
    ) -> None:
        self.file, self._page_port, port = folder / "venue.yaml", free_port(), free_port()
        self.write(venue)
        command = [*BECKON, "watch", self.file, f"--metrics={port}"]
        super().__init__(command, port, folder / "gateway.log", env)
        self.page_url = f"http://{LOOPBACK}:{self._page_port}"
        self.metrics_url = f"http://{self.address}/metrics"

    def write(self, venue: Mapping[str, Any]) -> None:
        page = {"port": self._page_port, **venue.get("page", {})}
        self.file.write_text(json.dumps({**venue, "page": page}, indent=1, default=str), "utf-8")

    def by_camera(self, name: str, **labels: str) -> dict[str, float]:
        return figures(self.metrics_url, f"beckon_gateway_{name}", "camera", **labels)

    def wait_for_cameras(self, count: int) -> None:
        wait_for(lambda: sum(self.by_camera("camera_up").values()) == count, "the cameras")


def mediamtx(folder: Path, login: tuple[str, str] | None = None, **settings: object) -> Program:
    """An RTSP server. With a `login`, reading needs it."""
    port, (user, password) = free_port(), login or ("any", "")
    users = [
        {"user": "any", "permissions": [{"action": "publish"}]},
        {"user": user, "pass": password, "permissions": [{"action": "read"}]},
    ]
    config = {
        **dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False),
        "rtspAddress": f"{LOOPBACK}:{port}",
        "rtspTransports": ["tcp"],
        "authInternalUsers": users,
        "paths": {"all_others": {}},
        **settings,
    }
    (file := folder / "mediamtx.yml").write_text(json.dumps(config, default=str))
    return Program([installed("mediamtx"), file], port, folder / "mediamtx.log")


def mosquitto(folder: Path, *settings: str) -> Program:
    port, file = free_port(), folder / "mosquitto.conf"
    lines = f"user {getpass.getuser()}", f"listener {port} {LOOPBACK}", "set_tcp_nodelay true"
    file.write_text("\n".join([*lines, *(settings or ["allow_anonymous true"]), ""]))
    return Program([installed("mosquitto"), "-c", file], port, folder / "mosquitto.log")


def haproxy(folder: Path, deploy: Path, servers: Sequence[Server], certs: Path | None) -> Program:
    """The shipped proxy, with fixed servers in place of those from DNS, as its file says to."""
    fixed = (f"    server s{own.port} {own.address} port {own.status_port}" for own in servers)
    shipped, file = (deploy / "haproxy/haproxy.cfg").read_text("utf-8"), folder / "haproxy.cfg"
    file.write_text(re.sub(r"(?m)^ +server-template .*", "\n".join(fixed), shipped), "utf-8")
    port, limits = free_port(), (deploy / "haproxy/limits.lua").absolute()
    env = {"BECKON_BIND": f"{LOOPBACK}:{port}", "BECKON_LIMITS": str(limits)}
    env |= {"BECKON_CERTS": str(certs)} if certs else {}
    return Program([installed("haproxy"), "-f", file], port, folder / "haproxy.log", env)
