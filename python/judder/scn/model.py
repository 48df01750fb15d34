"""Trained networks: immutable, and able to predict without scikit-learn."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judder import features
from judder._arrays import Float32Array, Float64Array, check_arrays
from judder.backend import DeviceArray, get_backend

MEMBER_NAMES = ("spectrum", "image", "hybrid")  # the paper's SCN-D, SCN-X and SCN-H


def check_window_shape(windows: DeviceArray, shape: tuple[int, int]) -> None:
    """Raise ValueError unless each of `windows` has `shape`, (channels, time)."""
    if windows.shape[1:] != shape:
        raise ValueError(f"windows must have (channels, time) = {shape}, not {windows.shape[1:]}.")


class DeviceCache:
    """Base class of a model dataclass that caches its arrays in each device's own layout."""

    @cached_property
    def _device_cache(self) -> dict[str, Any]:
        return {}

    def _get_field_values(self: Any) -> tuple[Any, ...]:
        return tuple(getattr(self, field.name) for field in fields(self))

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        """Pickle the fields without the cache."""
        return type(self), self._get_field_values()


@dataclass(frozen=True, eq=False)
class Network(DeviceCache):
    """A trained network: sigmoid(((x - centre)·gain) weightsᵀ + bias) output + intercept.

    Attributes
    ----------
    centre, gain : float64 ndarray of shape (features,)
        The input scaling, which maps the training rows to [-1, 1].
    weights : float32 ndarray of shape (nodes, features)
        Hidden weights.
    bias : float32 ndarray of shape (nodes,)
        Hidden biases.
    output : float64 ndarray of shape (nodes, outputs)
        Output weights, β.
    intercept : float64 ndarray of shape (outputs,)
        Output biases.
    """

    centre: Float64Array
    gain: Float64Array
    weights: Float32Array
    bias: Float32Array
    output: Float64Array
    intercept: Float64Array

    def __post_init__(self) -> None:
        feature_count, node_count = np.size(self.centre), np.size(self.bias)
        output_count = np.size(self.intercept)
        check_arrays(
            self,
            centre=(np.float64, (feature_count,)),
            gain=(np.float64, (feature_count,)),
            weights=(np.float32, (node_count, feature_count)),
            bias=(np.float32, (node_count,)),
            output=(np.float64, (node_count, output_count)),
            intercept=(np.float64, (output_count,)),
        )

    def compute_scores(self, rows: DeviceArray, device: str = "cpu") -> DeviceArray:
        """Map float `rows`, (n, features), to (n, outputs) on `device`. NaN raises ValueError."""
        if device not in self._device_cache:
            backend = get_backend(device)
            self._device_cache[device] = backend.predict, backend.prepare(*self._get_field_values())
        predict, packed_arrays = self._device_cache[device]
        return predict(rows, *packed_arrays)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The paper's trained classifier: one network on each member's features of a window.

    The networks' scores are averaged, or with `vote` each network votes for one class.
    """

    classes: NDArray[Any]
    shape: tuple[int, int]  # (channels, time)
    members: tuple[str, ...]
    networks: tuple[Network, ...]
    vote: bool

    def __post_init__(self) -> None:
        if not self.members or not set(self.members) <= set(MEMBER_NAMES):
            raise ValueError(f"members must be some of {MEMBER_NAMES}, not {self.members}.")
        shapes = [network.intercept.shape for network in self.networks]
        if shapes != (expected := [np.shape(self.classes)] * len(self.members)):
            raise ValueError(f"networks must have the output shapes {expected}, not {shapes}.")

    def probabilities(self, windows: DeviceArray, device: str = "cpu") -> Float64Array:
        """Return class probabilities, (n, classes), for `windows`, (n, channels, time)."""
        check_window_shape(windows, self.shape)
        result = np.empty((len(windows), len(self.classes)))
        backend = get_backend(device)
        batch_size = max(1, backend.batch_size // (self.shape[0] * self.shape[1]))
        for start in range(0, len(windows), batch_size):
            batch = slice(start, start + batch_size)
            inputs = compute_member_inputs(backend.xp.asarray(windows[batch]), self.members)
            scores = np.empty((len(inputs), *result[batch].shape))
            for index, (network, rows) in enumerate(zip(self.networks, inputs, strict=True)):
                scores[index] = backend.to_host(
                    network.compute_scores(rows.reshape(len(rows), -1), device)
                )
            result[batch] = normalise_scores(scores.mean(axis=0))
            if self.vote:  # the mean score has half a vote, which only breaks ties
                votes = np.eye(len(self.classes))[scores.argmax(axis=2)].sum(axis=0)
                result[batch] = (votes + result[batch] / 2) / (len(scores) + 0.5)
        return result


def compute_member_inputs(windows: DeviceArray, members: tuple[str, ...]) -> list[DeviceArray]:
    """Return each member's input, with the channels' spectra concatenated and images stacked."""
    count, _, length = windows.shape
    inputs: dict[str, DeviceArray] = {}
    if set(members) != {"image"}:
        inputs["spectrum"] = features.spectrum(windows).reshape(count, -1)
    if set(members) != {"spectrum"}:
        images = features.stft(windows, segment=min(64, length), hop=min(32, length))
        inputs["image"] = images.reshape(count, -1, images.shape[-1])
    if "hybrid" in members:
        inputs["hybrid"] = np.hstack([inputs["spectrum"], inputs["image"].reshape(count, -1)])
    return [inputs[member] for member in members]


def normalise_scores(scores: Float64Array) -> Float64Array:
    """Convert least-squares scores of one-hot targets to probabilities with the same ranking.

    Such scores already estimate probabilities, so a sharp softplus only removes negative values.
    """
    offset = np.minimum(scores.max(axis=1, keepdims=True), 0)  # prevents an all-zero row
    probabilities: Float64Array = np.logaddexp(0, 100 * (scores - offset))
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities
