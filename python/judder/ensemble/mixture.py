"""The trained default model: immutable, and able to predict without scikit-learn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judder._arrays import Float32Array, Float64Array, check_arrays
from judder.backend import DeviceArray, get_backend
from judder.features.band_features import get_feature_plan, views
from judder.scn.model import DeviceCache, check_window_shape


@dataclass(frozen=True, eq=False)
class Expert:
    """Networks with direct links, packed into matrices that each have their bias as the last row.

    With [links, z] = features · `projection`, the logits are
    links + sigmoid(z · `hidden`) · `output`.

    The expert accepts a window as in-distribution if u, the last entries of z, lies within the
    acceptance radius r of one of its prototypes p. `reach` has a column [-2p, ‖p‖² - r²] for each
    prototype, so the test is ‖u‖² + u · `reach` ≤ 0.
    """

    projection: Float32Array
    hidden: Float32Array
    output: Float32Array
    reach: Float32Array

    def __post_init__(self) -> None:
        expected = {name: (np.float32, np.shape(matrix)) for name, matrix in vars(self).items()}
        check_arrays(self, **expected)


@dataclass(frozen=True, eq=False)
class Mixture(DeviceCache):
    """A mixture of experts. The gate's largest logit selects one of `routes`.

    A route lists indices into `experts`. The first expert on it that accepts the window gives the
    probabilities, or else the last one does.
    """

    classes: NDArray[Any]
    shape: tuple[int, int]  # (channels, time)
    gate: Expert
    experts: tuple[Expert, ...]
    routes: tuple[tuple[int, ...], ...]

    def __post_init__(self) -> None:
        channel_count, length = self.shape
        probe = np.zeros((1, channel_count, get_feature_plan(length).features), np.float32)
        if (shape := self.predict_from_features(probe).shape[1:]) != np.shape(self.classes):
            raise ValueError(f"classes must have shape {shape}, not {np.shape(self.classes)}.")

    def probabilities(self, windows: DeviceArray, device: str = "cpu") -> Float64Array:
        """Map `windows`, (n, channels, time), to (n, classes). NaN raises ValueError."""
        check_window_shape(windows, self.shape)
        backend = get_backend(device)
        result = np.empty((len(windows), len(self.classes)))
        upload_size = 0 if device == "cpu" else self.shape[0] * self.shape[1]  # per window
        batch_size = max(1, backend.batch_size // max(len(self.gate.projection), upload_size))
        for start in range(0, len(windows), batch_size):
            features = views(backend.xp.asarray(windows[start : start + batch_size]))
            result[start : start + batch_size] = backend.to_host(
                self.predict_from_features(features, device)
            )
        return result

    def predict_from_features(self, features: DeviceArray, device: str = "cpu") -> DeviceArray:
        """Map band features, (n, channels, features), to probabilities, all on `device`."""
        if device not in self._device_cache:
            gate, *experts = (tuple(vars(expert).values()) for expert in (self.gate, *self.experts))
            self._device_cache[device] = get_backend(device).consultant(gate, experts, self.routes)
        count, channel_count, feature_count = features.shape
        return self._device_cache[device](features.reshape(count, channel_count * feature_count))
