"""TensorRT plans. They suit only the kind of GPU, and the TensorRT release, that built them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.export import Dim, ExportedProgram

from beckon_backend.manifest import Signature
from beckon_backend.picture import Floats, Pixels
from beckon_backend.routing import DETECTOR_MULTIPLE_PX
from beckon_backend.search import LARGEST_SHEET_PX

_USUAL_BATCH, _USUAL_SHEET_PX = 4, 256


def shape_range(signature: Signature) -> list[list[int]]:
    """The least, the usual and the greatest shape of input."""
    batches = 1, min(_USUAL_BATCH, signature.max_batch), signature.max_batch
    sheets = DETECTOR_MULTIPLE_PX, _USUAL_SHEET_PX, LARGEST_SHEET_PX
    return [
        [batch, *(sheet if side < 0 else side for side in signature.shape)]
        for batch, sheet in zip(batches, sheets, strict=True)
    ]


def program_of(module: nn.Module, signature: Signature, device: str) -> ExportedProgram:
    least, usual, most = shape_range(signature)
    free: dict[int, Any] = {0: Dim("batch", min=1, max=most[0])}
    for axis in (axis for axis in range(1, len(usual)) if least[axis] < most[axis]):
        cells = Dim(f"cells{axis}", min=1, max=most[axis] // DETECTOR_MULTIPLE_PX)
        free[axis] = DETECTOR_MULTIPLE_PX * cells
    example = torch.zeros(usual, dtype=getattr(torch, signature.dtype), device=device)
    return torch.export.export(module.to(device), (example,), dynamic_shapes=(free,))


def write_plan(module: nn.Module, signature: Signature, device: str, path: Path) -> None:
    """A plan is strongly typed: it computes in whatever precision the module does."""
    import torch_tensorrt

    least, usual, most = shape_range(signature)
    dtype = getattr(torch, signature.dtype)
    shapes = torch_tensorrt.Input(min_shape=least, opt_shape=usual, max_shape=most, dtype=dtype)
    with torch.cuda.device(device):
        plan = torch_tensorrt.dynamo.convert_exported_program_to_serialized_trt_engine(
            program_of(module, signature, device), arg_inputs=[shapes], device=device
        )
    path.write_bytes(plan)


class Plan:
    """Runs a plan by the tensor names that its Triton config has, and so checks those too."""

    def __init__(self, path: Path, signature: Signature, device: str) -> None:
        import tensorrt

        self._signature, self._device = signature, device
        self._runtime = tensorrt.Runtime(tensorrt.Logger(tensorrt.Logger.ERROR))
        with torch.cuda.device(device):
            self._engine = self._runtime.deserialize_cuda_engine(path.read_bytes())
            if self._engine is None:
                raise RuntimeError("TensorRT could not load the plan")
            self._context = self._engine.create_execution_context()

    def run(self, batch: Pixels) -> Sequence[Floats]:
        context, signature = self._context, self._signature
        with torch.cuda.device(self._device):
            tensors = {signature.input: torch.from_numpy(batch).cuda().contiguous()}
            is_ready = context.set_input_shape(signature.input, batch.shape)
            for name in signature.outputs:
                tensors[name] = torch.empty(tuple(context.get_tensor_shape(name)), device="cuda")
            for name, tensor in tensors.items():
                is_ready &= context.set_tensor_address(name, tensor.data_ptr())
            if not (is_ready and context.execute_async_v3(torch.cuda.current_stream().cuda_stream)):
                raise RuntimeError("TensorRT could not run the plan")
            return [tensors[name].cpu().numpy() for name in signature.outputs]
