"""Each feature kernel beside its baselines and its NumPy reference, on one thread and on all."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyfftw
import pytest
import scipy.fft
import scipy.signal
from numpy.lib.stride_tricks import sliding_window_view

from judder import features
from judder.features.band_features import get_feature_plan
from tests.reference import features as reference

BATCH_SAMPLES = 1 << 23  # 32 MB in and as much out: a batch exceeds every cache
BLOCK_SAMPLES = 1 << 16  # the fastest power of two for pyFFTW


class BlockedFftw:
    """Plans once, and then transforms cache-sized blocks in per-thread buffers."""

    def __init__(self, length, threads, segment=None, hop=None):
        self.block_size = BLOCK_SAMPLES // length
        self.pool = ThreadPoolExecutor(threads)
        self.hop = hop
        shape, self.result_shape = (length,), (length // 2,)
        if segment:
            shape = (length // hop + 1, segment)
            self.result_shape = (shape[0], segment // 2 + 1)
            taper = scipy.signal.get_window("hann", segment)
            self.taper = np.tile(taper / taper.sum(), (shape[0], 1)).astype(np.float32)
        self.workers = [
            (
                pyfftw.builders.rfft(
                    pyfftw.empty_aligned((self.block_size, *shape), np.float32),
                    planner_effort="FFTW_MEASURE",
                    threads=1,
                ),
                np.zeros((self.block_size, length + (segment or 0)), np.float32),
            )
            for _ in range(threads)
        ]

    def __call__(self, windows):
        out = np.empty((len(windows), *self.result_shape), np.float32)
        thread_slices = (np.array_split(array, len(self.workers)) for array in (windows, out))
        list(self.pool.map(self.transform_windows, self.workers, *thread_slices))
        return out.swapaxes(1, -1)  # a view: the baseline's time excludes the transpose

    def transform_windows(self, worker, windows, out):
        plan, padded = worker
        segment = plan.input_shape[-1]
        frames = sliding_window_view(padded, segment, axis=-1)[:, :: self.hop]
        for first in range(0, len(windows), self.block_size):
            block = windows[first : first + self.block_size]
            count = len(block)
            if self.hop:
                padded[:count, segment // 2 : -segment // 2] = block
                np.multiply(frames, self.taper, out=plan.input_array)
            else:
                plan.input_array[:count] = block
            plan.execute()
            np.abs(plan.output_array[:count, ..., : out.shape[-1]], out=out[first : first + count])


def compute_scipy_spectrum(windows, threads=1):
    return np.abs(scipy.fft.rfft(windows, workers=threads)[..., : windows.shape[-1] // 2])


def compute_scipy_stft(windows, threads=1, segment=64, hop=32):
    with scipy.fft.set_workers(threads):
        return np.abs(scipy.signal.stft(windows, nperseg=segment, noverlap=segment - hop)[2])


def compute_numpy_views(windows):
    return reference.views(windows, *get_feature_plan(windows.shape[-1]))


def time_batch(benchmark, function, windows, compute_expected, rounds):
    result = benchmark.pedantic(function, (windows,), rounds=rounds, warmup_rounds=1)
    checked_rows = [0, 1, -2, -1]
    np.testing.assert_allclose(
        result[checked_rows], compute_expected(windows[checked_rows]), rtol=1e-4, atol=1e-3
    )


@pytest.fixture
def make_batch(rng):
    return lambda length: rng.standard_normal((BATCH_SAMPLES // length, length), np.float32)


@pytest.mark.parametrize("library", ["judder", "pyfftw", "scipy", "numpy"])
@pytest.mark.parametrize("length", [256, 1000, 1024, 4099, 16_384])
def test_spectrum(benchmark, make_batch, threads, length, library):
    benchmark.group = f"spectrum, {BATCH_SAMPLES // length} × {length}, {threads} threads"
    function = {
        "judder": lambda: features.spectrum,
        "pyfftw": lambda: BlockedFftw(length, threads),
        "scipy": lambda: lambda windows: compute_scipy_spectrum(windows, threads),
        "numpy": lambda: reference.spectrum,
    }[library]()
    time_batch(
        benchmark, function, make_batch(length), reference.spectrum, 2 if library == "numpy" else 7
    )


@pytest.mark.parametrize("library", ["judder", "pyfftw", "scipy", "numpy"])
@pytest.mark.parametrize(("length", "segment"), [(1024, 64), (2048, 128)])
def test_stft(benchmark, make_batch, threads, length, segment, library):
    benchmark.group = f"stft {segment}/32, {BATCH_SAMPLES // length} × {length}, {threads} threads"

    def compute_expected(windows):
        return reference.stft(windows, segment)

    function = {
        "judder": lambda: lambda windows: features.stft(windows, segment),
        "pyfftw": lambda: BlockedFftw(length, threads, segment, 32),
        "scipy": lambda: lambda windows: compute_scipy_stft(windows, threads, segment),
        "numpy": lambda: compute_expected,
    }[library]()
    time_batch(
        benchmark,
        function,
        make_batch(length),
        compute_expected,
        2 if library in ("scipy", "numpy") else 7,
    )


@pytest.mark.parametrize(("function", "rounds"), [(features.views, 7), (compute_numpy_views, 2)])
def test_views(benchmark, make_batch, threads, function, rounds):
    benchmark.group = f"views, {BATCH_SAMPLES // 1024} × 1024, {threads} threads"
    time_batch(benchmark, function, make_batch(1024), compute_numpy_views, rounds)


@pytest.mark.parametrize("side", ["judder", "baseline"])
@pytest.mark.parametrize("length", [256, 1000, 1024, 4099, 16_384])
@pytest.mark.parametrize(
    "baseline", [compute_scipy_spectrum, compute_scipy_stft, compute_numpy_views]
)
def test_one_window(benchmark, rng, baseline, length, side):
    name = baseline.__name__.split("_")[-1]
    benchmark.group = f"{name}, one window of {length}"
    window = rng.standard_normal(length, np.float32)
    function = getattr(features, name) if side == "judder" else baseline
    result = benchmark.pedantic(function, (window,), rounds=10, iterations=5, warmup_rounds=2)
    np.testing.assert_allclose(result, baseline(window), rtol=1e-4, atol=1e-3)
