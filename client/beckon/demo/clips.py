"""The demo's clips: one performance, as two cameras see it."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import cv2

from beckon.demo.figure import REST, Figure, Step
from beckon_backend.picture import Pixels

SCRIPT = (
    Step(REST, 0.6),
    Step("palm", 1.5),
    Step("peace", 1.5),
    Step(REST, 1.0),
    Step("swipe_left", 1.1),
    Step(REST, 1.2),
    Step("wave", 2.3),
    Step(REST, 1.0),
    Step("circle", 2.1),
    Step(REST, 1.0),
    Step("rock", 1.5),
    Step(REST, 0.9),
)
_HAND_PX = {"near": 120, "far": 44}
_FPS = 30


def draw_clips(folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{camera}.mp4" for camera in _HAND_PX]
    with ThreadPoolExecutor() as pool:
        list(pool.map(_draw_clip, paths, _HAND_PX.values()))
    return paths


def _draw_clip(path: Path, hand_px: int) -> None:
    figure = Figure(SCRIPT, hand_px=hand_px)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", _FPS, {"preset": "ultrafast", "crf": "20"})
        stream.height, stream.width = figure.frame(0).shape[:2]
        for index in range(round(figure.duration_s * _FPS)):
            planes: Pixels = cv2.cvtColor(figure.frame(index / _FPS), cv2.COLOR_BGR2YUV_I420)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        container.mux(stream.encode(None))
