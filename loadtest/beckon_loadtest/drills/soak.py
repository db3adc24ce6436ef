"""Cameras come and go for a long time, and memory must stay flat."""

import statistics
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path

from beckon_loadtest import rig
from beckon_loadtest.drills import Verdict
from beckon_loadtest.drills.site import deployed, memory_mb

_CAMERAS, _CHANGES_EVERY_S, _FLAT_WITHIN = 6, 2.0, 0.05
_WARM_UP_SHARE = 1 / 6


def drill(deploy: Path, duration_s: float) -> Iterator[Verdict]:
    """One server runs its networks inline, and one by BLS, where leaks have been reported."""
    with deployed(deploy, [("--networks=inline",), ("--networks=bls",)], running=2) as site:
        names = deque((f"camera{number}" for number in range(_CAMERAS)), maxlen=_CAMERAS)
        gateway = site.start_gateway(names)
        programs = {"inline server": site.servers[0], "BLS server": site.servers[1]}
        others: dict[str, rig.Program] = {"gateway": gateway, "proxy": site.proxy}
        readings, number, end_s = (
            defaultdict[str, list[float]](list),
            _CAMERAS,
            time.monotonic() + duration_s,
        )
        while time.monotonic() < end_s:
            time.sleep(_CHANGES_EVERY_S)
            names.append(f"camera{(number := number + 1)}")
            gateway.write(site.venue(names))
            for name, program in (programs | others).items():
                resident_mb, shared_mb = memory_mb(program)
                readings[f"{name}'s memory"].append(resident_mb)
                if name in programs:
                    readings[f"{name}'s /dev/shm"].append(shared_mb)
        restarts = sum(
            rig.figures(own.metrics_url, "beckon_server_restarts_total").get("", 1)
            for own in site.servers
        )
        crashes = restarts + sum(own.process.poll() is not None for own in others.values())
        seen = {event.camera for event in site.events()}
        found = f"{crashes:g} crashes; {number} cameras came, and {len(seen)} gave events"
        yield Verdict("stay up", not crashes and len(seen) > number - _CAMERAS, found)
        for name, own in readings.items():
            part = max(round(_WARM_UP_SHARE * len(own)), 1)
            early, late = statistics.median(own[part : 2 * part]), statistics.median(own[-part:])
            found = f"{early:.1f} MB after warm-up, {late:.1f} at the end ({late / early - 1:+.1%})"
            yield Verdict(name, late <= early * (1 + _FLAT_WITHIN), found)
