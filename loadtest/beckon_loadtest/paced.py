"""A file, replayed as a live camera would send it."""

import time
from collections.abc import Generator
from dataclasses import dataclass, replace

from beckon.sources import Source
from beckon.sources.footage import Footage
from beckon_backend.contract import Packet


@dataclass(frozen=True)
class PacedSource(Source):
    """Gives each packet when it falls due, counting from `start_s` on the monotonic clock."""

    start_s: float = 0.0

    @property
    def is_live(self) -> bool:
        return True

    def open(self) -> Footage:
        footage = super().open()
        return replace(footage, packets=self._paced(footage), live=True)

    def _paced(self, footage: Footage) -> Generator[Packet, None, None]:
        for packet in footage.packets:
            time.sleep(max(self.start_s + packet.time_us / 1e6 - time.monotonic(), 0))
            yield packet
