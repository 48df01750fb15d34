import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import kstest

from judder.backend import cpu
from tests.reference import reductions as reference


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 7, 67])
def test_means(isa, rng, dtype, width):
    rows = rng.normal(5, 1, (300, 2, width)).astype(dtype)[:, 1]
    arguments = rows, 2 * rng.integers(4, size=300), rng.random(300, np.float32), 8
    assert_allclose(cpu.means(*arguments), reference.means(*arguments), rtol=1e-6)
    with pytest.raises(ValueError, match="out of range"):
        cpu.means(*arguments[:3], 6)


@pytest.mark.parametrize(("members", "classes", "scale"), [(1, 2, 1), (2, 37, 1), (2, 5, 1000)])
def test_log_partition(isa, rng, members, classes, scale):
    scores = rng.standard_normal((members, classes, 80), np.float32)
    share, weights = rng.random(80, np.float32), scale * rng.random(members)
    arguments = scores, rng.normal(size=classes), share, weights
    pairs = zip(cpu.log_partition(*arguments), reference.log_partition(*arguments), strict=True)
    for ours, expected in pairs:
        assert_allclose(ours, expected, rtol=1e-4)


def noise(library, length, period, slope, seed=1):
    """(windows, channels, time), as it was added to a tone on an offset."""
    tone = np.sin(np.arange(length, dtype=np.float32))
    windows = np.tile(tone + 3, (2000, 2, 1))
    shapes = np.float32([abs(np.fft.fftfreq(period))])
    amounts = np.full((2000, 1), slope, np.float32)
    noisy = library.add_noise(windows, seed, amounts, shapes, np.full(2000, 2.0))
    return (noisy - (tone - tone.mean())) / (2 * tone.std())


@pytest.mark.parametrize(("length", "period"), [(64, 64), (41, 96), (150, 160)])
@pytest.mark.parametrize("slope", [0, -4])
def test_noise_has_the_references_level_colour_and_distribution(isa, length, period, slope):
    ours, expected = (noise(library, length, period, slope) for library in (cpu, reference))
    assert_allclose(ours.std(axis=2), 1, rtol=1e-4)
    assert_allclose(ours.var(axis=(0, 1)), expected.var(axis=(0, 1)), rtol=0.12)
    bins, wanted = (abs(np.fft.rfft(each))[..., 1:] ** 2 for each in (ours, expected))
    assert_allclose(bins.mean(axis=(0, 1)), wanted.mean(axis=(0, 1)), rtol=0.12)
    assert kstest(bins[..., 5].ravel(), wanted[..., 5].ravel()).pvalue > 1e-3


def test_noise_is_fixed_by_its_seed_and_new_in_each_window_and_channel(isa):
    first, again, other = (noise(cpu, 64, 64, 0, seed) for seed in (1, 1, 2))
    assert_array_equal(first, again)
    for a, b in (first, other), (first[1:], first[:-1]), (first[:, 0], first[:, 1]):
        assert abs(np.mean(a * b)) < 0.015


def test_a_constant_window_gets_no_noise(isa):
    one = np.ones((1, 1), np.float32)
    assert not cpu.add_noise(7 * one[None], 0, one, one.repeat(32, 1), np.ones(1)).any()


def test_each_window_gets_its_own_mix_of_shapes_and_its_own_level(isa, rng):
    windows, bins = rng.standard_normal((3, 2, 64), np.float32), np.array([3, 17, 32])
    shapes = np.float32(abs(np.fft.fftfreq(64, 1 / 64)) == bins[:, None])
    amounts, ratio = 15 * np.eye(3, dtype=np.float32)[[1, 2, 0]], np.array([0.5, 1, 2])
    added = cpu.add_noise(windows, 0, amounts, shapes, ratio) - windows
    assert abs(np.fft.rfft(added)).argmax(axis=2).tolist() == [[17, 17], [32, 32], [3, 3]]
    assert_allclose(added.std(axis=2), ratio[:, None] * windows.std(axis=2), rtol=1e-4)
