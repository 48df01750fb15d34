"""Classification metrics, computed from one confusion matrix per fold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judder._arrays import Float64Array


@dataclass(frozen=True, eq=False)
class ClassificationMetrics:
    """Classification metrics of a cross-validation, each in [0, 1] and pooled over the folds.

    A ratio with a zero denominator, such as the recall of a class that was never tested, is NaN.

    Attributes
    ----------
    classes : tuple of str
        The class labels, in the order of every per-class axis. The last is "(no answer)" if some
        window or recording got no prediction.
    counts : ndarray of int64, shape (n_folds, n_classes, n_classes)
        The confusion matrix of each fold, indexed by [fold, true class, predicted class].
    """

    classes: tuple[str, ...]
    counts: NDArray[np.int64]

    @property
    def confusion(self) -> NDArray[np.int64]:
        """The counts by [true class, predicted class], shape (n_classes, n_classes)."""
        return np.asarray(self.counts.sum(axis=0))

    @property
    def support(self) -> NDArray[np.int64]:
        """The number of test samples of each true class, shape (n_classes,)."""
        return np.asarray(self.confusion.sum(axis=1))

    @property
    def accuracy(self) -> float:
        """The fraction of the test samples that were classified correctly."""
        return float(self.confusion.trace() / self.support.sum())

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that were tested."""
        return float(np.nanmean(self.recall))

    @property
    def precision(self) -> Float64Array:
        """The correct fraction of the predictions of each class, shape (n_classes,)."""
        return _divide_or_nan(self.confusion.diagonal(), self.confusion.sum(axis=0))

    @property
    def recall(self) -> Float64Array:
        """The correctly classified fraction of each true class, shape (n_classes,)."""
        return _divide_or_nan(self.confusion.diagonal(), self.support)

    @property
    def f1(self) -> Float64Array:
        """The harmonic mean of precision and recall, shape (n_classes,)."""
        return _divide_or_nan(
            2 * self.confusion.diagonal(), self.support + self.confusion.sum(axis=0)
        )

    @property
    def fold_accuracy(self) -> Float64Array:
        """The accuracy of each fold, shape (n_folds,)."""
        return _divide_or_nan(self.counts.trace(axis1=1, axis2=2), self.counts.sum(axis=(1, 2)))

    @property
    def spread(self) -> float:
        """The sample standard deviation of `fold_accuracy`; NaN for a single fold."""
        return float(self.fold_accuracy.std(ddof=1)) if len(self.counts) > 1 else np.nan

    def to_dict(self) -> dict[str, Any]:
        """Convert the metrics to JSON-serializable values.

        Returns
        -------
        dict
            `accuracy`, `balanced_accuracy`, `fold_accuracy`, `spread`, `classes`, `confusion`, and
            `per_class`, which maps each label to its `precision`, `recall`, `f1` and `support`.
            NaN becomes None.
        """
        columns = zip(self.classes, self.precision, self.recall, self.f1, self.support, strict=True)
        return {
            "accuracy": self.accuracy,
            "balanced_accuracy": self.balanced_accuracy,
            "fold_accuracy": self.fold_accuracy.tolist(),
            "spread": _nan_to_none(self.spread),
            "per_class": {
                label: {
                    "precision": _nan_to_none(precision),
                    "recall": _nan_to_none(recall),
                    "f1": _nan_to_none(f1),
                    "support": int(support),
                }
                for label, precision, recall, f1, support in columns
            },
            "classes": list(self.classes),
            "confusion": self.confusion.tolist(),
        }


def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage with one decimal, never rounded up to 100%."""
    return (
        "–" if np.isnan(fraction) else f"{fraction if fraction == 1 else min(fraction, 0.999):.1%}"
    )


def _divide_or_nan(numerator: NDArray[Any], denominator: NDArray[Any]) -> Float64Array:
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan))


def _nan_to_none(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
