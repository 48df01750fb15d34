"""Novelty features: values of a window that change with the fault, but little with load or speed.

A window's band features are reduced to summaries. Its profile is a fixed linear map of them, in dB:

- the spectrum's floor in 28 equal bands: a mean of logarithms, which tones hardly affect;
- the power in 13 bands that widen with frequency, which tones do affect;
- impulsiveness in 7 bands: the maximum over time, relative to the median;
- the level, the only one that depends on the gain.
"""

from functools import cache, lru_cache
from itertools import pairwise

import numpy as np

from judder._arrays import Float32Array, Float64Array, IndexArray
from judder.backend import cpu
from judder.diagnosis.novelty.tuning import TUNING
from judder.features.band_features import QUANTILES, get_feature_plan, views

_DB_PER_NEPER = 20 / np.log(10)
_MEAN, _LOG_RMS = 0, 2  # the reductions of `cpu.evidence`

# Slices of a profile, whose last value is the level.
SPECTRUM = slice(-1 - TUNING.impulse_band_count)
IMPULSIVENESS = slice(SPECTRUM.stop, -1)


@lru_cache(maxsize=8)
def get_feature_groups(length: int) -> IndexArray:
    """Return each summary's (first feature, end, reduction), for windows of `length` samples."""
    plan = get_feature_plan(length)
    equal_bands = np.flatnonzero(plan.bands[:, 2] == 2)
    used_count, bin_count = round(TUNING.max_frequency * len(equal_bands)), plan.segment // 2 + 1
    tone_count = TUNING.tone_band_count
    steps = np.arange(tone_count + 1)
    tone_edges = equal_bands[0] + steps + (used_count - tone_count) * (steps / tone_count) ** 2
    bins = np.linspace(0, TUNING.max_frequency * (bin_count - 1), TUNING.impulse_band_count + 1)
    impulse_edges = len(plan.bands) + 1 + bins
    sections = (
        (equal_bands[0] + np.linspace(0, used_count, TUNING.floor_band_count + 1), _MEAN),
        (tone_edges, _LOG_RMS),
        (impulse_edges + QUANTILES.index(0.5) * bin_count, _MEAN),
        (impulse_edges + QUANTILES.index(1.0) * bin_count, _MEAN),
    )
    groups = [(*bounds, reduction) for edges, reduction in sections for bounds in pairwise(edges)]
    return np.asarray(np.rint(groups), np.int64)


@cache
def get_profile_matrix() -> Float64Array:
    """Return the linear map from summaries to a profile, (summaries, profile)."""
    counts = [TUNING.floor_band_count, TUNING.tone_band_count, *[TUNING.impulse_band_count] * 2]
    floor, tones, median, maximum = np.split(np.eye(sum(counts)), np.cumsum(counts[:-1]))
    mean_floor, level = floor.mean(axis=0), (maximum + median).mean(axis=0) / 2
    impulsiveness = TUNING.impulse_weight * (maximum - median)
    rows = floor - mean_floor, TUNING.tone_weight * (tones - mean_floor), impulsiveness, level
    return np.asarray(_DB_PER_NEPER * np.vstack(rows).T)


def compute_evidence(windows: Float32Array) -> Float64Array:
    """Return the evidence of (n, channels, time), as if all were live and of one class."""
    window_count, channel_count, length = windows.shape
    probabilities, variance = np.ones((window_count, 1)), np.ones((window_count, channel_count))
    groups, min_variance = get_feature_groups(length), np.zeros(channel_count)
    evidence, _ = cpu.evidence(views(windows), groups, probabilities, variance, min_variance)
    return np.asarray(evidence)


def compute_profiles(windows: Float32Array) -> Float64Array:
    """Return the profiles of (n, channels, time), as (n, channels, profile)."""
    summaries = compute_evidence(windows)[:, 3:]  # after the two counts and the probability
    return np.asarray(summaries.reshape(*windows.shape[:2], -1) @ get_profile_matrix())
