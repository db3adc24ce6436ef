"""Options that several commands share."""

from typing import Annotated, Literal

import typer
from pydantic import ValidationError

from beckon_backend.contract import Settings
from beckon_backend.errors import InputError, describe

Server = Annotated[
    str | None,
    typer.Option(metavar="HOST:PORT", help="Use a running server rather than start one."),
]
Engine = Annotated[
    Literal["triton", "local"] | None,
    typer.Option(help="An embedded Triton, or this process. The default is Triton where it runs."),
]
Pack = Annotated[
    str | None, typer.Option(metavar="FOLDER", help="Use this pack rather than the shipped one.")
]
Rotate = Annotated[
    int, typer.Option(metavar="0|90|180|270", help="Turn the picture clockwise, after any tag.")
]
Mirror = Annotated[bool, typer.Option("--mirror", help="The picture is a mirror image.")]
Networks = Annotated[
    Literal["bls", "inline"],
    typer.Option(help="Run the networks as Triton models, or inside the Python stage."),
]


def settings_of(**fields: object) -> Settings:
    try:
        return Settings.model_validate(fields)
    except ValidationError as error:
        raise InputError(describe(error)) from error
