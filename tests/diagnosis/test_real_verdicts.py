"""The bounds of benchmarks/verdicts.py, on real recordings."""

from collections import Counter

import pytest

import judder
from benchmarks import verdicts

SLOW_TASKS = "left-out", "seen-speed", "foreign", "disturbed", "short"


def fit_model(recordings, window=verdicts.WINDOW):
    return judder.Diagnoser(window=window).fit(recordings)


def assert_within_bounds(cases, bounds):
    rows = verdicts.count_outcomes(cases)
    assert {row: rows[row] for row in verdicts.find_missed_rows(rows, bounds)} == {}


@pytest.mark.parametrize(
    "task", ["healthy-only", *(pytest.param(task, marks=pytest.mark.slow) for task in SLOW_TASKS)]
)
def test_each_row_is_within_its_bounds(data, task):
    assert_within_bounds(verdicts.TASKS[task](fit_model), verdicts.BOUNDS[task])


@pytest.mark.slow
def test_confidence_is_calibrated(data):
    errors = {row: error for row, _, error, _ in verdicts.measure_calibration(fit_model)}
    for row, max_error in verdicts.MAX_CALIBRATION_ERRORS.items():
        assert errors[row] <= max_error, row


@pytest.fixture
def jnu_split(data):
    """JNU's spectra are nearly flat, and its speeds differ more than its faults."""
    return verdicts.split_by_time(verdicts.load_jnu(*verdicts.JNU_SPEEDS))


def test_left_out_jnu_class_is_unknown(jnu_split):
    cases = verdicts.leave_classes_out(fit_model, "JNU", *jnu_split)
    assert_within_bounds(cases, verdicts.make_class_bounds("JNU"))


def test_noise_and_other_machines_are_unknown_to_jnu_model(jnu_split):
    cases = verdicts.make_foreign_cases(fit_model, [jnu_split])
    assert_within_bounds(cases, verdicts.FOREIGN_BOUNDS)


def test_disturbed_jnu_recording_gets_no_wrong_label(jnu_split):
    rows = verdicts.count_outcomes(verdicts.make_disturbed_cases(fit_model, [jnu_split]))
    assert [row for row, counts in rows.items() if counts["wrong"]] == []
    assert rows["undisturbed"] == rows["white noise at 10 dB"] == {"right": 9}


@pytest.mark.parametrize(
    ("counts", "is_missed"),
    [
        ({"right": 8, "unknown": 2}, False),
        ({"right": 4, "unknown": 6}, True),
        ({"right": 7, "wrong": 1, "unknown": 2}, True),
        ({"right": 8, "inconclusive": 2}, True),
    ],
)
def test_each_bound_can_fail(counts, is_missed):
    bounds = {"row": verdicts.Bounds(min_right=0.5, max_wrong=0, min_unknown=0.2)}
    assert verdicts.find_missed_rows({"row": Counter(counts)}, bounds) == ["row"] * is_missed


def test_row_without_bounds_is_an_error():
    with pytest.raises(ValueError, match="new row"):
        verdicts.find_missed_rows({"new row": Counter(right=1)}, {})
