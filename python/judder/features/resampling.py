"""Sample rate conversion with an anti-aliasing filter, for whole signals and for streams."""

from collections.abc import Collection
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from judder._arrays import Float64Array
from judder.backend import cpu

PASSBAND = 0.95  # of the lower Nyquist frequency; from 1.05, the attenuation is 80 dB
# By Kaiser's formulas for that specification. The half length is in periods of the lower rate.
_HALF_LENGTH, _KAISER_BETA = 52, 8.0
_RATE_TOLERANCE = 2e-3  # relative: clocks and timestamps differ by less, machine speeds by more
_MAX_RATIO = 1000
_COMMON_BAND = 0.8  # of Nyquist: above it, the loggers' own anti-aliasing filters differ

Signal = NDArray[np.floating]  # float32 or float64


class Resampler:
    """A polyphase resampler for chunks of shape (..., time). The chunking changes no output bit.

    The signal is extended at both ends by repeating its first and last value.

    Parameters
    ----------
    source_rate, target_rate : float or None
        In Hz. If either is None, or they are within 0.2%, the samples pass through.

    Attributes
    ----------
    up, down : int
        Output sample i lies at input sample i * down / up.
    lag : int
        The number of input samples that must follow an output's position before it is returned.
    """

    def __init__(self, source_rate: float | None, target_rate: float | None) -> None:
        self.up, self.down = get_resampling_ratio(source_rate, target_rate)
        self.lag = 0 if self.up == self.down else _design_filter(self.up, self.down).shape[1] // 2
        self._buffer: Float64Array | None = None
        self._position = 0  # of the next output in `_buffer`, in units of 1 / up samples

    def push(self, samples: ArrayLike, *, last: bool = False) -> Signal:
        """Return the output that `samples` complete. `last` also flushes the buffer."""
        chunk = np.asarray(samples)
        if self.up == self.down or (self._buffer is None and not chunk.shape[-1]):
            return as_kernel_array(chunk)
        if self._buffer is None:
            self._buffer = chunk[..., :1].repeat(self.lag - 1, axis=-1)
        last_sample = (chunk if chunk.shape[-1] else self._buffer)[..., -1:]
        parts = [self._buffer, chunk, last_sample.repeat(self.lag if last else 0, axis=-1)]
        signal = np.empty((*chunk.shape[:-1], sum(part.shape[-1] for part in parts)))
        np.concatenate(parts, axis=-1, out=signal)
        valid_start_count = signal.shape[-1] - 2 * self.lag + 1
        count = max(0, -((self._position - valid_start_count * self.up) // self.down))
        rows, taps = signal.reshape(-1, signal.shape[-1]), _design_filter(self.up, self.down)
        output: Float64Array = cpu.resample(rows, taps, self.down, self._position, count)
        consumed_count, self._position = divmod(self._position + count * self.down, self.up)
        self._buffer = signal[..., consumed_count:].copy()
        return output.reshape(*chunk.shape[:-1], count)


def as_kernel_array(samples: NDArray[Any]) -> Signal:
    """Return `samples` aligned and contiguous in time: float32 if that is exact, else float64."""
    dtype = np.float32 if samples.itemsize <= 2 or samples.dtype.char == "f" else np.float64
    is_ready = samples.dtype == dtype and samples.strides[-1] == samples.itemsize
    return samples if is_ready and samples.flags.aligned else samples.astype(dtype, order="C")


def resample(samples: ArrayLike, source_rate: float | None, target_rate: float | None) -> Signal:
    """Convert a whole signal, (..., time), from `source_rate` to `target_rate`, both in Hz."""
    return Resampler(source_rate, target_rate).push(samples, last=True)


def get_resampling_ratio(source_rate: float | None, target_rate: float | None) -> tuple[int, int]:
    """Return (up, down), integers up to 2,048 whose ratio approximates target / source rate."""
    if source_rate is None or target_rate is None:
        return 1, 1
    ratio = target_rate / source_rate
    if not 1 / _MAX_RATIO <= ratio <= _MAX_RATIO:
        raise ValueError(
            f"Cannot resample {source_rate:,g} Hz to {target_rate:,g} Hz: they are more than "
            f"{_MAX_RATIO:,} times apart. Check that both are in Hz."
        )
    if abs(ratio - 1) <= _RATE_TOLERANCE:
        return 1, 1
    smaller, larger = Fraction(min(ratio, 1 / ratio)).limit_denominator(2048).as_integer_ratio()
    return (smaller, larger) if ratio < 1 else (larger, smaller)


def find_common_rate(rates: Collection[float]) -> float:
    """Return a sample rate at which recordings at `rates` cannot be told apart by their filters.

    For mixed rates it is below the lowest, so that every recording passes through the same filter.
    """
    min_rate = min(rates)
    are_equal = get_resampling_ratio(max(rates), min_rate) == (1, 1)
    return min_rate if are_equal else _COMMON_BAND * min_rate


@lru_cache(maxsize=16)
def _design_filter(up: int, down: int) -> Float64Array:
    """Return a Kaiser-tapered sinc for each phase, (up, taps), each with a DC gain of 1."""
    period = max(1, down / up)  # of the lower rate, in input samples
    radius = _HALF_LENGTH * period
    half_count = 8 * int(np.ceil((radius + 1) / 8))
    offsets = np.arange(1 - half_count, half_count + 1) - np.arange(up)[:, None] / up
    parabola = np.maximum(1 - (offsets / radius) ** 2, 0)
    taps = np.sinc(offsets / period) * np.i0(_KAISER_BETA * np.sqrt(parabola)) * (parabola > 0)
    return np.asarray(taps / taps.sum(axis=1, keepdims=True))
