"""Sample rates: estimation from a time axis, parsing, and checks against the caller's rate."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judder.io import spool, units
from judder.io.limits import NoSampleRateError, ReadError
from judder.io.recording import parse_sample_rate

RATE_TOLERANCE = 0.01  # relative; larger than the clock error of a phone
MIN_UNITLESS_RATE = 90.0  # Hz; a slower time axis without a unit may be in milliseconds
GAP_REMEDY = "Split it there, or give the rate with a ! as in --sample-rate 25600! to read on."

_SECONDS_PER_UNIT = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds", "sek", "с", "秒"], 1.0),
    **dict.fromkeys(["ms", "msec", "millis", "millisecond", "milliseconds", "мс"], 1e-3),
    **dict.fromkeys(["us", "μs", "usec", "micros", "microsecond", "microseconds"], 1e-6),
    **dict.fromkeys(["ns", "nsec", "nanos", "nanosecond", "nanoseconds"], 1e-9),
    **dict.fromkeys(["min", "minutes"], 60.0),
}


@dataclass(frozen=True)
class Rate:
    """A sample rate that a file states or implies, with its `source` and relative `error`.

    Unless `in_hertz`, `value` is in samples per unit of a time axis whose unit is unknown.
    """

    value: float
    source: str
    error: float = 0.0
    in_hertz: bool = True

    def __str__(self) -> str:
        unit = "Hz" if self.in_hertz else "samples per unit"
        return f"{self.round_value():,.10g} {unit} by {self.source}"

    def agrees_with(self, other: float) -> bool:
        """Return whether `other`, in Hz, is this rate. An unknown unit may be s, ms, µs or ns."""
        scales = (1,) if self.in_hertz else (1, 1e3, 1e6, 1e9)
        tolerance = max(RATE_TOLERANCE, self.error)
        return any(abs(self.value * scale / other - 1) <= tolerance for scale in scales)

    def round_value(self) -> float:
        """Return the rate with the fewest digits within the error: 12,000 for 11,999.98."""
        candidates = (float(f"{self.value:.{digits}e}") for digits in range(17))
        tolerance = max(self.error, 1e-12)
        return next(rate for rate in candidates if abs(rate / self.value - 1) <= tolerance)


def parse_time_unit(unit: str | None) -> float | None:
    """Return the length of `unit` in seconds, or None if it is not a unit of time."""
    return _SECONDS_PER_UNIT.get((unit or "").strip(" ()[].").casefold())


def parse_stated_rate(value: float, source: str, unit: str | None) -> Rate | None:
    """Return a stated rate in Hz, or None if it is 0 or no rate ("FS: 16 g" is a full scale)."""
    if not value or units.find_known_unit(unit or ""):
        return None
    prefix = re.match(r"([kKM])(Hz|Sa?|SPS|Samples)?$", unit or "", re.IGNORECASE)
    return Rate(value * (1.0 if not prefix else 1e6 if prefix[1] in "Mm" else 1e3), source)


def convert_interval(interval: float, source: str, unit: str | None = "s") -> Rate | None:
    """Return the rate for a sampling `interval`, which may be rounded to six or more decimals."""
    if not 0 < interval < math.inf:
        return None
    scale = parse_time_unit(unit)
    step = interval * (scale or 1)
    decimals = len(np.format_float_positional(float(f"{step:.12g}")).partition(".")[2])
    return Rate(1 / step, source, 0.5 * 10.0 ** -max(decimals, 6) / step, scale is not None)


def is_ramp(values: NDArray[Any]) -> bool:
    """Return whether `values` rises at a nearly constant step, like a clock or a counter."""
    for block in (values[:64], values[: spool.BLOCK_LENGTH]):  # most signals fail on the first few
        steps = np.diff(block.astype(np.float64, copy=False))
        rises = steps[steps > 0]
        if np.count_nonzero(steps < 0) > len(rises) // 10:
            return False
    if len(rises) < 2:
        return False
    return bool(np.mean(np.abs(rises / compute_lower_median(rises) - 1) < 0.3) > 0.5)


def estimate_axis_rate(
    times: NDArray[Any], unit: str | None, source: str, locate_sample: Callable[[int], str]
) -> Rate | None:
    """Estimate the rate of a time axis, which may be rounded or jittery.

    `step` is the mean interval, and `tick` the median nonzero one, which is larger if timestamps
    repeat. `locate_sample` formats a row index for a message. Returns None if the axis is
    constant or `unit` is not a unit of time. Raises ReadError at a missing time, a gap, a
    backward step or a change of rate.
    """
    count, span = len(times) - 1, float(times[-1]) - float(times[0])
    step, tick, change_indices = span / max(count, 1), 0.0, []
    min_offset = max_offset = 0.0  # from a uniform axis
    for start, block in spool.iterate_overlapping_blocks(times):
        if not np.isfinite(block).all():
            missing = locate_sample(start + int(np.isfinite(block).argmin()))
            raise ReadError(f"has no time at {missing}. Fill it in.")
        if (is_backward := block[1:] < block[:-1]).any():
            location = locate_sample(start + int(is_backward.argmax()) + 1)
            raise ReadError(f"goes back in time at {location}. {GAP_REMEDY}")
        steps = np.diff(block).astype(np.float64, copy=False)
        if not len(changes := np.flatnonzero(steps)):
            continue
        tick = compute_lower_median(steps[changes])
        if steps.max() > 1.6 * tick and (gap := _find_first_gap(block, steps)) is not None:
            location = locate_sample(start + gap + 1)
            change = f"time moves by {steps[gap]:.6g}, not the usual {tick:.6g}"
            raise ReadError(f"has a gap before {location}: {change}. {GAP_REMEDY}")
        offsets = (block - times[0]) - step * np.arange(start, start + len(block))
        min_offset = min(min_offset, float(offsets.min()))
        max_offset = max(max_offset, float(offsets.max()))
        change_indices += [start + int(changes[0]) + 1, start + int(changes[-1]) + 1]
    timing_error = max_offset - min_offset
    if timing_error > 3 * tick + 0.02 * span:
        raise ReadError(f"changes its sample rate along {source}. {GAP_REMEDY}")
    if tick > 1.5 * step and change_indices:  # repeated timestamps are exact where they change
        first, last = change_indices[0], change_indices[-1]
        count, span = last - first, float(times[last] - times[first])
        timing_error = min(timing_error, 4 * step)
    scale = parse_time_unit(unit) if unit else _infer_unit_from_epoch(float(times[0]), step)
    if not (span and count) or (unit and not scale):
        return None
    if scale and span / count * scale >= 1:
        raise ReadError(f"holds no time signal, only a trend: {source} moves by a second or more.")
    return Rate(count / (span * (scale or 1)), source, min(timing_error / span, 0.05), bool(scale))


def _infer_unit_from_epoch(first: float, step: float) -> float | None:
    """Return the seconds per unit of Unix times or of spreadsheet dates (days from 1900)."""
    if 36_526 < first < 73_000 and step < 1e-6:
        return 86_400.0
    scales = (1, 1e-3, 1e-6, 1e-9)
    return next((unit for unit in scales if 1e9 < first * unit < 4e9 and step * unit < 1), None)


def _find_first_gap(times: NDArray[Any], steps: NDArray[Any]) -> int | None:
    """Return the index of the first step that is a gap, if any.

    Times with few significant digits have a coarser tick in each decade, so a gap must also be
    one within its decade.
    """
    edges = [0, *np.searchsorted(times[:-1], 10.0 ** np.arange(-4, 8)), len(steps)]
    gaps = _find_gaps(steps)
    for start, stop in pairwise(edges):
        if stop - start > 32 or not steps[start:stop].all():  # enough to estimate its tick
            outside = (gaps < start) | (gaps >= stop)
            gaps = gaps[outside | np.isin(gaps, start + _find_gaps(steps[start:stop]))]
    return next(map(int, gaps), None)


def _find_gaps(steps: NDArray[Any]) -> NDArray[np.intp]:
    """Return the indices of the long steps that neither rounding nor jitter explains."""
    if not steps.any():
        return np.flatnonzero(steps)
    step, tick = steps.mean(), compute_lower_median(steps[steps > 0])
    long_steps = np.flatnonzero(steps > 1.6 * tick)
    # Timestamps rounded to about one step often skip a tick, but stay near a uniform axis.
    is_decimal_tick = abs(math.log10(tick) - round(math.log10(tick))) < 1e-3
    is_frequent = len(long_steps) > max(2, len(steps) / 100)
    if is_decimal_tick and is_frequent and np.ptp(np.cumsum(steps - step)) <= 2 * tick:
        return long_steps[:0]
    # A late timestamp is compensated by a short neighbouring step; a gap is not.
    padded = np.pad(steps, 1, constant_values=min(step, tick))
    local_span = padded[long_steps] + padded[long_steps + 1] + padded[long_steps + 2]
    return long_steps[np.flatnonzero(local_span - 3 * min(step, tick) > 0.6 * tick)]


def resolve_sample_rate(rates: list[Rate], requested: float | str | None) -> float | None:
    """Return the one rate in Hz that the file's `rates` and the `requested` one agree on."""
    if requested is not None:
        requested = parse_sample_rate(requested)
        if requested is None or not rates or any(rate.agrees_with(requested) for rate in rates):
            return requested
    if not rates:
        raise NoSampleRateError(
            "has no sample rate and no time column. "
            "Pass --sample-rate, e.g. --sample-rate 25600, or --sample-rate unknown."
        )

    description = " and ".join(map(str, rates))
    if requested is not None:
        raise ReadError(
            f"is sampled at {description}, not at the {requested:,.10g} Hz given. Leave out "
            f"--sample-rate, or pass --sample-rate {requested:.10g}! if the file is wrong."
        )
    best = min(rates, key=lambda rate: (not rate.in_hertz, rate.error))
    value = best.round_value()
    if not best.in_hertz and best.value < MIN_UNITLESS_RATE:
        raise NoSampleRateError(
            f"has {description}, which may count seconds, milliseconds or less. Pass "
            f"--sample-rate: {value:.10g} for seconds, {value * 1e3:.10g} for milliseconds."
        )
    if not all(rate.agrees_with(best.value) for rate in rates):
        raise ReadError(f"is sampled at {description}. Pass --sample-rate to say which is right.")
    return value


def compute_lower_median(values: NDArray[Any]) -> float:
    """Return the lower median. Unlike np.median, this does not import numpy.ma, which is slow."""
    return float(np.partition(values, (len(values) - 1) // 2)[(len(values) - 1) // 2])
