import os
from pathlib import Path

import pytest
from hypothesis import settings

import blobs
import clips
from beckon import Client, Settings
from beckon_loadtest import rig
from serving import ROOT, beckon, need, running_server

if "PYTEST_XDIST_WORKER" in os.environ:  # PyTorch's threads would spin, waiting for a core
    os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def server():
    """The real `tritonserver`, on the repository as it is checked in."""
    with running_server(ROOT / "model_repository") as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    with Client(server.address) as connected:
        yield connected


@pytest.fixture(scope="session")
def local():
    with Client(engine="local") as started:
        yield started


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    return clips.write(tmp_path_factory.mktemp("clips") / "plain.mp4", clips.film())


@pytest.fixture(scope="session")
def expected(local, clip):
    """The events of the plain clip, which every other way of sending it must give too."""
    events = list(local.events(clip))
    assert clips.names(events) == clips.GESTURES
    return events


@pytest.fixture
def events_of(client, tmp_path):
    return lambda frames, **settings: list(
        client.events(clips.write(tmp_path / "clip.mp4", frames), settings=Settings(**settings))
    )


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("BECKON_DATA", ROOT.parent / "shared/data"))
    if not (folder / "hands/scenes.jsonl").exists():
        pytest.skip("needs real photos and video: set BECKON_DATA to the data folder")
    return folder


@pytest.fixture(scope="session")
def blob_data(tmp_path_factory):
    return blobs.write_data(tmp_path_factory.mktemp("blobs"))


@pytest.fixture(scope="session")
def window_pack(blob_data):
    """A detector and a patch network for depth, trained by the command."""
    (recipe := blob_data / "recipe.toml").write_text(blobs.RECIPE + blobs.DETECTOR)
    inputs = "--data", blob_data / "labels.csv", "--boxes", blob_data / "boxes.csv"
    done = beckon("train", "--recipe", recipe, *inputs, "--out", blob_data / "pack")
    assert done.returncode == 0, done.stderr
    return blob_data / "pack"


@pytest.fixture
def rtsp(tmp_path):
    need("mediamtx")
    with rig.mediamtx(tmp_path) as running:
        yield running


@pytest.fixture
def broker(tmp_path):
    need("mosquitto")
    with rig.mosquitto(tmp_path) as running:
        yield running


@pytest.fixture(scope="session")
def certs(tmp_path_factory):
    done = beckon("certs", folder := tmp_path_factory.mktemp("venue") / "certs")
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="session")
def peace(tmp_path_factory):
    """One pose in each turn of three seconds, with a keyframe every second."""
    frames = clips.perform(("rest", 1), ("peace", 1.2), ("rest", 0.8))
    return clips.write(tmp_path_factory.mktemp("clips") / "peace.mp4", frames)
