from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

import judder
from judder.datasets.simulator import simulate
from judder.diagnosis.chance import is_score_at_chance
from tests.machines import make_classifier, simulate_recordings


@cache
def make_mislabelled_data(varied, count=12):
    """Healthy recordings that differ in the `varied` argument, with alternating labels."""
    return [replace(simulate(duration=1.5, **{varied: i}), label="ab"[i % 2]) for i in range(count)]


def get_unreliable_classes(data):
    return judder.Diagnoser(make_classifier()).fit(data).model.unreliable


@pytest.mark.parametrize("varied", ["seed", "machine"])
@pytest.mark.parametrize(
    "estimator", [None, make_classifier(), RandomForestClassifier(3)], ids=type
)
def test_model_of_arbitrary_labels_warns_and_gives_no_label(estimator, varied):
    data = make_mislabelled_data(varied)
    diagnoser = judder.Diagnoser(estimator).fit(data)
    assert "no better than chance" in diagnoser.summary.notes[-1]
    assert {diagnoser.diagnose(recording).label for recording in data} == {None}


@pytest.mark.parametrize("varied", ["seed", "machine"])
def test_evaluation_of_arbitrary_labels_warns_and_gives_no_labels(varied):
    result = judder.evaluate(make_classifier(), make_mislabelled_data(varied), split="recording")
    assert result.verdicts["right"] == result.verdicts["wrong"] == 0
    assert "not distinguishable from chance (50.0%)" in result.warnings[-2]
    assert "In 5 of 5 folds" in result.warnings[-1]


def test_two_similar_recordings_per_class_are_validated_on_blocks():
    assert get_unreliable_classes(make_mislabelled_data("seed", 4)) == ("a", "b")


def test_three_distinct_recordings_per_class_are_validated_over_all_classes():
    data = [replace(r, label="abcd"[i % 4]) for i, r in enumerate(make_mislabelled_data("machine"))]
    assert get_unreliable_classes(data) == tuple("abcd")


def test_copies_do_not_validate_each_other(rng):
    data = make_mislabelled_data("machine")
    copies = [
        replace(r, samples=rng.normal(-r.samples, r.samples.std() / 30)[:, 100:]) for r in data
    ]
    assert get_unreliable_classes(data + copies) == ("a", "b")


def test_real_fault_keeps_its_label_beside_indistinguishable_classes():
    faulty = [simulate("outer", duration=1.5, seed=seed) for seed in range(7)]
    diagnoser = judder.Diagnoser().fit(make_mislabelled_data("seed") + faulty[1:])
    assert diagnoser.model.unreliable == ("a", "b")
    assert diagnoser.diagnose(faulty[0]).label == "outer"
    result = diagnoser.diagnose(simulate(seed=99))
    assert result.label is None
    assert "validated at chance" in result.warnings[-1]


@pytest.mark.parametrize("count", [1, 2, 3, 4, 6])
@pytest.mark.parametrize("duration", [0.2, 2])
def test_real_faults_are_reliable_with_few_or_short_recordings(count, duration):
    assert get_unreliable_classes(simulate_recordings(count, duration + 0.1)) == ()


@pytest.mark.parametrize("varied", [{"rpm": range(600, 2000, 300)}, {"machine": range(5)}])
def test_one_recording_for_each_class_and_condition_is_reliable(varied):
    [(name, values)] = varied.items()
    faults = "healthy", "inner", "outer"
    data = [simulate(fault, duration=1.5, **{name: value}) for fault in faults for value in values]
    assert get_unreliable_classes(data) == ()


@pytest.mark.parametrize("pattern", ["jnu/*.csv", "hit/*.mat"])
def test_real_rigs_with_one_recording_for_each_class_and_speed_are_reliable(data, pattern):
    paths = sorted(data.glob(pattern))
    loaded = [replace(judder.read(path, 50_000), channels=None) for path in paths]
    labelled = [
        replace(r, samples=r.samples[:, :60_000], label=str(i // 3)) for i, r in enumerate(loaded)
    ]
    assert get_unreliable_classes(labelled) == ()


@pytest.mark.parametrize(
    ("correct", "unit_count", "expected"),
    [
        (7, 10, True),
        (9, 12, True),
        (10, 12, False),
        (56, 100, True),
        (65, 100, False),
        (2, 2, False),
    ],
)
def test_chance_follows_the_binomial_distribution(correct, unit_count, expected):
    """The binomial tails are 0.17, 0.073, 0.019, 0.14 and 0.002; perfect is exempt."""
    labels = np.arange(unit_count) % 2
    predictions = np.where(np.arange(unit_count) < correct, labels, 1 - labels)
    assert is_score_at_chance(np.eye(3)[predictions], labels) == expected


@pytest.mark.parametrize("name", ["SCNEnsembleClassifier", "SViTClassifier"])
def test_fit_rejects_a_third_positional_argument(name, rng):
    """It could be the weights or the groups."""
    pytest.importorskip("torch" if name == "SViTClassifier" else "sklearn")
    with pytest.raises(TypeError, match="positional"):
        getattr(judder, name)().fit(rng.standard_normal((8, 256)), [0, 1] * 4, np.ones(8))


def test_few_and_varied_real_recordings_keep_their_labels(data):
    paths = (
        data / f"hit/{race}{size}_{rpm}.mat"
        for race in ("IR", "OR")
        for size in (2, 5)
        for rpm in (600, 1200)
    )
    recordings = [replace(judder.read(path, 51_200), label=path.name[:2]) for path in paths]
    assert judder.Diagnoser().fit(recordings).model.unreliable == ()
