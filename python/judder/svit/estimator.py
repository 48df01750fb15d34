"""The Siamese Vision Transformer as a scikit-learn classifier of windows."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted

from judder import _progress
from judder._arrays import Float32Array, Float64Array, IndexArray
from judder.backend import DeviceArray, copy_to_host, get_device, is_on_gpu, use_device
from judder.svit.augmentation import with_noisy_supports
from judder.svit.images import MIN_WINDOW_LENGTH, check_overflow
from judder.svit.model import Transformer
from judder.svit.settings import PAPER_SETTINGS, Settings
from judder.svit.training import train_transformer


class SViTClassifier(ClassifierMixin, TransformerMixin, Settings, BaseEstimator):  # type: ignore[misc]
    """Siamese Vision Transformer: a few-shot classifier of vibration windows.

    It learns whether two windows are of the same class, and predicts the class of the most
    similar support, a stored mean embedding. `add_supports` adds a class or an operating condition
    without retraining. Training needs the `torch` extra. `SViTClassifier.paper()` has the
    published settings. All parameters are keyword-only.

    Parameters
    ----------
    image : {"quantiles", "spectrogram"}, default="quantiles"
        The network's input. "quantiles" has eight patches, each a quantile over time of the full
        spectrum. Its network is initialised as a nearest class mean and trained with blended and
        noisy windows, and each class gets one more support per noise level. "spectrogram" is the
        paper's 64 × 64 image in 8 × 8 patches, trained from random weights.
    depth : int, default=2
        Number of encoder layers.
    mask : (float, float) or None, default=(0.5, 0.9)
        Each step masks a fraction of the patches, drawn uniformly from this range within [0, 1).
        None masks nothing.
    loss : {"dkld", "cross_entropy"}, default="dkld"
        The training loss. "dkld" is `judder.svit.dkld_loss`.
    siamese : bool, default=True
        False replaces the distance head with a softmax classifier, which has no supports.
    pairs : {"all", "random"}, default="all"
        A step scores all pairs of 40 windows, or 32 random pairs.
    shots : int or None, default=None
        Number of windows whose mean embedding is a class's support. None uses all.
    learning_rate : float, default=0.002
        Adam's learning rate, in (0, 1).
    max_steps : int, default=2000
        Maximum number of training steps.
    patience : int or None, default=300
        Stop this many steps after validation, which runs every 100 steps, last improved, or when
        its accuracy is 1, as it may be before the first step. None runs all `max_steps`. In both
        cases the weights with the best validation accuracy are kept.
    validation_fraction : float, default=0.2
        Fraction of each class that is held out, in entire groups. In [0, 1).
    device : {"cpu", "cuda"}, default="cpu"
        The training device. Prediction runs on the device that holds its input.
    verbose : bool, default=False
        Draw a progress bar, if standard error is a terminal.
    random_state : int, numpy.random.RandomState or None, default=None
        A seed makes the fit reproducible for one machine and thread count.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The sorted labels.
    model_ : judder.svit.model.Transformer
        The trained model, which predicts without torch or scikit-learn.
    validation_scores_ : list of (int, float)
        The step and accuracy of each validation. Empty if no window could be held out.

    Examples
    --------
    >>> import numpy as np
    >>> from judder import SViTClassifier
    >>> from judder.datasets import simulate
    >>> def simulate_windows(fault, seed):
    ...     return simulate(fault, seed=seed).samples[0, : 10 * 1024].reshape(10, 1024)
    >>> X = np.vstack([simulate_windows("healthy", 0), simulate_windows("outer", 0)])
    >>> y = np.repeat(["healthy", "outer"], 10)
    >>> model = SViTClassifier(random_state=0).fit(X, y)
    >>> model.predict(simulate_windows("outer", 1)[:2]).tolist()
    ['outer', 'outer']
    >>> model.add_supports(simulate_windows("gear", 0)[:3], ["gear"] * 3).classes_.tolist()
    ['gear', 'healthy', 'outer']
    """

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """Return an estimator with the published settings.

        These are image="spectrogram", pairs="random", shots=1, learning_rate=0.001,
        max_steps=4000, patience=None and validation_fraction=0.4.

        Parameters
        ----------
        **overrides
            Constructor parameters that take precedence over those settings.

        Returns
        -------
        SViTClassifier
            Not yet fitted.
        """
        return cls(**PAPER_SETTINGS | overrides)

    def fit(self, X: ArrayLike, y: ArrayLike, *, groups: ArrayLike | None = None) -> Self:
        """Train the network, then compute the supports.

        Parameters
        ----------
        X : array-like of shape (n, time) or (n, channels, time)
            Windows of at least 128 samples, at one sample rate and in any consistent unit.
        y : array-like of shape (n,)
            Labels of at least two classes.
        groups : array-like of shape (n,), optional
            For example, each window's recording. The validation split keeps a group together.
            By default it holds out contiguous blocks, so pass each class's windows in time order.

        Returns
        -------
        SViTClassifier
            This estimator.

        Raises
        ------
        ValueError
            If a parameter or shape is invalid, `X` is not finite or overflows float32, or `y` has
            one class.
        judder.backend.DeviceError
            If `device` is "cuda" and the CUDA back end is unavailable.
        """
        self.check_settings()
        windows = _check_windows(copy_to_host(X))
        classes, labels = np.unique(_check_labels(y, windows), return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"y has 1 class, {classes[0]}. Pass windows of at least two.")
        group_indices = None
        if groups is not None:
            group_indices = np.unique(column_or_1d(copy_to_host(groups)), return_inverse=True)[1]
            check_consistent_length(windows, group_indices)
        progress_bars = _progress.show_bars() if self.verbose else nullcontext()
        with progress_bars, use_device(windows, self.device), torch.inference_mode(False):
            result = train_transformer(windows, classes, labels, group_indices, self)
        self.model_, self.validation_scores_ = result
        return self

    def add_supports(self, X: ArrayLike, y: ArrayLike, *, replace: bool = False) -> Self:
        """Add new classes, or a new operating condition of known classes, without training.

        Each class in `y` gains a support, the mean embedding of its windows, so call this once per
        condition. With image="quantiles" it also gains one per noise level.

        Parameters
        ----------
        X : array-like of shape (n, time) or (n, channels, time)
            Windows with the channel count, length, sample rate and unit of those given to `fit`.
        y : array-like of shape (n,)
            New or known labels.
        replace : bool, default=False
            Remove the earlier supports of the classes in `y`.

        Returns
        -------
        SViTClassifier
            This estimator.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If `fit` has not been called.
        ValueError
            If `X` has another shape, is not finite or overflows float32.
            Also if `siamese` is False, or `y` and `classes_` mix strings and numbers.
        """
        check_is_fitted(self, "model_")
        windows = _check_windows(copy_to_host(X))
        labels = _check_labels(y, windows)
        unique_labels(self.classes_, labels)  # rejects a mix of strings and numbers
        model = self.model_.with_supports(windows, labels, replace=replace)
        if model.image == "quantiles":
            model = with_noisy_supports(model, windows, labels)
        self.model_ = model
        return self

    def transform(self, X: ArrayLike) -> Float32Array:
        """Compute the embeddings of windows.

        Parameters
        ----------
        X : array-like of shape (n, time) or (n, channels, time)
            Windows with the channel count, length, sample rate and unit of those given to `fit`.

        Returns
        -------
        ndarray of shape (n, 32)
            The class token's float32 output.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If `fit` has not been called.
        ValueError
            If `X` has another shape, is not finite or overflows float32.
        """
        return self._apply_model(Transformer.compute_embeddings, X)

    def predict_proba(self, X: ArrayLike) -> Float64Array:
        """Compute class probabilities: each class's odds of matching the window, normalised.

        Parameters
        ----------
        X : array-like of shape (n, time) or (n, channels, time)
            Windows with the channel count, length, sample rate and unit of those given to `fit`.

        Returns
        -------
        ndarray of shape (n, classes)
            float64, with columns in the order of `classes_`. Each row sums to 1.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If `fit` has not been called.
        ValueError
            If `X` has another shape, is not finite or overflows float32.
        """
        return self._apply_model(Transformer.probabilities, X)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Predict the most probable class of each window.

        Parameters
        ----------
        X : array-like of shape (n, time) or (n, channels, time)
            Windows with the channel count, length, sample rate and unit of those given to `fit`.

        Returns
        -------
        ndarray of shape (n,)
            Labels from `classes_`.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If `fit` has not been called.
        ValueError
            If `X` has another shape, is not finite or overflows float32.
        """
        class_indices: IndexArray = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute the accuracy of `predict`.

        Parameters
        ----------
        X : array-like of shape (n, time) or (n, channels, time)
            Windows with the channel count, length, sample rate and unit of those given to `fit`.
        y : array-like of shape (n,)
            The true labels.
        sample_weight : array-like of shape (n,), optional
            The windows' weights, equal by default.

        Returns
        -------
        float
            The weighted fraction of correct predictions.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If `fit` has not been called.
        ValueError
            If `X` has another shape, is not finite or overflows float32.
        """
        return float(super().score(X, copy_to_host(y), copy_to_host(sample_weight)))

    @property
    def classes_(self) -> NDArray[Any]:
        """The sorted labels, including those that `add_supports` added."""
        return self.model_.classes

    def _apply_model(self, method: Callable[..., DeviceArray], X: ArrayLike) -> NDArray[Any]:
        """Run a method of `model_` on the device that holds X, and return a NumPy array."""
        check_is_fitted(self, "model_")
        with use_device(X, get_device(X)) as array:
            return check_overflow(copy_to_host(method(self.model_, _check_windows(array))))


def _check_windows(X: Any) -> DeviceArray:
    """Return X as finite float32 (n, channels, time), on its own device."""
    windows = X.astype(np.float32, copy=False) if is_on_gpu(X) and X.dtype.kind in "fiu" else None
    if windows is None or windows.ndim < 2 or not np.isfinite(windows).all():
        # An invalid device array is copied, so that it raises the same error as a NumPy array.
        windows = check_array(copy_to_host(X), dtype=np.float32, allow_nd=True, input_name="X")
    if windows.ndim > 3 or windows.shape[-1] < MIN_WINDOW_LENGTH or not windows.size:
        raise ValueError(
            f"X has shape {windows.shape}. Pass (n, time) or (n, channels, time), "
            f"with at least {MIN_WINDOW_LENGTH} samples in a window."
        )
    return windows[:, None] if windows.ndim == 2 else windows


def _check_labels(y: ArrayLike, windows: Float32Array) -> NDArray[Any]:
    labels: NDArray[Any] = column_or_1d(copy_to_host(y), warn=True)
    check_consistent_length(windows, labels)
    # Repeated, or scikit-learn would warn that one window per class looks like regression.
    check_classification_targets(labels.repeat(2))
    return labels
