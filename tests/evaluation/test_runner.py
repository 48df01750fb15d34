import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier

import judder
from judder.datasets.simulator import simulate
from judder.evaluation.cross_validation import _add_noise
from judder.features.resampling import resample
from tests.machines import make_classifier, simulate_recordings, write_dataset


def make_noise(label, seed, *, length=24_000, rate=12_000, gain=1, **metadata):
    samples = gain * np.random.default_rng(seed).standard_normal(length)
    return judder.Recording(samples, rate, label, metadata=metadata)


def get_data_warnings(data, **options):
    """Return the warnings, except those about chance, which a DummyClassifier always causes."""
    warnings = judder.evaluate(DummyClassifier(), data, **options).warnings
    return [text for text in warnings if "from chance" not in text and "at chance" not in text]


def add_bearing_ids(data, get_bearing_id):
    return [replace(r, metadata=r.metadata | {"bearing_id": get_bearing_id(r)}) for r in data]


def test_separable_faults_score_well_and_each_window_is_tested_once():
    result = judder.evaluate(make_classifier(), simulate_recordings(3))
    assert result.split == "recording"
    assert result.accuracy > 0.95
    assert result.by_window.support.tolist() == [3 * (24_000 // 2048)] * 3
    assert result.by_recording.confusion.tolist() == (3 * np.eye(3)).tolist()
    assert sum(result.verdicts.values()) == 9
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["split"] == "recording"


@pytest.mark.parametrize(
    ("data", "split", "blocked"),
    [
        (add_bearing_ids(simulate_recordings(load=[1, 2]), lambda r: r.path), "bearing_id", {}),
        (
            add_bearing_ids(
                simulate_recordings(load=[1, 2]), lambda r: r.path.replace("y-1", "y-0")
            ),
            "load",
            {"bearing_id": ["healthy"]},
        ),
        (
            simulate_recordings(load=[1, 2])[:-1],
            "time",
            {"load": ["outer"], "recording": ["outer"]},
        ),
        (
            simulate_recordings(load=[1, 1], rpm=[600, 900]),
            "rpm",
            {"load": ["healthy", "inner", "outer"]},
        ),
        (simulate_recordings(rpm=[1772, 1773]), "recording", {}),
        (simulate_recordings(1) * 2, "time", {"recording": ["healthy", "inner", "outer"]}),
    ],
)
def test_default_split_is_the_strictest_and_reports_blocking_classes(data, split, blocked):
    result = judder.evaluate(DummyClassifier(), data, first_fold_only=True)
    assert (result.split, result.blocked) == (split, blocked)
    assert len(result.explanation) == 1 + len(blocked)


def test_stricter_column_with_missing_values_is_reported():
    data = add_bearing_ids(
        simulate_recordings(load=[1, 2]), lambda r: None if "healthy" in r.path else r.path
    )
    result = judder.evaluate(DummyClassifier(), data, first_fold_only=True)
    assert result.split == "load"
    assert "bearing_id, as it is missing for healthy-0, healthy-1" in result.warnings[0]


class LeakDetector(ClassifierMixin, BaseEstimator):
    """Predicts the second class if its input shares a segment with its training set."""

    def compute_hashes(self, X, step=1):
        bits = np.lib.stride_tricks.sliding_window_view(np.diff(X) > 0, 64, axis=1)[:, ::step]
        hashes = np.ascontiguousarray(np.packbits(bits, axis=-1)).view(np.uint64)
        return set(hashes.ravel().tolist())

    def fit(self, X, y):
        self.classes_, self.training_hashes_ = np.unique(y), self.compute_hashes(X, 16)
        return self

    def predict(self, X):
        shared = bool(self.training_hashes_ & self.compute_hashes(X))
        return np.full(len(X), self.classes_[int(shared)])


@pytest.mark.parametrize("split", ["load", "recording", "time", None])
def test_copies_and_overlapping_segments_never_leak(split):
    data = [make_noise(label, seed, load=seed % 3) for seed, label in enumerate("aaabbb")]
    data += [
        replace(data[0], samples=3 * data[0].samples[:, 5000:], metadata={"load": 1}),
        replace(data[3], samples=data[3].samples.round(3)[:, :15_000]),
    ]
    result = judder.evaluate(LeakDetector(), data, split=split)
    assert result.by_window.confusion[:, 1].sum() == 0
    assert "4 recordings share samples" in result.warnings[0]


@pytest.mark.parametrize("gain", [1, -1])
def test_noisy_copies_do_not_inflate_the_score_of_arbitrary_labels(gain, rng):
    originals = [replace(simulate(machine=i, duration=1), label="ab"[i % 2]) for i in range(12)]
    data = [
        replace(r, samples=gain**k * r.samples + rng.normal(0, r.samples.std() / 10, 12_000))
        for r in originals
        for k in range(3)
    ]
    result = judder.evaluate(make_classifier(), data, split="recording")
    assert "36 recordings share samples" in result.warnings[0]
    assert result.accuracy < 0.75
    assert result.verdicts["right"] == result.verdicts["wrong"] == 0


def test_leak_detector_detects_shared_samples():
    X = make_noise("a", 0).samples.reshape(-1, 2000)
    assert LeakDetector().fit(X, list("ab" * 6)).predict(3 * X[:1, 500:]) == ["b"]


def test_channels_of_one_file_are_held_out_together():
    data = [
        replace(make_noise(label, seed), path=f"{label}.mat", channels=(channel,))
        for seed, (label, channel) in enumerate([("a", "x"), ("a", "y"), ("b", "x"), ("b", "y")])
    ]
    assert judder.evaluate(DummyClassifier(), data).split == "time"


@pytest.mark.parametrize(
    ("difference", "expected"),
    [({}, []), ({"gain": 3}, ["overall level"]), ({"rate": 24_000}, ["sample rate"])],
)
def test_confound_is_reported(difference, expected):
    data = [make_noise("a", seed) for seed in range(3)]
    data += [make_noise("b", seed, **difference) for seed in range(3, 6)]
    warnings = get_data_warnings(data)
    assert [text[4:].partition(" alone")[0] for text in warnings] == expected


def test_sample_rate_that_identifies_one_class_is_reported():
    data = [
        make_noise(c, i, rate=24_000 if c == "a" else 12_000) for i, c in enumerate("abcde" * 2)
    ]
    [warning] = get_data_warnings(data)
    assert "sample rate alone identifies a," in warning


@pytest.mark.parametrize(("class_a_gain", "expected"), [(10, 1), (0.1, 0)])
def test_level_that_identifies_one_class_is_reported_unless_it_is_the_lowest(
    class_a_gain, expected
):
    data = [
        judder.Recording(
            [make_noise(c, i).samples[0], gain * make_noise(c, i + 50).samples[0]], 12_000, c
        )
        for i, c in enumerate("abcde" * 2)
        for gain in [class_a_gain if c == "a" else 1]
    ]
    warnings = get_data_warnings(data, first_fold_only=True)
    assert ["level alone identifies a," in text for text in warnings] == [True] * expected


def test_unit_is_not_a_confound():
    data = [replace(make_noise(label, seed), unit="g") for seed, label in enumerate("aabb")]
    data[2:] = [recording.to_unit("m/s2") for recording in data[2:]]
    assert not get_data_warnings(data)


def test_condition_split_counts_an_unseen_class_as_errors():
    data = [
        *simulate_recordings(3, load=[1, 2, 3]),
        replace(simulate("ball"), metadata={"load": 3}),
    ]
    result = judder.evaluate(make_classifier(), data, train={"load": [1, 2]}, test={"load": 3})
    assert result.by_recording.accuracy == 0.75
    assert "Warning: Tested but not in training, so always counted as errors: ball" in str(result)
    assert result.outcomes[1] == ("inner-2", "load 3", "inner", "inner", "right")
    assert result.outcomes[3].verdict != "right"


@pytest.mark.parametrize(("cache_bytes", "expected_reads"), [(1 << 28, 1), (0, 4)])
def test_file_is_read_once_if_it_fits_in_the_cache(
    cache_bytes, expected_reads, tmp_path, monkeypatch
):
    def read_and_count(path, **options):
        paths.append(path)
        return judder.read(path, **options)

    monkeypatch.setattr("judder.evaluation.metadata._MAX_CACHED_BYTES", cache_bytes)
    paths, entries = (
        [],
        judder.read_dataset(write_dataset(tmp_path, simulate_recordings(3, duration=1))).entries,
    )
    judder.evaluate(DummyClassifier(), [replace(entry, reader=read_and_count) for entry in entries])
    assert len(paths) == expected_reads * len(entries)


def test_recordings_without_a_prediction_count_as_errors():
    data = simulate_recordings(2, load=[1, 2])
    data[1] = replace(data[1], samples=1e-6 * data[1].samples)
    data[3] = replace(data[3], samples=resample(data[3].samples, 12_000, 3000), sample_rate=3000)
    result = judder.evaluate(
        judder.Diagnoser(make_classifier(), window=512), data, test={"load": 2}
    )
    assert result.by_recording.accuracy == pytest.approx(1 / 3)
    assert (result.verdicts["no_signal"], result.verdicts["refused"]) == (1, 1)
    assert result.by_window.classes[-1] == "(no answer)"


def test_sweeps_set_the_snr_and_the_training_size():
    train_counts, test_variances = [], []

    class SpyClassifier(DummyClassifier):
        def fit(self, X, y):
            train_counts.append(len(X))
            return super().fit(X, y)

        def predict_proba(self, X):
            test_variances.append(X.var())
            return super().predict_proba(X)

    data = [make_noise(label, seed, load=seed % 2) for seed, label in enumerate("aabb")]
    result = judder.evaluate(
        SpyClassifier(), data, test={"load": 1}, noise=[0, -10], train_sizes=[1, 3]
    )
    assert train_counts[1:] == [2 * 1, 2 * 5]  # in training, windows overlap by half
    assert {1, 2, 11} == {round(float(variance)) for variance in test_variances}
    assert (list(result.noise), list(result.train_sizes)) == ([0, -10], [1, 3])


@pytest.mark.parametrize("gain", [1e-25, 1e25])
def test_added_noise_has_the_requested_snr_at_extreme_float32_magnitudes(gain):
    samples = make_noise("a", 0, gain=gain).samples.astype(np.float32)
    noisy = _add_noise(judder.Recording(samples, 12_000), 12_000, 20, seed=1)
    assert (noisy.samples - samples).std() / gain == pytest.approx(0.1, rel=0.05)


def test_aeon_classifier_is_scored_on_the_same_folds():
    aeon = pytest.importorskip("aeon.classification.dummy")
    lda_result, aeon_result = (
        judder.evaluate(m, simulate_recordings())
        for m in (make_classifier(), aeon.DummyClassifier())
    )
    assert aeon_result.accuracy == pytest.approx(1 / 3)
    np.testing.assert_array_equal(
        aeon_result.by_window.counts.sum(2), lda_result.by_window.counts.sum(2)
    )


def test_evaluate_does_not_modify_the_model():
    model = judder.Diagnoser(KNeighborsClassifier(1)).fit(simulate_recordings(1))
    before = model.model
    judder.evaluate(model, simulate_recordings())
    assert model.model is before


def test_short_recordings_reduce_the_fold_count_or_are_reported():
    data = [
        make_noise("a", 0, length=7000),
        make_noise("b", 1, length=7000),
        make_noise("b", 2, length=100),
    ]
    result = judder.evaluate(DummyClassifier(), data)
    assert len(result.folds) == 3
    assert get_data_warnings(data) == ["Skipped, as shorter than a window: Recording 3."]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([], {}, "recordings is empty"),
        ([np.zeros(9)], {}, "not ndarray"),
        ([make_noise("a", 0), make_noise(None, 1)], {}, "no label for Recording 2"),
        ([make_noise("a", 0), make_noise("b", 1, length=99)], {}, "No recording of b"),
        ([make_noise("a", 0, length=3000), make_noise("b", 1, length=3000)], {}, "too short"),
        (simulate_recordings(1), {"split": "recording"}, "only one for healthy, inner, outer"),
        (simulate_recordings(1), {"split": "time", "test": {"load": 1}}, "not both"),
        (Path("pumps"), {}, "read_dataset"),
        ([make_noise("a", 0), make_noise(np.nan, 1)], {}, "no label for Recording 2"),
        (simulate_recordings(1), {"split": ["load"]}, "split must be a column name"),
        (simulate_recordings(1), {"test": "load=1"}, "test must be dicts.*load=1"),
        (simulate_recordings(1), {"folds": 2.5}, r"folds must be.* 2\.5"),
        (simulate_recordings(1), {"noise": "10"}, "list of numbers"),
        (simulate_recordings(1), {"train_sizes": 0}, "train_sizes must be integers of at least 1"),
        (simulate_recordings(1), {"noise": [np.nan]}, r"noise must be.*got \[nan\]"),
        (simulate_recordings(1), {"train_sizes": [0.5]}, r"train_sizes must be.*got \[0\.5\]"),
    ],
)
def test_invalid_input_raises_an_error_that_names_the_cause(data, options, message):
    with pytest.raises(ValueError, match=message):
        judder.evaluate(DummyClassifier(), data, **options)
