"""A fault in a part of a recording prevents a healthy verdict. The data is simulated."""

from dataclasses import replace

import numpy as np
import pytest

import judder
from tests import pump
from tests.machines import simulate_recordings


def splice_fault(window_count, start, length):
    samples = (
        pump.simulate_test_recording("healthy", 60).samples[:, : round(window_count * 2048)].copy()
    )
    samples[:, start : start + length] = pump.simulate_test_recording("outer").samples[:, :length]
    return judder.Recording(samples, 12_000)


@pytest.mark.parametrize("hop", [None, 512, 10_000])
@pytest.mark.parametrize("window_count", [10.9, 49, 80.5, 300])
@pytest.mark.parametrize("class_count", [1, 3])
def test_two_percent_or_one_window_is_found_at_every_position(hop, window_count, class_count):
    model = judder.Diagnoser(hop=hop).fit(simulate_recordings()[: 2 * class_count])
    assert model.diagnose(splice_fault(window_count, 0, 0)).label == "healthy"
    length = max(2048, round(0.02 * window_count * 2048))
    for start in np.linspace(0, round(window_count * 2048) - length, 9).astype(int):
        assert model.diagnose(splice_fault(window_count, start, length)).label is None, start


def test_shorter_fault_is_only_a_warning():
    result = pump.get_trained_model().diagnose(splice_fault(350, 100 * 2048, 2048))
    assert result.label == "healthy"
    assert "of the recording looks like outer, first at 17.1 s" in result.warnings[0]


def test_isolated_clicks_are_no_fault():
    samples = pump.simulate_test_recording("healthy", 8).samples.copy()
    samples[:, [30_000, 71_000]] += 3
    detector = judder.Diagnoser().fit(simulate_recordings()[:2])
    assert detector.diagnose(judder.Recording(samples[:, 29_000:31_048], 12_000)).novelty > 1.2
    assert detector.diagnose(judder.Recording(samples, 12_000)).label == "healthy"


def test_intermittent_fault_counts_by_its_total():
    samples = pump.simulate_test_recording("healthy", 60).samples.copy()
    for start in range(700, samples.shape[1] - 3000, 25 * 2048):
        samples[:, start : start + 3000] = pump.simulate_test_recording("outer").samples[:, :3000]
    result = pump.get_trained_model().diagnose(
        replace(pump.simulate_test_recording("healthy"), samples=samples)
    )
    assert (result.status, result.closest) == ("inconclusive", "healthy")
