from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

import judder
from judder.datasets.simulator import simulate
from judder.evaluation.groups import select_split
from tests.machines import make_classifier, write_dataset

INDEX = np.arange(24)
LABELS = np.where(INDEX < 12, "a", "b")
NESTED = INDEX // 3  # each value has one label
CROSSED = INDEX % 3  # each value has both labels, and occurs with every value of NESTED


def plan_split(columns):
    """Return the selection, and the columns that have no value in both training and test."""
    base_columns = {
        "recording": INDEX,
        "_source": INDEX,
        "path": INDEX.astype(str),
        "label": LABELS,
    }
    table = pd.DataFrame(base_columns | columns)
    selection = select_split(table, 5, 5)
    folds = selection.splitter.make_folds(table)

    def is_separated(column):
        values = table[column].dropna().astype(str)
        masks = [(f.train[values.index], f.test[values.index]) for f in folds]
        return all(set(values[train]).isdisjoint(values[test]) for train, test in masks)

    return selection, {column for column in columns if is_separated(column)}


@pytest.mark.parametrize(
    "name",
    ["machine_id", "asset", "specimen", "serial", "Machine ID", "pump", "bearing_no", "Lager"],
)
@pytest.mark.parametrize(
    "values", [NESTED, CROSSED, NESTED.astype(str), [date(2024, 1, 1 + i) for i in NESTED]]
)
def test_column_of_any_name_is_a_group(name, values):
    selection, separated = plan_split({"load": INDEX % 2, name: values})
    assert (selection.splitter.name, separated, selection.warnings) == (name, {name}, [])


@pytest.mark.parametrize(
    "columns",
    [
        {"bearing": np.take(["6205", "6203", "6204"], CROSSED)},
        {"Fault Size": NESTED},
        {"humidity": NESTED + 0.5},
        {"checked": CROSSED == 0},
        {"file": INDEX.astype(str), "record_id": INDEX},
        {"site": ["north"] * 24},
        {"diagnosis": LABELS},
        {"axes": [["x", "y"]] * 24, 7: NESTED},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_attributes_and_measurements_are_not_groups(columns):
    selection, _ = plan_split(columns)
    assert (selection.splitter.name, selection.blocked) == ("recording", {})


def test_nested_columns_are_named_by_the_coarsest():
    selection, separated = plan_split({"specimen": NESTED, "site": NESTED % 2})
    assert (selection.splitter.name, separated) == ("site", {"specimen", "site"})


def test_overlapping_columns_are_held_out_together():
    selection, separated = plan_split({"pump": NESTED, "sensor": INDEX // 2})
    assert (selection.splitter.name, separated) == ("pump and sensor", {"pump", "sensor"})


@pytest.mark.parametrize(
    ("columns", "held_out", "other"),
    [
        ({"run": CROSSED, "specimen": NESTED}, "specimen", "run"),
        ({"run": CROSSED, "unit_id": INDEX % 2}, "unit_id", "run"),
        ({"unit_id": NESTED, "machine": CROSSED}, "machine", "unit_id"),
    ],
)
def test_one_crossed_column_is_held_out_and_the_other_is_reported(columns, held_out, other):
    selection, separated = plan_split(columns)
    assert (selection.splitter.name, separated) == (held_out, {held_out})
    [warning] = selection.warnings
    assert f"same {other} are in both training and test" in warning


def test_blank_cell_does_not_discard_the_column():
    selection, separated = plan_split({"asset": [None, None, *NESTED[2:]]})
    assert (selection.splitter.name, separated) == ("asset", {"asset"})


def test_inferred_group_does_not_replace_a_compatible_condition():
    _, separated = plan_split({"batch": np.where(INDEX == 2, 0, INDEX), "load": INDEX % 2})
    assert separated == {"batch", "load"}


def test_group_that_contains_a_whole_class_is_reported():
    selection, _ = plan_split({"serial": np.minimum(NESTED, 4)})
    assert (selection.splitter.name, selection.blocked) == ("recording", {"serial": ["b"]})


def test_manifest_column_prevents_leakage_between_recordings_of_one_machine(tmp_path):
    data = [
        replace(
            simulate(machine=machine, seed=seed, duration=1),
            label="ab"[machine % 2],
            metadata={"Machine ID": f"P-{machine}"},
        )
        for machine in range(12)
        for seed in range(3)
    ]
    dataset = judder.read_dataset(write_dataset(tmp_path, data))
    assert judder.evaluate(make_classifier(), dataset, split="recording").accuracy > 0.9
    result = judder.evaluate(make_classifier(), dataset)
    assert result.split == "machine id"
    assert any("not distinguishable from chance" in warning for warning in result.warnings)
