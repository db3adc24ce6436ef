"""The two places where recognition can run: a Triton server, or this process."""

from typing import Protocol

from beckon_backend.contract import Reply, Request


class Link(Protocol):
    """One sequence. It has one request in flight, so a fast sender cannot fill a server's queue."""

    async def exchange(self, request: Request) -> Reply:
        """A link that has broken answers with the error code `restart`."""

    async def close(self) -> None: ...


class Engine(Protocol):
    def link(self) -> Link: ...

    async def classify(self, request: Request) -> Reply: ...

    async def close(self) -> None: ...
