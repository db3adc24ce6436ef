"""Writes the Triton model repository for a pack. `model_repository/` is its default output."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2 as schema

from beckon_backend import contract
from beckon_backend.driver import MAX_BATCH
from beckon_backend.errors import check_vacant
from beckon_backend.pack import DEFAULT_PACK, Pack

STREAM_MODEL, STILL_MODEL = "stream", "still"
DEFAULT_MAX_CAMERAS = 64
NetworkPlace = Literal["bls", "inline"]

_SLOTS_PER_CAMERA = 4
"""A camera beyond Triton's slots gets no reply, so the stage, which can say no, must fill first."""
_WINDOW_IDLE_TIMEOUT_S = 30.0
"""A camera that waits its turn behind slow networks looks silent."""
_MODEL_FILE = '''\
"""Written by `beckon export`."""

from beckon_backend.serving.{module} import {adapter}


class TritonPythonModel({adapter}):
    pass
'''


@dataclass(frozen=True)
class Deployment:
    """What a server serves, and how much of it.

    Attributes:
        max_cameras: How many cameras it admits, shared evenly among its instances.
        instances: Processes that decode and track. Each can fill one core.
        networks: `"bls"` makes each network a dynamic-batched model, which is what a GPU needs.
            `"inline"` runs them inside the Python stages, which on a CPU saves the hops.
        idle_timeout_s: When a silent camera is forgotten, if not as the contract says.
    """

    pack: Pack
    max_cameras: int = DEFAULT_MAX_CAMERAS
    instances: int = 1
    networks: NetworkPlace = "inline"
    idle_timeout_s: float | None = None

    @classmethod
    def for_own_use(cls, pack: Pack) -> "Deployment":
        """For a server that one client starts and has to itself."""
        is_window = pack.manifest.kind == "window"  # whose networks each fill every core
        return cls(pack, 1024, instances=1 if is_window else min(os.cpu_count() or 1, 4))

    def write(self, folder: Path) -> None:
        check_vacant(folder)
        self._write_model(folder, self._stream(), "stream", "StreamModel")
        self._write_model(folder, self._still(), "still", "StillModel")
        self._write_model(folder, _ensemble(contract.GESTURES_MODEL, STREAM_MODEL))
        self._write_model(folder, _ensemble(contract.CLASSIFY_MODEL, STILL_MODEL))
        if self.networks == "bls":
            for network in self.pack.manifest.networks:
                self._write_model(folder, self._network(network), "network", "NetworkModel")

    @staticmethod
    def _write_model(folder: Path, config: Any, module: str = "", adapter: str = "") -> None:
        version = folder / config.name / "1"
        version.mkdir(parents=True)
        text = text_format.MessageToString(config, use_short_repeated_primitives=True)
        (version.parent / "config.pbtxt").write_text(text, "utf-8")
        if module:
            (version / "model.py").write_text(_MODEL_FILE.format(module=module, adapter=adapter))
        else:
            (version / ".gitkeep").touch()  # Triton needs the folder, and git keeps no empty one

    def _python_model(self, name: str, instances: int = 1, **parameters: object) -> Any:
        is_default = self.pack.folder == Pack.folder_of(DEFAULT_PACK)
        parameters["pack"] = DEFAULT_PACK if is_default else self.pack.folder
        return schema.ModelConfig(
            name=name,
            backend="python",
            max_batch_size=MAX_BATCH,
            instance_group=[{"kind": "KIND_CPU", "count": instances}],
            parameters={key: {"string_value": str(value)} for key, value in parameters.items()},
        )

    def _stream(self) -> Any:
        cameras = -(-self.max_cameras // self.instances)
        config = self._python_model(
            STREAM_MODEL,
            self.instances,
            networks=self.networks,
            max_cameras=cameras,
        )
        _add_contract(config)
        idle_s = self.idle_timeout_s or contract.IDLE_TIMEOUT_S
        if self.idle_timeout_s is None and self.pack.manifest.kind == "window":
            idle_s = _WINDOW_IDLE_TIMEOUT_S
        config.sequence_batching.max_sequence_idle_microseconds = int(idle_s * 1e6)
        # The direct strategy sends filler requests, and hangs when they are answered.
        oldest = config.sequence_batching.oldest
        oldest.max_candidate_sequences = _SLOTS_PER_CAMERA * cameras
        oldest.max_queue_delay_microseconds = 2000  # enough for one tick's requests to gather
        return config

    def _still(self) -> Any:
        config = self._python_model(STILL_MODEL, networks=self.networks)
        _add_contract(config)
        return config

    def _network(self, name: str) -> Any:
        signature, config = self.pack.manifest.networks[name], self._python_model(name)
        input_type = "TYPE_UINT8" if signature.dtype == "uint8" else "TYPE_FP32"
        config.input.add(name=signature.input, data_type=input_type, dims=signature.shape)
        for output_name, dims in signature.outputs.items():
            config.output.add(name=output_name, data_type="TYPE_FP32", dims=dims)
        config.dynamic_batching.SetInParent()
        return config


def _add_contract(config: Any) -> None:
    for name, data_type, dims in (
        (contract.DATA, "TYPE_UINT8", [-1]),
        (contract.INDEX, "TYPE_INT64", [-1, 3]),
        (contract.SETUP, "TYPE_UINT8", [-1]),
        (contract.DEPTH, "TYPE_UINT8", [-1]),
    ):
        # Inputs of different lengths never share a batch unless they are declared ragged.
        config.input.add(
            name=name,
            data_type=data_type,
            dims=dims,
            allow_ragged_batch=bool(config.backend),
            optional=name in (contract.SETUP, contract.DEPTH),
        )
    config.output.add(name=contract.REPLY, data_type="TYPE_UINT8", dims=[-1])


def _ensemble(name: str, stage: str) -> Any:
    """No step comes before the stage: a dynamic-batched one would reorder a camera's packets."""
    config = schema.ModelConfig(name=name, platform="ensemble", max_batch_size=MAX_BATCH)
    _add_contract(config)
    config.ensemble_scheduling.step.add(
        model_name=stage,
        model_version=-1,
        input_map={tensor.name: tensor.name for tensor in config.input},
        output_map={contract.REPLY: contract.REPLY},
    )
    return config
