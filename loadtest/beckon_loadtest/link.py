"""One sequence on a blocking gRPC stream, which is the kind that gevent can wait on."""

import queue
from pathlib import Path

import gevent
import grpc
from tritonclient.grpc import service_pb2_grpc

from beckon.engines import wire
from beckon.engines.remote import CHANNEL_OPTIONS
from beckon_backend.contract import ErrorCode, Reply, Request
from beckon_backend.errors import InputError

_REPLY_TIMEOUT_S, _GOODBYE_TIMEOUT_S = 10.0, 3.0


def credentials_of(ca: str, certificate: str, key: str) -> grpc.ChannelCredentials | None:
    """The names of PEM files, or empty."""
    if bool(certificate) != bool(key):
        raise InputError("--client-cert and --client-key go together")
    roots, private, chain = (
        Path(own).read_bytes() if own else None for own in (ca, key, certificate)
    )
    return grpc.ssl_channel_credentials(roots, private, chain) if ca or key else None


class Link:
    """It has a connection of its own, as a camera does, so that a proxy can share cameras out."""

    def __init__(self, host: str, credentials: grpc.ChannelCredentials | None) -> None:
        options = (*CHANNEL_OPTIONS, ("grpc.use_local_subchannel_pool", 1))
        self._channel = (
            grpc.secure_channel(host, credentials, options)
            if credentials
            else grpc.insecure_channel(host, options)
        )
        self._stub = service_pb2_grpc.GRPCInferenceServiceStub(self._channel)
        self._outbox: queue.Queue[object] = queue.Queue()
        self._replies = self._stub.ModelStreamInfer(iter(self._outbox.get, None))
        self._sequence, self._holds_slot = wire.new_sequence_id(), False

    def exchange(self, request: Request) -> Reply:
        self._holds_slot = True
        self._outbox.put(wire.sequence_message(self._sequence, request))
        watchdog = gevent.spawn_later(_REPLY_TIMEOUT_S, self._replies.cancel)
        try:
            response = next(self._replies, None)
        except grpc.RpcError as error:
            if error.code() is grpc.StatusCode.CANCELLED:
                return Reply.refusal(ErrorCode.RESTART, f"no answer in {_REPLY_TIMEOUT_S:g} s")
            return wire.reply_of_break(error)
        finally:
            watchdog.kill(block=False)
        self._holds_slot = not request.end
        return wire.reply_on_stream(response)

    def close(self) -> None:
        """Locust hangs at exit on a stream that is open, and the server would keep its place."""
        try:
            if self._holds_slot:
                goodbye = wire.sequence_message(self._sequence, Request([], end=True))
                self._stub.ModelInfer(goodbye, timeout=_GOODBYE_TIMEOUT_S)
        except grpc.RpcError:
            pass
        finally:
            self._outbox.put(None)
            self._replies.cancel()
            self._channel.close()
