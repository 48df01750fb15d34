"""The default model's training set: labelled band features, with clusters and validation folds."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from judder._arrays import Float32Array, IndexArray
from judder.backend import cpu
from judder.ensemble.config import CONFIG


class TrainingSet(NamedTuple):
    """Band features and their annotations, with one row per window."""

    features: Float32Array  # (n, channels, features)
    labels: IndexArray  # class indices, each of which occurs
    clusters: IndexArray  # clusters within the classes, numbered consecutively across all classes
    folds: IndexArray  # every cluster spans several of these
    group_folds: IndexArray  # every group lies in one of these
    weights: Float32Array

    def select_rows(self, rows: IndexArray, features: Float32Array | None = None) -> "TrainingSet":
        """Return the subset at the indices `rows`, with `features` replacing its own if given."""
        features = self.features[rows] if features is None else features
        subset = TrainingSet._make([features, *(column[rows] for column in self[1:])])
        return subset._replace(clusters=np.unique(subset.clusters, return_inverse=True)[1])

    def merge_clusters(self) -> "TrainingSet":
        """Return this set with one cluster per class, and with folds that split no group."""
        return self._replace(clusters=self.labels, folds=self.group_folds)

    def compute_means(self, rows: NDArray[Any], labels: IndexArray) -> NDArray[Any]:
        """Return the weighted mean of `rows` for each value in `labels`."""
        return np.asarray(cpu.means(rows, labels, self.weights, labels.max() + 1))


def make_training_set(
    features: Float32Array,
    labels: IndexArray,
    folds: IndexArray,
    weights: Float32Array,
    rng: np.random.Generator,
) -> TrainingSet:
    """Cluster each class, and return the training set with `folds` rebalanced for the clusters."""
    clusters = find_clusters(features, labels, rng)
    return TrainingSet(features, labels, clusters, rebalance_folds(folds, clusters), folds, weights)


def assign_folds(labels: IndexArray, groups: NDArray[Any]) -> IndexArray:
    """Return each row's fold: contiguous blocks of a class's groups go to the folds in turn.

    Groups are ordered by their first row. In a class with a single group, each row is a group.
    """
    _, first_rows, group_indices = np.unique(groups, return_index=True, return_inverse=True)
    group_starts = first_rows[group_indices]  # the first row of each row's group
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        if np.ptp(group_starts[rows]) == 0:
            group_starts[rows] = rows

    folds, unique_starts = np.zeros_like(group_starts), np.unique(group_starts)
    for label in np.unique(labels):
        starts = unique_starts[labels[unique_starts] == label]
        blocks = np.arange(len(starts)) * min(CONFIG.blocks_per_class, len(starts)) // len(starts)
        folds[starts] = (blocks + label) % CONFIG.fold_count
    return np.asarray(folds[group_starts])


def rebalance_folds(folds: IndexArray, clusters: IndexArray) -> IndexArray:
    """Reassign, ignoring groups, the folds of clusters with too few rows in odd or in even folds.

    Each network trains on the folds of one parity, so every cluster needs rows in both. The leakage
    is limited, because only windows near a cluster reach the expert that learnt it.
    """
    odd_fraction = np.bincount(clusters, folds % 2) / np.bincount(clusters)
    is_unbalanced = np.minimum(odd_fraction, 1 - odd_fraction) < CONFIG.min_parity_fraction
    return np.where(is_unbalanced[clusters], assign_folds(clusters, np.arange(len(folds))), folds)


def find_clusters(
    features: Float32Array, labels: IndexArray, rng: np.random.Generator
) -> IndexArray:
    """Return each row's cluster, by k-means within its class.

    One fault at three speeds forms three clusters, whose union may not be linearly separable from
    the other classes.
    """
    clusters, max_count = np.empty_like(labels), CONFIG.max_clusters_per_class
    for label in np.unique(labels):
        points = features[labels == label].reshape(-1, features[0].size)
        points -= points.mean(axis=0)
        count = np.clip(len(points) // CONFIG.min_rows_per_cluster, 1, max_count)
        centres = rng.choice(points, count, replace=False)
        ones = np.ones(len(points), np.float32)
        for _ in range(CONFIG.kmeans_iterations):
            nearest = (points @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
            centres = cpu.means(points, nearest, ones, count)[np.flatnonzero(np.bincount(nearest))]
        clusters[labels == label] = label * max_count + nearest
    return np.unique(clusters, return_inverse=True)[1]
