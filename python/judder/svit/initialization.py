"""The projection that initialises the network as a nearest-class-mean classifier of spectra."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from judder._arrays import Float32Array, Float64Array, IndexArray
from judder.svit.images import QUANTILE_COUNT
from judder.svit.model import WIDTH, compute_class_means

AXIS_COUNT = WIDTH - 3  # Network.initialize_as_nearest_mean reserves three directions
# The upper quantiles hold the impacts, which are the most robust to noise and to speed changes.
POOLING_LOG_WEIGHTS = np.linspace(-1.5, 1.5, QUANTILE_COUNT, dtype=np.float32)
# The prior variance of a bin's log magnitude: a constant, plus a fraction of a peak's squared
# height over its neighbours, because spectral peaks move with the speed.
MIN_PRIOR_VARIANCE, PEAK_VARIANCE_FRACTION = 0.1, 0.7
# The within-class scatter determines the axes that the class means leave undetermined.
WITHIN_CLASS_WEIGHT = 0.1
MIN_CHANNEL_WEIGHT = 0.3  # an uninformative channel may separate a class that is added later
# Below this accuracy on clean windows, the discriminants are rejected: the classes differ in
# detail that noise masks, or have several clusters each.
MIN_ACCURACY = 0.97
# The discriminants need little training: 100 full-rate steps can cost 5 points at another load.
WARMUP_STEPS = 300


class LabeledPatches(NamedTuple):
    patches: Float32Array  # (n, patches, values)
    labels: IndexArray  # (n,)


def concatenate_sets(*sets: LabeledPatches) -> LabeledPatches:
    return LabeledPatches(*map(np.concatenate, zip(*sets, strict=True)))


class Initialization(NamedTuple):
    axes: Float32Array  # (axes, values)
    pooling_log_weights: Float32Array  # (patches,)
    warmup_steps: int  # the learning rate rises linearly over these

    def project_patches(self, patches: Float32Array) -> Float32Array:
        return _pool_patches(patches, self.pooling_log_weights) @ self.axes.T


def fit_initialization(
    training_sets: Sequence[LabeledPatches], validation_set: LabeledPatches, channel_count: int
) -> Initialization:
    """Fit the axes to unstandardised `training_sets`: the clean set, then one per SNR range.

    The axes are regularised linear discriminants if those reach MIN_ACCURACY on the clean training
    and validation windows. Otherwise they are principal components, which discard the least.
    """
    spectra = [(_pool_patches(patches, POOLING_LOG_WEIGHTS), y) for patches, y in training_sets]
    axes, clean_set = _fit_discriminants(spectra, channel_count), training_sets[0]
    discriminants = Initialization(axes, POOLING_LOG_WEIGHTS, WARMUP_STEPS)
    patches, labels = concatenate_sets(clean_set, validation_set)
    points = discriminants.project_patches(patches)
    points -= points.mean(axis=0)
    means = compute_class_means(points[: len(clean_set.labels)], clean_set.labels)
    nearest_classes = ((means**2).sum(axis=1) - 2 * points @ means.T).argmin(axis=1)
    if np.mean(nearest_classes == labels) >= MIN_ACCURACY:
        return discriminants
    mean_spectra = clean_set.patches.mean(axis=1)
    axes = _compute_principal_axes(mean_spectra - mean_spectra.mean(axis=0))
    return Initialization(axes, np.zeros_like(POOLING_LOG_WEIGHTS), warmup_steps=1)


def _fit_discriminants(
    spectra: Sequence[tuple[Float32Array, IndexArray]], channel_count: int
) -> Float32Array:
    """Return Fisher's axes between the class means of all sets, whitening each channel alone."""

    def split_channels(rows: Float32Array) -> Float64Array:
        return rows.reshape(len(rows), channel_count, -1).swapaxes(0, 1).astype(np.float64)

    def join_channels(channels: Float64Array) -> Float32Array:
        return np.hstack([*channels], dtype=np.float32)

    means = [compute_class_means(rows, labels) for rows, labels in spectra]
    residuals = [rows - mean[labels] for (rows, labels), mean in zip(spectra, means, strict=True)]
    covariance = np.mean([r.mT @ r / r.shape[1] for r in map(split_channels, residuals)], 0)
    peak_heights = np.diff(np.pad(split_channels(means[0]), [(0,), (0,), (1,)], "edge"), 2) / 2
    max_squared_heights = (peak_heights**2).max(axis=1, keepdims=True)
    prior = MIN_PRIOR_VARIANCE + PEAK_VARIANCE_FRACTION * max_squared_heights
    whitening = np.linalg.inv(np.linalg.cholesky(covariance + prior * np.eye(prior.shape[2])))

    whitened = (split_channels(clean) @ whitening.mT for clean in (means[0], residuals[0]))
    whitening *= _compute_channel_weights(np.bincount(spectra[0][1]), *whitened)[:, None, None]

    between, within = np.vstack(means), residuals[0]
    within_weight = (WITHIN_CLASS_WEIGHT * len(between) / len(within)) ** 0.5
    rows = np.vstack([between - between.mean(axis=0), within_weight * within])
    axes = _compute_principal_axes(join_channels(split_channels(rows) @ whitening.mT))
    return join_channels(split_channels(axes) @ whitening)


def _compute_channel_weights(
    class_sizes: IndexArray, means: Float64Array, residuals: Float64Array
) -> Float64Array:
    """Weight each channel by the fraction of its between-class variance that is not by chance."""
    within = (residuals**2).sum(axis=(1, 2)) / max(class_sizes.sum() - len(class_sizes), 1)
    between = np.maximum(means.var(axis=1, ddof=1).sum(axis=1), np.finfo(np.float32).tiny)
    chance_fraction = within * np.mean(1 / class_sizes) / between
    weights: Float64Array = np.maximum(1 - chance_fraction, MIN_CHANNEL_WEIGHT**2) ** 0.5
    return weights


def _compute_principal_axes(centred_rows: Float32Array) -> Float32Array:
    return np.linalg.svd(centred_rows, full_matrices=False).Vh[:AXIS_COUNT]


def _pool_patches(patches: Float32Array, log_weights: Float32Array) -> Float32Array:
    weights = np.exp(log_weights)
    pooled: Float32Array = weights / weights.sum() @ patches
    return pooled
