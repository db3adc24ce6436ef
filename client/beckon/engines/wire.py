"""The contract's requests and replies as Triton's gRPC messages.

They are built directly, since tritonclient's wrappers copy each tensor several times.
"""

import re
import secrets
from typing import Any

import grpc
import numpy as np
from tritonclient.grpc import service_pb2

from beckon_backend.contract import GESTURES_MODEL, ErrorCode, Reply, Request
from beckon_backend.errors import ServerError
from beckon_backend.picture import Pixels

START_TIMEOUT_S = 5.0
"""How long a new sequence may wait for one of Triton's slots. Without it, it waits for ever."""


def new_sequence_id() -> int:
    """Random, since two clients that chose the same id would silently share one camera's state."""
    return secrets.randbits(63) or 1


def infer_message(model: str, request: Request) -> Any:
    message = service_pb2.ModelInferRequest(model_name=model)
    for name, tensor in request.to_tensors().items():
        datatype = "UINT8" if tensor.dtype == np.uint8 else "INT64"
        message.inputs.add(name=name, datatype=datatype, shape=tensor.shape)
        message.raw_input_contents.append(_bytes_of(tensor))
    return message


def _bytes_of(tensor: Pixels) -> bytes:
    """Those that `to_tensor` wrapped are not copied again."""
    source = getattr(tensor.base, "base", None)
    return (
        source if isinstance(source, bytes) and len(source) == tensor.nbytes else tensor.tobytes()
    )


def sequence_message(sequence: int, request: Request) -> Any:
    message = infer_message(GESTURES_MODEL, request)
    message.parameters["sequence_id"].int64_param = sequence
    if request.setup:
        message.parameters["sequence_start"].bool_param = True
        message.parameters["timeout"].int64_param = int(START_TIMEOUT_S * 1e6)
    if request.end:
        message.parameters["sequence_end"].bool_param = True
    return message


def reply_of(response: Any) -> Reply:
    return Reply.model_validate_json(response.raw_output_contents[0])


def reply_on_stream(response: Any) -> Reply:
    if not response:
        return Reply.refusal(ErrorCode.RESTART, "the server closed the stream")
    if response.error_message:
        return reply_of_failure(response.error_message)
    return reply_of(response.infer_response)


def reply_of_break(error: grpc.RpcError) -> Reply:
    return Reply.refusal(ErrorCode.RESTART, f"the connection broke ({error.code().name})")


def reply_of_failure(text: str) -> Reply:
    """Triton's own refusals come as text, with no code."""
    if "timeout of the corresponding sequence" in text:
        return Reply.refusal(ErrorCode.FULL, "the server is full: it has no sequence slot free")
    if refusal := re.search(r"'(refused by the proxy: .*)' is not found", text):
        return Reply.refusal(
            ErrorCode.FULL if "this client" in text else ErrorCode.BAD_INPUT, refusal[1]
        )
    if "Exceeds maximum queue size" in text:
        return Reply.refusal(ErrorCode.FULL, "the server is full: too many wait to be classified")
    if "unknown model" in text and "is not found" in text:
        raise ServerError(f"this server does not serve Beckon's models: {text}")
    return Reply.refusal(ErrorCode.RESTART, text.partition("\n")[0])
