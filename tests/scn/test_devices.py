"""The estimators on the CUDA back end, end to end, against themselves on the CPU."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import judder
from judder import SCN2DClassifier, SCNClassifier, SCNEnsembleClassifier, SCNRegressor
from judder.backend import DeviceError
from judder.cli import app
from judder.datasets.simulator import simulate
from tests import machines, shim

FEW = {"max_nodes": 10, "n_candidates": 20, "random_state": 0}
ESTIMATORS = {
    "pooled": (SCNClassifier(max_nodes=20, random_state=0), (12,)),
    "lasso": (SCNClassifier(penalty="lasso", **FEW), (12,)),
    "paper": (SCNClassifier.paper(**FEW), (12,)),
    "regressor": (SCNRegressor(penalty=None, **FEW), (12,)),
    "bilinear": (SCN2DClassifier(**FEW), (3, 4)),
    "bilinear paper": (SCN2DClassifier.paper(**FEW), (3, 4)),
    "ensemble paper": (SCNEnsembleClassifier.paper(**FEW), (2, 96)),
    "ensemble vote": (SCNEnsembleClassifier(combine="vote", **FEW), (96,)),
    "ensemble ncl": (SCNEnsembleClassifier(combine="ncl", growth="separate", **FEW), (96,)),
    "default": (SCNEnsembleClassifier(**FEW), (96,)),
}


def tones(rng, shape, count=60):
    """Three classes that differ in frequency."""
    y = np.arange(count) % 3
    time = np.arange(np.prod(shape)).reshape(shape)
    X = np.sin(np.multiply.outer(y + 1, time) * 0.7) + rng.standard_normal((count, *shape))
    return X.astype(np.float32), y


def scores(estimator, X):
    return getattr(estimator, "predict_proba", estimator.predict)(X)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_fit_is_the_same_on_either_device_and_predicts_on_the_other(gpu, rng, name):
    estimator, shape = ESTIMATORS[name]
    (X, y), (unseen, _), weight = tones(rng, shape), tones(rng, shape), rng.integers(3, size=60)
    on_cpu = clone(estimator).fit(X, y, sample_weight=weight)
    expected = scores(on_cpu, unseen)
    placed = [gpu.xp.asarray(array) for array in (X, y, weight, unseen)]
    on_gpu = clone(estimator).set_params(device="cuda").fit(*placed[:2], sample_weight=placed[2])
    assert on_gpu.n_nodes_ == on_cpu.n_nodes_ > 0
    # In one of the default's 14 networks, the FFT's rounding can change which candidate wins.
    is_close = np.isclose(scores(on_gpu, placed[3]), expected, rtol=0, atol=1e-2)
    assert is_close.mean() >= (0.95 if name == "default" else 1)

    loaded = pickle.loads(pickle.dumps(on_gpu)).set_params(device="cpu")
    assert_allclose(scores(loaded, unseen), scores(on_gpu, placed[3]), atol=1e-4)
    assert_allclose(scores(on_cpu.set_params(device="cuda"), unseen), expected, atol=1e-4)
    assert_array_equal(scores(on_gpu, unseen), scores(on_gpu, placed[3]), strict=True)


@pytest.mark.parametrize("name", ["pooled", "bilinear", "ensemble vote", "default"])
def test_bad_device_arrays_are_refused_as_others_are(gpu, rng, name):
    estimator, shape = ESTIMATORS[name]
    X, y = tones(rng, shape, 12)
    fitted = clone(estimator).fit(X, y).set_params(device="cuda")
    spoilt = X.copy()
    spoilt[-1, -1] = np.inf
    for bad, message in (spoilt, "NaN or infinity"), (X + 1j, "Complex"), (X.ravel(), "1D"):
        with pytest.raises(ValueError, match=message):
            clone(fitted).fit(gpu.xp.asarray(bad), y)
        with pytest.raises(ValueError, match=message):
            fitted.predict(gpu.xp.asarray(bad))
    with pytest.raises(ValueError, match=r"features|shape"):
        fitted.predict(gpu.xp.asarray(X[..., 1:]))
    with pytest.raises(DeviceError, match="on a GPU, but the device is 'cpu'"):
        clone(estimator).fit(gpu.xp.asarray(X), y)


@pytest.mark.parametrize("kind", [SCNClassifier, SCNRegressor])
def test_score_takes_device_arrays(gpu, rng, kind):
    X, y, weight = rng.random((30, 4)), np.arange(30) % 2, rng.random(30)
    fitted = kind(device="cuda", **FEW).fit(X, y)
    assert fitted.score(*map(gpu.xp.asarray, (X, y, weight))) == fitted.score(X, y, weight)


def test_integers_are_taken(gpu, rng):
    X, y = rng.integers(9, size=(30, 4)), np.arange(30) % 2
    fitted = SCNClassifier(device="cuda", **FEW).fit(X, y)
    assert_array_equal(fitted.predict_proba(gpu.xp.asarray(X)), fitted.predict_proba(X))


def test_a_network_of_no_nodes_predicts_its_intercept(gpu, rng):
    X, y = rng.random((9, 2)), np.arange(9.0)
    fitted = SCNRegressor(device="cuda", tol=10).fit(X, y)
    assert fitted.n_nodes_ == 0
    assert_array_equal(fitted.predict(X), np.full(9, 4.0))


@pytest.mark.parametrize("gpu", ["shim"], indirect=True)
def test_the_command_line_trains_on_the_gpu_a_model_that_needs_none(gpu, tmp_path):
    data, model = (
        machines.write_dataset(tmp_path, machines.simulate_recordings(duration=1)),
        tmp_path / "a.judder",
    )
    shim.state().device = -1
    app(["train", str(data), "-o", str(model), "--device", "cuda"], standalone_mode=False)
    assert shim.state().device == 0
    with shim.unimported({"cupy": None}):
        assert judder.load(model).diagnose(simulate("outer", seed=99)).closest == "outer"
