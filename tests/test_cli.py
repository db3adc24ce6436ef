import json
import os
import pty
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import av
import cv2
import numpy as np
import psutil
import pytest

import clips
from beckon import Client, InputError
from beckon.demo.clips import SCRIPT
from beckon.pump import save_paths
from beckon.sources import name_sources
from serving import BECKON, beckon, eventually, printed_events


@pytest.fixture
def leftovers(tmp_path_factory, monkeypatch):
    """Other servers may be running, so this one's shared memory is known by its folder's name."""
    monkeypatch.setenv("TMPDIR", str(scratch := tmp_path_factory.mktemp("scratch")))
    names = set()

    def found():
        kept = [*scratch.glob("beckon_*")]
        names.update(path.name for path in kept)
        return [*kept, *(path for name in names for path in Path("/dev/shm").glob(f"{name}_*"))]

    return found


def test_run_starts_its_own_server_prints_json_lines_and_leaves_nothing(server, clip, leftovers):
    done = beckon("run", clip)
    assert (done.returncode, done.stderr) == (0, "")
    events = printed_events(done.stdout)
    assert [event["gesture"] for event in events] == clips.GESTURES
    fields = {"id", "camera", "gesture", "confidence", "start_s", "time_s", "box", "track", "early"}
    assert set(events[0]) == fields
    assert not leftovers()


@pytest.mark.parametrize(
    ("number", "when"),
    [
        (signal.SIGINT, "starting"),
        (signal.SIGINT, "running"),
        (signal.SIGTERM, "running"),
        (signal.SIGKILL, "running"),
    ],
)
def test_a_signal_leaves_no_process_and_nothing_in_shared_memory(
    server, clip, tmp_path, leftovers, number, when
):
    command = [*BECKON, "run", *[clip] * 100, "--save", tmp_path]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, start_new_session=True, text=True, **pipes) as run:
        eventually(lambda: any(path.parent.name == "shm" for path in leftovers()))
        if when == "running":
            assert run.stdout.readline()
        family = psutil.Process(run.pid).children(recursive=True)
        os.killpg(run.pid, number)  # as a terminal does
        _, complaints = run.communicate(timeout=60)
    assert len(family) >= 2
    if number == signal.SIGKILL:
        eventually(lambda: not leftovers())
        family = family[1:]  # the warden is now init's to reap
    else:
        assert (run.returncode, complaints) == (130, "")
        for saved in tmp_path.iterdir():
            with av.open(str(saved)) as video:
                assert next(video.decode(video=0)).width == clips.SIZE[0]
    assert not any(process.is_running() for process in family)
    assert not leftovers()


def test_serve_answers_and_stops_cleanly_with_a_stream_still_open(server, clip, leftovers):
    command = [*BECKON, "serve", "--grpc-port", "0", "--metrics-port", "0", "--drain-s", "1"]
    in_background = ["sh", "-c", 'trap "" INT; exec "$@"', "sh", *command]  # as `serve &` is
    with subprocess.Popen(in_background, stderr=subprocess.PIPE, text=True) as serve:
        address = serve.stderr.readline().split()[5].rstrip(",")
        with Client(address) as client, client.camera() as camera:
            assert clips.names(client.events(clip)) == clips.GESTURES
            camera.send(clips.FIGURE.frame(0))
            assert leftovers()
            serve.terminate()
            assert serve.wait(60) == 0
    assert not leftovers()


def test_save_draws_on_every_frame_upright_and_never_overwrites_its_source(expected, tmp_path):
    frames = ((t, np.rot90(image)) for t, image in clips.film())
    source = clips.write(tmp_path / "side.mp4", frames, tag_degrees=90, bf="3")
    original = source.read_bytes()
    for same in (source, tmp_path):
        done = beckon("run", source, "--engine", "local", "--save", same)
        assert (done.returncode, source.read_bytes()) == (1, original)
        assert "would overwrite" in done.stderr
    assert (
        beckon("run", source, "--engine", "local", "--save", tmp_path / "a/b.mp4").returncode == 0
    )
    with av.open(str(tmp_path / "a/b.mp4")) as video:
        saved = {round(f.time * 30): f.to_ndarray(format="bgr24") for f in video.decode(video=0)}
    assert list(saved) == list(range(len(clips.times())))

    def green_on_hand(index):
        x0, y0, x1, y1 = map(round, expected[0].box.square(1.3))
        blue, green, red = cv2.split(saved[index][y0:y1, x0:x1].astype(np.int16))
        return ((green - red > 60) & (green - blue > 40)).sum()

    assert green_on_hand(5) == 0
    assert green_on_hand(round(expected[0].time_s * 30) + 6) > 50


def test_classify_prints_one_json_object(server, tmp_path):
    cv2.imwrite(str(photo := tmp_path / "photo.png"), np.rot90(clips.FIGURE.frame(1.5)))
    scores = json.loads(
        beckon("classify", photo, "--rotate", 90, "--server", server.address).stdout
    )
    assert max(scores, key=scores.get) == "palm"


def test_a_terminal_gets_a_progress_bar_and_a_pipe_only_events(clip):
    ours, theirs = pty.openpty()
    command, shown = [*BECKON, "run", clip, "--engine", "local"], b""
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=environment) as run:
        os.close(theirs)
        with suppress(OSError):
            while text := os.read(ours, 4096):
                shown += text
        assert len(printed_events(run.stdout.read())) == 3
    os.close(ours)
    assert "plain" in shown.decode()
    assert "━" in shown.decode()


def test_the_demo_finds_every_drawn_pose_on_both_cameras(server, tmp_path):
    done = beckon("demo", cwd=tmp_path)
    assert done.returncode == 0
    assert "drawn, not filmed" in done.stderr
    rows = [line.split() for line in done.stdout.splitlines()]
    for camera in ("near", "far"):
        poses = [step.pose for step in SCRIPT if step.pose != "rest"]
        assert [row[3] for row in rows if row[0] == camera] == poses
        assert (tmp_path / "out" / f"{camera}.mp4").stat().st_size > 10_000


@pytest.mark.realtime
def test_bench_accounts_for_every_process_and_counts_the_events(server, clip):
    report = json.loads(beckon("bench", clip, "--cameras", 2, "--rounds", 1, "--json").stdout)
    parts = {name: costs[0] for name, costs in report["cpu_ms_by_process"].items()}
    assert {"client", "tritonserver", "stream"} <= set(parts)
    assert report["cpu_ms"]["Beckon"] == [pytest.approx(sum(parts.values()))]
    assert set(report["times_decoding"]) == {"Beckon", "decoding alone"}
    assert report["events_by_camera"] == [3, 3]


def test_a_folder_to_save_in_may_have_a_dot_but_an_unknown_kind_of_video_is_refused(clip, tmp_path):
    sources = name_sources([clip])
    assert save_paths(sources, tmp_path / "v1.2") == [tmp_path / "v1.2/plain.mp4"]
    with pytest.raises(InputError, match="save to a folder"):
        save_paths(sources, tmp_path / "seen.avi")


@pytest.mark.parametrize(
    ("options", "cause"), [(["--gpu=0"], "needs --papers"), (["--papers", "--gpu=99"], "no GPU 99")]
)
def test_a_benchmark_on_a_gpu_never_falls_back_to_the_cpu(clip, options, cause):
    done = beckon("bench", clip, *options)
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr
