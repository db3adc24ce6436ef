"""`beckon watch`, `beckon fire` and `beckon schema`."""

import json
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Column, Table
from rich.text import Text

from beckon.cli import options
from beckon.cli.output import results, run_to_end
from beckon.logs import log_as_service
from beckon.server.listener import LOOPBACK
from beckon_backend.errors import InputError

if TYPE_CHECKING:
    from beckon.venue.checking import Finding
    from beckon.venue.gateway import Gateway

_VenueFile = Annotated[Path, typer.Argument(metavar="VENUE.yaml")]
_logger = logging.getLogger("beckon")


def watch(
    file: _VenueFile,
    check: Annotated[
        bool, typer.Option("--check", help="Try every camera and output, and end.")
    ] = False,
    shard: Annotated[
        str, typer.Option(metavar="I/N", help="Watch only share I, from 0, of N gateways' cameras.")
    ] = "0/1",
    journal: Annotated[Path | None, typer.Option(help="In place of the file's own.")] = None,
    metrics: Annotated[
        str | None, typer.Option(metavar="[HOST:]PORT", help="Serve /metrics there, in plain HTTP.")
    ] = None,
    log: options.Log = "text",
) -> None:
    """Run a venue until interrupted: cameras in, actions out, and a live page."""
    from beckon.venue import checking, watching
    from beckon.venue.gateway import Shard

    share, where = Shard(*_shard(shard)), _host_and_port(metrics) if metrics else None
    if check:
        venue, _ = run_to_end(watching.read_venue(file))
        journal = journal or venue.journal.path_for(file, share.name)
        _show(run_to_end(checking.check(file, venue, journal)))
        return

    def announce(gateway: "Gateway", url: str) -> None:
        cameras = f"{len(gateway.posts)} camera{'s' * (len(gateway.posts) != 1)}"
        _logger.info("Watching %s. The live page is at %s", cameras, url)

    log_as_service(log)
    with suppress(KeyboardInterrupt):
        run_to_end(watching.watch(file, share, journal, where, announce))


def fire(
    file: _VenueFile,
    outputs: Annotated[list[str], typer.Argument(metavar="OUTPUT...", help="Their names.")],
    gesture: Annotated[str | None, typer.Option(help="Else the first that it takes.")] = None,
    camera: Annotated[str | None, typer.Option(help="The same.")] = None,
    zone: Annotated[str | None, typer.Option(help="The same.")] = None,
) -> None:
    """Send a venue's outputs a made-up event, to test what they drive."""
    from beckon.venue import checking, watching

    venue, gestures = run_to_end(watching.read_venue(file))
    _show(checking.fire(venue, gestures, outputs, gesture, camera, zone))


def schema() -> None:
    """Print the venue file's JSON Schema, for an editor."""
    from beckon.venue.schema import Venue

    print(json.dumps(Venue.model_json_schema(), indent=1))


def _show(findings: Sequence["Finding"]) -> None:
    columns = (Column(name, overflow="fold") for name in ("", "name", "where", "", "found"))
    table = Table(*columns, box=None, pad_edge=False)
    for kind, name, place, is_working, detail in findings:
        verdict = Text("ok", "green") if is_working else Text("FAILED", "red")
        table.add_row(kind, Text(name), Text(place), verdict, Text(detail))
    if not results.is_terminal:
        results.width = 400
    results.print(table)
    if not all(finding.is_working for finding in findings):
        raise typer.Exit(1)


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
    if not match or int(match[1]) >= int(match[2]):
        raise InputError(f"--shard is I/N, with I from 0 to N - 1; not {text!r}")
    return int(match[1]), int(match[2])


def _host_and_port(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not re.fullmatch(r"[0-9]{1,5}", port) or int(port) > 65535:
        raise InputError(f"--metrics is PORT or HOST:PORT; not {text!r}")
    return host.strip("[]") or LOOPBACK, int(port)
