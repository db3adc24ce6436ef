"""`beckon serve` and `beckon export`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from beckon.cli import options
from beckon.cli.output import console, run_to_end
from beckon_backend.pack import DEFAULT_PACK, Pack

_GRACE_S = 3.0
_MaxCameras = Annotated[int, typer.Option(min=1, max=4096, help="Refuse cameras beyond this many.")]
_Instances = Annotated[
    int, typer.Option(min=1, max=256, help="Processes that decode and track. Each fills a core.")
]
_Port = Annotated[int, typer.Option(min=0, max=65535, help="On loopback. 0 takes a free one.")]


def serve(
    pack: options.Pack = None,
    grpc_port: _Port = 8001,
    metrics_port: _Port = 8002,
    max_cameras: _MaxCameras = 64,
    instances: _Instances = 1,
    networks: options.Networks = "inline",
) -> None:
    """Run the embedded Triton server until interrupted."""
    from beckon.server.embedded import EmbeddedServer
    from beckon.server.repository import Deployment

    deployment = Deployment(Pack.open(pack or DEFAULT_PACK), max_cameras, instances, networks)

    async def keep_serving() -> None:
        async with EmbeddedServer(deployment, grpc_port, metrics_port, _GRACE_S) as server:
            console.print(f"Ready: gRPC on {server.address}, metrics on {server.metrics_url}")
            await server.wait()

    with suppress(KeyboardInterrupt):
        run_to_end(keep_serving())


def export(
    out: Annotated[Path, typer.Option(help="A new or an empty folder.")],
    pack: Annotated[str, typer.Argument(metavar="PACK", help="A pack's folder.")] = DEFAULT_PACK,
    max_cameras: _MaxCameras = 64,
    instances: _Instances = 1,
    networks: options.Networks = "bls",
) -> None:
    """Write the Triton model repository that serves a pack on a CPU."""
    from beckon.server.repository import Deployment

    Deployment(Pack.open(pack), max_cameras, instances, networks).write(out)
