"""Each user is a camera. docs/loadtest.md is the guide.

locust -f locustfile.py --host HOST:PORT --clip door.mp4 [--shape ramp]
"""

import logging
import math
import random
import sys
import time
from contextlib import closing
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import Any

import gevent
import grpc.experimental.gevent
from locust import LoadTestShape, User, events, task
from locust.env import Environment
from locust.runners import MasterRunner, WorkerRunner

from beckon_backend.errors import BeckonError, InputError
from beckon_loadtest.link import Link, credentials_of
from beckon_loadtest.reel import Reel
from beckon_loadtest.shapes import SHAPES, Plan
from beckon_loadtest.streaming import Streamer
from beckon_loadtest.tally import History
from beckon_loadtest.verdict import has_passed, summary, write_report

# Without this, every call to gRPC would block all the other users.
grpc.experimental.gevent.init_gevent()

_CHURN_LIFE_S = (3.0, 9.0)
_RETRY_S = 1.0
_SPAWNS_PER_S = 20
_TICK_S = 1.5
"""Locust asks a shape once a second, so a stage is seen to begin late, and to end late."""
_logger = logging.getLogger("beckon")
_history = History()


@events.init_command_line_parser.add_listener
def _add_options(parser: Any) -> None:
    # Whoever can open Locust's page must not be able to name this machine's files.
    hidden = {"include_in_web_ui": False}
    parser.add_argument("--clip", action="append", help="A video. Cameras take turns.", **hidden)
    parser.add_argument("--ca-cert", default="", help="PEM: the server's authority.", **hidden)
    parser.add_argument("--client-cert", default="", help="PEM, for mutual TLS.", **hidden)
    parser.add_argument("--client-key", default="", help="PEM, for mutual TLS.", **hidden)
    parser.add_argument("--report", default="", help="A folder for the plot and JSON.", **hidden)
    parser.add_argument("--shape", choices=SHAPES, help="Else --users decides.", **hidden)
    parser.add_argument("--cameras", type=int, default=32, help="A shape's most cameras.")
    parser.add_argument("--least", type=int, default=2, help="Where a ramp or a spike begins.")
    parser.add_argument("--step", type=int, default=2, help="How many each step of a ramp adds.")
    parser.add_argument("--stage-s", type=float, default=15, help="Seconds of each stage.")
    parser.add_argument("--hold-ms", type=float, default=40, help="How long a packet may wait.")


class Camera(User):
    def on_start(self) -> None:
        self._reel = next(_reels(self.environment, self.host))

    @task
    def stream(self) -> None:
        """Locust stops a user by killing it, which inside gRPC can leave a lock held for ever."""
        self._end_s = math.inf
        if _options(self.environment).shape == "churn":
            self._end_s = time.time() + random.uniform(*_CHURN_LIFE_S)
        sheltered = gevent.spawn(self._stream)
        try:
            sheltered.get()
        finally:
            self._end_s = 0
            sheltered.join()

    def _stream(self) -> None:
        hold_s = _options(self.environment).hold_ms / 1000
        with closing(_link(self.environment, self.host)) as link:
            streamer = Streamer(self._reel, hold_s, _history, self._report)
            while time.time() < self._end_s:
                if not streamer.step(link.exchange):
                    time.sleep(_RETRY_S)
                    return
            streamer.step(link.exchange, is_last=True)

    def _report(self, kind: str, name: str, delay_ms: float | None, failure: str | None) -> None:
        self.environment.events.request.fire(
            request_type=kind,
            name=name,
            response_time=delay_ms,
            response_length=0,
            exception=failure,
        )


def _options(environment: Environment) -> Any:
    return environment.parsed_options


def _link(environment: Environment, host: str | None) -> Link:
    options = _options(environment)
    if not host:
        raise InputError("name the server with --host HOST:PORT")
    credentials = credentials_of(options.ca_cert, options.client_cert, options.client_key)
    return Link(host.rpartition("://")[2].rstrip("/"), credentials)


@cache
def _reels(environment: Environment, host: str | None) -> "cycle[Reel]":
    reels = []
    if not (clips := _options(environment).clip):
        raise InputError("name a video with --clip")
    for clip in clips:
        with closing(_link(environment, host)) as link:
            reels.append(Reel.open(Path(clip)).rehearsed(link.exchange))
        _logger.info("%s: %d gestures are expected on each turn", clip, len(reels[-1].gestures))
    return cycle(reels)


@events.test_start.add_listener
def _begin(environment: Environment, **_: object) -> None:
    _history.tallies.clear()
    _history.cameras.clear()
    if not isinstance(environment.runner, MasterRunner):
        try:
            _reels(environment, environment.host)
        except (BeckonError, OSError) as error:
            _logger.error("%s", error)
            environment.process_exit_code = 2
            sys.exit(2)


@events.init.add_listener
def _prepare(environment: Environment, **_: object) -> None:
    if environment.runner and not isinstance(environment.runner, WorkerRunner):
        gevent.spawn(_count_cameras, environment.runner)
        if _options(environment).shape:
            environment.shape_class = _Shape()
            environment.shape_class.runner = environment.runner


def _count_cameras(runner: Any) -> None:
    while True:
        _history.cameras[int(time.time())] = runner.user_count
        time.sleep(0.25)


class _Shape(LoadTestShape):
    abstract = True  # or Locust would take it up unasked, and its page could set no users
    _stage, _stage_ends_s = 0, math.inf

    def reset_time(self) -> None:
        self._stage, self._stage_ends_s = 0, math.inf

    def tick(self) -> tuple[int, float] | None:
        """A stage's time runs from when all its cameras are there."""
        assert self.runner
        options = _options(self.runner.environment)
        if time.time() >= self._stage_ends_s:
            self._stage, self._stage_ends_s = self._stage + 1, math.inf
        plan = Plan(options.cameras, min(options.least, options.cameras), options.step)
        if (cameras := SHAPES[options.shape](plan, self._stage, _history)) is None:
            return None
        if self.runner.user_count == cameras:
            self._stage_ends_s = min(self._stage_ends_s, time.time() + options.stage_s - _TICK_S)
        return cameras, _SPAWNS_PER_S


@events.report_to_master.add_listener
def _send_tallies(data: dict[str, Any], **_: object) -> None:
    data["tallies"] = [(second, own.packed()) for second, own in _history.tallies.items()]
    _history.tallies.clear()


@events.worker_report.add_listener
def _take_tallies(data: dict[str, Any], **_: object) -> None:
    for second, packed in data.get("tallies", ()):
        _history.tallies[second].add(packed)


@events.quitting.add_listener
def _conclude(environment: Environment, **_: object) -> None:
    options = _options(environment)
    if isinstance(environment.runner, WorkerRunner) or environment.process_exit_code:
        return
    print(summary(_history, options.shape))
    print(f"Cameras held a packet back for up to {options.hold_ms:g} ms, which counts as delay.")
    if options.report and _history.levels():
        write_report(_history, Path(options.report))
        print(f"The plot and the results are in {options.report}.")
    environment.process_exit_code = int(not has_passed(_history, options.shape))
