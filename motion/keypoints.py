"""The layout of one frame's keypoints: float32 (137, 2), x then y, NaN where a point is missing.

The first 135 are in the order that SMPL-X fitting uses. OpenPose's two pupils follow.
"""

import numpy as np

COUNT = 137

BODY = slice(0, 25)  # OpenPose's BODY_25
LEFT_HAND = slice(25, 46)
RIGHT_HAND = slice(46, 67)
INNER_FACE = slice(67, 118)
CONTOUR = slice(118, 135)
PUPILS = slice(135, 137)
FACE = slice(67, 137)

COCO_18 = np.r_[0:8, 9:19]
"""Where the 18 points of the COCO body are: BODY_25 without the mid-hip and the feet."""

OPENPOSE_FACE = np.r_[CONTOUR, INNER_FACE, PUPILS]
"""Where OpenPose's 70 face points are. It puts the contour first."""


def missing() -> np.ndarray:
    """A frame with nobody in it."""
    return np.full((COUNT, 2), np.nan, np.float32)


def with_pupils(points: np.ndarray) -> np.ndarray:
    """(..., 135, 2) to (..., 137, 2), with both pupils missing. Points that have pupils are kept."""
    if points.shape[-2] == COUNT:
        return points
    assert points.shape[-2:] == (PUPILS.start, 2)
    pupils = np.full((*points.shape[:-2], 2, 2), np.nan)
    return np.concatenate([points, pupils], axis=-2, dtype=np.float32)
