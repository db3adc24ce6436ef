"""Where events go. Every method may block, so each output has a thread of its own."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from beckon.events import Event
from beckon_backend.errors import BeckonError


class OutputError(BeckonError):
    """It failed, and is worth trying again. The text holds no secret."""


class RefusedError(OutputError):
    """The receiver will never take this event."""


class Presence(NamedTuple):
    """What a gateway can say of itself. `cameras` tells which are watched, by name."""

    shard: str = ""
    cameras: Callable[[], Mapping[str, bool]] = dict
    gestures: Callable[[str], Sequence[str]] = lambda _: ()


class Output:
    """`shown` says where it sends, without any secret."""

    shown: str

    def check(self) -> str:
        """Try it as far as can be done without acting, and say how far that was."""
        raise NotImplementedError

    def tend(self) -> None:
        """Called before each event, and now and then between them."""

    def send(self, event: Event) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """It may be used again afterwards."""


def cause_of(error: Exception) -> str:
    """Libraries put whole URLs in their own errors, so only the system's words are kept."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, BeckonError | OSError):
        cause = cause.__cause__ or cause.__context__
    return getattr(cause, "strerror", None) or str(cause or "") or type(error).__name__
