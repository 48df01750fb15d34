import re
from dataclasses import replace

import pytest

import judder
from judder import report
from judder._outcomes import Failure
from judder.datasets import simulate
from judder.report import diagnoses
from judder.report.urgency import compute_rms_rise
from tests import pump


@pytest.fixture
def get_detailed_paths(tmp_path, monkeypatch):
    """Write a report without its plots, and return the paths that have a section."""
    monkeypatch.setattr(diagnoses, "_add_details", lambda *arguments: None)

    def get_detailed_paths(model, recordings, failures=()):
        pairs = [(None, failure) for failure in failures]
        pairs += [(recording, model.diagnose(recording)) for recording in recordings]
        report.write_diagnoses(tmp_path / "report.html", model, pairs)
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        return re.findall(r"<h2>(.*?)</h2>", page)[:-1]

    return get_detailed_paths


def apply_gain(recording, gain, path):
    return replace(recording, samples=gain * recording.samples, path=path)


def test_unknown_precedes_known_faults_only_if_its_rms_is_high(get_detailed_paths):
    outer, gear = pump.simulate_test_recording("outer"), pump.simulate_test_recording("gear")
    faults = [apply_gain(outer, 1 + k / 100, f"outer{k}") for k in range(3)]
    unknown = [apply_gain(gear, 0.3, "low_rms"), apply_gain(gear, 30, "high_rms")]
    assert {pump.get_trained_model().diagnose(recording).status for recording in unknown} == {
        "unknown"
    }
    recordings = [
        apply_gain(pump.simulate_test_recording("healthy"), 1, "healthy"),
        *faults,
        *unknown,
    ]
    expected = ["high_rms", "outer2", "outer1", "outer0", "low_rms", "healthy"]
    assert get_detailed_paths(pump.get_trained_model(), recordings) == expected


def test_unreadable_files_do_not_displace_detailed_recordings(get_detailed_paths):
    failures = [Failure(f"{k}.csv", "It is empty.") for k in range(12)]
    healthy = apply_gain(pump.simulate_test_recording("healthy"), 1, "healthy")
    assert get_detailed_paths(pump.get_trained_model(), [healthy], failures) == ["healthy"]


def test_rms_rise_is_in_db_over_the_healthy_class_in_any_unit():
    healthy = simulate("healthy", seed=1)
    model = judder.Diagnoser().fit([healthy])
    result = model.diagnose(apply_gain(healthy, 10, "high_rms").to_unit("m/s2"))
    assert compute_rms_rise(model.model, result) == pytest.approx(20, abs=0.3)


@pytest.mark.parametrize("outer", [slice(0), slice(180, 200)], ids=["detector", "classifier"])
def test_failure_of_a_run_to_failure_series_is_first(get_detailed_paths, data, outer):
    series = list(judder.read_dataset(data / "ims"))
    training = [replace(recording, label="healthy") for recording in series[:50]]
    training += [replace(recording, label="outer") for recording in series[outer]]
    paths = get_detailed_paths(judder.Diagnoser().fit(training), series)
    # The shaft is stopped in the last snapshot.
    assert (len(paths), set(paths[:3])) == (12, {recording.path for recording in series[-4:-1]})
