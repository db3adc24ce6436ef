"""A PyTorch network as the ONNX model that a pack's manifest describes."""

import io
import warnings

import onnx
import torch
from torch import nn

from beckon_backend.manifest import Signature

WEIGHTS_FILE = "weights.safetensors"
"""Beside the ONNX files: the same weights for PyTorch."""
_ANY_SIDE = 64


def as_onnx(network: nn.Module, signature: Signature) -> onnx.ModelProto:
    axes = {
        name: {axis: f"{name}_{axis}" if axis else "batch" for axis, side in sides if side < 0}
        for name, shape in {signature.input: signature.shape, **signature.outputs}.items()
        if (sides := enumerate([-1, *shape]))
    }
    shape = [_ANY_SIDE if side < 0 else side for side in signature.shape]
    written = io.BytesIO()
    # The newer exporter writes stack traces, with their file paths, into the model.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            network,
            (torch.zeros((2, *shape), dtype=getattr(torch, signature.dtype)),),
            written,  # type: ignore[arg-type]
            input_names=[signature.input],
            output_names=list(signature.outputs),
            dynamic_axes=axes,
            opset_version=17,
            do_constant_folding=False,  # which would fold batch norms in, and undo any rounding
            dynamo=False,
        )
    return onnx.load_from_string(written.getvalue())
