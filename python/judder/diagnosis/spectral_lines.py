"""Narrow spectral lines that have grown since training, as with unbalance or misalignment.

A window is too short to resolve the shaft frequency, and novelty sees only broad bands. So long
segments are compared with a spectral mask: the largest amplitude that a class had near each
frequency in training, plus a margin.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from judder._arrays import Float32Array, Float64Array, IndexArray, check_arrays
from judder.backend import cpu
from judder.diagnosis.sampling import select_even_indices
from judder.features.resampling import Signal
from judder.io.limits import MAX_MAGNITUDE
from judder.signal.framing import InputSpec, cut_windows


@dataclass(frozen=True)
class LineSettings:
    """`python -m benchmarks.health` measures their effect."""

    # A line has grown if it is margin_db above every line within wide_tolerance of its frequency.
    # That spans the gap between two trained speeds, and 8 dB is a factor of 2.5.
    wide_tolerance: float = 0.25
    wide_margin_db: float = 8
    # Beside a larger line, it has grown if it is this far above those within narrow_tolerance.
    # A new load raises CWRU's lines by up to 13 dB. Where training recordings differ by more,
    # as at several speeds, the margin is their difference plus variation_margin_db.
    narrow_tolerance: float = 0.04
    narrow_margin_db: float = 14
    variation_margin_db: float = 3
    min_prominence_db: float = 15  # over the local median: one bin of noise in 10⁹ reaches it
    dynamic_range_db: float = 80  # weaker lines, below the strongest, are quantisation error
    peak_over_mean_db: float = 3.5  # stands in for the peaks of a model that has only a mean
    band_ratio: float = 1.02  # between successive band edges
    max_frequency: float = 0.97  # of Nyquist
    min_revolution_count: int = 4  # in a segment
    max_segment_length: int = 1 << 20
    assumed_sample_rate: float = 25_600  # Hz, for the segment length where the rate is unknown
    max_recording_count: int = 256  # for each class
    target_segment_count: int = 64  # for each class and length, but one for each recording


SETTINGS = LineSettings()


@dataclass(frozen=True, eq=False)
class LineMask:
    """The amplitudes that each class may have in a segment of `length` samples."""

    length: int
    edges: IndexArray  # (bands + 1,): the first bin of each band
    peaks: Float32Array  # (classes, channels, bands): the largest amplitude in training; 0 if none
    limits: Float32Array  # like `peaks`: a larger line has grown

    def __post_init__(self) -> None:
        class_count, channel_count, band_count = self.peaks.shape
        amplitudes = np.float32, (class_count, channel_count, band_count)
        check_arrays(self, edges=(np.int64, (band_count + 1,)), peaks=amplitudes, limits=amplitudes)
        if not (self.edges[0] > 0 and np.all(np.diff(self.edges, append=self.length // 2) > 0)):
            raise ValueError(f"LineMask.edges must increase within a length of {self.length}.")


class Line(NamedTuple):
    """A line above its limit."""

    novelty: float  # above 1
    channel: int  # index into the model's channels
    frequency: float  # in cycles per sample, at the model's rate
    rise_db: float  # over the largest amplitude at that frequency in training


class LineDetector:
    """Compares segments of `length` samples with the union of the masks of `class_indices`."""

    def __init__(
        self, masks: Sequence[LineMask], class_indices: Sequence[int], length: int, min_bin: int
    ) -> None:
        # A line has the same amplitude at any resolution, and noise has less in a longer segment.
        # So a shorter mask serves where training had no segment as long.
        rows = list(class_indices)
        usable = [mask for mask in masks if mask.limits[rows].any(axis=(1, 2)).all()]
        mask = next((mask for mask in usable if mask.length >= length), usable[-1])
        edges = np.ceil((mask.edges - 0.5) * length / mask.length).astype(np.int64)
        self.length, self._edges = length, edges.clip(min_bin, length // 2 - 1)
        self._peaks = mask.peaks[rows].max(axis=0, initial=0)
        self._limits = mask.limits[rows].max(axis=0, initial=0 if rows else np.inf)

    def find_lines(
        self, segments: Signal, low_bin_count: int = 0
    ) -> tuple[list[Line | None], Float32Array]:
        """Search `segments`, (n, channels, length).

        Returns
        -------
        lines : for each segment, the line furthest above its limit, or None.
        low_bins : (n, channels, low_bin_count) amplitudes; NaN in a segment that lost samples.
        """
        _, found, low_bins = _measure_segments(segments, self._edges, self._limits, low_bin_count)
        return [self._select_line(channels) for channels in found.tolist()], low_bins

    def _select_line(self, channels: list[list[float]]) -> Line | None:
        ratio, fractional_bin, amplitude, band = largest = max(channels)
        if not ratio:
            return None
        channel = channels.index(largest)
        return Line(
            1 + 20 * math.log10(ratio) / SETTINGS.wide_margin_db,
            channel,
            fractional_bin / self.length,
            20 * math.log10(amplitude / self._peaks.item(channel, int(band))),
        )


def get_segment_lengths(input_spec: InputSpec, rpm_range: tuple[float, float] | None) -> list[int]:
    """Return the powers of two from a window's length to a second, or to four revolutions."""
    slowest_rpm = rpm_range[0] if rpm_range and rpm_range[0] > 0 else math.inf
    duration = max(1, 60 * SETTINGS.min_revolution_count / slowest_rpm)
    sample_count = duration * (input_spec.sample_rate or SETTINGS.assumed_sample_rate)
    longest = int(min(max(sample_count, 127), SETTINGS.max_segment_length - 1)).bit_length()
    shortest = min(input_spec.window.bit_length() - 1, longest)
    return [1 << exponent for exponent in range(shortest, longest + 1)]


def fit_line_masks(
    signals_by_class: Sequence[Sequence[Signal]], lengths: Sequence[int]
) -> tuple[LineMask, ...]:
    """Return a mask for each of `lengths`. Each signal is (pieces, channels, time)."""
    selected = [
        [
            signals[index]
            for index in select_even_indices(len(signals), SETTINGS.max_recording_count)
        ]
        for signals in signals_by_class
    ]
    masks = (
        _make_mask(length, [_measure_class(signals, length) for signals in selected])
        for length in lengths
    )
    return tuple(mask for mask in masks if mask.limits.any())


def convert_mean_spectra(spectra: Float64Array, window: int) -> LineMask:
    """Return the mask of a model that has only the mean power spectrum of each class."""
    edges = _get_band_edges(window)
    amplitudes = np.sqrt(3 * spectra[..., : edges[-1]]) * _convert_decibels(
        SETTINGS.peak_over_mean_db
    )
    peaks = np.maximum.reduceat(amplitudes, edges[:-1], axis=-1)
    return _make_mask(window, list(peaks[:, None].astype(np.float32)), is_narrow_limit_used=False)


def _measure_segments(
    segments: Signal, edges: IndexArray, limits: Float32Array, low_bin_count: int = 0
) -> Any:
    prominence = _convert_decibels(SETTINGS.min_prominence_db)
    return cpu.measure_segments(segments, edges, limits, prominence, MAX_MAGNITUDE, low_bin_count)


def _measure_class(signals: Sequence[Signal], length: int) -> Float32Array:
    """Return each recording's largest amplitude in each band, (recordings, channels, bands).

    It is a single row of zeros if over a tenth of the recordings are shorter than `length`: the
    mask would lack their operating conditions.
    """
    edges = _get_band_edges(length)
    no_limits = np.full((signals[0].shape[1], len(edges) - 1), np.inf, np.float32)
    usable = [signal for signal in signals if signal.shape[-1] >= length]
    if len(usable) < 0.9 * len(signals):
        return np.zeros((1, *no_limits.shape), np.float32)
    segment_count = max(1, SETTINGS.target_segment_count // len(usable))

    def measure_recording(signal: Signal) -> Iterator[Float32Array]:
        for piece in signal[select_even_indices(len(signal), segment_count)]:
            piece_count = -(-segment_count // len(signal))
            hop = max(length // 2, (piece.shape[-1] - length) // piece_count)
            yield _measure_segments(cut_windows(piece, length, hop), edges, no_limits)[0].max(
                axis=0
            )

    return np.array([np.max(list(measure_recording(signal)), axis=0) for signal in usable])


def _make_mask(
    length: int, peaks_by_class: Sequence[Float32Array], *, is_narrow_limit_used: bool = True
) -> LineMask:
    """`peaks_by_class` holds what `_measure_class` returns."""
    peaks, limits = [], []
    for recording_peaks in peaks_by_class:
        floor = recording_peaks.max(axis=(0, 2))[:, None] / _convert_decibels(
            SETTINGS.dynamic_range_db
        )
        narrow = _dilate_bands(
            np.maximum(recording_peaks, floor), length, SETTINGS.narrow_tolerance
        )
        highest, lowest = narrow.max(axis=0), narrow.min(axis=0)
        # At a lower speed a line is weaker, as unbalance is by the square of the speed.
        tolerance = SETTINGS.wide_tolerance - SETTINGS.narrow_tolerance
        squares = np.square(_get_band_edges(length)[:-1], dtype=np.float32)
        scaled = _dilate_bands(highest / squares, length, tolerance, 0) * squares
        limit = np.minimum(_dilate_bands(highest, length, tolerance, 0), scaled)
        limit *= _convert_decibels(SETTINGS.wide_margin_db)
        if is_narrow_limit_used and lowest.all():
            variation = _dilate_bands(highest / lowest, length, SETTINGS.wide_tolerance)
            variation *= _convert_decibels(SETTINGS.variation_margin_db)
            margin = np.maximum(variation, _convert_decibels(SETTINGS.narrow_margin_db))
            limit = np.minimum(limit, highest * margin)
        peaks.append(highest)
        limits.append(limit)
    return LineMask(length, _get_band_edges(length), np.array(peaks), np.array(limits))


def _dilate_bands(
    values: Float32Array, length: int, tolerance: float, extra_bin_count: int = 1
) -> Float32Array:
    """Return the maximum of (..., bands) `values` within a relative `tolerance` of each band."""
    ranges = _get_band_ranges(length, tolerance, extra_bin_count)
    padded = np.concatenate([values, values[..., -1:]], axis=-1)  # a range may end at the last band
    return np.maximum.reduceat(padded, ranges, axis=-1)[..., ::2].copy()


@lru_cache(maxsize=64)
def _get_band_ranges(length: int, tolerance: float, extra_bin_count: int) -> IndexArray:
    """Return the first and the end index of each band's neighbourhood, interleaved."""
    edges = _get_band_edges(length)
    first_bins = edges[:-1] / (1 + tolerance) - extra_bin_count
    last_bins = (edges[1:] - 1) * (1 + tolerance) + extra_bin_count
    bands = np.searchsorted(edges, np.rint([first_bins, last_bins]), side="right") - 1
    return np.asarray((bands.clip(0, len(edges) - 2).T + np.arange(2)).ravel())


@lru_cache(maxsize=32)
def _get_band_edges(length: int) -> IndexArray:
    end_bin = int(SETTINGS.max_frequency * length / 2)
    edge_count = math.ceil(math.log(end_bin, SETTINGS.band_ratio)) + 1
    return np.unique(np.rint(np.geomspace(1, end_bin, edge_count)).astype(np.int64))


def _convert_decibels(decibels: float) -> float:
    return float(10 ** (decibels / 20))
