"""Marks the joints of hands with MediaPipe Hands: `python joint_teacher.py SIDE < RGB > FLOATS`.

It runs in an environment of its own, so it imports nothing from Beckon. For each square picture it
writes 21 joints as x, y and depth in pixels, or NaN if it sees no hand.
"""

import sys

import mediapipe
import numpy as np


def main() -> None:
    side = int(sys.argv[1])
    hands = mediapipe.solutions.hands.Hands(
        static_image_mode=True, max_num_hands=1, min_detection_confidence=0.2
    )
    while data := sys.stdin.buffer.read(side * side * 3):
        joints = np.full((21, 3), np.nan, np.float32)
        found = hands.process(np.frombuffer(data, np.uint8).reshape(side, side, 3))
        for hand in found.multi_hand_landmarks or ():
            joints[:] = [(point.x, point.y, point.z) for point in hand.landmark]
        sys.stdout.buffer.write((side * joints).tobytes())


if __name__ == "__main__":
    main()
