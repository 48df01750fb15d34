"""The paper's ensemble: its three members, two growth modes and four combination rules."""

import numpy as np
import pytest

from judder import SCNEnsembleClassifier
from judder.ensemble.combination import NCL_RIDGE
from tests.reference import features
from tests.reference import scn as reference
from tests.scn.hidden_outputs import compute_reference_outputs

GROWTHS = pytest.mark.parametrize("growth", ["joint", "separate"])


@pytest.fixture
def tones(rng):
    y = np.arange(240) % 3
    phase = np.outer(0.4 + 0.3 * y, np.arange(128)) + rng.uniform(0, 7, (240, 1))
    return np.sin(phase) + 0.5 * rng.standard_normal((240, 128)), y


def make_paper_ensemble(**settings):
    return SCNEnsembleClassifier.paper(**{"max_nodes": 12, "random_state": 0} | settings)


def compute_member_outputs(model, X):
    """Return H₁, H₂ and H₃ for the reference's spectrum D, image X and hybrid [D, vec X]."""
    spectra, images = features.spectrum(X), features.stft(X).reshape(len(X), -1)
    inputs = spectra, images, np.hstack([spectra, images])
    return [
        compute_reference_outputs(network, rows)
        for rows, network in zip(inputs, model.model_.networks, strict=True)
    ]


def get_output_weights(model):
    return [network.output for network in model.model_.networks]


@GROWTHS
@pytest.mark.parametrize("combine", ["joint", "average", "vote", "ncl"])
def test_every_growth_mode_and_combination_rule_is_accurate(tones, growth, combine):
    X, y = tones
    model = make_paper_ensemble(growth=growth, combine=combine).fit(X[:180], y[:180])
    assert model.score(X[180:], y[180:]) > 0.9
    assert [len(beta) for beta in get_output_weights(model)] == [12, 12, 12]
    assert len(model.errors_) == {"joint": 1, "separate": 3}[growth]
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize("member", ["spectrum", "image", "hybrid"])
def test_each_member_is_accurate_alone(tones, member):
    X, y = tones
    model = make_paper_ensemble(members=[member], max_nodes=40).fit(X[:180], y[:180])
    assert model.score(X[180:], y[180:]) > 0.9


def test_image_member_nodes_have_rank_one(tones):
    weights = make_paper_ensemble().fit(*tones).model_.networks[1].weights
    assert set(np.linalg.matrix_rank(weights.reshape(12, 33, 5))) == {1}


def test_default_total_node_count_is_half_the_row_count(tones):
    assert make_paper_ensemble(max_nodes=None).fit(*tones).n_nodes_ == 120


@GROWTHS
def test_joint_fit_solves_equation_17(tones, growth):
    X, y = tones
    model = make_paper_ensemble(growth=growth).fit(X, y)
    H, beta = np.hstack(compute_member_outputs(model, X)), np.vstack(get_output_weights(model)) / 3
    subgradient = 2 * H.T @ (np.eye(3)[y] - H @ beta) / 0.05
    np.testing.assert_allclose(subgradient[beta != 0], np.sign(beta[beta != 0]), atol=0.01)
    assert np.abs(subgradient).max() < 1.01
    np.testing.assert_array_equal(model.predict(X), (H @ beta).argmax(axis=1))


@GROWTHS
def test_averaged_members_are_fitted_separately(tones, growth):
    X, y = tones
    model = make_paper_ensemble(growth=growth, combine="average", penalty="ridge").fit(X, y)
    for H, beta in zip(compute_member_outputs(model, X), get_output_weights(model), strict=True):
        np.testing.assert_allclose(beta, reference.solve_ridge(H, np.eye(3)[y], 0.05), atol=1e-4)


def test_vote_follows_the_majority(tones, rng):
    X, y = tones[0], rng.integers(2, size=240)
    model = make_paper_ensemble(combine="vote").fit(X, y)
    members = zip(compute_member_outputs(model, X), get_output_weights(model), strict=True)
    scores = np.array([H @ beta for H, beta in members])
    majority = scores.argmax(axis=2).sum(axis=0) >= 2
    np.testing.assert_array_equal(model.predict(X), majority)
    assert (majority != scores.sum(axis=0).argmax(axis=1)).any()


@pytest.mark.parametrize("correlation", [0, 0.5, 0.9])
@pytest.mark.parametrize(("penalty", "alpha"), [("ridge", 0.05), ("lasso", NCL_RIDGE * 240)])
def test_negative_correlation_matches_gradient_descent(tones, correlation, penalty, alpha):
    X, y = tones
    model = make_paper_ensemble(
        combine="ncl", correlation=correlation, penalty=penalty, max_nodes=4
    ).fit(X, y)
    member_outputs = compute_member_outputs(model, X)
    learning_rate = 0.5 / max(np.linalg.norm(H, 2) ** 2 for H in member_outputs)
    expected, velocity = np.zeros((2, 3, 4, 3))
    for _ in range(1500):
        gradients = reference.compute_ncl_gradients(
            member_outputs, np.eye(3)[y], expected, correlation, alpha
        )
        velocity = 0.95 * velocity - learning_rate * np.array(gradients)
        expected += velocity
    np.testing.assert_allclose(get_output_weights(model), expected, atol=1e-4)


def test_minimum_window_length_is_two_samples(tones):
    X, y = tones
    assert make_paper_ensemble().fit(X[:, :2], y).n_nodes_ == 36
    with pytest.raises(ValueError, match="Put time on the last axis"):
        make_paper_ensemble().fit(X[:, :, None], y)
