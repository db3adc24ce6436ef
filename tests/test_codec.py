"""Leaving out the deblocking filter, and frames that nobody would examine."""

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clips
from beckon import Settings
from beckon_backend.clock import Clock
from beckon_backend.decode import Decoder, planes_of
from serving import metric


def exact_frames(path, **options):
    """For each frame, whether a camera's decoder gives just what FFmpeg does."""
    footage, packets = clips.packets_of(clips.write(path, clips.film(), crf="28", **options))
    decoder = Decoder(footage.setup("camera", Settings()), unfiltered_frames=40)
    frames = [frame for packet in packets for frame in decoder.decode(packet)]
    frames += decoder.interrupt("the end")
    assert not decoder.lost
    with av.open(str(path)) as container:
        pairs = zip(frames, container.decode(video=0), strict=True)
        return [np.array_equal(own.picture().luma(0), planes_of(its)[0]) for own, its in pairs]


@pytest.mark.parametrize("name", ["clip.mp4", "clip.ts"])
def test_the_filter_is_left_out_between_keyframes_once_an_interval_has_been_short(tmp_path, name):
    exact = exact_frames(tmp_path / name)
    assert all(exact[:31] + exact[::30])
    assert not any(exact[59::30])


@pytest.mark.parametrize(
    "options", [{"g": "41"}, {"bf": "2"}, {"x264-params": "intra-refresh=1"}], ids=str
)
def test_a_stream_that_is_not_fit_for_that_is_decoded_exactly(tmp_path, options):
    assert all(exact_frames(tmp_path / "clip.mp4", **options))


def test_an_interval_that_runs_long_is_made_good_and_loses_no_frame(tmp_path):
    short, long = (clips.write(tmp_path / f"{g}.ts", clips.film(), g=g) for g in ("30", "100"))
    footage, packets = clips.packets_of(short)
    setup, half = footage.setup("camera", Settings()), len(packets)
    packets += clips.packets_of(long)[1]
    thrifty, exact = Decoder(setup, unfiltered_frames=40), Decoder(setup)
    same = [
        np.array_equal(*(own.decode(packet)[0].picture().luma(0) for own in (thrifty, exact)))
        for packet in packets
    ]
    assert not same[half + 39]
    assert all(same[half + 40 :])


@pytest.mark.parametrize("layout", ["nv12", "yuvj422p", "yuv444p"])
def test_a_gpus_and_a_webcams_layouts_give_the_same_planes(layout):
    image = av.VideoFrame.from_ndarray(
        clips.FIGURE.frame(1)[:358, :634] // np.uint8([3, 1, 2]), "bgr24"
    )
    wanted = planes_of(image.reformat(format="yuvj420p" if "j" in layout else "yuv420p"))
    for own, its in zip(planes_of(image.reformat(format=layout)), wanted, strict=True):
        assert np.abs(own.astype(int) - its).mean() < 1


@given(st.lists(st.sampled_from([0, 0.01, 1 / 30, 0.05, 0.2, -0.02, -3, 5]), max_size=40))
def test_the_frames_that_a_clock_passes_over_change_none_of_its_ticks(steps_s):
    whole, thinned = Clock(15, 3), Clock(15, 3)
    for time_s in np.cumsum([4, *steps_s]).tolist():
        assert whole.tick(time_s) == (None if thinned.passes_over(time_s) else thinned.tick(time_s))


def test_only_the_raw_frames_that_will_be_examined_are_sent(server, client, expected):
    before = metric(server, "beckon_frames_total")
    with client.camera() as camera:
        events = [own for time_s, frame in clips.film() for own in camera.send(frame, time_s)]
    clips.assert_same_events(events, expected)
    assert metric(server, "beckon_frames_total") - before <= len(clips.times()) / 2 + 2
