"""Runs a pack's networks in this process, with ONNX Runtime."""

from collections.abc import Iterable, Sequence

import onnxruntime

from beckon_backend.errors import InputError
from beckon_backend.pack import NETWORK_TENSORS, Pack
from beckon_backend.picture import Floats, Pixels


class OnnxNetworks:
    """Each call uses one thread: cameras, not layers, are what is spread over cores."""

    def __init__(self, pack: Pack, names: Iterable[str] = NETWORK_TENSORS) -> None:
        self._sessions = {name: _load(pack, name) for name in names}

    def __call__(self, network: str, batch: Pixels) -> Sequence[Floats]:
        input_name, output_names = NETWORK_TENSORS[network]
        outputs: list[Floats] = self._sessions[network].run(output_names, {input_name: batch})
        return outputs


def _load(pack: Pack, network: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for every shape of input
    path = pack.weights(network)
    try:
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise InputError(f"{path}: not a usable ONNX model") from error
    shapes = {tensor.name: tensor.shape for tensor in session.get_inputs() + session.get_outputs()}
    input_name, output_names = NETWORK_TENSORS[network]
    if set(shapes) != {input_name, *output_names}:
        raise InputError(f"{path}: not a {network}: its tensors are {', '.join(shapes)}")
    names = input_name, *output_names
    for name, wanted in zip(names, pack.manifest.tensor_shapes(network), strict=True):
        found = [side if isinstance(side, int) else -1 for side in shapes[name][1:]]
        if len(found) != len(wanted) or any(
            -1 != own != side for own, side in zip(found, wanted, strict=True)
        ):
            raise InputError(f"{path}: its {name} is {found}, unlike its manifest's {wanted}")
    return session
