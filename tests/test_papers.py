"""The papers' baselines learn, and the experiments resume and report only what ran."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat
from sklearn.metrics import balanced_accuracy_score

from benchmarks.accuracy import cut_windows
from judder import SCNClassifier
from judder.datasets import simulate
from tests.machines import FAULTS

pytest.importorskip("torch")

from benchmarks.papers import runs, tasks
from benchmarks.papers.__main__ import main
from benchmarks.papers.deep import DeepClassifier
from benchmarks.papers.experiments import (
    DEEP_COMPARISON,
    ENSEMBLES,
    EXPERIMENTS,
    SINGLE_NETWORKS,
    SVIT_BASELINES,
)
from benchmarks.papers.methods import METHODS, OneShotClassifier
from benchmarks.papers.random_networks import NNRW, RVFL, SingleNetwork, predict_by_node_count
from benchmarks.papers.tables import load_published_scores

SLOW_METHODS = "RNNE-SCN", "AlexNet", "ResNet18", "PSDAN", "DeIN"


def make_tones(length, count, seed):
    """Return (X, y) of three classes, each a noisy sine of a different frequency."""
    rng, y = np.random.default_rng(seed), np.arange(3).repeat(count)
    phases = np.outer(0.3 + 0.7 * y, np.arange(length)) + rng.uniform(0, 7, (len(y), 1))
    return (np.sin(phases) + 0.3 * rng.normal(size=phases.shape)).astype(np.float32), y


@pytest.mark.parametrize(
    "method",
    [
        pytest.param(name, marks=pytest.mark.slow if name in SLOW_METHODS else ())
        for name in [*SINGLE_NETWORKS[:2], *ENSEMBLES[:4], *DEEP_COMPARISON[:6], *SVIT_BASELINES]
    ],
)
def test_baseline_learns_separable_classes(method, monkeypatch):
    monkeypatch.setattr("benchmarks.papers.deep.BATCH_SIZE", 6)
    compute_features, make_model = METHODS[method]
    length = 2048 if method in SVIT_BASELINES else 1024
    model = make_model(0)
    if isinstance(model, DeepClassifier):
        model = replace(model, steps=40)
    (X, y), (X_test, y_true) = make_tones(length, 400, 0), make_tones(length, 10, 1)
    assert (
        np.mean(model.fit(compute_features(X), y).predict(compute_features(X_test)) == y_true)
        > 0.85
    )


def test_direct_link_fits_linear_target_with_few_nodes(rng):
    X = rng.uniform(-1, 1, (400, 50))
    settings, plane = SCNClassifier.paper(max_nodes=5), X @ rng.normal(size=(50, 1))
    nnrw_error = NNRW([X], plane, settings, rng).fit().errors[-1]
    rvfl_error = RVFL([X], plane, settings, rng).fit().errors[-1]
    assert rvfl_error < 0.02 * plane.std() < 0.05 * nnrw_error


def test_node_prefix_predicts_like_smaller_fit(rng):
    X, y = rng.normal(size=(600, 8)), rng.integers(3, size=300)
    (train, test), fits = np.split(X, 2), {}
    for node_count in 10, 30:
        fits[node_count] = SCNClassifier.paper(max_nodes=node_count, random_state=0).fit(train, y)
    for node_count, labels in predict_by_node_count(
        fits[30].model_, (train, y), test, [10, 30]
    ).items():
        assert_array_equal(labels, fits[node_count].predict(test))
    assert len(SingleNetwork(NNRW, 0).fit(train, y).model_.bias) == 150


def test_one_vs_rest_equals_mean_binary_balanced_accuracy(rng):
    y_true, predictions = rng.integers(4, size=(2, 200))
    binary_scores = [balanced_accuracy_score(y_true == k, predictions == k) for k in range(4)]
    assert_allclose(
        runs.compute_one_vs_rest_accuracy(runs.compute_confusion_matrix(y_true, predictions)),
        np.mean(binary_scores),
    )


def test_one_shot_classifier_predicts_for_each_support_draw():
    X, y = cut_windows([simulate(fault, duration=2).samples for fault in FAULTS], 2048)
    svit = METHODS["SViT default"][1](0).set_params(max_steps=20)
    predictions = OneShotClassifier(svit).fit(X[::2, 0], y[::2]).predict(X[1::2, 0])
    assert predictions.shape == (10, len(y) // 2)
    assert np.mean(predictions == y[1::2]) > 0.8


def test_every_published_score_has_a_method():
    assert {method for method, _, _ in load_published_scores()} <= set(METHODS)


def test_experiment_resumes_and_marks_missing_fits(data, tmp_path, capsys):
    results = tmp_path / "results.jsonl"
    for trials in "1", "2", "1":
        main(["table4", "--only", "^SCN-H.*CWRU", "--trials", trials, "--results", str(results)])
    fits = [json.loads(line) for line in results.read_text().splitlines()]
    assert [(fit["method"], fit["seed"]) for fit in fits] == [("SCN-H .paper()", k) for k in (0, 1)]
    output, score = capsys.readouterr().out, np.mean([fit["scores"]["test"] for fit in fits])
    assert score > 98
    assert f"[100.0] | {score:.1f} | 100.0 | 2 |" in output
    assert "| MLP | – [100.0] | – | – | 0 | – |" in output


def test_documented_tables_match_stored_results(data, capsys):
    main([*(name for name in EXPERIMENTS if name != "pictures"), "--trials", "0"])
    page = (Path(__file__).parents[1] / "docs/papers.md").read_text("utf-8").splitlines()
    rows = [line for line in page if re.match(r"\|[^|]+\| \d+\.\d( \[[\d.]+\])? \|", line)]
    assert len(rows) > 50
    assert set(rows) <= set(capsys.readouterr().out.splitlines())


def test_plots_are_saved_next_to_results(tmp_path):
    results = shutil.copy(Path(runs.__file__).with_name("results.jsonl"), tmp_path)
    main(["pictures", "--trials", "0", "--results", results])
    assert (tmp_path / "results.png").read_bytes().startswith(b"\x89PNG")


def test_absent_data_sets_are_reported_as_not_run(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("JUDDER_DATA", str(tmp_path))
    main(["all", "--results", str(tmp_path / "results.jsonl")])
    output = capsys.readouterr().out
    assert "Table 15: not run, as JUDDER_DATA has no directory paderborn." in output
    assert "|" not in output


def test_paderborn_tests_on_later_recordings_of_each_bearing(tmp_path, monkeypatch, rng):
    monkeypatch.setenv("JUDDER_DATA", str(tmp_path))
    (tmp_path / "paderborn").mkdir()
    for label, bearings in enumerate(tasks.PADERBORN_BEARINGS):
        for bearing in bearings:
            for run in 1, 2:
                name = f"N15_M01_F10_{bearing}_{run}"
                channels = np.zeros((1, 1), [("Name", "O"), ("Data", "O")])
                channels[0, 0] = "vibration_1", rng.normal(10 * label + run, 1, 4096)
                savemat(tmp_path / f"paderborn/{name}.mat", {name: {"Y": channels}})
    for half in 0, 1:
        X, y = tasks.load_paderborn_windows.__wrapped__("E", half, 12)
        assert_array_equal(y, np.arange(3).repeat(4))
        assert_allclose(X.mean(axis=1), 10 * y + half + 1, atol=0.1)
