"""Makes a venue's certificates: an authority of its own, the servers', and the clients'."""

import ipaddress
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID as Use

from beckon.certs import AUTHORITY, CERTIFICATE, KEY
from beckon_backend.errors import InputError, filling

_AUTHORITY_KEY, _AUTHORITY_DAYS = "ca.key", 20 * 365
_ALWAYS = ("beckon", "localhost", "127.0.0.1")
"""The proxy knows every server by the first, since their addresses come and go."""
_PEM = serialization.Encoding.PEM


class _Holder(NamedTuple):
    key: ec.EllipticCurvePrivateKey
    certificate: x509.Certificate


def make_certs(
    folder: Path, hosts: Sequence[str], clients: Sequence[str], days: int
) -> Iterator[tuple[Path, bool]]:
    """Gives each folder, and whether it is new. Nothing that is there is replaced."""
    names = [_alternative_name(host) for host in dict.fromkeys((*_ALWAYS, *hosts))]
    for client in clients:
        if not re.fullmatch(r"\w[\w.-]{0,63}", client) or client in (
            "server",
            AUTHORITY,
            _AUTHORITY_KEY,
        ):
            raise InputError(f"{client!r} cannot name a client's folder")
    authority = _authority(folder)
    if (folder / "server").exists() and not {*hosts} <= {*names_in(folder / "server")}:
        raise InputError(f"{folder / 'server'}: is for other hosts; remove it to make another")
    for name in ("server", *clients):
        if is_new := not (folder / name).exists():
            # A server asks itself for inferences, and a proxy asks the servers.
            uses = [Use.CLIENT_AUTH, *[Use.SERVER_AUTH] * (name == "server")]
            extensions: list[x509.ExtensionType] = [x509.ExtendedKeyUsage(uses)]
            extensions += [x509.SubjectAlternativeName(names)] * (name == "server")
            with filling(folder / name) as own:
                _save(_issue(name, days, authority, extensions), own / KEY, own / CERTIFICATE)
                (own / AUTHORITY).write_bytes(authority.certificate.public_bytes(_PEM))
        yield folder / name, is_new


def names_in(folder: Path) -> list[str]:
    """The hosts that a folder's certificate is for."""
    certificate = x509.load_pem_x509_certificate((folder / CERTIFICATE).read_bytes())
    kinds = (own.value for own in certificate.extensions)
    found = [own for own in kinds if isinstance(own, x509.SubjectAlternativeName)]
    return [str(name.value) for names in found for name in names]


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        if not re.fullmatch(r"(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*", host, re.IGNORECASE):
            raise InputError(f"{host!r} is not a host's name or address; give no port") from None
        return x509.DNSName(host)


def _authority(folder: Path) -> _Holder:
    key_file, certificate_file = folder / _AUTHORITY_KEY, folder / AUTHORITY
    if not (key_file.exists() or certificate_file.exists()):
        signs = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        folder.mkdir(parents=True, exist_ok=True)
        _save(_issue("Beckon venue", _AUTHORITY_DAYS, None, [signs]), key_file, certificate_file)
    try:
        key = serialization.load_pem_private_key(key_file.read_bytes(), None)
        certificate = x509.load_pem_x509_certificate(certificate_file.read_bytes())
        if (
            isinstance(key, ec.EllipticCurvePrivateKey)
            and key.public_key() == certificate.public_key()
        ):
            return _Holder(key, certificate)
    except (ValueError, TypeError):
        pass
    raise InputError(f"{folder}: its authority is not one that `beckon certs` made")


def _issue(
    name: str, days: int, issuer: _Holder | None, extensions: Sequence[x509.ExtensionType]
) -> _Holder:
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    signer = issuer.key if issuer else key
    builder = x509.CertificateBuilder(
        issuer.certificate.subject if issuer else subject,
        subject,
        key.public_key(),
        x509.random_serial_number(),
    )
    builder = builder.not_valid_before(now - timedelta(days=1))  # cameras' clocks are often slow
    builder = builder.not_valid_after(now + timedelta(days=days))
    builder = builder.add_extension(x509.BasicConstraints(issuer is None, None), critical=True)
    for extension in (
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
        *extensions,
    ):
        builder = builder.add_extension(extension, critical=False)
    return _Holder(key, builder.sign(signer, hashes.SHA256()))


def _save(holder: _Holder, key_file: Path, certificate_file: Path) -> None:
    key_file.touch(0o600, exist_ok=False)
    form = serialization.PrivateFormat.PKCS8
    key_file.write_bytes(holder.key.private_bytes(_PEM, form, serialization.NoEncryption()))
    certificate_file.write_bytes(holder.certificate.public_bytes(_PEM))
