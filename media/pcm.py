"""Bare mono samples at another rate, through the resampler that files go through."""

import av
import numpy as np


class Resampler:
    """Takes float32 mono in pieces. It holds a few samples back until it is given None, which ends it."""

    def __init__(self, source_rate: int, target_rate: int) -> None:
        # With more threads, it would keep a pool of them until the garbage collector came by.
        self._rate, self._resampler = source_rate, av.AudioResampler("flt", "mono", target_rate, threads=1)

    def __call__(self, samples: np.ndarray | None) -> np.ndarray:
        frame = None
        if samples is not None:
            frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
            frame.rate = self._rate
        blocks = [block.to_ndarray()[0] for block in self._resampler.resample(frame)]
        return np.concatenate([np.empty(0, np.float32), *blocks])


def resampled(samples: np.ndarray, source_rate: int, target_rate: int) -> np.ndarray:
    resampler = Resampler(source_rate, target_rate)
    return np.concatenate([resampler(samples), resampler(None)])
