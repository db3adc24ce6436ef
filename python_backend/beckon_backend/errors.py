"""Errors, divided by who must act."""

from pydantic import ValidationError


class BeckonError(Exception):
    """The root of every error that Beckon raises on purpose. Its text is one line."""


class InputError(BeckonError):
    """A source, setting, pack or data set is wrong: the user must mend it."""


class ServerError(BeckonError):
    """The server cannot be started or reached, or has failed: its operator must act."""


class ServerFullError(ServerError):
    """The server already has as many cameras as it admits."""


def describe(error: ValidationError) -> str:
    """Each fault as `place: cause`, on one line."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"]]))
        for fault in error.errors()
    )
