"""Runs a pack's networks in this process, each kind on the runtime that is fastest for it."""

import os
import sys
import threading
from collections import deque
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from beckon_backend.driver import Networks
from beckon_backend.errors import InputError
from beckon_backend.manifest import Signature
from beckon_backend.pack import Pack
from beckon_backend.picture import Floats, Pixels

_MOST_ABREAST = 8


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def load_networks(pack: Pack, names: Iterable[str] | None = None, instances: int = 1) -> Networks:
    """`instances` is how many processes will share this machine's cores to run them."""
    manifest = pack.manifest
    signatures = manifest.all_networks if manifest.kind == "streaming" else manifest.networks
    threads = max(cores() // instances, 1)
    loaded = {
        name: _OpenVino(pack.weights(name), signatures[name], threads)
        if manifest.kind == "window"
        else _Onnx(pack.weights(name), signatures[name])
        for name in names or manifest.networks
    }
    return lambda network, batch: loaded[network].run(batch)


class _Onnx:
    """For small 2D networks. Each call has one thread: cameras are what is spread over cores."""

    def __init__(self, path: Path, signature: Signature) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for every shape of input
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise InputError(f"{path}: not a usable ONNX model") from error
        shapes = {
            tensor.name: [side if isinstance(side, int) else -1 for side in tensor.shape]
            for tensor in self._session.get_inputs() + self._session.get_outputs()
        }
        _check(path, shapes, signature)
        self._input, self._outputs = signature.input, list(signature.outputs)

    def run(self, batch: Pixels) -> Sequence[Floats]:
        outputs: list[Floats] = self._session.run(self._outputs, {self._input: batch})
        return outputs


class _OpenVino:
    """For 3D networks. Windows go abreast, a core each, and any left over gets all the cores."""

    def __init__(self, path: Path, signature: Signature, threads: int) -> None:
        core = _import_openvino().Core()
        try:
            model = core.read_model(path)
        except RuntimeError as error:
            raise InputError(f"{path}: not a usable ONNX model") from error
        shapes = {
            tensor.any_name: [
                side.get_length() if side.is_static else -1 for side in tensor.partial_shape
            ]
            for tensor in model.inputs + model.outputs
        }
        _check(path, shapes, signature)
        model.reshape([1, *signature.shape])
        settings = {
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": "f32",  # or newer processors would use 16 bits
            "ENABLE_CPU_PINNING": False,  # or every instance would take the same cores
            "ENABLE_HYPER_THREADING": True,
        }
        self._alone = core.compile_model(model, "CPU", settings).create_infer_request()
        self._abreast, streams = [self._alone], min(threads, _MOST_ABREAST)
        if streams > 1:
            compiled = core.compile_model(model, "CPU", settings | {"NUM_STREAMS": streams})
            self._abreast = [compiled.create_infer_request() for _ in range(streams)]
        self._outputs, self._lock = list(signature.outputs), threading.Lock()

    def run(self, batch: Pixels) -> Sequence[Floats]:
        results, windows = list[list[Floats]](), deque(batch[:, None])
        with self._lock:
            while windows:
                requests = self._abreast if len(windows) >= len(self._abreast) else [self._alone]
                for request in requests:
                    request.start_async(windows.popleft(), share_inputs=True)
                for request in requests:
                    request.wait()
                    results.append([request.get_tensor(name).data.copy() for name in self._outputs])
        return [np.concatenate(outputs) for outputs in zip(*results, strict=True)]


def _import_openvino() -> Any:
    """Without its model converter, which reports to Google Analytics as it is imported."""
    converter = "openvino.tools.ovc"
    sys.modules.setdefault(converter, None)  # type: ignore[arg-type]
    try:
        import openvino
    finally:
        if sys.modules.get(converter, True) is None:
            del sys.modules[converter]
    return openvino


def _check(path: Path, shapes: dict[str, list[int]], signature: Signature) -> None:
    declared = {signature.input: signature.shape, **signature.outputs}
    if shapes.keys() != declared.keys():
        raise InputError(f"{path}: not a {path.stem}: its tensors are {', '.join(shapes)}")
    for name, wanted in declared.items():
        found = shapes[name][1:]
        if len(found) != len(wanted) or any(
            -1 != own != side for own, side in zip(found, wanted, strict=True)
        ):
            raise InputError(f"{path}: its {name} is {found}, unlike its manifest's {wanted}")
