"""The real Triton: its repository, metrics, admission and recovery."""

import socket
from contextlib import ExitStack

import numpy as np
import pytest

import clips
from beckon import Client, ServerError, ServerFullError
from beckon.demo.figure import Figure, Step
from beckon.repeats import Repeats
from beckon_backend.contract import Gesture, Packet, Reply, Request, Setup
from clips import assert_same_events, film
from serving import Stranger, beckon, eventually, metric, running_server

BLANK = np.full((360, 640, 3), 180, np.uint8)
EMPTY_ROOM = Figure([Step("rest", 1)], (1280, 720), 44).frame(0)[:, :560]
START = Request([], Setup(camera="stranger", codec="jpeg"))


@pytest.fixture(scope="module")
def small_server():
    with running_server(max_cameras=2, idle_timeout_s=2, networks="inline") as running:
        yield running


def test_it_listens_only_on_loopback_and_has_no_http_service(server):
    listening = {
        (connection.laddr.ip.removeprefix("::ffff:"), connection.laddr.port)
        for process in server.processes()
        for connection in process.net_connections()
        if connection.status == "LISTEN"
    }
    assert {ip for ip, _ in listening} == {"127.0.0.1"}
    assert len(listening) == 2


def test_the_classifier_runs_only_while_there_is_a_hand(server, client, clip):
    def runs(model):
        return metric(server, "nv_inference_exec_count", model=model)

    detector, classifier = runs("detector"), runs("classifier")
    with client.camera() as camera:
        for index in range(100):
            camera.send(np.roll(EMPTY_ROOM, index, axis=1), index / 30)
    assert runs("detector") > detector + 14
    assert runs("classifier") == classifier
    list(client.events(clip))
    assert runs("classifier") > classifier


def test_frames_events_and_live_cameras_show_on_the_metrics_port(server, client, clip):
    eventually(lambda: metric(server, "beckon_live_cameras") == 0)
    frames = metric(server, "beckon_frames_total")
    rocks = metric(server, "beckon_events_total", gesture="rock")
    with client.camera() as camera:
        camera.send(BLANK)
        list(client.events(clip))
        assert metric(server, "beckon_live_cameras") == 1
    assert metric(server, "beckon_live_cameras") == 0
    assert metric(server, "beckon_frames_total") == frames + len(clips.times()) + 1
    assert metric(server, "beckon_events_total", gesture="rock") == rocks + 1


def test_networks_inside_the_stage_give_the_same_events(small_server, clip, expected):
    with Client(small_server.address) as client:
        assert_same_events(list(client.events(clip)), expected)


def test_a_camera_too_many_is_refused_by_name_and_gets_in_once_there_is_room(small_server):
    with Client(small_server.address) as client, ExitStack() as stack:
        first, second, third = (stack.enter_context(client.camera(name)) for name in "abc")
        for _ in range(3):  # more refusals than Triton has slots, none of which may be kept
            first.send(BLANK), second.send(BLANK)
            with pytest.raises(ServerFullError, match="'c'"):
                third.send(BLANK)
        first.close()
        assert third.send(BLANK) == []


def test_a_vanished_camera_is_swept_without_any_further_request(small_server):
    Stranger(small_server).request(START)
    assert metric(small_server, "beckon_live_cameras") == 1
    eventually(lambda: metric(small_server, "beckon_live_cameras") == 0)


def test_a_camera_that_pauses_past_the_timeout_restarts_and_repeats_nothing(small_server, expected):
    events = []
    with Client(small_server.address) as client, client.camera() as camera:
        for index, (time_s, frame) in enumerate(film()):
            if index == 42:  # `palm` has fired, and is still held
                eventually(lambda: metric(small_server, "beckon_live_cameras") == 0)
            events += camera.send(frame, time_s)
    assert_same_events(events, expected)


def test_a_killed_stub_gets_the_server_replaced_and_a_file_loses_nothing(tmp_path):
    steps = [(pose, 1.5) for pose in ("palm", "peace", "rock", "fist") * 4]
    path = clips.write(tmp_path / "long.mp4", clips.perform(*steps), g="100")
    with running_server(networks="inline") as server, Client(server.address) as client:
        expected, before, events = list(client.events(path)), server.processes(), []
        for event in client.events(path):
            if not events:
                next(p for p in before if "/stream/" in " ".join(p.cmdline())).kill()
            events.append(event)
        assert not any(process.is_running() for process in before)
    assert clips.names(events) == [pose for pose, _ in steps]
    assert_same_events(events, expected)


def test_after_a_restart_only_a_gesture_that_was_under_way_is_a_repeat():
    def palm(start_s, x=0, gesture="palm"):
        box = (x, 0, x + 40, 40)
        fields = {"confidence": 1, "track": 1, "early": True, "time_s": start_s + 0.3}
        return Gesture(gesture=gesture, start_s=start_s, box=box, **fields)

    def after_restart(holding, event, resumes_s=3.1):
        repeats = Repeats()
        repeats.fresh(Reply(events=[palm(1)], holding=holding, time_s=3))
        repeats.restart()
        repeats.expect([Packet(b"x", int(1e6 * time_s)) for time_s in (3, 3.05, resumes_s)])
        return repeats.fresh(Reply(events=[event], time_s=event.time_s))

    assert not after_restart([1], palm(3))
    assert not after_restart([], palm(1))
    assert not after_restart([1], palm(8.1), resumes_s=8)  # what was filmed meanwhile was shed
    assert after_restart([1], palm(9), resumes_s=8)
    assert after_restart([1], palm(30), resumes_s=30)
    assert after_restart([], palm(3))
    assert after_restart([1], palm(4))
    assert after_restart([1], palm(3, x=400))
    assert after_restart([1], palm(3, gesture="fist"))


def test_no_server_and_a_taken_port_are_each_said_plainly(server):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(ServerError, match=f"answers at {address}"), Client(address):
            pass
    port = server.address.split(":")[1]
    done = beckon("serve", "--grpc-port", port, "--metrics-port", 0)
    assert (done.returncode, done.stderr) == (
        1,
        f"beckon: cannot listen on port {port}: Address already in use\n",
    )
