import asyncio
import re
import shutil
import time
from datetime import UTC, datetime

import cv2
import pytest

import beckon
import clips
from beckon import AsyncClient, InputError
from beckon.engines.local import LocalEngine
from beckon.pump import pump
from beckon.relay import Job
from beckon.sources import webcam
from beckon_backend.pack import Pack
from beckon_loadtest.paced import PacedSource
from clips import assert_same_events, film, names
from serving import ROOT, eventually, metric


@pytest.mark.parametrize(
    ("colours", "convert"),
    [
        ("bgr", lambda image: image),
        ("rgb", lambda image: image[..., ::-1]),
        ("bgr", lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)),
        ("bgr", lambda image: image[:359, :639]),
    ],
    ids=["bgr", "rgb", "grey", "odd"],
)
def test_frames_in_and_events_out(client, expected, colours, convert):
    with client.camera("door", colours=colours) as camera:
        events = [event for t, frame in film() for event in camera.send(convert(frame), t)]
        assert [(track.pose, track.progress) for track in camera.tracks if track.pose] == [
            ("rock", 1)
        ]
        events += camera.finish()
    assert_same_events(events, expected)
    assert events[0].camera == "door"


def test_a_camera_may_change_its_size(client, expected):
    with client.camera() as camera:
        frames = (
            (t, image if t < 3.7 else cv2.resize(image, None, fx=2, fy=2)) for t, image in film()
        )
        events = [event for time_s, frame in frames for event in camera.send(frame, time_s)]
    assert_same_events(events[2:], expected[2:], 30, lambda box: box.scaled(0.5))


def test_asyncio_cameras_run_side_by_side(server, clip, expected):
    async def by_frames(client):
        async with client.camera() as camera:
            return [event for time_s, frame in film() for event in await camera.send(frame, time_s)]

    async def by_file(client):
        return [event async for event in client.events(clip)]

    async def both():
        async with AsyncClient(server.address) as client:
            return await asyncio.gather(by_frames(client), by_file(client))

    for events in asyncio.run(both()):
        assert_same_events(events, expected)


@pytest.mark.realtime
def test_a_file_gives_the_events_that_it_would_give_live(clip, expected):
    async def live():
        engine, source = (
            LocalEngine(Pack.open()),
            PacedSource(str(clip), "a", start_s=time.monotonic()),
        )
        updates = [update async for update in pump(engine, [Job(source, beckon.Settings())])]
        await engine.close()
        return [event for update in updates for event in update.events]

    before = datetime.now(UTC)
    events = asyncio.run(live())
    assert_same_events(events, expected)
    assert before < events[0].at < events[1].at < datetime.now(UTC)


@pytest.mark.realtime
def test_a_webcam_gives_live_events_and_says_when_it_is_unplugged(client, monkeypatch):
    class Playback:
        """OpenCV's capture, with the drawn figure in front of it."""

        released = False

        def __init__(self, _):
            self.start_s = time.monotonic()

        def set(self, *_):
            return True

        def read(self):
            time.sleep(1 / 30)
            time_s = time.monotonic() - self.start_s
            return time_s < 3.2, clips.FIGURE.frame(time_s)

        def release(self):
            Playback.released = True

    monkeypatch.setattr(webcam.cv2, "VideoCapture", Playback)
    updates = list(client.updates(0))
    events = [event for update in updates for event in update.events]
    assert [(e.camera, e.gesture) for e in events] == [("webcam0", "palm"), ("webcam0", "peace")]
    assert events[0].at.tzinfo == UTC
    assert "unplugged" in str(updates[-1].error)
    assert Playback.released


def test_leaving_the_loop_early_gives_back_the_cameras_place(server, client, clip):
    source = client.events(*[clip] * 6)
    next(source)
    source.close()
    eventually(lambda: metric(server, "beckon_live_cameras") == 0, timeout_s=8)


def test_sources_with_one_stem_are_told_apart(local, clip):
    assert {event.camera for event in local.events(clip, clip)} == {"plain", "plain-2"}


def test_a_failed_source_is_raised_after_the_others_finish(local, clip, tmp_path):
    events = []
    with pytest.raises(InputError, match=r"gone\.mp4"):
        events.extend(local.events(tmp_path / "gone.mp4", clip))
    assert names(events) == clips.GESTURES


def test_classify_names_a_photo_a_clip_and_an_empty_room_on_both_engines(client, local, tmp_path):
    cv2.imwrite(str(photo := tmp_path / "photo.JPG"), clips.FIGURE.frame(2.8))
    cv2.imwrite(str(room := tmp_path / "room.png"), clips.FIGURE.frame(0)[:, 420:])
    clip = clips.write(
        tmp_path / "clip.mp4", clips.perform(("rest", 2), ("rock", 1.5), ("rest", 1))
    )
    for file, label in ((photo, "peace"), (clip, "rock"), (room, "none")):
        scores = client.classify(file)
        assert next(iter(scores)) == label
        assert set(scores) == {*Pack.open().manifest.labels, "none"}
        assert sum(scores.values()) == pytest.approx(1, abs=1e-3)
        assert local.classify(file) == pytest.approx(scores, abs=1e-3)


def examples():
    for page in ("README.md", "docs/api.md", "docs/protocol.md"):
        for index, code in enumerate(
            re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)
        ):
            yield pytest.param(code, id=f"{page}:{index}")


@pytest.mark.parametrize("code", list(examples()))
def test_the_examples_in_the_docs_run(server, clip, code, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("door.mp4", "hall.mp4"):
        shutil.copyfile(clip, name)
    cv2.imwrite("photo.jpg", clips.FIGURE.frame(1.5))
    exec(code.replace("localhost:8001", server.address), {"__name__": "__main__"})
    assert "palm" in capsys.readouterr().out
