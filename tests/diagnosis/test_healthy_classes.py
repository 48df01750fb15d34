"""Training decides which classes are healthy, and everything else follows that decision."""

import io
from dataclasses import replace

import pytest

import judder
from tests import pump
from tests.machines import simulate_recordings


def relabel_recordings(**labels):
    return [replace(r, label=labels[r.label]) for r in simulate_recordings() if r.label in labels]


def is_alarm_raised(model, fault, **options):
    return (
        judder.Monitor(model, **options)
        .push(pump.simulate_test_recording(fault, 3).samples)[-1]
        .alarm
    )


def test_first_word_of_a_label_does_not_decide():
    model = judder.Diagnoser().fit(relabel_recordings(healthy="0_normal", outer="OK_broken"))
    assert model.describe()["healthy"] == ["0_normal"]
    assert [is_alarm_raised(model, fault) for fault in ("healthy", "outer")] == [False, True]


def test_lone_fault_class_raises_the_alarm():
    assert is_alarm_raised(judder.Diagnoser().fit(relabel_recordings(outer="outer")), "outer")


def test_explicit_choice_is_stored_and_survives_another_fit():
    data, file = relabel_recordings(healthy="run-in", outer="good"), io.BytesIO()
    model = judder.Diagnoser(healthy="run-in").fit(data)
    assert model.id != judder.Diagnoser().fit(data).id
    model.save(file)
    loaded = judder.load(io.BytesIO(file.getvalue()))
    assert [is_alarm_raised(loaded, fault) for fault in ("healthy", "outer")] == [False, True]
    assert not is_alarm_raised(loaded, "outer", healthy="good")
    assert loaded.fit(data).healthy == ("run-in",)
    with pytest.raises(ValueError, match="no class 'run-in'"):
        loaded.fit(simulate_recordings())


def test_fold_without_the_healthy_class_is_evaluated():
    data = [replace(r, metadata={"load": int(r.label == "healthy")}) for r in simulate_recordings()]
    result = judder.evaluate(judder.Diagnoser(healthy="healthy"), data, test={"load": 1})
    assert result.verdicts == {"right": 0, "wrong": 0, "unknown": 2}
