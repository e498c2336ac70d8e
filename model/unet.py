"""The backbone and ControlNet as the stages that run at each step.

The backbone is cut in two where ControlNet's residuals enter. Its first half sees no pose, so at the first
step that half gives the same result for every window.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .blocks import Head, Reference, Resnet, Transformer
from .layers import Upsample, linear


@dataclass
class Ledger:
    """What the units need from outside, noted in running order as they are cut."""

    prompt: Tensor
    resnets: list[Any] = field(default_factory=list)  # Each takes a span of the `time` tensor.
    attentions: list[tuple[Any, int]] = field(default_factory=list)  # With how often its grid was halved.

    @property
    def time_channels(self) -> int:
        return sum(resnet.out_channels for resnet in self.resnets)


class Unit(nn.Module):
    """A resnet and the transformer that follows it, if any."""

    def __init__(self, resnet: Any, transformer: Any, level: int, ledger: Ledger) -> None:
        super().__init__()
        self.resnet = Resnet(resnet)
        self.transformer = transformer and Transformer(transformer, ledger.prompt)
        channel, layer = ledger.time_channels, len(ledger.attentions)
        ledger.resnets.append(resnet)
        ledger.attentions += [
            (b.attn1, level) for b in (transformer.transformer_blocks if transformer else ())
        ]
        self.times, self.layers = slice(channel, ledger.time_channels), slice(layer, len(ledger.attentions))

    def forward(self, x: Tensor, time: Tensor, references: Sequence[Reference], *skip: Tensor) -> Tensor:
        x = self.resnet(x, time[self.times], *skip)
        return self.transformer(x, references[self.layers]) if self.transformer else x


def _units(block: Any, level: int, ledger: Ledger) -> list[nn.Module]:
    return [
        Unit(r, t, level, ledger) for r, t in zip_longest(block.resnets, getattr(block, "attentions", ()))
    ]


def _references(bias: Tensor, flat: Sequence[Tensor], merge: bool) -> list[Reference]:
    return [
        Reference(shared, scale, bias, merge) for shared, scale in zip(flat[::2], flat[1::2], strict=True)
    ]


def channels_last(x: Tensor) -> Tensor:
    """Features cross between stages as (frames, rows, columns, channels), the order that GPUs work in."""
    return x.permute(0, 2, 3, 1)


def channels_first(x: Tensor) -> Tensor:
    return x.permute(0, 3, 1, 2)


class Encoder(nn.Module):
    """The down and middle blocks, which the backbone and ControlNet have in common."""

    def __init__(self, source: Any, ledger: Ledger) -> None:
        super().__init__()
        self.conv_in, self.down = source.conv_in, nn.ModuleList()
        self.shapes = [(0, source.conv_in.out_channels)]  # Each feature's level and channels.
        for level, block in enumerate(source.down_blocks):
            channels = block.resnets[-1].out_channels
            self.down.extend(_units(block, level, ledger))
            self.shapes += [(level, channels)] * len(block.resnets)
            if block.downsamplers:
                self.down.append(block.downsamplers[0])
                self.shapes.append((level + 1, channels))
        self.middle = nn.ModuleList(_units(source.mid_block, level, ledger))
        self.shapes.append(self.shapes[-1])

    def forward(
        self, latents: Tensor, time: Tensor, references: Sequence[Reference], hint: Tensor | None = None
    ) -> list[Tensor]:
        x = self.conv_in(latents.to(time.dtype))
        features = [x if hint is None else x + hint]
        for part in self.down:
            features.append(
                part(features[-1], time, references) if isinstance(part, Unit) else part(features[-1])
            )
        x = features[-1]
        for unit in self.middle:
            x = unit(x, time, references)
        return [*features, x]


class Control(nn.Module):
    def __init__(self, source: Any, ledger: Ledger) -> None:
        super().__init__()
        self.encoder = Encoder(source, ledger)
        self.outputs = nn.ModuleList(
            linear(conv.weight, conv.bias)
            for conv in (*source.controlnet_down_blocks, source.controlnet_mid_block)
        )

    def forward(self, latents: Tensor, time: Tensor, hint: Tensor) -> tuple[Tensor, ...]:
        features = self.encoder(latents, time, (), channels_first(hint))
        return tuple(output(channels_last(x)) for output, x in zip(self.outputs, features, strict=True))


class UnetDown(nn.Module):
    def __init__(self, source: Any, ledger: Ledger) -> None:
        super().__init__()
        self.encoder = Encoder(source, ledger)

    def forward(
        self, latents: Tensor, time: Tensor, bias: Tensor, *reference: Tensor, merge: bool = False
    ) -> tuple[Tensor, ...]:
        return tuple(
            channels_last(x) for x in self.encoder(latents, time, _references(bias, reference, merge))
        )


class UnetUp(nn.Module):
    def __init__(self, source: Any, ledger: Ledger) -> None:
        super().__init__()
        self.up, self.head = nn.ModuleList(), Head(source)
        for index, block in enumerate(source.up_blocks):
            self.up.extend(_units(block, len(source.up_blocks) - 1 - index, ledger))
            self.up.extend(Upsample(upsampler.conv) for upsampler in block.upsamplers or ())
        self.features = 1 + sum(isinstance(part, Unit) for part in self.up)

    def forward(self, time: Tensor, *inputs: Tensor, merge: bool = False) -> Tensor:
        """inputs: the skips, the residuals, the reference's bias, then each layer's `shared` and `scale`."""
        n = self.features
        pairs = [(channels_first(inputs[i]), channels_first(inputs[n + i])) for i in range(n)]
        references = _references(inputs[2 * n], inputs[2 * n + 1 :], merge)
        x = torch.add(*pairs.pop())
        for part in self.up:
            x = part(x, time, references, *pairs.pop()) if isinstance(part, Unit) else part(x)
        return self.head(x)


class Merging(nn.Module):
    """A half of the backbone with its keys merged across frames. It holds no weights of its own."""

    def __init__(self, stage: nn.Module) -> None:
        super().__init__()
        self.stage = stage

    def forward(self, *inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
        return self.stage(*inputs, merge=True)


class TimeSpans(nn.Module):
    """One network's time embedding, projected for each of its resnets."""

    def __init__(self, source: Any, resnets: Sequence[Any]) -> None:
        super().__init__()
        self.waves, self.embedding = source.time_proj, source.time_embedding
        self.project = linear(
            torch.cat([resnet.time_emb_proj.weight for resnet in resnets]),
            torch.cat([resnet.time_emb_proj.bias + resnet.conv1.bias for resnet in resnets]),
        )

    def forward(self, timestep: Tensor) -> Tensor:
        return self.project(F.silu(self.embedding(self.waves(timestep).to(self.project.weight.dtype))))[0]
