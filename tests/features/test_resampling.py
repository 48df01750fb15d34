import numpy as np
import pytest
import scipy.signal

from judder.features.resampling import Resampler, find_common_rate, resample

RATES = [(48_000, 12_000), (50_000, 9600), (12_000, 9600), (48_828, 25_600), (11_600, 12_000)]


def make_tone(hertz, rate, count):
    return np.sin(2 * np.pi * hertz * np.arange(count) / rate)


@pytest.mark.parametrize(("source_rate", "target_rate"), RATES)
def test_passband_tone_keeps_its_amplitude_and_phase(source_rate, target_rate):
    resampler = Resampler(source_rate, target_rate)
    hertz, true_rate = (
        0.47 * min(source_rate, target_rate),
        source_rate * resampler.up / resampler.down,
    )
    output = resampler.push(make_tone(hertz, source_rate, 20_000), last=True)
    assert true_rate == pytest.approx(target_rate, rel=1e-6)
    assert len(output) == -(-20_000 * resampler.up // resampler.down)
    np.testing.assert_allclose(
        output[60:-60], make_tone(hertz, true_rate, len(output))[60:-60], atol=3e-4
    )


@pytest.mark.parametrize(("source_rate", "target_rate"), RATES[:-1])
def test_stopband_attenuation_is_80_db(source_rate, target_rate):
    for hertz in np.linspace(0.526 * target_rate, source_rate / 2, 7):
        assert (
            np.abs(
                resample(make_tone(hertz, source_rate, 8000), source_rate, target_rate)[60:-60]
            ).max()
            < 1e-4
        )


def test_band_limited_signal_matches_scipy(rng):
    signal = scipy.signal.resample(rng.normal(size=500), 10_000)
    expected = scipy.signal.resample_poly(signal, 1, 4, window=("kaiser", 10))
    np.testing.assert_allclose(
        resample(signal, 48_000, 12_000)[60:-60], expected[60:-60], atol=1e-3
    )


@pytest.mark.parametrize(("source_rate", "target_rate"), RATES)
def test_result_is_independent_of_chunk_size(rng, source_rate, target_rate):
    signal, resampler = rng.normal(size=(2, 5000)), Resampler(source_rate, target_rate)
    *chunks, last = np.split(signal, np.sort([0, 1, *rng.integers(5000, size=30)]), axis=1)
    parts = [*map(resampler.push, chunks), resampler.push(last, last=True)]
    np.testing.assert_array_equal(np.hstack(parts), resample(signal, source_rate, target_rate))


def test_nearly_equal_or_unknown_rates_pass_samples_through(rng):
    signal = rng.normal(size=100)
    for source_rate, target_rate in (12_001, 12_000), (None, 12_000), (12_000, None):
        np.testing.assert_array_equal(resample(signal, source_rate, target_rate), signal)
    assert find_common_rate([12_001, 12_000]) == 12_000


def test_rate_in_kilohertz_is_rejected():
    with pytest.raises(ValueError, match="both are in Hz"):
        Resampler(48_000, 12)
