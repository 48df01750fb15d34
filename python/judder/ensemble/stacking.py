"""Stacking: weights for the members' scores, fitted on held-out rows."""

from typing import NamedTuple

import numpy as np
import scipy.optimize

from judder._arrays import Float64Array
from judder.backend import cpu
from judder.ensemble.config import CONFIG
from judder.ensemble.training_set import TrainingSet


class StackingResult(NamedTuple):
    """A weight for each member, and the penalised log loss in nats per row."""

    weights: Float64Array
    loss: float


def fit_stacking_weights(scores: list[Float64Array], data: TrainingSet) -> StackingResult:
    """Find w ≥ 0 that minimises the L1-penalised log loss of softmax(Σ wᵢ·scoresᵢ + log prior).

    Each of `scores` is (n, classes). They are divided by their median margin between the two best
    classes first, so that the penalty does not depend on their scale.
    """
    count, class_count = scores[0].shape
    row_weights = np.zeros(count + -count % 16, np.float32)  # padded to whole SIMD vectors
    row_weights[:count] = data.weights / data.weights.sum(dtype=np.float64)
    prior = np.bincount(data.labels, row_weights[:count])
    log_prior, margins = np.log(prior), np.empty(len(scores))
    scaled = np.zeros((len(scores), class_count, len(row_weights)), np.float32)
    for index, member_scores in enumerate(scores):
        ranked = np.sort(member_scores)
        margins[index] = max(np.median(ranked[:, -1] - ranked[:, -2]), 1e-6)
        scaled[index, :, :count] = ((member_scores - ranked[:, -1:]) / margins[index]).T
    true_class_scores = scaled[:, data.labels, np.arange(count)]
    slope = CONFIG.stacking_penalty - true_class_scores @ row_weights[:count].astype(np.float64)

    def compute_loss_and_gradient(weights: Float64Array) -> tuple[float, Float64Array]:
        log_partition, gradient = cpu.log_partition(scaled, log_prior, row_weights, weights)
        return log_partition - prior @ log_prior + slope @ weights, gradient + slope

    bounds, factr = [(0, None)] * len(scores), 1e-6 / np.finfo(float).eps
    weights, loss, _ = scipy.optimize.fmin_l_bfgs_b(
        compute_loss_and_gradient, np.ones(len(scores)), bounds=bounds, factr=factr, pgtol=1e-6
    )
    return StackingResult(weights / margins, loss)
