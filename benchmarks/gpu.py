"""The CUDA back end beside its baselines and its targets: python -m benchmarks.gpu

The data is simulated. Each comparison asserts that both sides give the same answer.
"""

import time
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.thread_scaling import simulate_windows
from judder import SCNEnsembleClassifier, SCNRegressor, SViTClassifier, features
from judder.backend import copy_to_host, cpu, get_backend
from judder.scn.growth import (
    CANDIDATES_PER_NODE,
    MAX_NODES_PER_ROUND,
    MAX_POOL_SIZE,
    SHORTLIST_PER_NODE,
)
from judder.scn.member import PAIR_FLOOR
from tests.reference.svit import Classifier

ALPHA, SCALE = 0.01, 6.0


class Result(NamedTuple):
    work: str
    seconds: float
    baseline: str
    baseline_seconds: float
    target: float | None = None  # the least baseline_seconds / seconds


def measure_time(function, round_count=3, call_count=1):
    """Return the least time per call, until the GPU is idle. The first round pays for compiling."""
    times = []
    for _ in range(round_count):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(call_count):
            function()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / call_count)
    return min(times)


def time_features(device="cuda", count=262_144):
    windows = torch.randn(count, 1024, device=device)
    taper, copy = torch.hann_window(64, device=device) / 32, torch.empty_like(windows)
    stft = partial(torch.stft, n_fft=64, hop_length=32, pad_mode="constant", return_complex=True)
    measure = partial(measure_time, call_count=20)
    seconds_per_byte = measure(lambda: copy.copy_(windows)) / (2 * windows.nbytes)

    def compute_spectrum(windows):
        return torch.fft.rfft(windows)[:, : windows.shape[1] // 2].abs()

    for feature, name, baseline, inputs in [
        (features.stft, "`torch.stft`", lambda x: stft(x, window=taper).abs(), windows),
        (features.spectrum, "`torch.fft.rfft`", compute_spectrum, windows),
        (features.spectrum, "`torch.fft.rfft`", compute_spectrum, windows[:, :1000].contiguous()),
    ]:
        result, expected = torch.as_tensor(feature(inputs)), baseline(inputs)
        torch.testing.assert_close(result, expected, rtol=0, atol=1e-6 * expected.max().item())
        work = f"`{feature.__name__}`, {count:,} × {inputs.shape[1]:,}"
        seconds, has_target = measure(partial(feature, inputs)), inputs is windows
        baseline_seconds = measure(partial(baseline, inputs))
        yield Result(work, seconds, f"{name}, `abs`", baseline_seconds, 3 if has_target else None)
        if has_target:
            copy_seconds = seconds_per_byte * (inputs.nbytes + result.nbytes)
            yield Result(work, seconds, "A copy of as many bytes", copy_seconds, 0.5)


def time_pooled_fit(rows=100_000, width=1601, nodes=5000):
    xp, rng = get_backend("cuda").xp, np.random.default_rng(0)
    labels, means = rng.integers(10, size=rows), rng.standard_normal((10, width), np.float32) / 10
    X = xp.asarray(rng.standard_normal((rows, width), np.float32) + means[labels])
    targets = np.eye(10)[labels]
    settings = {"alpha": ALPHA, "scales": [SCALE], "contractions": [1 - 1e-12], "random_state": 0}
    estimator, errors = SCNRegressor(max_nodes=nodes, device="cuda", **settings), {}
    seconds = measure_time(lambda: errors.update(ours=estimator.fit(X, targets).errors_[-1]))
    plain_seconds = measure_time(lambda: errors.update(plain=plain_fit(xp, X, targets, nodes)))
    assert estimator.n_nodes_ == nodes
    np.testing.assert_allclose(errors["ours"], errors["plain"], rtol=0.01)
    work = f"Pooled fit, {rows:,} × {width:,}, {nodes:,} nodes"
    yield Result(f"{work}, fixed ridge", seconds, "Plain CuPy", plain_seconds, 2)
    defaults = SCNRegressor(max_nodes=nodes, device="cuda", random_state=0)
    seconds = measure_time(lambda: defaults.fit(X, targets))
    assert defaults.n_nodes_ == nodes
    yield Result(f"{work}, tuned ridge", seconds, "The time limit", 2.0, 1)


def plain_fit(xp, X, targets, nodes):
    """The pooled search in array operations, with its small sequential steps on the host.

    Returns the training RMSE.
    """
    rng, rows = np.random.default_rng(0), len(X)
    low, high = X.min(axis=0), X.max(axis=0)
    X = (2 * X - low - high) / (high - low)
    floor = PAIR_FLOOR * 2 * float(X[:256].var(axis=0).sum())
    basis = xp.zeros((nodes, rows + nodes))
    residual = xp.asarray(np.pad((targets - targets.mean(axis=0)).T, [(0, 0), (0, nodes)]))
    for known in range(0, nodes, MAX_NODES_PER_ROUND):
        errors, earlier = residual[:, :rows].astype(np.float32), basis[:known]
        odds = xp.cumsum((errors * errors).sum(axis=0, dtype=np.float64))
        lots = xp.asarray(
            rng.random((2, min(CANDIDATES_PER_NODE * MAX_NODES_PER_ROUND, MAX_POOL_SIZE)))
        )
        ends = X[xp.searchsorted(odds, lots * odds[-1])]
        weights = ends[0] - ends[1]
        weights *= SCALE / ((weights * weights).sum(axis=1, keepdims=True) + floor)
        middle = (weights * ends.mean(axis=0)).sum(axis=1, keepdims=True)
        hidden = 1 / (1 + xp.exp(middle - weights @ X.T))
        xi = xp.square(hidden @ errors.T).sum(axis=1) / (hidden * hidden).sum(axis=1)

        short = xp.zeros((SHORTLIST_PER_NODE * MAX_NODES_PER_ROUND, rows + nodes))
        short[:, :rows] = hidden[(-xi).argsort()[: len(short)]]
        overlap = short @ earlier.T
        gram = copy_to_host(short @ short.T - overlap @ overlap.T) + ALPHA * np.eye(len(short))
        chosen = greedy(
            gram, copy_to_host(residual @ short.T), min(MAX_NODES_PER_ROUND, nodes - known)
        )

        block, overlap = short[chosen], overlap[chosen]
        block[:, rows:] = xp.eye(len(block), nodes, known) * ALPHA**0.5
        block = orthonormal(xp, block - overlap @ earlier)
        block = orthonormal(xp, block - block @ earlier.T @ earlier)
        residual -= residual @ block.T @ block
        basis[known : known + len(block)] = block
    return float(xp.sqrt(xp.square(residual[:, :rows]).sum() / rows))


def greedy(gram, cross, quota):
    chosen = []
    for _ in range(quota):
        pivots = gram.diagonal().copy()
        pivots[chosen] = np.inf
        chosen.append(best := int(((cross * cross).sum(axis=0) / pivots).argmax()))
        column = gram[best] / pivots[best]
        cross, gram = cross - np.outer(cross[:, best], column), gram - np.outer(gram[best], column)
    return chosen


def orthonormal(xp, block):
    return xp.asarray(np.linalg.inv(np.linalg.cholesky(copy_to_host(block @ block.T)))) @ block


def time_default_prediction(count=262_144, training_count=3600):
    X, y = simulate_windows(training_count + count)
    model = SCNEnsembleClassifier(random_state=0).fit(X[:training_count], y[:training_count])
    X, baseline = X[training_count:], f"{cpu.num_threads()} cores"
    expected = model.predict_proba(X)
    cpu_seconds = measure_time(partial(model.predict_proba, X), round_count=7)
    model.set_params(device="cuda")
    for location, windows, target in ("GPU", _upload(X), 5), ("host", X, None):
        # Rounding can send a window on the boundary of a route or a reach to another expert.
        assert np.mean(abs(model.predict_proba(windows) - expected).max(axis=1) > 1e-3) < 1e-4
        seconds = measure_time(partial(model.predict_proba, windows), round_count=7)
        work = f"Default model's `predict_proba`, {count:,} × 1,024 in {location} memory"
        yield Result(work, seconds, baseline, cpu_seconds, target)


def time_svit(device="cuda", step_count=400, count=32_768):
    """Time the paper's step as the difference between a longer and a shorter fit, and prediction.

    The two sides draw different batches, so their answers are compared as training accuracy.
    """
    X, y = simulate_windows(200 + count, 2048, machine_count=1)
    train_X, train_y, X = X[:200], y[:200], X[200:]
    models = {}

    def fit_ours(max_steps):
        settings = {"validation_fraction": 0, "device": device, "random_state": 0}
        models["ours"] = SViTClassifier.paper(max_steps=max_steps, **settings).fit(train_X, train_y)

    def fit_baseline(max_steps):
        models["baseline"] = Classifier(max_steps, device=device).fit(train_X, train_y)

    def time_step(fit):
        short, long = (measure_time(partial(fit, n), round_count=2) for n in (2, 2 + step_count))
        return (long - short) / step_count

    yield Result(
        "SViT training step", time_step(fit_ours), "Eager torch", time_step(fit_baseline), 3
    )
    accuracies = [np.mean(model.predict(train_X) == train_y) for model in models.values()]
    assert step_count < 100 or min(accuracies) > 0.9, accuracies

    default = SViTClassifier(device=device, random_state=0).fit(train_X, train_y)
    for name, model in ("default", default), ("`.paper()`", models["ours"]):
        predict, windows = model.predict_proba, _upload(X)
        np.testing.assert_allclose(predict(windows), predict(X), atol=1e-2)
        seconds, cpu_seconds = (measure_time(partial(predict, each)) for each in (windows, X))
        work = f"SViT `predict_proba`, {name}, {count:,} × 2,048 in GPU memory"
        yield Result(work, seconds, f"{cpu.num_threads()} cores", cpu_seconds)


def _upload(array):
    return get_backend("cuda").xp.asarray(array)


def print_results(results):
    for work, seconds, baseline, baseline_seconds, target in results:
        times = f"{1e3 * seconds:.4g} ms | {baseline} | {1e3 * baseline_seconds:.4g} ms"
        speedup = baseline_seconds / seconds
        verdict = f"{target}×, {'met' if speedup >= target else 'MISSED'}" if target else ""
        print(f"| {work} | {times} | {speedup:.2f}× | {verdict} |", flush=True)


if __name__ == "__main__":
    cupy = get_backend("cuda").xp
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, CuPy {cupy.__version__}\n")
    print("| Work | judder | Baseline | Its time | Speed | Target |\n" + "|---" * 6 + "|")
    for benchmark in time_features, time_pooled_fit, time_default_prediction, time_svit:
        print_results(benchmark())
        torch.cuda.empty_cache()
