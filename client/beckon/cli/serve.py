"""`beckon serve` and `beckon export`."""

import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

from beckon.cli import options
from beckon.cli.output import console, run_to_end, terminated
from beckon.logs import log_as_service
from beckon.renewal import Renewal
from beckon.server.listener import LOOPBACK, Listener
from beckon.tasks import first_of
from beckon_backend.errors import InputError, filling
from beckon_backend.pack import DEFAULT_PACK, Pack
from beckon_backend.targets import Target

_MaxCameras = Annotated[
    int | None, typer.Option(min=1, max=4096, help="Refuse cameras beyond this many (64).")
]
_INSTANCES_HELP = "Processes that decode and track. Each fills a core. The default is"
_Decode = Annotated[
    Literal["cpu", "cuda"] | None, typer.Option(help="Where H.264 and H.265 are decoded (cpu).")
]
_Gpus = Annotated[
    str | None, typer.Option(metavar="0,1", help="The default is all; for decoding, 0.")
]
_Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")]
_logger = logging.getLogger("beckon")


def serve(
    pack: options.Pack = None,
    host: Annotated[str, typer.Option(help="Any but loopback needs --certs.")] = LOOPBACK,
    grpc_port: _Port = 8001,
    metrics_port: _Port = 8002,
    metrics_host: Annotated[
        str, typer.Option(help="For metrics and probes, in plain HTTP.")
    ] = LOOPBACK,
    certs: options.Certs = None,
    mutual: Annotated[bool, typer.Option(help="With --certs: clients must have theirs.")] = True,
    drain_s: Annotated[
        float, typer.Option(min=0, help="On SIGTERM, how long cameras have to move elsewhere.")
    ] = 10,
    log: options.Log = "text",
    max_cameras: _MaxCameras = None,
    instances: Annotated[
        int | None, typer.Option(min=1, max=256, help=f"{_INSTANCES_HELP} one for each core.")
    ] = None,
    networks: options.Networks = None,
    decode: _Decode = None,
    gpus: _Gpus = None,
    repository: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Serve what `export` wrote, for a CPU or TorchScript."),
    ] = None,
) -> None:
    """Run the embedded Triton server until interrupted."""
    from beckon.server.embedded import EmbeddedServer
    from beckon.server.repository import Deployment
    from beckon.server.status import status_app
    from beckon.web import serving

    chosen = options.given(max_cameras=max_cameras, instances=instances, networks=networks)
    chosen |= options.given(decode=decode, gpus=_gpus_in(gpus))
    if repository and (chosen or pack):
        option = "pack" if pack else min(chosen).replace("_", "-")
        raise InputError(f"a repository has its own settings; give --{option} to `beckon export`")
    listener, renewal = Listener(host, grpc_port, certs, mutual), Renewal(pack or DEFAULT_PACK)
    served = repository or Deployment.for_this_machine(Pack.open(pack or DEFAULT_PACK), **chosen)
    log_as_service(log)

    async def keep_serving() -> None:
        server = EmbeddedServer(served, listener)
        status = serving(status_app(server), metrics_host, metrics_port, "metrics")
        async with status as url, server:

            async def use(new: Pack) -> None:
                await server.use(Deployment.for_this_machine(new, **chosen))

            _logger.info("Ready: gRPC on %s, metrics on %s/metrics", server.address, url)
            await first_of(terminated(), *[renewal.follow(use)] if pack else [])
            _logger.info("Draining.")
            await first_of(server.drain(drain_s), terminated())

    with suppress(KeyboardInterrupt):
        run_to_end(keep_serving())


def certs(
    out: Annotated[Path, typer.Argument(metavar="FOLDER", help="Keep it, to add clients later.")],
    host: Annotated[
        list[str] | None, typer.Option(help="A name or address that clients use for the server.")
    ] = None,
    client: Annotated[list[str] | None, typer.Option(help="A client's name (client).")] = None,
    days: Annotated[int, typer.Option(min=1, max=7300, help="How long they last.")] = 3650,
) -> None:
    """Make a venue's certificates, for mutual TLS. Options may be repeated."""
    from beckon.authority import make_certs

    for folder, is_new in make_certs(out, host or [], client or ["client"], days):
        console.print(f"{'Made' if is_new else 'Kept'} {folder}.")


def export(
    out: Annotated[Path, typer.Option(help="A new or an empty folder.")],
    pack: Annotated[str, typer.Argument(metavar="PACK", help="A pack's folder.")] = DEFAULT_PACK,
    target: Annotated[Target, typer.Option(help="What runs the networks.")] = "cpu",
    gpus: _Gpus = None,
    decode: _Decode = None,
    max_cameras: _MaxCameras = None,
    instances: Annotated[int, typer.Option(min=1, max=256, help=f"{_INSTANCES_HELP} 1.")] = 1,
    networks: options.Networks = "bls",
    configs_only: Annotated[
        bool, typer.Option("--configs-only", help="Build no TorchScript file or TensorRT plan.")
    ] = False,
) -> None:
    """Write the Triton model repository that serves a pack."""
    from beckon.server.repository import Deployment

    chosen = options.given(max_cameras=max_cameras, instances=instances, networks=networks)
    chosen |= options.given(decode=decode, gpus=_gpus_in(gpus))
    deployment = Deployment(Pack.open(pack), target=target, **chosen)
    with filling(out) as folder:
        deployment.write(folder, standalone=True)
        if target != "cpu" and not configs_only:
            options.require_training(f"--target {target}")
            from beckon_build.engines.building import build_models

            for network, difference in build_models(deployment, folder):
                console.print(f"{network}: within {difference:.0e} of the pack's")


def _gpus_in(text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    if not re.fullmatch(r" *[0-9]{1,3} *(, *[0-9]{1,3} *)*", text):
        raise InputError(f"--gpus must be numbers with commas between, as in 0,1; not {text!r}")
    return tuple(sorted(set(map(int, text.split(",")))))
