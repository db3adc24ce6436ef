"""What every model needs of Triton: its configuration, its tensors, and calls to other models."""

import json
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import triton_python_backend_utils as triton

from beckon_backend.contract import REPLY, Reply, to_tensor
from beckon_backend.driver import Networks
from beckon_backend.errors import ServerError
from beckon_backend.pack import NETWORK_TENSORS, Pack
from beckon_backend.picture import Floats, Pixels
from beckon_backend.runtime import OnnxNetworks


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
        return call_by_bls if self.parameters["networks"] == "bls" else OnnxNetworks(self.pack)


def call_by_bls(network: str, batch: Pixels) -> Sequence[Floats]:
    input_name, output_names = NETWORK_TENSORS[network]
    response = triton.InferenceRequest(
        model_name=network,
        requested_output_names=list(output_names),
        inputs=[triton.Tensor(input_name, batch)],
        # Without this, a GPU model's answer would stay on its GPU.
        preferred_memory=triton.PreferredMemory(triton.TRITONSERVER_MEMORY_CPU, 0),
    ).exec()
    if response.has_error():
        raise ServerError(f"{network}: {response.error().message()}")
    outputs = {tensor.name(): tensor for tensor in response.output_tensors()}
    # Copied, so that a track's scores do not pin Triton's shared memory.
    return [outputs[name].as_numpy().copy() for name in output_names]


def tensors_of(request: Any) -> dict[str, Pixels]:
    return {tensor.name(): tensor.as_numpy() for tensor in request.inputs()}


def response_of(reply: Reply) -> Any:
    return triton.InferenceResponse([triton.Tensor(REPLY, to_tensor(reply.to_json()))])
