"""The estimators' conformance to scikit-learn's conventions, and their input validation."""

import pickle
import re

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import judder
from judder import SCN2DClassifier, SCNClassifier, SCNEnsembleClassifier, SCNRegressor
from judder.backend import cpu
from tests.reference import scn as reference
from tests.scn.hidden_outputs import compute_reference_outputs

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "Repeating a row changes the random draws. See test_sample_weight_equals_repeated_rows."
    ),
}
CLASSIFIERS = {
    "matrix": (SCNClassifier, (12,)),
    "paper": (SCNClassifier.paper, (12,)),
    "images": (SCN2DClassifier, (3, 4)),
    "ensemble": (SCNEnsembleClassifier, (128,)),
    "paper ensemble": (SCNEnsembleClassifier.paper, (2, 64)),
}


@parametrize_with_checks(
    [SCNClassifier(max_nodes=60), SCNRegressor(max_nodes=60), SCNRegressor.paper(max_nodes=20)],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
@pytest.mark.filterwarnings("ignore:Growth stalled")
def test_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture(params=CLASSIFIERS)
def task(request, rng):
    """An estimator, and data of its shape with two string labels."""
    make_estimator, shape = CLASSIFIERS[request.param]
    y = np.array(["healthy", "inner"])[np.arange(60) % 2]
    pattern = np.sin(np.arange(np.prod(shape)))
    X = rng.standard_normal((60, len(pattern))) + 4 * np.outer(y == "inner", pattern)
    return make_estimator(max_nodes=10, random_state=0), X.reshape(60, *shape).astype(np.float32), y


def test_grid_search_over_pipeline(task):
    model, X, y = task
    pipeline = make_pipeline(FunctionTransformer(np.negative), model)
    grid = {f"{pipeline.steps[1][0]}__max_nodes": [5, 9]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="roc_auc", error_score="raise").fit(X, y)
    assert search.best_score_ > 0.95
    assert list(search.predict(X[:2])) == ["healthy", "inner"]


def test_clone_and_pickle_give_identical_predictions(task):
    model, X, y = task
    expected = model.fit(X, y).predict_proba(X)
    for copy in clone(model).fit(X, y), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(copy.predict_proba(X), expected)
    assert (clone(model).set_params(random_state=1).fit(X, y).predict_proba(X) != expected).any()


@pytest.mark.parametrize("convert", [np.float64, np.asfortranarray, np.ndarray.tolist, "read-only"])
def test_result_is_independent_of_input_dtype_and_layout(task, convert):
    model, X, y = task
    expected = model.fit(X, y).predict_proba(X)
    converted = np.broadcast_to(X, X.shape) if convert == "read-only" else convert(X)
    np.testing.assert_allclose(
        model.fit(converted, y).predict_proba(converted), expected, atol=1e-6
    )


def test_predict_rejects_invalid_input_and_accepts_empty_input(task):
    model, X, y = task
    assert model.fit(X, y).predict_proba(X[:0]).shape == (0, 2)
    with pytest.raises(ValueError, match=r"features|shape"):
        model.predict(X[..., 1:])
    X[7].flat[3] = np.inf
    with pytest.raises(ValueError, match="NaN or infinity"):
        model.predict(X)


@pytest.mark.parametrize("search", ["pooled", "sequential"])
def test_result_is_independent_of_thread_count(rng, search):
    X, original_count, results = rng.random((3000, 300)), cpu.num_threads(), []
    for thread_count in 1, 3:
        judder.set_num_threads(thread_count)
        model = SCNRegressor(search=search, candidates="uniform", max_nodes=40, random_state=0)
        results.append(model.fit(X, X[:, :2] ** 2).predict(X))
    judder.set_num_threads(original_count)
    np.testing.assert_array_equal(*results)


def test_sample_weight_equals_repeated_rows(rng):
    X, y = load_iris(return_X_y=True)
    repeats = rng.integers(1, 4, len(X))
    model = SCNRegressor(max_nodes=20, alpha=0.1, random_state=0).fit(X, y, repeats).model_
    H = compute_reference_outputs(model, X).repeat(repeats, axis=0)
    targets = y.repeat(repeats)[:, None]
    assert model.intercept == pytest.approx(targets.mean())
    expected = reference.solve_ridge(H, targets - targets.mean(), 0.1)
    np.testing.assert_allclose(model.output, expected, atol=1e-4)


def test_rows_of_zero_weight_are_ignored(task):
    model, X, y = task
    expected = model.fit(X[:40], y[:40]).predict_proba(X[:40])
    X[40:] *= 1000
    model.fit(X, y, sample_weight=np.arange(60) < 40)
    np.testing.assert_array_equal(model.predict_proba(X[:40]), expected)


def test_class_weight_decides_between_overlapping_classes(rng):
    X, y = rng.random((400, 2)), np.arange(400) % 2
    for weighted_class in 0, 1:
        model = SCNClassifier(max_nodes=10, class_weight={weighted_class: 20}, random_state=0)
        assert np.mean(model.fit(X, y).predict(X) == weighted_class) > 0.98


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_result_is_invariant_to_feature_and_target_scale(rng, scale):
    X = rng.random((200, 3))
    y = np.sin(3 * X.sum(axis=1))
    model = SCNRegressor(max_nodes=50, random_state=0)
    expected = model.fit(X, y).predict(X)
    np.testing.assert_allclose(
        model.fit(X * scale, y * scale).predict(X * scale) / scale, expected, atol=1e-4
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_nodes", 0),
        ("n_candidates", 2.5),
        ("tol", None),
        ("alpha", "1"),
        ("search", "random"),
        ("alpha", -1),
        ("contractions", [1]),
        ("scales", []),
        ("scales", [1e39]),
        ("fit_intercept", 2),
        ("random_state", -1),
    ],
)
def test_invalid_parameter_error_names_the_parameter(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        SCNClassifier(**{name: value}).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("value", [-1, np.nan, np.inf])
def test_invalid_weight_error_names_the_value(value):
    with pytest.raises(ValueError, match=f"sample_weight must be .* contains {value}"):
        SCNClassifier().fit([[0], [1]], [0, 1], [1, value])
    with pytest.raises(ValueError, match=f"class_weight must be .* contains {value}"):
        SCNClassifier(class_weight={0: value}).fit([[0], [1]], [0, 1])


def test_missing_target_is_rejected():
    with pytest.raises(ValueError, match="y contains NaN"):
        SCNRegressor().fit([[0], [1]], [0, None])


@pytest.mark.parametrize(
    "estimator_class", [SCNClassifier, SCNRegressor, SCN2DClassifier, SCNEnsembleClassifier]
)
def test_docstring_documents_every_parameter_and_default(estimator_class):
    documented = dict(re.findall(r"^(\w+) : .*, default=(.*)$", estimator_class.__doc__, re.M))
    defaults = estimator_class().get_params()
    assert documented == {name: repr(value).replace("'", '"') for name, value in defaults.items()}
