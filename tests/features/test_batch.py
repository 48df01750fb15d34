"""Input handling that all features share: shapes, dtypes, strides and invalid values."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from judder import features
from judder.backend import cpu

pytestmark = pytest.mark.parametrize("feature", [features.spectrum, features.stft, features.views])

LAYOUTS = {
    "fortran": np.asfortranarray,
    "reversed": lambda x: x[::-1, ::-1],
    "every other": lambda x: x[::2, ::2],
    "broadcast": lambda x: np.broadcast_to(x[0], (2, 3, x.shape[1])),
    "overlapping": lambda x: sliding_window_view(x, 100, axis=1)[:, ::37].swapaxes(0, 1),
    "five axes": lambda x: x.reshape(2, 1, 3, 2, -1).swapaxes(0, 2),
    "one window": lambda x: x[0],
    "unaligned": lambda x: np.frombuffer(b"x" + x.tobytes(), np.float32, offset=1),
    "big-endian": lambda x: x.astype(">f4"),
    "float64": lambda x: x.astype(np.float64),
    "float16": lambda x: x.astype(np.float16),
    "int16": lambda x: (1000 * x).astype(np.int16),
    "uint8": lambda x: (20 * abs(x)).astype(np.uint8),
    "list": lambda x: x.tolist(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_result_is_independent_of_batch_and_memory_layout(hardware, rng, feature, layout):
    windows = LAYOUTS[layout](rng.standard_normal((6, 600), np.float32))
    contiguous = np.array(windows, np.float32, order="C")
    expected = np.apply_along_axis(feature, -1, contiguous, device=hardware)
    # cuFFT may choose its method by the size of the batch.
    tolerance = 1e-5 * abs(expected).max() if hardware == "cuda" else 0
    result = feature(windows, device=hardware)
    np.testing.assert_allclose(result, expected, rtol=0, atol=tolerance, strict=True)


@pytest.mark.parametrize("shape", [(101, 3, 1031), (37, 70_001)])
@pytest.mark.parametrize(("dtype", "order"), [("d", "C"), ("d", "F"), ("f", "F")])
def test_batches_converted_in_blocks_give_identical_results(isa, rng, feature, shape, dtype, order):
    windows = rng.standard_normal(shape, np.float32)
    np.testing.assert_array_equal(feature(windows.astype(dtype, order)), feature(windows))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_overlapping_channels_are_not_copied(rng, feature, dtype):
    samples = rng.standard_normal((2, 20_000), dtype)
    windows = sliding_window_view(samples, 1024, axis=1)[:, ::64].swapaxes(0, 1)
    tracemalloc.start()
    result = feature(windows)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.nbytes <= peak_bytes < result.nbytes + windows.nbytes / 4


@pytest.mark.parametrize("leading_shape", [(0,), (0, 3), (3, 0), (2, 0, 3)])
def test_empty_batch_keeps_its_shape(feature, leading_shape):
    assert (
        feature(np.empty((*leading_shape, 100))).shape
        == leading_shape + feature(np.ones(100)).shape
    )


@pytest.mark.parametrize("invalid_value", [np.nan, np.inf, -np.inf, np.ma.masked])
@pytest.mark.parametrize("length", [64, 1000, 1024, 1031])
def test_invalid_sample_affects_only_its_own_window(hardware, rng, feature, invalid_value, length):
    clean = rng.standard_normal((20, length), np.float32)
    expected = feature(clean, device=hardware)
    windows = np.ma.array(clean, copy=True)
    invalid_rows = [0, 7, 8, 18]
    windows[invalid_rows, [0, 1, length // 2, length - 1]] = invalid_value
    result = feature(windows, device=hardware)
    assert (~np.isfinite(result[invalid_rows])).all(axis=1).reshape(4, -1).any(axis=1).all()
    np.testing.assert_array_equal(
        np.delete(result, invalid_rows, 0), np.delete(expected, invalid_rows, 0)
    )
    np.testing.assert_array_equal(feature(clean, device=hardware), expected)


@pytest.mark.parametrize("shape", [(301, 1000), (3, 100_000)])
def test_result_is_independent_of_threads_and_concurrent_callers(rng, feature, shape):
    windows = rng.standard_normal(shape, np.float32)
    original_count = cpu.num_threads()
    try:
        cpu.set_num_threads(1)
        expected = feature(windows)
        cpu.set_num_threads(3)
        with ThreadPoolExecutor(3) as callers:
            results = list(callers.map(feature, [windows] * 6))
    finally:
        cpu.set_num_threads(original_count)
    np.testing.assert_array_equal(results, [expected] * 6)


@pytest.mark.parametrize(
    ("windows", "message"),
    [
        (np.ones(100, complex), "real numbers, not complex128"),
        (["1", "2"], "real numbers"),
        (3.0, "no samples"),
        (np.ones((4, 0)), r"\(4, 0\) have no samples"),
    ],
)
def test_invalid_windows_are_rejected(feature, windows, message):
    with pytest.raises(ValueError, match=message):
        feature(windows)
