"""Times a peer, or decoding alone, on one clip. Prints CPU-ms a frame as JSON.

    python peers.py NAME CLIP [DYNAMIC_GESTURES_CHECKOUT]
    python peers.py NAME CLIP --live START_S

The second plays it as a camera, from that time on the monotonic clock, and prints each delay in ms.

It runs in the peers' own environment, so it imports nothing of Beckon's. Each is given every frame,
decoded on one thread and converted as it requires, and is warmed up first.
"""

import importlib
import json
import os
import sys
import time
from collections.abc import Callable
from itertools import count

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
        start_s, done = time.process_time(), 0
        for frame in frames:
            work(frame)
            done += 1
        return 1000 * (time.process_time() - start_s) / max(done, 1)


def delays_ms(clip: str, work: Work, start_s: float) -> list[int]:
    delays = []
    with av.open(clip) as container:
        stream = container.streams.video[0]
        stream.thread_count, step_s = 1, 1 / float(stream.guessed_rate or 30)
        work(next(frames := container.decode(stream)))
        for due_s in count(start_s, step_s):
            time.sleep(max(due_s - time.monotonic(), 0))
            if (frame := next(frames, None)) is None:
                break
            work(frame)
            delays.append(round(1000 * (time.monotonic() - due_s)))
    return delays


if __name__ == "__main__":
    name, clip, *more = sys.argv[1:]
    if more[:1] == ["--live"]:
        print(json.dumps(delays_ms(clip, PEERS[name](""), float(more[1]))))
    else:
        # On one core, no library's thread pool is charged for waiting on another.
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        print(json.dumps(cpu_ms_per_frame(clip, PEERS[name](more[0] if more else ""))))
