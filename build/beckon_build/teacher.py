"""Marks the hands in videos with MediaPipe Holistic: `python teacher.py VIDEO... > hands.jsonl`.

It runs in an environment of its own, so it imports nothing from Beckon. Each line is one frame.
"""

import json
import sys
from collections.abc import Iterator
from typing import Any

import av
import mediapipe
import numpy as np

_ARMS = {"left": (13, 15, 19), "right": (14, 16, 20)}
"""Elbow, wrist and index knuckle, among the body's landmarks."""
_KNUCKLES, _TIPS = [5, 9, 13, 17], [8, 12, 16, 20]


def _points(landmarks: Any, size: tuple[int, int]) -> Any:
    return np.array([(point.x, point.y) for point in landmarks.landmark]) * size


def _hands(result: Any, size: tuple[int, int]) -> Iterator[dict[str, Any]]:
    """A hand whose fingers were not found has only a rough box, from its arm."""
    body = _points(result.pose_landmarks, size)
    torso = np.linalg.norm(body[[11, 12]].mean(0) - body[[23, 24]].mean(0))
    length = max(0.36 * torso, 0.5 * np.linalg.norm(body[11] - body[12]))
    for side, (elbow, wrist, knuckle) in _ARMS.items():
        if not (fingers := getattr(result, f"{side}_hand_landmarks")):
            yield {"box": [*(body[knuckle] - length / 2), *(body[knuckle] + length / 2)]}
            continue
        points = _points(fingers, size)
        margin = 0.08 * np.ptp(points, axis=0).max()
        tips, knuckles = (np.linalg.norm(points[i] - points[0], axis=1) for i in (_TIPS, _KNUCKLES))
        along = points[9] - (body[wrist] + body[elbow]) / 2
        yield {
            "box": [*(points.min(0) - margin), *(points.max(0) + margin)],
            "direction": (along / np.linalg.norm(along)).tolist(),
            "openness": float((tips > 1.45 * knuckles).mean() ** 2),
        }


def main() -> None:
    for video in sys.argv[1:]:
        with av.open(video) as container, mediapipe.solutions.holistic.Holistic() as holistic:
            for index, frame in enumerate(container.decode(video=0)):
                result = holistic.process(frame.to_ndarray(format="rgb24"))
                if result.pose_landmarks:
                    hands = list(_hands(result, (frame.width, frame.height)))
                    print(json.dumps({"video": video, "frame": index, "hands": hands}))


if __name__ == "__main__":
    main()
