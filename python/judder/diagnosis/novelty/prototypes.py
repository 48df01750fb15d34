"""The prototypes of each class, with which a model detects a signal that belongs to none.

A prototype is the mean profile of one operating condition: clean, noisy or clipped. The mean of n
windows may differ from it by a variance of `tolerance + scatter / n`. Pure noise has prototypes
too, of no class, since it can lie within the tolerance of a machine whose spectrum is flat.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judder._arrays import Float32Array, Float64Array, IndexArray, check_arrays
from judder.diagnosis.novelty.profiles import (
    IMPULSIVENESS,
    SPECTRUM,
    compute_profiles,
    get_feature_groups,
    get_profile_matrix,
)
from judder.diagnosis.novelty.tolerance import Conditions, estimate_drift, limit_drift
from judder.diagnosis.novelty.tuning import TUNING
from judder.diagnosis.sampling import select_even_indices

NOISE = -1  # the class index of a noise prototype, which only rejects classes


class Prototypes(NamedTuple):
    """What `cpu.judge` compares a signal with. The fields are as in `Novelty`."""

    axes: Float32Array
    centres: Float32Array
    tolerance: Float32Array
    scatter: Float32Array
    widths: Float32Array
    class_indices: IndexArray

    def select_channels(self, channels: NDArray[np.bool_], classes: IndexArray) -> "Prototypes":
        """Return the prototypes of `classes`, merged into class 0, with only these `channels`."""
        axes, *by_channel, widths, class_indices = self
        rows = np.isin(class_indices, classes)
        centres, tolerance, scatter = (column[rows][:, channels].copy("C") for column in by_channel)
        merged_indices = np.zeros_like(class_indices[rows])
        return Prototypes(axes[channels], centres, tolerance, scatter, widths[rows], merged_indices)


@dataclass(frozen=True, eq=False)
class Novelty:
    """All the prototypes of a model, and the map from band features to their space."""

    feature_groups: IndexArray  # from `get_feature_groups`
    axes: Float32Array  # (channels, summaries, size): from summaries to decorrelated profiles
    centres: Float32Array  # (prototypes, channels, size) on those axes, like the next two
    tolerance: Float32Array  # dB²: the variance that averaging does not reduce
    scatter: Float32Array  # dB²: the variance between windows
    class_indices: IndexArray  # the class of each prototype, or NOISE
    is_clipped: NDArray[np.bool_]  # whether it applies only to clipped signals
    widths: Float32Array | None = None  # see `_compute_widths`; None, in format 1, means ones

    def __post_init__(self) -> None:
        count, channel_count, size = self.centres.shape
        widths = np.ones(count, np.float32) if self.widths is None else self.widths
        object.__setattr__(self, "widths", widths)
        profiles = np.float32, (count, channel_count, size)
        axes = np.float32, (channel_count, len(self.feature_groups), size)
        check_arrays(self, axes=axes, centres=profiles, tolerance=profiles, scatter=profiles)
        check_arrays(self, class_indices=(np.int64, (count,)), is_clipped=(np.bool_, (count,)))
        check_arrays(self, widths=(np.float32, (count,)))
        if not (self.tolerance.min() > 0 and self.scatter.min() >= 0 and widths.min() > 0):
            raise ValueError("A prototype's tolerance, scatter and width must be positive.")

    def select_prototypes(self, is_clipped: bool) -> Prototypes:
        """Return those that apply to a signal that is clipped, or to one that is not."""
        columns = self.centres, self.tolerance, self.scatter, self.widths, self.class_indices
        rows = ~self.is_clipped | is_clipped
        return Prototypes(self.axes, *(np.asarray(column)[rows] for column in columns))


def fit_novelty(
    windows: Float32Array, classes: IndexArray, sources: IndexArray, blocks: IndexArray
) -> Novelty:
    """Fit prototypes to (n, channels, time), given each window's class, recording and block."""
    raw_points, noises = compute_profiles(windows), _make_noises(windows.shape[1:])
    is_long = (np.bincount(sources)[sources] >= TUNING.min_recording_windows)[:, None, None]
    residuals = np.where(is_long, *(_subtract_means(raw_points, by) for by in (sources, classes)))
    basis = _compute_basis(residuals)
    points = _transform_profiles(raw_points, basis)
    noise_points = np.array([_transform_profiles(compute_profiles(x), basis) for x in noises])
    white_points = noise_points[0]
    min_scatter = TUNING.min_scatter * white_points.var(axis=0)
    pooled_scatter = np.maximum(_transform_profiles(residuals, basis).var(axis=0), min_scatter)

    is_detector = classes.max() == 0  # a raised noise floor is then a symptom: no augmentation
    condition_rows = [
        rows[cluster]
        for rows in (np.flatnonzero(classes == k) for k in range(classes.max() + 1))
        for cluster in _cluster_conditions(points[rows], blocks[rows], pooled_scatter)
    ]
    moments = []
    for rows in condition_rows:
        augmented = () if is_detector else _augment_profiles(windows, rows, noises[:2], basis)
        moments.append(_compute_moments([points[rows][None], *augmented], pooled_scatter))
    # Each is (conditions, variants, channels, size), and variant 0 is the clean one.
    centres, scatter, errors = np.stack(moments, axis=1)
    class_indices = np.array([classes[rows[0]] for rows in condition_rows])
    recording_indices = np.array([np.bincount(sources[rows]).argmax() for rows in condition_rows])
    conditions = Conditions(centres[:, 0], errors[:, 0], class_indices, recording_indices)

    max_drift = _compute_max_drift(conditions.means, white_points.mean(axis=0))
    drift = limit_drift(conditions, np.minimum(estimate_drift(conditions), max_drift))
    # Noise and clipping make all profiles more alike, so the drift contracts with their variance.
    variance = centres[..., :-1].var(axis=0).mean(axis=(1, 2)) + 1e-12
    contraction = np.clip(variance / variance[0], TUNING.min_contraction**2, 1)
    between_blocks = [_estimate_block_variance(points[i], blocks[i]) for i in condition_rows]
    tolerance = (
        TUNING.scatter_margin * errors + TUNING.block_margin * np.array(between_blocks)[:, None]
    )
    tolerance[..., :-1] += drift[:, None] * contraction[:, None, None]

    noise_moments = _compute_moments([noise_points], pooled_scatter)
    noise_centres, noise_scatter, noise_errors = _select_distinct_noises(noise_moments, conditions)
    noise_tolerance = TUNING.scatter_margin * noise_errors
    noise_tolerance[..., :-1] += drift.min(axis=0)

    tolerances = np.vstack([*tolerance, noise_tolerance], dtype=np.float32)
    level_drift_db = TUNING.detector_level_drift_db if is_detector else TUNING.level_drift_db
    tolerances[..., -1] += level_drift_db**2
    scatters = TUNING.scatter_margin * np.vstack([*scatter, noise_scatter], dtype=np.float32)
    scatters[..., -1] *= TUNING.level_scatter_margin
    condition, variant = np.indices(centres.shape[:2]).reshape(2, -1)
    return Novelty(
        feature_groups=get_feature_groups(windows.shape[-1]),
        axes=(get_profile_matrix() @ basis).astype(np.float32),
        centres=np.vstack([*centres, noise_centres], dtype=np.float32),
        tolerance=tolerances,
        scatter=scatters,
        class_indices=np.append(class_indices[condition], np.full(len(noise_centres), NOISE)),
        is_clipped=np.append(variant > 2 * len(TUNING.snrs_db), np.zeros(len(noise_centres), bool)),
        widths=_compute_widths(tolerances + scatters),
    )


def _compute_max_drift(means: Float64Array, white_mean: Float64Array) -> Float64Array:
    """Return (n, channels, size - 1): a bound in dB² on the drift of impulsiveness, else inf."""
    power = np.square(means - white_mean)[..., IMPULSIVENESS].mean(axis=-1, keepdims=True)
    bound_db = TUNING.impulse_drift_db + TUNING.impulse_drift_fraction * np.sqrt(power)
    max_drift = np.full_like(means, np.inf)
    max_drift[..., IMPULSIVENESS] = bound_db**2
    return max_drift[..., :-1]


def _select_distinct_noises(moments: Float64Array, conditions: Conditions) -> Float64Array:
    """Drop from `moments` each noise that a trained condition matches, as it would reject it."""
    centres, scatter, errors = moments[:, :, None]
    sampling_variance = TUNING.scatter_margin * (errors + conditions.errors)
    excess = (centres - conditions.means) ** 2 - sampling_variance
    squares = excess / (scatter + sampling_variance)
    nearest = squares[..., :-1].mean(axis=-1).max(axis=-1).min(axis=-1)
    return moments[:, nearest > TUNING.min_noise_distance**2]


def _compute_widths(variances: Float32Array) -> Float32Array:
    """Return the factor on each prototype's distance from one window, to compare prototypes.

    Distances are in standard deviations, so without it the widest prototype is the nearest to
    everything. It is the square root of the geometric mean deviation, relative to the median one.
    """
    widths = np.exp(np.log(variances[..., :-1]).mean(axis=(1, 2)) / 4)
    return np.asarray(widths / np.median(widths))


def _compute_basis(residuals: Float64Array) -> Float64Array:
    """Return a transform, (channels, size, size), that nearly decorrelates `residuals`.

    Impulsiveness is regressed out of the spectrum, and each is rotated to its principal axes.
    Impulsiveness and the level thus keep their own columns, which have their own tolerances.
    """
    window_count, channel_count, size = residuals.shape
    rows = residuals.swapaxes(0, 1)
    # The ridge bounds the regression where there are few windows.
    covariance = rows.mT @ rows / window_count + TUNING.default_drift_db**2 * np.eye(size)
    basis = np.tile(np.eye(size), (channel_count, 1, 1))
    basis[:, IMPULSIVENESS, SPECTRUM] = -np.linalg.solve(
        covariance[:, IMPULSIVENESS, IMPULSIVENESS], covariance[:, IMPULSIVENESS, SPECTRUM]
    )
    for part in SPECTRUM, IMPULSIVENESS:
        columns = basis[..., part]
        basis[..., part] = columns @ np.linalg.eigh(columns.mT @ covariance @ columns)[1]
    return basis


def _transform_profiles(points: Float64Array, basis: Float64Array) -> Float64Array:
    return np.asarray((points.swapaxes(0, 1) @ basis).swapaxes(0, 1))


def _compute_moments(stacks: list[Float64Array], pooled_scatter: Float64Array) -> Float64Array:
    """Return the mean, the variance and the mean's variance of each variant, on a first axis of 3.

    A stack is (variants, windows, channels, size). Its variance is shrunk to `pooled_scatter`.
    """
    moments, prior_count = [], TUNING.prior_window_count
    for stack in stacks:
        count = stack.shape[1]
        sum_of_squares = count * stack.var(axis=1) + prior_count * pooled_scatter
        variance = sum_of_squares / (count + prior_count - 1)
        moments.append([stack.mean(axis=1), variance, variance / count])
    return np.concatenate(moments, axis=1)


def _compute_means(points: Float64Array, keys: IndexArray) -> tuple[Float64Array, Float64Array]:
    """Return the mean of the points with each key, in key order, and their count as (n, 1, 1)."""
    _, counts = np.unique(keys, return_counts=True)
    sums = np.add.reduceat(points[np.argsort(keys, kind="stable")], np.cumsum(counts) - counts)
    return sums / counts[:, None, None], counts[:, None, None].astype(np.float64)


def _subtract_means(points: Float64Array, keys: IndexArray) -> Float64Array:
    means, _ = _compute_means(points, keys)
    return np.asarray(points - means[np.unique(keys, return_inverse=True)[1]])


def _estimate_block_variance(points: Float64Array, blocks: IndexArray) -> Float64Array:
    """Return the variance between blocks that sampling error does not explain."""
    means, counts = _compute_means(points, blocks)
    total = means.var(axis=0, ddof=len(means) > 1)
    return np.asarray(np.maximum(total - points.var(axis=0) * np.mean(1 / counts), 0))


def _cluster_conditions(
    points: Float64Array, blocks: IndexArray, scatter: Float64Array
) -> list[IndexArray]:
    """Return the rows of each condition of one class, by farthest-point clustering of blocks."""
    means, counts = _compute_means(points, blocks)

    def compute_distances(seed: int) -> Float64Array:
        """Return dB RMS, minus the sampling variance and down-weighted where that is large."""
        differences, errors = means - means[seed], (1 / counts + 1 / counts[seed]) * scatter
        squares = (differences**2 - errors) / (1 + errors / TUNING.default_drift_db**2)
        shape = np.sqrt(squares[..., :-1].mean(axis=-1).max(axis=-1).clip(0))
        level = TUNING.cluster_level_weight * np.abs(differences[..., -1]).max(axis=1)
        return np.asarray(np.hypot(shape, level))

    max_count = min(TUNING.max_condition_count, len(points) // TUNING.windows_per_condition)
    radius = TUNING.cluster_radius * TUNING.default_drift_db
    distances = [compute_distances(0)]
    while len(distances) < max_count and (nearest := np.min(distances, axis=0)).max() > radius:
        distances.append(compute_distances(int(nearest.argmax())))
    clusters = np.argmin(distances, axis=0)[np.unique(blocks, return_inverse=True)[1]]
    return [np.flatnonzero(clusters == cluster) for cluster in np.unique(clusters)]


def _make_noises(shape: tuple[int, ...]) -> Float32Array:
    """Return noise of unit power, as (slopes, windows, channels, time)."""
    white = np.random.default_rng(0).standard_normal((TUNING.augmented_window_count, *shape))
    bins = np.fft.rfft(white)
    frequencies = np.arange(1, bins.shape[-1] + 1)
    spectra = (bins / frequencies ** (slope / 2) for slope in TUNING.noise_slopes)
    noises = (np.fft.irfft(spectrum, shape[-1]) for spectrum in spectra)
    return np.array([noise / noise.std() for noise in noises], np.float32)


def _augment_profiles(
    windows: Float32Array, rows: IndexArray, noises: Float32Array, basis: Float64Array
) -> Iterator[Float64Array]:
    """Yield the profiles of a sample of `rows`, as (variants, windows, channels, size).

    The variants are each of `noises` at each SNR, and then each clipping limit.
    """
    sample = windows[rows[select_even_indices(len(rows), TUNING.augmented_window_count)]]
    rms = np.sqrt(np.square(sample).mean(axis=(0, 2)))[:, None]

    def measure_copies(copies: Float32Array) -> Float64Array:
        points = _transform_profiles(compute_profiles(copies.reshape(-1, *sample.shape[1:])), basis)
        return points.reshape(len(copies), len(sample), *points.shape[1:])

    gains = np.multiply.outer(10 ** np.divide(TUNING.snrs_db, -20), rms, dtype=np.float32)[:, None]
    for noise in noises[:, : len(sample)]:
        copies = noise * gains
        yield measure_copies(np.add(copies, sample, out=copies))
    limits = np.multiply.outer(TUNING.clipping_limits, rms, dtype=np.float32)[:, None]
    copies = np.minimum(sample, limits)
    yield measure_copies(np.maximum(copies, -limits, out=copies))
