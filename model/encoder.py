"""wav2vec2 as a frozen speech encoder."""

import torch
from torch import Tensor, nn
from transformers import Wav2Vec2Config, Wav2Vec2Model

from ..bundle.files import digest
from ..errors import CheckpointError
from .weights import check_names

WAV2VEC2 = "facebook/wav2vec2-base-960h"
_ONLY_FOR_MASKING = "masked_spec_embed"
# The stages assume wav2vec2-base's values of these. Widths and depths are free.
_LAYOUT = ("conv_kernel", "conv_stride", "conv_bias", "feat_extract_norm", "feat_extract_activation")


def load_wav2vec2(name: str) -> Wav2Vec2Model:
    """`name` is a folder or a hub id."""
    try:
        model, report = Wav2Vec2Model.from_pretrained(
            name, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
        )
    except Exception as error:  # From the hub, safetensors or the configuration's own checks.
        raise CheckpointError(
            f"{name} cannot be loaded ({type(error).__name__}); "
            "check the connection, or give a folder that holds wav2vec2-base with --wav2vec2."
        ) from error
    check_names(name, set(report["missing_keys"]) - {_ONLY_FOR_MASKING}, ())
    base = Wav2Vec2Config()
    for key in (*_LAYOUT, "do_stable_layer_norm"):
        if digest(getattr(model.config, key)) != digest(getattr(base, key)):
            raise CheckpointError(f"{name} differs from wav2vec2-base in {key}; give a model of that layout.")
    if hasattr(model, _ONLY_FOR_MASKING):  # Where a checkpoint lacks it, it is drawn at random.
        delattr(model, _ONLY_FOR_MASKING)
    return model.eval().requires_grad_(False)


def attend(wav2vec2: "Wav2Vec2Model | Hidden", steps: Tensor) -> Tensor:
    """The transformer: (steps, conv) to (steps, hidden)."""
    encoder = wav2vec2.encoder
    x, _ = wav2vec2.feature_projection(steps[None])
    x = encoder.layer_norm(x + encoder.pos_conv_embed(x))
    for layer in encoder.layers:  # The encoder's own loop would export a mask that hides nothing.
        x = layer(x)
    return x[0]


class Hidden(nn.Module):
    """wav2vec2 without its convolutions."""

    def __init__(self, wav2vec2: Wav2Vec2Model) -> None:
        super().__init__()
        self.feature_projection, self.encoder = wav2vec2.feature_projection, wav2vec2.encoder

    def forward(self, steps: Tensor) -> Tensor:
        return attend(self, steps)
