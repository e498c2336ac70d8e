"""A warm engine that turns streams of skeletons into streams of frames."""

import functools
import itertools
import math
import queue
import threading
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Self

import numpy as np

from ..bundle.speaker import Speaker
from ..bundle.stages import FRAMES
from ..engines.choose import EngineName, open_engine
from ..engines.device import find_device
from ..errors import DeviceMemoryError, EngineError, InputError
from ..threads import ahead
from .demo import open_bundle
from .denoiser import Denoiser
from .sampler import Sampling
from .schedule import window_ranges, windows

_CLOSED = "This renderer is closed; read its frames inside its `with` block."
_WINDOWS_AHEAD = 2
_SPEAKERS_KEPT = 8
_MEMORY_PER_FEATURE_BYTE = 24  # Buffers and activations of a frame, against its skip features. An estimate.


class Renderer:
    """Owns the device's memory until it is closed.

    Streams may interleave, also across threads. One thread drives the device and takes their windows in
    the order in which they were asked for, so none is starved, and a slow reader holds up only itself.
    """

    def __init__(
        self,
        bundle: Path | str,
        engine: EngineName = "auto",
        device: str | None = None,
        window: int = FRAMES.most,
    ) -> None:
        if not 1 <= window <= FRAMES.most:
            raise InputError(f"--window is {window}; give 1 to {FRAMES.most}.")
        self.bundle, self.window, self._gpu = open_bundle(bundle), window, find_device(device)
        self._speaker = functools.lru_cache(_SPEAKERS_KEPT)(self.bundle.speaker)
        self._device = ThreadPoolExecutor(1, "easygen-device")
        with self._advising():
            self.engine = open_engine(self.bundle, engine, device, window)
            self._denoiser: Denoiser | None = Denoiser(self.engine, self.bundle.manifest, window)

    def frames(
        self,
        skeletons: Iterable[np.ndarray],
        speaker: str | None = None,
        sampling: Sampling | None = None,
        start: int = 0,
    ) -> Generator[np.ndarray, None, None]:
        """Yield one frame per skeleton, both uint8 RGB (height, width, 3), as they are decoded.

        `skeletons` is read on another thread, ahead of the device. To continue a clip, give as `start`
        the number of their first frame, which must begin one of `window_ranges`.
        """
        sampling, person = sampling or Sampling(), self._speaker(speaker)
        batches = map(np.stack, windows(map(self._accepted, skeletons), self.window, sampling, start))
        with closing(ahead(batches, _WINDOWS_AHEAD)) as ready:
            for batch in ready:
                yield from self._run(batch, person, sampling)

    def render(
        self,
        skeletons: Sequence[np.ndarray] | np.ndarray,
        speaker: str | None = None,
        sampling: Sampling | None = None,
    ) -> Generator[np.ndarray, None, None]:
        """Yield the frames of exactly one window. Closing the generator abandons it."""
        if not 1 <= len(skeletons) <= self.window:
            raise InputError(f"A window has {len(skeletons)} skeletons; give 1 to {self.window}.")
        batch = np.stack([self._accepted(skeleton) for skeleton in skeletons])
        return self._run(batch, self._speaker(speaker), sampling or Sampling())

    def warm(self, sampling: Sampling | None = None, speaker: str | None = None) -> None:
        """Load, check, compile and capture all that `sampling` needs, so that its first frame is prompt."""
        sampling, shape = sampling or Sampling(), self.bundle.stages["pose"].inputs["skeletons"].shape[1:]
        name = speaker or next(iter(self.bundle.speaker_names()), None)
        for frames in {len(r) for r in itertools.islice(window_ranges(self.window, sampling), 2)}:
            list(self.render(np.zeros((frames, *shape), np.uint8), name, sampling))

    def _run(
        self, skeletons: np.ndarray, speaker: Speaker, sampling: Sampling
    ) -> Generator[np.ndarray, None, None]:
        chunks: queue.SimpleQueue[np.ndarray | None] = queue.SimpleQueue()
        abandoned = threading.Event()

        def work() -> None:
            if self._denoiser is None:
                raise EngineError(_CLOSED)
            if not abandoned.is_set():
                with self._advising():
                    chunks.put(np.stack(self._denoiser.render(skeletons, speaker, sampling)))

        try:
            turn = self._device.submit(work)
        except RuntimeError as error:
            raise EngineError(_CLOSED) from error
        turn.add_done_callback(lambda _: chunks.put(None))
        try:
            while (chunk := chunks.get()) is not None:
                yield from chunk
            turn.result()
        finally:
            abandoned.set()

    def close(self) -> None:
        self._denoiser = None
        self._device.shutdown()
        self.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _accepted(self, skeleton: np.ndarray) -> np.ndarray:
        shape = self.bundle.stages["pose"].inputs["skeletons"].shape[1:]
        if skeleton.shape != shape or skeleton.dtype != np.uint8:
            raise InputError(f"A skeleton is {skeleton.dtype} {skeleton.shape}; give uint8 {shape}.")
        return skeleton.copy()  # Its source may draw the next one into the same array.

    @contextmanager
    def _advising(self) -> Iterator[None]:
        """Add to a full GPU's error the window that would fit."""
        try:
            yield
        except DeviceMemoryError as error:
            if self._gpu is None:
                raise
            weights = sum(
                (self.bundle.folder / s.weights_file).stat().st_size for s in self.bundle.stages.values()
            )
            skips = self.bundle.stages["unet_down"].outputs.values()
            frame = _MEMORY_PER_FEATURE_BYTE * sum(
                math.prod(t.sized(1)) * np.dtype(t.dtype).itemsize for t in skips
            )
            fits = min(self.window // 2, (self._gpu.memory - weights) // frame)
            advice = (
                f"--window {fits} should fit"
                if fits > 0
                else "no window fits, so free it or give --device cpu"
            )
            raise DeviceMemoryError(
                f"{self._gpu.name} has too little memory for a window of {self.window}; {advice}."
            ) from error
