"""Where results are written. It is checked before the work, and nothing is replaced unasked."""

import os
import tempfile
from itertools import count
from pathlib import Path

from beckon_backend.errors import InputError
from beckon_build.evaluation.report import report_html
from beckon_build.evaluation.results import IsolatedResults, Results

_FILES = ("results.json", "report.html")


def check_folder(folder: Path, overwrite: bool) -> None:
    """Refuse a folder that `write_results` could not use. It makes nothing."""
    if folder.suffix.lower() in (".json", ".html") and not folder.is_dir():
        raise InputError(f"{folder}: name a folder, which will hold {' and '.join(_FILES)}")
    for path in (folder / name for name in _FILES):
        if path.is_dir():
            raise InputError(f"{path}: is a folder")
        if os.path.lexists(path) and not overwrite:
            raise InputError(f"{path}: already exists; give another --out, or --overwrite")
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"{folder}: cannot be written, since {nearest} is not a folder")
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror}") from error


def write_results(results: Results | IsolatedResults, folder: Path, overwrite: bool) -> list[Path]:
    """Returns the files. Their names are numbered if another run has taken them meanwhile."""
    texts = results.model_dump_json(indent=1) + "\n", report_html(results)
    folder.mkdir(parents=True, exist_ok=True)
    choices = (
        [folder / (name if number == 1 else name.replace(".", f"-{number}.")) for name in _FILES]
        for number in count(1)
    )
    paths = next(paths for paths in choices if overwrite or not any(map(os.path.lexists, paths)))
    # Both are written aside first, so that a full disk leaves the old pair whole.
    with tempfile.TemporaryDirectory(dir=folder, prefix=".beckon_") as aside:
        for path, text in zip(paths, texts, strict=True):
            Path(aside, path.name).write_text(text, "utf-8")
        for path in paths:
            Path(aside, path.name).replace(path)
    return paths
