"""A folder of certificates, named as in a Kubernetes TLS secret."""

import ssl
from pathlib import Path
from typing import NamedTuple

from beckon_backend.errors import InputError

AUTHORITY, CERTIFICATE, KEY = "ca.crt", "tls.crt", "tls.key"


class Certs(NamedTuple):
    """PEM. A client that has only the authority's can check the server, and stays anonymous."""

    authority: bytes
    key: bytes | None
    certificate: bytes | None


def read_certs(folder: Path, needs_own: bool = False) -> Certs:
    """gRPC would say no more of a bad file than that the connection failed."""
    has_own = needs_own or (folder / KEY).exists() or (folder / CERTIFICATE).exists()
    for name in (AUTHORITY, CERTIFICATE, KEY) if has_own else (AUTHORITY,):
        if not (folder / name).is_file():
            raise InputError(f"{folder}: has no {name}; `beckon certs` makes such folders")
    try:
        context = ssl.create_default_context(cafile=folder / AUTHORITY)
        if has_own:
            context.load_cert_chain(folder / CERTIFICATE, folder / KEY, password="")
    except ssl.SSLError as error:
        raise InputError(f"{folder}: these are not PEM certificates and their own key") from error
    own = [(folder / name).read_bytes() if has_own else None for name in (KEY, CERTIFICATE)]
    return Certs((folder / AUTHORITY).read_bytes(), *own)
