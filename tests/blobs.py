"""Depth video of a figure whose hand crosses one way or the other: enough for a tiny pack."""

import csv
from random import Random

import av
import numpy as np

WIDTH, HEIGHT = 128, 96
GESTURES = ["left", "right"]
"""Each is the other played backwards."""
STROKE, REST = 16, 16
RECIPE = """
format = 1
[all]
modality = "depth"
view = { width = 64, height = 48, fit = "stretch", near_m = 1.8, far_m = 3.6 }
padding = "lead"
early = 0.3
[all.classifier]
backbone = "mobilenet"
multiplier = 0.25
frames = 8
step = 2
sampling = "trailing"
optimiser = "muon"
drops = "cosine"
epochs = 40
patches = { rows = 2, columns = 2, width = 8, pool = [2, 2] }
augment = { scales = [1], shift = [0.03, 0.03] }
"""
DETECTOR = """
[all.detector]
backbone = "resnet10"
shortcut = "A"
frames = 4
sampling = "trailing"
optimiser = "muon"
drops = "cosine"
epochs = 8
augment = { scales = [1], shift = [0.03, 0.03] }
"""


def corner_of(quarter):
    return quarter % 2 * WIDTH // 2, quarter // 2 * HEIGHT // 2


def film(script, stroke=STROKE, rest=REST):
    """`script` has a gesture and a quarter of the frame for each stroke. It rests before each."""
    frames = np.zeros((len(script) * (rest + stroke) + rest, HEIGHT, WIDTH), np.uint8)
    frames[:, 40:56, 58:70] = 90
    for index, (gesture, quarter) in enumerate(script):
        left, top = corner_of(quarter)
        for step, frame in enumerate(frames[index * (rest + stroke) + rest :][:stroke]):
            share = step / (stroke - 1)
            x = left + 6 + round(38 * (share if gesture == "right" else 1 - share))
            frame[top + 14 : top + 30, x : x + 14] = 220
    return frames


def spans(script):
    starts = (index * (REST + STROKE) + REST for index in range(len(script)))
    return [(f"{start / 30:.4f}", f"{(start + STROKE) / 30:.4f}") for start in starts]


def millimetres(frames):
    """What a depth camera would have measured."""
    distances = 3600 - (frames.astype(float) - 1) * 1800 / 254
    return np.where(frames, distances, 0).round().astype(np.uint16)


def write(path, frames, codec="libx264", pixels="yuv420p", **options):
    source = "rgb24" if frames.ndim == 4 else "gray" if frames.itemsize == 1 else "gray16le"
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 30, options, pix_fmt=pixels)
        stream.height, stream.width = frames.shape[1:3]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, source)))
        container.mux(stream.encode(None))
    return path


def write_data(folder):
    """Four videos to train on and two to test on, with their labels and their hands' boxes."""
    labels = [["video", "gesture", "start", "end", "split", "subset"]]
    boxes = [["video", "time", "x0", "y0", "x1", "y1"]]
    for number in range(6):
        script = [(gesture, quarter) for gesture in GESTURES for quarter in range(4)]
        Random(number).shuffle(script)
        name = write(folder / f"{number}.mp4", film(script)).name
        for (gesture, quarter), (start, end) in zip(script, spans(script), strict=True):
            split, subset = "train" if number < 4 else "test", "odd" if number % 2 else "even"
            labels.append([name, gesture, start, end, split, subset])
            left, top = corner_of(quarter)
            boxes.append([name, start, left + 6, top + 14, left + 58, top + 30])
    for name, rows in (("labels.csv", labels), ("boxes.csv", boxes)):
        with (folder / name).open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    return folder
