"""The `beckon` command."""

import io
import logging
import os
import sys

import cv2
import typer

from beckon.cli import (
    bench,
    demo,
    drill,
    evaluate,
    events,
    importing,
    loadtest,
    recognise,
    serve,
    teach,
    train,
    venue,
)
from beckon.cli.output import complain, list_faults
from beckon_backend.errors import BeckonError, FaultsError

app = typer.Typer(
    help="Hand gestures from many cameras, as events.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    recognise.run,
    recognise.classify,
    demo.demo,
    venue.watch,
    venue.fire,
    venue.schema,
    events.events,
    serve.serve,
    serve.certs,
    serve.export,
    teach.teach,
    train.train,
    evaluate.evaluate,
    bench.bench,
    drill.drill,
):
    app.command()(command)
_PASSING_ON = {"allow_extra_args": True, "ignore_unknown_options": True}
app.command(context_settings=_PASSING_ON)(loadtest.loadtest)
app.command("import")(importing.import_checkpoint)


def main() -> None:
    logging.basicConfig(format="beckon: %(message)s")
    # gRPC writes notes of its own to standard error, which is for ours.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # so does OpenCV; 4.13 moved the switch
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # JSON is UTF-8, even in a pipe on Windows
    try:
        app(prog_name="beckon")
    except FaultsError as error:
        list_faults(error.faults)
        sys.exit(1)
    except BeckonError as error:
        complain(str(error))
        sys.exit(1)
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        sys.exit(1)
