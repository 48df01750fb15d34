import numpy as np
import pytest
import scipy.signal
from numpy.testing import assert_allclose, assert_array_equal

from judder.backend import cpu

each_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def count_clipped(samples):
    counts = np.unique(samples, return_counts=True)[1]
    pairs = (counts[:2], counts[:-3:-1]) if len(counts) > 1 else ()
    return sum(extreme for extreme, adjacent in pairs if extreme >= 5 and extreme > 3 * adjacent)


@each_dtype
@pytest.mark.parametrize("length", [1, 7, 33, 500])
def test_window_levels_equal_numpys(isa, rng, dtype, length):
    noise = rng.normal(size=(2, 600))
    signal = np.array([noise + 100, noise.clip(-1, 1.5), np.rint(2 * noise), 0 * noise], dtype)
    starts = [0, 3, 600 - length]
    rms, clipped_counts = cpu.measure_windows(signal, starts, length)
    windows = np.stack([signal[..., start : start + length] for start in starts], axis=1)
    assert_allclose(rms, windows.std(axis=-1, dtype=np.float64), atol=1e-9)
    assert_array_equal(clipped_counts, np.apply_along_axis(count_clipped, -1, windows))
    assert clipped_counts[1].all() or length < 500


@each_dtype
@pytest.mark.parametrize("length", [128, 1000, 4096])
def test_segment_amplitudes_equal_scipys(isa, rng, dtype, length):
    segments = (50 + rng.normal(size=(3, 2, length))).astype(dtype)
    edges = np.array([1, 2, 5, 14, 31, length // 2 - 1])
    limits = np.full((2, 5), np.inf, np.float32)
    peaks, lines, low_bins = cpu.measure_segments(segments, edges, limits, 5, 1e30, 20)
    taper = scipy.signal.windows.hann(2 * length + 1)[1::2]
    power = scipy.signal.periodogram(segments.astype(float), window=taper, scaling="spectrum")[1]
    expected = np.sqrt(2 * power)
    assert_allclose(low_bins[..., 1:], expected[..., 1:20], atol=1e-5)
    assert_allclose(peaks, np.maximum.reduceat(expected, edges, axis=-1)[..., :-1], atol=1e-5)
    assert not lines.any()


def test_only_a_narrow_peak_above_its_limit_is_a_line(isa, rng):
    tone = np.sin(2 * np.pi * 300.3 * np.arange(4096) / 4096)
    noise = rng.normal(size=4096)
    with_gap = np.where(np.arange(4096) % 1000 == 999, np.nan, tone + 0.1 * noise)
    segments = np.array([[tone + 0.1 * noise], [with_gap], [0.2 * tone], [100 * noise]])
    limits = np.full((1, 3), 0.5, np.float32)
    edges = np.array([1, 200, 400, 2000])
    _, lines, low_bins = cpu.measure_segments(segments, edges, limits, 5.6, 1e30, 4)
    amplitude = np.sinc(0.3) / (1 - 0.3**2)  # of a Hann taper, 0.3 bins off its centre
    assert_allclose(lines[:2, 0], [[amplitude / 0.5, 300.3, amplitude, 1]] * 2, atol=0.02)
    assert not lines[2:].any()
    assert np.isnan(low_bins).any(axis=(1, 2)).tolist() == [False, True, False, False]


@pytest.mark.parametrize(("source", "target"), [("f4", "f4"), ("f8", "f8"), ("f8", "f4")])
def test_chunks_are_joined_and_a_nan_is_reported(isa, rng, source, target):
    samples = rng.normal(size=(50, 2, 3)).astype(source).T
    out = np.zeros((3, 2, 52), target)
    assert not cpu.join_chunks(
        [samples[..., :9].copy(), samples[..., :0], samples[..., 9:]], out, 1
    )
    assert_array_equal(out, np.pad(samples.astype(target), [(0, 0), (0, 0), (1, 1)]))
    for index in 0, 17, 49:
        with_nan = samples.copy()
        with_nan[2, 1, index] = np.nan
        assert cpu.join_chunks([with_nan], out, 0)


def test_out_of_range_indices_are_rejected():
    signal, limits = np.zeros((1, 1, 64), np.float32), np.ones((1, 1), np.float32)
    with pytest.raises(ValueError, match="within the signal"):
        cpu.measure_windows(signal, [60], 5)
    with pytest.raises(ValueError, match="must fit in out"):
        cpu.join_chunks([signal], signal.copy(), 1)
    for edges, message in ([0, 5], "positive"), ([5, 4], "sorted"), ([1, 32], "out of range"):
        with pytest.raises(ValueError, match=message):
            cpu.measure_segments(signal, np.array(edges), limits, 5, 1e30, 0)
