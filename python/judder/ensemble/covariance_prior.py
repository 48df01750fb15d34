"""The members' two feature sets, each with a prior covariance of its change after training.

The discriminant adds the prior to the measured within-class covariance, which lowers the weight of
features that change with the speed, the load or the sensor.
"""

from typing import NamedTuple

import numpy as np

from judder._arrays import Float32Array
from judder.ensemble.config import CONFIG
from judder.ensemble.training_set import TrainingSet
from judder.features.band_features import get_feature_plan


class FeatureSet(NamedTuple):
    """A linear function of one channel's band features, and its prior covariance."""

    rows: Float32Array  # (n, columns)
    basis: Float32Array | None  # rows = band features · basis; None is the identity
    prior_covariance: Float32Array  # (columns, columns)


def make_shape_features(data: TrainingSet, channel: int, window_length: int) -> FeatureSet:
    """Return the features that are robust to a new speed, load or gain.

    They are the bands that widen with frequency, and the impulsiveness of each STFT bin: the slope
    of a line fitted through its quantiles.
    """
    plan = get_feature_plan(window_length)
    starts, stops = plan.bands[plan.bands[:, 2] == 1, :2].T  # the widening bands have exponent 1
    band_count, bin_count = len(starts), plan.segment // 2 + 1
    ramp = np.linspace(-1, 1, len(plan.ranks))[:, None]
    basis = np.zeros((plan.features, band_count + bin_count), np.float32)
    basis[:band_count, :band_count] = np.eye(band_count)
    slope_basis = basis[len(plan.bands) :, band_count:]
    slope_basis[:] = np.kron(ramp / np.linalg.norm(ramp), np.eye(bin_count))
    features = data.features[:, channel]
    rows = np.hstack([features[:, :band_count], features[:, len(plan.bands) :] @ slope_basis])

    widths, centres = (stops - starts) / (stops - starts).mean(), (stops + starts) / window_length
    spectra = np.pad(data.compute_means(rows[:, :band_count], data.labels), [(0,), (1,)], "edge")
    squared_peaks = np.max((np.diff(spectra, 2) / 2) ** 2, axis=0)
    band_variances = CONFIG.line_variance / widths + CONFIG.peak_variance_fraction * squared_peaks
    covariance = np.diag(np.r_[band_variances, np.full(bin_count, CONFIG.impulsiveness_variance)])
    gain_correlation = np.exp(-abs(centres - centres[:, None]) / CONFIG.gain_correlation_length)
    covariance[:band_count, :band_count] += CONFIG.gain_variance * gain_correlation
    return FeatureSet(rows, basis, covariance.astype(np.float32))


def make_detail_features(data: TrainingSet, channel: int, window_length: int) -> FeatureSet:
    """Return all band features, including the signal level, with a weak isotropic prior."""
    rows = data.features[:, channel]
    residuals = data.compute_means(rows, data.labels)[data.labels]
    residuals -= rows
    within_variance = np.vecdot(residuals, residuals).mean() / rows.shape[1]
    prior_variance = CONFIG.min_detail_variance + CONFIG.detail_variance_fraction * within_variance
    return FeatureSet(rows, None, np.eye(rows.shape[1], dtype=np.float32) * prior_variance)


FEATURE_SETS = {"shape": make_shape_features, "detail": make_detail_features}
