"""Interpolation of isolated lost samples in a stream.

A straight line across a gap is a click, which changes the spectrum's floor and the impulsiveness.
So each lost sample is instead regressed on its neighbours, with the covariance of the samples
before it. The error then has less power than the signal in every band.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from judder.features.resampling import Signal
from judder.io.limits import MAX_MAGNITUDE

_RADIUS = 8  # neighbours on each side
_MAX_LOST_COUNT = 4  # among those neighbours and the sample itself
_MIN_ROW_COUNT = 32  # complete neighbourhoods behind a covariance
_BATCH_SIZE = 256  # lost samples at a time
HISTORY_LENGTH = 256  # samples before a lost one that its interpolation reads


def fill_isolated_gaps(signal: Signal, start: int, boundaries: NDArray[np.int64]) -> Signal:
    """Return a copy of (..., time) `signal` with the isolated NaNs from `start` on interpolated.

    An interpolation reads no sample at or after the next of the sorted indices `boundaries`, so
    the result does not depend on how much of the stream has arrived beyond it.
    """
    filled = signal.copy()
    rows = filled.reshape(-1, signal.shape[-1])
    padded = np.pad(rows, [(0, 0), (HISTORY_LENGTH, _RADIUS)], constant_values=np.nan)
    contexts = sliding_window_view(padded, HISTORY_LENGTH + _RADIUS + 1, axis=-1)
    is_lost = np.isnan(contexts[:, : boundaries[-1], HISTORY_LENGTH])
    is_lost[:, :start] = False
    row_indices, time_indices = np.nonzero(is_lost)
    # All but the start of a long gap is excluded here, before any work for each sample.
    preceding = contexts[..., HISTORY_LENGTH - _MAX_LOST_COUNT : HISTORY_LENGTH]
    is_candidate = ~np.isnan(preceding[row_indices, time_indices]).all(axis=1)
    row_indices, time_indices = row_indices[is_candidate], time_indices[is_candidate]
    for first in range(0, len(row_indices), _BATCH_SIZE):
        row, time = (index[first : first + _BATCH_SIZE] for index in (row_indices, time_indices))
        following_counts = boundaries[np.searchsorted(boundaries, time, side="right")] - time - 1
        rows[row, time] = _interpolate_samples(
            contexts[row, time].astype(np.float64), following_counts
        )
    return filled


def _interpolate_samples(
    contexts: NDArray[np.float64], following_counts: NDArray[np.int64]
) -> NDArray[np.float64]:
    """Return the sample at index HISTORY_LENGTH of each row, or NaN if it is not isolated."""
    size = 2 * _RADIUS + 1
    has_arrived = np.arange(-HISTORY_LENGTH, _RADIUS + 1) <= following_counts[:, None]
    is_valid = has_arrived & (np.abs(contexts) <= MAX_MAGNITUDE)
    mean = contexts.sum(axis=1, where=is_valid) / np.maximum(is_valid.sum(axis=1), 1)
    centred = np.where(is_valid, contexts - mean[:, None], 0)

    is_complete = np.asarray(sliding_window_view(is_valid, size, axis=1).all(axis=-1))
    neighbourhoods = sliding_window_view(centred, size, axis=1) * is_complete[..., None]
    covariance = neighbourhoods.mT @ neighbourhoods
    is_known = is_valid[:, -size:]
    # The unknown neighbours decouple. The ridge keeps a sine or a constant solvable.
    ridge = 1e-9 * covariance[:, :1, :1] + np.finfo(float).tiny ** 0.5
    system = covariance * (is_known[:, None] & is_known[..., None]) + ridge * np.eye(size)
    weights = np.linalg.solve(system, (covariance[:, _RADIUS] * is_known)[..., None])[..., 0]

    lost_counts = (has_arrived & ~is_valid)[:, -size:].sum(axis=1)
    is_isolated = (lost_counts <= _MAX_LOST_COUNT) & (is_complete.sum(axis=1) >= _MIN_ROW_COUNT)
    return np.where(is_isolated, mean + (weights * centred[:, -size:]).sum(axis=1), np.nan)
