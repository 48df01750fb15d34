import numpy as np
import pytest
from scipy import signal

from judder.backend import cpu
from judder.datasets import simulate
from judder.features import envelope_orders, envelope_spectra
from tests.reference import envelope as reference

ORDERS = [3.5848, 5.4152]  # outer and inner
WHITENED, HARMONIC = 1, 1  # indices into the result of envelope_orders


def measure_orders(samples, sample_rate=12_000, rpm=1772):
    return envelope_orders(samples, sample_rate, rpm=rpm, orders=ORDERS)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("length", "size", "segments"), [(97, 128, 1), (1001, 1280, 11)])
def test_envelope_power_matches_the_reference(isa, rng, dtype, length, size, segments):
    samples = rng.normal(5, 1, 2 * (length + 50)).astype(dtype)[::2]
    starts = rng.integers(0, 51, segments)
    bands = np.array([[3, 40, 48], [1, size // 2 + 1, size], [size // 4, size // 2, size // 2]])
    results = []
    for kernels in cpu, reference:
        signal_power, envelopes = np.zeros(size // 2 + 1, np.float32), np.zeros((6, 25), np.float32)
        kernels.envelope_power(
            samples, 5, 0.1, starts, length, size, bands, signal_power, envelopes
        )
        results.append([signal_power, *envelopes])
    for actual, expected in zip(*results, strict=True):
        np.testing.assert_allclose(actual**0.5, expected**0.5, atol=2e-5 * expected.max() ** 0.5)


@pytest.mark.parametrize("blocks", [1, 2, 7])
def test_measure_lines_matches_the_reference(isa, rng, blocks):
    power = rng.exponential(1, (4, 80 * blocks)).astype(np.float32)
    power[1], power[2], power[3] = 0, power[2].round(), np.sort(power[3])  # ties; sorted input
    actual, expected = np.tile(power, (2, 3, 1, 1))
    for kernels, (lines, floor, prominence) in (cpu, actual), (reference, expected):
        kernels.measure_lines(lines, np.float32([1, 2, 3, 4]), 80, floor, prominence)
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize(("fault", "min_prominence"), [("inner", 9), ("gear", 9), ("healthy", 6)])
def test_find_trains_matches_the_reference(isa, fault, min_prominence):
    spectra = envelope_spectra(simulate(fault, duration=1).samples, 12_000, rpm=1772)
    lines = spectra.depth, spectra.floor, spectra.prominence, spectra.whitened_prominence
    actual, expected = np.zeros((2, spectra.spectrum_prominence.size // 3 - 1, 5))
    for kernels, trains in (cpu, actual), (reference, expected):
        kernels.find_trains(*lines, np.where(spectra.whitened, 0.02, 0.04), min_prominence, trains)
    assert np.count_nonzero(expected[:, 0]) >= 2
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


def test_kernels_reject_out_of_bounds_arguments():
    lines, bands = np.ones((2, 80), np.float32), np.array([[0, 20, 160]])
    with pytest.raises(ValueError, match="within the signal"):
        cpu.envelope_power(lines[0], 0, 1, np.array([1]), 80, 158, bands, lines[1], lines)
    with pytest.raises(ValueError, match="whole number of blocks"):
        cpu.measure_lines(lines, lines[0, :2], 32, lines, lines)
    with pytest.raises(ValueError, match="third harmonic"):
        cpu.find_trains(lines, lines, lines, lines[0], np.ones(2), 9, np.zeros((27, 5)))


def test_depth_equals_the_modulation_index():
    time = np.arange(64_000) / 25_600
    carrier = (1 + 0.3 * np.cos(2 * np.pi * 100 * time)) * np.sin(2 * np.pi * 4000 * time)
    spectra = envelope_spectra(carrier, 25_600, rpm=1500)
    (row,) = np.flatnonzero((spectra.band == (3000, 6000)).all(1) & ~spectra.whitened)
    assert spectra.depth[row, spectra.find_bins(100)] == pytest.approx(0.3, abs=0.003)


def test_fault_raises_its_own_order_and_only_inner_race_has_sidebands():
    windows = np.stack([simulate(fault).samples for fault in ("outer", "inner", "healthy")])
    prominence = measure_orders(windows)
    assert (prominence.shape, prominence.dtype) == ((3, 1, 2, 2, 3, 3), np.float32)
    outer, inner, healthy = prominence[:, 0, :, WHITENED, 0]
    assert min(outer[0, HARMONIC], inner[1, HARMONIC]) > 20
    assert healthy[:, HARMONIC].max() < 12
    assert inner[1, ::2].min() > 10 + outer[0, ::2].max()


@pytest.mark.parametrize(("gain", "offset"), [(1e-30, 0), (-1e30, 0), (1, 1e6)])
def test_result_is_invariant_to_gain_and_offset(gain, offset):
    samples = simulate("inner").samples[0].astype(np.float64)
    np.testing.assert_allclose(
        measure_orders(gain * samples + offset), measure_orders(samples), atol=0.02
    )


def test_integer_samples_equal_float_samples():
    counts = np.rint(simulate("inner").samples[0] * 1e4).astype(np.int16)
    np.testing.assert_array_equal(measure_orders(counts), measure_orders(counts.astype(float)))


@pytest.mark.parametrize(("rate_factor", "rpm"), [(4, 1772), (1.7, 1772), (1, 1737), (1, 1807)])
def test_result_is_robust_to_sample_rate_and_2_percent_speed_error(rate_factor, rpm):
    samples = simulate("inner").samples[0]
    actual = measure_orders(
        signal.resample(samples, round(rate_factor * samples.size)), rate_factor * 12_000, rpm
    )
    np.testing.assert_allclose(
        actual[1, ..., HARMONIC], measure_orders(samples)[1, ..., HARMONIC], atol=2.5
    )


def test_bands_leave_no_gap_below_the_nyquist_frequency(rng):
    for rate in np.geomspace(2000, 48_000, 30):
        spectra = envelope_spectra(rng.normal(size=4800), rate, rpm=1772)
        assert 0.9 <= spectra.band.max() / (rate / 2) <= 1


def test_zero_signal_has_no_peaks():
    assert not measure_orders(np.zeros(12_000)).any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"samples": np.full(2000, np.nan)}, "NaN"),
        ({"samples": np.zeros(2000, complex)}, "real numbers"),
        ({"samples": np.zeros(100)}, "0.05 s or more"),
        ({"samples": 1.0}, "0.05 s or more"),
        ({"sample_rate": 1000}, "2000 Hz or more"),
        ({"rpm": 0}, "rpm must be"),
        ({"rpm": 1e12}, "per revolution of the shaft"),
        ({"orders": []}, "positive orders"),
        ({"orders": [3, -1]}, "positive orders"),
        ({"sidebands": [1]}, "spacing for each"),
    ],
)
def test_invalid_argument_error_states_the_cause(change, message):
    valid_arguments = {
        "samples": np.zeros(2000),
        "sample_rate": 12_000,
        "rpm": 1772,
        "orders": ORDERS,
    }
    with pytest.raises(ValueError, match=message):
        envelope_orders(**valid_arguments | change)
