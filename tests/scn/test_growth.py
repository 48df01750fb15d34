"""The growth loop: which nodes it admits, when it stops, and how well they fit."""

import numpy as np
import pytest
from sklearn.datasets import load_iris, make_blobs, make_moons

from judder import SCN2DClassifier, SCNClassifier, SCNRegressor
from judder.scn.growth import NetworkBuilder
from judder.scn.member import Member
from judder.scn.settings import Settings
from tests.reference import scn as reference
from tests.scn.hidden_outputs import compute_reference_outputs

PENALTIES = pytest.mark.parametrize("penalty", [None, "ridge", "lasso"])
SEARCHES = pytest.mark.parametrize("search", ["sequential", "pooled"])


def make_task(feature_count, class_count=3, row_count=300):
    """Return overlapping Gaussian clusters and their one-hot targets."""
    X, y = make_blobs(
        row_count,
        feature_count,
        centers=class_count,
        cluster_std=feature_count**0.5 * 2,
        random_state=0,
    )
    return X, np.eye(class_count)[y]


@pytest.mark.parametrize("inequality", ["each", "sum"])
@pytest.mark.parametrize("feature_count", [5, 301], ids=["exact ranking", "quantized ranking"])
def test_sequential_search_selects_the_same_nodes_as_the_reference(
    monkeypatch, isa, feature_count, inequality
):
    X, T = make_task(feature_count)
    draws, draw = [], Member.draw_candidates

    def record_draw(member, kind, scale, *args):
        draws.append((scale, draw(member, kind, scale, *args)))
        return draws[-1][1]

    def replay_draw(scale):
        drawn_scale, candidates = draws.pop(0)
        assert drawn_scale == scale
        return candidates

    monkeypatch.setattr(Member, "draw_candidates", record_draw)
    model = SCNRegressor.paper(max_nodes=60, inequality=inequality, random_state=0).fit(X, T).model_
    weights, bias, beta = reference.grow_network(
        reference.rescale_features(X), T, replay_draw, 60, inequality=inequality
    )
    assert len(bias) == 60
    np.testing.assert_array_equal(model.weights, weights)
    np.testing.assert_allclose(model.output, beta, atol=1e-3 * np.abs(beta).max())


def test_builder_trains_in_fit_and_not_in_its_constructor(rng):
    X, T = make_task(4)
    builder = NetworkBuilder([X], T, Settings(max_nodes=20), rng)
    assert builder.solver.node_count == 0
    assert builder.fit() is builder
    assert (len(builder.networks[0].bias), builder.stop_reason) == (20, "max_nodes")


def test_paper_nodes_are_uniform_and_centred_on_a_training_row():
    X, T = make_task(5)
    model = SCNRegressor.paper(max_nodes=15, scales=[2], random_state=0).fit(X, T)
    assert 1.9 < np.abs(model.model_.weights).max() <= 2
    assert np.abs(compute_reference_outputs(model.model_, X) - 0.5).min(axis=0).max() < 1e-6


@SEARCHES
@pytest.mark.parametrize("inequality", ["each", "sum"])
@pytest.mark.parametrize("candidates", ["uniform", "pairs"])
def test_every_admitted_node_passes_the_inequality(search, inequality, candidates):
    X, T = make_task(8)
    settings = {"search": search, "inequality": inequality, "candidates": candidates}
    model = SCNRegressor.paper(max_nodes=30, contractions=[0.9995], random_state=0, **settings)
    H = compute_reference_outputs(model.fit(X, T).model_, X)
    for node in range(30):
        previous, h = H[:, :node], H[:, [node]]
        residual = T - previous @ reference.solve_ridge(previous, T, 0)
        if search == "pooled":
            h = h - previous @ reference.solve_ridge(previous, h, 0)
        xi = reference.compute_xi(residual, h, 0.9995, node + 1)
        assert (xi.min() if inequality == "each" else xi.sum()) > -1e-6


@SEARCHES
@PENALTIES
def test_objective_never_increases(monkeypatch, search, penalty):
    X, T = make_task(4)
    objectives, draw = [], Member.draw_candidates

    def record_objective(member, kind, scale, count, solver, rng):
        beta = solver._weights if penalty == "lasso" else solver._compute_ridge_weights()
        norm = {None: 0, "ridge": (beta**2).sum(), "lasso": np.abs(beta).sum()}[penalty]
        objectives.append((solver.residual**2).sum() + 0.05 * norm)
        return draw(member, kind, scale, count, solver, rng)

    monkeypatch.setattr(Member, "draw_candidates", record_objective)
    model = SCNRegressor(search=search, penalty=penalty, alpha=0.05, max_nodes=120, random_state=0)
    model.fit(X, T)
    assert np.diff(objectives).max() < 1e-9
    assert objectives[-1] < objectives[0] / 2


@SEARCHES
@PENALTIES
def test_last_recorded_error_equals_training_rmse(search, penalty):
    X, T = make_task(4)
    model = SCNRegressor(search=search, penalty=penalty, max_nodes=50, random_state=0).fit(X, T)
    assert (model.n_nodes_, len(model.errors_), model.stop_reason_) == (50, 50, "max_nodes")
    assert model.errors_[-1] == pytest.approx(np.linalg.norm(model.predict(X) - T) / 300**0.5, 1e-5)


@PENALTIES
@pytest.mark.parametrize("make_estimator", [SCNClassifier, SCNClassifier.paper])
@pytest.mark.parametrize("copy_count", [1, 7], ids=["once", "duplicated"])
@pytest.mark.filterwarnings("ignore:Growth stalled")
def test_accuracy_on_iris(make_estimator, penalty, copy_count):
    X, y = load_iris(return_X_y=True)
    model = make_estimator(penalty=penalty, random_state=0)
    model.fit(np.tile(X[::2], (copy_count, 1)), np.tile(y[::2], copy_count))
    assert model.score(X[::2], y[::2]) > 0.95
    # The paper's settings then allow as many nodes as there are distinct rows.
    interpolates = make_estimator is not SCNClassifier and copy_count > 1
    assert model.score(X[1::2], y[1::2]) > (0.8 if interpolates else 0.89)


@PENALTIES
@SEARCHES
def test_accuracy_on_fifty_thousand_rows_of_two_moons(search, penalty):
    X, y = make_moons(55_000, noise=0.2, random_state=0)
    model = SCNClassifier(search=search, penalty=penalty, max_nodes=40, random_state=0)
    assert model.fit(X[5000:], y[5000:]).score(X[:5000], y[:5000]) > 0.965  # Bayes: about 0.97


@SEARCHES
@pytest.mark.parametrize("candidates", ["uniform", "pairs"])
@pytest.mark.parametrize(("penalty", "alpha"), [(None, 0), ("ridge", None), ("lasso", 1e-8)])
def test_smooth_function_is_fitted_to_five_digits(search, candidates, penalty, alpha):
    x = np.linspace(0, 1, 999)[:, None]
    y = np.sin(6 * x[:, 0]) + x[:, 0] ** 2
    model = SCNRegressor(search=search, candidates=candidates, penalty=penalty, alpha=alpha)
    model.set_params(tol=3e-6, random_state=0).fit(x[::2], y[::2])
    squared_errors = (model.predict(x) - y) ** 2
    assert np.sqrt(squared_errors[::2].mean()) < 1e-5
    assert np.sqrt(squared_errors[1::2].mean()) < 3e-5


@SEARCHES
def test_growth_stops_at_the_first_node_within_tolerance(search):
    x = np.linspace(0, 1, 200)[:, None]
    model = SCNRegressor(search=search, penalty=None, tol=1e-3, random_state=0)
    model.fit(x, np.sin(9 * x))
    assert model.stop_reason_ == "tolerance"
    assert model.errors_[-1] <= 1e-3 < model.errors_[-2]


@PENALTIES
def test_buffers_grow_on_demand(monkeypatch, device, penalty):
    X, T = make_task(4, row_count=60)
    settings = {"max_nodes": 30, "n_candidates": 16, "device": device, "random_state": 0}
    model = SCNRegressor(penalty=penalty, **settings)
    expected = model.fit(X, T).predict(X)
    monkeypatch.setattr("judder.scn.least_squares.INITIAL_CAPACITY", 5)
    np.testing.assert_allclose(model.fit(X, T).predict(X), expected, atol=1e-6)
    model.set_params(max_nodes=10**12, tol=model.errors_[15]).fit(X, T)
    assert model.stop_reason_ == "tolerance"


@SEARCHES
def test_pair_candidates_learn_xor_from_binary_features(rng, device, search):
    X = rng.integers(2, size=(200, 4))
    y = X[:, 0] ^ X[:, 1]
    model = SCNClassifier(search=search, max_nodes=10, n_candidates=32, device=device)
    assert model.set_params(random_state=0).fit(X, y).score(X, y) == 1


def test_hundred_classes_stall_paper_settings_but_not_defaults():
    X, y = make_blobs(2000, 20, centers=100, random_state=0)
    with pytest.warns(UserWarning, match="stalled"):
        paper = SCNClassifier.paper(max_nodes=300, random_state=0).fit(X, y)
    assert (paper.stop_reason_, paper.n_nodes_ < 50) == ("stalled", True)
    default = SCNClassifier(max_nodes=300, random_state=0).fit(X, y)
    assert (default.n_nodes_, default.score(X, y)) == (300, 1)


@PENALTIES
def test_constant_features_or_targets_predict_the_mean(rng, penalty):
    model = SCNRegressor(penalty=penalty, random_state=0)
    assert model.fit(np.ones((20, 3)), np.arange(20)).predict([[1, 2, 3]]) == pytest.approx(9.5)
    assert model.fit(rng.random((20, 3)), np.full(20, 4)).predict([[1, 2, 3]]) == pytest.approx(4)


@SEARCHES
@pytest.mark.parametrize("candidates", ["uniform", "pairs"])
def test_two_dimensional_network_is_bilinear(rng, search, candidates):
    images = rng.uniform(-1, 1, (400, 5, 3))
    y = images[:, 1, 2] - images[:, 3, 2] > 0
    model = SCN2DClassifier(search=search, candidates=candidates, max_nodes=60, random_state=0)
    network = model.fit(images[:300], y[:300]).model_
    assert model.score(images[300:], y[300:]) > 0.85
    scaled = (images - network.centre.reshape(5, 3)) * network.gain.reshape(5, 3)
    H = reference.compute_bilinear_hidden(scaled, model.left_, model.right_, network.bias)
    expected = H @ network.output + network.intercept
    np.testing.assert_allclose(network.compute_scores(images.reshape(400, -1)), expected, atol=1e-4)
