import random
import shutil

import av
import cv2
import numpy as np
import pytest

import clips
from beckon import Client, InputError, ServerError, Settings
from beckon.sources import webcam
from beckon_backend.contract import MAX_REQUEST_PACKETS, Gesture, Packet, Request, Setup, to_tensor
from beckon_backend.pack import Pack
from beckon_loadtest.rig import free_port
from clips import assert_same_events, film, write
from serving import Stranger, beckon, printed_events


def cut_short(path, share=0.6):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    return path


def sound_only(path):
    with av.open(str(path), "w") as container:
        clips.add_tone(container, container.add_stream("aac", 16_000, layout="mono"), 1)
    return path


def test_each_bad_source_gets_one_line_and_the_good_one_finishes(server, clip, tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.txt").write_text("not a video\n" * 400)
    (tmp_path / "nothing").mkdir()
    causes = {
        tmp_path / "missing.mp4": "no such file",
        tmp_path / "empty.mp4": "is empty",
        tmp_path / "notes.txt": "has no video",
        tmp_path / "nothing": "holds no pictures",
        sound_only(tmp_path / "voice.m4a"): "has sound but no video",
        cut_short(shutil.copyfile(clip, tmp_path / "no_index.mp4")): "truncated",
        "webcam:63": "Webcams found:",
    }
    done = beckon("run", *causes, clip, "--server", server.address)
    assert done.returncode == 1
    assert [event["gesture"] for event in printed_events(done.stdout)] == clips.GESTURES
    lines = done.stderr.splitlines()
    assert len(lines) == len(causes)
    for source, cause in causes.items():
        assert any(line.startswith(f"beckon: {source}: ") and cause in line for line in lines), (
            lines
        )


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("a.mp4", {"muxer": {"movflags": "faststart"}}),
        ("a.mkv", {}),
        ("a.avi", {"codec": "mpeg4", "qmax": "4"}),
    ],
)
def test_a_file_cut_short_gives_the_events_that_it_has_and_then_says_so(
    client, tmp_path, name, encoding
):
    events = client.events(cut_short(write(tmp_path / name, film(), **encoding)))
    assert next(events).gesture == "palm"
    with pytest.raises(InputError, match=f"{name}: is truncated"):
        list(events)


def test_the_frames_held_back_when_a_file_stops_short_are_still_examined(local, tmp_path):
    path = write(tmp_path / "a.mp4", film(), bf="3", muxer={"movflags": "faststart"})
    whole = list(local.updates(cut_short(path), tracks=True))
    with av.open(str(path)) as container:
        last_s = max(p.pts * p.time_base for p in container.demux() if p.size and not p.is_corrupt)
    assert "truncated" in str(whole[-1].error)
    assert max(update.time_s for update in whole) > last_s - 0.05


@pytest.mark.parametrize("suffix", [".jpg", ".bmp"])
def test_damaged_pictures_in_a_folder_cost_only_themselves(local, expected, tmp_path, suffix):
    for index, (_, image) in enumerate(film(fps=15)):
        cv2.imwrite(str(tmp_path / f"{index}{suffix}"), image)
    (tmp_path / f"0{suffix}").write_bytes(b"")
    huge = cv2.imencode(".bmp", image)[1].tobytes()
    (tmp_path / f"3{suffix}").write_bytes(
        huge[:18] + (60_000).to_bytes(4, "little") * 2 + huge[26:99]
    )
    updates = list(local.updates(tmp_path, fps=15))
    assert (sum(update.lost for update in updates), updates[-1].error) == (2, None)
    assert_same_events([event for update in updates for event in update.events], expected, 15)


def test_a_damaged_packet_that_the_client_decodes_is_counted(local, tmp_path):
    path = write(tmp_path / "a.avi", film(), codec="msmpeg4", qmax="4")
    with av.open(str(path)) as container:
        third = bytes(list(container.demux())[3])
    path.write_bytes(path.read_bytes().replace(third, b"\xff" * len(third), 1))
    updates = list(local.updates(path))
    assert (sum(update.lost for update in updates), updates[-1].error) == (1, None)
    assert [event.gesture for update in updates for event in update.events] == clips.GESTURES


def test_a_password_in_a_url_is_not_repeated(local):
    place = f"127.0.0.1:{free_port()}"
    for scheme, cause in (("rtsp", "cannot be reached"), ("ftp", "is not a camera's URL")):
        with pytest.raises(InputError, match=f"^{scheme}://{place}: {cause}") as caught:
            list(local.events(f"{scheme}://admin:sec@ret@{place}/secret?password=secret"))
        assert "secret" not in str(caught.value) + str(caught.value.__cause__)


def test_a_corrupt_packet_costs_its_camera_frames_until_a_keyframe_and_no_other(
    server, clip, expected
):
    footage, packets = clips.packets_of(clip)
    damaged = list(packets)
    damaged[76] = packets[76]._replace(data=random.Random(0).randbytes(400))  # during `peace`
    setup, hurt, sound = footage.setup("a", Settings()), Stranger(server), Stranger(server)
    replies = {hurt: [], sound: []}
    for start in range(0, len(packets), 4):
        for camera, own in ((hurt, damaged), (sound, packets)):
            request = Request(
                own[start : start + 4], None if start else setup, start + 4 >= len(own)
            )
            replies[camera].append(camera.request(request))
    next_keyframe = next(i for i in range(76, len(packets)) if packets[i].is_keyframe)
    for camera, lost, codes in ((hurt, next_keyframe - 76, {"need_keyframe"}), (sound, 0, set())):
        assert sum(reply.get("lost", 0) for reply in replies[camera]) == lost
        assert {reply["error"]["code"] for reply in replies[camera] if "error" in reply} == codes
        events = [
            Gesture(**event) for reply in replies[camera] for event in reply.get("events", [])
        ]
        assert_same_events(events, expected)  # the pose held across the damage fires only once


GREY = Setup(camera="a", codec="gray", width=4, height=4)
FRAME = Request([Packet(bytes(16), 0)], GREY).to_tensors()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"SETUP": b"{"}, "Invalid JSON"),
        ({"SETUP": b'{"version": 2, "camera": "a", "codec": "h264"}'}, "version"),
        ({"SETUP": b'{"camera": "a", "codec": "vp9"}'}, "codec"),
        ({"SETUP": b'{"camera": "a", "codec": "bgr24"}'}, "width and a height"),
        ({"SETUP": b'{"camera": "a", "codec": "gray", "width": 9000, "height": 9000}'}, "limit"),
        ({"SETUP": b'{"camera": "a", "codec": "gray", "width": 8, "height": 8}'}, "64 bytes"),
        ({"SETUP": b'{"camera": "a", "codec": "jpeg", "settings": {"rotation": 45}}'}, "rotation"),
        ({"SETUP": b'{"camera": "a", "codec": "jpeg", "settings": {"miror": true}}'}, "miror"),
        ({"SETUP": b'{"camera": "a", "codec": "jpeg", "settings": {"gestures": ["x"]}}'}, "'x'"),
        ({"INDEX": [[17, 0, 1]]}, "adds up to 17"),
        ({"INDEX": [[20, 0, 1], [-4, 0, 1]]}, "-4 bytes"),
        ({"INDEX": [[1, 0, 1]] * (MAX_REQUEST_PACKETS + 1)}, "may hold"),
    ],
)
def test_a_bad_request_is_refused_by_name(server, change, cause):
    [(name, value)] = change.items()
    tensor = to_tensor(value) if name == "SETUP" else np.array([value], np.int64)
    error = Stranger(server).send(FRAME | {name: tensor}, start=True, end=True)["error"]
    assert error["code"] == "bad_input"
    assert cause in error["message"]


@pytest.mark.parametrize("shape", [(2, 2), (3, 5), (2, 900), (17, 33, 3)])
def test_tiny_frames_are_simply_empty(local, shape):
    with local.camera() as camera:
        assert [camera.send(np.zeros(shape, np.uint8), i / 10) for i in range(3)] == [[]] * 3


@pytest.mark.parametrize(
    ("frame", "time_s", "cause"),
    [
        (None, 0, "NoneType"),
        (np.zeros((8, 8, 3)), 0, "float64"),
        (np.zeros((8, 8, 4), np.uint8), 0, r"\(8, 8, 4\)"),
        (np.zeros((8, 8), np.uint8), float("nan"), "time_s"),
        (np.zeros((5000, 5000), np.uint8), 0, "limit"),
    ],
)
def test_a_bad_frame_is_refused_by_name(local, frame, time_s, cause):
    with local.camera() as camera, pytest.raises(InputError, match=cause):
        camera.send(frame, time_s)


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("manifest.json", b'"format": 1', b'"format": 2', "format"),
        ("manifest.json", b'"early"', b'"erly"', "erly"),
        ("manifest.json", b'"window_px": 80', b'"window_px": 64', "unlike its manifest"),
        ("detector.onnx", b"Conv", b"\xff\xff", "not a usable ONNX model"),
    ],
)
def test_a_bad_pack_is_refused_by_name(tmp_path, file, old, new, cause):
    pack = shutil.copytree(Pack.open().folder, tmp_path / "pack")
    (pack / file).write_bytes((pack / file).read_bytes().replace(old, new))
    with pytest.raises(InputError, match=cause), Client(engine="local", pack=pack):
        pass


def test_the_server_says_why_it_cannot_load_a_pack(server, tmp_path):
    pack = shutil.copytree(Pack.open().folder, tmp_path / "pack")
    cut_short(pack / "classifier.onnx")
    with (
        pytest.raises(ServerError, match=r"classifier\.onnx: not a usable ONNX"),
        Client(pack=pack),
    ):
        pass


def test_a_manifest_saved_by_a_windows_editor_is_the_same_manifest(tmp_path):
    manifest = shutil.copytree(Pack.open().folder, tmp_path / "pack") / "manifest.json"
    manifest.write_text(manifest.read_text(), "utf-8-sig", newline="\r\n")
    assert Pack.open(manifest.parent).manifest == Pack.open().manifest


def test_a_denied_webcam_is_explained_and_the_others_listed(local, monkeypatch):
    monkeypatch.setattr(webcam, "list_webcams", lambda: ["FaceTime HD Camera (0)"])
    monkeypatch.setattr(webcam.cv2, "VideoCapture", lambda _, real=cv2.VideoCapture: real())
    monkeypatch.setattr(webcam.sys, "platform", "darwin")
    with pytest.raises(InputError, match=r"Privacy & Security.*found: FaceTime HD Camera"):
        list(local.events("webcam"))
