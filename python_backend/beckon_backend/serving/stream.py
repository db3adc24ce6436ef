"""The `stream` model: one sequence for each camera."""

import os
import socket
import threading
from itertools import count
from typing import Any

import triton_python_backend_utils as triton

from beckon_backend.contract import DRAINING_FILE, Reply, Request
from beckon_backend.errors import InputError
from beckon_backend.serving.bridge import ModelContext, response_of, tensors_of
from beckon_backend.serving.metrics import Metrics
from beckon_backend.stage import Stage, as_reply

_HOUSEKEEPING_S, _PUBLISHES_EVERY = 0.5, 2


class StreamModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        context = ModelContext(arguments)
        idle_us = int(context.config["sequence_batching"]["max_sequence_idle_microseconds"])
        max_cameras = int(context.parameters["max_cameras"])
        manifest = context.pack.manifest
        gpu, networks = context.decoding_gpu(), context.networks()
        self._stage = Stage(manifest, networks, max_cameras, idle_us / 1e6, decoding_gpu=gpu)
        self._stage.name = f"{socket.gethostname()}:{os.getppid()}"  # every stub's is Triton
        self._metrics = Metrics(context.instance, self._stage, manifest, max_cameras)
        self._lock, self._stopping = threading.Lock(), threading.Event()
        # `execute` is not called once the last camera has vanished, so a thread must notice.
        self._housekeeper = threading.Thread(target=self._keep_house, daemon=True)
        self._housekeeper.start()

    def execute(self, batch: list[Any]) -> list[Any]:
        """The sequence batcher never puts two requests of one sequence in a batch."""
        requests: dict[int, Request] = {}
        replies: dict[int, Reply] = {}
        sequences = [request.correlation_id() for request in batch]
        with self._lock:
            for sequence, request in zip(sequences, batch, strict=True):
                start = bool(request.flags() & triton.TRITONSERVER_REQUEST_FLAG_SEQUENCE_START)
                end = bool(request.flags() & triton.TRITONSERVER_REQUEST_FLAG_SEQUENCE_END)
                try:
                    requests[sequence] = Request.from_tensors(tensors_of(request), start, end)
                except InputError as error:
                    self._stage.forget(sequence)
                    replies[sequence] = as_reply(error)
            replies |= self._stage.execute(requests)
            if any(request.setup or request.end for request in requests.values()):
                self._metrics.publish_levels()
        return [response_of(replies[sequence]) for sequence in sequences]

    def finalize(self) -> None:
        self._stopping.set()
        self._housekeeper.join()

    def _keep_house(self) -> None:
        stage, steps = self._stage, 0
        for turn in count():
            if self._stopping.wait(_HOUSEKEEPING_S):
                return
            if is_free := self._lock.acquire(timeout=_HOUSEKEEPING_S):
                try:
                    stage.is_draining = os.path.exists(DRAINING_FILE)
                    stage.sweep()
                    if turn % _PUBLISHES_EVERY == 0:
                        self._metrics.publish()
                finally:
                    self._lock.release()
            if is_free or steps != stage.timings.steps:
                self._metrics.beat()
            steps = stage.timings.steps
