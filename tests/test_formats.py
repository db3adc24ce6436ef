"""One performance, stored in the many ways that video is, gives the same events."""

import itertools
import random

import av
import cv2
import numpy as np
import pytest

import clips
from beckon import Settings
from beckon.sources.video import open_video
from clips import FIGURE, assert_same_events, film, write


@pytest.mark.parametrize("fps", [10, 15, 24, 30, 60])
def test_frame_rates(client, expected, tmp_path, fps):
    path = write(tmp_path / "clip.mp4", film(fps=fps), rate=fps)
    assert_same_events(list(client.events(path)), expected, fps)


def test_a_variable_frame_rate(client, expected, tmp_path):
    steps = random.Random(0).choices([1 / 60, 1 / 30, 1 / 20, 1 / 12], k=400)
    times = (t for t in itertools.accumulate(steps, initial=0) if t < FIGURE.duration_s)
    path = write(tmp_path / "clip.mp4", ((t, FIGURE.frame(t)) for t in times))
    assert_same_events(list(client.events(path)), expected)


@pytest.mark.parametrize(
    ("name", "sent_as", "encoding"),
    [
        ("b_frames.mp4", "h264", {"bf": "3"}),
        ("b_frames.mkv", "h264", {"bf": "3"}),
        ("b_frames.ts", "h264", {"bf": "3"}),
        ("b_frames.avi", "yuv420p", {"bf": "3"}),
        ("no_container.h264", "yuv420p", {"bf": "3"}),
        ("ten_bit.mp4", "h264", {"pixel_format": "yuv420p10le"}),
        ("sound.mov", "h264", {"sound_s": 5}),
        ("longer_sound.mkv", "h264", {"sound_s": 9}),
        (
            "h265.mp4",
            "hevc",
            {"codec": "libx265", "preset": "ultrafast", "x265-params": "log-level=0"},
        ),
        ("mjpeg.avi", "jpeg", {"codec": "mjpeg", "pixel_format": "yuvj422p", "qmax": "4"}),
        ("vp9.webm", "yuv420p", {"codec": "libvpx-vp9", "deadline": "realtime", "cpu-used": "8"}),
        ("mpeg4.avi", "yuv420p", {"codec": "mpeg4", "qmax": "4"}),
        ("mpeg2.mpg", "yuv420p", {"codec": "mpeg2video", "qmax": "4", "bf": "2"}),
        ("Café 100% a:b [1].MP4", "h264", {}),
    ],
)
def test_codecs_and_containers(client, expected, tmp_path, name, sent_as, encoding):
    path = write(tmp_path / name, film(), **encoding)
    updates = list(client.updates(path))
    events = [event for update in updates for event in update.events]
    assert [update.error for update in updates if update.error] == []
    assert_same_events(events, expected)
    assert {event.camera for event in events} == {path.stem}
    assert sum(update.frames - update.lost for update in updates) == len(clips.times())
    assert open_video(path).codec == sent_as


def test_frames_held_back_for_reordering_are_examined_at_the_end(client, expected, tmp_path):
    frames = itertools.takewhile(lambda pair: pair[0] <= expected[0].time_s + 0.07, film())
    path = write(tmp_path / "clip.mp4", frames := list(frames), bf="3")
    updates = list(client.updates(path))
    assert max(update.time_s for update in updates) >= frames[-2][0] - 1e-3
    assert_same_events([event for update in updates for event in update.events], expected[:1])


def test_an_odd_size(client, expected, tmp_path):
    frames = ((t, image[:359, :637]) for t, image in film())
    path = write(tmp_path / "clip.mp4", frames, pixel_format="yuv444p")
    assert_same_events(list(client.events(path)), expected)


@pytest.mark.parametrize("degrees", [90, 180, 270])
@pytest.mark.parametrize("is_tagged", [True, False])
def test_rotation_by_tag_or_by_setting(client, expected, tmp_path, degrees, is_tagged):
    frames = ((t, np.rot90(image, degrees // 90)) for t, image in film())
    path = write(tmp_path / "clip.mp4", frames, tag_degrees=degrees * is_tagged)
    settings = Settings(rotation=0 if is_tagged else degrees)
    assert_same_events(list(client.events(path, settings=settings)), expected)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_tag_that_flips_as_well_as_turns(client, expected, tmp_path, degrees):
    frames = ((t, np.rot90(image[:, ::-1], degrees // 90)) for t, image in film())
    path = write(tmp_path / "clip.mp4", frames, tag_degrees=degrees, tag_flip=True)
    assert_same_events(list(client.events(path)), expected)


def test_a_portrait_phone_video(client, expected, tmp_path):
    """Stored on its side with a tag, as 10-bit H.265 with sound."""
    upright = (
        (t, cv2.copyMakeBorder(i[:, 140:500], 140, 140, 0, 0, cv2.BORDER_REPLICATE))
        for t, i in film()
    )
    path = write(
        tmp_path / "IMG_0001.MOV",
        ((t, np.rot90(image)) for t, image in upright),
        codec="libx265",
        pixel_format="yuv420p10le",
        tag_degrees=90,
        sound_s=5,
        preset="ultrafast",
        **{"x265-params": "log-level=0"},
    )
    assert_same_events(list(client.events(path)), expected, 30, lambda box: box.moved(140, -140))


def test_a_mirrored_camera_gives_boxes_in_its_own_picture(client, expected, tmp_path):
    path = write(tmp_path / "clip.mp4", ((t, image[:, ::-1]) for t, image in film()))
    events = list(client.events(path, settings=Settings(mirror=True)))
    assert_same_events(events, expected, 30, lambda box: box.mirrored(clips.SIZE[0]))


def test_a_clip_trimmed_without_encoding_starts_at_the_cut(client, clip, expected, tmp_path):
    with av.open(str(clip)) as whole, av.open(str(path := tmp_path / "cut.mp4"), "w") as cut:
        stream = cut.add_stream_from_template(whole.streams.video[0])
        for packet in whole.demux(video=0):
            if packet.size:
                shift = round(3.6 / packet.time_base)
                packet.pts, packet.dts, packet.stream = (
                    packet.pts - shift,
                    packet.dts - shift,
                    stream,
                )
                cut.mux(packet)
    [event] = client.events(path)
    assert (event.gesture, event.time_s) == (
        "rock",
        pytest.approx(expected[2].time_s - 3.6, abs=0.15),
    )


@pytest.mark.parametrize("suffixes", [[".jpg"], [".png", ".JPG", ".webp"]])
def test_a_folder_of_frames(client, expected, tmp_path, suffixes):
    (folder := tmp_path / "take 1.0").mkdir()
    for index, (_, image) in enumerate(film(fps=15)):
        cv2.imwrite(str(folder / f"frame{index}{suffixes[index % len(suffixes)]}"), image)
    for stray in ("Thumbs.db", ".DS_Store", "._frame1.jpg"):
        (folder / stray).write_bytes(b"\0\5\26\7")
    events = list(client.events(folder, fps=15))
    assert_same_events(events, expected, 15)
    assert events[0].camera == "take 1.0"
