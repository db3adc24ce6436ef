"""A PyTorch network as the ONNX model that a pack's manifest describes."""

import io
import warnings
from collections.abc import Collection
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from onnx.helper import make_node
from onnx.reference import ReferenceEvaluator
from torch import Tensor, nn

from beckon_backend.manifest import Signature

WEIGHTS_FILE = "weights.safetensors"
"""Beside a window pack's ONNX files: the same weights for PyTorch."""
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
            do_constant_folding=False,  # which would fold batch norms in, and rename weights
            dynamo=False,
        )
    return onnx.load_from_string(written.getvalue())


def store_smaller(model: onnx.ModelProto, names: Collection[str], in_bytes: bool) -> None:
    """Round those weights to 16 bits, or to 8. A runtime widens them once, as it loads them."""
    graph = model.graph
    for stored in [own for own in graph.initializer if own.name in names and len(own.dims) > 1]:
        name, weights = stored.name, numpy_helper.to_array(stored)
        if in_bytes:
            steps = np.abs(weights).max(tuple(range(1, weights.ndim)), keepdims=True) / 127 + 1e-12
            small = (weights / steps).round().astype(np.int8)
            graph.initializer.append(numpy_helper.from_array(steps, f"{name}.steps"))
            graph.node.insert(0, make_node("Mul", [f"{name}.wide", f"{name}.steps"], [name]))
        else:
            small = weights.astype(np.float16)
        stored.CopyFrom(numpy_helper.from_array(small, f"{name}.small"))
        wide = f"{name}.wide" if in_bytes else name
        graph.node.insert(0, make_node("Cast", [stored.name], [wide], to=onnx.TensorProto.FLOAT))


def weights_in(path: Path) -> dict[str, Tensor]:
    """All that the model holds or works out without its input, by PyTorch's names."""
    graph = onnx.load(path).graph
    known = {stored.name: numpy_helper.to_array(stored) for stored in graph.initializer}
    for node in graph.node:
        if node.op_type in ("Cast", "Mul", "Identity") and known.keys() >= set(node.input):
            inputs = {name: known[name] for name in node.input}
            known[node.output[0]] = np.asarray(*ReferenceEvaluator(node).run(None, inputs))
    return {name: torch.tensor(array) for name, array in known.items()}
