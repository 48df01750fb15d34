"""Summary statistics of a recording: RMS, peak, kurtosis, velocity, clipping."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from judder.backend import cpu
from judder.features import spectrum
from judder.features.resampling import as_kernel_array
from judder.io import Recording
from judder.io.spool import BLOCK_LENGTH, iterate_blocks, release_pages
from judder.signal.framing import select_units
from judder.signal.velocity import VelocityWeights, compute_velocity_weights

_MIN_CLIPPING_THRESHOLD = 0.02  # clipped samples; Gaussian noise has so many beyond 2.3 RMS
_BATCH_SAMPLE_COUNT = 1 << 17  # small enough for the CPU cache


@dataclass(frozen=True)
class Levels:
    """The levels of one channel.

    Attributes
    ----------
    channel : str
        The channel's name, or else its index.
    unit : str or None
        The recording's own unit.
    rms, peak : float
        About the mean, in `unit`.
    kurtosis : float or None
        3 for Gaussian noise, and None for a constant signal.
    velocity_rms : float or None
        In mm/s, or None without a suitable unit, a sample rate and a sufficient duration.
    velocity_band : tuple of (float, float) or None
        The band of `velocity_rms`, in Hz.
    clipped : float
        The fraction of the samples that lie at a clipping limit.
    """

    channel: str
    unit: str | None
    rms: float
    peak: float
    kurtosis: float | None
    velocity_rms: float | None
    velocity_band: tuple[float, float] | None
    clipped: float

    def to_dict(self) -> dict[str, Any]:
        """Return every field as a JSON-serializable value."""
        return vars(self) | {"velocity_band": self.velocity_band and list(self.velocity_band)}


class Moments(NamedTuple):
    mean: float
    variance: float
    fourth: float  # central
    low: float
    high: float


def compute_moments(samples: NDArray[Any]) -> Moments:
    """Return the moments of one channel, combined from those of its blocks."""
    blocks = map(as_kernel_array, iterate_blocks(samples, BLOCK_LENGTH))
    moments = np.array([cpu.moments(block[None, None])[0, 0] for block in blocks])
    means, variances, thirds, fourths, minima, maxima = moments.T
    weights = np.minimum(np.arange(samples.size, 0, -BLOCK_LENGTH), BLOCK_LENGTH) / samples.size
    low, high = minima.min(), maxima.max()
    mean = min(max(weights @ means, low), high)  # rounding must not leave the range
    shifts = means - mean
    variance = weights @ (variances + shifts**2)
    fourth = weights @ (fourths + 4 * shifts * thirds + 6 * shifts**2 * variances + shifts**4)
    return Moments(float(mean), float(variance), float(fourth), float(low), float(high))


def compute_clipped_fraction(samples: NDArray[Any]) -> float:
    """Return the fraction of one channel's samples that lie at a clipping limit."""
    blocks = (as_kernel_array(block)[None, None] for block in iterate_blocks(samples, BLOCK_LENGTH))
    counts = (cpu.measure_windows(block, [0], block.shape[-1])[1].item() for block in blocks)
    return int(sum(counts)) / samples.size


def compute_max_healthy_clipping(signals: Iterable[NDArray[Any]] = ()) -> float:
    """Return twice the clipped fraction of healthy `signals`, (n, channels, time); at least 2%."""
    fractions = (
        cpu.measure_windows(signal, [0], signal.shape[-1])[1].max() / signal.shape[-1]
        for signal in map(as_kernel_array, signals)
    )
    return max([_MIN_CLIPPING_THRESHOLD, *(2 * float(fraction) for fraction in fractions)])


def measure_levels(recording: Recording, row: int, rpm: float | None = None) -> Levels:
    """Return the levels of the channel `row`. `rpm` selects the band of the velocity."""
    samples, (unit,) = recording.samples[row], select_units(recording.unit, [row])
    mean, variance, fourth, low, high = compute_moments(samples)
    rate = recording.sample_rate
    length = min(samples.size, 1 << int(rate or 1).bit_length())  # 1 to 2 s, if available
    weights = compute_velocity_weights(length, rate, unit, rpm)
    return Levels(
        channel=recording.channels[row] if recording.channels else str(row),
        unit=unit,
        rms=variance**0.5,
        peak=max(high - mean, mean - low),
        kurtosis=fourth / variance**2 if variance**2 else None,
        velocity_rms=weights and _compute_velocity_rms(samples, length, weights),
        velocity_band=weights and weights.band,
        clipped=compute_clipped_fraction(samples),
    )


def compute_power_spectrum(windows: NDArray[Any]) -> NDArray[np.float64]:
    """Return the mean Hann-tapered power of (n, ..., time). Its bins add up to the variance."""
    length = windows.shape[-1]
    tapered = windows - windows.mean(axis=-1, keepdims=True)
    peak = float(max(tapered.max(), -tapered.min())) or 1  # normalized, as squares can overflow
    tapered *= _get_hann_window(length) / peak
    bins = spectrum(tapered)
    power = np.einsum("n...,n...->...", bins, bins).astype(np.float64)
    return np.asarray(power * (2 * peak**2 / (len(windows) * 3 / 8 * length**2)))


@lru_cache(maxsize=8)
def _get_hann_window(length: int) -> NDArray[np.float32]:
    """Return a Hann window, whose mean square is 3/8."""
    return np.asarray(np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2, np.float32)


def _compute_velocity_rms(samples: NDArray[Any], length: int, weights: VelocityWeights) -> float:
    """Apply Welch's method to segments of `length` samples that overlap by two thirds."""
    segments = np.lib.stride_tricks.sliding_window_view(samples, length)
    segment_count = min(len(segments), 3 * len(segments) // length + 2)
    starts = np.linspace(0, len(segments) - 1, segment_count).astype(int)
    power = np.zeros(len(weights.factors))
    for batch in iterate_blocks(starts, 1 + _BATCH_SAMPLE_COUNT // length):
        power += len(batch) * compute_power_spectrum(segments[batch])[: len(power)]
        release_pages(samples)
    return float(np.sqrt(power @ weights.factors / segment_count))
