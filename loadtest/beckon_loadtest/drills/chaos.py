"""Servers and the proxy fail, one after another, under eight cameras whose gestures are known."""

import math
import shutil
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from beckon_backend.pack import Pack
from beckon_loadtest import rig
from beckon_loadtest.drills import Verdict
from beckon_loadtest.drills.site import FIRES_AT_S, POSE_EVERY_S, POSES, Site, deployed

FAULTS = ("kill", "stub", "freeze", "hang", "proxy", "pack", "add", "drain")
_CAMERAS = [f"camera{number}" for number in range(8)]
_KILL_S, _FREEZE_S, _UNBROKEN_S = 5.0, 10.0, 1.0
_POLLS_EVERY_S, _AFTERMATH_S = 0.1, 2 * POSE_EVERY_S
_POSE_SPANS_S = (-0.7, 0.6)
"""From when its hand begins to rise until it is lowered, counting from when it should fire."""


def drill(deploy: Path, faults: Collection[str] = FAULTS) -> Iterator[Verdict]:
    with TemporaryDirectory(prefix="beckon-pack-") as scratch:
        (link := Path(scratch, "live")).symlink_to(Pack.open().folder)
        with deployed(deploy, [(), [f"--pack={link}"], ()], running=2) as site:
            chaos = _Chaos(site, link)
            yield from (getattr(chaos, fault)() for fault in FAULTS if fault in faults)


class _Chaos:
    def __init__(self, site: Site, pack_link: Path) -> None:
        self._site, self._gateway, self._pack_link = site, site.start_gateway(_CAMERAS), pack_link
        self._running = site.servers[:2]
        rig.wait_for(lambda: all(map(site.events, _CAMERAS)), "the first gestures")

    def kill(self) -> Verdict:
        victim = self._site.servers[0]
        verdict = self._trial("kill a server", victim, victim.kill, _KILL_S)
        victim.start()
        return verdict

    def stub(self) -> Verdict:
        victim = self._site.servers[1]
        return self._trial("kill a stub", victim, victim.stubs()[0].kill, _KILL_S)

    def freeze(self) -> Verdict:
        """All of it, as when its machine stops, so that only the proxy can notice."""
        family = (victim := self._site.servers[0]).family()
        try:
            return self._trial(
                "freeze a server", victim, lambda: _each(family, "suspend"), _FREEZE_S
            )
        finally:
            _each(family, "resume")

    def hang(self) -> Verdict:
        victim = self._site.servers[1]
        return self._trial("freeze a stub", victim, victim.stubs()[0].suspend, _FREEZE_S)

    def proxy(self) -> Verdict:
        def restart() -> None:
            self._site.proxy.kill()
            self._site.proxy.start()

        return self._trial("restart the proxy", None, restart, _KILL_S, _CAMERAS)

    def pack(self) -> Verdict:
        victim, link = self._site.servers[1], self._pack_link

        def change() -> None:
            copy = shutil.copytree(link, link.with_name("copy"))
            (pointer := link.with_name("next")).symlink_to(copy)
            pointer.replace(link)

        def is_taken() -> bool:
            return "the new pack is being served" in victim.said()

        return self._trial("change a pack", victim, change, _KILL_S, until=is_taken)

    def add(self) -> Verdict:
        def start() -> None:
            self._running.append(self._site.stack.enter_context(self._site.servers[2]))

        verdict = self._trial("add a server", None, start, _UNBROKEN_S, until=self._is_even)
        shares = " + ".join(str(len(_cameras_on(server))) for server in self._running)
        return verdict._replace(found=f"{verdict.found}; the servers now have {shares}")

    def drain(self) -> Verdict:
        victim = self._site.servers[0]

        def has_ended() -> bool:
            return victim.process.poll() is not None

        return self._trial(
            "drain a server", None, victim.process.terminate, _UNBROKEN_S, until=has_ended
        )

    def _is_even(self) -> bool:
        loads = [len(_cameras_on(server)) for server in self._running]
        return sum(loads) == len(_CAMERAS) and max(loads) - min(loads) <= 1

    def _trial(
        self,
        name: str,
        victim: rig.Server | None,
        fault: Callable[[], object],
        within_s: float,
        struck: Collection[str] = (),
        until: Callable[[], bool] = lambda: True,
    ) -> Verdict:
        """Only cameras that are `struck`, or on the victim, may miss anything."""
        rig.wait_for(self._is_even, "the cameras to be shared out")
        struck, began_s = _cameras_on(victim) if victim else struck, time.time()
        answers = _Answers(self._gateway)
        with ThreadPoolExecutor(1) as pool:
            striking = pool.submit(fault)
            answers.watch(lambda: striking.done() and until() and answers.have_flowed())
            striking.result()
        missed, repeated, excused = 0, 0, 0
        for camera in _CAMERAS:
            gap_s = answers.longest_gaps_s[camera] if camera in struck else (-math.inf, -math.inf)
            for due_s, count in self._fired(camera, began_s - POSE_EVERY_S, time.time() - 1):
                is_in_gap = (
                    due_s + _POSE_SPANS_S[1] > min(gap_s[0], began_s)
                    and due_s + _POSE_SPANS_S[0] < gap_s[1]
                )
                missed += not count and not is_in_gap
                excused += not count and is_in_gap
                repeated += count > 1
        gaps_s = {camera: end - start for camera, (start, end) in answers.longest_gaps_s.items()}
        worst_s = max(gaps_s[camera] for camera in struck or _CAMERAS)
        found = (
            f"{len(struck)} cameras struck; longest gap {worst_s:.1f} s; "
            f"{excused} gestures lost in it, {missed} outside it, {repeated} repeated"
        )
        return Verdict(name, worst_s <= within_s and not missed and not repeated, found)

    def _fired(self, camera: str, since_s: float, until_s: float) -> Iterator[tuple[float, int]]:
        """When each gesture was due, and how many events it got. A wrong one counts as two."""
        first, *_ = events = self._site.events(camera)
        assert first.at
        zero_s, counts = first.at.timestamp() - first.time_s + FIRES_AT_S, Counter[int]()
        for event in events:
            number = round((event.time_s - FIRES_AT_S) / POSE_EVERY_S)
            counts[number] += 1 if event.gesture == POSES[number % len(POSES)] else 2
        for number in range(
            max(math.ceil((since_s - zero_s) / POSE_EVERY_S), 0),
            math.ceil((until_s - zero_s) / POSE_EVERY_S),
        ):
            yield zero_s + number * POSE_EVERY_S, counts[number]


class _Answers:
    """When each camera's frames were being answered, by the gateway's own count."""

    def __init__(self, gateway: rig.Gateway) -> None:
        self._gateway, self._counts = gateway, gateway.by_camera("frames_sent_total")
        self._heard_s = dict.fromkeys(_CAMERAS, now_s := time.time())
        self.longest_gaps_s = dict.fromkeys(_CAMERAS, (now_s, now_s))
        self._broken_s = now_s

    def have_flowed(self) -> bool:
        """For long enough since the last gap that any gesture missed or repeated would show."""
        return min(self._heard_s.values()) > self._broken_s + _AFTERMATH_S

    def watch(self, is_done: Callable[[], bool]) -> None:
        def poll() -> bool:
            time.sleep(_POLLS_EVERY_S)
            counts, now_s = self._gateway.by_camera("frames_sent_total"), time.time()
            for camera in (own for own, count in counts.items() if count > self._counts[own]):
                start_s, end_s = self.longest_gaps_s[camera]
                if (gap_s := now_s - self._heard_s[camera]) > end_s - start_s:
                    self.longest_gaps_s[camera] = self._heard_s[camera], now_s
                self._broken_s = now_s if gap_s > _UNBROKEN_S else self._broken_s
                self._heard_s[camera] = now_s
            self._counts |= counts
            return is_done()

        rig.wait_for(poll, "every camera to recover")


def _cameras_on(server: rig.Server) -> Collection[str]:
    return rig.figures(server.metrics_url, "beckon_camera_frames_total", "camera").keys()


def _each(processes: list[psutil.Process], action: str) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            getattr(process, action)()
