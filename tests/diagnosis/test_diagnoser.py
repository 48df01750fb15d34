import json
import logging
from dataclasses import replace

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

import judder
from judder import Recording
from judder.diagnosis import inference
from judder.diagnosis.model import KNOWN, UNKNOWN
from tests.machines import FAULTS, make_classifier, simulate_recordings
from tests.pump import get_trained_model, simulate_test_recording, transform_samples


def concatenate_recordings(*parts):
    return replace(parts[0], samples=np.hstack([part.samples for part in parts]))


@pytest.mark.parametrize("fault", FAULTS)
def test_trained_fault_gets_its_label(fault):
    result = get_trained_model().diagnose(simulate_test_recording(fault))
    assert (result.status, result.label, result.closest) == ("known", fault, fault)
    assert result.confidence == result.probabilities[fault] > 0.95
    assert result.novelty < 1
    assert (result.warnings, result.n_windows) == ((), 11)
    assert result.rms == pytest.approx(simulate_test_recording(fault).samples.std(), 1e-5)


def test_out_of_distribution_recordings_are_unknown(rng):
    level, time = simulate_test_recording("inner").samples.std(), np.arange(24_000)
    signals = rng.normal(0, level, time.size), level * np.sin(time / 3)
    machines = (
        simulate_test_recording("gear"),
        simulate_test_recording("outer", machine=1),
        simulate_test_recording("healthy", machine=2),
    )
    for recording in *machines, *(Recording(x, 12_000) for x in signals):
        result = get_trained_model().diagnose(recording)
        assert (result.status, result.label) == ("unknown", None)
        assert result.closest in FAULTS
        assert result.novelty > 1


@pytest.mark.parametrize("fault", FAULTS)
def test_noise_and_an_offset_keep_the_label(fault, rng):
    recording = simulate_test_recording(fault)
    noisy = transform_samples(recording, lambda x: x + rng.normal(0, x.std() / 10**0.5, x.shape))
    assert get_trained_model().diagnose(noisy).label == fault
    baseline, shifted = map(
        get_trained_model().diagnose, (recording, transform_samples(recording, lambda x: x + 1e4))
    )
    for field in "probabilities", "novelty", "rms", "peak", "kurtosis", "velocity_rms":
        assert getattr(shifted, field) == pytest.approx(getattr(baseline, field), abs=1e-4)


@pytest.mark.parametrize("fault", FAULTS)
def test_gain_and_hum_never_give_a_wrong_label(fault):
    x = simulate_test_recording(fault).samples
    hum = x.std() * np.sin(2 * np.pi * 50 * np.arange(x.size) / 12_000)
    for signal in 0.1 * x, 2 * x, 9.81 * x, 1e12 * x, x + hum, x + 10 * hum:
        result = get_trained_model().diagnose(Recording(signal, 12_000))
        assert result.label == fault or result.status == "unknown"


def test_votes_for_distant_class_are_discarded():
    trained = get_trained_model().model
    sums = trained.score_windows(
        simulate_test_recording("outer").samples[:, :20_480].reshape(10, 1, -1).astype(float)
    )
    sums = np.tile(sums.evidence.sum(axis=0), (2, 1))
    sums[:, 2:5] = [7, 0, 3], [9.5, 0, 0.5]  # for healthy, inner and outer
    verdicts = trained.compute_verdicts(sums)
    assert (verdicts.status.tolist(), verdicts.closest.tolist()) == ([KNOWN, UNKNOWN], [2, 0])


def test_wrong_gain_gives_warning():
    result = get_trained_model().diagnose(
        transform_samples(simulate_test_recording("outer"), lambda x: 9.81 * x)
    )
    assert result.status == "unknown"
    assert "sounds like outer, but at 10 times" in result.warnings[0]


@pytest.mark.parametrize("rate", [12_000, 25_600])
def test_dead_sensor_or_stopped_machine_has_no_signal(rng, rate):
    for x in np.zeros(30_000), np.full(30_000, 4.9), 1 + rng.normal(0, 1e-3, 30_000):
        result = get_trained_model().diagnose(Recording(x, rate))
        assert (result.status, result.label, result.closest) == ("no_signal", None, None)
        assert "Check the sensor" in result.warnings[0]
        json.dumps(result.to_dict(), allow_nan=False)


def test_clipping_and_a_dropout_are_warnings():
    clipped = get_trained_model().diagnose(
        transform_samples(simulate_test_recording("outer"), lambda x: x.clip(-0.3, 0.3))
    )
    assert clipped.label == "outer"
    assert "clipped" in clipped.warnings[0]
    dropout = get_trained_model().diagnose(
        transform_samples(
            simulate_test_recording("outer"), lambda x: x * (np.arange(x.size) >= 7000)
        )
    )
    assert dropout.label == "outer"
    assert dropout.warnings == ("4 of 11 windows have no signal, and were left out.",)


def test_fault_in_small_part_prevents_healthy_label():
    healthy = transform_samples(
        simulate_test_recording("healthy", 42), lambda x: x[:, : 15 * 16 * 2048]
    )
    result = get_trained_model().diagnose(
        concatenate_recordings(healthy, simulate_test_recording("outer", 2.8))
    )
    assert (result.status, result.label, result.closest) == ("inconclusive", None, "healthy")
    assert result.warnings[0] == "6.2% of the recording looks like outer, first at 41.0 s."


def test_detector_gives_no_label_if_fault_starts_late():
    detector = judder.Diagnoser().fit(simulate_recordings()[:2])
    for healthy, faulty in (4, 4), (2, 1), (20, 1.5):
        result = detector.diagnose(
            concatenate_recordings(
                simulate_test_recording("healthy", healthy),
                simulate_test_recording("outer", faulty),
            )
        )
        assert result.label is None


def test_higher_rate_is_resampled_and_lower_rate_is_rejected():
    result = get_trained_model().diagnose(simulate_test_recording("inner", sample_rate=48_000))
    assert result.label == "inner"
    assert result.timeline.starts[1] == result.timeline.length == 8192
    with pytest.raises(ValueError, match="8,000 Hz, too slowly to hold the model's band"):
        get_trained_model().diagnose(simulate_test_recording("inner", sample_rate=8000))
    with pytest.raises(ValueError, match="unknown sample rate"):
        get_trained_model().diagnose(replace(simulate_test_recording("inner"), sample_rate=None))


def test_units_are_converted_but_levels_keep_the_source_unit():
    baseline = get_trained_model().diagnose(simulate_test_recording("inner"))
    metric = get_trained_model().diagnose(simulate_test_recording("inner").to_unit("m/s2"))
    assert metric.label == "inner"
    expected = baseline.novelty, baseline.velocity_rms, 9.80665 * baseline.rms
    assert (metric.novelty, metric.velocity_rms, metric.rms) == pytest.approx(expected, 1e-3)
    with pytest.raises(ValueError, match="is in mm/s, which cannot be converted to g"):
        get_trained_model().diagnose(replace(simulate_test_recording("inner"), unit="mm/s"))


def test_channels_are_matched_by_name():
    def make_multichannel(recording, names):
        signals = {
            "x": recording,
            "y": simulate_test_recording("healthy"),
            "spare": simulate_test_recording("gear"),
        }
        samples = np.vstack([signals[name.lower()].samples for name in names])
        return replace(recording, samples=samples, channels=names)

    orders = ("x", "y"), ("y", "spare", "x")
    data = [make_multichannel(each, orders[i % 2]) for i, each in enumerate(simulate_recordings())]
    diagnoser = judder.Diagnoser(make_classifier()).fit(data)
    assert diagnoser.describe()["channels"] == ["x", "y"]
    assert "excluded: spare" in diagnoser.summary.notes[0]
    first, *others = (
        diagnoser.diagnose(make_multichannel(simulate_test_recording("outer"), names))
        for names in (*orders, ("Y", "X"))
    )
    assert first.label == "outer"
    assert all((r.probabilities, r.novelty) == (first.probabilities, first.novelty) for r in others)
    for mismatched in (
        simulate_test_recording("outer"),
        make_multichannel(simulate_test_recording("outer"), ("x", "spare")),
    ):
        with pytest.raises(ValueError, match=r"the model takes 2 channels \(x, y\)"):
            diagnoser.diagnose(mismatched)
    assert judder.Diagnoser(GaussianNB()).fit(data).diagnose(data[0]).closest == "healthy"


def test_healthy_recordings_alone_make_a_detector():
    detector = judder.Diagnoser().fit(simulate_recordings(3, rpm=[1750, 1772, 1797])[:3])
    assert detector.diagnose(simulate_test_recording("healthy")).label == "healthy"
    for fault in "inner", "outer", "ball", "gear":
        result = detector.diagnose(simulate_test_recording(fault, severity=0.6))
        assert (result.status, result.closest) == ("unknown", "healthy")
    [warning] = detector.diagnose(simulate_test_recording("healthy", rpm=900)).warnings[:1]
    assert "900 rpm, is outside the range seen in training, 1,750 to 1,797 rpm" in warning


@pytest.mark.parametrize(("hop", "rate"), [(2048, 12_000), (700, 25_600), (3000, 12_000)])
def test_result_is_independent_of_block_length(monkeypatch, hop, rate):
    trained = replace(
        get_trained_model().model, input_spec=replace(get_trained_model().model.input_spec, hop=hop)
    )
    recording = simulate_test_recording("outer", 4, sample_rate=rate)
    expected = inference.diagnose_recording(trained, recording)
    monkeypatch.setattr(inference, "BLOCK_LENGTH", 5003)
    actual = inference.diagnose_recording(trained, recording)
    assert actual.n_windows == expected.n_windows == (48_000 - 2048) // hop + 1
    assert actual.novelty == pytest.approx(expected.novelty, 1e-5)
    probabilities = actual.timeline.probabilities, expected.timeline.probabilities
    np.testing.assert_allclose(*probabilities, rtol=0, atol=1e-6)


def test_result_is_json_serializable_and_nothing_is_printed(capfd, caplog):
    with caplog.at_level(logging.INFO, "judder"):
        detector = judder.Diagnoser().fit(simulate_test_recording("healthy"))
    values = detector.diagnose(simulate_test_recording("outer")).to_dict()
    assert json.loads(json.dumps(values, allow_nan=False)) == values
    assert values["model_id"] == detector.id != get_trained_model().id
    assert detector.id in caplog.text
    assert capfd.readouterr() == ("", "")


def test_diagnose_many_accepts_one_window_and_continues_after_failure():
    one, short = (
        Recording(simulate_test_recording("outer").samples[0, :n], 12_000, path="a")
        for n in (2048, 2047)
    )
    valid, too_short, wrong_type = get_trained_model().diagnose_many([one, short, "b.csv"])
    assert valid.label == "outer"
    assert too_short.error.startswith("a has 2,047 samples, fewer than the 2,048 of one window")
    assert "takes a Recording, not str" in wrong_type.error
    assert list(get_trained_model().diagnose_many([])) == []


def test_class_of_pure_noise_keeps_its_label(rng):
    noise = [Recording(0.1 * rng.standard_normal(24_000), 12_000, "healthy") for _ in range(2)]
    for others in [], [simulate_test_recording("outer")]:
        diagnoser = judder.Diagnoser().fit([noise[0], *others])
        segments = [
            replace(noise[1], samples=noise[1].samples[:, :n]) for n in (2048, 8192, 24_000)
        ]
        assert [result.label for result in diagnoser.diagnose_many(segments)] == ["healthy"] * 3


def test_invalid_arguments_raise_value_error():
    with pytest.raises(ValueError, match=r"Pass GaussianNB\(\)"):
        judder.Diagnoser(GaussianNB)
    with pytest.raises(ValueError, match="read_dataset"):
        get_trained_model().diagnose_many("new/")
    with pytest.raises(ValueError, match="has no label"):
        judder.Diagnoser().fit(replace(simulate_test_recording("outer"), label=np.nan))
    for call, message in (
        (lambda: judder.Diagnoser().diagnose(simulate_test_recording("outer")), "not trained"),
        (lambda: judder.Diagnoser(simulate_recordings(1)), "Recordings go to fit"),
        (lambda: judder.Diagnoser(window=64), "window must be"),
        (lambda: judder.Diagnoser(hop=0.5), "hop must be"),
    ):
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("rpm", [1772, "1772", "1772 rpm"])
def test_speed_metadata_is_parsed_as_in_screening(rpm):
    recording = replace(simulate_test_recording("healthy"), metadata={"rpm": rpm})
    assert judder.Diagnoser().fit(recording).describe()["rpm"] == [1772, 1772]
    expected = judder.screen(recording, rpm=1772, bearing="6205")
    assert judder.screen(recording, bearing="6205") == expected
