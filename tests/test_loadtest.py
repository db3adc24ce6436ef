"""The real Locust against the real server, and the sums that it does. No test here needs speed."""

import json
import math
import subprocess
import sys
import time
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import islice

import grpc
import pytest
import trustme
from tritonclient.grpc import service_pb2, service_pb2_grpc

import clips
from beckon_backend.contract import ErrorCode, Reply
from beckon_backend.pack import Pack
from beckon_backend.runtime import load_networks
from beckon_backend.stage import Stage
from beckon_loadtest import streaming
from beckon_loadtest.launching import LOCUSTFILE
from beckon_loadtest.reel import Expectations, Reel
from beckon_loadtest.rig import free_port
from beckon_loadtest.shapes import SHAPES, Plan
from beckon_loadtest.tally import History, Tally
from beckon_loadtest.verdict import has_passed
from serving import beckon, eventually, metric

LOCUST = [sys.executable, "-m", "locust", "-f", str(LOCUSTFILE), "--only-summary"]


@pytest.fixture(scope="module")
def reel(clip):
    stage = Stage((pack := Pack.open()).manifest, load_networks(pack), 1)
    return Reel.open(clip).rehearsed(lambda request: stage.execute({1: request})[1])


def history_of(*stretches):
    """Each is cameras, seconds, and the delay of every frame in them."""
    history, second = History(), 0
    for cameras, seconds, delay_ms in stretches:
        for _ in range(seconds):
            history.cameras[second] = cameras
            history.tallies[second].delays_ms[delay_ms] = 30 * cameras
            history.tallies[second].frames_by_camera["all"] = 30 * cameras
            second += 1
    return history


@contextmanager
def running(*arguments):
    with subprocess.Popen([*LOCUST, *map(str, arguments)], stdin=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def levels_in(folder):
    return json.loads((folder / "results.json").read_text())["levels"]


def test_capacity_stops_short_of_the_first_load_that_is_late_sheds_or_misses():
    steps = (2, 10, 40), (4, 10, 150), (6, 10, 151), (8, 10, 40)
    assert history_of(*steps).capacity() == 4
    for count, frames in (("missed", 0), ("shed", 20)):
        history = history_of(*steps)
        history.tallies[15].counts[count] += 1
        history.tallies[15].frames_by_camera["all"] += frames
        assert history.capacity() == 2


def test_recovery_runs_from_the_end_of_the_peak_to_the_last_poor_second():
    def after(*stretches):
        return history_of((2, 10, 40), (9, 10, 900), *stretches)

    assert after((2, 4, 900), (2, 10, 40)).recovery_s() == 5
    assert has_passed(after((2, 10, 40)), "spike")
    assert not has_passed(after((2, 8, 40), (2, 1, 900), (2, 9, 40)), "spike")
    assert after((2, 10, 900)).recovery_s() == math.inf


def test_a_ramp_ends_at_its_limit_or_after_two_steps_that_fail():
    ramp, plan = SHAPES["ramp"], Plan(cameras=10, least=2, step=2)
    assert [ramp(plan, stage, History()) for stage in range(6)] == [2, 4, 6, 8, 10, None]
    assert ramp(plan, 2, history_of((2, 9, 40), (4, 9, 500))) == 6
    assert ramp(plan, 3, history_of((2, 9, 40), (4, 9, 500), (6, 9, 500))) is None


def test_each_turns_gestures_are_found_missed_or_unexpected(reel):
    assert clips.names(reel.gestures) == clips.GESTURES
    turn_s, (palm, peace, rock) = reel.turn_us / 1e6, reel.gestures
    later = {"time_s": rock.time_s + turn_s, "start_s": rock.start_s + turn_s}
    events = [rock, rock.model_copy(update=later), rock.model_copy(update={"gesture": "ok"})]
    verdicts = Expectations(reel, start_s=peace.start_s).judge(events, 2 * turn_s + palm.start_s)
    assert [verdict[:2] for verdict in verdicts] == [
        ("unexpected", "ok"),
        ("found", "rock"),
        ("missed", "palm"),
        ("missed", "peace"),
        ("found", "rock"),
    ]
    times_s = [time_s for time_s, _ in islice(reel.play(30), 400)]
    assert times_s == pytest.approx([1 + index / 30 for index in range(400)], abs=0.002)


def test_delay_counts_from_when_a_frame_was_due_and_a_stall_hides_none(reel, monkeypatch):
    now_s, history, delays_ms = [1000.0], History(), []

    def wait(seconds):
        now_s[0] += seconds

    monkeypatch.setattr(
        streaming, "time", type("Time", (), {"time": lambda: now_s[0], "sleep": wait})
    )
    streamer = streaming.Streamer(reel, 0.04, history, lambda *report: delays_ms.append(report[2]))
    assert streamer.step(lambda _: wait(0.51) or Reply())
    assert delays_ms == pytest.approx([543, 510], abs=2)
    assert streamer.step(lambda _: Reply(shed=3))
    assert delays_ms[2:] == pytest.approx([477 - index * 100 / 3 for index in range(15)], abs=2)
    assert not streamer.step(lambda _: wait(0.3) or Reply.refusal(ErrorCode.FULL, "full"))
    counts = Tally.of(history.tallies.values()).counts
    assert counts["shed"] == 3
    assert counts["unanswered"] >= 10


@pytest.mark.realtime
def test_the_command_churns_cameras_on_a_server_of_its_own_and_plots_it(clip, tmp_path):
    options = "--shape=churn", "--cameras=2", "--stage-s=10", "--out", tmp_path
    done = beckon("loadtest", "--clip", clip, *options)
    [level] = levels_in(tmp_path)
    assert done.returncode == (not level["keeps_up"]), done.stderr
    assert level["frames"] == pytest.approx(2 * 30 * level["seconds"], rel=0.2)
    assert level["found"] > 0
    assert (tmp_path / "delay.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.realtime
def test_workers_obey_the_masters_page_and_leave_no_camera_behind(server, clip, tmp_path):
    page, port, frames = free_port(), free_port(), metric(server, "beckon_frames_total")

    def ask(path, **form):
        data = urllib.parse.urlencode(form).encode() or None
        with (
            suppress(OSError),
            urllib.request.urlopen(f"http://127.0.0.1:{page}{path}", data) as got,
        ):
            return json.load(got)
        return {}

    binding = "--master-bind-host=127.0.0.1", f"--master-bind-port={port}", "--web-host=127.0.0.1"
    options = f"--web-port={page}", f"--clip={clip}", f"--report={tmp_path}"
    with (
        running("--master", *binding, *options) as master,
        running("--worker", f"--master-port={port}") as worker,
    ):
        eventually(lambda: ask("/stats/requests").get("workers"))
        assert ask("/swarm", user_count=2, spawn_rate=9, host=server.address)["success"]
        eventually(
            lambda: sum(own["num_requests"] for own in ask("/stats/requests")["stats"]) > 1000
        )
        master.terminate()
        assert master.wait(60) in (0, 1)
        worker.wait(60)
    [level] = levels_in(tmp_path)
    assert level["cameras"] == 2
    assert 100 < level["frames"] < metric(server, "beckon_frames_total") - frames
    assert metric(server, "beckon_live_cameras") == 0


class SlowServer(service_pb2_grpc.GRPCInferenceServiceServicer):
    """Answers a live camera after 100 ms, and notes how many were waiting at once."""

    def __init__(self):
        self.waiting, self.most_waiting = [], 0

    def ModelStreamInfer(self, requests, _):  # noqa: N802
        is_live = False
        for request in requests:
            is_live |= b'"live":true' in request.raw_input_contents[-1]
            self.waiting.append(None)
            self.most_waiting = max(self.most_waiting, len(self.waiting))
            time.sleep(0.1 * is_live)
            self.waiting.pop()
            yield service_pb2.ModelStreamInferResponse(
                infer_response={"raw_output_contents": [b"{}"]}
            )


def test_users_wait_side_by_side_over_mutual_tls(clip, tmp_path):
    authority, mock, server = trustme.CA(), SlowServer(), grpc.server(ThreadPoolExecutor(32))
    own, client = authority.issue_cert("127.0.0.1"), authority.issue_cert("camera")
    service_pb2_grpc.add_GRPCInferenceServiceServicer_to_server(mock, server)
    pair = own.private_key_pem.bytes(), own.cert_chain_pems[0].bytes()
    port = server.add_secure_port(
        "127.0.0.1:0", grpc.ssl_server_credentials([pair], authority.cert_pem.bytes(), True)
    )
    blobs = {
        "ca-cert": authority.cert_pem,
        "client-cert": client.cert_chain_pems[0],
        "client-key": client.private_key_pem,
    }
    for name, blob in blobs.items():
        blob.write_to_path(tmp_path / name)
    files = [f"--{name}={tmp_path / name}" for name in blobs]
    common = (
        "--headless",
        f"--host=127.0.0.1:{port}",
        f"--clip={clip}",
        "--users=20",
        "--spawn-rate=40",
    )
    server.start()
    try:
        with running(*common, *files):
            eventually(lambda: mock.most_waiting == 20)
        with running(*common, files[0]) as stranger:
            assert stranger.wait(60) == 2
    finally:
        server.stop(0)
