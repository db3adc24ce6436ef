"""Times a peer, or decoding alone, on one clip. Prints CPU-ms a frame as JSON.

    python peers.py NAME CLIP [DYNAMIC_GESTURES_CHECKOUT]

It runs in the peers' own environment, so it imports nothing of Beckon's. Each is given every frame,
decoded on one thread and converted as it requires, and is warmed up first.
"""

import importlib
import json
import os
import sys
import time
from collections.abc import Callable

import av

Work = Callable[[av.VideoFrame], object]


def _mediapipe_hands(_: str) -> Work:
    hands = importlib.import_module("mediapipe").solutions.hands.Hands(model_complexity=0)
    return lambda frame: hands.process(frame.to_ndarray(format="rgb24"))


def _mediapipe_holistic(_: str) -> Work:
    holistic = importlib.import_module("mediapipe").solutions.holistic.Holistic()
    return lambda frame: holistic.process(frame.to_ndarray(format="rgb24"))


def _dynamic_gestures(checkout: str) -> Work:
    runtime = importlib.import_module("onnxruntime")
    session, options = runtime.InferenceSession, runtime.SessionOptions()
    options.intra_op_num_threads = 1  # idle threads spin, which would count against it
    vars(runtime)["InferenceSession"] = lambda path, *_, **__: session(path, options)
    sys.path.insert(0, checkout)
    models = (f"{checkout}/models/{name}.onnx" for name in ("hand_detector", "crops_classifier"))
    controller = importlib.import_module("main_controller").MainController(*models)
    return lambda frame: controller(frame.to_ndarray(format="bgr24"))


PEERS: dict[str, Callable[[str], Work]] = {
    "decoding alone": lambda _: id,
    "MediaPipe Hands, lite": _mediapipe_hands,
    "MediaPipe Holistic": _mediapipe_holistic,
    "dynamic_gestures": _dynamic_gestures,
}


def cpu_ms_per_frame(clip: str, work: Work) -> float:
    with av.open(clip) as container:
        container.streams.video[0].thread_count = 1
        frames = container.decode(video=0)
        work(next(frames))
        start_s, count = time.process_time(), 0
        for frame in frames:
            work(frame)
            count += 1
        return 1000 * (time.process_time() - start_s) / max(count, 1)


if __name__ == "__main__":
    # On one core, no library's thread pool is charged for waiting on another.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    peer = PEERS[sys.argv[1]](sys.argv[3] if len(sys.argv) > 3 else "")
    print(json.dumps(cpu_ms_per_frame(sys.argv[2], peer)))
