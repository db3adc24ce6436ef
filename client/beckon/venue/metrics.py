"""The gateway's metrics. They are read off it at each scrape, so what is removed leaves none."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from weakref import WeakKeyDictionary

from aiohttp import web
from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily as Counters
from prometheus_client.core import GaugeMetricFamily as Gauges
from prometheus_client.core import HistogramMetricFamily as Histograms
from prometheus_client.registry import Collector

from beckon.engines.hosting import Host
from beckon.events import Update
from beckon.venue.gateway import Gateway
from beckon.venue.journal import Fate
from beckon.venue.post import Post, State
from beckon.web import live, metrics_response

_BOUNDS_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1.0, 2.5)
_PREFIX = "beckon_gateway_"


class _Tally:
    def __init__(self) -> None:
        self._counts, self._sum_s = [0] * (len(_BOUNDS_S) + 1), 0.0

    def add(self, time_s: float) -> None:
        self._counts[bisect_left(_BOUNDS_S, time_s)] += 1
        self._sum_s += time_s

    def show_in(self, family: Histograms, camera: str) -> None:
        bounds = [*map(str, _BOUNDS_S), "+Inf"]
        buckets = list(zip(bounds, accumulate(self._counts), strict=True))
        family.add_metric([camera], buckets, self._sum_s)


class _GatewayCollector(Collector):
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._timings = WeakKeyDictionary[Post, tuple[_Tally, _Tally]]()
        gateway.listeners.append(self._time)

    def collect(self) -> Iterator[Metric]:
        gateway = self._gateway
        yield from self._cameras()
        yield from self._outputs()
        events = Counters(f"{_PREFIX}events", "Events.", labels=["camera", "gesture"])
        # From zero, or a rate would miss each one's first.
        for name, post in gateway.posts.items():
            for gesture in post.entry.settings().reported(gateway.gestures):
                events.add_metric([name, gesture], gateway.events[name, gesture])
        yield events
        failures = gateway.dispatcher.failures
        yield Counters(f"{_PREFIX}journal_failures", "Events that were not written.", failures)
        is_refused = gateway.complaint is not None
        yield Gauges(f"{_PREFIX}edit_pending", "The venue file is not what runs.", is_refused)

    def _time(self, post: Post, update: Update) -> None:
        if (timings := self._timings.get(post)) is None:
            timings = self._timings[post] = _Tally(), _Tally()
        timings[0].add(update.round_trip_s)
        timings[1].add(update.delay_s)

    def _cameras(self) -> Iterator[Metric]:
        up = Gauges(f"{_PREFIX}camera_up", "Its frames are being judged.", labels=["camera"])
        states = Gauges(f"{_PREFIX}camera_state", "1 for its state.", labels=["camera", "state"])
        reconnects = Counters(f"{_PREFIX}reconnects", "New starts.", labels=["camera", "peer"])
        frames = {
            kind: Counters(f"{_PREFIX}frames_{kind}", text, labels=["camera"])
            for kind, text in (
                ("sent", "Frames from the camera."),
                ("shed", "Frames dropped, here or by the server, to keep up."),
                ("lost", "Frames that could not be decoded."),
                ("previewed", "Frames decoded here, for the live page."),
            )
        }
        timings = [
            Histograms(f"{_PREFIX}{name}_seconds", text, labels=["camera"])
            for name, text in (
                ("round_trip", "From a request to its reply."),
                ("delay", "From the arrival of a request's first frame to its reply."),
            )
        ]
        for name, post in self._gateway.posts.items():
            up.add_metric([name], post.is_watched)
            now = post.state
            for state in State:
                states.add_metric([name, state], state is now)
            for peer in ("camera", "server"):
                reconnects.add_metric([name, peer], post.relay.reconnects[peer])
            for kind, family in frames.items():
                family.add_metric([name], post.counts[kind])
            for tally, histogram in zip(self._timings.get(post, ()), timings, strict=False):
                tally.show_in(histogram, name)
        yield from (up, states, reconnects, *frames.values(), *timings)

    def _outputs(self) -> Iterator[Metric]:
        up = Gauges(f"{_PREFIX}output_up", "Its last attempt succeeded.", labels=["output"])
        backlog = Gauges(f"{_PREFIX}output_backlog", "Events that wait.", labels=["output"])
        fates = Counters(
            f"{_PREFIX}deliveries", "What became of events.", labels=["output", "fate"]
        )
        for name, courier in self._gateway.dispatcher.couriers.items():
            up.add_metric([name], courier.trouble is None)
            backlog.add_metric([name], courier.backlog)
            for fate in (Fate.DELIVERED, Fate.EXPIRED, Fate.REFUSED):
                fates.add_metric([name, fate], courier.fates[fate])
        yield from (up, backlog, fates)


def metrics_app(gateway: Gateway, host: Host) -> web.Application:
    """With those of its embedded server, if it has one."""
    registry = CollectorRegistry()
    registry.register(_GatewayCollector(gateway))
    ProcessCollector(registry=registry)

    async def metrics(_: web.Request) -> web.Response:
        servers = await host.metrics() if host.metrics else b""
        return metrics_response(servers + generate_latest(registry))

    app = web.Application()
    app.add_routes([web.get("/metrics", metrics), web.get("/live", live)])
    return app
