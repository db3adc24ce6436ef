"""Clips for tests, drawn by the project's own figure, and what it means for events to agree."""

from fractions import Fraction

import av
import numpy as np

from beckon import Box
from beckon.demo.figure import REST, Figure, Step
from beckon.sources.video import open_video

SIZE = (640, 360)
SCRIPT = (
    Step(REST, 0.5),
    Step("palm", 1.3),
    Step("peace", 1.3),
    Step(REST, 0.9),
    Step("rock", 1.2),
)
GESTURES = ["palm", "peace", "rock"]
FIGURE = Figure(SCRIPT, SIZE, hand_px=56)


def times(duration_s=FIGURE.duration_s, fps=30):
    return [index / fps for index in range(round(duration_s * fps))]


def film(figure=FIGURE, fps=30):
    return ((time_s, figure.frame(time_s)) for time_s in times(figure.duration_s, fps))


def perform(*steps, hand_px=56):
    return film(Figure([Step(*step) for step in steps], SIZE, hand_px))


def write(
    path,
    frames,
    codec="libx264",
    pixel_format="yuv420p",
    rate=30,
    tag_degrees=0,
    tag_flip=False,
    sound_s=0,
    muxer=None,
    **options,
):
    """Encode `(time_s, bgr)` pairs. `tag_degrees` is how far a player must turn it, clockwise."""
    if codec == "libx264":
        options = {"preset": "superfast", "crf": "19", "g": "30", "bf": "0"} | options
    with av.open(str(path), "w", options=muxer) as container:
        stream = container.add_stream(codec, rate, options)
        stream.pix_fmt = pixel_format
        stream.codec_context.thread_count = 1
        time_base = Fraction(1, 600 if codec == "libx264" and path.suffix == ".mp4" else rate)
        stream.codec_context.time_base = time_base
        sound = container.add_stream("aac", 16_000, layout="mono") if sound_s else None
        if tag_degrees or tag_flip:
            stream.set_display_rotation(-tag_degrees, hflip=tag_flip)
        for index, (time_s, image) in enumerate(frames):
            if index == 0:
                stream.height, stream.width = image.shape[:2]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "bgr24")
            frame.pts, frame.time_base = round(time_s / time_base), time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
        if sound:
            add_tone(container, sound, sound_s)
    return path


def add_tone(container, stream, duration_s):
    tone = np.sin(np.arange(int(16_000 * duration_s), dtype=np.float32) / 6)[None] / 4
    frame = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
    frame.sample_rate, frame.pts = 16_000, 0
    container.mux(stream.encode(frame))
    container.mux(stream.encode(None))


def packets_of(path):
    footage = open_video(path)
    return footage, list(footage.packets)


def names(events):
    return [event.gesture for event in events]


def assert_same_events(found, expected, fps=30, to_expected=lambda box: box):
    """The same gestures in order, within 0.15 s or two frames, with boxes that overlap by half."""
    assert expected
    assert names(found) == names(expected)
    for one, other in zip(found, expected, strict=True):
        assert abs(one.time_s - other.time_s) <= max(0.15, 2 / fps) + 1e-3
        assert Box(*to_expected(one.box)).iou(other.box) >= 0.5
