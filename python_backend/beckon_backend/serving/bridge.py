"""What every model needs of Triton: its configuration, its tensors, and calls to other models."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, cast

import cv2
import numpy as np
import triton_python_backend_utils as triton

from beckon_backend.codec import check_gpu
from beckon_backend.contract import REPLY, Reply, to_tensor
from beckon_backend.driver import Networks, in_parts
from beckon_backend.errors import InputError, ServerError
from beckon_backend.manifest import Signature
from beckon_backend.pack import DEFAULT_PACK, Pack
from beckon_backend.picture import Floats, Pixels
from beckon_backend.runtime import load_networks
from beckon_backend.search import LARGEST_SHEET_PX
from beckon_backend.targets import Target, named_for


class ModelContext:
    """The arguments of `initialize`. Making one also readies the process."""

    def __init__(self, arguments: dict[str, str]) -> None:
        if int(np.__version__.split(".")[0]) >= 2:
            raise ServerError("Triton's Python backend needs numpy<2: it reads zeros under numpy 2")
        cv2.setNumThreads(1)
        self.name, self.instance = arguments["model_name"], arguments["model_instance_name"]
        self.config: dict[str, Any] = json.loads(arguments["model_config"])
        self.parameters: dict[str, str] = {
            key: value["string_value"] for key, value in self.config["parameters"].items()
        }
        pack = self.parameters["pack"]
        self.pack = Pack.open(
            pack if pack == DEFAULT_PACK else Path(arguments["model_repository"], pack)
        )

    def networks(self) -> Networks:
        if self.parameters["networks"] == "inline":
            return self.load()
        return _NetworksByBls(cast(Target, self.parameters["target"]), self.pack.manifest.networks)

    def decoding_gpu(self) -> int | None:
        """Instances share the GPUs out by the number that ends their names."""
        if self.parameters["decode"] == "cpu":
            return None
        gpus = self.parameters["gpus"].split(",")
        gpu = int(gpus[int(self.instance.rpartition("_")[2]) % len(gpus)])
        check_gpu(gpu)
        return gpu

    def load(self, names: Iterable[str] | None = None) -> Networks:
        return load_networks(self.pack, names, self.config["instance_group"][0]["count"])


class _NetworksByBls:
    def __init__(self, target: Target, signatures: dict[str, Signature]) -> None:
        self._signatures = {name: named_for(target, own) for name, own in signatures.items()}
        self._is_bounded = target == "tensorrt"

    def __call__(self, network: str, batch: Pixels) -> Sequence[Floats]:
        if self._is_bounded and max(batch.shape[1:]) > LARGEST_SHEET_PX:
            raise InputError("TensorRT plans take frames of up to 4096 px a side")
        return in_parts(self._ask, network, batch, self._signatures[network].max_batch)

    def _ask(self, network: str, batch: Pixels) -> Sequence[Floats]:
        signature = self._signatures[network]
        response = triton.InferenceRequest(
            model_name=network,
            requested_output_names=list(signature.outputs),
            inputs=[triton.Tensor(signature.input, batch)],
            # Without this, a GPU model's answer would stay on its GPU.
            preferred_memory=triton.PreferredMemory(triton.TRITONSERVER_MEMORY_CPU, 0),
        ).exec()
        if response.has_error():
            raise ServerError(f"{network}: {response.error().message()}")
        outputs = {tensor.name(): tensor for tensor in response.output_tensors()}
        # Copied, so that a track's scores do not pin Triton's shared memory.
        return [outputs[name].as_numpy().copy() for name in signature.outputs]


def tensors_of(request: Any) -> dict[str, Pixels]:
    return {tensor.name(): tensor.as_numpy() for tensor in request.inputs()}


def response_of(reply: Reply) -> Any:
    return triton.InferenceResponse([triton.Tensor(REPLY, to_tensor(reply.to_json()))])
