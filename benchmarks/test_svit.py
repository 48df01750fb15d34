"""The transformer's training, prediction and loss, beside the paper in plain eager torch."""

import numpy as np
import pytest
import torch

from benchmarks.svit_cwru import label_windows, load_halves
from judder import SViTClassifier
from judder.svit import dkld_loss
from tests.reference.svit import Classifier, compute_dkld

# An eighth of the published 4,000. Every step costs the same.
STEP_COUNT = 500
# Chance is 0.1. After 500 steps, seeds 0 to 2 score 0.81 to 0.92 with the paper's settings and
# 0.68 to 0.76 in plain torch. The default trains in full, and scores 1.0.
MIN_ACCURACY = {"default": 0.99, "paper": 0.75, "baseline": 0.6}
MODELS = {
    "default": lambda: SViTClassifier(random_state=0),
    "paper": lambda: SViTClassifier.paper(max_steps=STEP_COUNT, random_state=0),
    "baseline": lambda: Classifier(STEP_COUNT),
}


@pytest.fixture(scope="module")
def load_a(data):
    """6,000 training windows and 250 to test."""
    return [label_windows(half) for half in load_halves("A")]


@pytest.fixture(scope="module")
def fitted_models():
    """By name. `test_predict` reuses those of `test_fit`."""
    return {}


@pytest.mark.parametrize("name", MODELS)
def test_fit(benchmark, load_a, fitted_models, name):
    benchmark.group = (
        f"SViT, fit 6,000 × 2048: the default in full, the others for {STEP_COUNT} steps"
    )
    (X, y), (X_test, y_test) = load_a
    fitted_models[name] = benchmark.pedantic(MODELS[name]().fit, (X, y), rounds=1)
    assert np.mean(fitted_models[name].predict(X_test) == y_test) >= MIN_ACCURACY[name]


@pytest.mark.parametrize("count", [1, 250])
@pytest.mark.parametrize("name", MODELS)
def test_predict(benchmark, load_a, fitted_models, name, count):
    benchmark.group = f"SViT, predict {count} × 2048"
    if name not in fitted_models:
        fitted_models[name] = MODELS[name]().fit(*load_a[0])
    predict, (X, y) = fitted_models[name].predict, load_a[1]
    predicted = benchmark.pedantic(predict, (X[:count],), rounds=5 + 200 // count)
    expected = predict(X)
    np.testing.assert_array_equal(predicted, expected[:count])
    assert np.mean(expected == y) >= MIN_ACCURACY[name]


@pytest.mark.parametrize("loss", [dkld_loss, compute_dkld], ids=["judder", "torch"])
@pytest.mark.parametrize("pair_count", [1600, 1_000_000])
def test_dkld(benchmark, rng, pair_count, loss):
    benchmark.group = f"DKLD forward and backward, {pair_count:,} pairs"
    logits = torch.tensor(4 * rng.standard_normal(pair_count, np.float32), requires_grad=True)
    target = torch.tensor(rng.random(pair_count) < 0.5).float()

    def run_forward_backward(loss):
        value = loss(logits, target)
        return value, *torch.autograd.grad(value, logits)

    result = benchmark.pedantic(
        run_forward_backward, (loss,), rounds=100 + 500_000 // pair_count, warmup_rounds=2
    )
    torch.testing.assert_close(
        result, run_forward_backward(compute_dkld), rtol=1e-4, atol=1e-5 / pair_count
    )
