"""The default model's training steps, and its prediction compared with NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, log_softmax, softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from judder.backend import get_backend
from judder.ensemble import covariance_prior
from judder.ensemble.augmentation import make_noisy_training_set
from judder.ensemble.discriminant import fit_axes, fit_direct_links
from judder.ensemble.mixture import Expert, Mixture
from judder.ensemble.stacking import fit_stacking_weights
from judder.ensemble.training_set import TrainingSet, assign_folds, find_clusters
from judder.features.band_features import get_feature_plan, views
from judder.features.noise import add_colored_noise

FEATURE_COUNT = get_feature_plan(16).features


def make_unclustered_set(rows, labels, weights=1):
    folds = assign_folds(labels, np.arange(len(labels)))
    weights = np.broadcast_to(weights, labels.shape).astype(np.float32)
    return TrainingSet(rows.astype(np.float32), labels, labels, folds, folds, weights)


def make_features_without_prior(data):
    rows = data.features[:, 0]
    return covariance_prior.FeatureSet(rows, None, np.zeros((rows.shape[1],) * 2, np.float32))


def test_folds_are_contiguous_blocks_that_split_each_class_evenly():
    labels = np.arange(640) % 2
    folds = assign_folds(labels, np.arange(640))
    for label in (0, 1):
        assert np.bincount(folds[labels == label]).tolist() == [80] * 4
        assert np.count_nonzero(np.diff(folds[labels == label])) == 15


def test_group_stays_in_one_fold_even_if_it_spans_classes(rng):
    labels, groups = rng.integers(3, size=500), rng.choice(list("abcdefghijk"), 500)
    folds = assign_folds(labels, groups)
    assert len(set(zip(groups, folds, strict=True))) == 11
    assert len(set(folds)) > 1


def test_class_with_one_group_is_split_into_blocks():
    labels = np.repeat([0, 1], 64)
    assert_array_equal(assign_folds(labels, labels), assign_folds(labels, np.arange(128)))


def test_found_cluster_lies_within_one_class_and_one_true_cluster(rng):
    clusters = np.arange(400) % 4
    rows = 20 * np.eye(4)[clusters] + rng.standard_normal((400, 4))
    found = find_clusters(rows[:, None].astype(np.float32), clusters % 2, rng)
    assert len(set(zip(found, clusters, strict=True))) == found.max() + 1


def test_direct_links_match_scikit_learn_discriminant_on_many_rows(rng):
    labels, weights = np.arange(24_000) % 3, rng.integers(1, 4, 24_000)
    rows = rng.standard_normal((24_000, 5)) @ rng.standard_normal((5, 5)) + 2 * np.eye(5)[labels]
    data = make_unclustered_set(rows[:, None], labels, weights)
    axes = fit_axes([make_features_without_prior(data)], data)
    links = fit_direct_links(axes, axes.held_out, data)
    baseline = LinearDiscriminantAnalysis(priors=np.ones(3) / 3)
    expected = baseline.fit(rows.repeat(weights, axis=0), labels.repeat(weights)).predict_proba(
        rows
    )
    for scores in (links.held_out, links.project_features(data.features)):
        assert abs(softmax(scores, axis=1) - expected).mean() < 0.003


def test_held_out_scores_do_not_overfit_random_labels(rng):
    labels = np.arange(400) % 2
    data = make_unclustered_set(rng.standard_normal((400, 1, 250)), labels)
    axes = fit_axes([make_features_without_prior(data)], data)
    links = fit_direct_links(axes, axes.project_features(data.features), data)
    assert np.mean(links.held_out.argmax(axis=1) == labels) < 0.6
    assert np.mean(links.project_features(data.features).argmax(axis=1) == labels) > 0.8


def test_shape_features_ignore_gain_and_respond_to_impacts(rng):
    noise = rng.standard_normal(2048)
    windows = np.array([noise, 9.81 * noise, noise * (1 + 9 * (np.arange(2048) % 512 < 64))])
    data = make_unclustered_set(views(windows[:, None]), np.arange(3))
    rows = covariance_prior.make_shape_features(data, 0, 2048).rows
    assert_allclose(rows[1], rows[0], atol=1e-4)
    assert (rows[2, 128:] > rows[0, 128:] + 0.5).all()


def test_stacking_recovers_the_true_scale_and_zeroes_a_misleading_member(rng):
    logits, noise = 2 * rng.standard_normal((2, 20_000, 4))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    weights, loss = fit_stacking_weights(
        [5 * logits, noise - np.eye(4)[labels]], make_unclustered_set(logits, labels)
    )
    assert weights.tolist() == [pytest.approx(0.2, rel=0.03), 0]
    true_loss = -log_softmax(logits, axis=1)[np.arange(20_000), labels].mean()
    assert loss == pytest.approx(true_loss, rel=0.01)


@pytest.mark.parametrize("gain", [1e-20, 1, 1e20])
def test_noise_covers_the_snr_range_relative_to_each_channel(rng, gain):
    windows = gain * rng.standard_normal((500, 2, 201)) * [[1], [100]]
    centred = windows - windows.mean(axis=-1, keepdims=True)
    noise = add_colored_noise(windows + 5 * gain, (-8, 9), rng) - centred
    snr_db = 20 * np.log10(centred.std(axis=-1) / noise.std(axis=-1))
    assert_allclose([snr_db.min(), snr_db.max()], (-8, 9), atol=0.2)


def test_noisy_copy_has_the_fold_and_label_of_its_source(rng):
    windows = rng.standard_normal((40, 1, 64))
    clean = make_unclustered_set(views(windows), np.arange(40) % 2)
    copies = make_noisy_training_set(windows, clean, (60, 70), rng)
    sources = abs(copies.features - clean.features[:, 0]).sum(axis=2).argmin(axis=1)
    assert set(sources) == set(range(40))
    assert_array_equal(copies.folds, clean.folds[sources])
    assert_array_equal(copies.labels, clean.labels[sources])


def make_random_mixture(rng, class_count, node_count):
    """Return a mixture with random weights, and its experts' prototypes, of radius 1.2."""

    def make_expert(output_count, points):
        shapes = (
            (FEATURE_COUNT + 1, output_count + 5),
            (6, node_count),
            (node_count + 1, output_count),
        )
        layers = [rng.standard_normal(shape) / np.sqrt(shape[0]) for shape in shapes]
        acceptance = np.vstack([-2 * points.T, (points**2).sum(axis=1) - 1.2**2])
        return Expert(*(matrix.astype(np.float32) for matrix in (*layers, acceptance)))

    points = rng.standard_normal((3, 4, 3))
    experts = tuple(make_expert(class_count, expert_points) for expert_points in points)
    routes = (0, 1, 2, 1), (2,)
    gate = make_expert(2, points[0])
    return Mixture(np.arange(class_count), (1, 16), gate, experts, routes), points


@pytest.mark.parametrize(("class_count", "node_count"), [(2, 0), (9, 37), (140, 200)])
def test_prediction_matches_the_routes_and_formulas(hardware, rng, class_count, node_count):
    model, prototypes = make_random_mixture(rng, class_count, node_count)
    rows = rng.standard_normal((200, 1, FEATURE_COUNT), np.float32)

    def evaluate_expert(expert, row):
        links, z = np.split(np.append(row, 1.0) @ expert.projection, [expert.output.shape[1]])
        return links + np.append(expit(np.append(z, 1) @ expert.hidden), 1) @ expert.output, z

    expected, visited_steps = [], set()
    for row in rows:
        route = model.routes[evaluate_expert(model.gate, row)[0].argmax()]
        for step, index in enumerate(route):
            visited_steps.add((len(route), step))
            logits, z = evaluate_expert(model.experts[index], row)
            if np.linalg.norm(z[2:] - prototypes[index], axis=1).min() <= 1.2:
                break
        expected.append(softmax(logits))
    assert len(visited_steps) == 5
    backend = get_backend(hardware)
    actual = replace(model).predict_from_features(backend.xp.asarray(rows), hardware)
    assert_allclose(backend.to_host(actual), expected, atol=1e-5)


def test_prediction_is_independent_of_batch_size(isa, rng):
    model, _ = make_random_mixture(rng, 19, 70)
    rows = rng.standard_normal((200, 1, FEATURE_COUNT), np.float32)
    parts = np.split(rows, np.arange(1, 20).cumsum())
    assert_array_equal(
        np.vstack([model.predict_from_features(part) for part in parts]),
        model.predict_from_features(rows),
    )


def test_mixture_rejects_inconsistent_fields(rng):
    model, _ = make_random_mixture(rng, 3, 8)
    first, *others = model.experts
    changes = [{"shape": (2, 16)}, {"classes": np.arange(4)}, {"experts": ()}]
    changes += [{"routes": routes} for routes in (((0,),), ((0,), ()), ((0,), (3,)), ((0,), (-1,)))]
    for name, matrix in vars(first).items():
        for misshapen in (matrix[:0], np.vstack([matrix] * 2), matrix[0]):
            changes.append({"experts": (replace(first, **{name: misshapen}), *others)})
    for change in changes:
        with pytest.raises(ValueError, match=r"must|need|no such"):
            replace(model, **change)
    with pytest.raises(ValueError, match="NaN"):
        replace(first, output=first.output * np.nan)
