"""A pack: a folder of weights, with a versioned manifest that says how to use them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from pydantic import BaseModel, ValidationError

from beckon_backend.contract import PackInfo
from beckon_backend.errors import InputError, describe
from beckon_backend.manifest import StreamingManifest
from beckon_backend.window.manifest import WindowManifest

DEFAULT_PACK = "default"
MANIFEST_FILE = "manifest.json"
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
        for weights in map(pack.weights, pack.manifest.networks):
            if not weights.is_file():
                raise InputError(f"{place}: not a pack: it has no {weights.name}")
        return pack

    @staticmethod
    def folder_of(place: str | Path) -> Path:
        shipped = Path(__file__).parent / "packs" / DEFAULT_PACK
        return (shipped if place == DEFAULT_PACK else Path(place)).resolve()

    def weights(self, network: str) -> Path:
        return self.folder / f"{network}.onnx"


def info_of(manifest: Manifest) -> PackInfo:
    window_s = None
    if isinstance(manifest, WindowManifest):
        window_s = manifest.classifier.frames * manifest.classifier.step / manifest.fps
    return PackInfo(
        kind=manifest.kind, modality=manifest.modality, gestures=manifest.labels, window_s=window_s
    )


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
