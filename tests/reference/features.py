"""The features in plain float64 NumPy, each with the name of its kernel."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def spectrum(windows):
    windows = np.asarray(windows, np.float64)
    return np.abs(np.fft.rfft(windows))[..., : windows.shape[-1] // 2]


def stft(windows, segment=64, hop=32):
    windows = np.asarray(windows, np.float64)
    edge_padding = segment // 2
    hop_padding = -(windows.shape[-1] + 2 * edge_padding - segment) % hop % segment
    padded = np.pad(
        windows, [(0, 0)] * (windows.ndim - 1) + [(edge_padding, edge_padding + hop_padding)]
    )
    return _compute_frame_spectra(padded, segment, hop).swapaxes(-1, -2)


def _compute_frame_spectra(samples, segment, hop):
    frames = sliding_window_view(samples, segment, axis=-1)[..., ::hop, :]
    taper = np.hanning(segment + 1)[:-1] if segment > 1 else np.ones(1)
    return np.abs(np.fft.rfft(frames * taper / taper.sum()))


def views(windows, taper, bands, segment, hop, ranks, floor=1e-6):
    windows = np.asarray(windows, np.float64)
    rms = np.maximum(windows.std(axis=-1, keepdims=True), 1e-30)
    standardized = (windows - windows.mean(axis=-1, keepdims=True)) / rms
    bins = np.abs(np.fft.rfft(standardized * taper))
    band_levels = [
        np.mean(bins[..., start:stop] ** power, axis=-1) ** (1 / power)
        for start, stop, power in bands
    ]
    quantiles = np.sort(_compute_frame_spectra(standardized, segment, hop), axis=-2)[..., ranks, :]
    quantiles = (quantiles.reshape(*windows.shape[:-1], -1) + floor) * rms
    return np.log(np.concatenate([np.stack(band_levels, axis=-1) + floor, quantiles], axis=-1))
