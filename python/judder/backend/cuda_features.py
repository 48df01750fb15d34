"""Spectra, spectrograms and views of (outer, inner, time) windows on a GPU."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judder.backend import DeviceArray
from judder.backend.cuda_runtime import compute_fft, cupy, kernels, launch

batch_size = 2**25  # elements per batch, which bounds the memory of intermediate arrays


def spectrum(windows: DeviceArray) -> DeviceArray:
    length = windows.shape[2]
    return _transform_windows(windows, cupy.empty(0, np.float32), length // 2)


def stft(windows: DeviceArray, segment: int, hop: int) -> DeviceArray:
    return _compute_images(windows, segment, hop, *kernels.framing(segment, hop, windows.shape[2]))


def views(
    windows: DeviceArray,
    taper: NDArray[np.float32],
    bands: NDArray[np.int64],
    segment: int,
    hop: int,
    ranks: NDArray[np.int64],
) -> DeviceArray:
    outer, inner, length = windows.shape
    frame_count, bin_count = (length - segment) // hop + 1, segment // 2 + 1
    taper, bands, ranks = map(cupy.asarray, (taper, bands, ranks))
    features = cupy.empty((outer * inner, len(bands) + len(ranks) * bin_count), np.float32)
    for batch, out in _split_batches(windows, length, features):
        standard = cupy.empty((1, len(out), length), np.float32)
        log_rms = cupy.empty(len(out), np.float32)
        launch("standardise", batch, standard[0], log_rms)
        magnitudes = _transform_windows(standard, taper, length // 2 + 1)
        launch("band_levels", magnitudes, bands, out[:, : len(bands)])
        levels = out[:, len(bands) :].reshape(len(out), len(ranks), bin_count)
        if segment == kernels.fused_segment and frame_count <= kernels.most_fused_frames:
            launch("stft_quantiles", standard, hop, frame_count, ranks, log_rms, levels)
        else:
            images = _compute_images(standard, segment, hop, 0, frame_count)
            launch("quantiles", images, ranks, log_rms, levels)
    return features


def sort_rows(array: DeviceArray) -> DeviceArray:
    """Return a float32 array sorted along its last axis, with NaN last."""
    rows = array.reshape(-1, array.shape[-1])
    out = cupy.empty(rows.shape, np.float32)
    launch("sort_rows", rows, out)
    return out.reshape(array.shape)


def _transform_windows(windows: DeviceArray, taper: DeviceArray, bin_count: int) -> DeviceArray:
    outer, inner, length = windows.shape
    magnitudes = cupy.empty((outer * inner, bin_count, 1), np.float32)
    _transform_frames(windows, length, 0, 0, taper, magnitudes)
    return magnitudes[..., 0]


def _compute_images(
    windows: DeviceArray, segment: int, hop: int, start: int, frame_count: int
) -> DeviceArray:
    shape = len(windows) * windows.shape[1], segment // 2 + 1, frame_count
    images = cupy.empty(shape, np.float32)
    if segment == kernels.fused_segment:
        launch("stft", windows, start, hop, images)
    else:
        _transform_frames(windows, segment, start, hop, cupy.asarray(_get_taper(segment)), images)
    return images


def _transform_frames(
    windows: DeviceArray, segment: int, start: int, hop: int, taper: DeviceArray, out: DeviceArray
) -> None:
    """Write the frames' magnitudes to `out`, (windows, bins, frames). An empty `taper` is none."""
    framing = segment, start, hop, taper
    if kernels.fused_segment < segment <= kernels.max_fused_segment and segment.bit_count() == 1:
        launch("transform_power_of_two", windows, *framing, out)
        return
    # cuFFT's real transform may pair two signals of a batch, which would propagate a NaN to the
    # next window. Instead a complex point packs two samples of one frame, if `segment` is even.
    frame_shape = out.shape[2], segment if segment % 2 else segment // 2
    for batch, magnitudes in _split_batches(windows, out.shape[2] * segment, out):
        frames = cupy.empty((len(magnitudes), *frame_shape), np.complex64)
        launch("cut_frames", batch, *framing, frames)
        launch("store_magnitudes", compute_fft(frames), segment, magnitudes)


@lru_cache(maxsize=8)
def _get_taper(segment: int) -> NDArray[np.float32]:
    return np.array([kernels.taper(i, segment) for i in range(segment)], np.float32)


def _split_batches(windows: DeviceArray, size: int, out: DeviceArray) -> Iterator[tuple[Any, Any]]:
    """Yield batches of `windows`, which need `size` elements each, with their rows of `out`."""
    if not out.size:
        return
    outer, inner, _ = windows.shape
    inner_step = max(1, batch_size // size)
    outer_step = max(1, inner_step // inner)
    for i, j in product(range(0, outer, outer_step), range(0, inner, inner_step)):
        batch = windows[i : i + outer_step, j : j + inner_step]
        yield batch, out[i * inner + j :][: len(batch) * batch.shape[1]]
