"""The kernels that have no tuned baseline, each beside plain NumPy or torch. Data is simulated.

A case factory returns judder's call, the reference's call, and their absolute tolerance.
"""

import io
from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from judder import features
from judder.backend import cpu
from judder.features import noise
from judder.svit.network import Attention, attend_in_torch
from tests.pump import get_trained_model, make_windows
from tests.reference import diagnosis, reductions, scn, svit
from tests.reference.features import spectrum
from tests.svit.test_network import convert_reference_model

ROW_COUNT, FEATURE_COUNT, NODE_COUNT, OUTPUT_COUNT = 3510, 1601, 512, 9  # as in a fit of JNU
WINDOW_COUNT = 512


def make_network(rng):
    X, weights = (
        rng.uniform(-1, 1, (n, FEATURE_COUNT)).astype(np.float32) for n in (ROW_COUNT, NODE_COUNT)
    )
    return X, weights / 20, rng.standard_normal(NODE_COUNT, np.float32)


def make_parse_rows_case(rng):
    text = "".join(f"{x:.6f},{y:.6f},{z:.6f}\n" for x, y, z in rng.normal(size=(100_000, 3)))
    data, values = text.encode(), np.empty((100_000, 3))

    def run_judder():
        return values[: cpu.parse_rows(data, ",", "nnn", 0, values)[0]]

    return run_judder, lambda: np.loadtxt(io.BytesIO(data), delimiter=","), 1e-15


def make_staging_case(rng):
    """Spectra of windows that must first be gathered: float64, with their channels interleaved."""
    X = rng.standard_normal((WINDOW_COUNT, 1024, 4)).swapaxes(1, 2)
    return partial(features.spectrum, X), partial(spectrum, X), 1e-3


def make_rescale_case(rng):
    X, (centre, gain) = make_network(rng)[0], rng.random((2, FEATURE_COUNT))
    return partial(cpu.rescale, X, centre, gain), lambda: np.float32((X - centre) * gain), 1e-6


def make_uniform_weights_case(rng):
    """The random generators differ, so compare the quartiles of every hundredth column."""

    def compute_quartiles(weights):
        return np.quantile(weights[:, ::100], [0.25, 0.5, 0.75])

    return (
        lambda: compute_quartiles(cpu.uniform_weights(0, 1, NODE_COUNT, FEATURE_COUNT)),
        lambda: compute_quartiles(2 * rng.random((NODE_COUNT, FEATURE_COUNT), np.float32) - 1),
        0.06,
    )


def make_pair_nodes_case(rng):
    X, pairs = make_network(rng)[0], rng.integers(ROW_COUNT, size=(2, NODE_COUNT))

    def run_judder():
        weights = cpu.pair_weights(X, pairs, 6, 0.5)
        return weights, cpu.centred_bias(X, pairs, weights)

    return run_judder, partial(scn.make_pair_nodes, X, pairs, 6, 0.5), 1e-5


def make_estimate_case(rng):
    """Includes quantizing the rows, which a fit does only once."""
    (X, *nodes), residual = (
        make_network(rng),
        rng.standard_normal((OUTPUT_COUNT, ROW_COUNT)) / ROW_COUNT**0.5,
    )

    def run_reference():
        H = scn.compute_hidden(X, *nodes)
        return H, residual @ H

    ones = np.ones(ROW_COUNT, np.float32)
    return lambda: cpu.estimate(cpu.coarsen(X), ones, *nodes, residual)[:2], run_reference, 4e-3


def make_predict_case(rng):
    (X, *nodes), (centre, gain) = make_network(rng), rng.random((2, FEATURE_COUNT))
    beta, intercept = (
        rng.standard_normal((NODE_COUNT, OUTPUT_COUNT)),
        rng.standard_normal(OUTPUT_COUNT),
    )
    run_judder = partial(cpu.predict, X, *cpu.prepare(centre, gain, *nodes, beta, intercept))
    return (
        run_judder,
        lambda: scn.compute_hidden((X - centre) * gain, *nodes) @ beta + intercept,
        1e-4,
    )


def make_consult_case(rng):
    mixture, rows = get_trained_model().model.classifier, features.views(make_windows(WINDOW_COUNT))
    return (
        partial(mixture.predict_from_features, rows),
        partial(scn.predict_mixture, mixture, rows[:, 0]),
        1e-4,
    )


def make_measure_windows_case(rng):
    signal = make_windows(WINDOW_COUNT)
    run_judder = partial(cpu.measure_windows, signal, [0], 2048)

    def run_reference():
        extremes = signal.min(axis=-1, keepdims=True), signal.max(axis=-1, keepdims=True)
        return signal.std(axis=-1)[:, None], sum((signal == x).sum(axis=-1) for x in extremes)

    return lambda: run_judder()[0], lambda: run_reference()[0], 1e-9


def make_add_noise_case(rng):
    """The random generators differ, so compare the RMS of one window."""
    X, shapes = make_windows(WINDOW_COUNT).astype(np.float32), noise._get_color_basis(2048)
    arguments = (
        X,
        0,
        np.zeros((WINDOW_COUNT, len(shapes)), np.float32),
        shapes,
        np.ones(WINDOW_COUNT),
    )

    def compute_rms_ratio(library):
        return library.add_noise(*arguments)[-1].std() / X[-1].std()

    return partial(compute_rms_ratio, cpu), partial(compute_rms_ratio, reductions), 0.06


def make_means_case(rng):
    arguments = (
        make_network(rng)[0],
        rng.integers(72, size=ROW_COUNT),
        rng.random(ROW_COUNT, np.float32),
        72,
    )
    return partial(cpu.means, *arguments), partial(reductions.means, *arguments), 1e-6


def make_log_partition_case(rng):
    scores, row_weights = (
        rng.standard_normal((2, OUTPUT_COUNT, 3072), np.float32),
        rng.random(3072, "f"),
    )
    arguments = scores, rng.random(OUTPUT_COUNT), row_weights / row_weights.sum(), rng.random(2)
    return (
        partial(cpu.log_partition, *arguments),
        partial(reductions.log_partition, *arguments),
        1e-5,
    )


def make_compute_sketch_case(rng):
    """Compares the fraction of set bits, as float32 rounding inverts a few."""
    signal = rng.standard_normal(1 << 16, np.float32)
    return (
        lambda: np.bitwise_count(cpu.compute_sketch(signal)).mean() / 64,
        lambda: diagnosis.compute_sketch(signal).mean(),
        1e-4,
    )


def make_attention_case(rng):
    """Forward and backward."""
    projected = torch.tensor(rng.standard_normal((64, 65, 96), np.float32), requires_grad=True)

    def run_forward_backward(attend):
        attended = attend(projected, 65)
        return attended.detach(), *torch.autograd.grad(attended, projected, attended.detach())

    return (
        partial(run_forward_backward, Attention.apply),
        partial(run_forward_backward, attend_in_torch),
        1e-4,
    )


def make_encode_case(rng):
    oracle, images = svit.SViT().eval(), torch.tensor(rng.standard_normal((250, 1, 64, 64), "f"))
    encoder, patches = (
        convert_reference_model(oracle).export_weights()[0],
        svit.split_patches(images).numpy(),
    )
    return partial(encoder, patches), partial(torch.no_grad()(oracle), images), 1e-4


CASES = [
    make_parse_rows_case,
    make_staging_case,
    make_rescale_case,
    make_uniform_weights_case,
    make_pair_nodes_case,
    make_estimate_case,
    make_predict_case,
    make_consult_case,
    make_measure_windows_case,
    make_add_noise_case,
    make_means_case,
    make_log_partition_case,
    make_compute_sketch_case,
    make_attention_case,
    make_encode_case,
]


@pytest.mark.parametrize("side", ["judder", "plain"])
@pytest.mark.parametrize("make_case", CASES)
def test_kernel(benchmark, rng, make_case, side):
    benchmark.group = make_case.__name__.removeprefix("make_").removesuffix("_case")
    run_judder, run_reference, tolerance = make_case(rng)
    timed, other = (run_judder, run_reference) if side == "judder" else (run_reference, run_judder)
    results = benchmark.pedantic(timed, rounds=7, warmup_rounds=1), other()
    for pair in zip(*results, strict=True) if isinstance(results[0], tuple) else [results]:
        assert_allclose(*pair, rtol=0, atol=tolerance)
