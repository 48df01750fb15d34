"""How far a profile may drift from its prototype, estimated from the training set.

Variances are in dB², on the axes of the novelty model. Two estimates set the tolerance:

- leaving out a condition shows how far a class moves along each axis with load or speed;
- leaving out a class shows how near an unseen class is likely to be, which bounds the first.
"""

from typing import NamedTuple

import numpy as np

from judder._arrays import Float64Array, IndexArray
from judder.diagnosis.novelty.tuning import TUNING


class Conditions(NamedTuple):
    """A row for each operating condition of each class."""

    means: Float64Array  # (n, channels, size)
    errors: Float64Array  # (n, channels, size): the sampling variance of `means`
    class_indices: IndexArray
    recording_indices: IndexArray  # the recording that has most of the condition's windows

    def compute_squared_differences(self, index: int) -> Float64Array:
        """Return (n, channels, size - 1): from row `index`, minus the sampling variance."""
        squares = (self.means - self.means[index]) ** 2 - self.errors - self.errors[index]
        return np.asarray(squares[..., :-1])


def estimate_drift(conditions: Conditions) -> Float64Array:
    """Return the variance to allow for a new load or speed, as (channels, size - 1).

    Each condition is compared with the nearest one in another recording of its class. With no
    such pair, the result is the default.
    """
    _, _, classes, recordings = conditions
    _, channel_count, size = conditions.means.shape
    channel_margin = TUNING.channel_factors[:channel_count][-1] ** 2
    default = channel_margin * TUNING.default_drift_db**2
    total, pair_count = np.zeros((channel_count, size - 1)), 0
    for index in range(len(classes)):
        neighbours = (classes == classes[index]) & (recordings != recordings[index])
        if neighbours.any():
            squares = conditions.compute_squared_differences(index)[neighbours]
            total += squares[squares.mean(axis=(1, 2)).argmin()]
            pair_count += 1
    # A few pairs estimate one axis poorly, so each is averaged with the median axis.
    total = total.clip(0)
    median = np.median(total, axis=1, keepdims=True)
    total = channel_margin * TUNING.drift_margin * (total + median) / 2
    is_detector = classes.max() == 0
    weight = TUNING.detector_prior_pair_count if is_detector else TUNING.prior_pair_count
    maximum = TUNING.max_detector_drift_db**2 if is_detector else default
    return np.asarray(np.minimum((total + weight * default) / (pair_count + weight), maximum))


def limit_drift(conditions: Conditions, drift: Float64Array) -> Float64Array:
    """Scale `drift`, (n, channels, size - 1), so that a left-out class is well outside it."""
    classes, gaps = conditions.class_indices, []
    for index in range(len(classes)):
        squares = conditions.compute_squared_differences(index) / drift
        distances = np.sqrt(squares.mean(axis=-1).max(axis=-1).clip(0))
        is_other_class = classes != classes[index]
        gaps.append(distances.min(where=is_other_class, initial=1 / TUNING.gap_fraction))
    scale = TUNING.gap_fraction * np.quantile(gaps, TUNING.gap_quantile)
    return np.asarray(np.maximum(scale**2 * drift, TUNING.min_drift_db**2))
