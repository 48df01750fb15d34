"""The kernels that draw, evaluate and apply nodes, against the float64 reference."""

import numpy as np
import pytest
import scipy.stats

from judder.backend import cpu
from tests.reference import scn as reference

# (rows, features, candidates, outputs): ones, primes, and one past a vector, a tile or a block
SIZES = [(1, 1, 1, 1), (7, 3, 5, 2), (49, 17, 17, 7), (97, 33, 65, 13), (1009, 257, 101, 3)]
SIZES += [(77, 6, 129, 35), (8300, 6, 5, 3)]


def nodes(rng, rows, features, count):
    X = rng.uniform(-1, 1, (rows, features)).astype(np.float32)
    weights = rng.uniform(-3, 3, (count, features)).astype(np.float32) / features**0.5
    return X, weights, rng.standard_normal(count, np.float32)


@pytest.mark.parametrize(("rows", "features", "count", "outputs"), SIZES)
@pytest.mark.parametrize(("kernel", "error"), [("evaluate", 2e-6), ("estimate", 2e-3)])
def test_candidates_match_the_reference(
    backend, call, rng, kernel, error, rows, features, count, outputs
):
    if kernel == "estimate" and backend is not cpu:
        pytest.skip("only the CPU ranks candidates in integers")
    X, weights, bias = nodes(rng, rows, features, count)
    factors = rng.random(rows, np.float32)
    residual = rng.standard_normal((outputs, rows))
    given = X if kernel == "evaluate" else cpu.coarsen(X)
    H, cross, norms = call(kernel, given, factors, weights, bias, residual)
    expected = reference.compute_hidden(X, weights, bias) * factors[:, None]
    np.testing.assert_allclose(H, expected, atol=error)
    np.testing.assert_allclose(cross, residual @ expected, atol=2 * error * rows**0.5)
    np.testing.assert_allclose(norms, (expected**2).sum(axis=0), rtol=error, atol=error)


@pytest.mark.parametrize("features", [1, 2, 1601, 100_003])
def test_the_largest_integer_product_does_not_overflow(isa, features):
    X = np.array([[1], [-1]], np.float32) * np.ones(features, np.float32)
    ones, zero = np.ones(2, np.float32), np.zeros(1, np.float32)
    H = cpu.estimate(cpu.coarsen(X), ones, X[:1] / features, zero, np.ones((1, 2)))[0]
    np.testing.assert_allclose(H, reference.compute_hidden(X, X[:1] / features, 0), atol=1e-6)


def test_the_sigmoid_is_accurate_and_saturates(backend, call):
    z = np.r_[np.linspace(-29, 29, 5001), -1e30, 1e30].astype(np.float32)[:, None]
    ones = np.ones(len(z), np.float32)
    H = call("evaluate", z, ones, ones[:1, None], 0 * ones[:1], np.ones((1, len(z))))[0]
    error = 4e-7 if backend is cpu else 8e-7  # CUDA's exp and division may each be 2 ulp off
    np.testing.assert_allclose(H, reference.compute_hidden(z, [[1]], 0), rtol=error, atol=1e-13)


@pytest.mark.parametrize(("height", "width", "count"), [(1, 1, 1), (3, 17, 9), (33, 33, 101)])
def test_bilinear_nodes_match_equation_10(call, rng, height, width, count):
    images = rng.uniform(-1, 1, (53, height, width)).astype(np.float32)
    left, right = (rng.uniform(-1, 1, (count, n)).astype(np.float32) for n in (height, width))
    bias, ones = rng.standard_normal(count, np.float32), np.ones(53, np.float32)
    weights = call("bilinear_weights", left, right)
    H = call("evaluate", images.reshape(53, -1), ones, weights, bias, np.ones((1, 53)))[0]
    np.testing.assert_allclose(
        H, reference.compute_bilinear_hidden(images, left, right, bias), atol=1e-5
    )


def test_uniform_weights_are_uniform_and_independent(isa):
    weights, others = (cpu.uniform_weights(seed, 5, 201, 257) for seed in (1, 2))
    assert scipy.stats.kstest(weights.ravel(), "uniform", (-5, 10)).pvalue > 0.01
    assert np.abs(np.triu(np.corrcoef(np.vstack([weights, others])), 1)).max() < 0.35
    assert np.abs(np.triu(np.corrcoef(weights.T), 1)).max() < 0.35


@pytest.mark.parametrize("features", [1, 9, 17, 257])
def test_a_pair_node_rises_by_its_scale_and_is_centred(call, rng, features):
    X = np.linspace(-1, 1, 10, dtype=np.float32)[:, None] * rng.uniform(0.5, 1, features).astype(
        "f"
    )
    pairs = np.array([[0, 3, 9, 4], [5, 2, 1, 4]])
    weights = call("pair_weights", X, pairs, 6, 1e-9)
    z = np.einsum("pcf,cf->pc", X[pairs], weights) + call("centred_bias", X, pairs, weights)
    np.testing.assert_allclose(z, [[3, 3, 3, 0], [-3, -3, -3, 0]], atol=1e-3)


@pytest.mark.parametrize(("rows", "features", "count", "outputs"), [*SIZES, (50, 4, 257, 1)])
@pytest.mark.parametrize("layout", ["fC", "dC", "fF"])
def test_prediction_matches_the_reference(backend, rng, layout, rows, features, count, outputs):
    X, weights, bias = nodes(rng, rows, features, count)
    centre, gain = rng.uniform(0.5, 1, (2, features))
    beta, intercept = rng.standard_normal((count, outputs)), rng.standard_normal(outputs)
    scores = backend.predict(
        X.astype(*layout), *backend.prepare(centre, gain, weights, bias, beta, intercept)
    )
    expected = reference.compute_hidden((X - centre) * gain, weights, bias) @ beta + intercept
    np.testing.assert_allclose(backend.to_host(scores), expected, atol=2e-6 * count**0.5)


def test_wrong_shapes_and_indices_are_refused(isa, rng):
    X, weights, bias = nodes(rng, 5, 3, 2)
    with pytest.raises(ValueError, match=r"weights of shape \(2, 2\) must have 3"):
        cpu.evaluate(X, X[:, 0], weights[:, :2], bias, np.ones((1, 5)))
    with pytest.raises(ValueError, match="out of range"):
        cpu.pair_weights(X, np.array([[0], [5]]), 1, 1)


@pytest.mark.parametrize(("count", "features"), [(1, 1), (5, 31), (9, 257), (3, 1601)])
def test_drawn_weights_follow_their_formulas(call, rng, count, features):
    rows, pairs = rng.standard_normal((7, features), np.float32), rng.integers(7, size=(2, count))
    weights = call("pair_weights", rows, pairs, 6.0, 0.5)
    expected, bias = reference.make_pair_nodes(rows, pairs, 6, 0.5)
    np.testing.assert_allclose(weights, expected, rtol=1e-5)
    np.testing.assert_allclose(call("centred_bias", rows, pairs, weights), bias, 1e-5, 1e-5)
    drawn = 2**63 + 5, 0.5, count, features
    np.testing.assert_array_equal(call("uniform_weights", *drawn), cpu.uniform_weights(*drawn))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rescale_clamps_and_finds_what_is_not_finite(call, rng, dtype):
    rows = np.asfortranarray(rng.standard_normal((9, 300)), dtype)
    rows[0, 0] = 3e38
    centre, gain = rng.standard_normal((2, 300))
    expected = ((rows - centre) * gain).clip(-1e15, 1e15)
    np.testing.assert_allclose(call("rescale", rows, centre, gain), expected, rtol=1e-6)
    for rows[8, 299] in np.nan, np.inf:
        with pytest.raises(ValueError, match="NaN or infinity"):
            call("rescale", rows, centre, gain)
