"""Conversion of windows of any shape and real dtype to the batches that the kernels take."""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from judder._arrays import Float32Array
from judder.backend import DeviceArray, cpu, get_backend, is_on_gpu, use_device


def apply_kernel(
    windows: ArrayLike, device: str | None, kernel: Callable[[Any, DeviceArray], Float32Array]
) -> Float32Array:
    """Call `kernel(backend, batch)` on `device`, or if that is None on the device of `windows`.

    The result has the leading axes of `windows`, and is a CuPy array or CUDA tensor if they are.
    """
    if device in (None, "cpu") and not is_on_gpu(windows):
        batch, leading_shape = _make_batch(windows, (np.float32, np.float64))
        result = kernel(cpu, batch)
        return result.reshape(leading_shape + result.shape[1:])
    backend = get_backend(device := device or "cuda")
    with use_device(windows, device) as array:
        batch, leading_shape = _make_batch(array, (np.float32,))
        result = kernel(backend, backend.xp.asarray(batch))
        result = result.reshape(leading_shape + result.shape[1:])
        return cast(Float32Array, backend.like(windows, result))


def _make_batch(windows: Any, dtypes: tuple[type, ...]) -> tuple[DeviceArray, tuple[int, ...]]:
    """Return `windows` reshaped to (outer, inner, time), and their shape without the time axis.

    Input of one of `dtypes` is copied only if it has more than two leading axes that cannot be
    merged. Masked samples become NaN.
    """
    is_on_host = type(windows) is np.ndarray or not is_on_gpu(windows)
    samples: DeviceArray = np.asarray(windows) if is_on_host else windows
    if samples.dtype.kind not in "fiu":
        raise ValueError(f"windows must contain real numbers, not {samples.dtype}.")
    if samples.ndim == 0 or samples.shape[-1] == 0:
        message = f"windows of shape {samples.shape} have no samples. Put time on the last axis."
        raise ValueError(message)
    if type(windows) is not np.ndarray and np.ma.is_masked(windows):
        samples = np.where(np.ma.getmaskarray(windows), np.nan, samples)
    if samples.dtype not in dtypes or (is_on_host and not samples.flags.aligned):
        samples = samples.astype(np.float32, order="C")
    leading_shape = samples.shape[:-1]
    outer, inner = math.prod(leading_shape[:-1]), leading_shape[-1] if leading_shape else 1
    return samples.reshape(outer, inner, samples.shape[-1]), leading_shape
