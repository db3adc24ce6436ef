"""A network as a dynamic-batched model, for a Triton that has no ONNX backend of its own."""

from collections.abc import Sequence
from typing import Any

import triton_python_backend_utils as triton

from beckon_backend.driver import Call, Task, drive
from beckon_backend.picture import Floats
from beckon_backend.serving.bridge import ModelContext


class NetworkModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        context = ModelContext(arguments)
        self._name = context.name
        self._networks = context.load([context.name])
        self._outputs = context.pack.manifest.networks[context.name].outputs

    def execute(self, batch: list[Any]) -> list[Any]:
        outcomes = drive([self._answer(request) for request in batch], self._networks)
        return [self._response(outcome) for outcome in outcomes]

    def _answer(self, request: Any) -> Task[Sequence[Floats]]:
        return (yield Call(self._name, request.inputs()[0].as_numpy()))

    def _response(self, outcome: Sequence[Floats] | Exception) -> Any:
        if isinstance(outcome, Exception):
            return triton.InferenceResponse(error=triton.TritonError(str(outcome)))
        return triton.InferenceResponse(list(map(triton.Tensor, self._outputs, outcome)))
