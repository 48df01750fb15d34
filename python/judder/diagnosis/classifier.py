"""Fitting of an estimator, which gives the immutable classifier that a model stores."""

import json
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

import judder
from judder._arrays import Float32Array, IndexArray

_ESTIMATOR_NAMES = "SCNEnsembleClassifier", "SViTClassifier"


class Classifier(Protocol):
    """A map from (n, channels, time) windows to (n, classes) probabilities."""

    def probabilities(self, windows: Float32Array) -> NDArray[Any]: ...


@dataclass(frozen=True)
class EstimatorSpec:
    """One of judder's estimators as plain values, so that a loaded model can be trained again."""

    name: str
    settings: str  # JSON

    def __post_init__(self) -> None:
        if self.name not in _ESTIMATOR_NAMES:
            raise ValueError(f"name must be one of {_ESTIMATOR_NAMES}, got {self.name!r}.")

    @classmethod
    def from_estimator(cls, estimator: Any) -> "EstimatorSpec | None":
        """Return None for another library's. `device` is omitted; a generator becomes None."""
        if isinstance(estimator, cls):
            return estimator
        name, module = type(estimator).__name__, type(estimator).__module__
        if name not in _ESTIMATOR_NAMES or not module.startswith("judder."):
            return None
        settings = {key: value for key, value in estimator.get_params().items() if key != "device"}
        text = json.dumps(settings, default=lambda x: x.tolist() if hasattr(x, "tolist") else None)
        return cls(name, text)

    @classmethod
    def default(cls, seed: int = 0) -> "EstimatorSpec":
        return cls("SCNEnsembleClassifier", json.dumps({"random_state": seed}))

    def make_estimator(self) -> Any:
        return getattr(judder, self.name)(**json.loads(self.settings))


@dataclass(frozen=True)
class _SklearnAdapter:
    """Any scikit-learn or aeon classifier, which works but cannot be saved."""

    estimator: Any
    is_flat: bool  # whether it takes one row per window, with the channels concatenated

    def probabilities(self, windows: Float32Array) -> NDArray[Any]:
        X = windows.reshape(len(windows), -1) if self.is_flat else windows
        if hasattr(self.estimator, "predict_proba"):
            return np.asarray(self.estimator.predict_proba(X))
        return np.asarray(self.estimator.predict(X)[:, None] == self.estimator.classes_, float)


def fit_classifier(
    estimator: Any, windows: Float32Array, y: NDArray[Any], blocks: IndexArray
) -> Classifier:
    """Fit a copy of `estimator`, which may also be an `EstimatorSpec`, or None for the default."""
    estimator = EstimatorSpec.default() if estimator is None else estimator
    if isinstance(estimator, EstimatorSpec):
        seed = json.loads(estimator.settings).get("random_state")
        if estimator == EstimatorSpec.default(seed):
            return _fit_default(windows, y, blocks, seed)
        estimator = estimator.make_estimator()

    from sklearn.base import clone
    from sklearn.utils.validation import has_fit_parameter

    estimator = clone(estimator)
    groups = {"groups": blocks} if has_fit_parameter(estimator, "groups") else {}
    rows, is_flat = windows.reshape(len(windows), -1), windows.shape[1] == 1
    try:
        estimator.fit(rows if is_flat else windows, y, **groups)
    except ValueError:
        if is_flat or EstimatorSpec.from_estimator(estimator):
            raise
        is_flat = True  # no tag says reliably whether a pipeline or a search takes three axes
        estimator.fit(rows, y, **groups)
    model: Classifier | None = getattr(estimator, "model_", None)
    if model and hasattr(model, "probabilities"):
        return model
    return _SklearnAdapter(estimator, is_flat)


def _fit_default(
    windows: Float32Array, y: NDArray[np.str_], blocks: IndexArray, seed: int
) -> Classifier:
    """Fit as the default estimator does, without scikit-learn, whose import outlasts most fits."""
    from judder.ensemble.experts import fit_mixture
    from judder.scn.settings import Settings

    (settings := Settings(random_state=seed)).check_settings()
    classes, class_indices = np.unique(y, return_inverse=True)
    return fit_mixture(windows, classes, class_indices, np.ones(len(y)), blocks, settings)[0]
