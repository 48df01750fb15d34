"""Detection of confounds: properties of the acquisition that predict the label."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from judder._arrays import Float64Array, IndexArray
from judder.evaluation.metrics import ClassificationMetrics, format_percent
from judder.evaluation.splitters import Fold
from judder.io.recording import format_unique_names
from judder.io.units import get_conversion_factor

_LOG_RATE_TOLERANCE, _LOG_RMS_TOLERANCE = 0.005, 0.115  # natural logarithms: 0.5% and 1 dB
_F1_THRESHOLD = 0.85  # a confound identifies a class whose F1 exceeds this


def find_label_confounds(table: Any, folds: Sequence[Fold]) -> Iterator[str]:
    """Yield a warning if the sample rate alone predicts the label, and one if an RMS level does."""
    classes, y = np.unique(table["label"].to_numpy(str), return_inverse=True)
    if len(classes) < 2:
        return

    def describe_confound(values: Float64Array, tolerance: float, exempt_class: int = -1) -> str:
        """Describe how well `values` predict the label, or return "" if they do not."""
        confusions = [_compute_neighbor_confusion(values, y, fold, tolerance) for fold in folds]
        metrics = ClassificationMetrics(tuple(classes), np.array(confusions))
        accuracy, chance = metrics.balanced_accuracy, 1 / len(classes)
        if accuracy >= (1 + chance) / 2:
            score = f"{format_percent(accuracy)} (chance is {format_percent(chance)})"
            return f"predicts the label, with a balanced accuracy of {score}"
        identified = [k for k in np.flatnonzero(metrics.f1 > _F1_THRESHOLD) if k != exempt_class]
        return f"identifies {format_unique_names(classes[identified])}" if identified else ""

    risk = "so a model can score without knowing the fault"
    log_rates = np.log(table["sample_rate"].to_numpy(float, na_value=1))
    if finding := describe_confound(log_rates, _LOG_RATE_TOLERANCE):
        yield f"The sample rate alone {finding}, {risk}. Record every class at the same rate."
    for channel in range(table["_rms"].map(len).min()):
        log_rms = _compute_log_rms(table, channel)
        # The class with the lowest RMS is exempt: a healthy machine does vibrate least.
        if finding := describe_confound(log_rms, _LOG_RMS_TOLERANCE, y[log_rms.argmin()]):
            yield f"The overall level alone {finding}, {risk}. Check that all gains are the same."
            break


def _compute_log_rms(table: Any, channel: int) -> Float64Array:
    """Return the natural logarithm of each recording's RMS on `channel`, in a common unit."""
    units = np.array([channel_units[channel] or "" for channel_units in table["_units"]])
    rms = np.array([channel_rms[channel] for channel_rms in table["_rms"]])
    for unit in set(units):
        with suppress(ValueError):  # Diagnoser.fit reports incompatible units
            rms[units == unit] *= get_conversion_factor(unit, max(units))
    return np.asarray(np.log(rms + 1e-300))


def _compute_neighbor_confusion(
    values: Float64Array, y: IndexArray, fold: Fold, tolerance: float
) -> Float64Array:
    """Return the fractional confusion matrix of a radius-neighbors vote on scalar `values`.

    Each test value's radius is the distance to its nearest training value, plus `tolerance`.
    """
    queries, training = values[fold.test], np.sort(values[fold.train])
    adjacent = (np.searchsorted(training, queries) - np.c_[[1, 0]]).clip(0, len(training) - 1)
    radius = np.abs(training[adjacent] - queries).min(axis=0) + tolerance
    by_class = [np.sort(values[fold.train & (y == k)]) for k in range(y.max() + 1)]
    votes = [v.searchsorted(queries + radius) - v.searchsorted(queries - radius) for v in by_class]
    confusion = np.zeros((len(by_class), len(by_class)))
    np.add.at(confusion, y[fold.test], (votes / np.sum(votes, axis=0)).T)
    return confusion
