import numpy as np
import pytest
import scipy.signal

from judder import features
from tests.reference import features as reference

LONG_LENGTHS = 1000, 2310, 4099, 8198, 50_000, 65_537, 600_000


def assert_close(actual, expected):
    """To float32's rounding of the largest value, which every bin of an FFT shares."""
    assert actual.dtype == np.float32
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6 * expected.max(initial=0))


def test_spectrum_of_every_length(hardware, rng):
    for length in [*range(1, 530), *(2**k for k in range(10, 15)), *LONG_LENGTHS]:
        windows = rng.standard_normal((3, length), np.float32)
        assert_close(features.spectrum(windows, device=hardware), reference.spectrum(windows))


@pytest.mark.parametrize("hop", [1, 7, 32, 150])
def test_stft_of_every_segment(hardware, rng, hop):
    for segment in [*range(1, 70), 100, 127, 128, 256, 257]:
        windows = rng.standard_normal((3, segment + rng.integers(200)), np.float32)
        assert_close(
            features.stft(windows, segment, hop, device=hardware),
            reference.stft(windows, segment, hop),
        )


@pytest.mark.parametrize(
    ("length", "segment", "hop"),
    [
        (1024, 64, 32),
        (2048, 128, 32),
        (1000, 128, 15),
        (4099, 63, 20),
        (64, 64, 64),
        (300, 16, 50),
        (9, 1, 1),
        (16_384, 4096, 1000),
        (9001, 8192, 3001),
        (3000, 512, 129),
        (100_003, 64, 32),
    ],
)
def test_stft_equals_scipy(hardware, rng, length, segment, hop):
    windows = rng.standard_normal((5, length))
    expected = abs(scipy.signal.stft(windows, nperseg=segment, noverlap=segment - hop)[2])
    assert_close(features.stft(windows, segment, hop, device=hardware), expected)
    np.testing.assert_allclose(reference.stft(windows, segment, hop), expected, atol=1e-12)


@pytest.mark.parametrize("gain", [1e-30, 1e-12, 1e12, 1e30])
@pytest.mark.parametrize("length", [1024, 4099])
def test_squares_neither_overflow_nor_vanish(hardware, rng, gain, length):
    windows = gain * rng.standard_normal((2, length))
    assert_close(features.spectrum(windows, device=hardware), reference.spectrum(windows))
    assert_close(features.stft(windows, device=hardware), reference.stft(windows))


def test_a_quiet_frame_is_exact_beside_a_loud_one(hardware, rng):
    window = rng.standard_normal(512) * np.repeat([1e25, 1e-25], 256)
    assert_close(features.stft(window, device=hardware)[:, 9:], reference.stft(window)[:, 9:])


@pytest.mark.parametrize("segment", [63, 64])
def test_nan_spoils_just_the_frames_that_hold_it(hardware, rng, segment):
    window = rng.standard_normal(1024)
    window[500] = np.nan
    expected = reference.stft(window, segment)
    np.testing.assert_allclose(
        features.stft(window, segment, device=hardware), expected, atol=1e-6, equal_nan=True
    )
    assert np.isnan(expected).any(axis=0).sum() == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"segment": 101}, "segment=101 does not fit windows of 100"),
        ({"segment": 0}, "segment must be .* not 0"),
        ({"hop": -1}, "hop must be .* not -1"),
        ({"hop": 16.5}, "hop must be a whole number"),
    ],
)
def test_stft_names_a_bad_setting(settings, message):
    with pytest.raises(ValueError, match=message):
        features.stft(np.ones(100), **settings)
