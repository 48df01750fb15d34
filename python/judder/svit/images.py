"""Conversion of windows to log spectrograms, split into the transformer's input patches."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judder._arrays import Float32Array
from judder.backend import DeviceArray, get_backend, is_on_gpu

IMAGES = ("quantiles", "spectrogram")
MIN_WINDOW_LENGTH = 128
IMAGE_SIZE, PATCH_SIZE = 64, 8
QUANTILE_COUNT, MAX_SEGMENT_LENGTH = 8, 256
MAGNITUDE_FLOOR = 1e-5  # relative to a channel's level; keeps the logarithm of 0 finite
CPU_BATCH_SIZE = 1 << 17  # samples; their spectrograms fit in the cache


def iter_batches(row_count: int, row_size: int, device: str = "cpu") -> Iterator[slice]:
    """Yield slices that split `row_count` rows of `row_size` numbers into batches for `device`."""
    batch_size = CPU_BATCH_SIZE if device == "cpu" else get_backend(device).batch_size
    step = max(1, batch_size // row_size)
    return (slice(start, start + step) for start in range(0, row_count, step))


def compute_channel_levels(windows: Float32Array) -> Float32Array:
    """Return each channel's median standard deviation, or 1 where that is 0."""
    deviations = windows.std(axis=2, dtype=np.float64)
    levels: Float32Array = np.median(deviations, axis=0).astype(np.float32)
    return np.where(levels > 0, levels, np.float32(1))


def compute_patches(
    windows: DeviceArray, image: str, levels: Float32Array, device: str = "cpu"
) -> DeviceArray:
    """Convert (n, channels, time) to (n, patches, values) on the device of `windows`.

    The work runs on `device`. Division by the channel `levels` removes the physical unit.
    """
    backend = get_backend(device)
    xp = backend.xp
    scaled = xp.ascontiguousarray(xp.asarray(windows) / xp.asarray(levels[:, None]))
    compute = _compute_quantile_patches if image == "quantiles" else _compute_spectrogram_patches
    patches = compute(scaled, backend)
    return patches if is_on_gpu(windows) else backend.to_host(patches)


def check_overflow(rows: NDArray[Any], source_rows: NDArray[Any] | None = None) -> NDArray[Any]:
    """Return `rows`, computed from windows, or raise ValueError if one is not finite.

    `source_rows` gives each row's index in X, if the rows are not in X's order.
    """
    if not np.isfinite(rows).all():
        row = np.argwhere(~np.isfinite(rows))[0, 0]
        window = row if source_rows is None else source_rows[row]
        raise ValueError(
            f"Window {window} of X is too large for float32, as with a logger's overload code "
            "such as 9.9e37. Remove that window."
        )
    return rows


def _compute_spectrogram_patches(windows: DeviceArray, backend: Any) -> DeviceArray:
    """Return the paper's 64 × 64 image, in 8 × 8 patches."""
    magnitudes = backend.stft(windows, 2 * IMAGE_SIZE, windows.shape[-1] // IMAGE_SIZE)
    log_magnitudes = backend.xp.log(magnitudes[:, :IMAGE_SIZE, :IMAGE_SIZE] + MAGNITUDE_FLOOR)
    grid = IMAGE_SIZE // PATCH_SIZE  # tiles per side
    tiles = log_magnitudes.reshape(len(windows), -1, grid, PATCH_SIZE, grid, PATCH_SIZE)
    return tiles.transpose(0, 2, 4, 1, 3, 5).reshape(len(windows), grid**2, -1)


def _compute_quantile_patches(windows: DeviceArray, backend: Any) -> DeviceArray:
    """Return each frequency's quantiles over time, which are nearly invariant to a time shift."""
    length = windows.shape[-1]
    segment = min(MAX_SEGMENT_LENGTH, 1 << ((length // 4).bit_length() - 1))
    hop = segment // 4
    magnitudes = backend.stft(windows - windows.mean(axis=-1, keepdims=True), segment, hop)
    # Skip the zero-padded frames at both ends: their discontinuity leaks into every bin.
    log_magnitudes = backend.xp.log(magnitudes[:, :-1, 2 : length // hop - 1] + MAGNITUDE_FLOOR)
    if is_on_gpu(log_magnitudes):
        # CuPy's sort orders the whole array by (row, value).
        log_magnitudes = backend.sort_rows(log_magnitudes)
    else:
        log_magnitudes.sort()
    frame_count = log_magnitudes.shape[-1]
    weights = backend.xp.asarray(_get_quantile_weights(frame_count))
    return weights @ log_magnitudes.reshape(len(windows), -1, frame_count).swapaxes(1, 2)


@lru_cache(maxsize=8)
def _get_quantile_weights(frame_count: int) -> Float32Array:
    """Return (quantiles, frames) weights that average each eighth, which may end within a frame."""
    eighths = np.eye(QUANTILE_COUNT, dtype=np.float32).repeat(frame_count, axis=1) / frame_count
    weights: Float32Array = eighths.reshape(QUANTILE_COUNT, frame_count, QUANTILE_COUNT).sum(axis=2)
    return weights
