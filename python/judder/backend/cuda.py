"""The operations of `cpu` on CuPy arrays, by the kernels of csrc/cuda, cuBLAS and cuFFT.

Work is queued on CuPy's current stream. Only `rescale`, `select`, `extend` and prediction wait for
it, once each. This module has the operations of a single network, and re-exports the others.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judder.backend import DeviceArray
from judder.backend.cuda_blas import dots, empty, subtract_product
from judder.backend.cuda_features import batch_size, sort_rows, spectrum, stft, views
from judder.backend.cuda_mixture import consultant
from judder.backend.cuda_runtime import (
    cache_on_devices,
    cupy,
    launch,
    like,
    require_finite,
    use_device,
)
from judder.backend.cuda_svit import encode, mean_dkld, score_supports

__all__ = [
    "consultant",
    "dots",
    "empty",
    "encode",
    "like",
    "mean_dkld",
    "score_supports",
    "sort_rows",
    "spectrum",
    "stft",
    "subtract_product",
    "use_device",
    "views",
]

xp = cupy
to_host = cupy.asnumpy
has_fast_integer_kernels = False
# As on the CPU: one pass of Gram-Schmidt loses orthogonality as 1e-16 times this.
_MAX_SQUARED_CONDITION = 1e8


def uniform_weights(seed: int, scale: float, count: int, features: int) -> DeviceArray:
    weights = empty(count, features, np.float32)
    launch("uniform_weights", seed, scale, weights)
    return weights


def pair_weights(rows: DeviceArray, pairs: DeviceArray, scale: float, floor: float) -> DeviceArray:
    weights = empty(pairs.shape[1], rows.shape[1], np.float32)
    launch("pair_weights", rows, pairs, scale, floor, weights)
    return weights


def bilinear_weights(left: DeviceArray, right: DeviceArray) -> DeviceArray:
    (count, height), width = left.shape, right.shape[1]
    weights = empty(count, height * width, np.float32)
    launch("bilinear_weights", left, right, weights.reshape(count, height, width))
    return weights


def centred_bias(rows: DeviceArray, pairs: DeviceArray, weights: DeviceArray) -> DeviceArray:
    bias = cupy.empty(len(weights), np.float32)
    launch("centred_bias", rows, pairs, weights, bias)
    return bias


def rescale(rows: DeviceArray, centre: DeviceArray, gain: DeviceArray) -> DeviceArray:
    scaled, broken = (
        empty(len(rows), len(centre), np.float32),
        cupy.zeros(1, np.int64),
    )
    launch("rescale", rows, centre, gain, scaled, broken)
    require_finite(not broken[0])
    return scaled


def evaluate(
    rows: DeviceArray,
    row_factors: DeviceArray,
    weights: DeviceArray,
    bias: DeviceArray,
    residual: DeviceArray,
) -> tuple[DeviceArray, DeviceArray, DeviceArray]:
    hidden = dots(rows, weights)
    parts = min(len(rows) // 32 + 1, 256)  # enough blocks for every multiprocessor
    sums = cupy.empty((parts, len(residual) + 1, len(weights)), np.float32)
    launch("evaluate", hidden, bias, row_factors, residual, sums[:, :-1], sums[:, -1])
    totals = sums.sum(axis=0, dtype=np.float64)
    return hidden, totals[:-1], totals[-1]


def prepare(*fields: NDArray[Any]) -> tuple[Callable[[], list[DeviceArray]]]:
    return (cache_on_devices(*fields),)


def predict(rows: DeviceArray, get_fields: Callable[[], list[DeviceArray]]) -> DeviceArray:
    """`rows` may be on the host; then only a batch of them is on the GPU at a time."""
    centre, gain, weights, bias, output, intercept = get_fields()
    scores, broken = cupy.empty((len(rows), len(intercept))), cupy.zeros(1, np.int64)
    step = max(1, batch_size // max(weights.shape))
    for first in range(0, len(rows), step):
        some = cupy.asarray(rows[first : first + step])
        scaled, hidden = (
            empty(len(some), len(centre), np.float32),
            empty(len(some), len(bias)),
        )
        launch("rescale", some, centre, gain, scaled, broken)
        launch("activate", dots(scaled, weights), bias, hidden)
        cupy.add(dots(hidden, output.T), intercept, out=scores[first : first + step])
    require_finite(not broken[0])
    return scores


def gather(hidden: DeviceArray, columns: DeviceArray, out: DeviceArray) -> None:
    launch("gather", hidden, columns, out)


def select(
    cross: DeviceArray,
    norms: DeviceArray,
    gram: DeviceArray | None,
    energy: DeviceArray,
    contractions: DeviceArray,
    every_output: bool,
    nodes: int,
    goal: float,
    quota: int,
) -> DeviceArray:
    """How many it chose is all that the host learns of a round."""
    outputs, count = cross.shape
    gram = empty(0, 0) if gram is None else gram
    rule = contractions, every_output, nodes, goal
    scratch = cupy.empty(count), cupy.empty(outputs), empty(quota, count)
    chosen = cupy.empty(quota, np.int64)
    launch("select", cross.copy(), norms, gram, energy, *rule, *scratch, chosen)
    return chosen[: np.count_nonzero(to_host(chosen) >= 0)]


def extend(
    basis: DeviceArray,
    overlap: DeviceArray,
    ridge: float,
    residual: DeviceArray,
    energy: DeviceArray,
    errors: DeviceArray,
) -> None:
    added, known = overlap.shape
    rows = basis.shape[1] - len(basis)
    earlier, block = basis[:known], basis[known:]
    squared_norms = cupy.empty((2, added))
    launch("compute_squared_norms", block[:, :rows], squared_norms[0])
    block[:, rows:] = cupy.eye(added, len(basis), known) * np.sqrt(ridge)
    subtract_product(block, overlap, earlier)
    _orthonormalise(block, ridge)
    # The last columns of the basis are √ridge·R⁻¹, which bounds the condition number of H.
    launch("compute_squared_norms", block[:, rows:], squared_norms[1])
    if len(basis) * to_host(squared_norms).max(axis=1).prod() > _MAX_SQUARED_CONDITION * ridge:
        subtract_product(block, dots(block, earlier), earlier)
        _orthonormalise(block, 1e-16)

    along, by_output = (
        dots(residual, block),
        empty(len(residual), added),
    )
    subtract_product(residual, along, block)
    parts = residual[:, :rows], residual[:, rows:], block[:, rows:]
    launch("measure", *parts, along, energy, by_output)
    errors[:] = by_output.sum(axis=0)


def _orthonormalise(block: DeviceArray, floor: float) -> None:
    factor = dots(block, block)
    launch("cholesky", factor, floor)
    launch("substitute", factor, block)


def descend(
    gram: DeviceArray,
    cross: DeviceArray,
    energy: DeviceArray,
    alpha: float,
    sweeps: int,
    weights: DeviceArray,
) -> DeviceArray:
    slopes, report = cross.copy(), empty(2, len(cross))
    subtract_product(slopes, weights, gram)
    launch("descend", gram, cross, energy, alpha, sweeps, weights, slopes, report)
    return report
