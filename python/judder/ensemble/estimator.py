"""The ensemble of networks on windows of vibration, as a scikit-learn estimator."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from judder._arrays import Float32Array, Float64Array
from judder._validation import check_type
from judder.backend import get_backend
from judder.ensemble.combination import grow_ensemble
from judder.ensemble.experts import fit_mixture
from judder.ensemble.mixture import Mixture
from judder.scn.devices import run_on_device
from judder.scn.estimators import BaseSCNClassifier, drop_unweighted_rows
from judder.scn.model import MEMBER_NAMES, Ensemble, compute_member_inputs
from judder.scn.settings import PAPER_SETTINGS

_PAPER_ENSEMBLE = {"members": MEMBER_NAMES, "growth": "joint", "combine": "joint"}


@dataclass(kw_only=True, repr=False, eq=False)
class SCNEnsembleClassifier(BaseSCNClassifier):
    """Ensemble of stochastic configuration networks (SCNs) that classifies vibration windows.

    It takes raw samples, (n_windows, time) or (n_windows, channels, time), and computes its own
    features. The default model is a mixture of fourteen small networks with direct links, trained
    on shift-invariant features of the windows and of noisy copies, with calibrated probabilities.
    Setting `members`, `growth` or `combine` selects the paper's ensemble instead, and
    `SCNEnsembleClassifier.paper()` has all of its published settings.

    All parameters are keyword-only. Those from `max_nodes` to `fit_intercept` apply to each
    network, but in the default model `max_nodes=None` means 32 to 128 nodes, or 3 per class if
    that is more.

    Parameters
    ----------
    members : sequence of {"spectrum", "image", "hybrid"} or None, default=None
        The inputs of the paper's networks: the magnitude spectrum (SCN-D), the STFT (SCN-X), and
        both (SCN-H). In the paper's ensemble, None means all three.
    growth : {"joint", "separate"} or None, default=None
        Whether the members grow on a shared residual or each on its own. In the paper's ensemble,
        None means "joint".
    combine : {"joint", "average", "vote", "ncl"} or None, default=None
        One fit of all output weights (the paper's equation 17), the average or the majority vote of
        separately fitted members, or negative correlation learning. In the paper's ensemble, None
        means "joint".
    correlation : float or None, default=None
        Only with combine="ncl": its strength, from 0 (the average) to 1 (the joint fit). None
        means 0.5.
    {Settings}
    {BaseSCNClassifier}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels, without those whose weights are all 0.
    model_ : judder.ensemble.mixture.Mixture or judder.scn.model.Ensemble
        The trained default model or paper's ensemble.
    n_nodes_ : int
        Total number of hidden nodes.
    errors_ : list of ndarray
        For each residual that networks grew on, the training RMSE after each node.
    stop_reason_ : list of {"tolerance", "max_nodes", "stalled"}
        For each such residual, why growth stopped.

    Examples
    --------
    >>> import numpy as np
    >>> from judder import SCNEnsembleClassifier
    >>> from judder.datasets import simulate
    >>> def simulate_windows(fault, seed):
    ...     return simulate(fault, seed=seed).samples[0, : 10 * 1024].reshape(10, 1024)
    >>> X = np.vstack([simulate_windows("healthy", 0), simulate_windows("outer", 0)])
    >>> y = np.repeat(["healthy", "outer"], 10)
    >>> model = SCNEnsembleClassifier(random_state=0).fit(X, y)
    >>> model.predict(simulate_windows("outer", 1)[:2]).tolist()
    ['outer', 'outer']
    """

    members: Sequence[str] | None = None
    growth: Literal["joint", "separate"] | None = None
    combine: Literal["joint", "average", "vote", "ncl"] | None = None
    correlation: float | None = None

    _paper_settings = PAPER_SETTINGS | _PAPER_ENSEMBLE | {"penalty": "lasso"}
    _input_ndims = (2, 3)
    _input_axes = "(windows, time) or (windows, channels, time)"

    @run_on_device
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Train the ensemble.

        Parameters
        ----------
        X : array-like of shape (n_windows, time) or (n_windows, channels, time)
            Windows of at least 2 samples, all at one sample rate and in one unit. Keep them in time
            order or pass `groups`: the default model validates on contiguous blocks of each class.
        y : array-like of shape (n_windows,)
            Class labels, such as integers or strings.
        groups : array-like of shape (n_windows,), optional
            Windows with the same value, such as those of one recording, share a validation fold.
            By default each window is its own group. The paper's ensemble does not use it.
        sample_weight : array-like of shape (n_windows,), optional
            Non-negative weights, 1 by default. Windows of weight 0 are ignored.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        ValueError
            If a parameter is invalid, an array has the wrong shape, or X contains NaN, infinity or
            values too large for float32.
        """
        rows, labels, weights = self._validate_labelled_data(X, y, sample_weight)
        group_ids = np.arange(len(rows)) if groups is None else np.asarray(groups)
        if group_ids.shape != labels.shape:
            raise ValueError(f"groups must have y's shape, {labels.shape}, not {group_ids.shape}.")
        weights, windows, labels, group_ids = drop_unweighted_rows(
            weights, _add_channel_axis(rows), labels, group_ids
        )
        present_labels, labels = np.unique(labels, return_inverse=True)
        self.classes_ = classes = self.classes_[present_labels]
        if windows.shape[2] < 2:
            raise ValueError(f"X, {rows.shape}, has 1 feature(s). Put time on the last axis.")
        self.model_: Mixture | Ensemble
        if self.members is None and self.growth is None and self.combine is None:
            self.model_, builders = fit_mixture(windows, classes, labels, weights, group_ids, self)
        else:
            members = MEMBER_NAMES if self.members is None else tuple(map(str, self.members))
            networks, builders = grow_ensemble(
                compute_member_inputs(get_backend(self.device).xp.asarray(windows), members),
                np.eye(len(classes))[labels],
                weights,
                self,
                share_residual=self.growth != "separate",
                combine=self.combine or "joint",
                correlation=0.5 if self.correlation is None else self.correlation,
            )
            shape = windows.shape[1], windows.shape[2]
            self.model_ = Ensemble(classes, shape, members, networks, self.combine == "vote")
        self.n_nodes_ = sum(builder.solver.node_count for builder in builders)
        self.errors_ = [builder.errors for builder in builders]
        self.stop_reason_ = [builder.stop_reason for builder in builders]
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Predict the most probable class of each window.

        Parameters
        ----------
        X : array-like of shape (n_windows, time) or (n_windows, channels, time)
            Windows with the shape, sample rate and unit of those in `fit`.

        Returns
        -------
        ndarray of shape (n_windows,)
            Labels from `classes_`.

        Raises
        ------
        ValueError
            If the estimator is not fitted, or X has the wrong shape or is not finite.
        """
        class_indices = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[class_indices])

    @run_on_device
    def predict_proba(self, X: ArrayLike) -> Float64Array:
        """Estimate class probabilities. Only those of the default model are calibrated.

        Parameters
        ----------
        X : array-like of shape (n_windows, time) or (n_windows, channels, time)
            Windows with the shape, sample rate and unit of those in `fit`.

        Returns
        -------
        ndarray of shape (n_windows, n_classes)
            Float64 rows that sum to 1, with columns in the order of `classes_`.

        Raises
        ------
        ValueError
            If the estimator is not fitted, or X has the wrong shape or is not finite.
        """
        windows = _add_channel_axis(self._validate_test_data(X))
        return self.model_.probabilities(windows, self.device)

    def check_settings(self) -> None:
        """Raise ValueError if a parameter is invalid. `fit` calls this."""
        super().check_settings()
        names = set(map(str, self.members)) if isinstance(self.members, Collection) else set()
        is_valid = self.members is None or (names and names <= set(MEMBER_NAMES))
        self._check_parameter("members", is_valid, f"None or a list of some of {MEMBER_NAMES}")
        self._check_choice("growth", None, "joint", "separate")
        self._check_choice("combine", None, "joint", "average", "vote", "ncl")
        if self.correlation is not None:
            check_type("correlation", self.correlation, Real)
            is_valid = self.combine == "ncl" and 0 <= self.correlation <= 1
            self._check_parameter("correlation", is_valid, "None, or in [0, 1] with combine='ncl'")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.classifier_tags.poor_score = True  # scikit-learn's checks use tables, not signals
        return tags


def _add_channel_axis(windows: NDArray[Any]) -> Float32Array:
    return windows if windows.ndim == 3 else windows[:, None]
