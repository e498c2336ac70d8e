"""Handing finished jobs' memory back, so that a server that runs for weeks stays its size."""

import ctypes
import gc
import sys
import time

_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
_SHARE = 0.01  # Of the time, at most. A collection stops every thread.


class Sweeper:
    """Python seldom collects the cycles that hold FFmpeg's buffers, and glibc keeps what threads free."""

    def __init__(self) -> None:
        self._due = 0.0

    def __call__(self) -> None:
        if (start := time.monotonic()) >= self._due:
            gc.collect()
            self._due = start + (time.monotonic() - start) / _SHARE
        if _TRIM:
            _TRIM(0)
