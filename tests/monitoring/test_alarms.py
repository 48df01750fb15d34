"""A Monitor's alarm, sensor alarm and levels. The data is simulated."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import judder
from tests import pump
from tests.machines import simulate_recordings


def get_samples(fault, duration, sample_rate=12_000):
    return (
        pump.simulate_test_recording(fault, duration, sample_rate=sample_rate)
        .samples[0]
        .astype(float)
    )


def get_alarm_states(pattern, **options):
    """ "x" in `pattern` is a faulty window, and "!" in the result a raised alarm."""
    windows = {"x": get_samples("outer", 10), ".": get_samples("healthy", 10)}
    chunks = (windows[kind][index * 2048 :][:2048] for index, kind in enumerate(pattern))
    monitor = judder.Monitor(pump.get_trained_model(), pool=1, **options)
    return "".join("!" if monitor.push(chunk)[0].alarm else " " for chunk in chunks)


def test_alarm_counts_recent_bad_readings_and_clears_after_consecutive_good_ones():
    options = {"persistence": 3, "hysteresis": 4}
    assert get_alarm_states("xxx", **options) == "  !"
    assert get_alarm_states("xx.xx..x....xx", **options) == "    !!!!!!!   "
    assert get_alarm_states("x....x....x....x", **options) == " " * 16


@pytest.mark.parametrize("sample_rate", [12_000, 50_000])
def test_intermittent_fault_raises_one_lasting_alarm(sample_rate):
    model = judder.Diagnoser().fit(
        [judder.datasets.simulate(f, sample_rate=sample_rate, seed=1) for f in ("healthy", "outer")]
    )
    is_on = np.arange(14 * sample_rate) / sample_rate % 1.7 < 0.7
    samples = np.where(is_on, *(get_samples(f, 14, sample_rate) for f in ("outer", "healthy")))
    readings = judder.Monitor(model).push(samples)
    assert all(reading.alarm for reading in readings if reading.offset > 4 * sample_rate)


@pytest.mark.parametrize("sample_rate", [12_000, 25_600])
@pytest.mark.parametrize("gap_length", [1, 3])
@pytest.mark.parametrize("fault", ["healthy", "inner"])
def test_isolated_lost_samples_are_interpolated_however_the_stream_is_cut(
    rng, sample_rate, gap_length, fault
):
    def read_chunks(chunks):
        monitor = judder.Monitor(pump.get_trained_model(), sample_rate=sample_rate)
        return [reading for chunk in chunks for reading in monitor.push(chunk)]

    complete = get_samples(fault, 4, sample_rate)
    samples = np.where(np.arange(len(complete)) % 1500 >= 1500 - gap_length, np.nan, complete)
    readings = read_chunks([samples])
    assert {reading.label for reading in readings} == {fault}
    assert (readings[-1].alarm, readings[-1].sensor_alarm) == (fault != "healthy", False)
    novelties = [reading.novelty for reading in readings]
    assert novelties == pytest.approx([r.novelty for r in read_chunks([complete])], abs=0.05)
    chunks = np.split(samples, np.sort(rng.integers(len(samples), size=300)))
    assert [reading.novelty for reading in read_chunks(chunks)] == pytest.approx(novelties, 1e-5)
    assert np.isnan(samples).sum() == gap_length * (len(samples) // 1500)


@pytest.mark.parametrize("value", [0, np.nan, 9.9e37])
def test_sensor_alarm_rises_after_a_long_dropout_and_clears(value):
    monitor, healthy = (
        judder.Monitor(pump.get_trained_model()),
        get_samples("healthy", 5)[: 24 * 2048],
    )
    readings = monitor.push(np.concatenate([healthy, np.full(4 * 2048, value), healthy]))
    assert not any(reading.sensor_alarm for reading in readings)
    readings = monitor.push(np.full(20 * 2048, value))
    assert [reading.sensor_alarm for reading in readings] == [False] * 15 + [True] * 5
    assert (monitor.alarms, monitor.sensor_alarms) == ([False], [True])
    assert not monitor.push(healthy)[-1].sensor_alarm


@pytest.mark.parametrize("value", [0, np.nan])
def test_dead_channel_does_not_hide_a_fault_on_the_live_one(value):
    second = get_samples("healthy", 2)
    model = judder.Diagnoser().fit(
        [replace(each, samples=np.vstack([each.samples, second])) for each in simulate_recordings()]
    )
    for fault, gain, is_alarm in ("outer", 1, True), ("healthy", 1, False), ("healthy", 0.1, False):
        live = gain * get_samples(fault, 5)
        *earlier, last = judder.Monitor(model).push([live, np.full_like(live, value)])
        assert (last.status, last.alarm, last.sensor_alarm) == ("no_signal", is_alarm, True)
        assert (
            any("the others are unlike" in " ".join(each.warnings) for each in earlier) == is_alarm
        )


@pytest.mark.parametrize("sample_rate", [12_000, 25_600])
def test_clipped_stream_gets_the_label_of_its_diagnosis(sample_rate):
    def clip_samples(fault, fraction):
        samples = get_samples(fault, 5, sample_rate)
        return samples.clip(*np.quantile(samples, [fraction / 2, 1 - fraction / 2]))

    for fault, fraction, label in (
        ("outer", 0.01, "outer"),
        ("outer", 0.2, None),
        ("healthy", 0.005, "healthy"),
        ("healthy", 0.1, None),
    ):
        samples = clip_samples(fault, fraction)
        assert (
            pump.get_trained_model().diagnose(judder.Recording(samples, sample_rate)).label == label
        )
        readings = judder.Monitor(pump.get_trained_model(), sample_rate=sample_rate).push(samples)
        assert {reading.label for reading in readings[3:]} == {label}
        assert any("clipped" in warning for reading in readings for warning in reading.warnings)
        assert (readings[-1].alarm or readings[-1].sensor_alarm) == (label != "healthy")

    clipped = judder.Recording(clip_samples("healthy", 0.1), sample_rate, "healthy")
    assert judder.Diagnoser().fit(clipped).diagnose(clipped).label == "healthy"


def test_readings_carry_the_rms_and_the_velocity():
    time = np.arange(5 * 25_600) / 25_600
    hz = 400 / 60
    tones = [
        mm_s * 2 * np.pi * f / 1000 * np.sin(2 * np.pi * f * time)
        for mm_s, f in ((3, 100), (4, hz))
    ]
    samples = np.tile(np.sqrt(2) * np.sum(tones, axis=0), (2, 1))
    monitor = judder.Monitor(pump.get_trained_model(), sample_rate=25_600, unit="m/s2", streams=2)
    readings = monitor.push(samples, rpm=[1772, 400])
    assert readings[0].velocity_rms is None
    assert [reading.velocity_rms for reading in readings[-2:]] == pytest.approx([3, 5], rel=0.02)
    for reading in readings:
        expected = samples[0, reading.offset :][: reading.length].std()
        assert reading.rms == pytest.approx(expected)


def test_untrained_speed_is_unknown_as_in_a_diagnosis():
    recording, monitor = (
        pump.simulate_test_recording("outer"),
        judder.Monitor(pump.get_trained_model()),
    )
    for rpm, label in (1400, None), (1730, "outer"), (1772, "outer"):
        result = pump.get_trained_model().diagnose(replace(recording, metadata={"rpm": rpm}))
        reading = monitor.push(recording.samples[:, : 8 * 2048], rpm=rpm)[-1]
        assert (reading.label, result.label) == (label, label)
        assert reading.warnings == result.warnings[: rpm != 1772]
    with pytest.raises(ValueError, match="rpm must be a finite number from 0 up"):
        monitor.push([], rpm=np.nan)


def test_pickled_monitor_continues_where_it_was():
    monitor, samples = judder.Monitor(pump.get_trained_model()), get_samples("inner", 4)
    monitor.push(samples[:9000])
    assert pickle.loads(pickle.dumps(monitor)).push(samples[9000:]) == monitor.push(samples[9000:])
