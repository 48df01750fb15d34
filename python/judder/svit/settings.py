"""The hyperparameters of the Siamese Vision Transformer, and their validation."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
import torch

from judder._validation import check_integer
from judder.backend import get_backend
from judder.svit.images import IMAGES

PAPER_SETTINGS: dict[str, Any] = {
    "image": "spectrogram",
    "pairs": "random",
    "shots": 1,
    "learning_rate": 1e-3,
    "max_steps": 4000,
    "patience": None,
    "validation_fraction": 0.4,
}

_CHOICES = {
    "image": IMAGES,
    "loss": ("dkld", "cross_entropy"),
    "siamese": (True, False),
    "pairs": ("all", "random"),
}


@dataclass(kw_only=True, repr=False, eq=False)
class Settings:
    """The constructor parameters of `judder.SViTClassifier`, which documents them."""

    image: Literal["quantiles", "spectrogram"] = "quantiles"
    depth: int = 2
    mask: tuple[float, float] | None = (0.5, 0.9)
    loss: Literal["dkld", "cross_entropy"] = "dkld"
    siamese: bool = True
    pairs: Literal["all", "random"] = "all"
    shots: int | None = None
    learning_rate: float = 2e-3
    max_steps: int = 2000
    patience: int | None = 300
    validation_fraction: float = 0.2
    device: Literal["cpu", "cuda"] = "cpu"
    verbose: bool = False
    random_state: int | np.random.RandomState | None = None

    def check_settings(self) -> None:
        """Raise ValueError if a parameter is invalid, or DeviceError if `device` is unavailable."""
        get_backend(self.device)  # raises an error that names what is missing
        for name in "depth", "shots", "max_steps", "patience":
            if getattr(self, name) is not None or name not in ("shots", "patience"):
                check_integer(name, getattr(self, name))
        mask: Any = (0, 0) if self.mask is None else self.mask
        is_range = np.shape(mask) == (2,) and all(map(_is_fraction, mask)) and mask[0] <= mask[1]
        is_rate = _is_fraction(self.learning_rate) and self.learning_rate > 0
        has_device = self.device == "cpu" or torch.cuda.is_available()
        rules = {name: (getattr(self, name) in c, f"one of {c}") for name, c in _CHOICES.items()}
        rules |= {
            "mask": (is_range, "None or (low, high) with 0 <= low <= high < 1"),
            "learning_rate": (is_rate, "in (0, 1)"),
            "validation_fraction": (_is_fraction(self.validation_fraction), "in [0, 1)"),
            "device": (has_device, "'cpu' when torch finds no CUDA GPU"),
        }
        for name, (is_valid, expected) in rules.items():
            if not is_valid:
                raise ValueError(f"{name} must be {expected}, not {getattr(self, name)!r}.")


def _is_fraction(value: Any) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < 1
