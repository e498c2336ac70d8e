"""The source's whole frame, and generated pictures pasted back into it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from .fit import Fit, Size, size_of

Box = tuple[int, int, int, int]
"""x, y, width and height."""

_EDGE = 0.04  # The soft edge, as a share of the box's short side.


@dataclass(frozen=True, eq=False)
class Scene:
    background: np.ndarray  # uint8 RGB (H, W, 3).
    box: Box  # What the model's picture shows of it.
    padding: Size = (0, 0)

    @classmethod
    def around(cls, background: np.ndarray, crop: Box, size: Size) -> Self:
        """For a model that sees `crop` fitted to `size`. The box is the nearest in whole pixels."""
        scale = Fit(crop[2:], size).scale
        width, height = (max(1, round(side / scale)) for side in size)
        x, y = (crop[2] - width) // 2, (crop[3] - height) // 2
        return cls(background, (crop[0] + x, crop[1] + y, width, height))

    def packed(self) -> dict[str, np.ndarray]:
        """As a speaker's file holds it."""
        _, png = cv2.imencode(".png", self.background[..., ::-1], [cv2.IMWRITE_PNG_COMPRESSION, 6])
        return {"png": png.ravel(), "box": np.array(self.box, np.int32)}

    @classmethod
    def unpacked(cls, arrays: dict[str, np.ndarray]) -> Self:
        picture = cv2.imdecode(arrays["png"], cv2.IMREAD_COLOR)
        assert picture is not None  # The speaker's seal vouches for it.
        return cls(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB), tuple(arrays["box"].tolist()))

    @property
    def size(self) -> Size:
        width, height = size_of(self.background)
        return width + self.padding[0], height + self.padding[1]

    @property
    def inner_sides(self) -> list[str]:
        """The box's sides that have background beyond them."""
        (x, y, width, height), (right, bottom) = self.box, size_of(self.background)
        gaps = {"top": y, "bottom": bottom - y - height, "left": x, "right": right - x - width}
        return [side for side, gap in gaps.items() if gap]

    def padded_to_even(self) -> Self:
        """With an odd last row or column repeated, as the H.264 that browsers play needs."""
        return replace(self, padding=(self.size[0] % 2, self.size[1] % 2))

    def paste(self, picture: np.ndarray) -> np.ndarray:
        """A new whole frame. Only the soft edges are blended; the rest is copied."""
        x, y, width, height = self.box
        method = cv2.INTER_AREA if width < picture.shape[1] else cv2.INTER_CUBIC
        fitted = cv2.resize(picture, (width, height), interpolation=method)
        frame = self.background.copy()
        inside = frame[y : y + height, x : x + width]
        blends = [
            (strip, cv2.blendLinear(fitted[strip], inside[strip], ours, theirs))
            for strip, ours, theirs in self._edges
        ]
        inside[:] = fitted
        for strip, blend in blends:
            inside[strip] = blend
        if any(self.padding):
            return cv2.copyMakeBorder(frame, 0, self.padding[1], 0, self.padding[0], cv2.BORDER_REPLICATE)
        return frame

    @cached_property
    def _edges(self) -> list[tuple[tuple[slice, slice], np.ndarray, np.ndarray]]:
        """Each soft strip of the box, with the picture's weights and the background's.

        A side on the frame's border stays hard: nothing lies beyond it, and the still speaker would
        show through.
        """
        width, height = self.box[2:]
        depth = max(1, round(_EDGE * min(width, height)))
        rise = ((np.arange(depth) + 0.5) / depth).astype(np.float32)
        rise = rise * rise * (3 - 2 * rise)
        down, across = np.ones(height, np.float32), np.ones(width, np.float32)
        near, far, whole = slice(depth), slice(-depth, None), slice(None)
        strips = []
        for side in self.inner_sides:
            weights, strip = {
                "top": (down, (near, whole)),
                "bottom": (down[::-1], (far, whole)),
                "left": (across, (whole, near)),
                "right": (across[::-1], (whole, far)),
            }[side]
            weights[near] *= rise
            strips.append(strip)
        shares = [np.outer(down[rows], across[columns]) for rows, columns in strips]
        return [(strip, share, 1 - share) for strip, share in zip(strips, shares, strict=True)]
