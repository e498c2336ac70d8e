"""The gated PixelCNN over the grid of codes: rows are time, column 0 the body and column 1 the hands.

This is the whole-grid form, which holds the weights and defines the result. `row.py` is the fast form.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad

from .sizes import BodySizes

FIRST_ROWS = 3  # Earlier rows that layer 0 reads. Every other layer reads one, and the current one.


def gate(z: Tensor) -> Tensor:
    """Halves axis 1, the channels."""
    half = z.shape[1] // 2
    return z[:, :half].tanh() * z[:, half:].sigmoid()


class GatedLayer(nn.Module):
    def __init__(self, sizes: BodySizes, first: bool) -> None:
        super().__init__()
        width = sizes.pixel
        self.first = first
        self.class_cond_embedding = nn.Embedding(sizes.speakers, 2 * width)
        self.vert_stack = nn.Conv2d(width, 2 * width, (FIRST_ROWS + 1 if first else 2, 3))
        self.vert_to_horiz = nn.Conv2d(2 * width, 2 * width, 1)
        self.horiz_stack = nn.Conv2d(width, 2 * width, (1, 2))
        self.horiz_resid = nn.Conv2d(width, width, 1)

    def kernels(self) -> tuple[Tensor, Tensor]:
        """The vertical and horizontal kernels. In layer 0 the taps on the cell being predicted are zero."""
        vertical, horizontal = self.vert_stack.weight, self.horiz_stack.weight
        if self.first:
            return pad(vertical[:, :, :-1], (0, 0, 0, 1)), pad(horizontal[..., :-1], (0, 1))
        return vertical, horizontal

    def forward(self, v: Tensor, h: Tensor, speaker: Tensor) -> tuple[Tensor, Tensor]:
        """v, h: (batch, width, rows, 2), the vertical and horizontal streams."""
        vertical, horizontal = self.kernels()
        c = self.class_cond_embedding(speaker)[:, :, None, None]
        a = conv2d(pad(v, (1, 1, vertical.shape[2] - 1, 0)), vertical, self.vert_stack.bias)
        b = conv2d(pad(h, (1, 0)), horizontal, self.horiz_stack.bias)
        o = self.horiz_resid(gate(self.vert_to_horiz(a) + b + c))
        return gate(a + c), o if self.first else h + o


class PixelCNN(nn.Module):
    def __init__(self, sizes: BodySizes) -> None:
        super().__init__()
        width = sizes.pixel
        self.embedding = nn.Embedding(sizes.codes, width)
        self.embedding_aud = nn.Conv2d(sizes.audio, width, 1)
        self.fusion_v = nn.Conv2d(2 * width, width, 1)
        self.fusion_h = nn.Conv2d(2 * width, width, 1)
        self.layers = nn.ModuleList(GatedLayer(sizes, first=i == 0) for i in range(sizes.pixel_layers))
        self.output_conv = nn.Sequential(
            nn.Conv2d(width, sizes.pixel_head, 1), nn.ReLU(), nn.Conv2d(sizes.pixel_head, sizes.codes, 1)
        )

    def forward(self, grid: Tensor, audio: Tensor, speaker: Tensor) -> Tensor:
        """grid: (rows, 2) codes; audio: (rows, channels); speaker: (1,). The logits are (rows, 2, codes)."""
        return self.logits(grid[None], audio.T[None], speaker)[0].permute(1, 2, 0)

    def logits(self, grids: Tensor, audio: Tensor, speaker: Tensor) -> Tensor:
        """grids: (batch, rows, 2); audio: (batch, channels, rows). The result is (batch, codes, rows, 2)."""
        v = h = self.embedding(grids).permute(0, 3, 1, 2)
        e = self.embedding_aud(audio[..., None]).expand_as(v)
        for index, layer in enumerate(self.layers):
            v, h = layer(v, h, speaker)
            if index == 0:
                v, h = self.fusion_v(torch.cat([v, e], 1)), self.fusion_h(torch.cat([h, e], 1))
        return self.output_conv(h)
