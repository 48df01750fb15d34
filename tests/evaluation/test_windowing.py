from dataclasses import replace

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

import judder
from judder.evaluation.splitters import ByColumn, ByTime
from tests.machines import make_classifier, simulate_recordings


def test_metadata_gives_the_position_of_each_window():
    data = simulate_recordings(load=[1, 2])
    X, y, metadata = judder.windows(data, length=1000, hop=700)
    assert X.shape == (6 * 33, 1000)
    for window, label, row in zip(X, y, metadata.itertuples(), strict=True):
        recording = data[row.recording]
        np.testing.assert_array_equal(window, recording.samples[0, row.start : row.stop])
        assert (label, row.load) == (recording.label, recording.metadata["load"])


def test_sample_rates_and_units_are_converted():
    def make_sinusoid(rate, unit, amplitude):
        samples = amplitude * np.sin(2 * np.pi * 100 * np.arange(rate) / rate)
        return judder.Recording([samples, samples], rate, unit=unit)

    data = make_sinusoid(10_000, "g", 1), make_sinusoid(40_000, "m/s2", 9.80665)
    X, _, metadata = judder.windows(data, length=2000)
    assert X.shape == (8, 2, 2000)
    assert metadata.attrs["sample_rate"] == 8000
    assert metadata.stop.tolist()[3::4] == [10_000, 40_000]
    np.testing.assert_allclose(X[1:3], X[5:7], atol=1e-3)


def test_windows_and_splitters_work_with_scikit_learn():
    X, y, metadata = judder.windows(simulate_recordings(load=[1, 2]), hop=512)
    for splitter in ByColumn("load"), ByTime():
        assert cross_val_score(make_classifier(), X, y, cv=splitter, groups=metadata).mean() > 0.9


def test_overlapping_windows_of_overlapping_recordings_do_not_leak(rng):
    signal = rng.standard_normal(60_000).astype(np.float32)
    signal = np.unique(signal)[rng.permutation(59_000)]  # each value identifies one sample
    data = [judder.Recording(signal[a:b], 1000, "a") for a, b in ((0, 40_000), (25_001, None))]
    X, y, metadata = judder.windows(data, length=512, hop=100)
    for train, test in ByTime(gap=0).split(X, y, metadata):
        assert not np.intersect1d(X[train], X[test]).size


def test_short_recording_is_skipped_with_a_warning(caplog):
    data = simulate_recordings(1)
    data[0] = replace(data[0], samples=data[0].samples[:, :100])
    assert set(judder.windows(data)[1]) == {"inner", "outer"}
    assert "healthy-0" in caplog.text
    with pytest.raises(ValueError, match="smaller length"):
        judder.windows(data[0])
    with pytest.raises(ValueError, match="hop must be"):
        judder.windows(data, hop=0)
