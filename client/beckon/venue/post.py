"""One of a venue's cameras, watched for good."""

import asyncio
import logging
import time
from collections import Counter, deque
from collections.abc import Callable
from enum import StrEnum

from beckon.backoff import pauses_s
from beckon.engines import Engine
from beckon.events import Update
from beckon.relay import Job, Relay
from beckon.tasks import cancel
from beckon.venue.schema import Camera
from beckon_backend.errors import BeckonError

_LONGEST_PAUSE_S, _RATE_OVER_S, _STALLED_AFTER_S = 3.0, 3.0, 2.5
_logger = logging.getLogger("beckon")


class State(StrEnum):
    CONNECTING = "connecting"
    WATCHING = "watching"
    SHEDDING = "shedding"
    DAMAGED = "damaged"
    NO_CAMERA = "no_camera"
    NO_SERVER = "no_server"


class Post:
    """`report` is given every update.

    Attributes:
        counts: Frames `sent`, `shed`, `lost` and `previewed`, since it began.
        hand_px: The size of the hand that it last saw.
    """

    def __init__(
        self, name: str, entry: Camera, engine: Engine, report: Callable[["Post", Update], None]
    ) -> None:
        self.name, self.entry, self._report = name, entry, report
        self.relay = Relay(engine, Job(entry.source(name), entry.settings(), persists=True))
        self.counts = Counter[str]()
        self.hand_px: float | None = None
        self.size: tuple[int, int] | None = None
        self._recent: deque[tuple[float, Update]] = deque(maxlen=int(_RATE_OVER_S * 15))
        self._refusal: str | None = None
        self._task = asyncio.create_task(self._watch())

    async def close(self) -> None:
        await cancel(self._task)

    @property
    def trouble(self) -> str | None:
        return self._refusal or self.relay.server_trouble or self.relay.source_trouble

    @property
    def state(self) -> State:
        if self._refusal or self.relay.server_trouble:
            return State.NO_SERVER
        if self.relay.source_trouble:
            return State.NO_CAMERA
        if not (updates := self._lately()):
            return State.NO_SERVER if self.relay.is_waiting else State.CONNECTING
        if any(update.shed for update in updates):
            return State.SHEDDING
        return State.DAMAGED if any(update.lost for update in updates) else State.WATCHING

    @property
    def is_watched(self) -> bool:
        return self.state in (State.WATCHING, State.SHEDDING, State.DAMAGED)

    @property
    def fps(self) -> float:
        recent = list(self._recent)
        if len(recent) < 2 or not self._lately():
            return 0.0
        return sum(update.frames for _, update in recent[1:]) / (recent[-1][0] - recent[0][0])

    @property
    def delay_s(self) -> float | None:
        """The longest, lately, from a frame's arrival to the server's answer."""
        return max((update.delay_s for update in self._lately()), default=None)

    def _lately(self) -> list[Update]:
        since_s = time.monotonic() - _STALLED_AFTER_S
        return [update for at_s, update in list(self._recent) if at_s > since_s]

    async def _watch(self) -> None:
        for pause_s in pauses_s(_LONGEST_PAUSE_S):
            try:
                await self.relay.run(self._take)
            except Exception as error:
                is_known = isinstance(error, BeckonError)
                refusal = str(error) if is_known else f"a fault in Beckon: {type(error).__name__}"
                if refusal != self._refusal:
                    extra = {"camera": self.name}
                    _logger.warning(
                        "%s: %s", self.name, refusal, extra=extra, exc_info=not is_known
                    )
                self._refusal = refusal
            await asyncio.sleep(pause_s)

    def _take(self, update: Update) -> None:
        self._refusal, self.size = None, update.size or self.size
        self._recent.append((time.monotonic(), update))
        self.counts["sent"] += update.frames
        self.counts["shed"] += update.shed
        self.counts["lost"] += update.lost
        posing = (track.box for track in update.tracks if track.pose)
        if hands := [*posing, *(event.box for event in update.events)]:
            self.hand_px = hands[-1].size
        self._report(self, update)
