"""Installs the project as its users do, into fresh environments outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from uv import find_uv_bin

import clips
from beckon_backend.pack import Pack
from serving import ROOT, printed_events


def run(*command, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def uv(*arguments, **options):
    return run(find_uv_bin(), "--system-certs", *arguments, **options)


def install(python, folder, requirement):
    uv("venv", "--python", python, folder / "env")
    uv("pip", "install", "--python", folder / "env", requirement, cwd=folder)
    return folder / "env/bin"


def gestures(programs, clip, *options):
    output = run(programs / "beckon", "run", clip, *options, cwd=programs.parent.parent)
    return [event["gesture"] for event in printed_events(output)]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    uv("build", "--out-dir", folder := tmp_path_factory.mktemp("dist"), ROOT)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_the_pack_which_is_under_8_mb(wheel):
    files = list(Pack.open().folder.iterdir())
    assert sum(file.stat().st_size for file in files) < 8e6
    held = zipfile.ZipFile(wheel).namelist()
    assert {f"beckon_backend/packs/default/{file.name}" for file in files} <= set(held)
    assert "beckon_build/recipe.py" in held


def test_the_wheel_runs_triton_with_no_torch(server, wheel, clip, tmp_path):
    programs = install(sys.executable, tmp_path, wheel)
    assert gestures(programs, clip, "--engine", "triton") == clips.GESTURES
    assert "torch" not in uv("pip", "list", "--python", programs / "python")


def test_a_git_install_runs_triton(server, clip, tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this copy is not a git checkout")
    programs = install(sys.executable, tmp_path, f"git+{ROOT.as_uri()}")
    assert gestures(programs, clip, "--engine", "triton") == clips.GESTURES


def test_python_313_gets_numpy_2_and_the_local_engine(wheel, clip, tmp_path):
    python = os.environ.get("BECKON_PYTHON_313") or shutil.which("python3.13")
    if (
        not python
        or subprocess.run([python, "-c", ""], capture_output=True, check=False).returncode
    ):
        assert not os.environ.get("CI"), "CI must provide Python 3.13"
        pytest.skip("needs Python 3.13: put it on PATH, or name it in BECKON_PYTHON_313")
    programs = install(python, tmp_path, wheel)
    assert run(programs / "python", "-c", "import numpy; print(numpy.__version__)").startswith("2.")
    assert gestures(programs, clip) == clips.GESTURES


@pytest.mark.parametrize("python", ["3.11", "3.13"])
@pytest.mark.parametrize("system", ["aarch64-apple-darwin", "x86_64-pc-windows-msvc"])
def test_the_dependencies_resolve_to_wheels_for_laptops(system, python):
    target = ["--python-platform", system, "--python-version", python, "--only-binary", ":all:"]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    pins = uv("pip", "compile", *target, ROOT / "pyproject.toml", env=environment)
    assert "numpy==2." in pins
    assert "pytriton" not in pins
