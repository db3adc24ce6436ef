"""Drills: faults, floods and long runs, against programs of their own on loopback."""

from typing import NamedTuple


class Verdict(NamedTuple):
    trial: str
    has_passed: bool
    found: str
