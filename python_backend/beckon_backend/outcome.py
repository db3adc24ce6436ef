"""What a watcher of either kind tells its camera."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from beckon_backend.activation import Activation, Firing
from beckon_backend.geometry import Box


class Subject(Protocol):
    """A tracked hand, or a window pack's gesture under way."""

    @property
    def number(self) -> int: ...

    @property
    def box(self) -> Box: ...

    @property
    def activation(self) -> Activation: ...

    @property
    def leader(self) -> int | None: ...

    @property
    def has_fired(self) -> bool: ...


class Fired(NamedTuple):
    """`box` is the hand as it fired, and `began_at` where it set out from, unless it posed."""

    track: int
    firing: Firing
    box: Box
    began_at: Box | None = None


class Outcome(NamedTuple):
    fired: list[Fired]
    ended: Sequence[Subject]
