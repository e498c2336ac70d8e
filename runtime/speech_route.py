"""The one interface between speech and a speaker's motion: sound in, 135 points a frame out, at 30 fps."""

import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Protocol
from weakref import WeakKeyDictionary

import numpy as np

from ..bundle.folder import Bundle
from ..bundle.speaker import Speaker
from ..bundle.speech import FOLDER, FPS
from ..errors import BundleError
from ..motion.body import Body

if TYPE_CHECKING:
    from .speech import SpeechToMotion

LIVE_RATE = 48_000
FRAME_SAMPLES = LIVE_RATE // FPS
LIVE_FRAMES = 4  # A live step is a multiple of this.
LOOK_AHEAD = 12  # Frames.

Sound = Callable[[int], Iterable[np.ndarray]]  # A rate in; float32 mono chunks from the start out.


class LiveMotion(Protocol):
    def step(self, now: np.ndarray, ahead: np.ndarray) -> np.ndarray:
        """Output pixels (frames, 135, 2) for the sound `now`, which follows the last step's.

        Both are float32 mono at LIVE_RATE. `ahead` is LOOK_AHEAD frames of what is expected next. Other
        sound may come instead, as after an interruption, and the pose must not jump when it does.
        """


class SpeechRoute(Protocol):
    def keypoints(self, sound: Sound, seed: int) -> Iterator[np.ndarray]:
        """Blocks of output pixels (frames, 135, 2) for a whole recording, which is read far ahead."""

    def live(self, seed: int) -> LiveMotion:
        """A motion that goes on for as long as it is given sound or silence."""


_networks: "WeakKeyDictionary[Bundle, SpeechToMotion]" = WeakKeyDictionary()
_loading = threading.Lock()


def speaks(bundle: Bundle, speaker: Speaker) -> bool:
    return bool(speaker.body) and speaker.speaker_id is not None and (bundle.folder / FOLDER).exists()


def open_route(bundle: Bundle, speaker: Speaker) -> SpeechRoute:
    """The speaker's route. Its networks stay loaded for as long as `bundle` is held."""
    from .speech import SpeechToMotion
    from .speech_talkshow import TalkShowRoute

    if speaker.speaker_id is None:
        missing, options = "motion networks", "--talkshow DIR --speaker-id K"
        if not speaker.body:
            missing, options = f"{missing}, body or camera", f"{options} --smplx FILE --show-clip PKL"
        raise BundleError(
            f"This speaker of {bundle.folder} has no {missing}; "
            f"export it again with {options}, or give --pose."
        )
    body = open_body(bundle, speaker)
    with _loading:
        if bundle not in _networks:
            _networks[bundle] = SpeechToMotion(bundle.folder)
        return TalkShowRoute(_networks[bundle], speaker.speaker_id, body)


def open_body(bundle: Bundle, speaker: Speaker) -> Body:
    if not speaker.body:
        raise BundleError(
            f"This speaker of {bundle.folder} has no body and camera; "
            "export it again with --smplx FILE --show-clip PKL, or give --pose."
        )
    return Body(speaker.body)
