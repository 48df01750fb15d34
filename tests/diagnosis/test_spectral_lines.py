"""A narrow line that has grown prevents a healthy verdict. The data is simulated."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import judder
from judder.datasets.simulator import simulate
from tests import pump

SHAFT_HZ = 1772 / 60


def add_tone(recording, hz, amplitude):
    time = np.arange(recording.samples.shape[1]) / recording.sample_rate
    return replace(recording, samples=recording.samples + amplitude * np.sin(2 * np.pi * hz * time))


def simulate_rotor(rpm, seed, shaft_amplitude=0.01, duration=3, sample_rate=25_600):
    """Noise with three shaft harmonics that are 30 dB above it, and no metadata."""
    noise = np.random.default_rng(seed).normal(0, 0.03, round(duration * sample_rate))
    recording = judder.Recording(noise, sample_rate, "healthy")
    for order, amplitude in (1, shaft_amplitude), (2, 0.01), (7, 0.01):
        recording = add_tone(recording, order * rpm / 60, amplitude)
    return recording


@pytest.mark.parametrize("hz", [3.3, 8, SHAFT_HZ, 2 * SHAFT_HZ, 411.7, 5600])
@pytest.mark.parametrize("sample_rate", [12_000, 25_600])
def test_new_line_is_named_by_diagnose_and_by_a_monitor(hz, sample_rate):
    recording = add_tone(
        pump.simulate_test_recording("healthy", 6, sample_rate=sample_rate), hz, 0.08
    )
    result = pump.get_trained_model().diagnose(recording)
    assert (result.status, result.closest) == ("unknown", "healthy")
    assert result.line.hz == pytest.approx(hz, abs=0.3)
    assert result.line.order == pytest.approx(hz / SHAFT_HZ, abs=0.02)
    assert f"line at {result.line.hz:,.1f} Hz" in result.warnings[-1]
    last = judder.Monitor(pump.get_trained_model(), sample_rate=sample_rate).push(
        recording.samples
    )[-1]
    assert (last.status, last.alarm) == ("unknown", True)
    assert "dB above its healthy level" in last.warnings[0]


def test_rise_is_the_ratio_of_the_amplitudes():
    model = judder.Diagnoser().fit([simulate_rotor(1500, seed) for seed in (1, 2)])
    result = model.diagnose(simulate_rotor(1500, 3, shaft_amplitude=0.04))
    assert (result.status, result.line.order) == ("unknown", None)
    assert (result.line.hz, result.line.rise_db) == pytest.approx((25, 12), abs=0.7)
    assert model.diagnose(simulate_rotor(1500, 3, shaft_amplitude=0.015)).label == "healthy"


def test_line_beside_a_larger_one_is_found_at_a_fixed_speed():
    model = judder.Diagnoser().fit([simulate_rotor(1500, seed) for seed in (1, 2)])
    result = model.diagnose(add_tone(simulate_rotor(1500, 3), 200, 0.015))
    assert result.line.hz == pytest.approx(200, abs=0.3)


@pytest.mark.parametrize("rpm", [1050, 1350, 1650])
def test_speed_between_trained_ones_is_healthy_unless_its_line_has_grown(rpm):
    model = judder.Diagnoser().fit([simulate_rotor(r, r) for r in (900, 1200, 1500, 1800)])
    assert model.diagnose(simulate_rotor(rpm, 1)).label == "healthy"
    assert model.diagnose(simulate_rotor(rpm, 1, shaft_amplitude=0.04)).status == "unknown"


def test_slow_shaft_is_resolved_where_training_states_its_speed():
    options = {"duration": 30, "sample_rate": 2000}
    model = judder.Diagnoser().fit(replace(simulate_rotor(37, 1, **options), metadata={"rpm": 37}))
    assert model.diagnose(simulate_rotor(37, 2, **options)).label == "healthy"
    result = model.diagnose(simulate_rotor(37, 2, shaft_amplitude=0.03, **options))
    assert result.line.hz == pytest.approx(37 / 60, abs=0.05)


def test_model_trained_on_single_windows_still_finds_a_line():
    model = judder.Diagnoser().fit([simulate(duration=0.18, seed=seed) for seed in range(40)])
    healthy = pump.simulate_test_recording("healthy", 4)
    assert model.diagnose(healthy).label == "healthy"
    assert model.diagnose(add_tone(healthy, SHAFT_HZ, 0.1)).line.hz == pytest.approx(SHAFT_HZ, 0.02)


def test_format_1_model_finds_a_line_before_and_after_it_is_saved_again():
    model, file = judder.load(Path(__file__).parent / "formats/1/default.judder"), io.BytesIO()
    model.save(file)
    healthy = pump.simulate_test_recording("healthy", 4)
    for each in model, judder.load(io.BytesIO(file.getvalue())):
        assert each.id == model.id
        assert each.diagnose(healthy).label == "healthy"
        result = each.diagnose(add_tone(healthy, SHAFT_HZ, 0.15))
        assert (result.label, round(result.line.hz)) == (None, 30)


def test_line_in_a_part_of_a_recording_is_inconclusive():
    healthy = pump.simulate_test_recording("healthy", 10)
    samples = healthy.samples.copy()
    samples[:, -9000:] = add_tone(healthy, SHAFT_HZ, 0.1).samples[:, -9000:]
    result = pump.get_trained_model().diagnose(replace(healthy, samples=samples))
    assert (result.status, round(result.line.hz, -1)) == ("inconclusive", 30)


@pytest.mark.parametrize("sample_rate", [12_000, 25_600])
def test_dropout_under_an_offset_is_no_line(sample_rate):
    recording = pump.simulate_test_recording("healthy", 4, sample_rate=sample_rate)
    time = np.arange(4 * sample_rate) / sample_rate
    result = pump.get_trained_model().diagnose(
        pump.transform_samples(recording, lambda x: (x + 0.1) * (abs(time - 2) > 0.2))
    )
    assert (result.label, result.line) == ("healthy", None)


@pytest.mark.parametrize(
    "make_drift", [lambda t: np.exp(-t), lambda t: t, lambda t: np.sin(2 * np.pi * 0.3 * t) / 2]
)
def test_sensor_drift_is_no_line(make_drift):
    healthy = pump.simulate_test_recording("healthy", 5)
    drifting = pump.transform_samples(
        healthy, lambda x: x + 0.2 * make_drift(np.arange(x.size) / 12_000)
    )
    assert pump.get_trained_model().diagnose(drifting).label == "healthy"
    assert {
        each.label for each in judder.Monitor(pump.get_trained_model()).push(drifting.samples)
    } == {"healthy"}


def test_line_on_a_live_channel_raises_the_alarm_beside_a_dead_one():
    def stack_channels(recording, second):
        return replace(recording, samples=np.vstack([recording.samples, second]))

    model = judder.Diagnoser().fit(
        stack_channels(simulate_rotor(1500, 1), simulate_rotor(1500, 2).samples)
    )
    for amplitude, is_alarm in (0.01, False), (0.05, True):
        live = simulate_rotor(1500, 3, amplitude)
        last = judder.Monitor(model).push(stack_channels(live, 0 * live.samples).samples)[-1]
        assert (last.alarm, last.sensor_alarm) == (is_alarm, True)
