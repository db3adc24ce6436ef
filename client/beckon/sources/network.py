"""Cameras on a network: RTSP, and MJPEG over HTTP. Their packets are passed on undecoded."""

import re
import time
from collections.abc import Generator
from typing import NamedTuple, Self
from urllib.parse import quote, unquote

import av
from av.container import InputContainer

from beckon.sources.footage import Footage, microseconds
from beckon.sources.video import PASSED_ON
from beckon_backend.contract import Flag, Packet
from beckon_backend.errors import InputError

OPEN_TIMEOUT_S, SILENCE_S = 8.0, 4.0
_SCHEME = r"\s*([a-z][a-z0-9+.-]+)://"
# People paste passwords unescaped, so the login runs to the last @.
_URL = re.compile(
    _SCHEME + r"(?:([^:/]*)(?::([^/]*))?@)?([\w.-]+|\[[0-9a-f:.]+\])(:\d{1,5})?([/?][^@]*?)?\s*",
    re.IGNORECASE,
)
_KEYFRAME = Flag.KEYFRAME.value
_OPTIONS = {
    "rtsp_flags": "prefer_tcp",
    "allowed_media_types": "video",
    # Without these FFmpeg would hold seconds of video back, to study it.
    "probesize": "32",
    "analyzeduration": "1",
    "fpsprobesize": "0",
    # A camera must not be able to point FFmpeg at a file, or at another kind of parser.
    "protocol_whitelist": "rtsp,rtsps,http,https,tcp,tls,udp,rtp",
    "format_whitelist": "rtsp,mpjpeg,mjpeg",
    "http_proxy": "",
}


class LoginError(InputError):
    """Cameras lock an account that is tried too often."""


class Address(NamedTuple):
    """A camera's URL, in parts. Its path may hold a password too, so only `shown` is ever shown."""

    scheme: str
    username: str
    password: str
    host: str
    port: str
    path: str
    verify: bool = True

    @classmethod
    def parse(cls, url: str) -> Self:
        """
        >>> Address.parse("RTSP://admin:p@ssw#rd@10.0.0.7:554/live?key=1").url
        'rtsp://admin:p%40ssw%23rd@10.0.0.7:554/live?key=1'
        """
        if re.search("/.*@", url.partition("://")[2]):  # either could be the end of the host
            raise InputError(
                "has a / before an @: write a password's / as %2F, or a path's @ as %40"
            )
        if not (match := _URL.fullmatch(url)) or int((match[5] or ":1")[1:]) not in range(1, 65536):
            raise InputError("is not a URL such as rtsp://USER:PASSWORD@HOST:554/PATH")
        scheme, username, password, host, port, path = match.groups("")
        if scheme.lower() not in ("rtsp", "rtsps", "http", "https"):
            raise InputError("is not a camera's URL, which begins with rtsp:// or http://")
        return cls(scheme.lower(), unquote(username), unquote(password), host, port, path)

    def signed_in(self, username: str | None, password: str | None) -> Self:
        return self._replace(username=username or self.username, password=password or self.password)

    @property
    def shown(self) -> str:
        return f"{self.scheme}://{self.host}{self.port}"

    @property
    def url(self) -> str:
        login = f"{quote(self.username, safe='')}:{quote(self.password, safe='')}@"
        return f"{self.scheme}://{login * (login != ':@')}{self.host}{self.port}{self.path}"

    def __repr__(self) -> str:
        return self.shown


def is_url(place: str) -> bool:
    return bool(re.match(_SCHEME, place, re.IGNORECASE))


def without_secrets(url: str) -> str:
    match = _URL.fullmatch(url)
    return f"{match[1]}://{match[4]}{match[5] or ''}" if match else f"{url.partition('://')[0]}://…"


def open_camera(address: Address) -> Footage:
    options = _OPTIONS | {"tls_verify": str(int(address.verify))}
    give_up_s = time.monotonic() + OPEN_TIMEOUT_S
    try:
        container = av.open(
            address.url,
            container_options=options,
            metadata_errors="replace",
            timeout=(OPEN_TIMEOUT_S, SILENCE_S),
        )
    except av.FFmpegError as error:
        is_late = time.monotonic() >= give_up_s  # which FFmpeg reports as invalid data
        # Its own error has the whole URL in it.
        raise (InputError("does not answer") if is_late else _failure(error, address)) from None
    context = container.streams.video[0].codec_context if container.streams.video else None
    if context is None or (codec := PASSED_ON.get(context.name)) is None:
        found = context.name if context else "no video"
        container.close()
        raise InputError(f"sends {found}; set the camera to H.264, H.265 or MJPEG")
    packets = _packets(container, address)
    return Footage(codec, packets, parameter_sets=context.extradata or b"", live=True)


def _packets(container: InputContainer, address: Address) -> Generator[Packet, None, None]:
    """MJPEG over HTTP has no timestamps, so its frames are timed as they come."""
    stream, start_s = container.streams.video[0], time.monotonic()
    tick_us, time_us = 1e6 * float(stream.time_base or 0), 0
    is_timed = address.scheme.startswith("rtsp")
    with container:
        try:
            for packet in container.demux(stream):
                if not is_timed:
                    time_us = microseconds(time.monotonic() - start_s)
                elif (pts := packet.pts) is not None:
                    time_us = round(pts * tick_us)
                if data := bytes(packet):
                    yield Packet(data, time_us, _KEYFRAME if packet.is_keyframe else 0)
        except av.ExitError:
            raise InputError(f"has sent nothing for {SILENCE_S:g} s") from None
        except av.FFmpegError as error:
            raise _failure(error, address) from None
    raise InputError("closed the connection")


def _failure(error: av.FFmpegError, address: Address) -> InputError:
    if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
        return LoginError("refused the username or the password")
    if isinstance(error, av.HTTPNotFoundError):
        return InputError("has no stream at that path")
    if isinstance(error, TimeoutError):
        return InputError("does not answer")
    if isinstance(error, av.InvalidDataError | av.ArgumentError):
        return InputError("answers, but not with RTSP or MJPEG video")
    is_secure = address.verify and address.scheme in ("rtsps", "https")
    doubt = ", or its certificate is not trusted" * is_secure
    cause = "no such host" if error.errno == 5 and not is_secure else error.strerror
    return InputError(f"cannot be reached: {cause}{doubt}")
