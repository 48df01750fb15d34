import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score

from judder.evaluation.splitters import ByColumn, ByCondition, ByRecording, ByTime


def make_table(recordings, window_count=40):
    """Return the metadata of windows with 75% overlap, from (label, bearing, load, source) rows."""
    step = 1 / (window_count + 3)
    return pd.DataFrame(
        {"recording": i, "path": f"{i}.csv", "label": label, "bearing_id": bearing, "load": load}
        | {"_source": source, "_begin": k * step, "_end": (k + 4) * step}
        for i, (label, bearing, load, source) in enumerate(recordings)
        for k in range(window_count)
    )


def make_rows(labels="abc", bearings=3, loads=(0, 1.0, 2)):
    rows = [(c, f"{c}{b}", load) for c in labels for b in range(bearings) for load in loads]
    return [(*row, source) for source, row in enumerate(rows)]


SPLITTERS = [
    ByColumn("bearing_id"),
    ByColumn("load"),
    ByRecording(),
    ByTime(),
    ByCondition(test={"load": 2}),
]


@pytest.mark.parametrize("splitter", SPLITTERS, ids=repr)
def test_no_sample_is_in_both_training_and_test_even_with_copies(splitter):
    metadata = make_table([*make_rows(), ("a", "a2", 2, 0), ("b", "b0", 1, 17)])
    for train, test in splitter.split(groups=metadata):
        pairs = metadata.iloc[train].merge(metadata.iloc[test], on="_source")
        assert not ((pairs._begin_x < pairs._end_y) & (pairs._begin_y < pairs._end_x)).any()
        assert set(metadata.label[train]) == set("abc")


@pytest.mark.parametrize("column", ["bearing_id", "load", "_source"])
def test_column_split_tests_each_row_once_and_shares_no_value(column):
    metadata = make_table(make_rows())
    folds = list(ByColumn(column).split(groups=metadata))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(metadata)))
    for train, test in folds:
        assert not set(metadata[column][train]) & set(metadata[column][test])
        assert set(metadata.label[test]) == set("abc")


def test_every_class_stays_in_training_for_random_groups(rng):
    for _ in range(30):
        rows = [(rng.integers(5), "", rng.integers(7), rng.integers(40)) for _ in range(16)]
        metadata = make_table(rows, window_count=1)
        for train, _ in ByColumn("load", folds=2).split(groups=metadata):
            assert set(metadata.label[train]) == set(metadata.label)


def test_only_bearing_of_a_class_is_never_held_out():
    metadata = make_table([*make_rows("ab"), ("healthy", "h", 0, 98), ("healthy", "h", 1, 99)])
    assert ByColumn("bearing_id").find_blocking_classes(metadata) == ["healthy"]
    for train, test in ByColumn("bearing_id").split(groups=metadata):
        assert "healthy" in set(metadata.label[train]) - set(metadata.label[test])


def test_time_split_keeps_the_gap():
    metadata = make_table(make_rows("a", 1, [0]), window_count=400)
    for train, test in ByTime(gap=0.1).split(groups=metadata):
        before = metadata._begin[test].min() - metadata._end[train]
        after = metadata._begin[train] - metadata._end[test].max()
        assert 0.1 <= np.maximum(before, after).min() < 0.11


def test_conditions_match_any_number_format():
    metadata = make_table(make_rows(loads=(0, 10, 2.5)))
    splitter = ByCondition(train={"load": ["0", 10]}, test={"load": "2.50"})
    [(train, test)] = splitter.split(groups=metadata)
    assert (set(metadata.load[train]), set(metadata.load[test])) == ({0, 10}, {2.5})


@pytest.mark.parametrize("splitter", SPLITTERS, ids=repr)
def test_splitters_work_as_scikit_learn_cv(splitter):
    metadata = make_table(make_rows())
    X, y = np.zeros((len(metadata), 1)), metadata.label.to_numpy()
    scores = cross_val_score(DummyClassifier(), X, y, cv=splitter, groups=metadata)
    assert len(scores) == splitter.get_n_splits(X, y, metadata)
    search = GridSearchCV(DummyClassifier(), {"strategy": ["prior"]}, cv=splitter)
    with sklearn.config_context(enable_metadata_routing=True):
        assert search.fit(X, y, groups=metadata).best_score_ == pytest.approx(scores.mean())


@pytest.mark.parametrize(
    ("splitter", "rows", "message"),
    [
        (ByColumn("bearing_id"), make_rows(bearings=1), "only one for a, b, c"),
        (ByColumn("site"), make_rows(), "no metadata named 'site'.*bearing_id"),
        (ByColumn("load"), [*make_rows(), ("a", "a0", None, 99)], "missing for 27.csv"),
        (ByColumn("load", folds=1), make_rows(), "folds must be .*2"),
        (ByTime(folds=30), make_rows(), "no whole window"),
        (ByTime(gap=-0.1), make_rows(), "not -0.1"),
        (
            ByCondition(test={"load": 7}),
            make_rows(),
            "No recording has load 7. Choose from 0, 1, 2",
        ),
        (ByCondition(train={"load": 1}, test={"label": "a"}), make_rows(), "in both"),
        (ByCondition(test={"load": [0, 1, 2]}), make_rows(), "left to train"),
    ],
)
def test_infeasible_split_raises_an_error_that_names_the_cause(splitter, rows, message):
    with pytest.raises(ValueError, match=message):
        list(splitter.split(groups=make_table(rows)))


def test_missing_groups_raises_an_error():
    with pytest.raises(ValueError, match="groups=metadata"):
        cross_val_score(DummyClassifier(), np.zeros((9, 1)), np.arange(9) % 2, cv=ByTime())
