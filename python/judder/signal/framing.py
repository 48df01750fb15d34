"""A model's input specification, and the conversion of recordings and streams to its windows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from judder.features.resampling import PASSBAND, Resampler, Signal, as_kernel_array
from judder.io import Recording, Unit
from judder.io.units import get_conversion_factor

DEFAULT_WINDOW = 2048
MAX_WINDOW_LENGTH = 1 << 30  # window or hop


@dataclass(frozen=True)
class InputSpec:
    """A model's input. `window` and `hop` count samples at `sample_rate` (Hz; None if unknown)."""

    sample_rate: float | None
    channels: tuple[str, ...] | None
    units: tuple[str | None, ...]  # one for each channel
    window: int
    hop: int

    def __post_init__(self) -> None:
        for name in "n_channels", "window", "hop":
            value = getattr(self, name)
            if not (isinstance(value, int) and 0 < value <= MAX_WINDOW_LENGTH):
                raise ValueError(f"{name} must be an integer in [1, 2**30], got {value!r}.")
        if not (self.sample_rate is None or 0 < self.sample_rate < np.inf):
            raise ValueError(f"sample_rate must be positive or None, got {self.sample_rate!r}.")
        is_string = [isinstance(name, str) for name in self.channels or ()]
        if self.channels is not None and is_string != [True] * self.n_channels:
            raise ValueError(f"channels must be {self.n_channels} strings, got {self.channels!r}.")
        if not (type(self.units) is tuple and all(isinstance(u, str | None) for u in self.units)):
            raise ValueError(f"units must be a tuple of strings or None, got {self.units!r}.")

    @property
    def n_channels(self) -> int:
        return len(self.units)

    @property
    def band(self) -> float | None:
        """The highest frequency, in Hz, that a recording has to hold."""
        return None if self.sample_rate is None else PASSBAND * self.sample_rate / 2

    def describe(self) -> str:
        """Return the specification as a phrase."""
        rate = "an unknown sample rate"
        if self.sample_rate:
            rate = f"{self.sample_rate:,g} Hz (band 0 to {self.band:,g} Hz)"
        channels = _format_channels(self.n_channels, self.channels)
        if units := ", ".join(dict.fromkeys(filter(None, self.units))):
            channels += f" in {units}"
        return f"{channels} at {rate}, windows of {self.window:,} samples"

    def find_rows(self, n_channels: int, channels: tuple[str, ...] | None, name: str) -> list[int]:
        """Return the row of each model channel in the source `name`: by name if both have names."""
        expected = [channel.casefold() for channel in self.channels or ()]
        actual = [channel.casefold() for channel in channels or ()]
        names_differ = expected and actual and expected != actual
        if names_differ and all(expected.count(c) == actual.count(c) == 1 for c in expected):
            return [actual.index(channel) for channel in expected]
        # A single channel is accepted under any name.
        if n_channels != self.n_channels or (names_differ and n_channels > 1):
            raise ValueError(
                f"{name} has {_format_channels(n_channels, channels)}, but the model takes "
                f"{_format_channels(self.n_channels, self.channels)}. Choose with --channel."
            )
        return list(range(n_channels))

    def compute_gains(self, unit: Unit, rows: list[int], name: str) -> NDArray[np.float64]:
        """Return the factor from the unit of each of `rows` to the model's; 1 if either is None."""
        pairs = zip(select_units(unit, rows), self.units, strict=True)
        try:
            return np.array([get_conversion_factor(source, target) for source, target in pairs])
        except ValueError as error:
            raise ValueError(f"{name} {error} Scale its samples to the model's unit.") from None

    def check_rate(self, sample_rate: float | None, name: str) -> None:
        """Raise ValueError if the source `name` cannot be resampled to the model's rate."""
        if self.band is None:
            return
        if sample_rate is None:
            raise ValueError(
                f"{name} has an unknown sample rate, but the model works at "
                f"{self.sample_rate:,g} Hz. Pass the true rate with --sample-rate."
            )
        if sample_rate < 2 * self.band:
            raise ValueError(
                f"{name} is sampled at {sample_rate:,g} Hz, too slowly to hold the model's band "
                f"of 0 to {self.band:,g} Hz. Record at {self.sample_rate:,g} Hz or more, or "
                "train with a recording as slow as this one."
            )


class WindowStream:
    """Converts chunks of a signal to the windows of `spec`, independently of the chunk sizes."""

    def __init__(
        self,
        spec: InputSpec,
        *,
        sample_rate: float | None,
        n_channels: int,
        channels: tuple[str, ...] | None = None,
        unit: Unit = None,
        name: str = "The stream",
    ) -> None:
        spec.check_rate(sample_rate, name)
        self.input_spec = spec
        self.rows = spec.find_rows(n_channels, channels, name)
        self._is_reordered = self.rows != list(range(n_channels))
        self.gains = spec.compute_gains(unit, self.rows, name)
        self._is_scaled = (self.gains != 1).any()
        self._resampler = Resampler(sample_rate, spec.sample_rate)
        self._is_identity = not (self._is_reordered or self._is_scaled or self._resampler.lag)
        self.framer = Framer(spec.window, spec.hop)

    @classmethod
    def from_recording(cls, recording: Recording, spec: InputSpec) -> "WindowStream":
        return cls(
            spec,
            sample_rate=recording.sample_rate,
            n_channels=len(recording.samples),
            channels=recording.channels,
            unit=recording.unit,
            name=recording.name,
        )

    @property
    def resampling_ratio(self) -> float:
        """Source samples per model sample: window i starts at source sample i * hop * ratio."""
        return self._resampler.down / self._resampler.up

    def convert_samples(self, samples: ArrayLike, *, last: bool = False) -> Signal:
        """Return (..., channels, time) in the model's channels, unit and rate."""
        chunk = np.asarray(samples)
        if self._is_identity:
            return as_kernel_array(chunk)
        if self._is_reordered:
            chunk = chunk[..., self.rows, :]
        signal = self._resampler.push(chunk, last=last)
        return signal * self.gains[:, None] if self._is_scaled else signal

    def push(self, samples: ArrayLike, *, last: bool = False) -> Signal:
        """Append (..., channels, time), and return the new windows, (..., n, channels, window)."""
        return self.framer.push(self.convert_samples(samples, last=last))

    def count_windows(self, sample_count: int, is_last: bool) -> int:
        """Return the number of windows that `sample_count` source samples complete."""
        resampler, spec = self._resampler, self.input_spec
        usable_count = sample_count if is_last else sample_count - resampler.lag
        conformed_count = -(-usable_count * resampler.up // resampler.down)
        return max(0, (conformed_count - spec.window) // spec.hop + 1)

    def count_source_samples(self, window_count: int) -> int:
        """Return the number of source samples that complete `window_count` windows."""
        last_index = (window_count - 1) * self.input_spec.hop + self.input_spec.window - 1
        return last_index * self._resampler.down // self._resampler.up + self._resampler.lag + 1


class Framer:
    """Cuts consecutive chunks of a signal into windows of `length` samples, `hop` apart."""

    def __init__(self, length: int, hop: int) -> None:
        self._length, self._hop = length, hop
        self._remainder: Signal | None = None
        self._skip_count = 0

    def push(self, signal: Signal) -> Signal:
        """Append (..., channels, time), and return the new windows, (..., n, channels, length)."""
        if self._remainder is None and signal.shape[-1] == self._length == self._hop:
            return signal[..., None, :, :]  # fast path for a chunk of one window
        if self._remainder is not None:
            signal = as_kernel_array(np.concatenate([self._remainder, signal], axis=-1))
        windows = cut_windows(signal[..., self._skip_count :], self._length, self._hop)
        used_count = self._skip_count + windows.shape[-3] * self._hop
        self._remainder = signal[..., used_count:].copy() if used_count < signal.shape[-1] else None
        self._skip_count = max(0, used_count - signal.shape[-1])
        return windows


def cut_windows(signal: NDArray[Any], window: int, hop: int) -> NDArray[Any]:
    """Return (..., channels, time) as a view (..., n, channels, window); n may be 0."""
    *batch, channel_count, length = signal.shape
    count = max(0, (length - window) // hop + 1)
    if hop == window:  # ten times as fast as as_strided, which matters for a stream
        windows = signal[..., : count * hop].reshape(*batch, channel_count, count, window)
        return windows.swapaxes(-3, -2)
    *batch_strides, channel_stride, time_stride = signal.strides
    shape = *batch, count, channel_count, window
    strides = *batch_strides, hop * time_stride, channel_stride, time_stride
    return np.lib.stride_tricks.as_strided(signal, shape, strides, writeable=False)


def select_units(unit: Unit, rows: Iterable[int]) -> tuple[str | None, ...]:
    return tuple(unit[row] if isinstance(unit, tuple) else unit for row in rows)


def _format_channels(count: int, names: tuple[str, ...] | None) -> str:
    return f"{count} channel{'s' * (count != 1)}" + (f" ({', '.join(names)})" if names else "")
