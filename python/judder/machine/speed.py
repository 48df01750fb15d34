"""Shaft speeds, parsed from arguments and from a recording's metadata."""

from collections.abc import Sequence
from typing import Any

import numpy as np

Speed = float | Sequence[float] | str

_MIN_RPM, _MAX_RPM = 1, 36_000
_MAX_RANGE_RATIO = 10  # of the highest rpm to the lowest


def parse_rpm(rpm: object) -> float | None:
    """Return the speed that `rpm` states, or None if it is a range or no finite speed."""
    low, high = _parse_bounds(rpm)
    return low if low == high and np.isfinite(low) else None


def parse_speed_range(rpm: Speed) -> tuple[float, float]:
    """Return the lowest and highest speed of `rpm`. Raise ValueError unless they are usable."""
    low, high = _parse_bounds(rpm)
    if not _MIN_RPM <= low <= high <= min(_MAX_RPM, _MAX_RANGE_RATIO * low):
        raise ValueError(
            f"Cannot use the speed rpm={rpm!r}. Pass {_MIN_RPM} to {_MAX_RPM:,} rpm as a number, "
            f"or as an increasing range of at most 1 to {_MAX_RANGE_RATIO}, e.g. 1772 or 900:1800."
        )
    return low, high


def _parse_bounds(rpm: Any) -> tuple[float, float]:
    """Parse a number, a pair, or text such as "1772 rpm" or "900:1800". Anything else gives NaN."""
    if isinstance(rpm, str):
        rpm = [part.strip().removesuffix("rpm") for part in rpm.lower().split(":")]
    try:
        values = np.array(rpm, float).ravel().tolist()
        low, high = values * 2 if len(values) == 1 else values
    except (TypeError, ValueError):
        return np.nan, np.nan
    return low, high
