"""Linear discriminants: the axes that a member's networks read, and its direct links."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import scipy.fft
import scipy.linalg
from numpy.typing import NDArray

from judder._arrays import Float32Array, Float64Array
from judder.backend import cpu
from judder.ensemble.config import CONFIG
from judder.ensemble.covariance_prior import FeatureSet
from judder.ensemble.training_set import TrainingSet


class Projection(NamedTuple):
    """An affine map of the band features, and its cross-validated result on the training set."""

    matrix: Float64Array  # (channels · features + 1, outputs), with the bias as the last row
    held_out: Float64Array  # (n, outputs): each row projected by a fit on the other folds

    def project_features(self, features: Float32Array) -> Float64Array:
        """Map `features`, (n, channels, features), to (n, outputs)."""
        flat, weights = features.reshape(len(features), -1), self.matrix[:-1].astype(np.float32)
        return np.asarray(flat @ weights + self.matrix[-1])

    def compose_with(self, weights: Float64Array, bias: Float64Array | float = 0.0) -> "Projection":
        """Return this projection followed by x · `weights` + `bias`."""
        matrix = self.matrix @ weights
        matrix[-1] += bias
        return Projection(matrix, self.held_out @ weights + bias)


def fit_axes(feature_sets: Iterable[FeatureSet], data: TrainingSet) -> Projection:
    """Return axes that separate the clusters, scaled to unit variance within a cluster.

    That variance includes the prior covariance. `feature_sets` has one entry per channel. Channels
    are treated as independent, which keeps the cost linear in their number.
    """
    cluster_weights = np.bincount(data.clusters, data.weights)
    count = len(cluster_weights)
    matrices, bias = [], np.zeros(count)
    scores, within = np.zeros((len(data.clusters), count)), np.zeros((count, count))
    for rows, basis, prior_covariance in feature_sets:
        origin, weights, held_out_scores = _fit_discriminant(rows, prior_covariance, data)
        matrices.append(weights if basis is None else basis @ weights)
        bias -= origin @ weights
        scores += held_out_scores
        within += weights.T @ prior_covariance @ weights

    means = data.compute_means(scores, data.clusters)
    within += _compute_covariance(scores - means[data.clusters], data.weights)
    within += (1e-4 * within.diagonal().mean() + 1e-12) * np.eye(count)  # otherwise singular
    between = _compute_covariance(means - np.average(means, 0, cluster_weights), cluster_weights)
    axis_count = min(data.labels.max() + CONFIG.extra_axis_count, count - 1)
    axes = scipy.linalg.eigh(between, within)[1][:, -axis_count:]
    # A network scales each input to [-1, 1]. Rotating the axes equalises their ranges, so that
    # this scaling preserves relative distances.
    axes = scipy.fft.dct(axes, type=4, norm="ortho")
    return Projection(np.vstack([*matrices, bias]), scores).compose_with(axes)


def fit_direct_links(axes: Projection, points: Float64Array, data: TrainingSet) -> Projection:
    """Return the map to log likelihoods, up to a shared term, of Gaussian classes.

    The classes share one covariance, and are fitted to `points`, the training rows on `axes`.
    """
    class_means = data.compute_means(points, data.labels)
    offsets = data.compute_means(points, data.clusters)[data.clusters] - class_means[data.labels]
    covariance = _compute_covariance(offsets, data.weights)
    weights = np.linalg.solve(covariance + np.eye(len(covariance)), class_means.T)
    return axes.compose_with(weights, -(class_means.T * weights).sum(axis=0) / 2)


def _compute_covariance(centred_rows: Float64Array, weights: NDArray[Any]) -> Float64Array:
    scaled = centred_rows * np.sqrt(weights / weights.sum(dtype=np.float64))[:, None]
    return np.asarray(scaled.T @ scaled)


def _fit_discriminant(
    rows: Float32Array, prior_covariance: Float32Array, data: TrainingSet
) -> tuple[Float32Array, Float32Array, Float32Array]:
    """Return an origin, the weights Σ⁻¹μ of each cluster mean μ about it, and held-out scores.

    Each fold is scored by a fit on the other folds, obtained by subtracting its statistics from the
    totals. The returned weights are the mean of those fits: a fit on all rows would differ in scale
    from the held-out scores that the networks train on, especially with few rows.
    """
    means = data.compute_means(rows, data.clusters)
    cluster_weights = np.bincount(data.clusters, data.weights)
    origin = np.average(means, 0, np.bincount(data.clusters)).astype(np.float32)
    folds, total_scatter = [], np.zeros_like(prior_covariance)
    for fold in np.unique(data.folds):
        indices = np.flatnonzero(data.folds == fold)
        clusters, row_weights = data.clusters[indices], data.weights[indices]
        residuals, row_factors = rows[indices], np.sqrt(row_weights[:, None])
        residuals -= means[clusters]
        # A cluster's residuals sum to zero, so removing the fold shifts its mean away from the
        # fold's residuals. A cluster with no remaining row keeps its mean.
        removed_weights = np.bincount(clusters, row_weights, len(means))
        kept_weights = np.maximum(cluster_weights - removed_weights, 0)
        shifts = cpu.means(residuals, clusters, row_weights, len(means))
        shifts *= (-removed_weights / np.where(kept_weights, kept_weights, np.inf))[:, None]
        residuals *= row_factors
        total_scatter += (scatter := residuals.T @ residuals)
        kept_weights = kept_weights.astype(np.float32)
        folds.append((indices, row_factors, residuals, scatter, shifts, kept_weights))

    means -= origin
    fold_weights, scores = [], np.empty((len(rows), len(means)), np.float32)
    for indices, row_factors, residuals, scatter, shifts, kept_weights in folds:
        total_weight = max(kept_weights.sum(), 1)
        np.subtract(total_scatter, scatter, out=scatter)  # becomes total_weight · Σ, in place
        scatter -= shifts.T * kept_weights @ shifts
        scatter += total_weight * prior_covariance
        factor = scipy.linalg.cho_factor(scatter.T, True, overwrite_a=True, check_finite=False)
        scaled_means = total_weight * (means + shifts).T
        weights = scipy.linalg.cho_solve(factor, scaled_means, check_finite=False)
        mean_scores = (means @ weights)[data.clusters[indices]]
        scores[indices] = residuals @ weights / row_factors + mean_scores
        fold_weights.append(weights)
    return origin, np.mean(fold_weights, axis=0), scores
