"""Weights that make wav2vec2's convolutions a log-mel filter bank.

Learning to hear from raw samples takes far more speech than one speaker has. So a network without pretrained
weights gets these, and keeps them frozen as TalkSHOW keeps wav2vec2's. The layers have no biases and only
GELUs, which pass large values unchanged and stop large negative ones:

| Layer | Gives |
|---|---|
| 0 to 3 | The last 10, 20, 40 and 80 samples, normalised by the clip's loudness and lifted clear of zero |
| 4 | Each band's rectified response to 160 samples, in three phases, whose sum is its magnitude |
| 5 | How far that falls short of each of four knots |
| 6 | Their sum, which follows the logarithm, and its complement, which keeps the channels' mean constant |

The last channel holds a constant, which serves as every layer's bias.
"""

import numpy as np
import torch
from torch import nn

from ...bundle.speech import FACE_RATE, PATCH

BANDS = 23
CHANNELS = 96
WINDOW = 160  # Samples that layer 4 sees.
HERTZ = (150, 7000)  # The middles of the first and last bands.
KNOTS = np.array([0.03, 0.15, 0.75, 3.75])  # Magnitudes, where the clip's RMS is 1.
TILT = 1000  # Hz. Bands above it are raised by 6 dB an octave, by which speech falls.
LIFT = 32.0
SHARP = 1000.0  # A gain at which a GELU is a ReLU, and the normalisation's epsilon is nothing.
SOFT = 4.0  # One at which it rounds off the knots.


@torch.no_grad()
def set_filterbank(extractor: nn.Module) -> None:
    """`extractor` is a wav2vec2 feature extractor with CHANNELS channels."""
    layers = list(extractor.get_submodule("conv_layers").children())
    kernels = [np.zeros(layer.get_parameter("conv.weight").shape) for layer in layers]
    kernels[0][:PATCH, 0] = SHARP * np.eye(PATCH)
    for depth in (1, 2, 3):
        span = PATCH * 2**depth
        kernels[depth][:span] = _over_samples(np.eye(span))
    kernels[4][: 3 * BANDS] = _over_samples(SHARP * _filters())

    bands = np.eye(BANDS)
    shortfalls = BANDS * len(KNOTS)
    magnitudes = np.kron(bands, np.ones(3)) / (2 * SHARP)
    kernels[5][:shortfalls, : 3 * BANDS] = -SOFT * np.kron(magnitudes, 1 / KNOTS[:, None])[..., None]
    kernels[5][:shortfalls, -1, 0] = SOFT / LIFT
    quiet = np.kron(bands, np.ones(len(KNOTS)))
    for tap, rows in enumerate(kernels[6][: 4 * BANDS].reshape(2, 2, BANDS, CHANNELS, 2)):
        rows[0, :, :shortfalls, tap], rows[1, :, :shortfalls, tap] = quiet, -quiet
        rows[1, :, -1, 0] = SOFT * len(KNOTS) / LIFT

    for layer, kernel in zip(layers, kernels, strict=True):
        if layer is not layers[0]:
            kernel[-1, -1, 0] = 1
        layer.get_parameter("conv.weight").copy_(torch.from_numpy(kernel))
    layers[0].get_parameter("layer_norm.weight").fill_(1)
    layers[0].get_parameter("layer_norm.bias").fill_(LIFT)


def _over_samples(filters: np.ndarray) -> np.ndarray:
    """Filters (n, span) as a three-tap kernel on a layer that holds span / 2 samples, in half overlaps."""
    half = filters.shape[1] // 2
    kernel = np.zeros((len(filters), CHANNELS, 3))
    kernel[:, :half, 0], kernel[:, :half, 2] = filters[:, :half], filters[:, half:]
    return kernel


def _filters() -> np.ndarray:
    """(3·BANDS, WINDOW): windowed sinusoids, shorter as the bands widen. Each sums to 0, to drop the lift."""
    hertz = np.geomspace(700 + HERTZ[0], 700 + HERTZ[1], BANDS)[:, None, None] - 700
    width = np.minimum(1.4 * FACE_RATE / np.gradient(hertz, axis=0), WINDOW)
    time = np.arange(WINDOW) - (WINDOW - 1) / 2
    window = np.cos(np.pi * (time / width).clip(-0.5, 0.5)) ** 2
    window /= window.sum(-1, keepdims=True)
    waves = window * np.cos(2 * np.pi * (hertz * time / FACE_RATE + np.arange(3)[:, None] / 3))
    waves -= window * waves.sum(-1, keepdims=True)
    return (2 * waves * np.maximum(hertz / TILT, 1)).reshape(-1, WINDOW)
