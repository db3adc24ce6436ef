"""The `still` model, which is the `classify` ensemble's Python stage."""

from typing import Any

from beckon_backend.classify import classify
from beckon_backend.contract import Reply, Request
from beckon_backend.driver import Task, drive
from beckon_backend.serving.bridge import ModelContext, response_of, tensors_of
from beckon_backend.stage import as_reply


class StillModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        context = ModelContext(arguments)
        self._manifest, self._networks = context.pack.manifest, context.networks()

    def execute(self, batch: list[Any]) -> list[Any]:
        outcomes = drive([self._answer(request) for request in batch], self._networks)
        return [response_of(as_reply(outcome)) for outcome in outcomes]

    def _answer(self, request: Any) -> Task[Reply]:
        parsed = Request.from_tensors(tensors_of(request), start=True, end=True)
        return (yield from classify(self._manifest, parsed))
