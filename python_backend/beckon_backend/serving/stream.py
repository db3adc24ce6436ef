"""The `stream` model: one sequence for each camera."""

import threading
from typing import Any

import triton_python_backend_utils as triton

from beckon_backend.contract import Reply, Request
from beckon_backend.errors import InputError
from beckon_backend.serving.bridge import ModelContext, response_of, tensors_of
from beckon_backend.serving.metrics import Metrics
from beckon_backend.stage import Stage, as_reply

_HOUSEKEEPING_S = 0.5


class StreamModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        context = ModelContext(arguments)
        idle_us = int(context.config["sequence_batching"]["max_sequence_idle_microseconds"])
        max_cameras = int(context.parameters["max_cameras"])
        manifest = context.pack.manifest
        gpu, networks = context.decoding_gpu(), context.networks()
        self._stage = Stage(manifest, networks, max_cameras, idle_us / 1e6, decoding_gpu=gpu)
        self._metrics = Metrics(context.instance, manifest.labels, self._stage.strides)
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
            for sequence, request in requests.items():
                self._metrics.count(len(request.packets), replies[sequence])
            if any(request.setup or request.end for request in requests.values()):
                self._metrics.publish(self._stage.cameras, self._stage.strides)
        return [response_of(replies[sequence]) for sequence in sequences]

    def finalize(self) -> None:
        self._stopping.set()
        self._housekeeper.join()

    def _keep_house(self) -> None:
        while not self._stopping.wait(_HOUSEKEEPING_S):
            with self._lock:
                self._stage.sweep()
                self._metrics.publish(self._stage.cameras, self._stage.strides)
