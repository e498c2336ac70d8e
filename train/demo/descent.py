"""Gradient descent for the demo's base model, which has an hour of one core to learn in.

It uses SOAP (Vyas et al., arXiv 2409.11321): Adam, in the eigenbasis of each weight's gradient covariance.
"""

import logging
import time
from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

_log = logging.getLogger(__name__)

_MOMENTUM, _MEMORY = 0.92, 0.98
_REFRESH = 10  # Steps between updates of the eigenbases.
_WARM_UP = 40
_COOL_DOWN = 0.6  # The share of the steps over which the rate falls to zero.
_LOG_EVERY = 100


def damp_branches(network: nn.Module) -> None:
    """Start each residual block near the identity."""
    for name, weight in network.named_parameters():
        if name.rpartition(".")[0].endswith(("conv2", "to_out.0", "ff.net.2")):
            weight.data *= 0.1


def descend(weights: Iterable[Tensor], loss: Callable[[int], Tensor], steps: int, rate: float) -> None:
    """Lower `loss(step)` by changing `weights`."""
    weights = list(weights)
    moments = [_Moments(weight) for weight in weights]
    total, start = 0.0, time.process_time()
    for step in range(steps):
        value = loss(step)
        value.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1)
        now = rate * min((step + 1) / _WARM_UP, 1, (1 - step / steps) / _COOL_DOWN)
        with torch.no_grad():
            for weight, moment in zip(weights, moments, strict=True):
                if weight.grad is not None:
                    weight -= now * moment.direction(weight.grad, step).view(weight.shape)
                    weight.grad = None
        total += value.item()
        if (step + 1) % _LOG_EVERY == 0:
            seconds = time.process_time() - start
            _log.info("Step %d of %d: loss %.5f, %.0f CPU s", step + 1, steps, total / _LOG_EVERY, seconds)
            total = 0


class _Moments:
    """One weight's state. Its axes are outputs, inputs and taps; a vector gets plain Adam."""

    def __init__(self, weight: Tensor) -> None:
        shape = (weight.flatten(2) if weight.ndim > 2 else weight).squeeze().shape
        self.mean, self.square = torch.zeros(shape), torch.zeros(shape)
        sides = shape if len(shape) > 1 else ()
        self.covariances = [torch.zeros(side, side) for side in sides]
        self.bases = [torch.eye(side) for side in sides]

    def direction(self, gradient: Tensor, step: int) -> Tensor:
        gradient = gradient.reshape(self.mean.shape)
        self.mean.lerp_(gradient, 1 - _MOMENTUM)
        self.square.lerp_(_turned(gradient, self.bases).square(), 1 - _MEMORY)
        spread = (self.square / (1 - _MEMORY ** (step + 1))).sqrt() + 1e-10
        direction = _turned(_turned(self.mean, self.bases) / spread, [basis.T for basis in self.bases])
        for axis, covariance in enumerate(self.covariances):
            rows = gradient.movedim(axis, 0).flatten(1)
            covariance.addmm_(rows, rows.T, beta=_MEMORY)
            if step % _REFRESH == 0:
                self._refresh(axis)
        return direction.clamp(-3, 3) / (1 - _MOMENTUM ** (step + 1))

    def _refresh(self, axis: int) -> None:
        """One round of power iteration. The squares follow the basis, as variances do."""
        old = self.bases[axis]
        pushed = self.covariances[axis] @ old
        order = (old * pushed).sum(0).argsort(descending=True)
        self.bases[axis] = new = torch.linalg.qr(pushed[:, order]).Q
        self.square = (self.square.movedim(axis, -1) @ (old.T @ new).square()).movedim(-1, axis).contiguous()


def _turned(tensor: Tensor, bases: list[Tensor]) -> Tensor:
    for basis in bases:
        tensor = torch.tensordot(tensor, basis, ([0], [0]))
    return tensor
