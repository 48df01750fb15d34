"""The validation split, and the calibration of the model's confidence on it."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from judder._arrays import Float32Array, IndexArray

BLOCK_COUNT = 5


def draw_validation_mask(
    labels: IndexArray, groups: IndexArray | None, fraction: float, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """Select entire groups that make up about `fraction` of each class, and never all of one.

    Without `groups`, each class of at least BLOCK_COUNT rows is split into contiguous blocks.
    """
    sizes = np.bincount(labels)
    if groups is None:
        groups = BLOCK_COUNT * labels
        for label in np.flatnonzero(sizes >= BLOCK_COUNT):
            groups[labels == label] += np.arange(sizes[label]) * BLOCK_COUNT // sizes[label]
    group_class_counts = np.zeros((groups.max() + 1, len(sizes)), np.int64)
    np.add.at(group_class_counts, (groups, labels), 1)
    held_out, selected_groups = np.zeros_like(sizes), []
    for group in rng.permutation(len(group_class_counts)):
        counts = group_class_counts[group]
        # A class's first group may exceed `fraction`, if half of the class remains for training.
        is_first = (held_out == 0) & (2 * counts <= sizes) & (fraction > 0)
        is_closer = (held_out + counts / 2 <= fraction * sizes) & (held_out + counts < sizes)
        if (is_first | is_closer | (counts == 0)).all():
            held_out += counts
            selected_groups.append(group)
    return np.isin(groups, selected_groups)


def fit_inverse_temperature(logits: Float32Array, labels: IndexArray) -> float:
    """Return the factor on held-out (n, classes) `logits` that maximises the likelihood.

    It is at most 1: an easy validation set does not justify more confidence at a new load.
    """
    factors = np.geomspace(1, 0.01, 41)
    true_entries = np.arange(len(labels)), labels
    log_likelihoods = [log_softmax(f * logits, axis=1)[true_entries].sum() for f in factors]
    return float(factors[np.argmax(log_likelihoods)])
