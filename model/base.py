"""The frozen networks: backbone, pose ControlNet and VAE, with the empty prompt and the noise schedule."""

import hashlib
from dataclasses import dataclass
from typing import Any, Self

import torch
from diffusers import AutoencoderKL, ControlNetModel, UNet2DConditionModel
from torch import Tensor, nn

from ..errors import CheckpointError

# The stages are cut for these values, which every Stable Diffusion 1 and 2 model has.
_SUPPORTED: dict[str, object] = {
    "act_fn": "silu",
    "addition_embed_type": None,
    "attention_type": "default",
    "center_input_sample": False,
    "class_embed_type": None,
    "controlnet_conditioning_channel_order": "rgb",
    "dual_cross_attention": False,
    "encoder_hid_dim": None,
    "global_pool_conditions": False,
    "mid_block_add_attention": True,
    "mid_block_scale_factor": 1,
    "mid_block_type": "UNetMidBlock2DCrossAttn",
    "num_class_embeds": None,
    "only_cross_attention": False,
    "resnet_out_scale_factor": 1,
    "resnet_time_scale_shift": "default",
    "shift_factor": None,
    "time_embedding_act_fn": None,
    "time_embedding_type": "positional",
    "use_post_quant_conv": True,
}
_BLOCKS = {
    *("DownBlock2D", "CrossAttnDownBlock2D", "UpBlock2D", "CrossAttnUpBlock2D"),
    *("DownEncoderBlock2D", "UpDecoderBlock2D"),
}


@dataclass(frozen=True)
class BaseModel:
    unet: UNet2DConditionModel
    controlnet: ControlNetModel
    vae: AutoencoderKL
    prompt: Tensor  # The empty prompt's embedding, (1, tokens, channels).

    @property
    def vae_scale(self) -> int:
        return 2 ** (len(self.vae.config.block_out_channels) - 1)

    @property
    def side_step(self) -> int:
        """A picture's sides must be multiples of this."""
        return self.vae_scale << (len(self.unet.down_blocks) - 1)

    def configs(self) -> dict[str, dict[str, Any]]:
        networks = {"unet": self.unet, "controlnet": self.controlnet, "vae": self.vae}
        configs = {name: public_config(network) for name, network in networks.items()}
        return configs | {"prompt": {"shape": list(self.prompt.shape)}}

    @classmethod
    def from_configs(cls, configs: dict[str, dict[str, Any]]) -> Self:
        """The architecture alone, on the meta device."""
        with torch.device("meta"):
            return cls(
                UNet2DConditionModel.from_config(configs["unet"]),
                ControlNetModel.from_config(configs["controlnet"]),
                AutoencoderKL.from_config(configs["vae"]),
                torch.empty(configs["prompt"]["shape"]),
            )


def public_config(network: Any) -> dict[str, Any]:
    """A diffusers config without its private keys, which hold the path that it was loaded from."""
    return {key: value for key, value in network.config.items() if not key.startswith("_")}


def check_supported(network: Any, source: object) -> None:
    config = public_config(network)
    faults = [
        f"{key}={config[key]!r}" for key, value in _SUPPORTED.items() if config.get(key, value) != value
    ]
    faults += sorted({*config["down_block_types"], *config.get("up_block_types", ())} - _BLOCKS)
    if faults:
        raise CheckpointError(f"{source} has {faults[0]}, which easygen cannot run; use an SD 1.5 model.")


def weights_digest(network: nn.Module) -> str:
    """Taken in fp16 and without names, so that it holds across a model's copies and library versions."""
    digests = (hashlib.sha256(p.detach().half().numpy().data).digest() for p in network.parameters())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()
