import json
import pickle

import numpy as np
import pytest

import judder
from judder.datasets.simulator import simulate
from tests import pump
from tests.machines import simulate_recordings


@pytest.fixture
def model():
    return pump.get_trained_model()


def simulate_samples(fault, windows, rate=12_000, seed=99):
    duration = windows * 2048 / 12_000
    return simulate(fault, duration=duration, sample_rate=rate, seed=seed).samples[0].astype(float)


def read_stream(monitor, *chunks):
    return [reading for chunk in chunks for reading in monitor.push(chunk)] + monitor.finish()


def assert_same(readings, expected):
    assert len(readings) == len(expected) > 0
    for actual, reference in zip(readings, expected, strict=True):
        for name in "offset", "status", "label", "alarm", "warnings":
            assert getattr(actual, name) == getattr(reference, name)
        assert actual.probabilities == pytest.approx(reference.probabilities, abs=1e-5)
        assert actual.confidence == pytest.approx(reference.confidence, abs=1e-5)


@pytest.mark.parametrize("rate", [12_000, 25_600])
@pytest.mark.parametrize("hop", [None, 700, 3000])
def test_any_chunks_give_the_windows_of_the_whole_recording(rate, hop, rng):
    model = judder.Diagnoser(hop=hop).fit(simulate_recordings(1))
    samples = np.concatenate(
        [simulate_samples("healthy", 6, rate), simulate_samples("inner", 6, rate)]
    )
    whole = read_stream(judder.Monitor(model, sample_rate=rate), samples)
    timeline = model.diagnose(judder.Recording(samples, rate)).timeline
    assert [reading.offset for reading in whole] == timeline.starts.tolist()
    found = [list(reading.probabilities.values()) for reading in whole]
    np.testing.assert_allclose(found, timeline.probabilities, atol=1e-5)
    for cuts in np.arange(3000), rng.integers(len(samples), size=40), [2048, 2048, 4096]:
        chunks = np.split(samples, np.sort(cuts))
        assert_same(read_stream(judder.Monitor(model, sample_rate=rate), *chunks), whole)


@pytest.mark.parametrize("pool", [1, 4])
def test_a_verdict_is_the_diagnosis_of_the_last_windows(model, pool):
    samples = np.concatenate(
        [simulate_samples(fault, 4)[:8192] for fault in ("healthy", "inner", "gear")]
    )
    readings = read_stream(judder.Monitor(model, pool=pool), samples)
    assert {"known", "unknown"} <= {reading.status for reading in readings}
    for reading in readings:
        stop = reading.offset + reading.length
        result = model.diagnose(judder.Recording(samples[:stop][-2048 * pool :], 12_000))
        assert (reading.status, reading.label) == (result.status, result.label)
        assert reading.novelty == pytest.approx(result.novelty, rel=1e-4)


def test_a_caller_may_reuse_its_buffer(model):
    samples, buffer = simulate_samples("inner", 3)[:6000], np.empty(500)

    def iterate_refilled_buffer():
        for chunk in samples.reshape(-1, 500):
            buffer[:] = chunk
            yield buffer

    monitor = judder.Monitor(model)
    readings = [reading for chunk in iterate_refilled_buffer() for reading in monitor.push(chunk)]
    assert_same(readings, read_stream(judder.Monitor(model), samples))


@pytest.mark.parametrize("group", [2, 100])
def test_streams_of_a_batch_do_not_affect_each_other(model, group, monkeypatch, isa):
    monkeypatch.setattr("judder.monitoring.monitor._GROUP_SAMPLE_COUNT", group * 2048)
    batch = np.array(
        [simulate_samples(fault, 12, 25_600) for fault in ("healthy", "inner", "outer")]
    )
    batch[1, 9000:9100] = np.nan
    monitor = judder.Monitor(model, sample_rate=25_600, streams=3)
    together = read_stream(monitor, *np.array_split(batch, 4, axis=1))
    assert [reading.stream for reading in together] == [0, 1, 2] * (len(together) // 3)
    assert monitor.alarms == [False, True, True]
    for stream, samples in enumerate(batch):
        alone = read_stream(judder.Monitor(model, sample_rate=25_600), samples)
        assert_same([reading for reading in together if reading.stream == stream], alone)


def test_a_broadcast_chunk_may_follow_one_held_sample(model):
    batch = np.broadcast_to(simulate_samples("inner", 2), (2, 2 * 2048))
    cut = read_stream(judder.Monitor(model, streams=2), *np.split(batch, [2049], axis=1))
    assert_same(cut, read_stream(judder.Monitor(model, streams=2), batch.copy()))


def test_a_unit_is_converted(model):
    samples = simulate_samples("outer", 5)
    converted = read_stream(judder.Monitor(model, unit="m/s2"), 9.80665 * samples)
    assert_same(converted, read_stream(judder.Monitor(model), samples))


def test_the_alarm_ignores_an_impact_and_outlasts_a_dead_sensor(model):
    monitor = judder.Monitor(model)
    with_impact = simulate_samples("healthy", 30)
    with_impact[10_000:10_500] *= 100
    assert not any(reading.alarm for reading in monitor.push(with_impact))
    faulty = monitor.push(simulate_samples("inner", 16))
    assert [faulty[6].alarm, faulty[11].alarm, faulty[-1].label] == [False, True, "inner"]
    assert all(reading.alarm for reading in monitor.push(np.zeros(40 * 2048)))
    repaired = monitor.push(simulate_samples("healthy", 24))
    assert [repaired[14].alarm, repaired[-1].alarm] == [True, False]


def test_an_impact_in_many_overlapping_windows_raises_no_alarm():
    with_impact = simulate_samples("healthy", 8)
    with_impact[5000:5500] *= 100
    readings = judder.Monitor(judder.Diagnoser(hop=128).fit(simulate_recordings(1))).push(
        with_impact
    )
    assert sum(reading.label != "healthy" for reading in readings) > 16
    assert not any(reading.alarm for reading in readings)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rate", [12_000, 25_600])
@pytest.mark.parametrize(
    ("value", "length"),
    [(np.nan, 9), (np.nan, 9000), (np.inf, 5), (9.9e37, 5), (0, 900), (0, 9000)],
)
def test_a_dropout_is_reported_and_the_stream_recovers(model, rate, value, length):
    samples = simulate_samples("healthy", 24, rate)
    clean = read_stream(judder.Monitor(model, sample_rate=rate), samples)
    samples[11_000 : 11_000 + length] = value
    readings = read_stream(judder.Monitor(model, sample_rate=rate), samples)
    hit = [r for r in readings if r.offset < 11_000 + length and r.offset + r.length > 11_000]
    assert [reading for reading in readings if reading.warnings] == hit
    assert [reading for reading in readings if reading.label != "healthy"] == hit
    assert {reading.status for reading in hit} == {"no_signal"}
    assert not any(reading.alarm for reading in readings)
    assert_same(readings[-8:], clean[-8:])
    json.dumps([reading.to_dict() for reading in readings], allow_nan=False)


def test_state_does_not_grow_with_the_stream(model):
    monitor, samples = (
        judder.Monitor(model, sample_rate=24_000),
        simulate_samples("healthy", 20, 24_000),
    )
    sizes = []
    for _ in range(30):
        monitor.push(samples[:100])
        monitor.push([])
        monitor.push(samples[100:])
        sizes.append(len(pickle.dumps(monitor)))
    assert max(sizes) - min(sizes) < 100


def test_counts_lists_masks_and_empty_chunks_are_samples(model):
    counts = np.tile(np.array([3, -2, 0, 7, -9], np.int16), 1000)
    expected = read_stream(judder.Monitor(model), counts.astype(float))
    chunks = [], counts[None, :100], counts[100:].tolist(), np.empty(0)
    assert_same(read_stream(judder.Monitor(model), *chunks), expected)
    assert judder.Monitor(model).push(np.ma.masked_equal(counts, 7))[0].status == "no_signal"


def test_no_rate_is_assumed_after_training_at_several():
    model = judder.Diagnoser().fit([simulate(sample_rate=rate) for rate in (12_000, 48_000)])
    with pytest.raises(ValueError, match="several sample rates"):
        judder.Monitor(model)


@pytest.mark.parametrize(
    ("options", "samples", "message"),
    [
        ({}, np.zeros((4000, 1)), r"\(4000, 1\).*takes \(1, time\)"),
        ({"streams": 3}, np.zeros(30), r"takes \(3, 1, time\)"),
        ({}, 1.5, r"shape \(\)"),
        ({}, ["1"], "real numbers"),
        ({"sample_rate": 1000}, [], "too slowly"),
        ({"sample_rate": "unknown"}, [], "unknown sample rate"),
        ({"sample_rate": -1}, [], "positive"),
        ({"unit": "mm/s"}, [], "cannot be converted"),
        ({"healthy": "fine"}, [], "no class 'fine'"),
        ({"persistence": 0}, [], "persistence must"),
    ],
)
def test_bad_input_names_its_cause(model, options, samples, message):
    with pytest.raises(ValueError, match=message):
        judder.Monitor(model, **options).push(samples)
