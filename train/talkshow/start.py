"""The networks that training starts from."""

from dataclasses import replace

import torch

from ...bundle.speech import BODY_VALUES, JAW_VALUES
from ...model.encoder import load_wav2vec2
from ...model.talkshow.networks import TalkShow
from ...model.talkshow.sizes import BodySizes, FaceSizes
from ...model.weights import load_exactly
from .filterbank import set_filterbank


def new_networks(sizes: tuple[FaceSizes, BodySizes], speakers: int, wav2vec2: str | None) -> TalkShow:
    """Random weights from torch's global generator, but for wav2vec2's."""
    networks = TalkShow(sizes[0], replace(sizes[1], speakers=speakers))
    if wav2vec2 is None:
        set_filterbank(networks.face.audio_encoder.feature_extractor)
    else:
        weights = {name: weight.clone() for name, weight in load_wav2vec2(wav2vec2).state_dict().items()}
        load_exactly(networks.face.audio_encoder, weights, wav2vec2)
    return networks


@torch.no_grad()
def start_at_mean(networks: TalkShow, face: torch.Tensor, poses: torch.Tensor) -> None:
    """Make new networks give these means. A value that never moves in the clips then never will."""
    layers = [*networks.face.final_out, networks.body.decoder.project, networks.hand.decoder.project]
    means = [*face.tensor_split([JAW_VALUES]), *poses.tensor_split([BODY_VALUES])]
    for layer, mean in zip(layers, means, strict=True):
        layer.get_parameter("weight").zero_()
        layer.get_parameter("bias").copy_(mean)
