"""Where a server listens, and who may speak to it."""

import ipaddress
import os
import secrets
import socket
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from beckon.certs import AUTHORITY, CERTIFICATE, KEY, read_certs
from beckon.server.install import is_mended
from beckon_backend.errors import InputError, ServerError

LOOPBACK = "127.0.0.1"
_CLOSED = "shared-memory,model-config,model-repository,statistics,trace,logging"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.casefold() == "localhost"


def cannot_listen(where: str, error: OSError) -> ServerError:
    cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
    return ServerError(f"cannot listen on port {where}: {cause}")


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


@dataclass(frozen=True)
class Listener:
    """A port of 0 is any that is free. With `certs` it speaks only TLS."""

    host: str = LOOPBACK
    port: int = 0
    certs: Path | None = None
    is_mutual: bool = True

    def __post_init__(self) -> None:
        if self.certs:
            read_certs(self.certs, needs_own=True)
        if not (is_loopback(self.host) or (self.certs and self.is_mutual) or is_mended()):
            raise InputError(
                f"the embedded server listens on {self.host} only with mutual TLS; "
                "make certificates with `beckon certs`, and give --certs"
            )

    def claimed(self) -> Self:
        """With a port that is free now."""
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            with socket.create_server((self.host, self.port), family=family) as trial:
                return replace(self, port=trial.getsockname()[1])
        except OSError as error:
            raise cannot_listen(str(self.port), error) from error

    @property
    def near_host(self) -> str:
        """How this machine reaches it."""
        return {"0.0.0.0": LOOPBACK, "::": "::1"}.get(self.host, self.host)

    @property
    def address(self) -> str:
        return f"{bracketed(self.near_host)}:{self.port}"

    def flags(self) -> list[str]:
        flags = [
            "--allow-http=false",
            f"--grpc-address={bracketed(self.host)}",
            f"--grpc-port={self.port}",
            # All but inference and health need a key, which nobody is told.
            f"--grpc-restricted-protocol={_CLOSED}:key={secrets.token_hex(16)}",
            "--model-control-mode=none",
        ]
        if self.certs:
            folder = self.certs.absolute()
            flags += [
                f"--grpc-use-ssl{'-mutual' * self.is_mutual}=true",
                f"--grpc-root-cert={folder / AUTHORITY}",
                f"--grpc-server-cert={folder / CERTIFICATE}",
                f"--grpc-server-key={folder / KEY}",
            ]
        return flags
