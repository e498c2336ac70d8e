"""Sampling settings, the shared noise, and DDIM as coefficients for the `update` stage."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ..bundle.manifest import NoiseSchedule
from ..errors import InputError

NoiseMode = Literal["frame", "window"]


@dataclass(frozen=True)
class Sampling:
    steps: int = 20
    seed: int = 0
    guidance: float = 1.0
    noise: NoiseMode = "frame"
    first_window: int = 0  # Frames in a clip's first window, so that they come sooner. 0 is a full one.

    def __post_init__(self) -> None:
        if self.steps < 1:
            raise InputError(f"--steps is {self.steps}; give 1 or more.")
        if self.seed < 0:
            raise InputError(f"--seed is {self.seed}; give 0 or more.")
        if not math.isfinite(self.guidance):
            raise InputError(f"--guidance is {self.guidance}; give a finite number.")
        if self.noise not in ("frame", "window"):
            raise InputError(f"--noise is {self.noise!r}; give frame or window.")


class Mix(NamedTuple):
    """The `update` stage's `mix`: the guidance, then the terms of the next latents and the clean ones."""

    guidance: float
    latents: float
    noise: float
    last_clean: float
    drawn: float
    clean_latents: float
    clean_noise: float


def shared_noise(sampling: Sampling, window: int, latent: tuple[int, int, int]) -> np.ndarray:
    """The noise that every window starts from (III-B7), as (1 or window, *latent)."""
    frames = window if sampling.noise == "window" else 1
    return np.random.default_rng(sampling.seed).standard_normal((frames, *latent), dtype=np.float32)


def ddim(schedule: NoiseSchedule, sampling: Sampling) -> list[tuple[int, Mix]]:
    """Each step's timestep and coefficients, for eta 0 and no clipping."""
    total, steps = len(schedule.alphas), sampling.steps
    if steps > total - schedule.offset:
        raise InputError(f"--steps is {steps}; this model takes {total - schedule.offset} at most.")
    stride = total // steps
    spacings: dict[str, np.ndarray] = {
        "leading": np.arange(steps)[::-1] * stride + schedule.offset,
        "trailing": np.round(total - np.arange(steps) * (total / steps)) - 1,
        "linspace": np.linspace(0, total - 1, steps).round()[::-1],
    }

    plan = []
    for t in spacings[schedule.spacing].astype(int).tolist():
        alpha, after = (
            schedule.alphas[t],
            schedule.alphas[t - stride] if t >= stride else schedule.final_alpha,
        )
        signal, sigma = math.sqrt(alpha), math.sqrt(1 - alpha)
        # Each as its terms in (latents, the network's output).
        if schedule.prediction == "epsilon":
            clean, epsilon = np.array([1 / signal, -sigma / signal]), np.array([0, 1])
        else:
            clean, epsilon = np.array([signal, -sigma]), np.array([sigma, signal])
        latents, noise = math.sqrt(after) * clean + math.sqrt(1 - after) * epsilon
        plan.append((t, Mix(sampling.guidance, latents, noise, 0, 0, clean[0], clean[1])))
    return plan
