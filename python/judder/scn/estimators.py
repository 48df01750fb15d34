"""Single networks as scikit-learn estimators, and the base classes of all SCN estimators."""

from dataclasses import dataclass
from inspect import cleandoc
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted

from judder._arrays import Float64Array
from judder.backend import get_backend
from judder.scn.devices import FLOAT_DTYPES, run_on_device, validate_input
from judder.scn.growth import NetworkBuilder
from judder.scn.member import factorise_weights
from judder.scn.model import normalise_scores
from judder.scn.settings import PAPER_SETTINGS, Settings


class SCNEstimator(Settings, BaseEstimator):  # type: ignore[misc]
    """Base class that validates matrices, images and windows.

    In the docstring of a subclass, the name of a base class in braces is replaced with the entries
    of that class's last docstring section, so that `help` lists every parameter and attribute.
    """

    _paper_settings: ClassVar[dict[str, Any]] = PAPER_SETTINGS
    _input_ndims: ClassVar[tuple[int, ...]] = (2,)
    _input_axes: ClassVar[str] = "(rows, features)"

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for base in cls.__mro__[1:]:
            entries = cleandoc(base.__doc__ or "").rpartition("---\n")[2]
            cls.__doc__ = cleandoc(cls.__doc__ or "").replace(f"{{{base.__name__}}}", entries)

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """Create an estimator with the published settings.

        They are search="sequential", candidates="uniform", inequality="each", penalty=None,
        alpha=0.05, tol=1e-5 and fit_intercept=False. `SCNEnsembleClassifier` has penalty="lasso",
        all three members, growth="joint" and combine="joint".

        Parameters
        ----------
        **overrides
            Constructor parameters that replace the published values.

        Returns
        -------
        estimator
            An unfitted instance of this class.
        """
        return cls(**cls._paper_settings | overrides)

    def _validate_training_data(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, **options: Any
    ) -> tuple[NDArray[Any], NDArray[Any], Float64Array]:
        """Check the parameters, set `input_shape_`, and return the rows, targets and weights."""
        self.check_settings()
        rows, y = validate_input(self, X, y, allow_nd=self._input_ndims != (2,), **options)
        if rows.ndim not in self._input_ndims or not rows.size:
            raise ValueError(f"X has shape {rows.shape}, but must be {self._input_axes}.")
        self.input_shape_ = rows.shape[1:]
        if sample_weight is None:
            return rows, y, np.ones(len(rows))
        return rows, y, _validate_weights("sample_weight", sample_weight, len(rows))

    def _validate_test_data(self, X: ArrayLike) -> NDArray[Any]:
        # Fast path: scikit-learn's validation outlasts a small prediction, and kernels detect NaN.
        if (
            type(X) is np.ndarray
            and X.dtype in FLOAT_DTYPES
            and X.flags.aligned
            and X.shape[1:] == self.__dict__.get("input_shape_")
            and "feature_names_in_" not in self.__dict__
        ):
            return X
        check_is_fitted(self, "model_")
        (rows,) = validate_input(self, X, allow_nd=self._input_ndims != (2,), reset=False)
        if rows.shape[1:] != self.input_shape_:
            expected = f"{type(self).__name__} was fitted on {self.input_shape_}"
            raise ValueError(f"X has rows of shape {rows.shape[1:]}, but {expected}.")
        return cast("NDArray[Any]", rows)


def _validate_weights(name: str, values: ArrayLike, row_count: int) -> Float64Array:
    weights = np.asarray(values, np.float64)
    if weights.shape != (row_count,):
        raise ValueError(f"{name} must have shape ({row_count},), as y does, not {weights.shape}.")
    if len(invalid := weights[~np.isfinite(weights) | (weights < 0)]):
        raise ValueError(f"{name} must be finite and non-negative, but contains {invalid[0]}.")
    return weights


def drop_unweighted_rows(weights: Float64Array, *arrays: NDArray[Any]) -> list[NDArray[Any]]:
    """Return `weights` and `arrays` without the rows of weight 0, which must not affect scaling."""
    if not weights.any():
        raise ValueError("sample_weight times class_weight is zero for every row. Weight some row.")
    return [array if weights.all() else array[weights > 0] for array in (weights, *arrays)]


@dataclass(kw_only=True, repr=False, eq=False)
class BaseSCNClassifier(ClassifierMixin, SCNEstimator):  # type: ignore[misc]
    """Base class that encodes class labels and applies class weights.

    Parameters
    ----------
    class_weight : dict, "balanced" or None, default=None
        A weight for each class label, which multiplies `sample_weight`. "balanced" gives every
        class the same total weight.
    """

    class_weight: Any = None

    score = run_on_device(ClassifierMixin.score)

    def _validate_labelled_data(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[NDArray[Any], NDArray[np.intp], Float64Array]:
        """Set `classes_`, and return the rows, their indices into it, and their weights."""
        rows, labels, weights = self._validate_training_data(X, y, sample_weight)
        check_classification_targets(labels)
        self.classes_, class_indices = np.unique(labels, return_inverse=True)
        if self.class_weight is not None:
            class_weights = compute_sample_weight(self.class_weight, labels)
            weights = weights * _validate_weights("class_weight", class_weights, len(rows))
        return rows, class_indices, weights


class _SingleNetwork(SCNEstimator):
    """Base class of the estimators that train one network.

    Attributes
    ----------
    model_ : judder.scn.model.Network
        The trained network, with its input scaling, hidden weights and output weights.
    n_nodes_ : int
        Number of hidden nodes.
    errors_ : ndarray of shape (n_nodes_,)
        Training RMSE after each node.
    stop_reason_ : {"tolerance", "max_nodes", "stalled"}
        Why growth stopped. "stalled" means that no candidate passed the inequality.
    alpha_ : float
        The strength of the penalty that was used.
    duality_gap_ : float or None
        The duality gap of the Lasso's solution, or None with another penalty.
    """

    def _fit_network(self, X: NDArray[Any], targets: Float64Array, weights: Float64Array) -> None:
        weights, X, targets = drop_unweighted_rows(weights, X, targets)
        is_classifier = isinstance(self, BaseSCNClassifier)
        builder = NetworkBuilder(
            [X],
            targets,
            self,
            self.make_generator(),
            sample_weight=weights,
            is_classifier=is_classifier,
        ).fit()
        self.n_nodes_ = builder.solver.node_count
        self.alpha_ = builder.solver.alpha * builder.weight_unit
        self.errors_, self.stop_reason_ = builder.errors, builder.stop_reason
        duality_gap = getattr(builder.solver, "duality_gap", None)
        self.duality_gap_ = None if duality_gap is None else duality_gap * builder.weight_unit
        (self.model_,) = builder.networks

    @run_on_device
    def _compute_scores(self, X: ArrayLike) -> Float64Array:
        rows = self._validate_test_data(X)
        flat_rows = rows.reshape(len(rows), len(self.model_.centre))
        scores = self.model_.compute_scores(flat_rows, self.device)
        return cast("Float64Array", get_backend(self.device).to_host(scores))


class SCNRegressor(RegressorMixin, _SingleNetwork):  # type: ignore[misc]
    """Stochastic configuration network (SCN) for regression on one target or several.

    The network has one hidden layer of sigmoid nodes. It grows by drawing random candidate nodes,
    admitting those that reduce the error enough, and refitting the output weights. Each feature is
    scaled to [-1, 1] on the training set, so clip outliers first. Targets are not scaled.
    All parameters are keyword-only; `SCNRegressor.paper()` has the published settings.

    Parameters
    ----------
    {Settings}

    Attributes
    ----------
    {_SingleNetwork}

    Examples
    --------
    >>> import numpy as np
    >>> from judder import SCNRegressor
    >>> X = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    >>> y = np.sin(3 * X[:, 0]) * X[:, 1]
    >>> model = SCNRegressor(max_nodes=50, random_state=0).fit(X[:200], y[:200])
    >>> model.score(X[200:], y[200:]) > 0.99
    True
    >>> model.n_nodes_, model.stop_reason_
    (50, 'max_nodes')
    """

    score = run_on_device(RegressorMixin.score)

    @run_on_device
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the network.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Targets.
        sample_weight : array-like of shape (n_samples,), optional
            Non-negative weights, 1 by default. Rows of weight 0 are ignored.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        ValueError
            If a parameter is invalid, or an array has the wrong shape or is not finite.
        """
        rows, y, weights = self._validate_training_data(
            X, y, sample_weight, multi_output=True, y_numeric=True
        )
        self.target_shape_ = y.shape[1:]
        targets = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
        self._fit_network(rows, targets.reshape(len(targets), -1), weights)
        return self

    def predict(self, X: ArrayLike) -> Float64Array:
        """Predict the targets.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows with the features of the training set.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
            Float64 predictions, with as many axes as `y` had in `fit`.

        Raises
        ------
        ValueError
            If the estimator is not fitted, or X has the wrong shape or is not finite.
        """
        scores = self._compute_scores(X)
        return scores.reshape(len(scores), *self.target_shape_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class SCNClassifier(BaseSCNClassifier, _SingleNetwork):
    """Stochastic configuration network (SCN) that classifies rows of features.

    The network has one hidden layer of sigmoid nodes and one output per class, fitted to one-hot
    targets. It grows by drawing random candidate nodes, admitting those that reduce the error
    enough, and refitting the output weights. Each feature is scaled to [-1, 1] on the training
    set, so clip outliers first. For raw vibration windows, use `SCNEnsembleClassifier`.
    All parameters are keyword-only; `SCNClassifier.paper()` has the published settings.

    Parameters
    ----------
    {Settings}
    {BaseSCNClassifier}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    {_SingleNetwork}

    Examples
    --------
    >>> import numpy as np
    >>> from judder import SCNClassifier
    >>> X = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    >>> y = np.where(np.hypot(*X.T) < 0.7, "inside", "outside")
    >>> model = SCNClassifier(max_nodes=50, random_state=0).fit(X, y)
    >>> model.predict([[0, 0], [0.9, 0.9]]).tolist()
    ['inside', 'outside']
    >>> model.predict_proba(X).shape
    (300, 2)
    """

    @run_on_device
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the network.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows.
        y : array-like of shape (n_samples,)
            Class labels, such as integers or strings.
        sample_weight : array-like of shape (n_samples,), optional
            Non-negative weights, 1 by default. Rows of weight 0 are ignored.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        ValueError
            If a parameter is invalid, or an array has the wrong shape or is not finite.
        """
        rows, class_indices, weights = self._validate_labelled_data(X, y, sample_weight)
        self._fit_network(rows, np.eye(len(self.classes_))[class_indices], weights)
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Predict the class with the largest score.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Samples of the same shape as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.

        Raises
        ------
        ValueError
            If the estimator is not fitted, or X has the wrong shape or is not finite.
        """
        class_indices = self._compute_scores(X).argmax(axis=1)
        return np.asarray(self.classes_[class_indices])

    def predict_proba(self, X: ArrayLike) -> Float64Array:
        """Estimate class probabilities by normalising the scores. They are not calibrated.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Samples of the same shape as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Float64 rows that sum to 1, with columns in the order of `classes_`.

        Raises
        ------
        ValueError
            If the estimator is not fitted, or X has the wrong shape or is not finite.
        """
        return normalise_scores(self._compute_scores(X))


class SCN2DClassifier(SCNClassifier):
    """Stochastic configuration network (SCN) that classifies images, such as spectrograms.

    It is `SCNClassifier` with bilinear nodes sigmoid(uᵀXv + b), which have height + width weights
    instead of height × width. Each pixel is scaled to [-1, 1] on the training set.
    All parameters are keyword-only; `SCN2DClassifier.paper()` has the published settings.

    Parameters
    ----------
    {Settings}
    {BaseSCNClassifier}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    left_ : ndarray of shape (n_nodes_, height)
        Each node's u, scaled so that its entry of largest magnitude is 1.
    right_ : ndarray of shape (n_nodes_, width)
        Each node's v.
    {_SingleNetwork}

    Examples
    --------
    >>> import numpy as np
    >>> from judder import SCN2DClassifier
    >>> images = np.random.default_rng(0).uniform(-1, 1, (400, 5, 3))
    >>> y = images[:, 1, 2] > images[:, 3, 2]
    >>> model = SCN2DClassifier(max_nodes=60, random_state=0).fit(images[:300], y[:300])
    >>> model.score(images[300:], y[300:]) > 0.85
    True
    >>> model.left_.shape, model.right_.shape
    ((60, 5), (60, 3))
    """

    _input_ndims = (3,)
    _input_axes = "(images, rows, columns)"

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the network.

        Parameters
        ----------
        X : array-like of shape (n_samples, height, width)
            Training images.
        y : array-like of shape (n_samples,)
            Class labels, such as integers or strings.
        sample_weight : array-like of shape (n_samples,), optional
            Non-negative weights, 1 by default. Images of weight 0 are ignored.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        ValueError
            If a parameter is invalid, or an array has the wrong shape or is not finite.
        """
        super().fit(X, y, sample_weight)
        self.left_, self.right_ = factorise_weights(self.model_.weights, self.input_shape_)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags
