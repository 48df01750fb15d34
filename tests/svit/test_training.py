from itertools import combinations

import numpy as np
import pytest
import torch
from scipy.special import softmax

from judder.svit.network import Network
from judder.svit.objective import Objective
from judder.svit.settings import Settings
from judder.svit.steps import Batch
from judder.svit.training import run_training_loop
from judder.svit.validation import draw_validation_mask, fit_inverse_temperature
from tests.reference.svit import compute_dkld


def make_objective(rng, class_count=3, patch_count=64, **overrides):
    """Use one window per class, so that a batch's classes determine its windows."""
    values = torch.tensor(rng.standard_normal((class_count, patch_count, 4), np.float32))
    settings = Settings(**{"image": "spectrogram", "mask": None} | overrides)
    return Objective(values, np.arange(class_count), settings, rng)


def draw_patches(objective, classes):
    return objective.select_patches(
        **Batch(None, objective.draw_windows(classes)).make_tensors("cpu")
    )


def compute_loss(objective, network):
    batch = objective.draw_batch()
    return batch.compute_loss(network, **batch.make_tensors("cpu"))


def test_mask_zeroes_entire_patches_at_a_rate_in_the_range(rng):
    masked, rates = make_objective(rng, mask=(0.5, 0.9)), []
    for _ in range(200):
        patches, _ = draw_patches(masked, np.zeros(64, int))
        is_masked = (patches == 0).all(dim=2)
        assert torch.equal(patches[~is_masked], masked.patches[0].expand(64, -1, -1)[~is_masked])
        assert not torch.equal(is_masked[0], is_masked[1])
        rates.append(is_masked.float().mean())
    np.testing.assert_allclose(np.quantile(rates, [0, 0.5, 1]), [0.5, 0.7, 0.9], atol=0.04)


def test_masked_spectra_are_dropped_and_one_is_always_left(rng):
    masked = make_objective(rng, mask=(0.5, 0.9), image="quantiles", patch_count=8)
    counts = set()
    for _ in range(50):
        patches, positions = draw_patches(masked, np.zeros(5, int))
        torch.testing.assert_close(patches, masked.patches[0][positions])
        counts.add(positions.shape[1])
    assert counts == {1, 2, 3, 4}


@pytest.mark.parametrize("count", [2, 10, 100])
def test_half_of_the_random_pairs_are_positive(rng, count):
    left, right = make_objective(rng, count, pairs="random").draw_classes().reshape(2, 32)
    assert (left == right).sum() == 16


@pytest.mark.parametrize("pairs", ["all", "random"])
@pytest.mark.parametrize(
    ("loss", "reference_loss"),
    [
        ("dkld", compute_dkld),
        ("cross_entropy", torch.nn.functional.binary_cross_entropy_with_logits),
    ],
)
def test_loss_weights_positive_and_negative_pairs_equally(rng, pairs, loss, reference_loss):
    index_pairs = list(combinations(range(6), 2)) if pairs == "all" else [(0, 3), (1, 4), (2, 5)]
    network, classes = Network(64, 4, 1, 1, torch.Generator()), np.array([0, 1, 2, 0, 2, 1])
    objective = make_objective(rng, pairs=pairs, loss=loss)
    objective.draw_classes = lambda: classes
    embeddings, terms = network(objective.patches[classes]), {True: [], False: []}
    for i, j in index_pairs:
        is_positive = bool(classes[i] == classes[j])
        logit = network.head((embeddings[i] - embeddings[j]).abs())
        terms[is_positive].append(reference_loss(logit, torch.tensor([float(is_positive)])).item())
    assert compute_loss(objective, network).item() == pytest.approx(
        np.mean([*map(np.mean, terms.values())]), 1e-5
    )


def test_the_linear_head_trains_on_a_softmax(rng):
    network, classes = Network(64, 4, 1, 3, torch.Generator()), np.array([0, 1, 2, 2])
    objective = make_objective(rng, siamese=False, loss="cross_entropy")
    objective.draw_classes = lambda: classes
    logits = network.head(network(objective.patches[classes]))
    expected = torch.nn.functional.cross_entropy(logits, torch.tensor(classes))
    torch.testing.assert_close(compute_loss(objective, network), expected)


def test_validation_split_keeps_groups_intact_and_every_class_in_training(rng):
    for _ in range(200):
        labels = np.unique(rng.integers(4, size=rng.integers(2, 60)), return_inverse=True)[1]
        groups = rng.integers(rng.integers(1, 6), size=len(labels)) + rng.integers(6) * labels
        is_held_out = draw_validation_mask(labels, groups, rng.random(), rng)
        assert not set(groups[is_held_out]) & set(groups[~is_held_out])
        assert set(labels[~is_held_out]) == set(labels)


def test_without_groups_validation_is_a_contiguous_block_of_each_class(rng):
    labels = np.repeat([0, 1, 2], [100, 50, 4])
    is_held_out = draw_validation_mask(labels, None, 0.2, rng)
    assert np.bincount(labels[is_held_out]).tolist() == [20, 10]
    assert [np.ptp(np.flatnonzero(is_held_out & (labels == k))) for k in (0, 1)] == [19, 9]
    assert not draw_validation_mask(labels, None, 0, rng).any()


@pytest.mark.parametrize(
    ("accuracies", "patience", "validation_count", "best_index"),
    [
        ([0.5, 0.8, 0.7, 0.6, 0.9], 200, 4, 1),
        ([0.5, 1, 0.7], 200, 2, 1),
        ([1, 0.7, 1, 0.6, 0.6], None, 5, 2),
        ([0.5, 0.4], 1, 2, 0),
    ],
)
def test_training_stops_early_and_keeps_the_best_weights(
    accuracies, patience, validation_count, best_index
):
    network, weights = torch.nn.Linear(1, 1), []

    def validate():
        weights.append(network.weight.item())
        return accuracies[len(weights) - 1]

    settings = Settings(max_steps=450, patience=patience)
    history = run_training_loop(
        network, lambda: Batch(lambda net: net.weight.sum(), {}), validate, settings
    )
    assert (
        history == list(zip([100, 200, 300, 400, 450], accuracies, strict=False))[:validation_count]
    )
    assert network.weight.item() == weights[best_index]


@pytest.mark.parametrize(("inflation", "factor"), [(5, 0.2), (0.3, 1)])
def test_temperature_corrects_only_overconfidence(rng, inflation, factor):
    logits = rng.normal(0, 2, (2000, 4))
    labels = rng.multinomial(1, softmax(logits, axis=1)).argmax(axis=1)
    assert fit_inverse_temperature(inflation * logits, labels) == pytest.approx(factor, rel=0.15)
