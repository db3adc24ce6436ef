"""Pauses between attempts."""

import random
from collections.abc import Iterator

_FIRST_S = 0.25


def pauses_s(longest_s: float) -> Iterator[float]:
    """They double, and vary, so that what failed together does not all come back together."""
    pause_s = _FIRST_S
    while True:
        yield pause_s * random.uniform(0.75, 1)
        pause_s = min(2 * pause_s, longest_s)
