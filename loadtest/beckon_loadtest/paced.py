"""A file, replayed as a live camera would send it."""

from dataclasses import dataclass, replace

from beckon.sources import Source
from beckon.sources.footage import Footage
from beckon.sources.paced import paced


@dataclass(frozen=True)
class PacedSource(Source):
    """Gives each packet when it falls due, counting from `start_s` on the monotonic clock."""

    start_s: float = 0.0

    @property
    def is_live(self) -> bool:
        return True

    def open(self) -> Footage:
        footage = super().open()
        return replace(footage, packets=paced(footage.packets, self.start_s), live=True)
