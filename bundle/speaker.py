"""A speaker: one safetensors file with the reference cache and, optionally, a body and camera."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ..atomic import staged
from .files import check_format, damaged, digest

FORMAT = 1
_BODY = "body."


@dataclass(frozen=True, eq=False)
class Speaker:
    base: str  # The base model that it was made for.
    size: tuple[int, int]  # The picture size that it was made for.
    frame: tuple[int, int]  # The reference image's own size; keypoints with no canvas are in these pixels.
    cache: dict[str, np.ndarray]  # Per layer i, `tokens.i` is h and `scale.i` is s.
    body: dict[str, np.ndarray] = field(default_factory=dict)
    speaker_id: int | None = None  # TalkSHOW's.

    @property
    def content(self) -> str:
        """A digest of all that the speaker's file holds."""
        return _seal(*self._stored())

    def save(self, path: Path) -> None:
        facts, arrays = self._stored()
        with staged(path) as draft:
            draft.write_bytes(save(arrays, {"easygen": json.dumps(facts | {"seal": _seal(facts, arrays)})}))

    def _stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = self.cache | {_BODY + name: array for name, array in self.body.items()}
        arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
        facts = {
            "format": FORMAT,
            "base": self.base,
            "size": self.size,
            "frame": self.frame,
            "speaker_id": self.speaker_id,
        }
        return facts, arrays

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with safe_open(path, "numpy") as file:
                facts = json.loads(file.metadata()["easygen"])
                check_format(path, facts["format"], FORMAT)
                arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
            if facts.pop("seal") != _seal(facts, arrays):
                raise damaged(path)
        except (SafetensorError, OSError, ValueError, KeyError, TypeError) as error:
            raise damaged(path) from error
        cache = {name: array for name, array in arrays.items() if not name.startswith(_BODY)}
        body = {name.removeprefix(_BODY): array for name, array in arrays.items() if name not in cache}
        return cls(
            facts["base"], tuple(facts["size"]), tuple(facts["frame"]), cache, body, facts["speaker_id"]
        )


def _seal(facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> str:
    contents = {
        name: (a.dtype.name, a.shape, hashlib.sha256(a.data).hexdigest()) for name, a in arrays.items()
    }
    return digest([facts, contents])
