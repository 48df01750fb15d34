"""Jobs for the array API.

A job factory takes a Size and returns judder's call, the baseline's call, and a predicate that
checks the result of either. JOBS maps a name to the factory and the axes to sweep.
"""

from dataclasses import replace
from functools import partial

import numpy as np

import judder
from benchmarks.sweep import inputs, plain
from benchmarks.sweep.inputs import CLASSES, LAYOUTS, SHAPES, make_window_count_axis
from benchmarks.tuned_scn import TunedSCN

MAX_BATCH_SIZE = 1 << 15  # windows; the features of a million would exceed memory
NODE_COUNT = 100


def is_accurate(is_correct):
    return np.mean(is_correct) > 0.9


def get_training_size(size):
    """Return a small size on which to train the model for a prediction job."""
    return replace(size, windows=max(400, 20 * size.classes), layout="float32", rate=plain.RATE)


def make_feature_job(name, size):
    X, _ = inputs.simulate_windows(size)

    def process_batches(function):
        for start in range(0, len(X), MAX_BATCH_SIZE):
            result = function(X[start : start + MAX_BATCH_SIZE])
        return result[-1]

    baseline = partial(plain.map_batches, getattr(plain, f"compute_{name}"))
    expected = baseline(X[-1:])[0]
    return (
        partial(process_batches, getattr(judder.features, name)),
        partial(process_batches, baseline),
        lambda result: np.linalg.norm(result - expected) < 1e-3 * np.linalg.norm(expected),
    )


def make_window_fit_job(make_model, size):
    X, y = inputs.simulate_windows(size)
    X_test, y_test = inputs.simulate_windows(replace(size, windows=max(40, size.classes)), seed=1)
    model = make_model(random_state=0)
    return (
        lambda: model.fit(X, y).predict(X_test),
        lambda: plain.predict_probabilities(plain.fit_classifier(X, y), X_test).argmax(axis=1),
        lambda labels: is_accurate(labels == y_test),
    )


def make_window_predict_job(make_model, size):
    training = inputs.simulate_windows(get_training_size(size))
    model, baseline = make_model(random_state=0).fit(*training), plain.fit_classifier(*training)
    X, y = inputs.simulate_windows(size, seed=1)
    return (
        lambda: model.predict(X),
        lambda: plain.predict_probabilities(baseline, X).argmax(axis=1),
        lambda labels: is_accurate(labels == y),
    )


def make_table(size):
    """Return (X, y): one Gaussian cluster per class, with `size.length // 8` columns."""
    rng, y = np.random.default_rng(0), np.arange(size.windows) % size.classes
    X = rng.standard_normal((size.windows, size.length // 8), np.float32)
    X += 3 * np.random.default_rng(1).standard_normal((size.classes, X.shape[1]), np.float32)[y]
    return inputs.convert_layout(np.multiply(X, 100, out=X), size.layout), y


def make_networks(size):
    """Return judder's SCN, and a tuned NumPy SCN with the same node count."""
    node_count = min(max(NODE_COUNT, 3 * size.classes), size.windows // 2)
    return judder.SCNClassifier(max_nodes=node_count, random_state=0), TunedSCN(node_count, 0)


def make_network_fit_job(size):
    X, y = make_table(size)

    def fit_and_predict(network):
        return network.fit(X, y).predict(X[:200])

    calls = [partial(fit_and_predict, network) for network in make_networks(size)]
    return *calls, lambda labels: is_accurate(labels == y[:200])


def make_network_predict_job(size):
    X, y = make_table(size)
    training_size = get_training_size(size)
    networks = [network.fit(*make_table(training_size)) for network in make_networks(training_size)]
    calls = [partial(network.predict, X) for network in networks]
    return *calls, lambda labels: is_accurate(labels == y)


def make_svit(**settings):
    return judder.SViTClassifier(**settings)  # imports torch only in these jobs


def make_paper_ensemble(**settings):
    return judder.SCNEnsembleClassifier.paper(**settings, inequality="sum")


make_default_ensemble = judder.SCNEnsembleClassifier
FIT_AXES = make_window_count_axis(20, 10**5), *SHAPES, CLASSES
PREDICT_AXES = make_window_count_axis(), *SHAPES, CLASSES
TABLE_AXES = inputs.LENGTHS, LAYOUTS, CLASSES
JOBS = {
    "spectrum": (partial(make_feature_job, "spectrum"), make_window_count_axis(), *SHAPES),
    "stft": (partial(make_feature_job, "stft"), make_window_count_axis(), *SHAPES),
    "views": (partial(make_feature_job, "views"), make_window_count_axis(), *SHAPES),
    "SCN fit": (make_network_fit_job, make_window_count_axis(20, 10**5), *TABLE_AXES),
    "SCN predict": (make_network_predict_job, make_window_count_axis(), *TABLE_AXES),
    "default fit": (partial(make_window_fit_job, make_default_ensemble), *FIT_AXES),
    "default predict": (partial(make_window_predict_job, make_default_ensemble), *PREDICT_AXES),
    "paper predict": (
        partial(make_window_predict_job, make_paper_ensemble),
        make_window_count_axis(max_count=10**5),
        *SHAPES,
    ),
    "SViT fit": (partial(make_window_fit_job, make_svit), *FIT_AXES),
    "SViT predict": (
        partial(make_window_predict_job, make_svit),
        make_window_count_axis(max_count=10**5),
        *PREDICT_AXES[1:],
    ),
}
