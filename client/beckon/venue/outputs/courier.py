"""Delivers one output's events: in order, at least once, and never too late."""

import logging
import threading
import time
from collections import Counter, deque

from beckon.backoff import pauses_s
from beckon.events import Event
from beckon.venue.journal import Fate, Journal
from beckon.venue.outputs import Output, Presence, RefusedError, cause_of
from beckon.venue.outputs.datagrams import DatagramOutput
from beckon.venue.outputs.entries import Lines, Mqtt, OutputEntry, Webhook
from beckon.venue.outputs.lines import LinesOutput
from beckon.venue.outputs.mqtt import MqttOutput
from beckon.venue.outputs.webhook import WebhookOutput
from beckon_backend.errors import InputError

_TENDS_EVERY_S, _LONGEST_PAUSE_S = 0.5, 2.0
_logger = logging.getLogger("beckon")


def output_for(entry: OutputEntry, presence: Presence | None = None) -> Output:
    if isinstance(entry, Lines):
        return LinesOutput(entry)
    if isinstance(entry, Webhook):
        return WebhookOutput(entry)
    return MqttOutput(entry, presence) if isinstance(entry, Mqtt) else DatagramOutput(entry)


class Courier:
    """It begins with what the journal has waiting. Set `entry` to change the output.

    Attributes:
        trouble: Why the output is failing, while it is.
        fates: How many events have met each since it began.
    """

    def __init__(self, name: str, entry: OutputEntry, journal: Journal, presence: Presence) -> None:
        self.name, self.entry, self._journal, self._presence = name, entry, journal, presence
        self.trouble: str | None = None
        self.fates = Counter[Fate]()
        self._queue = deque(journal.waiting(name))
        self._has_news, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._work, name="beckon-output", daemon=True)
        self._thread.start()

    @property
    def backlog(self) -> int:
        return len(self._queue)

    def add(self, number: int, event: Event) -> None:
        self._queue.append((number, event))
        self._has_news.set()

    def stop(self) -> None:
        """It delivers what it still can. The rest stays in the journal."""
        self._stopping.set()
        self._has_news.set()

    def join(self, timeout_s: float) -> None:
        self._thread.join(timeout_s)

    def _work(self) -> None:
        while True:
            entry = self.entry
            output = output_for(entry, self._presence)
            try:
                self._serve(entry, output)
            finally:
                output.close()
            if self._stopping.is_set():
                return

    def _serve(self, entry: OutputEntry, output: Output) -> None:
        pauses, is_connecting = pauses_s(_LONGEST_PAUSE_S), True
        while self.entry is entry and (self._queue or not self._stopping.is_set()):
            self._has_news.clear()
            try:
                self._expire(entry.max_age)
                output.tend()
                has_sent = self._send_next(entry, output)
            except Exception as error:  # whatever a library raises, the next event must be tried
                is_connecting = not self._queue or isinstance(entry, Mqtt)
                self._report(cause_of(error))
                if self._stopping.wait(next(pauses)):
                    return
                continue
            if has_sent or is_connecting:  # a webhook is not known to be mended until it answers
                pauses = pauses_s(_LONGEST_PAUSE_S)
                self._report(None)
            if not self._queue:
                self._has_news.wait(_TENDS_EVERY_S)

    def _send_next(self, entry: OutputEntry, output: Output) -> bool:
        self._expire(entry.max_age)  # connecting may have taken a while
        if not self._queue:
            return False
        number, event = self._queue[0]
        try:
            output.send(event)
            self._settle([number], Fate.DELIVERED)
        except RefusedError as error:
            _logger.warning("output %s: %s", self.name, error, extra={"output": self.name})
            self._settle([number], Fate.REFUSED)
        self._queue.popleft()
        return True

    def _expire(self, max_age_s: float) -> None:
        """One from the future was stamped before the clock was set back, and its age is unknown."""
        numbers = []
        while self._queue and (at := self._queue[0][1].at):
            if abs(time.time() - at.timestamp()) <= max_age_s:
                break
            numbers.append(self._queue.popleft()[0])
        if numbers:
            self._settle(numbers, Fate.EXPIRED)

    def _settle(self, numbers: list[int], fate: Fate) -> None:
        self.fates[fate] += len(numbers)
        try:
            self._journal.settle(numbers, self.name, fate)
        except InputError as error:
            _logger.error("%s", error)

    def _report(self, trouble: str | None) -> None:
        if trouble != self.trouble:
            said = f"{trouble}; trying again" if trouble else "is working again"
            _logger.warning("output %s: %s", self.name, said, extra={"output": self.name})
        self.trouble = trouble
