"""The diagnosis kernels beside NumPy and SciPy, and a complete diagnosis. Data is simulated."""

import numpy as np
import pytest
import scipy.signal
from numpy.testing import assert_allclose

from judder.backend import cpu
from judder.features import resampling, views
from tests.pump import get_trained_model, make_windows, simulate_test_recording
from tests.reference import diagnosis as reference

WINDOW_COUNT = 512


def make_arguments(kernel):
    frozen = get_trained_model().model
    scores = frozen.score_windows(X := make_windows(WINDOW_COUNT))
    probabilities, groups = scores.probabilities.copy(), frozen.novelty.feature_groups
    return {
        "moments": (X,),
        "centre": (X, frozen.gain),
        "evidence": (views(X), groups, probabilities, scores.variance, frozen.min_variance),
        "judge": (scores.evidence, frozen.prototypes[0], frozen.thresholds),
    }[kernel]


@pytest.mark.parametrize("library", [cpu, reference], ids=["judder", "numpy"])
@pytest.mark.parametrize("kernel", ["moments", "centre", "evidence", "judge"])
def test_kernel(benchmark, kernel, library):
    benchmark.group = f"{kernel}, {WINDOW_COUNT} windows"
    arguments = make_arguments(kernel)
    result = benchmark(getattr(library, kernel), *arguments)
    expected = getattr(reference, kernel)(*arguments)
    for actual_part, expected_part in zip(result, expected, strict=True):
        assert_allclose(actual_part, expected_part, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("library", ["judder", "scipy", "numpy"])
@pytest.mark.parametrize("rates", [(48_000, 12_000), (50_000, 9600)], ids=str)
def test_resample(benchmark, rng, rates, library):
    """All three apply the same filter."""
    benchmark.group = f"resample 100,000 samples, {rates}"
    signal, (up, down) = rng.normal(size=100_000), resampling.get_resampling_ratio(*rates)
    taps, expected = resampling._design_filter(up, down), resampling.resample(signal, *rates)
    half_length = taps.shape[1] // 2
    padded = np.pad(signal, (half_length - 1, half_length), "edge")[None]
    full_filter = np.append(taps[:, ::-1].T.ravel(), 0) / up
    result = benchmark(
        {
            "judder": lambda: resampling.resample(signal, *rates),
            "scipy": lambda: scipy.signal.resample_poly(signal, up, down, window=full_filter),
            "numpy": lambda: reference.resample(padded, taps, down, 0, len(expected))[0],
        }[library]
    )
    assert_allclose(result[60:-60], expected[60:-60], atol=1e-9)


@pytest.mark.parametrize(("seconds", "rate"), [(1, 12_000), (100, 12_000), (100, 48_000)])
def test_diagnose(benchmark, seconds, rate):
    benchmark.group = "diagnose, with levels, by a model at 12 kHz"
    assert (
        benchmark(
            get_trained_model().diagnose,
            simulate_test_recording("outer", seconds, sample_rate=rate),
        ).label
        == "outer"
    )
