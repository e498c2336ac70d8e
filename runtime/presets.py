"""Presets: named settings that trade fidelity for speed."""

from dataclasses import replace

from ..bundle.folder import Bundle
from ..errors import InputError
from .sampler import NoiseMode, Sampling, ddim

_BUILT_IN = {
    "exact": Sampling(),
    "fast": Sampling(steps=8),
    "realtime": Sampling(steps=4, first_window=4),
}


def preset_names(bundle: Bundle) -> list[str]:
    """The presets that this bundle can run, `exact` first."""
    return list(_BUILT_IN)


def choose_sampling(
    bundle: Bundle,
    preset: str = "exact",
    *,
    steps: int | None = None,
    seed: int = 0,
    guidance: float = 1.0,
    noise: NoiseMode = "frame",
) -> Sampling:
    """A preset's settings for this bundle. `steps` replaces the preset's own count."""
    if preset not in preset_names(bundle):
        raise InputError(
            f"{bundle.folder} has no preset {preset!r}; give one of: {', '.join(preset_names(bundle))}."
        )
    chosen = _BUILT_IN[preset]
    sampling = replace(
        chosen, steps=chosen.steps if steps is None else steps, seed=seed, guidance=guidance, noise=noise
    )
    check_sampling(bundle, sampling)
    return sampling


def check_sampling(bundle: Bundle, sampling: Sampling) -> None:
    """Refuse what this bundle cannot run, before an engine is opened."""
    ddim(bundle.manifest.schedule, sampling)
