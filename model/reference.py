"""ReferenceNet with Face Enhancement Attention (III-B4), and the backbone's attention to its cache."""

import math
from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from diffusers import UNet2DConditionModel
from torch import Tensor

# Layer path → h (batch, tokens, channels) and s (batch, tokens).
ReferenceCache = dict[str, tuple[Tensor, Tensor]]


def self_attention_paths(unet: UNet2DConditionModel) -> list[str]:
    return [path for path, _ in unet.named_modules() if path.endswith(".attn1")]


def reference_cache(
    reference_net: UNet2DConditionModel,
    gains: Mapping[str, Tensor],
    latent: Tensor,
    mask: Tensor,
    prompt: Tensor,
) -> ReferenceCache:
    """Run ReferenceNet at timestep 0. `mask` is (batch, 1, height, width), from 0 to 1.

    The paper hands over the attention's output. We take its input, on which the frozen backbone's
    `to_k` and `to_v` were trained.
    """
    cache: ReferenceCache = {}
    state = {"cache": cache, "gains": gains, "face_mask": mask}
    _install(reference_net)(latent, 0, prompt.expand(len(latent), -1, -1), cross_attention_kwargs=state)
    return cache


def run_backbone(
    unet: UNet2DConditionModel,
    cache: ReferenceCache,
    noisy: Tensor,
    timesteps: Tensor,
    prompt: Tensor,
    residuals: tuple[list[Tensor], Tensor],
) -> Tensor:
    """The backbone on single frames, each seeing itself and its reference; an empty cache means none."""
    return _install(unet)(
        noisy,
        timesteps,
        prompt,
        cross_attention_kwargs={"cache": cache},
        down_block_additional_residuals=residuals[0],
        mid_block_additional_residual=residuals[1],
    ).sample


def _install(unet: Any) -> Any:
    if not isinstance(unet.mid_block.attentions[0].transformer_blocks[0].attn1.processor, _Attention):
        unet.set_attn_processor(
            {name: _Attention(name.removesuffix(".processor")) for name in unet.attn_processors}
        )
    return unet


class _Attention:
    """With `gains`, self-attention runs on h·s and records the pair. Without, it also sees the recorded pair.

    All state arrives with the call, so one network can take both roles and a block can be run again for
    its gradients.
    """

    def __init__(self, path: str) -> None:
        self.path = path

    def __call__(
        self,
        attn: Any,
        h: Tensor,
        encoder_hidden_states: Tensor | None,
        attention_mask: None,
        cache: ReferenceCache | None = None,
        gains: Mapping[str, Tensor] | None = None,
        face_mask: Tensor | None = None,
    ) -> Tensor:
        if encoder_hidden_states is None and gains is not None:
            assert cache is not None and face_mask is not None
            cell = math.isqrt(face_mask[0].numel() // h.shape[1])
            s = 1 + (gains[self.path] - 1) * F.avg_pool2d(face_mask, cell).flatten(1)
            cache.setdefault(self.path, (h, s))
            h = h * s[..., None]
        seen = h if encoder_hidden_states is None else encoder_hidden_states
        key, value = attn.to_k(seen), attn.to_v(seen)
        if encoder_hidden_states is None and gains is None and cache:
            tokens, s = cache[self.path]
            key, value = (
                torch.cat([own, (to(tokens) * s[..., None]).repeat_interleave(len(h) // len(s), 0)], dim=1)
                for own, to in ((key, attn.to_k), (value, attn.to_v))
            )
        heads = (x.unflatten(2, (attn.heads, -1)).transpose(1, 2) for x in (attn.to_q(h), key, value))
        return attn.to_out[0](F.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2))
