"""Options that several commands share."""

import importlib.util
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from pydantic import ValidationError

from beckon.logs import LogForm
from beckon_backend.contract import Settings
from beckon_backend.errors import InputError, describe

Server = Annotated[
    str | None,
    typer.Option(metavar="HOST:PORT", help="Use a running server rather than start one."),
]
Certs = Annotated[
    Path | None,
    typer.Option(metavar="FOLDER", help="Certificates, for TLS."),
]
Log = Annotated[LogForm, typer.Option(envvar="BECKON_LOG", help="The form of the log.")]
_EngineName = Literal["triton", "local"] | None
_ENGINE_HELP = "An embedded Triton, or this process. The default is"
Engine = Annotated[_EngineName, typer.Option(help=f"{_ENGINE_HELP} Triton where it runs.")]
EngineLocalByDefault = Annotated[_EngineName, typer.Option(help=f"{_ENGINE_HELP} local.")]
Pack = Annotated[
    str | None, typer.Option(metavar="FOLDER", help="Use this pack rather than the shipped one.")
]
Data = Annotated[Path | None, typer.Option(envvar="BECKON_DATA", help="A data folder.")]
Rotate = Annotated[
    int, typer.Option(metavar="0|90|180|270", help="Turn the picture clockwise, after any tag.")
]
Mirror = Annotated[bool, typer.Option("--mirror", help="The picture is a mirror image.")]
Fps = Annotated[float, typer.Option(help="The frame rate of a folder of frames.")]
Depth = Annotated[
    str | None,
    typer.Option(metavar="VIDEO|FOLDER", help="The depth that goes with it, for an RGB-D pack."),
]
DepthUnit = Annotated[float, typer.Option(metavar="METRES", help="One step of 16-bit depth.")]
Gestures = Annotated[
    list[str] | None, typer.Option(metavar="NAME,...", help="Report only these gestures.")
]
SENSITIVITY_HELP = "Higher misses fewer gestures, and raises more false events."
Sensitivity = Annotated[float, typer.Option(metavar="0..1", help=SENSITIVITY_HELP)]
Networks = Annotated[
    Literal["bls", "inline"] | None,
    typer.Option(help="Run the networks as Triton models, or inside the Python stage."),
]


def gestures_in(lists: list[str] | None) -> list[str] | None:
    if not lists:
        return None
    names = [name.strip() for text in lists for name in text.split(",") if name.strip()]
    if not names:
        raise InputError("--gestures names no gesture; leave it out to report them all")
    return names


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def settings_of(**fields: object) -> Settings:
    try:
        return Settings.model_validate(fields)
    except ValidationError as error:
        raise InputError(describe(error)) from error


def require_extra(extra: str, work: str, *modules: str) -> None:
    for name in modules:
        if not importlib.util.find_spec(name):
            raise InputError(f'{work} needs {name}: in a clone, run pip install ".[{extra}]"')


def require_training(work: str) -> None:
    require_extra("train", work, "torch", "onnx", "safetensors", "huggingface_hub")
