"""The `tritonserver` binary, in NVIDIA's pytriton wheel or its container, and what it needs."""

import importlib.util
import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import numpy as np

_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_TORCHSCRIPT_BACKEND = (
    "from beckon_backend.serving.network import TorchScriptModel as TritonPythonModel\n"
)
_FIRST_MENDED = (2, 59, 1)
"""Container 25.07. Releases before it have published flaws that run a stranger's code."""


def own_triton() -> Path | None:
    """A whole installation to use in place of the wheel's, as in NVIDIA's container."""
    return Path(home) if (home := os.environ.get("BECKON_TRITON")) else None


def is_mended() -> bool:
    file = _home() / "TRITON_VERSION"
    version = re.findall(r"\d+", file.read_text()) if own_triton() and file.is_file() else []
    return tuple(map(int, version)) >= _FIRST_MENDED


def why_unavailable() -> str | None:
    """Why the embedded server cannot run here, or `None` if it can."""
    if sys.platform != "linux":
        return "it runs only on Linux"
    if own_triton():
        return None if binary().is_file() else f"BECKON_TRITON is set, but {binary()} is missing"
    if _wheel() is None:
        return "nvidia-pytriton is not installed; it needs Python below 3.13"
    if int(np.__version__.split(".")[0]) >= 2:
        return f"it needs numpy<2, not {np.__version__}"
    if _libpython_folder() is None:
        return f"this Python has no shared library (on Debian, install libpython{_PYTHON})"
    return None


def binary() -> Path:
    return _home() / "bin/tritonserver"


def backends(folder: Path) -> Path:
    """The wheel's are laid out in that folder, since it keeps its stubs elsewhere."""
    if own_triton():
        return _home() / "backends"
    (folder / "python").mkdir(parents=True)
    stub = _home() / "python_backend_stubs" / _PYTHON / "triton_python_backend_stub"
    for file in (*(_home() / "backends/python").glob("*.*"), stub):
        # For a backend written in Python, Triton refuses a library that a link leads out to.
        place = shutil.copyfile if file.name == "libtriton_python.so" else os.symlink
        place(file, folder / "python" / file.name)
    (folder / "pytorch").mkdir()
    (folder / "pytorch/model.py").write_text(_TORCHSCRIPT_BACKEND)
    return folder


def environment() -> dict[str, str]:
    """The stub finds its packages by `python3` on `PATH`, and its libpython by the loader."""
    first = {"PATH": Path(sys.executable).parent, "LD_LIBRARY_PATH": _libpython_folder()}
    paths = {
        name: os.pathsep.join(filter(None, [str(folder or ""), os.environ.get(name)]))
        for name, folder in first.items()
    }
    return {**os.environ, **paths, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


def _wheel() -> Path | None:
    spec = importlib.util.find_spec("pytriton")
    return Path(spec.origin).parent if spec and spec.origin else None


def _home() -> Path:
    return own_triton() or (_wheel() or Path()) / "tritonserver"


def _libpython_folder() -> Path | None:
    library = Path(sysconfig.get_config_var("LIBDIR") or "")
    folders = (library, library / (sysconfig.get_config_var("MULTIARCH") or ""))
    return next((f for f in folders if (f / f"libpython{_PYTHON}.so.1.0").exists()), None)
