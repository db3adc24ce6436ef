"""A pack: a folder of weights, with a versioned manifest that says how to use them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from pydantic import BaseModel, ValidationError

from beckon_backend.contract import PackInfo
from beckon_backend.errors import InputError, describe
from beckon_backend.manifest import StreamingManifest
from beckon_backend.taught import Learnt
from beckon_backend.window.manifest import WindowManifest

DEFAULT_PACK = "default"
MANIFEST_FILE, TAUGHT_FILE = "manifest.json", "taught.npz"
Manifest: TypeAlias = StreamingManifest | WindowManifest


class _Kind(BaseModel):
    kind: Literal["streaming", "window"]


@dataclass(frozen=True)
class Pack:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, place: str | Path = DEFAULT_PACK) -> "Pack":
        """Open a pack's folder, or the shipped pack for the word "default"."""
        folder = cls.folder_of(place)
        if not (folder / MANIFEST_FILE).is_file():
            raise InputError(f"{place}: not a pack: it has no {MANIFEST_FILE}")
        pack = cls(folder, _read_manifest(folder / MANIFEST_FILE))
        for file in pack.files:
            if not file.is_file():
                raise InputError(f"{place}: not a pack: it has no {file.name}")
        if isinstance(pack.manifest, StreamingManifest) and pack.is_taught:
            return cls(folder, _with_arrays(pack.manifest, folder / TAUGHT_FILE))
        return pack

    @staticmethod
    def folder_of(place: str | Path) -> Path:
        shipped = Path(__file__).parent / "packs" / DEFAULT_PACK
        return (shipped if place == DEFAULT_PACK else Path(place)).resolve()

    def weights(self, network: str) -> Path:
        return self.folder / f"{network}.onnx"

    @property
    def is_taught(self) -> bool:
        return isinstance(self.manifest, StreamingManifest) and self.manifest.taught is not None

    @property
    def files(self) -> list[Path]:
        """All that serving it reads."""
        taught = [self.folder / TAUGHT_FILE] if self.is_taught else []
        return [self.folder / MANIFEST_FILE, *map(self.weights, self.manifest.networks), *taught]


def info_of(manifest: Manifest) -> PackInfo:
    window_s = None
    if isinstance(manifest, WindowManifest):
        window_s = manifest.classifier.frames * manifest.classifier.step / manifest.fps
    return PackInfo(
        kind=manifest.kind, modality=manifest.modality, gestures=manifest.labels, window_s=window_s
    )


def _with_arrays(manifest: StreamingManifest, path: Path) -> StreamingManifest:
    try:
        return manifest.having(Learnt.read(path))
    except (ValueError, IndexError, TypeError) as error:
        raise InputError(f"{path}: does not belong with this {MANIFEST_FILE}") from error


def _read_manifest(path: Path) -> Manifest:
    try:
        text = path.read_text("utf-8-sig")
        if _Kind.model_validate_json(text).kind == "window":
            return WindowManifest.model_validate_json(text)
        return StreamingManifest.model_validate_json(text)
    except ValidationError as error:
        raise InputError(f"{path}: {describe(error)}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text") from error
