"""What only a server's supervisor can say of it, as metrics."""

from dataclasses import dataclass

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily


@dataclass
class Supervision:
    is_working: bool
    restarts: int

    def collect(self) -> list[Metric]:
        works = "A real inference succeeds."
        replaced = "Times that Triton was replaced for a fault."
        return [
            GaugeMetricFamily("beckon_server_working", works, self.is_working),
            CounterMetricFamily("beckon_server_restarts", replaced, self.restarts),
        ]

    def as_text(self) -> bytes:
        return generate_latest(self)
