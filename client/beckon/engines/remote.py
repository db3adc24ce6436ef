"""A Triton server, over gRPC."""

import asyncio
from contextlib import suppress
from pathlib import Path

import grpc
from tritonclient.grpc import service_pb2, service_pb2_grpc

from beckon.certs import read_certs
from beckon.engines import wire
from beckon_backend.contract import CLASSIFY_MODEL, ErrorCode, Reply, Request
from beckon_backend.errors import ServerError

REPLY_TIMEOUT_S = 30.0
_CONNECT_TIMEOUT_S = 5.0
_GOODBYE_TIMEOUT_S = 1.0
CHANNEL_OPTIONS = (
    ("grpc.enable_http_proxy", 0),  # a proxy set for the web must not be sent the cameras
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.enable_retries", 0),
)


class RemoteEngine:
    """`certs` is a folder for TLS. `name` is the server's in its certificate, if not its host."""

    def __init__(self, address: str, certs: Path | None = None, name: str | None = None) -> None:
        self._address, self._is_secure = address, certs is not None
        options = (*CHANNEL_OPTIONS, *[("grpc.ssl_target_name_override", name)] * bool(name))
        self._channel = (
            grpc.aio.secure_channel(
                address, grpc.ssl_channel_credentials(*read_certs(certs)), options
            )
            if certs
            else grpc.aio.insecure_channel(address, options)
        )
        self._stub = service_pb2_grpc.GRPCInferenceServiceStub(self._channel)

    async def connect(self) -> None:
        try:
            await self._stub.ServerLive(service_pb2.ServerLiveRequest(), timeout=_CONNECT_TIMEOUT_S)
        except grpc.aio.AioRpcError as error:
            doubt = "accepts these certificates" if self._is_secure else "answers"
            hint = "" if self._is_secure else "; if it uses TLS, give the client's certificates"
            raise ServerError(f"no Triton server {doubt} at {self._address}{hint}") from error

    def link(self) -> "_RemoteLink":
        return _RemoteLink(self._stub)

    async def classify(self, request: Request) -> Reply:
        message = wire.infer_message(CLASSIFY_MODEL, request)
        try:
            return wire.reply_of(await self._stub.ModelInfer(message, timeout=REPLY_TIMEOUT_S))
        except grpc.aio.AioRpcError as error:
            return wire.reply_of_failure(error.details() or error.code().name)

    async def close(self) -> None:
        await self._channel.close()


class _RemoteLink:
    """Each camera has its own gRPC stream, since Triton answers a stream's requests in order."""

    def __init__(self, stub: service_pb2_grpc.GRPCInferenceServiceStub) -> None:
        self._stub, self._stream = stub, stub.ModelStreamInfer()
        self._sequence = wire.new_sequence_id()
        self._holds_slot = self._is_in_step = False

    async def exchange(self, request: Request) -> Reply:
        self._holds_slot, self._is_in_step = True, False
        try:
            async with asyncio.timeout(REPLY_TIMEOUT_S):
                with suppress(asyncio.InvalidStateError):  # the read says why the stream is over
                    await self._stream.write(wire.sequence_message(self._sequence, request))
                response = await self._stream.read()
        except grpc.aio.AioRpcError as error:
            return wire.reply_of_break(error)
        except TimeoutError:
            return Reply.refusal(ErrorCode.RESTART, f"no answer in {REPLY_TIMEOUT_S:g} s")
        self._holds_slot = not (request.end and response and not response.error_message)
        self._is_in_step = bool(response)
        return wire.reply_on_stream(response)

    async def close(self) -> None:
        """Give back the camera's place now, rather than at the idle timeout."""
        with suppress(grpc.aio.AioRpcError, asyncio.InvalidStateError, TimeoutError):
            async with asyncio.timeout(_GOODBYE_TIMEOUT_S):
                if self._holds_slot:
                    goodbye = wire.sequence_message(self._sequence, Request([], end=True))
                    if self._is_in_step:  # behind a proxy, only this stream leads to its server
                        await self._stream.write(goodbye)
                        await self._stream.read()
                    else:
                        await self._stub.ModelInfer(goodbye)
                await self._stream.done_writing()
                await self._stream.code()
        self._stream.cancel()
