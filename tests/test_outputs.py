"""The journal and each output, against real receivers on loopback."""

import csv
import io
import json
import socket
import sqlite3
import subprocess
import threading
import uuid
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import jinja2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter
from pythonosc.osc_message import OscMessage
from standardwebhooks import Webhook, WebhookVerificationError

from beckon import Event, InputError
from beckon.venue import templates
from beckon.venue.journal import Fate, Journal, Query, records
from beckon.venue.outputs import Presence
from beckon.venue.outputs.courier import Courier
from beckon.venue.outputs.entries import OutputEntry
from beckon.venue.values import Surroundings
from beckon_loadtest import rig
from beckon_loadtest.actors import Subscriber
from serving import beckon, eventually, need

ODD_NAME = '=Café "#1"/+ <b>{id}'
SECRET = "whsec_" + "c2VjcmV0" * 4


def event(gesture="palm", camera="door", age_s=0, zone=None):
    fields = {"confidence": 0.5, "start_s": 1, "time_s": 2, "box": (0, 0, 30, 40), "track": 1}
    at = datetime.now(UTC) - timedelta(seconds=age_s)
    return Event(
        **fields, early=True, gesture=gesture, camera=camera, zone=zone, id=str(uuid.uuid4()), at=at
    )


@pytest.fixture
def journal(tmp_path):
    with closing(Journal(tmp_path / "venue.journal")) as opened:
        yield opened


@pytest.fixture
def start(journal):
    with ExitStack() as stack:

        def courier(*events, name="out", presence=None, **written):
            entry = TypeAdapter(OutputEntry).validate_python(written, context=Surroundings(Path()))
            started = Courier(name, entry, journal, presence or Presence())
            stack.callback(started.join, 5)
            stack.callback(started.stop)
            for own in events:
                started.add(journal.add(own, [name]), own)
            return started

        yield courier


def fates(journal):
    return [record.fates["out"] for record in records(journal.path, Query())]


@contextmanager
def receiver(answer=lambda: 204):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            heard.append((self.path, dict(self.headers), body))
            self.send_response(answer())
            self.end_headers()

        def log_message(self, *_):
            pass

    heard = []
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", heard
        server.shutdown()


@pytest.fixture
def udp():
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(20)
        yield listener


def test_a_webhook_is_signed_and_retried_under_one_id(start, journal):
    statuses = iter([503, 302, 200, 400, 200])
    sent = [event(camera=ODD_NAME), event("ok"), event("rock")]
    with receiver(statuses.__next__) as (url, heard):
        start(*sent, type="webhook", url=f"{url}/{{camera}}", secret=SECRET, headers={"X-Key": "k"})
        eventually(lambda: fates(journal) == ["delivered", "refused", "delivered"])
    assert [headers["webhook-id"] for _, headers, _ in heard] == [
        sent[i].id for i in (0, 0, 0, 1, 2)
    ]
    path, headers, body = heard[0]
    assert (path.count("/"), unquote(path), headers["x-key"]) == (1, f"/{ODD_NAME}", "k")
    assert Event(**Webhook(SECRET).verify(body, headers)) == sent[0]
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(body.replace(b"palm", b"fist"), headers)


def test_a_stuck_output_holds_up_no_other_and_delivers_nothing_stale(start, journal, udp):
    freed = threading.Event()
    with receiver(lambda: freed.wait(30) and 200) as (url, heard):
        slow = start(
            event(), event("ok", age_s=59), type="webhook", url=url, max_age="1m", timeout=60
        )
        eventually(lambda: heard)
        start(event("rock"), name="player", type="udp", host="localhost", port=udp.getsockname()[1])
        assert (udp.recv(99), slow.backlog) == (b"rock", 2)
        threading.Timer(1.1, freed.set).start()
        eventually(lambda: not slow.backlog)
    assert (len(heard), slow.fates) == (1, {Fate.DELIVERED: 1, Fate.EXPIRED: 1})


def test_a_failing_output_names_its_trouble_and_not_its_url(start):
    courier = start(
        event(), type="webhook", url=f"http://me:hunter2@127.0.0.1:{rig.free_port()}/hunter2"
    )
    eventually(lambda: courier.trouble)
    assert courier.trouble == "Connection refused"


def test_osc_keeps_types_and_a_name_adds_no_level(start, udp):
    where = {"type": "osc", "host": "127.0.0.1", "port": udp.getsockname()[1]}
    start(sent := event(camera=ODD_NAME), **where)
    message = OscMessage(udp.recv(999))
    assert [*map(unquote, message.address.split("/"))] == ["", "beckon", ODD_NAME, "palm"]
    assert message.params == [0.5, sent.id]
    start(event(), name="cue", **where, address="/cue/7", message=[3, "go {gesture}", "{box}"])
    assert OscMessage(udp.recv(999)).params == [3, "go palm", 0, 0, 30, 40]


def test_json_lines_mend_a_torn_line_and_follow_a_rotation(start, journal, tmp_path):
    (path := tmp_path / "events.jsonl").write_text('{"torn')
    courier = start(first := event(age_s=1e6), type="jsonl", path=str(path))
    eventually(lambda: fates(journal) == ["delivered"])
    assert path.rename(tmp_path / "old").read_text() == f'{{"torn\n{first.to_json()}\n'
    courier.add(0, second := event())
    eventually(lambda: not courier.backlog)
    assert path.read_text() == f"{second.to_json()}\n"


@given(st.text(min_size=1))
def test_a_name_never_changes_the_shape_of_a_message(name):
    sent, wanted = event(camera=name), {"said": f"at {name}", "sure": 0.5}
    assert (
        json.loads(templates.message('{"said": "at {camera}", "sure": {confidence}}', sent))
        == wanted
    )
    assert (
        json.loads(templates.message({"said": "at {camera}", "sure": "{confidence}"}, sent))
        == wanted
    )
    assert not set(level := templates.topic_level(name)) & set("/+#")
    assert unquote(level) == name


def test_mqtt_with_tls_and_a_password_announces_cameras_and_retains_no_gesture(
    start, certs, tmp_path
):
    passwords, login, ca = tmp_path / "passwords", ("venue", "hunter2"), certs / "ca.crt"
    subprocess.run(
        [need("mosquitto", "mosquitto_passwd"), "-c", "-b", passwords, *login], check=True
    )
    tls = f"certfile {certs}/server/tls.crt", f"keyfile {certs}/server/tls.key"
    cameras = {ODD_NAME: True, "hall": False}

    def retained():
        with Subscriber(broker.port, login, ca) as late:
            late._client.publish("end", "of what was retained")
            eventually(lambda: any(own.topic == "end" for own in late.messages))
        return {own.topic: own.text for own in late.messages if own.is_retained}

    with rig.mosquitto(tmp_path, f"password_file {passwords}", *tls) as broker:
        entry = {"type": "mqtt", "host": "localhost", "port": broker.port, "username": login[0]}
        for cause, wrong in (
            ("refused the connection", {"ca": ca}),
            ("verify failed", {"tls": True}),
        ):
            failing = start(name="wrong", **entry, **wrong, password="guess")
            eventually(lambda: cause in (failing.trouble or ""))  # noqa: B023
            failing.stop()
        with Subscriber(broker.port, login, ca) as early:
            presence = Presence("", cameras.copy, lambda _: ["palm"])
            entry |= {"ca": ca, "password": login[1], "home_assistant": True}
            courier = start(sent := event(camera=ODD_NAME), presence=presence, **entry)
            eventually(early.events)
        kept = retained()
        configs = [json.loads(text) for topic, text in kept.items() if topic.endswith("/config")]
        config = next(own for own in configs if own["device"]["name"] == ODD_NAME)
        assert [kept[own["topic"]] for own in config["availability"]] == ["online", "online"]
        assert (len(configs), len(kept), kept["beckon/hall/status"]) == (2, 5, "offline")
        [message] = (own for own in early.messages if own.topic == config["state_topic"])
        state = json.loads(
            jinja2.Template(config["value_template"]).render(value_json=json.loads(message.text))
        )
        assert (state["event_type"], state["id"]) == (*config["event_types"], sent.id)
        with Subscriber(broker.port, login, ca) as other:
            other._client.publish("beckon/status", "offline", retain=True)  # as an old will does
            eventually(
                lambda: ("beckon/status", "online", False) in [own[:3] for own in other.messages]
            )
        del cameras["hall"]
        eventually(lambda: len(retained()) == 3)
        courier.stop()
        eventually(lambda: list(retained().values()).count("offline") == 2)


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_what_waits_in_the_journal_is_delivered_unless_it_is_too_old(
    start, journal, broker, protocol
):
    stale, fresh = event(age_s=61), event("ok")
    for own in (stale, fresh):
        journal.add(own, ["out"])
    with Subscriber(broker.port) as subscriber:
        start(type="mqtt", host="127.0.0.1", port=broker.port, max_age=60, protocol=protocol)
        eventually(lambda: fates(journal) == ["expired", "delivered"] and subscriber.events())
    assert [own["id"] for own, _ in subscriber.events()] == [fresh.id]


def test_the_journal_keeps_to_its_limits(journal):
    for age_s in (9000, 5000, 30, 20, 10):
        journal.add(event(f"aged {age_s}", age_s=age_s), ["out"])
    journal.prune(7200, 100)
    assert len(fates(journal)) == 4
    journal.prune(7200, 2)
    assert [own.gesture for _, own in journal.waiting("out")] == ["aged 20", "aged 10"]


def test_what_is_not_a_journal_of_this_format_is_left_alone(journal, tmp_path):
    with closing(sqlite3.connect(other := tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE t (x)")
    with closing(sqlite3.connect(journal.path)) as database:
        database.execute("PRAGMA user_version = 2")
    (text := tmp_path / "notes.txt").write_text("some notes " * 20)
    for path, cause in (
        (other, "other program"),
        (journal.path, "newer Beckon"),
        (text, "not a database"),
    ):
        before = path.read_bytes()
        with pytest.raises(InputError, match=cause):
            Journal(path)
        assert path.read_bytes() == before


def test_the_command_queries_the_journal_and_keeps_names_as_text(journal, tmp_path):
    (file := tmp_path / "venue.yaml").write_text("cameras: {door: 'rtsp://a:${UNSET}@b'}")
    old, odd, new = event(age_s=7200), event("ok", ODD_NAME, 60, "@zone"), event("ok")
    journal.settle(
        [journal.add(own, ["out"]) for own in (old, odd, new)][:2], "out", Fate.DELIVERED
    )

    def ids(*options):
        return [
            json.loads(line)["id"] for line in beckon("events", file, *options).stdout.splitlines()
        ]

    assert ids("--since", "1h", "--until", "30s") == [odd.id]
    assert ids("--camera", "DOOR", "--last", 1) == ids("--undelivered") == [new.id]
    text = beckon("events", journal.path, "--csv", "--gesture", "ok", encoding="utf-8-sig").stdout
    row, _ = csv.DictReader(io.StringIO(text))
    assert (row["camera"], row["zone"], row["outputs"]) == (
        f"'{ODD_NAME}",
        "'@zone",
        "out: delivered",
    )


def test_an_output_can_be_test_fired(tmp_path, udp):
    (file := tmp_path / "venue.yaml").write_text(
        "cameras: {door: webcam}\noutputs:\n  player:\n    type: udp\n    host: 127.0.0.1\n"
        f'    port: {udp.getsockname()[1]}\n    gestures: wave\n    message: "PLAY {{gesture}}\\r"'
    )
    assert beckon("fire", file, "Player").returncode == 0
    assert udp.recv(99) == b"PLAY wave\r"
    assert "did you mean 'player'" in beckon("fire", file, "playr").stderr
