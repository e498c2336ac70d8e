"""Layers made from weights that were worked out ahead of time."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def linear(weight: Tensor, bias: Tensor | None = None) -> nn.Linear:
    """A linear layer with these weights. A convolution's kernel is flattened after its first axis."""
    weight = weight.flatten(1).contiguous()
    layer = nn.Linear(weight.shape[1], weight.shape[0], bias is not None, device="meta")
    layer.weight = nn.Parameter(weight)
    if bias is not None:
        layer.bias = nn.Parameter(bias)
    return layer


def convolution(weight: Tensor, bias: Tensor | None, padding: int) -> nn.Conv2d:
    outputs, inputs, side, _ = weight.shape
    layer = nn.Conv2d(inputs, outputs, side, padding=padding, bias=bias is not None, device="meta")
    layer.weight = nn.Parameter(weight)
    if bias is not None:
        layer.bias = nn.Parameter(bias)
    return layer


class Upsample(nn.Module):
    """Nearest upsampling and a 3×3 convolution, as four 2×2 convolutions at the low resolution.

    Between input rows p − 1 and p lie output rows 2p − 1, with taps (w0 + w1, w2), and 2p, with taps
    (w0, w1 + w2); likewise for columns. That takes 2.25 times fewer operations.
    """

    def __init__(self, source: nn.Conv2d) -> None:
        super().__init__()
        taps = source.weight.new_tensor(
            [[[1, 1, 0], [0, 0, 1]], [[1, 0, 0], [0, 1, 1]]]
        )  # (phase, tap, old tap)
        weight = torch.einsum("oiyx,pay,qbx->opqiab", source.weight, taps, taps).flatten(0, 2)
        bias = None if source.bias is None else source.bias[:, None].expand(-1, 4).flatten()
        self.conv = convolution(weight.contiguous(), bias, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        return F.pixel_shuffle(self.conv(x), 2)[:, :, 1:-1, 1:-1]


def to_tokens(x: Tensor) -> Tensor:
    """(frames, channels, rows, columns) → (frames, rows·columns, channels); free in channels-last memory."""
    return x.flatten(2).transpose(1, 2)


def to_grid(tokens: Tensor, like: Tensor) -> Tensor:
    return tokens.transpose(1, 2).reshape(-1, *like.shape[1:])
