import subprocess
import sys
import tracemalloc
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import BaseEstimator

import judder
from judder import Recording
from judder.datasets.simulator import simulate
from judder.diagnosis import sampling, training
from tests.machines import FAULTS, make_classifier, simulate_recordings
from tests.pump import get_trained_model, simulate_test_recording, transform_samples


class SpyEstimator(BaseEstimator):
    """Records the arguments of `fit`."""

    def fit(self, X, y, groups=None):
        self.X_, self.y_, self.groups_, self.classes_ = X, y, groups, np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[np.zeros(len(X), int)]


def fit_spy(data, **options):
    diagnoser = judder.Diagnoser(SpyEstimator(), **options).fit(data)
    return diagnoser.summary, diagnoser.model.classifier.estimator


def make_tone(period, length, label):
    time = np.arange(length)
    return Recording(np.sin(2 * np.pi * time / period) + 1e-3 * np.sin(time**1.5), 1000, label)


def count_periods(X):
    return Counter((X.shape[1] / np.abs(np.fft.rfft(X)).argmax(axis=1)).tolist())


def test_training_is_deterministic():
    assert (
        judder.Diagnoser().fit(iter(simulate_recordings(3, rpm=[1750, 1772, 1797]))).id
        == get_trained_model().id
    )


def test_mixed_rates_do_not_leak_the_class(rng):
    """Both classes are white noise of one density, so only a filter could distinguish them."""

    def make_noise(rate):
        return Recording(rng.normal(0, rate**0.5, 20 * rate), rate, str(rate), path=f"{rate}.wav")

    diagnoser = judder.Diagnoser().fit([make_noise(48_000), make_noise(12_000)])
    note, _ = diagnoser.summary.notes
    assert diagnoser.model.unreliable == diagnoser.classes
    assert "band of 0 to 4,560 Hz. The slowest, at 12,000 Hz, set it: 12000.wav" in note
    slow, fast = (diagnoser.diagnose(make_noise(rate)) for rate in (12_000, 48_000))
    fractions = [np.mean(r.timeline.probabilities.argmax(axis=1)) for r in (slow, fast)]
    assert abs(fractions[0] - fractions[1]) < 0.25
    bands = diagnoser.model.spectra.reshape(2, 16, -1).mean(axis=-1)
    np.testing.assert_allclose(*bands, rtol=0.1)


def test_8_kilohertz_without_a_unit_needs_no_settings():
    slow = [replace(simulate(f, duration=3, sample_rate=8000), unit=None) for f in FAULTS]
    diagnoser = judder.Diagnoser().fit(slow)
    result = diagnoser.diagnose(
        replace(simulate_test_recording("outer", sample_rate=8000), unit=None)
    )
    assert (result.label, result.velocity_rms) == ("outer", None)
    assert diagnoser.describe()["band"] < 4000


def test_unknown_rate_is_not_resampled_and_cannot_mix_with_known_rates():
    data = [replace(each, sample_rate=None) for each in simulate_recordings()]
    diagnoser = judder.Diagnoser(make_classifier()).fit(data)
    result = diagnoser.diagnose(replace(simulate_test_recording("outer"), sample_rate=48_000))
    assert (result.label, result.n_windows, diagnoser.sample_rate) == ("outer", 11, None)
    with pytest.raises(ValueError, match="healthy-0 has an unknown sample rate"):
        judder.Diagnoser().fit([*data, simulate_test_recording("outer")])


def test_units_are_converted_for_training():
    data = simulate_recordings()
    _, expected = fit_spy(data)
    _, mixed = fit_spy([data[0], *(each.to_unit("m/s2") for each in data[1:])])
    np.testing.assert_allclose(mixed.X_, expected.X_, atol=1e-5)


def test_long_recording_does_not_outweigh_others():
    data = [
        make_tone(4, 5000, "a"),
        make_tone(8, 5000, "a"),
        make_tone(16, 500_000, "a"),
        make_tone(32, 900_000, "b"),
    ]
    summary, spy = fit_spy(data, window=256)
    counts = count_periods(spy.X_)
    assert counts[4] == counts[8] == counts[16] / 2
    assert counts[32] <= max(256, 2 * summary.windows["a"])
    assert "thinned" in summary.notes[0]


def test_groups_share_no_samples():
    squares = np.arange(4000.0) ** 2  # a window's slope encodes its start index
    _, spy = fit_spy([Recording(squares, None, "a"), Recording(-squares, None, "b")], window=128)
    X, groups = spy.X_[spy.y_ == "a"].astype(float), spy.groups_[spy.y_ == "a"]
    rise = X[:, -1] - X[:, 0]
    starts = np.rint(rise / rise[0] * 127 / 2 - 127 / 2)
    assert len(set(groups)) == 5
    assert np.abs(starts - starts[:, None])[groups != groups[:, None]].min() >= 127


def test_data_over_memory_budget_is_subsampled_evenly(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_KEPT_SAMPLES", 1 << 18)
    monkeypatch.setattr(training, "MAX_TRAINING_SAMPLES", 1 << 16)
    tones = [make_tone(2**k, 100_000, "ab"[k % 2]) for k in range(2, 8)]
    fit_spy(tones[:2], window=256)  # imports
    tracemalloc.start()
    stream = (transform_samples(each, np.copy) for each in tones for _ in range(20))  # 96 MB
    summary, spy = fit_spy(stream, window=256)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12e6
    assert summary.recordings == {"a": 60, "b": 60}
    assert len(set(count_periods(spy.X_).values())) == 1
    assert "thinned, evenly across recordings, to 0." in summary.notes[0]


def test_recordings_over_memory_budget_are_subsampled_evenly(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_KEPT_SAMPLES", 1 << 15)
    tones = [make_tone(2**k, 512, "ab"[k % 2]) for k in range(2, 8)]
    summary, spy = fit_spy([each for each in tones for _ in range(64)], window=256)
    counts = count_periods(spy.X_).values()
    assert (len(counts), len(set(counts))) == (6, 1)
    assert "thinned" in summary.notes[0]


def test_short_recording_is_skipped_and_does_not_narrow_the_band():
    short = Recording(np.arange(500.0), 1000, "inner", path="short")
    summary, _ = fit_spy([*simulate_recordings(), short])
    assert summary.skipped == (("short", "500 samples, shorter than a window"),)
    assert summary.notes == ()


def test_dropouts_are_excluded_from_training():
    data = simulate_recordings(1)
    data[0] = transform_samples(data[0], lambda x: x * (np.arange(x.size) < 9600))
    summary, spy = fit_spy(data)
    assert spy.X_.std(axis=1).min() > 0.01
    assert summary.windows["healthy"] < summary.windows["inner"] / 2


@pytest.mark.parametrize(
    ("invalid", "message"),
    [
        (Recording(np.full(9000, 0.1), 12_000, "outer", path="a"), "a is constant"),
        (Recording(np.full(90_000, 0.1), 50_000, "outer", path="a"), "a is constant"),
        (Recording(np.arange(9000.0), 12_000, path="a"), "a has no label"),
        (Recording(np.arange(900.0), 12_000, "new", path="a"), "No recording of 'new' is as long"),
        (Recording(np.eye(2, 9000), 12_000, "outer", path="a"), "a has 2 channels"),
        (np.arange(9000.0), "Expected Recordings, not ndarray"),
    ],
)
def test_invalid_training_data_is_named_in_the_error(invalid, message):
    with pytest.raises(ValueError, match=message):
        judder.Diagnoser().fit([*simulate_recordings(1), invalid])


def test_empty_data_raises_and_preserves_the_trained_model():
    diagnoser = judder.Diagnoser().fit(simulate_test_recording("healthy"))
    with pytest.raises(ValueError, match="no recordings"):
        diagnoser.fit([])
    assert diagnoser.classes == ("healthy",)


@pytest.mark.parametrize("window", [128, 257, 1000, 4099])
def test_any_window_length_works(window):
    diagnoser = judder.Diagnoser(make_classifier(), window=window).fit(simulate_recordings())
    assert diagnoser.diagnose(simulate_test_recording("healthy")).label == "healthy"
    assert diagnoser.diagnose(simulate_test_recording("healthy", machine=1)).status == "unknown"


def test_default_equals_the_estimator_without_importing_sklearn():
    train = "[judder.datasets.simulate(fault, duration=1) for fault in ('inner', 'outer')]"
    program = f"""import judder, sys
print(judder.Diagnoser().fit({train}).id, "sklearn" in sys.modules)
print(judder.Diagnoser(judder.SCNEnsembleClassifier(random_state=0)).fit({train}).id, False)"""
    direct, via_estimator = subprocess.check_output([sys.executable, "-c", program]).splitlines()
    assert direct == via_estimator
