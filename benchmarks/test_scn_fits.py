"""Complete fits beside the tuned NumPy baseline and the plain reference."""

import tracemalloc

import numpy as np
import pytest
from sklearn.datasets import make_classification

from benchmarks.tuned_scn import TunedSCN
from judder import SCNClassifier
from tests.reference import scn as reference

NODE_COUNT = 1000
SEQUENTIAL = {"search": "sequential", "candidates": "uniform", "penalty": None}
MODELS = {
    "pooled": lambda node_count, seed: SCNClassifier(max_nodes=node_count, random_state=seed),
    "sequential": lambda node_count, seed: SCNClassifier(
        max_nodes=node_count, random_state=seed, fit_intercept=False, **SEQUENTIAL
    ),
    "tuned numpy": TunedSCN,
}


class PlainSCN:
    """The reference, with a pseudo-inverse at each node."""

    def __init__(self, max_nodes, random_state):
        self.max_nodes, self.rng = max_nodes, np.random.default_rng(random_state)

    def fit(self, X, y):
        self.low, self.span = X.min(axis=0), np.ptp(X, axis=0)
        X = reference.rescale_features(X)
        draw = reference.make_uniform_sampler(X, self.rng)
        *self.nodes, self.beta = reference.grow_network(
            X, np.eye(y.max() + 1)[y], draw, self.max_nodes, inequality="sum"
        )
        self.n_nodes_ = len(self.beta)
        return self

    def predict(self, X):
        H = reference.compute_hidden(2 * (X - self.low) / self.span - 1, *self.nodes)
        return (H @ self.beta).argmax(axis=1)


@pytest.mark.parametrize("name", [*MODELS, "plain numpy"])
def test_jnu(benchmark, hybrid, name):
    """All require Σξ ≥ 0. The plain reference takes minutes, so it runs one seed, not five."""
    benchmark.group = f"fit of {NODE_COUNT} nodes on JNU"
    train, (X, y) = hybrid
    make_model, models = MODELS.get(name, PlainSCN), []
    benchmark.pedantic(
        lambda: models.append(make_model(NODE_COUNT, len(models)).fit(*train)),
        rounds=5 if name in MODELS else 1,
    )
    accuracy = np.mean([model.predict(X) == y for model in models])
    benchmark.extra_info["accuracy"] = accuracy
    assert {model.n_nodes_ for model in models} == {NODE_COUNT}
    assert accuracy > 0.93 if name == "pooled" else 0.88 < accuracy < 0.92


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("step", ["fit", "predict"])
def test_small(benchmark, step, name):
    benchmark.group = f"{step}, 50 nodes on 200 rows of 4 features"
    X, y = make_classification(200, 4, n_redundant=0, class_sep=2, flip_y=0, random_state=0)
    model = MODELS[name](50, 0).fit(X, y)
    function = (
        (lambda: MODELS[name](50, 0).fit(X, y)) if step == "fit" else lambda: model.predict(X)
    )
    benchmark.pedantic(function, rounds=30, iterations=1 if step == "fit" else 20, warmup_rounds=2)
    assert np.mean(model.predict(X) == y) > 0.97


@pytest.mark.parametrize("copy_count", [1, 10])
def test_growth(benchmark, hybrid, rng, copy_count):
    benchmark.group = f"pooled fit of {NODE_COUNT} nodes on JNU, and on 10 noisy copies of it"
    (X, y), _ = hybrid
    X, y = np.tile(X, (copy_count, 1)), np.tile(y, copy_count)
    X *= 1 + 0.1 * rng.standard_normal(X.shape, np.float32)
    model = MODELS["pooled"](NODE_COUNT, 0)
    benchmark.pedantic(model.fit, (X, y), rounds=3)
    assert model.score(X, y) > 0.98

    tracemalloc.start()  # tracks every array, but not the kernels' few MB of scratch memory
    model.fit(X, y)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    max_bytes = 1.5 * (X.nbytes + 8 * len(X) * NODE_COUNT + 8 * NODE_COUNT**2) + 64e6
    benchmark.extra_info.update(peak_mb=peak_bytes / 1e6, allowed_mb=max_bytes / 1e6)
    assert peak_bytes < max_bytes
