"""TLS, what cameras may not ask for, and the stated limits, on the real server and proxy."""

import shutil
import stat

import cv2
import grpc
import numpy as np
import pytest
from tritonclient import grpc as triton
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException

import clips
from beckon import Client, InputError, ServerError
from beckon.certs import read_certs
from beckon.engines import wire
from beckon.server import install
from beckon.server.listener import Listener
from beckon_backend.contract import MAX_CODED_BYTES, Packet, Request, Setup
from beckon_loadtest import rig
from serving import ROOT, Stranger, beckon, eventually, need

DOT = Packet(bytes(4), 0)


def tiny(**fields):
    return Setup(camera="stranger", codec="gray", width=2, height=2, **fields)


@pytest.fixture(scope="module")
def guarded(server, certs, tmp_path_factory):
    options = "--instances=1", "--drain-s=0", f"--certs={certs / 'server'}"
    with rig.Server(tmp_path_factory.mktemp("tls") / "server.log", *options) as running:
        yield running


@pytest.fixture(scope="module")
def proxy(guarded, certs, tmp_path_factory):
    need("haproxy")
    folder = tmp_path_factory.mktemp("proxy")
    with rig.haproxy(folder, ROOT / "deploy", [guarded], certs / "server") as running:
        yield running


@pytest.fixture
def through_proxy(proxy, certs):
    credentials = grpc.ssl_channel_credentials(*read_certs(certs / "client"))
    with grpc.secure_channel(
        proxy.address, credentials, [("grpc.enable_http_proxy", 0)]
    ) as channel:
        yield service_pb2_grpc.GRPCInferenceServiceStub(channel)


@pytest.fixture(scope="module")
def anonymous(certs, tmp_path_factory):
    shutil.copy(certs / "ca.crt", folder := tmp_path_factory.mktemp("anonymous"))
    return folder


@pytest.mark.parametrize("front", ["guarded", "proxy"])
def test_mutual_tls_admits_only_the_venues_own_clients(
    request, front, certs, anonymous, clip, tmp_path
):
    address = request.getfixturevalue(front).address
    done = beckon("run", clip, "--server", address, "--certs", certs / "client")
    assert (done.stderr, len(done.stdout.splitlines())) == ("", len(clips.GESTURES))
    assert beckon("certs", tmp_path).returncode == 0
    shutil.copy(certs / "ca.crt", tmp_path / "client")  # it trusts the server, but is not trusted
    for folder in (None, anonymous, tmp_path / "client"):
        with pytest.raises(ServerError, match="no Triton server"), Client(address, certs=folder):
            pass


def test_plain_tls_admits_a_client_that_only_checks_the_server(
    server, certs, anonymous, clip, tmp_path
):
    options = "--instances=1", f"--certs={certs / 'server'}", "--no-mutual"
    with (
        rig.Server(tmp_path / "log", *options) as own,
        Client(own.address, certs=anonymous) as client,
    ):
        assert clips.names(client.events(clip)) == clips.GESTURES


def test_only_a_mended_triton_leaves_loopback_without_mutual_tls(certs, tmp_path, monkeypatch):
    Listener("0.0.0.0", certs=certs / "server")  # which binds nothing yet
    for options in ({}, {"certs": certs / "server", "is_mutual": False}):
        with pytest.raises(InputError, match="only with mutual TLS"):
            Listener("0.0.0.0", **options)
    monkeypatch.setenv("BECKON_TRITON", str(tmp_path))
    (tmp_path / "TRITON_VERSION").write_text("2.51.0\n")
    with pytest.raises(InputError, match="only with mutual TLS"):
        Listener("0.0.0.0")
    (tmp_path / "TRITON_VERSION").write_text("2.72.0\n")
    Listener("0.0.0.0")


def test_a_triton_that_is_installed_elsewhere_can_be_served(server, clip, tmp_path):
    (home := tmp_path / "tritonserver/bin").mkdir(parents=True)
    (home / "tritonserver").write_text(
        f'#!/bin/sh\necho "$@" > {tmp_path}/ran\nexec {install.binary()} "$@"'
    )
    (home / "tritonserver").chmod(0o755)
    install.backends(home.with_name("backends"))
    env = {"BECKON_TRITON": str(home.parent)}
    with (
        rig.Server(tmp_path / "log", "--instances=1", env=env) as own,
        Client(own.address) as client,
    ):
        assert clips.names(client.events(clip)) == clips.GESTURES
    assert f"--backend-directory={home.with_name('backends')} " in (tmp_path / "ran").read_text()


def test_certs_keeps_its_keys_private_and_replaces_nothing(tmp_path):
    assert beckon("certs", tmp_path, "--host", "10.0.0.5").returncode == 0
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*.key")} == {0o600}
    assert "Made" in beckon("certs", tmp_path, "--client", "hall").stderr
    assert "is for other hosts" in beckon("certs", tmp_path, "--host", "10.0.0.6").stderr
    assert all(path.read_bytes() == content for path, content in before.items())
    shutil.copy(tmp_path / "hall/tls.key", tmp_path / "client")
    with pytest.raises(InputError, match="their own key"):
        read_certs(tmp_path / "client")


def test_a_camera_can_control_nothing(server, through_proxy):
    client = triton.InferenceServerClient(server.address)
    for ask in (
        lambda: client.unload_model("stream"),
        client.get_model_repository_index,
        lambda: client.register_system_shared_memory("a", "/a", 8),
        lambda: client.update_log_settings({"log_verbose_level": 1}),
        lambda: client.update_trace_settings(settings={"trace_rate": "1"}),
        lambda: client.get_model_config("stream"),
    ):
        with pytest.raises(InferenceServerException, match="restricted"):
            ask()
    with pytest.raises(grpc.RpcError, match="passes on only inference"):
        through_proxy.ServerMetadata(service_pb2.ServerMetadataRequest())


def test_each_limit_gives_a_stranger_a_refusal_that_names_it(server, tmp_path):
    def refusal(setup, *requests):
        stranger = Stranger(server)
        replies = [
            stranger.request(Request(own, None if i else setup)) for i, own in enumerate(requests)
        ]
        stranger.request(Request([], end=True))
        return next(
            own["error"]["message"]
            for own in replies
            if own.get("error", {}).get("code") == "bad_input"
        )

    huge = np.zeros((3200, 4096, 3), np.uint8)
    footage, packets = clips.packets_of(
        clips.write(tmp_path / "huge.mp4", [(0, huge)], preset="ultrafast")
    )
    h264 = Setup(camera="stranger", codec="h264", parameter_sets=footage.parameter_sets)
    assert "is over the limit" in refusal(h264, packets)
    jpeg = Setup(camera="stranger", codec="jpeg")
    assert "over the limit" in refusal(jpeg, [Packet(cv2.imencode(".jpg", huge)[1].tobytes(), 0)])
    assert "the limit is 16777216" in refusal(jpeg, [Packet(bytes(MAX_CODED_BYTES + 1), 0)])
    assert "240 frames a second" in refusal(tiny(live=True), *[[DOT] * 512] * 12)
    assert "should be 'h264'" in refusal(jpeg.model_copy(update={"codec": "vp9"}), [])
    (live := Stranger(server)).request(Request([DOT], tiny(live=True)))
    assert "has room for 4" in refusal(tiny(), [DOT], [DOT] * 5)
    live.request(Request([], end=True))


def test_the_proxy_refuses_what_the_server_could_only_queue(through_proxy, guarded):
    def last_words(messages, **options):
        replies = through_proxy.ModelStreamInfer(iter(messages), timeout=30, **options)
        return wire.reply_on_stream(next(own for own in replies if own.error_message)).error

    def sequence(*requests):
        number = wire.new_sequence_id()
        return [wire.sequence_message(number, own) for own in requests]

    start, more = Request([DOT], tiny()), Request([DOT] * 500)
    assert "8 requests in flight" in last_words(sequence(start, *[more] * 200)).message
    large = last_words(sequence(start, Request([Packet(bytes(18 * 2**20), 0)])))
    assert (large.code, "17 MiB" in large.message) == ("bad_input", True)
    assert (
        "compressed" in last_words(sequence(start, more), compression=grpc.Compression.Gzip).message
    )
    eventually(lambda: rig.fetch(f"{guarded.status_url}/ready").is_success)
