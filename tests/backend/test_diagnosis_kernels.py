import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from judder.backend import cpu
from judder.diagnosis.model import DecisionThresholds
from judder.diagnosis.novelty.prototypes import Prototypes
from tests.reference import diagnosis as reference

SIZES = 1, 2, 3, 5, 9, 17, 33, 257, 2048
THRESHOLDS = DecisionThresholds(3, 0.6, 0.2, 1.3, 0.2, 3, 0.03, 0.9, 0.4, 0.05, 0.7, 0.5)


@pytest.mark.parametrize(("up", "down"), [(1, 4), (4, 5), (7, 3), (160, 441)])
def test_resample(isa, rng, up, down):
    taps = rng.normal(size=(up, 48))
    for count in 0, *SIZES:
        signal = rng.normal(size=(2, (5 + count * down) // up + 48))
        arguments = signal, taps, down, 5, count
        assert_allclose(cpu.resample(*arguments), reference.resample(*arguments), atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_compute_sketch(isa, rng, dtype):
    for size in 40, 255, 768, 1537, 20_000:
        signal = (100 + np.convolve(rng.normal(size=2 * size), [1, 2, 1], "same")).astype(dtype)
        for each in signal[:size], signal[::-2]:
            bits = reference.unpack_sketch(cpu.compute_sketch(each), size)
            assert np.mean(bits != reference.compute_sketch(each)) < 1e-3  # float32 rounding


def test_find_matches_returns_the_shift_between_groups(isa, rng):
    bits = rng.integers(2, size=(2, 4096), dtype=np.uint8)
    inverted_segment = np.roll(1 - bits[0], -1001) ^ (rng.random(4096) < 0.03)
    words = np.packbits([*bits, inverted_segment], bitorder="little").view(np.uint64)
    tracks = np.array([[0, 4096, 0, 32], [64, 4096, 1, 32], [128, 3000, 2, 32]])
    assert cpu.find_matches(words, tracks, 1000, 4096, 0.3).tolist() == [[0, 2, 1001]]
    tracks[2, 2] = 0
    assert cpu.find_matches(words, tracks, 1000, 4096, 0.3).tolist() == []


@pytest.mark.parametrize("track", [[-1, 64, 0, 1], [1, 65, 0, 1], [0, 64, 1, 1], [0, 64, 0, -1]])
def test_find_matches_rejects_an_invalid_track(track):
    with pytest.raises(ValueError, match="must"):
        cpu.find_matches(np.zeros(2, np.uint64), np.array([track]), 62, 256, 0.1)


def test_float32_windows_give_float64_results(isa, rng):
    for size in SIZES:
        single = (100 + rng.normal(size=(3, 2, size))).astype(np.float32)
        double, gain = single.astype(np.float64), np.array([0.5, 3])
        assert_array_equal(cpu.moments(single), cpu.moments(double))
        for pair in zip(cpu.centre(single, gain), cpu.centre(double, gain), strict=True):
            assert_array_equal(*pair)


def test_moments_and_centring(isa, rng):
    gain = np.array([0.5, 3])
    for size in SIZES:
        windows = 1e6 + rng.normal(size=(3, 2, size)).round(1)
        assert_allclose(cpu.moments(windows), reference.moments(windows), atol=1e-7)
        pairs = zip(cpu.centre(windows, gain), reference.centre(windows, gain), strict=True)
        for actual, expected in pairs:
            assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("last_sample", [np.nan, np.inf, 1e300, 0.1])
def test_constant_or_non_finite_window_is_centred_to_zeros(isa, last_sample):
    windows = np.full((1, 1, 37), 0.1)
    windows[..., -1] = last_sample
    centred, variance = cpu.centre(windows, np.ones(1))
    assert not centred.any()
    assert variance == 0 if last_sample == 0.1 else not np.isfinite(variance)


def test_centre_distinguishes_dropout_from_clipping(isa, rng):
    tone = np.sin(np.arange(2048) / 200) + rng.normal(0, 0.01, 2048)
    windows = np.tile(tone, (4, 1, 1))
    windows[0, 0, 700:956], windows[1, 0, -256:], windows[2, 0, 700:800] = 0, 0.3, 0
    windows[3] = tone.clip(-0.5, 0.5)
    assert (cpu.centre(windows, np.ones(1))[1][:, 0] > 0).tolist() == [False, False, True, True]


@pytest.mark.parametrize("count", [0, 1, 67])
def test_evidence(isa, rng, count):
    groups = np.array([[40 - size, 40, rms] for size in SIZES[:-2] for rms in (0, 2)])
    views = rng.normal(0, 3, (count, 2, 40)).astype(np.float32)
    arguments = views, groups, rng.random((count, 3)), rng.random((count, 2)), np.full(2, 0.2)
    for actual, expected in zip(
        cpu.evidence(*arguments), reference.evidence(*arguments), strict=True
    ):
        assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize(("classes", "channels", "size"), [(1, 1, 17), (3, 1, 49), (5, 3, 33)])
def test_judge(isa, rng, classes, channels, size):
    count, shape = 300, (4 * classes + 1, channels, size)
    class_indices = np.r_[np.arange(4 * classes) % classes, -1]
    axes = np.tile(np.eye(size + 2, size), (channels, 1, 1)) + rng.normal(0, 0.01, (size + 2, size))
    centres = rng.normal(0, 0.5, shape) * np.append(np.ones(size - 1), 5)
    arrays = [a.astype(np.float32) for a in (axes, centres, *rng.uniform(0.5, 2, (2, *shape)))]
    sources, live = rng.integers(len(class_indices), size=count), rng.integers(1, 9, (count, 1))
    summaries = np.pad(centres[sources], [(0, 0), (0, 0), (0, 2)]).reshape(count, -1)
    summaries += rng.normal(size=summaries.shape) * rng.uniform(0, 2, (count, 1))
    votes = rng.dirichlet(np.ones(classes), count) + np.eye(classes)[class_indices[sources]] * 0.3
    means = np.column_stack([rng.uniform(1, 6, count), np.ones(count), votes / 1.3, summaries])

    widths = rng.uniform(0.7, 1.4, len(class_indices)).astype(np.float32)
    arguments = live * means, Prototypes(*arrays, widths, class_indices), THRESHOLDS
    status, *outputs = cpu.judge(*arguments)
    expected_status, *expected_outputs = reference.judge(*arguments)
    assert_array_equal(status, expected_status)
    assert len(set(status)) == 3 + (classes > 1)
    for actual, expected in zip(outputs, expected_outputs, strict=True):
        assert_allclose(actual, expected, rtol=1e-3, atol=1e-5)


def test_ranges_and_sizes_are_checked():
    views, ones = np.zeros((1, 1, 8), np.float32), np.ones((1, 1))
    for group in [0, 9, 0], [-1, 2, 0], [3, 3, 0]:
        with pytest.raises(ValueError, match="range of the features"):
            cpu.evidence(views, np.array([group]), ones, ones, ones[0])
    with pytest.raises(ValueError, match="too short"):
        cpu.resample(np.zeros((1, 16)), np.zeros((1, 16)), 1, 0, 2)
    prototypes = [np.ones((1, 1, 17), np.float32)] * 4
    widths, class_indices = np.ones(2, np.float32), np.zeros(1, np.int64)
    with pytest.raises(ValueError, match="must hold a probability"):
        cpu.judge(np.ones((1, 3)), Prototypes(*prototypes, widths[:1], class_indices), THRESHOLDS)
    with pytest.raises(ValueError, match="widths"):
        cpu.judge(np.ones((1, 4)), Prototypes(*prototypes, widths, class_indices), THRESHOLDS)
    with pytest.raises(ValueError, match="rules must be finite"):
        cpu.judge(
            np.ones((1, 4)),
            Prototypes(*prototypes, widths[:1], class_indices),
            DecisionThresholds(max_distance=np.nan),
        )
