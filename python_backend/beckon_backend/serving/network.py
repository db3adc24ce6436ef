"""A network as a dynamic-batched model, for a Triton that has no backend of its own for it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import triton_python_backend_utils as triton

from beckon_backend.driver import Call, Networks, Task, drive
from beckon_backend.picture import Floats
from beckon_backend.serving.bridge import ModelContext
from beckon_backend.targets import MODEL_FILES


class NetworkModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        self._name = arguments["model_name"]
        self._outputs = [own["name"] for own in json.loads(arguments["model_config"])["output"]]
        self._networks = self._load(arguments)

    def execute(self, batch: list[Any]) -> list[Any]:
        outcomes = drive([self._answer(request) for request in batch], self._networks)
        return [self._response(outcome) for outcome in outcomes]

    def _load(self, arguments: dict[str, str]) -> Networks:
        return ModelContext(arguments).load([self._name])

    def _answer(self, request: Any) -> Task[Sequence[Floats]]:
        return (yield Call(self._name, request.inputs()[0].as_numpy()))

    def _response(self, outcome: Sequence[Floats] | Exception) -> Any:
        if isinstance(outcome, Exception):
            return triton.InferenceResponse(error=triton.TritonError(str(outcome)))
        return triton.InferenceResponse(list(map(triton.Tensor, self._outputs, outcome)))


class TorchScriptModel(NetworkModel):
    """Stands in for Triton's `pytorch` backend, so that its repositories are served unchanged."""

    def _load(self, arguments: dict[str, str]) -> Networks:
        from beckon_backend.torchscript import TorchScript

        version = Path(arguments["model_repository"], arguments["model_version"])
        is_on_gpu = arguments["model_instance_kind"] == "GPU"
        device = f"cuda:{arguments['model_instance_device_id']}" if is_on_gpu else "cpu"
        script = TorchScript(version / MODEL_FILES["torchscript"], device)
        return lambda network, batch: script.run(batch)
