"""What impacts leave in envelope spectra: trains of lines, humps, or only a raised floor."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from judder.backend import cpu
from judder.features.envelope import HARMONICS, EnvelopeSpectra

COMPARABLE = 0.8  # of a depth
NOISE = 6.0  # dB of prominence that noise often reaches
MAINS = 50, 60  # Hz
_MAINS_ERROR = 0.0012  # grids hold their frequency to about 0.1%
_MOTOR_SLIP = 0.04  # how far an induction motor lags its supply
_MOST_TRAINS = 64


@dataclass(frozen=True)
class Thresholds:
    """The defaults are what scripts/screening_thresholds.py finds on simulated machines."""

    # What noise does not reach:
    prominence: float = 9.75  # dB
    shaft: float = 4.0  # dB of shaft harmonics
    significance: float = 3.5  # of a hump, in standard deviations
    # What sound bearings do not reach:
    raw_depth: float = 0.108
    whitened_depth: float = 0.054
    hump_depth: float = 0.09
    floor_rise: float = 7.6  # dB
    # What it takes to rule out a fault:
    turns: float = 16  # of the shaft
    bandwidth: float = 4500  # Hz


@dataclass(frozen=True)
class Train:
    """Impacts at `rate` Hz, as one row of the spectra shows them."""

    row: int
    rate: float
    depth: float  # the geometric mean over the harmonics
    sharp: bool = False  # every harmonic is deep
    tonal: bool = False  # whitening removes it, so it comes from a comb of steady tones
    spread: float = 0  # the share of `rate` by which humps reach to either side; 0 for lines

    @property
    def doubtful(self) -> bool:
        """Fast and regular impacts look like this, but so do the tones of gears and drives."""
        return self.tonal and not self.sharp

    def electrical(self, speed: float) -> bool:
        """At a rate at which the supply pulls on a motor's iron, or a rectifier fires."""
        if any(abs(self.rate / k / hertz - 1) < _MAINS_ERROR for hertz in MAINS for k in (2, 4, 6)):
            return True
        # A drive's tones lie twice its output frequency apart: once a turn for each pole, and slip.
        order = self.rate / speed
        return self.tonal and any(0 < order / poles - 1 < _MOTOR_SLIP for poles in (2, 4, 6, 8))


def find_trains(spectra: EnvelopeSpectra, limits: Thresholds) -> list[Train]:
    """The trains of lines that reach these thresholds, deepest first, without overtones."""
    gates = np.where(spectra.whitened, limits.whitened_depth, limits.raw_depth).astype(float)
    found = np.zeros((spectra.spectrum_prominence.size // HARMONICS - 1, 5))
    lines = spectra.depth, spectra.floor, spectra.prominence, spectra.whitened_prominence
    cpu.find_trains(*lines, gates, limits.prominence, found)
    deepest = sorted(found[found[:, 0] > 0].tolist(), reverse=True)[:_MOST_TRAINS]
    trains = [
        Train(int(row), at * spectra.step, depth, bool(sharp), not survives)
        for depth, row, at, sharp, survives in deepest
    ]
    return _without_overtones(spectra, trains) if trains[1:] else trains


def find_humps(
    spectra: EnvelopeSpectra, rates: ArrayLike, spreads: ArrayLike, speed: float, limits: Thresholds
) -> list[Train]:
    """For each rate, the impacts whose power lies within its spread of it and of its double.

    A depth is that of one line with a hump's power, or 0 where noise could explain the hump. Only
    whitened bands count, without the lines of the shaft and of the mains.
    """
    rows, rates = np.flatnonzero(spectra.whitened), np.asarray(rates)
    centres = np.outer([1, 2], rates)
    widths = centres * np.asarray(spreads)
    first, last = spectra.find_bins(centres - widths) - 1, spectra.find_bins(centres + widths)
    # The mean of power that is averaged over n segments is n / (n - 1/3) times its median.
    usual = np.square(spectra.floor[rows]) * (spectra.segments / (spectra.segments - 1 / 3))
    between = usual[:, spectra.find_bins(np.outer([0.5, 1.5, 2.5], rates))]
    base = (between[:, 1:] + between[:, :-1]) / 2

    hertz = np.arange(last.max() + 1, dtype=np.float32) * spectra.step
    locked = np.array([speed, *(2 * mains for mains in MAINS)], np.float32)[:, None]
    gaps = np.abs(hertz - np.rint(hertz / locked) * locked).min(0)
    free = gaps > 1.5 / spectra.seconds + 0.002 * hertz
    power = np.where(free, np.square(spectra.depth[rows, : hertz.size]), usual[:, : hertz.size])
    total = power.cumsum(1, dtype=np.float64)
    mean = (total[:, last] - total[:, first]) / (last - first)

    lines = (last - first) * spectra.step * spectra.seconds / 1.5  # Hann's noise bandwidth
    significance = (np.log(mean / base + 1e-9) * np.sqrt(lines * spectra.segments)).min(1)
    depth = (np.maximum(mean - base, 0) * lines).prod(1) ** 0.25
    channels = spectra.channel[-1] + 1  # each is another chance for noise
    depth[significance < math.sqrt(limits.significance**2 + 2 * math.log(channels))] = 0
    best = rows[depth.argmax(0)], rates, depth.max(0), np.asarray(spreads)
    return [
        Train(row, rate, deep, spread=spread)
        for row, rate, deep, spread in zip(*(column.tolist() for column in best), strict=True)
    ]


def floor_rise(spectra: EnvelopeSpectra, speed: float) -> float:
    """How far irregular impacts lift the floor at 2 to 6 orders over that of noise, in dB."""
    first, last = spectra.find_bins([2 * speed, 6 * speed])
    rows = np.flatnonzero(spectra.whitened)
    floor, (low, high) = spectra.floor[rows, first : last + 1], spectra.band[rows].T
    # For Gaussian noise the floor's power is about 1 / (bandwidth × seconds).
    rise = (np.vecdot(floor, floor) * (high - low)).max() * spectra.seconds / floor.shape[1]
    return 10 * math.log10(rise)


def _without_overtones(spectra: EnvelopeSpectra, trains: list[Train]) -> list[Train]:
    """An overtone's lines are harmonics of a slower train, and no deeper than its others."""
    rows, rates = np.array([t.row for t in trains]), np.array([t.rate for t in trains])
    ratio = rates[:, None] / rates
    multiple = np.rint(ratio)
    fast, slow = np.nonzero((multiple >= 2) & (np.abs(ratio - multiple) <= 0.005 * multiple))
    bins = spectra.find_sideband_bins(rates[fast], rates[fast] / multiple[fast, slow])
    below, own, above = np.log(spectra.depth[rows[fast, None, None], bins]).sum(1).T / HARMONICS
    overtones = set(fast[(below + above) / 2 > own + math.log(COMPARABLE)].tolist())
    return [train for i, train in enumerate(trains) if i not in overtones]
