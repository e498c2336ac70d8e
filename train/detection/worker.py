"""A script for MediaPipe's own environment, so it imports nothing of easygen.

It reads raw RGB frames of the size WIDTH HEIGHT from stdin. For each it writes float32 (553, 3): x and y
from 0 to 1 and visibility, for the body, the face and each hand, with NaN for a part that was not found.
"""

import os
import sys
from types import ModuleType

import numpy as np

PARTS = {"pose_landmarks": 33, "face_landmarks": 478, "left_hand_landmarks": 21, "right_hand_landmarks": 21}


def main() -> None:
    width, height = map(int, sys.argv[1:])
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not end up among the numbers.
    for name in ("matplotlib", "matplotlib.pyplot"):  # It imports them only to plot, which is half its start.
        sys.modules[name] = ModuleType(name)
    from mediapipe.python.solutions.holistic import Holistic

    # Complexity 1 is the model in the wheel; 0 and 2 would be downloaded. Its own smoothing lags.
    with Holistic(model_complexity=1, smooth_landmarks=False, refine_face_landmarks=True) as model:
        while len(frame := sys.stdin.buffer.read(width * height * 3)) == width * height * 3:
            found = model.process(np.frombuffer(frame, np.uint8).reshape(height, width, 3))
            for name, count in PARTS.items():
                part = getattr(found, name)
                rows = (
                    [(p.x, p.y, p.visibility) for p in part.landmark] if part else np.full((count, 3), np.nan)
                )
                results.write(np.asarray(rows, np.float32).tobytes())
            results.flush()


if __name__ == "__main__":
    main()
