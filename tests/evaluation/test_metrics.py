import json

import numpy as np
import pytest
from sklearn import metrics

from judder.evaluation.metrics import ClassificationMetrics, format_percent


def test_metrics_match_scikit_learn(rng):
    true = rng.choice(3, (4, 50), p=[0.6, 0.3, 0.1])
    predicted = np.where(rng.random(true.shape) < 0.6, true, rng.integers(3, size=true.shape))
    folds = list(zip(true, predicted, strict=True))
    scores = ClassificationMetrics(
        tuple("abc"), np.array([metrics.confusion_matrix(*fold) for fold in folds])
    )
    pooled = true.ravel(), predicted.ravel()
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(*pooled))
    assert scores.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(*pooled))
    np.testing.assert_allclose(
        [scores.precision, scores.recall, scores.f1, scores.support],
        metrics.precision_recall_fscore_support(*pooled),
    )
    fold_accuracies = [metrics.accuracy_score(*fold) for fold in folds]
    assert scores.spread == pytest.approx(np.std(fold_accuracies, ddof=1))


def test_untested_class_has_null_scores_in_strict_json():
    scores = ClassificationMetrics(("a", "b"), np.array([[[3, 0], [0, 0]]]))
    parsed = json.loads(json.dumps(scores.to_dict(), allow_nan=False))
    assert parsed["balanced_accuracy"] == 1
    assert parsed["per_class"]["b"] == {"precision": None, "recall": None, "f1": None, "support": 0}


def test_format_percent_never_rounds_up_to_100():
    expected = ["100.0%", "99.9%", "50.0%", "–"]
    assert [format_percent(fraction) for fraction in (1, 0.99999, 0.5, np.nan)] == expected
