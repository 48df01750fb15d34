"""The transformer's components on each back end. Training uses torch, so it needs a real GPU."""

import pickle
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from judder.backend import DeviceError, cpu, get_backend
from judder.svit import dkld_loss, steps
from tests import shim
from tests.reference.svit import compute_dkld
from tests.shim.arrays import gpu as counters
from tests.svit.test_estimator import corrupt_sample, make_estimator, make_tones

requires_cuda = pytest.mark.parametrize("gpu", ["cuda"], indirect=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("pair_count", [1, 129, 3000])
def test_loss_kernel_equals_the_reference(device, rng, dtype, pair_count):
    backend = get_backend(device)
    logits = (rng.standard_normal(pair_count) * rng.choice([1, 50], pair_count)).astype(dtype)
    targets = rng.choice([0, 1, 0.3], pair_count).astype(dtype)
    gradient = backend.xp.zeros(pair_count, dtype)
    value = backend.mean_dkld(*map(backend.xp.asarray, (logits, targets)), gradient)
    reference_logits = torch.tensor(logits, dtype=torch.float64, requires_grad=True)
    expected = compute_dkld(reference_logits, torch.tensor(targets, dtype=torch.float64))
    expected.backward()
    tolerance = 100 * float(np.finfo(dtype).eps)
    assert float(value) == pytest.approx(expected.item(), rel=tolerance)
    assert_allclose(
        backend.to_host(gradient) * pair_count, reference_logits.grad * pair_count, atol=tolerance
    )


def test_invalid_target_gives_nan_loss(gpu):
    logits, targets = gpu.xp.zeros(3), gpu.xp.asarray(np.array([0, 1.5, 1]))
    assert np.isnan(float(gpu.mean_dkld(logits, targets, gpu.xp.zeros(3))))


def test_fit_and_score_accept_device_arrays(gpu):
    X, y = make_tones()
    labels = np.unique(y, return_inverse=True)[1]
    host_arrays = X, labels, np.arange(len(X)) // 2
    device_X, device_labels, device_groups = map(gpu.xp.asarray, host_arrays)
    fitted = make_estimator().fit(device_X, device_labels, groups=device_groups)
    assert_array_equal(
        fitted.transform(X), make_estimator().fit(X, labels, groups=host_arrays[2]).transform(X)
    )
    assert fitted.score(*map(gpu.xp.asarray, host_arrays)) == fitted.score(*host_arrays)


@pytest.mark.parametrize(
    ("settings", "channel_count"),
    [
        ({}, 1),
        ({"depth": 3}, 2),
        ({"image": "spectrogram"}, 2),
        ({"siamese": False, "depth": 1}, 1),
    ],
    ids=["default", "deep", "spectrogram", "softmax"],
)
def test_device_prediction_equals_cpu_prediction(gpu, monkeypatch, settings, channel_count):
    X, y = make_tones(per_class=3, length=300 * channel_count)
    X = X.reshape(len(X), channel_count, -1)
    fitted, device_windows = (
        make_estimator(**settings).fit(X, y),
        gpu.xp.asarray(X.astype(np.float64)),
    )
    embeddings, probabilities = fitted.transform(X), fitted.predict_proba(X)
    monkeypatch.setattr(gpu, "batch_size", 2000)
    monkeypatch.delattr(cpu, "encode")
    assert_allclose(fitted.transform(device_windows), embeddings, atol=1e-4, strict=True)
    assert_allclose(fitted.predict_proba(device_windows), probabilities, atol=1e-3, strict=True)


@pytest.mark.parametrize("gpu", ["shim"], indirect=True)
def test_prediction_copies_only_a_finite_flag_and_the_result_to_the_host(gpu):
    X, y = make_tones(per_class=2)
    fitted, copy_count = make_estimator().fit(X, y), counters.trips
    fitted.predict(gpu.xp.asarray(X))
    assert counters.trips == copy_count + 2


def test_invalid_device_arrays_raise_the_errors_of_numpy_arrays(gpu):
    X, y = make_tones(per_class=2)
    fitted, overflowing = make_estimator().fit(X, y), X.copy()
    overflowing[4] = 3e38 * np.sign(X[4])
    for windows, message in [
        (corrupt_sample(X, np.nan), "contains NaN"),
        (overflowing, "Window 4 of X is too large"),
        (X + 1j, "Complex"),
        (X[0], "1D"),
        (X[:, 1:], "this model takes"),
        (X[:0], "shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            fitted.predict(gpu.xp.asarray(windows))


def test_sort_rows_equals_numpy(gpu, rng):
    for length in 1, 29, 300:
        rows = rng.integers(9, size=(2, 3, length)).astype(np.float32)
        rows[0, 0, ::2] = np.nan
        assert_array_equal(gpu.sort_rows(gpu.xp.asarray(rows)).get(), np.sort(rows))


@requires_cuda
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"siamese": False},
        {"loss": "cross_entropy"},
        {"image": "spectrogram", "pairs": "random"},
    ],
    ids=["default", "softmax", "cross_entropy", "spectrogram"],
)
@pytest.mark.filterwarnings("error")
def test_graph_replay_equals_eager_steps(gpu, monkeypatch, settings):
    X, y = make_tones()
    estimator = make_estimator(device="cuda", max_steps=60, validation_fraction=0, **settings)
    replay = Mock(side_effect=torch.cuda.CUDAGraph.replay)
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replay(graph))
    graphed = estimator.fit_transform(X, y)
    assert replay.call_count >= 40
    monkeypatch.setattr(steps.GraphStepper, "run_step", steps.EagerStepper.run_step)
    assert_allclose(graphed, estimator.fit_transform(X, y), atol=2e-3)
    untrained = estimator.set_params(max_steps=1).fit_transform(X, y)
    assert abs(graphed - untrained).max() > 0.02


@requires_cuda
def test_repeated_fits_reserve_no_more_gpu_memory(gpu):
    reserved_bytes = []
    for _ in range(4):
        make_estimator(device="cuda").fit(*make_tones())
        reserved_bytes.append(torch.cuda.memory_reserved())
    assert reserved_bytes[3] <= reserved_bytes[1]


def test_torchs_default_device_is_not_used():
    X, y = make_tones()
    with torch.device("meta"):
        embeddings = make_estimator().fit_transform(X, y)
    assert_array_equal(embeddings, make_estimator().fit_transform(X, y))


def test_device_error_names_the_missing_package():
    with shim.unimported({"cupy": None}), pytest.raises(DeviceError, match="CuPy is not"):
        make_estimator(device="cuda").fit(*make_tones())


@requires_cuda
def test_loss_on_a_side_stream_equals_the_reference(gpu):
    with torch.cuda.stream(torch.cuda.Stream()):
        logits = torch.linspace(-9, 9, 600, device="cuda").reshape(20, 30).T.requires_grad_()
        target = (torch.arange(600, device="cuda") % 2).reshape(30, 20).float()
        values = [loss(logits, target) for loss in (dkld_loss, compute_dkld)]
        torch.testing.assert_close(*[(v, torch.autograd.grad(v, logits)) for v in values])


@requires_cuda
def test_a_model_trained_on_a_gpu_predicts_without_one(gpu):
    X, y = make_tones()
    fitted = make_estimator(device="cuda", max_steps=100).fit(torch.tensor(X, device="cuda"), y)
    with shim.unimported({"cupy": None}):
        assert pickle.loads(pickle.dumps(fitted)).score(*make_tones(seed=1)) == 1
