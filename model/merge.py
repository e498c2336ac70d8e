"""Keys merged across a window's frames, for the attention op's shared input."""

import math

import torch
from torch import Tensor

OWN_SHARE = 0.25  # Of the window's weight, what a frame's own keys carry.


def merge_keys(qkv: Tensor, shared: Tensor, scale: Tensor, bias: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Append to the reference's `shared`, `scale` and `bias` one key per position: its mean over the frames.

    qkv: (frames, tokens, 3·channels). Each frame then attends to its own keys, the reference and the merged
    keys, whatever the window's length. The `f` keys of a position count as `f·OWN_SHARE` copies of the
    frame's own and the rest of the merged one, so equal frames give the result of all-frames attention.
    """
    merged = qkv[:, :, qkv.shape[2] // 3 :].mean(0)
    ones = torch.ones_like(scale)
    own = torch.log2(ones * qkv.shape[0] * OWN_SHARE)  # The op gives own keys no bias, so the others lose it.
    biases = [bias - own, ones * math.log2((1 - OWN_SHARE) / OWN_SHARE)]
    return torch.cat([shared, merged]), torch.cat([scale, ones]), torch.cat(biases)
