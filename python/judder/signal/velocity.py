"""The RMS velocity of ISO 20816, as a weighted sum of a Hann-tapered power spectrum."""

import math
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judder.io.units import get_conversion_factor

_LOW_HZ, _HIGH_HZ = 10.0, 1000.0
_SLOW_RPM, _SLOW_LOW_HZ = 600, 2.0  # below this speed, the band starts at this frequency
_MIN_CYCLE_COUNT = 2.5  # of the lowest frequency of interest; a sine is then within 5%


class VelocityWeights(NamedTuple):
    factors: NDArray[np.float64]  # from the power in each of the first bins to (mm/s)²
    band: tuple[float, float]  # Hz


@lru_cache(maxsize=64)
def compute_velocity_weights(
    length: int, sample_rate: float | None, unit: str | None, rpm: float | None
) -> VelocityWeights | None:
    """Return the weights for a segment of `length` samples, or None if it gives no velocity.

    It gives none without `sample_rate`, if `unit` is neither an acceleration nor a velocity, and if
    the segment is too short to resolve the start of the band or, when slower, the shaft.
    """
    if sample_rate is None or unit is None:
        return None
    low_hz = _SLOW_LOW_HZ if rpm and rpm < _SLOW_RPM else _LOW_HZ
    shaft_hz = min(max(rpm / 60, low_hz), _LOW_HZ) if rpm else _LOW_HZ
    bin_hz = sample_rate / length
    if shaft_hz < _MIN_CYCLE_COUNT * bin_hz or sample_rate <= 2 * low_hz:
        return None
    frequencies = bin_hz * np.arange(min(math.floor(_HIGH_HZ / bin_hz) + 1, length // 2))
    # The taper spreads a line over two bins on each side, so the band includes those below it.
    in_band = (frequencies > low_hz - 2 * bin_hz) & (frequencies > 0)
    # The spread has a variance of bin_hz² / 3, and adding bin_hz² cancels its bias on 1 / f².
    angular_squared = (2 * np.pi) ** 2 * (frequencies**2 + bin_hz**2)
    for target_unit, divisor in ("mm/s²", angular_squared), ("mm/s", 1.0):
        with suppress(ValueError):
            factors = in_band * get_conversion_factor(unit, target_unit) ** 2 / divisor
            return VelocityWeights(factors, (low_hz, min(_HIGH_HZ, sample_rate / 2)))
    return None


@lru_cache(maxsize=64)
def compute_channel_factors(
    length: int, sample_rate: float | None, units: tuple[str | None, ...], rpm: float | None
) -> NDArray[np.float64]:
    """Return (channels, bins) factors from squared amplitudes to (mm/s)²; NaN for no velocity."""
    weights = [compute_velocity_weights(length, sample_rate, unit, rpm) for unit in units]
    bin_count = max(len(each.factors) if each else 1 for each in weights)
    # A Hann-tapered bin of amplitude A holds a power of A² / 3.
    return np.array([each.factors / 3 if each else [np.nan] * bin_count for each in weights])


def round_velocity_rpm(rpm: float | None) -> float | None:
    """Return one of few speeds that give the weights of `rpm`, so that these can be cached."""
    return None if not rpm or rpm >= _SLOW_RPM else max(10, rpm // 10 * 10)
