"""The networks that training starts from."""

from dataclasses import replace

import torch
from transformers import Wav2Vec2Model

from ...bundle.speech import BODY_VALUES, JAW_VALUES
from ...errors import CheckpointError
from ...model.talkshow.networks import TalkShow
from ...model.talkshow.sizes import BodySizes, FaceSizes
from ...model.weights import check_names, load_exactly
from .filterbank import set_filterbank

_ONLY_FOR_MASKING = "masked_spec_embed"


def new_networks(sizes: tuple[FaceSizes, BodySizes], speakers: int, wav2vec2: str | None) -> TalkShow:
    """Random weights from torch's global generator, but for wav2vec2's."""
    networks = TalkShow(sizes[0], replace(sizes[1], speakers=speakers))
    if wav2vec2 is None:
        set_filterbank(networks.face.audio_encoder.feature_extractor)
    else:
        load_exactly(networks.face.audio_encoder, _pretrained(wav2vec2), wav2vec2)
    return networks


@torch.no_grad()
def start_at_mean(networks: TalkShow, face: torch.Tensor, poses: torch.Tensor) -> None:
    """Make new networks give these means. A value that never moves in the clips then never will."""
    layers = [*networks.face.final_out, networks.body.decoder.project, networks.hand.decoder.project]
    means = [*face.tensor_split([JAW_VALUES]), *poses.tensor_split([BODY_VALUES])]
    for layer, mean in zip(layers, means, strict=True):
        layer.get_parameter("weight").zero_()
        layer.get_parameter("bias").copy_(mean)


def _pretrained(name: str) -> dict[str, torch.Tensor]:
    try:
        model, report = Wav2Vec2Model.from_pretrained(name, dtype=torch.float32, output_loading_info=True)
    except Exception as error:  # From the hub, safetensors or the configuration's own checks.
        raise CheckpointError(
            f"{name} cannot be loaded ({type(error).__name__}); "
            "check the connection, or give a folder that holds wav2vec2-base with --wav2vec2."
        ) from error
    check_names(name, set(report["missing_keys"]) - {_ONLY_FOR_MASKING}, ())
    return {key: tensor.clone() for key, tensor in model.state_dict().items() if key != _ONLY_FOR_MASKING}
