"""The parameters that every SCN estimator shares, and their validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from judder._validation import check_integer, check_type

PAPER_SETTINGS: dict[str, Any] = {
    "search": "sequential",
    "candidates": "uniform",
    "inequality": "each",
    "penalty": None,
    "alpha": 0.05,
    "tol": 1e-5,
    "fit_intercept": False,
}

_DEFAULT_SCALES = {"uniform": (0.5, 1.0, 5.0, 30.0, 50.0, 100.0), "pairs": (6.0, 12.0, 24.0, 96.0)}
_DEFAULT_MAX_NODES = {"uniform": 5000, "pairs": 1000}
_RNG_TYPES = np.random.Generator, np.random.RandomState, np.random.SeedSequence, type(None)


@dataclass(kw_only=True, repr=False, eq=False)
class Settings:
    """The parameters of network growth. The estimators' docstrings include this list.

    Parameters
    ----------
    max_nodes : int or None, default=None
        Maximum number of hidden nodes per network, L_max. None means 1,000 with pair candidates
        and 5,000 with uniform ones, limited in total to the number of training rows, or to half
        of it without a ridge penalty.
    search : {"pooled", "sequential"}, default="pooled"
        "pooled" admits up to 64 nodes from each draw of candidates, by their exact reduction of
        the error. "sequential" draws new candidates for each node, as the paper does.
    candidates : {"pairs", "uniform"}, default="pairs"
        "pairs" directs each node's weights from one training row to another, so that its
        pre-activation rises by up to λ between them. "uniform" draws weights from [-λ, λ].
    inequality : {"sum", "each"}, default="sum"
        Whether the supervisory inequality ξ ≥ 0, which requires a node to reduce the squared
        error by a minimum fraction, applies to the sum over the outputs or to each output.
    penalty : {"ridge", "lasso"} or None, default="ridge"
        Adds alpha·‖β‖² or alpha·‖β‖₁ to the sum of squared errors; β are the output weights.
    alpha : float or None, default=None
        Strength of the penalty, 0 or more. None selects it by generalised cross-validation for
        "ridge", and means 0.05 for "lasso".
    tol : float, default=0.0
        Growth stops when the training RMSE, ‖T - Hβ‖ / √n_samples over all outputs, is at most
        `tol`. In the unit of the targets.
    scales : sequence of float or None, default=None
        The values of the weight scale λ, tried in ascending order. None means (6, 12, 24, 96)
        with pair candidates and (0.5, 1, 5, 30, 50, 100) with uniform ones.
    contractions : sequence of float, default=(0.9, 0.99, 0.999, 0.9999, 0.99999)
        The values of r in (0, 1), tried in ascending order. A node must remove about the fraction
        1 - r of the squared error.
    n_candidates : int or None, default=None
        Candidates per draw, T_max. None means 100 in a sequential search, and in a pooled one 8
        per admitted node, up to 384.
    fit_intercept : bool, default=True
        Whether to fit the targets minus their mean.
    device : {"cpu", "cuda"}, default="cpu"
        Where to train and predict. With "cuda", X may also be a CuPy array or a CUDA tensor.
        Predictions are always NumPy arrays.
    random_state : int, numpy.random.Generator, RandomState or None, default=None
        Seed of the random draws. An integer gives the same model for any number of threads.
    """

    max_nodes: int | None = None
    search: Literal["pooled", "sequential"] = "pooled"
    candidates: Literal["pairs", "uniform"] = "pairs"
    inequality: Literal["sum", "each"] = "sum"
    penalty: Literal["ridge", "lasso"] | None = "ridge"
    alpha: float | None = None
    tol: float = 0.0
    scales: Sequence[float] | None = None
    contractions: Sequence[float] = (0.9, 0.99, 0.999, 0.9999, 0.99999)
    n_candidates: int | None = None
    fit_intercept: bool = True
    device: Literal["cpu", "cuda"] = "cpu"
    random_state: Any = None

    def check_settings(self) -> None:
        """Raise ValueError if a parameter is invalid. `fit` calls this."""
        self._check_choice("search", "pooled", "sequential")
        self._check_choice("candidates", "pairs", "uniform")
        self._check_choice("inequality", "sum", "each")
        self._check_choice("penalty", None, "ridge", "lasso")
        self._check_choice("fit_intercept", True, False)
        self._check_choice("device", "cpu", "cuda")
        for name in ("max_nodes", "n_candidates"):
            if (count := getattr(self, name)) is not None:
                check_integer(name, count)
        for name in ("tol",) if self.alpha is None else ("alpha", "tol"):
            check_type(name, value := getattr(self, name), Real)
            self._check_parameter(name, 0 <= value < np.inf, "a finite number, 0 or more")
        if self.scales is not None:
            self._check_schedule("scales", 1e15)
        self._check_schedule("contractions", 1)
        seed = self.random_state
        is_valid = int(seed) >= 0 if isinstance(seed, Integral) else isinstance(seed, _RNG_TYPES)
        self._check_parameter(
            "random_state", is_valid, "an integer >= 0, a NumPy generator or None"
        )

    def _check_parameter(self, name: str, is_valid: Any, expected: str) -> None:
        if not is_valid:
            raise ValueError(f"{name} must be {expected}, not {getattr(self, name)!r}.")

    def _check_choice(self, name: str, *choices: Any) -> None:
        self._check_parameter(name, getattr(self, name) in choices, f"one of {choices}")

    def _check_schedule(self, name: str, limit: float) -> None:
        values = np.asarray(getattr(self, name))
        is_numeric_list = values.ndim == 1 and values.size > 0 and values.dtype.kind in "fiu"
        is_valid = is_numeric_list and np.all((values > 0) & (values < limit))
        self._check_parameter(name, is_valid, f"a list of numbers between 0 and {limit:g}")

    def get_scale_schedule(self, feature_count: int) -> Sequence[float]:
        """Return the values of λ to try on rows of `feature_count` features, in ascending order."""
        if self.scales is not None:
            return sorted(self.scales)
        scales = _DEFAULT_SCALES[self.candidates]
        if self.search == "pooled" and self.penalty:
            # At a smaller λ nodes are nearly linear. They pass the inequality just by reducing the
            # other nodes' penalty, so the search would never advance to the next λ.
            return [scale for scale in scales if scale * feature_count**0.5 >= 3]
        return scales

    def get_max_nodes(self, row_count: int, member_count: int) -> int:
        """Return the node limit of each of `member_count` networks on `row_count` training rows."""
        if self.max_nodes is not None:
            return int(self.max_nodes)
        # Without a ridge penalty, a network overfits as its node count approaches the row count.
        total_limit = row_count if self.penalty == "ridge" and self.alpha != 0 else row_count // 2
        return max(1, min(_DEFAULT_MAX_NODES[self.candidates], total_limit // member_count))

    def make_generator(self) -> np.random.Generator:
        """Return the random generator that `random_state` specifies."""
        if isinstance(self.random_state, np.random.RandomState):
            return np.random.default_rng(self.random_state.randint(2**31))
        return np.random.default_rng(self.random_state)
