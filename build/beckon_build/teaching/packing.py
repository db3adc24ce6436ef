"""Writes a taught pack, so that a run which fails leaves whatever was there as it was."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from beckon_backend.errors import InputError, check_vacant, filling
from beckon_backend.manifest import StreamingManifest
from beckon_backend.pack import MANIFEST_FILE, TAUGHT_FILE, Pack
from beckon_build.teaching.reference import REFERENCE_FILE


def untaught(manifest: StreamingManifest) -> StreamingManifest:
    own = {*manifest.classes.values(), *manifest.motion.classes}
    labels = [label for label in manifest.labels if label in own]
    return manifest.model_copy(update={"labels": labels, "taught": None})


def check_replaceable(out: Path) -> None:
    """Only a pack that was itself taught is: anything else may be hours of training."""
    if not (out / TAUGHT_FILE).is_file():
        if (out / MANIFEST_FILE).exists():
            raise InputError(f"{out}: is a pack that was not taught; name a new or an empty folder")
        check_vacant(out)
    if not (home := next(filter(Path.exists, out.absolute().parents))).is_dir():
        raise InputError(f"{home}: is not a folder")


@contextmanager
def writing_pack(out: Path, source: Pack, manifest: StreamingManifest) -> Iterator[Path]:
    """Gives the new pack's folder, to add to. It reaches `out` only once it has been opened."""
    check_replaceable(out)
    with (_replacing if (out / TAUGHT_FILE).is_file() else filling)(out) as folder:
        for file in (*map(source.weights, manifest.networks), source.folder / REFERENCE_FILE):
            shutil.copyfile(file, folder / file.name)
        manifest.learnt.write(folder / TAUGHT_FILE)
        (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2) + "\n", "utf-8")
        yield folder
        Pack.open(folder)


@contextmanager
def _replacing(out: Path) -> Iterator[Path]:
    """The manifest goes last, since that is what says that a pack has changed."""
    with TemporaryDirectory(dir=out, prefix=".beckon_") as partial:
        yield Path(partial)
        last = (TAUGHT_FILE, MANIFEST_FILE)
        for file in [
            *(f for f in Path(partial).iterdir() if f.name not in last),
            *(Path(partial, n) for n in last),
        ]:
            file.replace(out / file.name)
