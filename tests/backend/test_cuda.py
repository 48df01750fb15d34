"""What the CUDA back end promises beyond its answers: streams, memory, sizes and trips."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from judder import SCN2DClassifier, SCNEnsembleClassifier, SCNRegressor, features
from judder.backend import DeviceError
from judder.scn.member import Member
from tests import shim
from tests.reference import features as reference
from tests.shim.arrays import gpu as counters

FEATURES = [features.spectrum, features.stft, features.views]
on_the_shim = pytest.mark.parametrize("gpu", ["shim"], indirect=True)
on_a_gpu = pytest.mark.parametrize("gpu", ["cuda"], indirect=True)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def set_batch_size(gpu, monkeypatch):
    def set_batch_size(size):
        for module in gpu, sys.modules["judder.backend.cuda_features"]:
            monkeypatch.setattr(module, "batch_size", size)

    return set_batch_size


@pytest.mark.parametrize("feature", FEATURES)
def test_a_device_array_gives_a_device_array(gpu, rng, feature):
    windows = rng.standard_normal((2, 3, 400), np.float32)
    with gpu.xp.cuda.Stream(non_blocking=True):
        result = feature(gpu.xp.asarray(windows).swapaxes(0, 1)[..., ::-2])
        assert isinstance(result, gpu.xp.ndarray)
        assert_allclose(result.get(), feature(windows.swapaxes(0, 1)[..., ::-2]), atol=1e-4)


def test_ffts_on_two_streams_do_not_disturb_each_other(gpu, rng):
    """At a prime length cuFFT needs a work area. The shim's plan refuses a second stream."""
    batches, results = rng.standard_normal((2, 64, 4099), np.float32), []
    streams = [gpu.xp.cuda.Stream(non_blocking=True) for _ in batches]
    for stream, windows in zip(streams, batches, strict=True):
        with stream:
            results.append(features.spectrum(gpu.xp.asarray(windows)))
    for stream, windows, result in zip(streams, batches, results, strict=True):
        with stream:
            assert_allclose(result.get(), reference.spectrum(windows), atol=1e-3)


@on_the_shim
def test_work_goes_to_the_arrays_gpu_and_the_callers_stream_without_a_copy(gpu, monkeypatch):
    with gpu.xp.cuda.Device(1):
        windows = gpu.xp.zeros((4, 1000), np.float32)[:, ::2]
    monkeypatch.setattr(counters, "largest_allocation", windows.nbytes - 1)
    trips = counters.trips
    with gpu.xp.cuda.Stream() as stream:
        images = features.stft(windows, hop=64)
    assert (shim.state().device, shim.state().stream, images.device.id) == (1, stream.ptr, 1)
    assert counters.trips == trips


@on_the_shim
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_tensor_is_served_on_torchs_stream(gpu, torch, monkeypatch, dtype):
    class SecondGpuTensor(torch.Tensor):
        def __dlpack_device__(self):
            return 2, 1

    monkeypatch.setattr(torch.cuda, "current_stream", lambda _: type("S", (), {"cuda_stream": 77}))
    monkeypatch.setattr(torch, "from_dlpack", lambda array: torch.from_numpy(array.memory))
    windows = torch.randn(3, 200, generator=torch.manual_seed(0)).to(getattr(torch, dtype))
    images = features.stft(windows.as_subclass(SecondGpuTensor).requires_grad_())
    assert (shim.state().device, shim.state().stream) == (1, 77)
    assert (counters.device, counters.stream) == (0, 0)
    torch.testing.assert_close(images.numpy(), features.stft(windows.float()))


@on_a_gpu
def test_a_tensor_is_read_after_the_work_that_is_queued_before_it(gpu, torch, rng):
    windows = rng.standard_normal((100, 1024), np.float32)
    source, tensor = torch.tensor(windows, device="cuda"), torch.zeros(100, 1024, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        with gpu.use_device(tensor) as array:
            assert array.data.ptr == tensor.data_ptr()
        torch.cuda._sleep(10**8)
        images = features.stft(tensor.copy_(source)).cpu()
    assert_allclose(images, reference.stft(windows), atol=1e-6)


@on_the_shim
@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
@pytest.mark.parametrize("search", ["pooled", "sequential"])
@pytest.mark.parametrize("candidates", ["pairs", "uniform"])
def test_a_round_synchronises_with_the_host_twice(
    gpu, rng, monkeypatch, penalty, search, candidates
):
    trips, draw = [], Member.draw_candidates
    monkeypatch.setattr(
        Member, "draw_candidates", lambda *given: trips.append(counters.trips) or draw(*given)
    )
    settings = {"penalty": penalty, "search": search, "candidates": candidates, "n_candidates": 16}
    estimator = SCN2DClassifier(device="cuda", max_nodes=24, random_state=0, **settings)
    estimator.fit(rng.random((50, 3, 4)), np.arange(50) % 3)
    assert len(trips) >= 3
    assert max(np.diff(trips)) == 2


@on_the_shim
def test_a_full_gpu_refuses_the_fit_and_still_predicts_in_batches(
    gpu, rng, monkeypatch, set_batch_size
):
    X, y = rng.random((1000, 8)), rng.random(1000)
    fitted = SCNRegressor(max_nodes=20, random_state=0).fit(X, y)
    expected = fitted.predict(X)
    monkeypatch.setattr(counters, "largest_allocation", 10_000)
    set_batch_size(700)
    with pytest.raises(DeviceError, match=r"GPU 0 has too little memory.*64,000 bytes.*max_nodes"):
        fitted.set_params(device="cuda").fit(X, y)
    assert_allclose(fitted.predict(X), expected, atol=1e-4)


@on_a_gpu
def test_a_fit_larger_than_any_gpu_is_refused(gpu, rng):
    x = rng.random(10**7)  # whose basis would take 800 GB
    with pytest.raises(DeviceError, match="too little memory"):
        SCNRegressor(device="cuda", max_nodes=10**4).fit(x[:, None], x)


@on_the_shim
def test_long_windows_are_uploaded_in_batches(gpu, rng, monkeypatch, set_batch_size):
    X = rng.standard_normal((12, 4096), np.float32)
    fitted = SCNEnsembleClassifier().fit(X, np.zeros(12)).set_params(device="cuda")
    monkeypatch.setattr(counters, "largest_allocation", X.nbytes / 2)
    set_batch_size(2 * 4096)
    assert_array_equal(fitted.predict_proba(X), np.ones((12, 1)))


@on_the_shim
@pytest.mark.parametrize("leading", [(1, 31), (2, 31), (31, 2)])
def test_ffts_are_batched_along_either_axis(gpu, rng, monkeypatch, set_batch_size, leading):
    windows = rng.standard_normal((*leading, 100), np.float32)
    placed, expected = gpu.xp.asarray(windows), features.spectrum(windows)
    monkeypatch.setattr(counters, "largest_allocation", expected.nbytes)
    set_batch_size(700)
    assert_allclose(features.spectrum(placed).get(), expected, atol=1e-4)


@pytest.mark.parametrize("shape", [(7, 200), (5, 2, 200)])
def test_batches_change_no_answer(gpu, rng, set_batch_size, shape):
    windows = rng.standard_normal(shape, np.float32)
    fitted = SCNEnsembleClassifier(combine="joint", max_nodes=2, random_state=0)
    expected = fitted.fit(windows, np.arange(len(windows)) % 2).predict_proba(windows)
    set_batch_size(900)
    assert_allclose(fitted.set_params(device="cuda").predict_proba(windows), expected, atol=1e-4)
    for feature in (*FEATURES, lambda x, **where: features.stft(x, 20, 10, **where)):
        assert_allclose(feature(windows, device="cuda"), feature(windows), atol=1e-4)


def test_arrays_past_two_billion_entries(gpu, rng, monkeypatch):
    """The shim runs only the last blocks of each grid, so it touches little of these 17 GB."""
    if gpu.xp is shim.cupy:
        monkeypatch.setattr(shim.state(), "last_blocks", 2)
    last = rng.standard_normal((2, 1024), np.float32)
    try:
        windows = gpu.xp.zeros((2**21 + 3, 1024), np.float32)
        windows[-2:] = gpu.xp.asarray(last)
        assert_allclose(features.stft(windows)[-2:].get(), reference.stft(last), atol=1e-6)
        scaling = gpu.xp.zeros(1024), gpu.xp.zeros(1024) + 2
        assert_array_equal(gpu.rescale(windows, *scaling)[-2:].get(), 2 * last)
    except MemoryError:
        pytest.skip("needs 9 GB of address space in one piece")


@pytest.mark.parametrize("left", ["rows", "columns", "spaced", "one row", "one column"])
@pytest.mark.parametrize("right", ["rows", "columns", "spaced"])
def test_products_take_slices(gpu, rng, left, right):
    cuts = {
        "rows": lambda x: x[1:6, 2:6],
        "columns": lambda x: x[1:5, 2:7].T,
        "spaced": lambda x: x[::-2, 1::2],
        "one row": lambda x: x[:4, :1].T,
        "one column": lambda x: x[:5, :1],
    }
    whole = rng.standard_normal((9, 9))
    depth = cuts[left](whole).shape[1]
    a, b = cuts[left](whole), cuts[right](whole)[:, :depth]
    placed, out = gpu.xp.asarray(whole), gpu.xp.zeros((7, 7))
    factors = cuts[left](placed), cuts[right](placed)[:, :depth]
    assert_allclose(gpu.dots(*factors).get(), a @ b.T)
    gpu.subtract_product(out[: len(a), :5], factors[0], factors[1].T)
    assert_allclose(out.get(), np.pad(-a @ b.T, [(0, 7 - len(a)), (0, 2)]))


def test_a_kernel_refuses_arrays_that_do_not_fit(gpu):
    hidden, columns = gpu.xp.zeros((5, 4), np.float32), gpu.xp.arange(2)
    with pytest.raises(ValueError, match="gather needs 5 entries on its axis 'n', not 6"):
        gpu.gather(hidden, columns, gpu.empty(2, 6))
    with pytest.raises(ValueError, match="needs 2 entries on its axis '2', not 3"):
        gpu.pair_weights(hidden, gpu.xp.zeros((3, 1), np.int64), 1.0, 1.0)
    for wrong in np.zeros((2, 5)), gpu.xp.zeros((2, 5), np.float32), gpu.xp.zeros(10):
        with pytest.raises(TypeError, match="incompatible"):
            gpu.gather(hidden, columns, wrong)


@on_the_shim
def test_a_failed_cuda_call_is_an_error(gpu):
    with gpu.xp.cuda.Device(2), pytest.raises(DeviceError, match=r"GPU 2 .* stft: invalid device"):
        features.stft(np.ones(100), device="cuda")
