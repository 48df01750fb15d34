import numpy as np
import pytest
from scipy import signal

from judder import Bearing
from judder.datasets.simulator import simulate


def test_seed_determines_the_recording_and_metadata_marks_it_simulated():
    first, repeated, other = simulate("ball"), simulate("ball"), simulate("ball", seed=1)
    np.testing.assert_array_equal(first.samples, repeated.samples)
    assert abs(np.corrcoef(first.samples[0], other.samples[0])[0, 1]) < 0.5
    assert first.samples.shape == (1, 48_000)
    assert (first.label, first.metadata["simulated"]) == ("ball", True)


@pytest.mark.parametrize(
    ("fault", "order"), [("outer", 3.5848), ("inner", 5.4152), ("ball", 4.7135), ("gear", 1)]
)
def test_impacts_repeat_at_the_fault_order(fault, order):
    samples = simulate(fault, rpm=1500).samples[0]
    band = signal.sosfilt(signal.butter(4, 2000, "high", fs=12_000, output="sos"), samples)
    frequencies, power = signal.periodogram(np.abs(signal.hilbert(band)), 12_000)
    orders = frequencies / 25
    assert power[np.abs(orders / order - 1) < 0.015].max() > 100 * np.median(power[orders < 10])


def test_bearing_is_equivalent_to_its_orders():
    bearing = Bearing.parse("6203")
    samples = simulate("outer", orders=bearing).samples
    np.testing.assert_array_equal(samples, simulate("outer", orders=bearing.orders).samples)
    assert not np.array_equal(samples, simulate("outer").samples)


def test_default_orders_are_those_of_a_6205_to_four_decimals():
    orders = {"outer": 3.5848, "inner": 5.4152, "ball": 4.7135}
    np.testing.assert_array_equal(simulate("ball").samples, simulate("ball", orders=orders).samples)


def test_recordings_of_a_machine_share_its_resonances():
    def compute_log_spectrum(**options):
        return np.log(signal.welch(simulate(**options).samples[0], nperseg=128)[1])

    assert np.std(compute_log_spectrum() - compute_log_spectrum(seed=1)) < 0.3 * np.std(
        compute_log_spectrum() - compute_log_spectrum(machine=1)
    )


def test_sample_rate_changes_only_the_bandwidth():
    def compute_power(sample_rate):
        samples = simulate("outer", sample_rate=sample_rate).samples[0]
        frequencies, power = signal.periodogram(samples, sample_rate, scaling="spectrum")
        return power[frequencies < 5000].sum()

    assert compute_power(12_000) == pytest.approx(compute_power(51_200), rel=0.05)


@pytest.mark.parametrize(
    "invalid_arguments",
    [
        {"fault": "cage"},
        {"rpm": 0},
        {"duration": np.nan},
        {"severity": -1},
        {"orders": {"outer": 3}},
    ],
)
def test_invalid_argument_is_named_in_the_error(invalid_arguments):
    with pytest.raises(ValueError, match=next(iter(invalid_arguments))):
        simulate(**invalid_arguments)
