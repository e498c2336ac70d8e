"""The `decode` stage: latents to uint8 RGB through the VAE's decoder or TAESD."""

from typing import Any

import torch
from torch import Tensor, nn

from .blocks import Head, Resnet
from .layers import Upsample, convolution, linear, to_grid, to_tokens


class WideAttention(nn.Module):
    """The decoder's single head, spelled out: TensorRT has no fused attention that is 512 wide."""

    def __init__(self, source: Any) -> None:
        super().__init__()
        self.norm, self.to_k, self.to_v, self.to_out = (
            source.group_norm,
            source.to_k,
            source.to_v,
            source.to_out[0],
        )
        self.to_q = linear(source.to_q.weight * source.scale, source.to_q.bias * source.scale)

    def forward(self, x: Tensor) -> Tensor:
        tokens = to_tokens(self.norm(x))
        weights = (self.to_q(tokens) @ self.to_k(tokens).transpose(1, 2)).softmax(-1)
        return x + to_grid(self.to_out(weights @ self.to_v(tokens)), x)


class Decode(nn.Module):
    def __init__(self, vae: Any) -> None:
        super().__init__()
        decoder, first = vae.decoder, vae.post_quant_conv
        self.unscale = convolution(first.weight / vae.config.scaling_factor, first.bias, padding=0)
        before, after = decoder.mid_block.resnets
        parts = [
            decoder.conv_in,
            Resnet(before),
            WideAttention(decoder.mid_block.attentions[0]),
            Resnet(after),
        ]
        for block in decoder.up_blocks:
            parts += [Resnet(resnet) for resnet in block.resnets]
            parts += [Upsample(upsampler.conv) for upsampler in block.upsamplers or ()]
        self.parts = nn.Sequential(*parts, Head(decoder))

    def forward(self, latents: Tensor) -> tuple[Tensor, Tensor]:
        return _pixels(self.parts(self.unscale(latents.to(self.unscale.weight.dtype))).float())


class TinyDecode(nn.Module):
    """TAESD, as diffusers' `AutoencoderTiny` runs it."""

    def __init__(self, taesd: Any) -> None:
        super().__init__()
        self.scaling, parts = taesd.config.scaling_factor, []
        layers = iter(taesd.decoder.layers)
        for layer in layers:
            parts.append(Upsample(next(layers)) if isinstance(layer, nn.Upsample) else layer)
        self.parts = nn.Sequential(*parts)

    def forward(self, latents: Tensor) -> tuple[Tensor, Tensor]:
        bounded = 3 * torch.tanh(latents / (3 * self.scaling))
        return _pixels(2 * self.parts(bounded.to(next(self.parameters()).dtype)).float() - 1)


def _pixels(image: Tensor) -> tuple[Tensor, Tensor]:
    """uint8 RGB, and each frame's mean, which is finite only if every pixel was."""
    pixels = (image * 127.5 + 127.5).clamp(0, 255).round()
    return pixels.permute(0, 2, 3, 1).to(torch.uint8), image.mean((1, 2, 3))
