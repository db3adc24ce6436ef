"""Opens whichever engine a user has asked for."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from beckon.engines import Engine
from beckon.server.install import why_unavailable
from beckon_backend.pack import Pack

EngineName = Literal["triton", "local"]


class Host(NamedTuple):
    """`use` gives an engine of our own another pack. `metrics` are an embedded server's."""

    engine: Engine
    use: Callable[[Pack], Awaitable[None]] | None = None
    metrics: Callable[[], Awaitable[bytes]] | None = None


@asynccontextmanager
async def hosting(
    served: str | Pack,
    name: EngineName | None = None,
    certs: Path | None = None,
    most_instances: int = 4,
    must_answer: bool = True,
) -> AsyncIterator[Host]:
    """`served` is a running server's address, or the pack for an engine of our own."""
    # Each engine is imported only if used: gRPC and ONNX Runtime are both slow to load.
    async with AsyncExitStack() as stack:
        if isinstance(served, Pack) and (name == "local" or (name is None and why_unavailable())):
            from beckon.engines.local import LocalEngine

            stack.push_async_callback((local := LocalEngine(served)).close)
            yield Host(local, local.use)
            return
        from beckon.engines.remote import RemoteEngine

        if isinstance(served, Pack):
            from beckon.server.embedded import EmbeddedServer
            from beckon.server.repository import Deployment

            def deployment(pack: Pack) -> Deployment:
                return Deployment.for_this_machine(pack, most_instances, max_cameras=1024)

            server = await stack.enter_async_context(EmbeddedServer(deployment(served)))
            remote = RemoteEngine(server.address)
            host = Host(remote, lambda pack: server.use(deployment(pack)), server.metrics)
        else:
            host = Host(remote := RemoteEngine(served, certs))
        stack.push_async_callback(remote.close)
        if must_answer:
            await remote.connect()
        yield host
