"""The kernels of the output layer, against the float64 reference."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from judder.scn.least_squares import LeastSquares
from tests.reference import scn as reference

CONTRACTIONS = np.array(reference.CONTRACTIONS)


@pytest.mark.parametrize("sizes", [(1, 1, 1), (3, 0, 5), (5, 7, 9), (13, 97, 513), (133, 25, 4099)])
def test_products_match_numpy(backend, call, rng, sizes):
    height, depth, length = sizes
    left, right = rng.standard_normal((height, length)), rng.standard_normal((depth, length))
    factors = call("dots", left, right)
    assert_allclose(factors, left @ right.T, atol=1e-11)
    out = backend.xp.asarray(left.copy())
    backend.subtract_product(out, *map(backend.xp.asarray, (factors, right)))
    assert_allclose(backend.to_host(out), left - factors @ right, atol=1e-10)


@pytest.mark.parametrize("inequality", ["each", "sum"])
@pytest.mark.parametrize(("count", "outputs"), [(1, 1), (3, 9), (17, 2), (300, 5), (3, 130)])
def test_the_chosen_candidate_is_the_references(call, rng, inequality, count, outputs):
    for node in range(1, 12):
        H, residual = rng.random((5003, count)), rng.standard_normal((5003, outputs))
        energy = np.stack([np.full(outputs, np.nan), (residual**2).sum(axis=0)])
        rule = CONTRACTIONS, inequality == "each", node - 1, 0
        chosen = call("select", residual.T @ H, (H**2).sum(axis=0), None, energy, *rule, 1)
        expected = reference.select_candidate(residual, H, node, inequality)
        assert list(chosen) == ([] if expected is None else [expected])


@pytest.mark.parametrize(("count", "outputs", "quota"), [(8, 1, 8), (128, 4, 64), (300, 130, 9)])
def test_select_is_greedy_and_stops_at_its_goal(call, rng, count, outputs, quota):
    hidden, targets = rng.random((90, count)), rng.standard_normal((90, outputs))
    gram, energy = hidden.T @ hidden + 0.1 * np.eye(count), [(targets**2).sum(axis=0)] * 2
    pool = targets.T @ hidden, (hidden**2).sum(axis=0), gram, np.array(energy)
    rule = np.array([1 - 1e-12]), False, 0
    expected = reference.select_greedily(hidden, targets, quota, 0.1)
    assert call("select", *pool, *rule, 0.0, quota).tolist() == expected

    beta = reference.solve_ridge(hidden[:, expected[:3]], targets, 0.1)
    goal = ((targets - hidden[:, expected[:3]] @ beta) ** 2).sum() + 0.1 * (beta**2).sum()
    assert call("select", *pool, *rule, goal + 1e-9, quota).tolist() == expected[:3]


def test_select_takes_the_first_of_equal_candidates_and_no_other(call, rng):
    hidden, targets = np.tile(rng.random((50, 1)), 200), rng.random((50, 2))
    gram, energy = np.full((200, 200), (hidden[:, 0] ** 2).sum()), [(targets**2).sum(axis=0)] * 2
    pool = np.tile(targets.T @ hidden[:, :1], 200), gram[0], gram, np.array(energy)
    assert call("select", *pool, CONTRACTIONS, False, 0, 0.0, 5).tolist() == [0]


@pytest.mark.parametrize("ridge", [0, 1e-6, 1])
@pytest.mark.parametrize(("rows", "steps"), [(1, [1]), (17, [1, 1, 7]), (263, [33, 1, 140, 9])])
def test_each_update_gives_the_least_squares_solution(backend, rng, ridge, rows, steps):
    pool, T = rng.random((rows, 200), np.float32), rng.standard_normal((rows, 3))
    order, place, host = rng.permutation(200)[: sum(steps)], backend.xp.asarray, backend.to_host
    fit = LeastSquares(backend, place(T.T.copy()), place(np.ones(rows)), len(order), ridge)
    for step in steps:
        fit.add_nodes(place(pool), place(order[fit.node_count : fit.node_count + step]))
        H = pool[:, order[: fit.node_count]]
        beta = reference.solve_ridge(H, T, ridge)
        assert_allclose(fit.compute_weights(), beta, atol=1e-7)
        assert_allclose(host(fit.residual).T, T - H @ beta, atol=1e-8)
        error = ((T - H @ beta) ** 2).sum(axis=0)
        assert_allclose(host(fit.energy), [error + ridge * (beta**2).sum(axis=0), error], atol=1e-7)
    prefixes = (H[:, : k + 1] for k in range(0, fit.node_count, 7))
    errors = [((T - part @ reference.solve_ridge(part, T, ridge)) ** 2).sum() for part in prefixes]
    assert_allclose(host(fit.errors)[::7], errors, atol=1e-7)


@pytest.mark.parametrize(("nodes", "outputs"), [(1, 1), (32, 2), (33, 3), (170, 2)])
def test_descend_takes_each_coordinate_in_turn_and_reports_the_duality_gap(
    backend, rng, nodes, outputs
):
    hidden, targets = rng.standard_normal((60, nodes)), rng.standard_normal((outputs, 60))
    hidden[:, 7:8] = 0
    beta = rng.standard_normal((outputs, nodes)) / 9
    problem = hidden.T @ hidden, targets @ hidden, (targets**2).sum(axis=1)
    weights = backend.xp.asarray(beta.copy())
    report = backend.descend(*map(backend.xp.asarray, problem), 3.0, 2, weights)
    for j in [*range(nodes)] * 2:
        beta[:, j] = 0
        slope = (targets - beta @ hidden.T) @ hidden[:, j]
        beta[:, j] = (slope - slope.clip(-1.5, 1.5)) / (problem[0][j, j] or 1)
    assert_allclose(backend.to_host(weights), beta, atol=1e-12)

    residual = targets - beta @ hidden.T
    objective = (residual**2).sum(axis=1) + 3 * abs(beta).sum(axis=1)
    dual = residual / np.maximum(abs(residual @ hidden).max(axis=1, keepdims=True) / 1.5, 1)
    gap = objective - (dual * (2 * targets - dual)).sum(axis=1)
    assert_allclose(backend.to_host(report), [objective, gap], atol=1e-9)
