"""An `encoder/` folder: the first layers of a frozen wav2vec2, from which speakers' own mouths are read."""

from pathlib import Path

from ..errors import BundleError
from .files import SealedManifest
from .speech import steps_stage
from .stages import Axis, StageSpec, TensorSpec

FOLDER = "encoder"
_STEPS = Axis("steps", 1024)


class EncoderManifest(SealedManifest, frozen=True):
    weights: str  # A digest of those that the graphs were made from.
    step_channels: int
    channels: int

    def stages(self) -> dict[str, StageSpec]:
        inputs = {"steps": TensorSpec((_STEPS, self.step_channels), "float32")}
        outputs = {"hidden": TensorSpec((_STEPS, self.channels), "float32")}
        return {"steps": steps_stage(self.step_channels), "hidden": StageSpec("hidden", inputs, outputs)}


def read_encoder(home: Path) -> EncoderManifest:
    """The manifest of the encoder in `home`, once its files have been checked against it."""
    folder = home / FOLDER
    if not folder.is_dir():
        raise BundleError(f"{folder} is missing; copy it too, or export the speaker again with --motion DIR.")
    manifest = EncoderManifest.read(folder)
    manifest.verify(folder)
    return manifest
