"""The embedded bundle, and a few words for it to say."""

from pathlib import Path

from ..bundle.folder import Bundle
from ..bundle.speaker import Speaker

FOLDER = Path(__file__).with_name("demo_bundle")
SPEECH = Path(__file__).with_name("demo_speech.wav")


class _Demo(Bundle):
    """Its first speaker needs no naming."""

    def speaker(self, name: str | None = None) -> Speaker:
        return super().speaker(self.speaker_names()[0] if name is None else name)


def open_bundle(name: Path | str) -> Bundle:
    """The word `demo` names the embedded bundle; write `./demo` for a folder of that name."""
    return _Demo(FOLDER) if name == "demo" else Bundle(Path(name))
