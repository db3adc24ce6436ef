"""A trained window pack, through the real Triton and the command line."""

import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest

import blobs
from beckon import Client, InputError, Settings
from beckon_backend.contract import DEPTH, DepthFormat, Packet, Request, Setup
from beckon_build.evaluation import IsolatedResults, Results
from serving import Stranger, beckon, eventually, metric, printed_events, running_server

SCRIPT = [("left", 0), ("left", 3), ("left", 3), ("right", 1), ("right", 2)]
NAMES = [gesture for gesture, _ in SCRIPT]


@pytest.fixture(scope="module")
def server(window_pack):
    with running_server(pack=window_pack, networks="bls") as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with Client(server.address) as connected:
        yield connected


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return blobs.write(tmp_path_factory.mktemp("depth") / "strokes.mp4", blobs.film(SCRIPT))


def names(events):
    return [event.gesture for event in events]


def test_each_stroke_fires_once_even_if_repeated_and_its_box_is_its_patch(client, video):
    events = list(client.events(video))
    assert names(events) == NAMES
    for event, (_, quarter), (start, end) in zip(events, SCRIPT, blobs.spans(SCRIPT), strict=True):
        left, top = blobs.corner_of(quarter)
        assert event.box == (left, top, left + 64, top + 48)
        assert float(start) < event.time_s < float(end) + 0.2


def test_the_command_gives_the_same_events_on_both_engines(client, window_pack, video):
    expected = [(event.gesture, event.time_s) for event in client.events(video)]
    for engine in ("triton", "local"):
        done = beckon("run", video, "--pack", window_pack, "--engine", engine)
        assert [(e["gesture"], e["time_s"]) for e in printed_events(done.stdout)] == expected


@pytest.mark.parametrize("per_metre", [1000, 4000])
def test_16_bit_depth_from_a_camera_gives_what_8_bits_do(client, per_metre):
    frames = blobs.millimetres(blobs.film(SCRIPT)) * (per_metre // 1000)
    with client.camera(settings=Settings(depth_unit_m=1 / per_metre)) as camera:
        events = [e for index, frame in enumerate(frames) for e in camera.send(frame, index / 30)]
    assert names(events) == NAMES


def test_16_bit_depth_is_read_from_a_video_and_from_a_folder(client, tmp_path):
    frames = blobs.millimetres(blobs.film(SCRIPT))
    video = blobs.write(tmp_path / "deep.mkv", frames, "ffv1", "gray16le")
    for index, frame in enumerate(frames):
        cv2.imwrite(str(tmp_path / f"{index}.png"), frame)
    assert names(client.events(video)) == names(client.events(tmp_path)) == NAMES


def test_depth_beside_colour_stays_with_its_frame_through_b_frames(client, video, tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8)
    colour = blobs.write(tmp_path / "c.mp4", np.stack([noise] * len(blobs.film(SCRIPT))), bf="3")
    beside, alone = client.events(colour, depth=video), client.events(video)
    assert [(e.gesture, e.time_s) for e in beside] == [(e.gesture, e.time_s) for e in alone]


def test_saving_never_overwrites_the_depth(client, clip, video):
    with pytest.raises(InputError, match="overwrite"):
        client.updates(clip, depth=video, save=video)


def test_rgb_is_refused_by_name(client, clip):
    for send in (lambda: list(client.events(clip)), lambda: client.classify(clip)):
        with pytest.raises(InputError, match="depth pack, and was sent RGB"):
            send()
    with client.camera() as camera, pytest.raises(InputError, match="RGB"):
        camera.send(np.full((48, 64, 3), (200, 90, 40), np.uint8))


@pytest.mark.parametrize(("declared", "sent"), [(True, 0), (True, 7), (False, 32)])
def test_depth_that_is_not_as_declared_is_refused(server, declared, sent):
    depth = DepthFormat(codec="gray16", width=4, height=4) if declared else None
    setup = Setup(camera="a", codec="gray", width=4, height=4, depth=depth)
    tensors = Request([Packet(bytes(16), 0, depth=bytes(sent))], setup).to_tensors()
    assert (DEPTH in tensors) == bool(sent)
    error = Stranger(server).send(tensors, start=True, end=True)["error"]
    assert error["code"] == "bad_input"
    assert f"{sent} bytes of depth" in error["message"]


@pytest.mark.parametrize("fps", [15, 60])
def test_a_camera_at_another_rate_gives_the_same_events(client, fps):
    frames = blobs.film(SCRIPT, blobs.STROKE * fps // 30, blobs.REST * fps // 30)
    with client.camera() as camera:
        events = [e for index, frame in enumerate(frames) for e in camera.send(frame, index / fps)]
    assert names(events) == NAMES


def test_zones_and_masks_apply_before_the_argmax(client, tmp_path):
    both = np.maximum(blobs.film([("left", 0)]), blobs.film([("right", 3)]))
    video = blobs.write(tmp_path / "two.mp4", both)
    top = [(0, 0), (1, 0), (1, 0.5), (0, 0.5)]
    (inside,) = client.events(video, settings=Settings(zones={"top": top}))
    (outside,) = client.events(video, settings=Settings(masks=[top]))
    assert (inside.gesture, inside.zone, outside.gesture) == ("left", "top", "right")


def test_a_masked_gesture_gives_no_event_in_another_patch(client, tmp_path):
    video = blobs.write(tmp_path / "top.mp4", blobs.film([("left", 0), ("right", 3)]))
    top = [(0, 0), (1, 0), (1, 0.5), (0, 0.5)]
    assert names(client.events(video, settings=Settings(masks=[top]))) == ["right"]


def test_a_mirrored_camera_says_the_same_with_boxes_in_its_own_picture(client, tmp_path):
    video = blobs.write(tmp_path / "mirror.mp4", blobs.film([("left", 0)])[..., ::-1].copy())
    (event,) = client.events(video, settings=Settings(mirror=True))
    assert (event.gesture, event.box) == ("left", (64, 0, 128, 48))


@pytest.mark.parametrize("gesture", blobs.GESTURES)
def test_classify_tells_a_clip_from_its_reverse(client, tmp_path, gesture):
    scores = client.classify(blobs.write(tmp_path / "one.mp4", blobs.film([(gesture, 2)], rest=0)))
    assert next(iter(scores)) == gesture
    assert sum(scores.values()) == pytest.approx(1, abs=1e-3)


def test_a_clip_too_long_for_one_request_keeps_its_middle_at_full_rate(client, tmp_path):
    long, short = (
        blobs.write(
            tmp_path / f"{rest}.mkv",
            blobs.millimetres(blobs.film([("right", 2)], rest=rest)),
            "ffv1",
            "gray16le",
        )
        for rest in (300, 20)
    )
    assert client.classify(long) == client.classify(short)


def test_the_stride_shows_on_the_metrics_port(server, client):
    with client.camera() as camera:
        camera.send(blobs.film([])[0])
        eventually(lambda: metric(server, "beckon_stride_frames", network="classifier") >= 1)


def test_with_no_detector_the_classifier_works_the_gate(blob_data, video, tmp_path):
    (recipe := tmp_path / "alone.toml").write_text(blobs.RECIPE)
    inputs = "--data", blob_data / "labels.csv", "--boxes", blob_data / "boxes.csv"
    out, shorter = tmp_path / "pack", "classifier = { epochs = 25, patches.cut_from = 'pixels' }"
    done = beckon("train", "--recipe", recipe, *inputs, "--out", out, "--set", shorter)
    assert done.returncode == 0, done.stderr
    assert not (out / "detector.onnx").exists()
    assert [
        e["gesture"] for e in printed_events(beckon("run", video, "--pack", out).stdout)
    ] == NAMES


def test_evaluate_scores_subsets_and_sweeps_the_papers_settings(window_pack, blob_data, tmp_path):
    done = beckon(
        "evaluate", blob_data / "labels.csv", "--pack", window_pack, "--sweep", "--out", tmp_path
    )
    assert done.returncode == 0, done.stderr
    results = Results.model_validate_json((tmp_path / "results.json").read_text())
    assert [video.video for video in results.videos] == ["4.mp4", "5.mp4"]
    assert {name: own.labels for name, own in results.by_subset.items()} == {"even": 8, "odd": 8}
    points = {(own.averaging, own.early): own for own in results.sweep.thresholds}
    assert len(points) == 18
    own = points["weighted", 0.3]
    assert own.levenshtein_accuracy == results.overall.levenshtein_accuracy == 1
    assert own.earliness_s == pytest.approx(-results.overall.delay_from_end_s.mean)
    uniform, weighted, late = (
        points[key].earliness_s for key in (("uniform", 0.5), ("weighted", 0.5), ("weighted", 1))
    )
    assert uniform > weighted > late
    assert (own.early_share, points["weighted", 1].early_share) == (1, 0)
    assert [own.filter for own in results.sweep.filters] == ["median", "mean", "exponential"]
    assert (tmp_path / "report.html").read_text().count('class="swept"') == 36


def test_isolated_accuracy_counts_a_wrong_label_as_wrong(server, blob_data, tmp_path):
    rows = (blob_data / "labels.csv").read_text().splitlines()
    name, gesture, *rest = rows[-1].split(",")
    rows[-1] = ",".join([name, "left" if gesture == "right" else "right", *rest])
    (labels := tmp_path / "labels.csv").write_text("\n".join(rows))
    options = "--isolated", "--videos", blob_data, "--server", server.address, "--out", tmp_path
    done = beckon("evaluate", labels, *options)
    assert done.returncode == 0, done.stderr
    results = IsolatedResults.model_validate_json((tmp_path / "results.json").read_text())
    assert {name: own.right for name, own in results.by_subset.items()} == {"even": 8, "odd": 7}
    assert "93.8%" in done.stdout
    assert "8/8" in beckon("evaluate", labels, *options, "--subset", "even", "--overwrite").stdout


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"classifier": {"frames": 16}}, "unlike its manifest"),
        ({"classes": ["left", "left"]}, "same name"),
        ({"strid": 2}, "strid"),
        ({"format": 2}, "format"),
        ({"kind": "windw"}, "kind"),
    ],
)
def test_a_wrong_manifest_is_refused_by_name(window_pack, tmp_path, change, cause):
    path = shutil.copytree(window_pack, tmp_path / "pack") / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=cause), Client(engine="local", pack=path.parent):
        pass


def test_serving_loads_neither_torch_nor_openvinos_telemetry(window_pack):
    code = (
        "import sys, beckon\n"
        "with beckon.Client(engine='local', pack=sys.argv[1]): print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code, window_pack], text=True).split()
    assert "openvino" in loaded
    assert not [name for name in loaded if name == "torch" or name.startswith("openvino_telemetry")]
