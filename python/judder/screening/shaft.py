"""The speeds at which a recording shows a shaft turning."""

import math

import numpy as np
from numpy.typing import NDArray

from judder.features.envelope import TOLERANCE, EnvelopeSpectra
from judder.screening.impacts import MAINS, NOISE

SEARCH = 2.1  # a given speed or range is checked against others up to this factor away
_STEP = 0.001  # from one speed that is tried to the next
# Steps from half a speed to each of its multiples, up to the speed's sixth harmonic.
_HALVES = [round(math.log(multiple) / _STEP) for multiple in range(1, 13)]
_WEIGHTS = np.array([0.3, 0.2, 0.15, 0.15, 0.1, 0.1], np.float32)  # of the plain harmonics
_LUCK = 2  # dB that noise gains when the best of many envelopes is taken
_MOST, _APART = 4, 0.02  # speeds of each kind, and the least gap between two


def shaft_speeds(
    spectra: EnvelopeSpectra, low: float, high: float, least: float
) -> tuple[dict[float, float], dict[float, float]]:
    """The speeds with the best harmonics: those that `low` to `high` Hz allows, and others.

    Each maps to its evidence, of at least `least` dB: the mean height of its harmonics in the plain
    spectrum, plus that in the whitened envelopes.
    """
    count = round(math.log(high / low * SEARCH**2) / _STEP) + 1
    halves = low / SEARCH / 2 * np.exp(_STEP * np.arange(count + _HALVES[-1], dtype=np.float32))

    def heights(lines: NDArray[np.float32], harmonics: int) -> NDArray[np.float32]:
        shifts = _HALVES[: 2 * harmonics]
        height = np.maximum(_between(lines, halves[: count + shifts[-1]] / spectra.step) - NOISE, 0)
        both = np.array([height[shift : shift + count] for shift in shifts])
        # Lines halfway between the harmonics would mean that the shaft turns at half this speed.
        return np.asarray(both[1::2] - both[::2] / 2)

    plain = heights(spectra.spectrum_prominence, _WEIGHTS.size)
    first, second = heights(spectra.whitened_prominence, 2)
    # With no first harmonic, an envelope's line is more likely a fault's than the shaft's second.
    evidence = _WEIGHTS @ plain + 0.6 * first + 0.4 * np.minimum(second, 2 * np.maximum(first, 0))
    middle = evidence[1:-1]
    peaks = np.flatnonzero((middle >= least) & (middle > evidence[:-2]) & (middle >= evidence[2:]))

    given: dict[float, float] = {}
    others: dict[float, float] = {}
    for i in 1 + peaks[np.argsort(-middle[peaks])]:
        speed = 2 * float(halves[i])
        # Its lines must not be just those of its double or its triple, which may be a fault's.
        own = max(plain[0, i], min(plain[1:3, i]), first[i] - _LUCK)
        if low * (1 - TOLERANCE) < speed < high * (1 + TOLERANCE) and own >= least / 2:
            kept = given
        elif own >= least and not _hums(speed):
            kept = others
        else:
            continue
        apart = max(_APART * speed, 1 / spectra.seconds)
        if len(kept) < _MOST and all(abs(speed - other) > apart for other in kept):
            kept[speed] = float(evidence[i])
    return given, others


def _hums(hertz: float) -> bool:
    return any(abs(hertz / (k * mains) - 1) < 3 * _STEP for mains in MAINS for k in (1, 2))


def _between(lines: NDArray[np.float32], places: NDArray[np.floating]) -> NDArray[np.float32]:
    """By a parabola through the three nearest bins, which is the shape of a line in dB."""
    nearest = np.rint(places)
    offset, at = places - nearest, nearest.astype(np.intp)
    before, top, after = (lines.take(at + k, mode="clip") for k in (-1, 0, 1))
    return np.asarray(top + offset / 2 * (after - before + offset * (after + before - 2 * top)))
