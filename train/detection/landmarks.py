"""Runs MediaPipe's worker on frames, and puts its landmarks into OpenPose's layout."""

import itertools
import os
import subprocess
import tempfile
from collections import deque
from collections.abc import Generator, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

import cv2
import numpy as np

from ...errors import EasygenError
from ...media.fit import Size
from ...motion.keypoints import COCO_18, LEFT_HAND, OPENPOSE_FACE, RIGHT_HAND, missing
from . import worker
from .environment import VARIABLE, last_line

_LONG_SIDE = 1280  # The networks see crops of 256 pixels at most.
_WORKERS = 2  # They take frames in turn. The number is fixed, so that every machine finds the same points.
_VISIBLE = 0.25
_OVERHANG = 0.15  # Of a side. A wrist just outside the frame still gives the forearm its direction.
_ENDS = np.cumsum([*worker.PARTS.values()])

# Each of COCO's points as the mean of two of MediaPipe's. Only the neck has two different ones.
_BODY = np.array([[0, 11, 12, 14, 16, 11, 13, 15, 24, 26, 28, 23, 25, 27, 5, 2, 8, 7]] * 2)
_BODY[1, 1] = 12
_FACE = [
    *(127, 234, 93, 132, 58, 172, 150, 176, 152, 400, 379, 397, 288, 361, 323, 454, 356),  # Jaw
    *(70, 63, 105, 66, 107, 336, 296, 334, 293, 300),  # Brows
    *(168, 197, 5, 4, 98, 97, 2, 326, 327),  # Nose
    *(33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380),  # Eyes
    *(61, 40, 37, 0, 267, 270, 291, 321, 314, 17, 84, 91),  # Outer lips
    *(78, 81, 13, 311, 308, 402, 14, 178),  # Inner lips
    *(468, 473),  # Pupils
]


def to_keypoints(landmarks: np.ndarray, size: Size) -> np.ndarray:
    """The worker's rows to (137, 2) in pixels. Joints that are hidden or far outside are missing."""
    body, face, left, right = np.split(landmarks, _ENDS[:-1])
    points, pairs = missing(), body[_BODY]
    joints = pairs[..., :2].mean(axis=0)
    is_seen = (pairs[..., 2] >= _VISIBLE).all(axis=0) & (np.abs(joints - 0.5) <= 0.5 + _OVERHANG).all(axis=1)
    points[COCO_18[is_seen]] = joints[is_seen]
    points[OPENPOSE_FACE], points[LEFT_HAND], points[RIGHT_HAND] = face[_FACE, :2], left[:, :2], right[:, :2]
    return points * np.array(size, np.float32)


def detect(python: Path, frames: Iterable[np.ndarray], size: Size) -> Generator[np.ndarray, None, None]:
    """The keypoints of one video's consecutive frames, which are uint8 RGB of `size`."""
    shrink = min(1, _LONG_SIDE / max(size))
    sent = max(1, round(size[0] * shrink)), max(1, round(size[1] * shrink))
    with ExitStack() as stack:
        workers = [_Worker(python, sent, stack) for _ in range(_WORKERS)]
        busy: deque[_Worker] = deque()
        for frame, turn in zip(frames, itertools.cycle(workers)):
            if len(busy) == _WORKERS:
                yield to_keypoints(busy.popleft().receive(), size)
            turn.send(cv2.resize(frame, sent, interpolation=cv2.INTER_AREA))
            busy.append(turn)
        for turn in busy:
            yield to_keypoints(turn.receive(), size)


class _Worker:
    """A process of `worker.py`, which ends when `stack` closes."""

    def __init__(self, python: Path, size: Size, stack: ExitStack) -> None:
        self._python, self._messages = python, stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        command = [str(python), "-I", worker.__file__, *map(str, size)]
        alone = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # NumPy's idle threads would spin.
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._messages, env=alone
        )
        stack.callback(self._close)

    def send(self, frame: np.ndarray) -> None:
        assert self._process.stdin
        with suppress(OSError):  # `receive` reports a worker that has ended.
            self._process.stdin.write(frame.tobytes())
            self._process.stdin.flush()

    def receive(self) -> np.ndarray:
        assert self._process.stdout
        landmarks = np.empty((_ENDS[-1], 3), np.float32)
        if len(answer := self._process.stdout.read(landmarks.nbytes)) < landmarks.nbytes:
            self._process.wait()
            self._messages.seek(0)
            cause = last_line(self._messages.read().decode(errors="replace"))
            raise EasygenError(
                f"MediaPipe stopped in {self._python} ({cause}); "
                f"delete that environment to have it made anew, mend {VARIABLE}, or give --pose."
            )
        return np.frombuffer(answer, np.float32).reshape(landmarks.shape)

    def _close(self) -> None:
        self._process.kill()
        with suppress(OSError), self._process:
            pass  # Closes the pipes, and waits.
