"""Permutation tests of whether classes are distinguished better than by chance.

In training, the test does not refit the estimator, which may take minutes. It validates kernel
ridge regressions on mean features instead, whose leave-one-out predictions are linear in the
labels: a permutation then costs one matrix product. Only classes that fail that test are validated
again, with the default classifier, which is more accurate on few and varied recordings.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from judder._arrays import Float32Array, Float64Array, IndexArray
from judder.backend import cpu
from judder.diagnosis.classifier import fit_classifier
from judder.diagnosis.novelty.profiles import compute_profiles, get_profile_matrix
from judder.diagnosis.sampling import SampledRecording, select_even_indices
from judder.features.band_features import views
from judder.io.recording import format_unique_names
from judder.signal.duplicates import align_recordings, compute_fingerprint

# docs/evaluation.md has the error rates that these give.
_SIGNIFICANCE, _PERMUTATION_COUNT = 0.03, 999
# A held-out score of _CONCLUSIVE_SCORE needs no significance: one recording per class has none.
# In training, a lower score needs _STRICT_SIGNIFICANCE, as an error there gives wrong labels.
_CONCLUSIVE_SCORE, _STRICT_SIGNIFICANCE = 0.9, 0.01
# With fewer recordings, or blocks, than this in a class, no result can be significant.
_MIN_UNIT_COUNT = 4
# For three recordings per class, over all pairs at once. The real rigs' means are 0.78 to 1.
_MIN_MEAN_ACCURACY = 0.7
_MIN_WINDOW_COUNT = 12  # per class: a few-shot training set is too small to validate
_MAX_UNIT_COUNT, _MAX_WINDOW_COUNT = 48, 256  # per class
_NEIGHBOR_COUNT = 3  # the nearest classes that each is tested against
_FINGERPRINT_LENGTH = 16_384  # samples of each recording that are searched for copies
_FOLD_COUNT, _MAX_ERROR_RATE = 4, 0.15  # one error in eight recordings has a chance of 3.5%
_RIDGE = 0.1  # added to kernels whose diagonals average 1


class _ClassSample(NamedTuple):
    """Mean features, (units, features), of a class's recordings and of its blocks."""

    recordings: Float64Array
    blocks: Float64Array
    rows: IndexArray  # of the windows behind them
    recording_indices: IndexArray  # for each of `rows`, its index into `recordings`


def find_unreliable_classes(
    recordings: Sequence[SampledRecording],
    windows: Float32Array,
    sources: IndexArray,
    blocks: IndexArray,
) -> tuple[str, ...]:
    """Return the classes that validate at chance against another class.

    `sources` has each window's index into `recordings`, and `blocks` its block of that recording.
    """
    classes, class_indices = np.unique([each.label for each in recordings], return_inverse=True)
    class_rows = {
        label: rows
        for index, label in enumerate(classes.tolist())
        if len(rows := np.flatnonzero(class_indices[sources] == index)) >= _MIN_WINDOW_COUNT
    }
    if len(class_rows) < 2:
        return ()
    samples = [_sample_class(recordings, windows, i, sources, blocks) for i in class_rows.values()]
    pairs = _find_nearest_pairs(samples)
    unreliable: set[int] = set()
    if min(len(sample.recordings) for sample in samples) == _MIN_UNIT_COUNT - 1:
        tests = (_PairValidation(samples[i].recordings, samples[j].recordings) for i, j in pairs)
        if np.mean([test.compute_accuracy() for test in tests]) < _MIN_MEAN_ACCURACY:
            unreliable.update(range(len(samples)))
    for i, j in pairs:
        if not {i, j} <= unreliable and _is_pair_at_chance(samples[i], samples[j]):
            unreliable |= {i, j}
    if unreliable and _is_classifier_accurate([samples[i] for i in unreliable], windows, blocks):
        return ()
    return tuple(label for index, label in enumerate(class_rows) if index in unreliable)


def format_unreliable_notes(classes: Sequence[str]) -> tuple[str, ...]:
    """Return the training summary's note on unreliable `classes`, or nothing if there are none."""
    note = (
        "These classes validated no better than chance against another, so they are never given "
        f"as a label: {format_unique_names(classes, 12)}. Check their labels, merge classes that "
        "are one condition, or add recordings."
    )
    return (note,) if classes else ()


def is_score_at_chance(counts: NDArray[Any], labels: IndexArray) -> bool:
    """Return whether random labels would score about as well as `labels`.

    `counts` is (units, classes + 1): how many windows of each independent unit were assigned to
    each class, and how many to none. `labels` has each unit's true class.
    """
    fractions = counts[:, :-1] / counts.sum(axis=1, keepdims=True)
    weights = 1 / np.bincount(labels)[labels]
    weights /= weights.sum()
    shape = _PERMUTATION_COUNT, len(labels)
    draws = np.vstack([labels, np.random.default_rng(0).integers(fractions.shape[1], size=shape)])
    scores = fractions[np.arange(len(labels)), draws] @ weights
    return bool(scores[0] < _CONCLUSIVE_SCORE and _compute_tail_fraction(scores) > _SIGNIFICANCE)


def _sample_class(
    recordings: Sequence[SampledRecording],
    windows: Float32Array,
    rows: IndexArray,
    sources: IndexArray,
    blocks: IndexArray,
) -> _ClassSample:
    """Average the windows `rows`. Copies of a recording form one unit, to prevent leakage."""
    indices = np.unique(sources[rows])
    indices = indices[select_even_indices(len(indices), _MAX_UNIT_COUNT)]
    rows = rows[np.isin(sources[rows], indices)]
    rows = rows[select_even_indices(len(rows), _MAX_WINDOW_COUNT)]
    signals = (recordings[index].segments[0, :1, :_FINGERPRINT_LENGTH] for index in indices)
    originals = align_recordings(enumerate(map(compute_fingerprint, signals))).source
    features = np.concatenate([views(windows[rows]), compute_profiles(windows[rows])], axis=-1)
    block_means = _compute_means(features, blocks[rows])
    units = np.unique(originals[indices.searchsorted(sources[rows])], return_inverse=True)[1]
    return _ClassSample(
        _compute_means(features, units),
        block_means[select_even_indices(len(block_means), _MAX_UNIT_COUNT)],
        rows,
        units,
    )


def _is_classifier_accurate(
    samples: list[_ClassSample], windows: Float32Array, blocks: IndexArray
) -> bool:
    """Return whether the default classifier distinguishes the classes on held-out recordings."""
    if min(len(sample.recordings) for sample in samples) < _MIN_UNIT_COUNT - 1:
        return False
    rows = np.concatenate([sample.rows for sample in samples])
    units = np.concatenate([sample.recording_indices for sample in samples])
    labels = np.repeat(np.arange(len(samples)), [len(sample.rows) for sample in samples])
    X = cpu.centre(windows[rows], 1 / np.median(windows[rows].std(axis=-1, dtype=float), axis=0))[0]
    unit_count = sum(len(sample.recordings) for sample in samples)
    error_count = 0
    for fold in np.unique(units % _FOLD_COUNT):
        is_test = units % _FOLD_COUNT == fold
        classifier = fit_classifier(None, X[~is_test], labels[~is_test], blocks[rows][~is_test])
        for label, unit in set(zip(labels[is_test], units[is_test], strict=True)):
            probabilities = classifier.probabilities(X[(labels == label) & (units == unit)])
            error_count += probabilities.mean(axis=0).argmax() != label
        if error_count > _MAX_ERROR_RATE * unit_count:
            return False
    return True


def _compute_means(features: Float64Array, units: IndexArray) -> Float64Array:
    membership = np.unique(units)[:, None] == units
    return np.tensordot(membership / membership.sum(axis=1, keepdims=True), features, 1)


def _compute_distances(features: Float64Array) -> Float64Array:
    """Return the mean squared differences of the standardized features, between all rows."""
    rows = features.reshape(len(features), -1)
    rows = (rows - rows.mean(axis=0)) / (rows.std(axis=0) + 1e-6)
    gram = rows @ rows.T / rows.shape[1]
    return np.asarray(gram.diagonal() + gram.diagonal()[:, None] - 2 * gram)


def _find_nearest_pairs(samples: list[_ClassSample]) -> list[tuple[int, int]]:
    distances = _compute_distances(np.array([sample.recordings.mean(axis=0) for sample in samples]))
    np.fill_diagonal(distances, np.inf)
    neighbors = np.argsort(distances)[:, : min(_NEIGHBOR_COUNT, len(samples) - 1)].tolist()
    return sorted({(min(i, j), max(i, j)) for i, row in enumerate(neighbors) for j in row})


def _is_pair_at_chance(first: _ClassSample, second: _ClassSample) -> bool:
    """Test on held-out recordings if both classes have enough, and else on held-out blocks."""
    for units in zip(first[:2], second[:2], strict=True):
        if min(map(len, units)) >= _MIN_UNIT_COUNT:
            validation = _PairValidation(*units)
            accuracy = validation.compute_accuracy()
            significance = _SIGNIFICANCE if accuracy >= _CONCLUSIVE_SCORE else _STRICT_SIGNIFICANCE
            return accuracy < 1 and validation.compute_p_value() > significance
    return False


class _PairValidation:
    """Leave-one-out validation of two classes, by the best of four kernel ridge regressions.

    They take the band features or the profiles, with a linear kernel, which can ignore a nuisance
    such as the speed, or a Gaussian one, which can fit a class of several conditions.
    """

    def __init__(self, first: Float64Array, second: Float64Array) -> None:
        features = np.concatenate([first, second])
        self.labels = np.repeat([1.0, -1.0], [len(first), len(second)])
        count, operators = len(features), []
        identity, system = np.eye(count), np.ones((count + 1, count + 1))
        system[-1, -1] = 0  # the last row and column fit an intercept
        for part in np.split(features, [-get_profile_matrix().shape[1]], axis=-1):
            distances = _compute_distances(part)
            for kernel in -distances / 2, np.exp(-2 * distances / (np.median(distances) + 1e-12)):
                system[:-1, :-1] = kernel + _RIDGE * identity
                inverse = np.linalg.inv(system)[:-1, :-1]
                operators.append(identity - inverse / inverse.diagonal())
        # Subtract the mean of the other labels, which is biased against the one left out.
        self.operators = np.array(operators) - (1 - identity) / (count - 1)

    def compute_accuracy(self) -> float:
        """Return the best balanced accuracy of the four regressions."""
        correct = self.labels @ self.operators * self.labels > 0
        recalls = [correct[:, self.labels == sign].mean(axis=1) for sign in (1, -1)]
        return float(np.mean(recalls, axis=0).max())

    def compute_p_value(self) -> float:
        """Return the p-value of the best correlation between predictions and labels."""
        copies = np.tile(self.labels, (_PERMUTATION_COUNT, 1))
        draws = np.vstack([self.labels, np.random.default_rng(0).permuted(copies, axis=1)])
        predictions, weights = draws @ self.operators, 1 / (1 + draws * self.labels.mean())
        norms = np.sqrt((predictions**2 * weights).sum(axis=-1) + 1e-20)
        correlations = (predictions * draws * weights).sum(axis=-1) / norms
        return _compute_tail_fraction(correlations.max(axis=0))


def _compute_tail_fraction(scores: Float64Array) -> float:
    """Return the p-value of `scores[0]`, given the scores of random labels that follow it."""
    return float(np.mean(scores >= scores[0] - 1e-9))
