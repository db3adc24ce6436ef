"""Writes the Triton model repository for a pack. `model_repository/` is its default output."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2 as schema

from beckon_backend import contract
from beckon_backend.driver import MAX_BATCH
from beckon_backend.errors import InputError, check_vacant
from beckon_backend.pack import DEFAULT_PACK, Pack
from beckon_backend.runtime import cores
from beckon_backend.targets import Target, named_for

STREAM_MODEL, STILL_MODEL = "stream", "still"
DEFAULT_MAX_CAMERAS = 64
NetworkPlace = Literal["bls", "inline"]

_SLOTS_PER_CAMERA = 4
"""A camera beyond Triton's slots gets no reply, so the stage, which can say no, must fill first."""
_WINDOW_IDLE_TIMEOUT_S = 30.0
"""A camera that waits its turn behind slow networks looks silent."""
_PLATFORMS = {"torchscript": "pytorch_libtorch", "tensorrt": "tensorrt_plan"}
_OWN_PACK = f"../{STREAM_MODEL}/1/pack"
"""From any model's folder."""
_WARM_UP_SIDE_PX, _MOST_STILLS_WAITING = 256, 64
MODEL_FILE = '''\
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
        target: What runs the networks. Any but `"cpu"` needs its model files added.
        gpus: Each has an instance of every network. None means all, or the first for decoding.
        decode: Where H.264 and H.265 are decoded.
    """

    pack: Pack
    max_cameras: int = DEFAULT_MAX_CAMERAS
    instances: int = 1
    networks: NetworkPlace = "inline"
    idle_timeout_s: float | None = None
    target: Target = "cpu"
    gpus: tuple[int, ...] = ()
    decode: Literal["cpu", "cuda"] = "cpu"

    def __post_init__(self) -> None:
        if self.target != "cpu" and self.networks == "inline":
            raise InputError(f"{self.target} networks are Triton's models, and cannot run inline")
        if self.gpus and self.target == self.decode == "cpu":
            raise InputError("GPUs are named, but neither the networks nor decoding would use them")

    @classmethod
    def for_this_machine(cls, pack: Pack, most_instances: int = 256, **fields: Any) -> "Deployment":
        """Unless told otherwise, it has an instance for each core."""
        deployment = cls(pack, **fields)
        if (
            "instances" in fields or pack.manifest.kind == "window"
        ):  # whose networks fill every core
            return deployment
        return replace(deployment, instances=min(cores(), most_instances, deployment.max_cameras))

    def write(self, folder: Path, standalone: bool = False) -> None:
        """A `standalone` repository holds its pack, so that it can be moved to another machine."""
        check_vacant(folder)
        is_default = self.pack.folder == Pack.folder_of(DEFAULT_PACK)
        pack = DEFAULT_PACK if is_default else _OWN_PACK if standalone else str(self.pack.folder)
        self._write_model(folder, self._stream(pack), "stream", "StreamModel")
        self._write_model(folder, self._still(pack), "still", "StillModel")
        self._write_model(folder, _ensemble(contract.GESTURES_MODEL, STREAM_MODEL))
        self._write_model(folder, _ensemble(contract.CLASSIFY_MODEL, STILL_MODEL))
        networks = self.pack.manifest.networks
        for network in networks if self.networks == "bls" else ():
            adapter = ("network", "NetworkModel") if self.target == "cpu" else ()
            self._write_model(folder, self._network(network, pack), *adapter)
        if pack == _OWN_PACK:
            (copy := folder / STREAM_MODEL / _OWN_PACK).mkdir()
            for file in self.pack.files:
                shutil.copyfile(file, copy / file.name)

    @staticmethod
    def _write_model(folder: Path, config: Any, module: str = "", adapter: str = "") -> None:
        version = folder / config.name / "1"
        version.mkdir(parents=True)
        text = text_format.MessageToString(config, use_short_repeated_primitives=True)
        (version.parent / "config.pbtxt").write_text(text, "utf-8")
        if module:
            (version / "model.py").write_text(MODEL_FILE.format(module=module, adapter=adapter))
        else:
            (version / ".gitkeep").touch()  # Triton needs the folder, and git keeps no empty one

    def _stage(self, name: str, pack: str, instances: int = 1, **parameters: object) -> Any:
        parameters |= {"pack": pack, "networks": self.networks, "target": self.target}
        config = _python_model(name, instances, **parameters)
        _add_contract(config)
        return config

    def _still(self, pack: str) -> Any:
        config = self._stage(STILL_MODEL, pack)
        config.dynamic_batching.default_queue_policy.max_queue_size = _MOST_STILLS_WAITING
        return config

    def _stream(self, pack: str) -> Any:
        cameras, gpus = -(-self.max_cameras // self.instances), ",".join(map(str, self.gpus or [0]))
        config = self._stage(
            STREAM_MODEL, pack, self.instances, max_cameras=cameras, decode=self.decode, gpus=gpus
        )
        idle_s = self.idle_timeout_s or contract.IDLE_TIMEOUT_S
        if self.idle_timeout_s is None and self.pack.manifest.kind == "window":
            idle_s = _WINDOW_IDLE_TIMEOUT_S
        config.sequence_batching.max_sequence_idle_microseconds = int(idle_s * 1e6)
        # The direct strategy sends filler requests, and hangs when they are answered.
        oldest = config.sequence_batching.oldest
        oldest.max_candidate_sequences = _SLOTS_PER_CAMERA * cameras
        oldest.max_queue_delay_microseconds = 2000  # enough for one tick's requests to gather
        return config

    def _network(self, name: str, pack: str) -> Any:
        signature = named_for(self.target, self.pack.manifest.networks[name])
        config = _python_model(name, pack=pack) if self.target == "cpu" else self._gpu_model(name)
        config.max_batch_size = signature.max_batch
        input_type = "TYPE_UINT8" if signature.dtype == "uint8" else "TYPE_FP32"
        config.input.add(name=signature.input, data_type=input_type, dims=signature.shape)
        for output_name, dims in signature.outputs.items():
            config.output.add(name=output_name, data_type="TYPE_FP32", dims=dims)
        config.dynamic_batching.SetInParent()
        dims = [_WARM_UP_SIDE_PX if side < 0 else side for side in signature.shape]
        zeros = {signature.input: {"data_type": input_type, "dims": dims, "zero_data": True}}
        for size in (1,) if self.target == "cpu" else (1, signature.max_batch):
            config.model_warmup.add(name=f"batch_of_{size}", batch_size=size, inputs=zeros)
        return config

    def _gpu_model(self, name: str) -> Any:
        is_plan = self.target == "tensorrt"
        config = schema.ModelConfig(name=name, platform=_PLATFORMS[self.target])
        # Left to choose, Triton takes every GPU, or the CPU if there is none.
        kind = "KIND_GPU" if self.gpus or is_plan else "KIND_AUTO"
        config.instance_group.add(kind=kind, count=1, gpus=self.gpus)
        if not is_plan:  # the optimising executor would compile again for each new shape
            for switch in ("DISABLE_OPTIMIZED_EXECUTION", "INFERENCE_MODE"):
                config.parameters[switch].string_value = "true"
        return config


def _python_model(name: str, instances: int = 1, **parameters: object) -> Any:
    return schema.ModelConfig(
        name=name,
        backend="python",
        max_batch_size=MAX_BATCH,
        instance_group=[{"kind": "KIND_CPU", "count": instances}],
        parameters={key: {"string_value": str(value)} for key, value in parameters.items()},
    )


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
