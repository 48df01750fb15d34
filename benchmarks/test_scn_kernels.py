"""Each network kernel beside its baselines and its NumPy reference, at the sizes of a JNU fit."""

import numba
import numpy as np
import pytest
import skglm
from sklearn.linear_model import Lasso

from judder import SCNClassifier
from judder.backend import cpu
from judder.scn import lasso
from judder.scn.least_squares import LeastSquares
from tests.reference import scn as reference

ROW_COUNT, OUTPUT_COUNT, ALPHA = 3510, 9, 0.05
ONES = np.ones(ROW_COUNT, np.float32)


@numba.njit(fastmath=True, error_model="numpy")
def apply_sigmoid(z, bias):
    """Apply the sigmoid to (candidates, rows) in place, and return hᵀh.

    exp is a polynomial, which Numba vectorises. It is serial: threads contend with the BLAS's.
    """
    norms = np.empty(len(z), np.float32)
    one = np.float32(1)
    for candidate in range(len(z)):
        total, row = np.float32(0), z[candidate]
        for i in range(len(row)):
            t = min(max(row[i] + bias[candidate], np.float32(-16)), np.float32(16)) * np.float32(
                -1 / 32
            )
            e = one + t * (one + t * (one / 2 + t * (one / 6 + t * (one / 24 + t * (one / 120)))))
            for _ in range(5):
                e *= e
            row[i] = one / (one + e)
            total += row[i] * row[i]
        norms[candidate] = total
    return norms


@pytest.mark.parametrize("library", ["judder", "sgemm alone", "sgemm and numba", "numpy"])
@pytest.mark.parametrize("count", [100, 512])
@pytest.mark.parametrize("shape", [(1601,), (33, 33)], ids=["1D", "bilinear"])
def test_candidates(benchmark, rng, threads, shape, count, library):
    benchmark.group = f"{count} candidates on {ROW_COUNT} rows of {shape}, {threads} threads"
    X = rng.uniform(-1, 1, (ROW_COUNT, *shape)).astype(np.float32)
    factors = [rng.uniform(-0.5, 0.5, (count, size)).astype(np.float32) for size in shape]
    bias = rng.standard_normal(count, np.float32)
    residual = rng.standard_normal((OUTPUT_COUNT, ROW_COUNT))
    rows, residual_float32 = X.reshape(ROW_COUNT, -1), residual.astype(np.float32)

    def get_flat_weights():
        return np.einsum("ci,cj->cij", *factors).reshape(count, -1) if X.ndim == 3 else factors[0]

    def run_judder():
        weights = cpu.bilinear_weights(*factors) if X.ndim == 3 else factors[0]
        return cpu.evaluate(rows, ONES, weights, bias, residual)[1:]

    def run_numba():
        z = get_flat_weights() @ rows.T
        norms = apply_sigmoid(z, bias)
        return residual_float32 @ z.T, norms

    def run_reference():
        H = (reference.compute_bilinear_hidden if X.ndim == 3 else reference.compute_hidden)(
            X, *factors, bias
        )
        return residual @ H, (H * H).sum(axis=0)

    weights = get_flat_weights()
    function = {
        "judder": run_judder,
        "sgemm alone": lambda: rows @ weights.T,
        "sgemm and numba": run_numba,
        "numpy": run_reference,
    }[library]
    result = benchmark.pedantic(function, rounds=3 if library == "numpy" else 20, warmup_rounds=3)
    if library != "sgemm alone":
        for actual, expected in zip(result, run_reference(), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-2)


@pytest.fixture
def problem(rng):
    H = rng.random((ROW_COUNT, 1000), np.float32)
    return H, rng.standard_normal((ROW_COUNT, OUTPUT_COUNT))


@pytest.mark.parametrize("library", ["judder", "numpy"])
def test_selection(benchmark, problem, library):
    benchmark.group = "64 of 128 candidates, greedily"
    H, T = problem[0][:, :128], problem[1]
    fit = LeastSquares(cpu, T.T.copy(), ONES, 64, ALPHA)

    def run_judder():
        _, cross, gram = fit.orthogonalise_candidates(H, np.arange(128))
        return list(cpu.select(cross, gram.diagonal(), gram, fit.energy, [1.0], False, 0, 0, 64))

    def run_reference():
        return reference.select_greedily(H, T, 64, ALPHA)

    assert (
        benchmark.pedantic(run_judder if library == "judder" else run_reference, rounds=3)
        == run_reference()
    )


@pytest.mark.parametrize("library", ["judder", "numpy"])
def test_least_squares(benchmark, problem, library):
    benchmark.group = "1,000 nodes: updated 64 at a time, or solved once"
    H, T = problem

    def run_judder():
        fit = LeastSquares(cpu, T.T.copy(), ONES, 1000, ALPHA)
        for first in range(0, 1000, 64):
            fit.add_nodes(H, np.arange(first, min(first + 64, 1000)))
        return fit.compute_weights()

    def run_reference():
        return reference.solve_ridge(H, T, ALPHA)

    result = benchmark.pedantic(run_judder if library == "judder" else run_reference, rounds=3)
    np.testing.assert_allclose(result, run_reference(), atol=1e-9)


@pytest.fixture(scope="module")
def lasso_problem(hybrid):
    """The outputs of 1,000 uniform nodes on JNU, its first class, and the minimum objective."""
    (X, y), _ = hybrid
    model = SCNClassifier(candidates="uniform", max_nodes=1000, random_state=0).fit(X, y).model_
    H = np.asfortranarray(
        reference.compute_hidden(reference.rescale_features(X), model.weights, model.bias)
    )
    T = np.eye(OUTPUT_COUNT)[:1].take(y, axis=1)
    return H, T, compute_objectives(H, T, solve_with_judder(H, T, None))


def compute_objectives(H, T, betas):
    return [
        reference.compute_lasso_objective(H, *pair, ALPHA) for pair in zip(T, betas, strict=True)
    ]


def solve_with_judder(H, T, _):
    betas = np.zeros((len(T), H.shape[1]))
    lasso.solve_lasso(cpu.dots(H.T, H.T), cpu.dots(T, H.T), (T * T).sum(axis=1), ALPHA, betas)
    return betas


def solve_approximately(H, T, min_objectives, resume_solver):
    """Stop within 0.2% of the optimum, which the other libraries take many minutes to reach."""
    betas = np.zeros((len(T), H.shape[1]))
    for t, beta, min_objective in zip(T, betas, min_objectives, strict=True):
        while reference.compute_lasso_objective(H, t, beta, ALPHA) > 1.002 * min_objective:
            beta[:] = resume_solver(t, beta)
    return betas


def solve_with_sklearn(H, T, min_objectives):
    model = Lasso(
        ALPHA / 2 / ROW_COUNT, fit_intercept=False, precompute=H.T @ H, warm_start=True, tol=0
    )

    def resume_solver(t, beta):
        model.coef_ = beta.copy()
        return model.fit(H, t, check_input=False).coef_

    return solve_approximately(H, T, min_objectives, resume_solver)


def solve_with_skglm(H, T, min_objectives):
    """On the Gram matrix with Anderson acceleration: a pass costs 3.5 times less than on H."""
    solver = skglm.solvers.GramCD(2000, use_acc=True, greedy_cd=False, tol=0, fit_intercept=False)
    penalty = skglm.penalties.L1(ALPHA / 2 / len(H))
    return solve_approximately(
        H, T, min_objectives, lambda t, beta: solver.solve(H, t, None, penalty, beta)[0]
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("threads", [1], indirect=True)
@pytest.mark.parametrize("solver", [solve_with_judder, solve_with_sklearn, solve_with_skglm])
def test_lasso(benchmark, lasso_problem, threads, solver):
    benchmark.group = "Lasso from a cold start, 1,000 nodes, 1 output, 1 thread"
    H, T, min_objectives = lasso_problem
    if solver is solve_with_skglm:  # compile
        solver(H[:, :1].copy("F"), T[:1], [0.9999 * T[0].sum() / 1.002])
    betas = benchmark.pedantic(solver, (H, T, min_objectives), rounds=1)
    np.testing.assert_allclose(compute_objectives(H, T, betas), min_objectives, rtol=2e-3)
