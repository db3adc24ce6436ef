"""What every model needs of Triton: its configuration, its tensors, and calls to other models."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import cv2
import numpy as np
import triton_python_backend_utils as triton

from beckon_backend.contract import REPLY, Reply, to_tensor
from beckon_backend.driver import Networks
from beckon_backend.errors import ServerError
from beckon_backend.manifest import Signature
from beckon_backend.pack import Pack
from beckon_backend.picture import Floats, Pixels
from beckon_backend.runtime import load_networks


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
        self.pack = Pack.open(self.parameters["pack"])

    def networks(self) -> Networks:
        is_remote = self.parameters["networks"] == "bls"
        return _NetworksByBls(self.pack.manifest.networks) if is_remote else self.load()

    def load(self, names: Iterable[str] | None = None) -> Networks:
        return load_networks(self.pack, names, self.config["instance_group"][0]["count"])


class _NetworksByBls:
    def __init__(self, signatures: dict[str, Signature]) -> None:
        self._signatures = signatures

    def __call__(self, network: str, batch: Pixels) -> Sequence[Floats]:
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
