"""`beckon watch`, with a real RTSP server, a real broker and the real Triton."""

import json
import re
import socket
import subprocess
import threading
import time
import zipfile
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, pairwise
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clips
from beckon.demo.figure import Figure, Step
from beckon.timeline import Timeline
from beckon.venue.journal import Query, records
from beckon_backend.contract import Packet
from beckon_loadtest import rig
from beckon_loadtest.actors import Publisher, Subscriber
from serving import BECKON, beckon, eventually, need

pytestmark = pytest.mark.realtime
PASSWORD = "hunter2"
PEACE = [Step("rest", 1), Step("peace", 1.2), Step("rest", 0.8)]


def journalled(gateway, camera=None):
    query = Query(camera=[camera] if camera else ())
    return [record.event for record in records(gateway.file.with_suffix(".journal"), query)]


def mqtt(broker, **more):
    return {"broker": {"type": "mqtt", "host": "127.0.0.1", "port": broker.port, **more}}


def wait_for_readers(rtsp, readers):
    eventually(lambda: rtsp.said().count("is reading from") >= readers)


@contextmanager
def mjpeg_camera():
    figure = Figure(PEACE, clips.SIZE, 56)
    pictures = [cv2.imencode(".jpg", figure.frame(t))[1].tobytes() for t in clips.times(3, 12)]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with suppress(OSError):
                for picture in (pictures[index % len(pictures)] for index in count()):
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(picture)}"
                    self.wfile.write(f"{head}\r\n\r\n".encode() + picture + b"\r\n")
                    time.sleep(1 / 12)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/video?pwd={PASSWORD}"
        server.shutdown()


@pytest.fixture(scope="module")
def troubled(peace, tmp_path_factory):
    """One venue whose cameras each have their own fault. It has run when this returns."""
    need("mediamtx")
    folder = tmp_path_factory.mktemp("troubled")
    frames = list(clips.film(Figure(PEACE, clips.SIZE, 56)))
    b_frames = clips.write(folder / "b.mp4", frames, bf="3")
    hevc = clips.write(
        folder / "hevc.mp4",
        frames,
        "libx265",
        preset="ultrafast",
        g="30",
        **{"x265-params": "log-level=none"},
    )
    larger = clips.write(folder / "larger.mp4", clips.film(Figure(PEACE, (960, 540), 84)))
    held = clips.write(folder / "held.mp4", clips.perform(("peace", 1)))
    with ExitStack() as stack:
        rtsp = stack.enter_context(rig.mediamtx(folder, ("admin", PASSWORD)))
        silent = stack.enter_context(socket.create_server(("127.0.0.1", 0)))

        def publish(name, clip=peace, **options):
            return stack.enter_context(Publisher(f"rtsp://{rtsp.address}/{name}", clip, **options))

        steady = [
            publish("plain"),
            publish("b_frames", b_frames),
            publish("hevc", hevc),
            publish("wild", misstamp=lambda number: 10_000 * (number % 90 in range(44, 60, 3))),
            publish("jumps", misstamp=lambda number: 5_000 * (number > 75)),
        ]
        resized, restarts, stalls = publish("resized"), publish("restarts", held), publish("stalls")
        paths = [own.url.rpartition("/")[2] for own in (*steady, resized, restarts, stalls)]
        cameras = {
            name: f"rtsp://admin:{PASSWORD}@{rtsp.address}/{name}" for name in (*paths, "joins")
        }
        cameras |= {
            "silent": f"rtsp://admin:{PASSWORD}@127.0.0.1:{silent.getsockname()[1]}/{PASSWORD}",
            "wrong": f"rtsp://admin:{PASSWORD}x@{rtsp.address}/plain",
            "mjpeg": stack.enter_context(mjpeg_camera()),
            "looped": str(peace),
        }
        gateway = stack.enter_context(
            rig.Gateway(
                folder,
                {"cameras": {n: {"url": own, "gestures": "peace"} for n, own in cameras.items()}},
            )
        )
        wait_for_readers(rtsp, len(paths))
        for number, own in enumerate(steady):
            own.play(0.5 * number, turns=3)
        resized.play(turns=1), restarts.play(turns=2), stalls.play(turns=1)
        publish("joins").play()  # it is read only from the gateway's next attempt
        eventually(lambda: journalled(gateway, "resized") and journalled(gateway, "restarts"))
        for own in (resized, restarts):
            own.__exit__()
        publish("resized", larger).play(), publish("restarts", held).play()
        eventually(lambda: all(len(journalled(gateway, name)) >= 3 for name in paths[:5]))
        eventually(lambda: journalled(gateway, "joins") and journalled(gateway, "resized")[1:])
        eventually(
            lambda: all(
                gateway.by_camera("reconnects_total", peer="camera")[n]
                for n in ("silent", "stalls")
            )
        )
        with socket.create_connection(
            ("127.0.0.1", int(gateway.page_url.rpartition(":")[2]))
        ) as feed:
            feed.sendall(b"GET /feed HTTP/1.0\r\nHost: localhost\r\n\r\n")
            line = next(own for own in feed.makefile(encoding="utf-8") if own.startswith("data:"))
        return SimpleNamespace(
            events=lambda camera: journalled(gateway, camera),
            states={own["name"]: own for own in json.loads(line[5:])["cameras"]},
            said=gateway.said() + line + rig.fetch(gateway.metrics_url).text,
            files=[*folder.iterdir()],
            ended=datetime.now().astimezone(),
        )


@pytest.mark.parametrize("camera", ["plain", "b_frames", "hevc", "wild"])
def test_each_pose_fires_once_and_on_time(troubled, camera):
    events = troubled.events(camera)
    assert clips.names(events) == ["peace"] * 3
    assert [event.time_s for event in events] == pytest.approx([1.65, 4.65, 7.65], abs=0.25)
    assert all(0 < (troubled.ended - event.at).total_seconds() < 120 for event in events)


def test_a_clock_that_jumps_for_good_costs_no_gesture(troubled):
    assert [event.time_s for event in troubled.events("jumps")] == pytest.approx(
        [1.65, 4.65, 7.65], abs=0.9
    )


@pytest.mark.parametrize("camera", ["mjpeg", "looped", "joins"])
def test_other_ways_in_give_a_pose_each_turn(troubled, camera):
    events = troubled.events(camera)
    assert set(clips.names(events)) == {"peace"}
    assert all(later.time_s - earlier.time_s > 2 for earlier, later in pairwise(events))
    assert troubled.states[camera]["state"] in ("watching", "shedding")


def test_a_camera_that_returns_larger_has_boxes_to_match(troubled):
    before, after, *_ = troubled.events("resized")
    assert after.box.iou(before.box.scaled(1.5)) > 0.5
    assert troubled.states["resized"]["size"] == [960, 540]


def test_a_pose_held_across_a_restart_fires_once(troubled):
    assert clips.names(troubled.events("restarts")) == ["peace"]
    assert "restarts: is back" in troubled.said


def test_cameras_that_give_nothing_say_why_and_no_password_or_frame_is_kept(troubled):
    assert "does not answer" in troubled.states["silent"]["trouble"]
    assert "refused the username or the password" in troubled.states["wrong"]["trouble"]
    assert "has sent nothing for 4 s" in troubled.said
    assert PASSWORD not in troubled.said
    written = {path.name for path in troubled.files if path.suffix != ".mp4"}
    assert {name.partition(".")[0] for name in written} == {"venue", "gateway", "mediamtx"}


@given(
    st.lists(st.tuples(st.integers(-(2**50), 2**50), st.floats(0, 3), st.booleans()), min_size=1)
)
def test_whatever_a_camera_stamps_its_time_keeps_near_the_clock(arrivals):
    timeline, now_s, latest_s = Timeline(), 0.0, 0.0
    for stamp_us, waited_s, is_reconnected in arrivals:
        now_s += waited_s
        if is_reconnected:
            timeline.reconnect()
        time_s = timeline.retimed(Packet(b"x", stamp_us), now_s).time_us / 1e6
        assert -1.11 < time_s - latest_s < waited_s + 1.11
        latest_s = max(latest_s, time_s)


def test_a_real_pose_over_rtsp_reaches_a_subscriber_once(data, rtsp, broker, tmp_path):
    scenes = map(json.loads, (data / "hands/scenes.jsonl").read_text().splitlines())
    scene = next(own for own in scenes if own["split"] == "val" and own["label"] == "ok")
    stored = zipfile.ZipFile(data / "hands/scenes.zip").read(scene["file"])
    photo = cv2.imdecode(np.frombuffer(stored, np.uint8), cv2.IMREAD_COLOR)[:360, :640]
    room = np.full((360, 640, 3), 150, np.uint8)
    posing = room.copy()
    posing[: len(photo), : photo.shape[1]] = photo
    clip = clips.write(
        tmp_path / "ok.mp4", ((t, posing if 0.5 < t < 2.5 else room) for t in clips.times(3.5))
    )
    venue = {"cameras": {"door": f"rtsp://{rtsp.address}/door"}, "outputs": mqtt(broker)}
    with Subscriber(broker.port) as subscriber, Publisher(venue["cameras"]["door"], clip) as camera:
        with rig.Gateway(tmp_path, venue) as gateway:  # with its own, embedded server
            wait_for_readers(rtsp, 1)
            camera.play(turns=1)
            eventually(lambda: gateway.by_camera("frames_sent_total").get("door", 0) > 100)
            assert rig.figures(gateway.metrics_url, "beckon_server_working") == {"": 1}
            assert rig.figures(gateway.metrics_url, "beckon_live_cameras") == {"": 1}
        assert gateway.process.returncode == 0
    [(event, _)] = subscriber.events()
    assert (event["gesture"], [event["id"]]) == ("ok", [own.id for own in journalled(gateway)])


def test_with_the_broker_down_and_the_gateway_killed_no_event_is_lost(
    server, peace, broker, tmp_path
):
    broker.stop()
    outputs = mqtt(broker, max_age="5m") | {"log": {"type": "jsonl", "path": "seen.jsonl"}}
    venue = {
        "cameras": {"a": str(peace), "b": str(peace)},
        "outputs": outputs,
        "server": server.address,
    }
    with rig.Gateway(tmp_path, venue) as gateway:
        eventually(lambda: sum(gateway.by_camera("events_total").values()) >= 2)
        eventually(lambda: (tmp_path / "seen.jsonl").exists() and len(journalled(gateway)) >= 2)
        gateway.kill()
        before = [event.id for event in journalled(gateway)]
        seen = [
            json.loads(line)["id"] for line in (tmp_path / "seen.jsonl").read_text().splitlines()
        ]
        assert seen == before[: len(seen)]
        broker.start()
        with Subscriber(broker.port) as subscriber:
            gateway.start()
            eventually(lambda: len(subscriber.events()) >= len(before))
            assert [own["id"] for own, _ in subscriber.events()][: len(before)] == before
            assert "another gateway" in beckon("watch", gateway.file).stderr
            gateway.kill()
            eventually(
                lambda: ("beckon/status", "offline") in [own[:2] for own in subscriber.messages]
            )


def test_saving_the_file_touches_only_what_changed_and_a_broken_edit_nothing(
    server, peace, tmp_path
):
    venue = {
        "cameras": dict.fromkeys(("kept", "changed", "removed"), str(peace)),
        "server": server.address,
    }
    with rig.Gateway(tmp_path, venue) as gateway:
        eventually(lambda: journalled(gateway, "removed"))
        gateway.write(venue | {"cameras": {"kept": {"url": str(peace), "rotaton": 90}}})
        eventually(lambda: "did you mean 'rotation'" in gateway.said())
        assert len(gateway.by_camera("camera_up")) == 3
        zoned = {"url": str(peace), "zones": {"all": {}}}
        cameras = {"kept": str(peace), "changed": zoned, "added": str(peace)}
        outputs = {"log": {"type": "jsonl", "path": "zoned.jsonl", "zones": "all"}}
        gateway.write(venue | {"cameras": cameras, "outputs": outputs})
        eventually(lambda: journalled(gateway, "added") and journalled(gateway, "kept")[2:])
        eventually((tmp_path / "zoned.jsonl").exists)
        assert "removed" not in rig.fetch(gateway.metrics_url).text
        eventually(lambda: "removed" not in rig.fetch(server.metrics_url).text)
    times_s = [event.time_s for event in journalled(gateway, "kept")]
    assert times_s[:3] == pytest.approx([1.65, 4.65, 7.65], abs=0.25)
    lines = (tmp_path / "zoned.jsonl").read_text().splitlines()
    assert {(own["camera"], own["zone"]) for own in map(json.loads, lines)} == {("changed", "all")}


def test_a_server_that_starts_late_and_restarts_builds_up_no_delay(server, peace, tmp_path):
    late = rig.Server(tmp_path / "server.log", "--instances=1")
    with rig.Gateway(
        tmp_path, {"cameras": {"door": str(peace)}, "server": late.address}
    ) as gateway:
        eventually(lambda: gateway.by_camera("camera_state", state="no_server").get("door"))

        def wait_for_recovery():
            events, prompt = len(journalled(gateway)), prompt_requests()
            eventually(lambda: journalled(gateway)[events:] and prompt_requests() > prompt + 10)

        def prompt_requests():
            return gateway.by_camera("delay_seconds_bucket", le="0.5").get("door", 0)

        for _ in range(2):
            with late:
                wait_for_recovery()
                late.kill()
    assert all(b.time_s - a.time_s > 2 for a, b in pairwise(journalled(gateway)))


def test_check_tries_everything_and_fires_nothing(server, peace, rtsp, broker, tmp_path):
    cameras = {name: f"rtsp://admin:{PASSWORD}@{rtsp.address}/{name}" for name in ("door", "gone")}
    outputs = mqtt(broker) | {
        "hook": {"type": "webhook", "url": f"http://127.0.0.1:{rig.free_port()}"}
    }
    venue = rig.Gateway(
        tmp_path, {"cameras": cameras, "outputs": outputs, "server": server.address}
    )
    with (
        Publisher(f"rtsp://{rtsp.address}/door", peace) as camera,
        Subscriber(broker.port) as subscriber,
    ):
        camera.play()
        done = beckon("watch", venue.file, "--check")
    rows = {line.split()[1]: line for line in done.stdout.splitlines()}
    assert "ok      h264, 640x360, 30 frames a second" in rows["door"]
    assert "FAILED  has no stream at that path" in rows["gone"]
    assert "FAILED  Connection refused" in rows["hook"]
    assert (done.returncode, done.stdout.count(" ok "), subscriber.messages) == (1, 4, [])
    assert PASSWORD not in done.stdout + done.stderr


def test_run_reads_rtsp_and_outlasts_the_rtsp_servers_restart(server, peace, rtsp):
    command = [*BECKON, "run", url := f"rtsp://{rtsp.address}/door", "--server", server.address]
    with Publisher(url, peace) as camera, subprocess.Popen(command, stdout=subprocess.PIPE) as run:
        try:
            camera.play()
            first = json.loads(run.stdout.readline())
            rtsp.kill()
            rtsp.start()
            with Publisher(url, peace) as again:
                again.play()
                second = json.loads(run.stdout.readline())
        finally:
            run.terminate()
    assert [(own["camera"], own["gesture"]) for own in (first, second)] == [
        ("127.0.0.1", "peace")
    ] * 2
    assert second["start_s"] > first["time_s"] + 0.5


def test_rtsp_over_tls_is_verified_unless_the_file_says_not(server, peace, certs, tmp_path):
    need("mediamtx")
    port, own = rig.free_port(), certs / "server"
    tls = {"rtspEncryption": "optional", "rtspsAddress": f"127.0.0.1:{port}"}
    tls |= {"rtspServerKey": own / "tls.key", "rtspServerCert": own / "tls.crt"}
    url = f"rtsps://localhost:{port}/door"
    cameras = {"strict": url, "lax": {"url": url, "verify": False}}
    venue = rig.Gateway(tmp_path, {"cameras": cameras, "server": server.address})
    with (
        rig.mediamtx(tmp_path, **tls) as rtsp,
        Publisher(f"rtsp://{rtsp.address}/door", peace) as camera,
    ):
        camera.play()
        rows = {
            line.split()[1]: line
            for line in beckon("watch", venue.file, "--check").stdout.splitlines()
        }
    assert "certificate is not trusted" in rows["strict"]
    assert "640x360" in rows["lax"]


def test_examples_are_filmed_from_a_camera_beside_those_that_are_there(local, rtsp, tmp_path):
    held = clips.write(tmp_path / "held.mp4", clips.perform(("peace", 1)))
    (earlier := tmp_path / "examples/Café/001.mp4").parent.mkdir(parents=True)
    earlier.write_text("an earlier take")
    with Publisher(url := f"rtsp://{rtsp.address}/door", held) as camera:
        camera.play()
        options = "--record=Café", f"--camera={url}", "--takes=1", "--seconds=1.5"
        done = beckon("teach", tmp_path / "examples", *options)
    assert re.findall(r"Take 1 of 1: \W?(\w+)", done.stderr) == ["3", "2", "1", "now"]
    assert sorted(path.name for path in earlier.parent.iterdir()) == ["001.mp4", "002.mp4"]
    assert earlier.read_text() == "an earlier take"
    assert clips.names(local.events(earlier.with_name("002.mp4"))) == ["peace"]
    assert "cannot be a gesture's name" in beckon("teach", "--record=../up").stderr
