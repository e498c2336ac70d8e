"""wav2vec2's convolutions on one piece of a stream.

Their one normalisation spans the whole clip. It follows a linear layer, so each channel's mean and variance
follow from those of that layer's input patches: the host keeps these, and pieces need no more context.
Time is the first axis here, which makes every convolution a plain matrix product.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu
from transformers import Wav2Vec2Model

from ..layers import linear


class TwoTaps(nn.Module):
    """Kernel 2, stride 2."""

    def __init__(self, kernel: Tensor) -> None:
        super().__init__()
        self.taps = linear(kernel.transpose(1, 2))

    def forward(self, x: Tensor) -> Tensor:
        return self.taps(x.reshape(len(x) // 2, -1))


class ThreeTaps(nn.Module):
    """Kernel 3, stride 2. Two outputs share their common input's product (Winograd): five products, not six.

    The last output lacks its third input, and means nothing.
    """

    def __init__(self, kernel: Tensor) -> None:
        super().__init__()
        w0, w1, w2 = kernel.unbind(2)
        self.even, self.odd = linear(torch.cat([w0, w1], 1)), linear(torch.cat([w2, w1], 1))
        self.common = linear(w0 + w2)

    def forward(self, x: Tensor) -> Tensor:
        width = x.shape[1]
        fours = x.reshape(-1, 4 * width)
        x0, x1, x2, x3 = (fours[:, i * width : (i + 1) * width] for i in range(4))
        x4 = torch.cat([x0[1:], x0[-1:]])
        common = self.common(x2)
        even = self.even(torch.cat([x0 - x2, x1], 1)) + common
        odd = self.odd(torch.cat([x4 - x2, x3], 1)) + common
        return torch.cat([even, odd], 1).reshape(-1, width)


class Steps(nn.Module):
    def __init__(self, wav2vec2: Wav2Vec2Model) -> None:
        super().__init__()
        first, *later = wav2vec2.feature_extractor.conv_layers
        self.first, self.norm = first.conv, first.layer_norm
        kernels = [layer.conv.weight for layer in later]
        self.later = nn.ModuleList(ThreeTaps(k) if k.shape[2] == 3 else TwoTaps(k) for k in kernels)

    def forward(self, patches: Tensor, mean: Tensor, spread: Tensor) -> Tensor:
        """patches: (64·(steps + 1), 10), from a clip whose patches have covariance `spread @ spread.T`.

        The result is (steps, channels).
        """
        kernel = self.first.weight[:, 0]
        scale = self.norm.weight / ((kernel @ spread).square().sum(1) + self.norm.eps).sqrt()
        x = gelu(nn.functional.linear(patches - mean, kernel * scale[:, None], self.norm.bias))
        for layer in self.later:
            x = gelu(layer(x))
        return x[:-1]
