"""The kernels of screening in plain NumPy, each with the kernel's own signature."""

import numpy as np


def envelope_power(signal, centre, scale, starts, length, size, bands, plain, envelopes):
    """Add the segments' power spectra to `plain`, and those of their envelopes to `envelopes`."""
    taper = np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2
    for start in starts:
        segment = (signal[start : start + length].astype(np.float64) - centre) * scale
        spectrum = np.fft.rfft(segment * taper, size)
        plain += np.abs(spectrum) ** 2
        for (first, last, points), rows in zip(bands, np.split(envelopes, len(bands)), strict=True):
            band = spectrum[first:last]
            whitened_band = band / (np.abs(band) + 1e-20)
            for row, bins in zip(rows, (band, whitened_band), strict=True):
                envelope = np.abs(np.fft.ifft(bins, points, norm="forward"))
                row += np.abs(np.fft.rfft(envelope)[: row.size]) ** 2


def measure_lines(lines, scale, block, floor, prominence):
    """Convert `lines` from power to amplitude, and write their noise floor and prominence in dB."""
    lines[:] = np.sqrt(lines * scale[:, None]) + 1e-7
    medians = np.sort(lines.reshape(len(lines), -1, block))[..., block // 2]
    padded_medians = np.concatenate([medians[:, :1], medians, medians[:, -1:]], 1)
    ramp = np.arange(block, dtype=lines.dtype) / block
    interpolated = padded_medians[:, :-1, None] + np.diff(padded_medians)[..., None] * ramp
    floor[:] = interpolated.reshape(len(lines), -1)[:, block // 2 : -block // 2]
    prominence[:] = np.log(np.maximum(lines / floor, 1)) * float(20 / np.log(10))


def find_trains(depth, floor, prominence, whitened, gates, min_prominence, trains):
    """Write to row k of `trains` the deepest harmonic series whose fundamental is in bin k."""
    peak_bin_count, bin_count = len(trains), depth.shape[1]
    left, height, right = (depth[:, 6 + k : peak_bin_count + k] for k in (-1, 0, 1))
    is_above_gate = (prominence[:, 6:peak_bin_count] > min_prominence - 3) & (
        height > np.float32(gates / 2)[:, None]
    )
    row, peak = np.nonzero(is_above_gate & (height > left) & (height >= right))
    peak, gate = peak + 6, gates[row]
    left, height, right = np.log(depth[row, peak + np.c_[-1:2]], dtype=np.float64)
    fractional_bin = peak + (right - left) / (4 * height - 2 * left - 2 * right)

    # (3 neighbouring bins, 5 harmonics, peaks)
    bins = np.rint(np.c_[1:6] * fractional_bin).astype(int) + np.c_[-1:2][..., None]
    low_harmonics, high_harmonics = bins[:, :3], np.minimum(bins[:, 3:], bin_count - 1)
    levels = np.sort(prominence[row, low_harmonics].max(0), 0)
    excess = np.maximum(depth[row, low_harmonics].max(0) - floor[row, low_harmonics[1]], 1e-3)
    mean_excess, is_uniform = np.cbrt(excess.prod(0)), excess.min(0) >= 0.17 * excess.max(0)
    survives_whitening = whitened[low_harmonics].max(0).mean(0) >= min_prominence
    has_high_harmonics = (np.sqrt(depth[row, high_harmonics].max(0).prod(0)) >= gate / 2) | (
        bins[2, 4] >= bin_count
    )
    is_sharp = (excess.min(0) >= gate) & (survives_whitening | has_high_harmonics)
    is_prominent = levels[0] + 2 * levels[1] >= 3 * min_prominence
    accepted = np.flatnonzero(
        is_prominent & (mean_excess >= gate) & (survives_whitening | is_sharp | is_uniform)
    )
    accepted = accepted[np.argsort(mean_excess[accepted])]  # the deepest of a bin is written last
    trains[peak[accepted]] = np.array(
        [mean_excess, row, fractional_bin, is_sharp, survives_whitening]
    ).T[accepted]
