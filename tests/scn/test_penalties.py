"""Output weights by least squares, ridge and the Lasso, also with linearly dependent nodes."""

import numpy as np
import pytest
import sklearn.linear_model
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_digits, make_friedman1

from judder import SCNClassifier, SCNRegressor
from judder.backend import cpu
from judder.scn.lasso import Lasso
from judder.scn.least_squares import LeastSquares
from tests.reference import scn as reference
from tests.scn.hidden_outputs import compute_kernel_outputs, compute_reference_outputs


def solve_output_weights(solver_class, H, T, alpha):
    """Add the columns of H in rounds of up to 64, as growth does, and return β."""
    solver = solver_class(cpu, T.T.copy(), np.ones(len(T), np.float32), H.shape[1], alpha)
    for columns in np.array_split(np.arange(H.shape[1]), H.shape[1] // 64 + 1):
        solver.add_nodes(H, columns)
        solver.update_weights()
    return solver.compute_weights()


def assert_lasso_optimal(H, T, beta, alpha):
    subgradient = 2 * H.T @ (T - H @ beta) / alpha
    assert np.abs(subgradient).max() < 1 + 1e-3
    np.testing.assert_allclose(subgradient[beta != 0], np.sign(beta[beta != 0]), atol=1e-3)


@pytest.mark.parametrize("alpha", [0.05, 1, 20])
def test_fitted_lasso_satisfies_optimality_conditions(alpha):
    X, y = load_digits(return_X_y=True)
    model = SCNClassifier.paper(penalty="lasso", alpha=alpha, max_nodes=80, inequality="sum")
    network = model.set_params(random_state=0).fit(X, y).model_
    H = compute_kernel_outputs(network, X)
    assert_lasso_optimal(H, np.eye(10)[y], network.output, alpha)
    assert 0 < np.count_nonzero(network.output) < network.output.size
    assert abs(model.duality_gap_) < 1e-8 * len(X)


def test_lasso_matches_scikit_learn(rng):
    H, T = rng.random((200, 70), np.float32), rng.standard_normal((200, 3))
    baseline = sklearn.linear_model.Lasso(4 / 400, fit_intercept=False, tol=1e-13, max_iter=100_000)
    beta = solve_output_weights(Lasso, H, T, 4)
    np.testing.assert_allclose(beta, baseline.fit(H.astype(float), T).coef_.T, atol=1e-6)
    assert 0.2 < np.mean(beta != 0) < 0.9


@pytest.mark.parametrize("node_count", [400, pytest.param(5000, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("solver_class", "alpha"), [(LeastSquares, 0), (LeastSquares, 0.01), (Lasso, 0.05)]
)
def test_solution_is_optimal_with_duplicate_constant_and_nearly_dependent_nodes(
    rng, solver_class, alpha, node_count
):
    row_count, block_size = node_count + 200, node_count // 4
    X = rng.uniform(-1, 1, (row_count, 3))
    T = np.column_stack([np.sin(3 * X[:, 0]) * X[:, 1], X[:, 2] > 0])
    smooth = reference.compute_hidden(
        X, rng.normal(0, 3, (block_size, 3)), rng.standard_normal(block_size)
    )
    perturbed = smooth + 1e-7 * rng.standard_normal(smooth.shape)
    constant = np.resize([0, 0.5, 1], block_size) * np.ones((row_count, 1))
    H = np.hstack([smooth, smooth, perturbed, constant]).astype(np.float32)
    H = H[:, rng.permutation(node_count)]
    beta = solve_output_weights(solver_class, H, T, alpha)
    if solver_class is Lasso:
        assert_lasso_optimal(H, T, beta, alpha)
    elif alpha:
        np.testing.assert_allclose(beta, reference.solve_ridge(H, T, alpha), atol=1e-7)
    else:
        baseline_beta = reference.solve_ridge(H, T, 1e-8)
        assert np.linalg.norm(T - H @ beta) <= np.linalg.norm(T - H @ baseline_beta) * (1 + 1e-6)


def test_default_ridge_minimises_generalised_cross_validation(rng):
    X = rng.random((150, 3))
    y = np.sin(4 * X[:, :2]) + 0.3 * rng.standard_normal((150, 2))
    model = SCNRegressor(max_nodes=60, random_state=0).fit(X, y)
    H = compute_reference_outputs(model.model_, X)
    T = y - y.mean(axis=0)

    def compute_gcv(alpha):
        hat = H @ reference.solve_ridge(H, np.eye(150), alpha)
        return ((T - hat @ T) ** 2).sum() / (149 - 1.4 * np.trace(hat)) ** 2

    assert compute_gcv(model.alpha_) < min(
        compute_gcv(model.alpha_ * 10**step) for step in (-1, -0.25, 0.25, 1)
    )
    np.testing.assert_allclose(
        model.model_.output, reference.solve_ridge(H, T, model.alpha_), atol=1e-4
    )


def test_default_ridge_does_not_overfit_noise():
    X, y = load_diabetes(return_X_y=True)
    linear = sklearn.linear_model.LinearRegression().fit(X[::2], y[::2]).score(X[1::2], y[1::2])
    model = SCNRegressor(random_state=0).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > linear - 0.03


@pytest.mark.parametrize("row_count", [13, 30])
def test_default_ridge_classifies_with_few_rows_per_class(row_count):
    X, y = load_digits(return_X_y=True)
    train = np.r_[:10, 100 : 90 + row_count]
    baseline = (
        sklearn.linear_model.RidgeClassifier().fit(X[train], y[train]).score(X[200:], y[200:])
    )
    model = SCNClassifier(random_state=0).fit(X[train], y[train])
    assert model.score(X[200:], y[200:]) > baseline - 0.05 > 0.4


@pytest.mark.parametrize("row_count", range(2, 9))
def test_default_ridge_fits_a_line_to_few_rows(row_count):
    x = np.arange(row_count)[:, None]
    assert SCNRegressor(random_state=0).fit(x, x).score(x, x) > 0.9


def test_duplicated_noisy_rows_are_not_interpolated():
    X, y = make_friedman1(800, noise=2, random_state=0)
    original_score = SCNRegressor(random_state=0).fit(X[:200], y[:200]).score(X[200:], y[200:])
    duplicated = SCNRegressor(random_state=0).fit(np.tile(X[:200], (2, 1)), np.tile(y[:200], 2))
    assert duplicated.score(X[200:], y[200:]) > original_score - 0.05 > 0.6


def test_few_distinct_rows_with_many_repeats_are_fitted():
    X = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (25, 1))
    y = X[:, 0] ^ X[:, 1]
    np.testing.assert_allclose(SCNRegressor(random_state=0).fit(X, y).predict(X), y, atol=0.05)


def test_cross_validation_preserves_the_reached_tolerance(rng):
    X, y = rng.random((80, 4)), rng.choice([-1, 1], 80)
    model = SCNRegressor(tol=0.9, random_state=0).fit(X, y)
    assert model.stop_reason_ == "tolerance"
    assert 0.85 < model.errors_[-1] <= 0.9


@pytest.mark.parametrize("unit", [1e-60, 1e-8, 1e8, 1e60])
@pytest.mark.parametrize(("penalty", "alpha"), [("ridge", None), ("ridge", 2), ("lasso", 2)])
def test_scale_of_sample_weight_changes_only_alpha(rng, unit, penalty, alpha):
    X, y = make_friedman1(100, noise=1, random_state=0)
    weights = rng.integers(1, 3, 100)
    unscaled = SCNRegressor(penalty=penalty, alpha=alpha, random_state=0).fit(X, y, weights)
    scaled = clone(unscaled).set_params(alpha=alpha and alpha * unit).fit(X, y, weights * unit)
    np.testing.assert_allclose(scaled.predict(X), unscaled.predict(X), atol=1e-3)
    assert scaled.alpha_ / unit == pytest.approx(unscaled.alpha_)
