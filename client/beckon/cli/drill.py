"""`beckon drill`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from beckon_backend.errors import InputError


def drill(
    kind: Annotated[Literal["chaos", "abuse", "soak"], typer.Argument(metavar="chaos|abuse|soak")],
    minutes: Annotated[
        float, typer.Option(min=0.2, max=10_000, help="How long a soak lasts.")
    ] = 30,
    deploy: Annotated[Path, typer.Option(help="A clone's folder of that name.")] = Path("deploy"),
) -> None:
    """Put servers of its own, behind the shipped proxy, through faults, abuse or a long run."""
    from beckon_loadtest.drills import abuse, chaos, soak

    if not (deploy / "haproxy").is_dir():
        raise InputError(f"{deploy}: has no haproxy folder; run this in a clone, or give --deploy")
    drills = {
        "chaos": chaos.drill(deploy),
        "abuse": abuse.drill(deploy, requests=10_000, flood_s=15),
        "soak": soak.drill(deploy, 60 * minutes),
    }
    failures = 0
    for trial, has_passed, found in drills[kind]:
        print(f"{'ok' if has_passed else 'FAILED':<7}{trial}: {found}", flush=True)
        failures += not has_passed
    raise typer.Exit(bool(failures))
