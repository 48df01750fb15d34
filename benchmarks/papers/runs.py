"""The results of the fits, cached as one JSON line each. Every table is printed from them."""

import json
import logging
import re
import time
from collections import defaultdict

import numpy as np
from sklearn.manifold import TSNE

from benchmarks.papers import tasks
from benchmarks.papers.methods import METHODS
from benchmarks.papers.random_networks import predict_by_node_count

NODE_COUNTS = {"CWRU": (5, 10, 20, 40, 60, 100, 200, 400), "JNU": range(100, 1401, 100)}
NODE_COUNTS["SEU"] = range(20, 241, 20)
NODE_CURVE_METHODS = (
    "NNRW",
    "NNRW2D",
    *(f"SCN{kind} .paper()" for kind in (" on time", "", "2D", "-H")),
)
CONFUSION_TESTS = {
    "ABC 60": "test",
    "C 6000": "A",
    "E 1800": "D",
}  # the test whose confusion is kept
PLOTTED_FITS = [
    ("SViT .paper()", "ABC 60"),
    ("SViT .paper(), cross-entropy", "ABC 60"),
    ("SViT .paper()", "C 6000"),
    ("SViT default", "C 6000"),
]


class ResultStore:
    """Stored results. Missing fits run, up to `trials` seeds, if `only` matches "method: task"."""

    def __init__(self, path, trials=0, only=""):
        self.path, self.trials, self.only = path, trials, only
        self.fits = defaultdict(dict)
        for line in path.read_text("utf-8").splitlines() if path.exists() else ():
            fit = json.loads(line)
            self.fits[fit["method"], fit["task"]][fit["seed"]] = fit

    def get_fits(self, method, task):
        """Return one result per seed, after running those that are missing."""
        fits, name = self.fits[method, task], f"{method}: {task}"
        for seed in range(self.trials):
            if (
                seed not in fits
                and re.search(self.only, name)
                and tasks.get_directory(task).is_dir()
            ):
                logging.getLogger(__name__).info("Fitting %s, seed %d", name, seed)
                fits[seed] = fit_and_score(method, task, seed)
                with self.path.open("a", encoding="utf-8") as file:
                    file.write(json.dumps(fits[seed], separators=(",", ":")) + "\n")
        return list(fits.values())


def fit_and_score(method, task, seed):
    """Return the line of the results file for one fit."""
    (X, y), tests = tasks.make_split(task, seed)
    compute_features, make_model = METHODS[method]
    start = time.process_time()
    model = make_model(seed).fit(compute_features(X), y)
    seconds = round(time.process_time() - start, 2)
    fit = {"method": method, "task": task, "seed": seed, "seconds": seconds}

    predictions = {
        name: model.predict(compute_features(windows)) for name, (windows, _) in tests.items()
    }
    scores = {name: np.mean(predictions[name] == y_true) for name, (_, y_true) in tests.items()}
    if "training" in tests:
        windows, y_true = tests["test"]
        scores["one-vs-rest"] = compute_one_vs_rest_accuracy(
            compute_confusion_matrix(y_true, predictions["test"])
        )
        if method in NODE_CURVE_METHODS and task in NODE_COUNTS:
            counts = [count for count in NODE_COUNTS[task] if count <= len(model.model_.bias)]
            curve = (
                predict_by_node_count(
                    model.model_, (compute_features(X), y), compute_features(windows), counts
                )
                if counts
                else {}
            )
            scores |= {str(count): np.mean(labels == y_true) for count, labels in curve.items()}
    if name := CONFUSION_TESTS.get(task):
        fit["confusion"] = compute_confusion_matrix(tests[name][1], predictions[name]).tolist()
    if (method, task) in PLOTTED_FITS and seed == 0:
        test_names = ["test"] if name == "test" else ["C", "A"]
        windows = np.vstack([tests[test_name][0] for test_name in test_names])
        points = TSNE(random_state=0).fit_transform(model.transform(windows))
        fit["t-SNE"] = np.rint(99 * points.T / abs(points).max()).astype(int).tolist()
    return fit | {"scores": {name: round(100 * score, 2) for name, score in scores.items()}}


def compute_confusion_matrix(y_true, predictions):
    """Count by true and predicted class, over all draws if `predictions` is (draws, n)."""
    counts = np.zeros((y_true.max() + 1,) * 2, int)
    np.add.at(counts, (y_true, predictions), 1)
    return counts


def compute_one_vs_rest_accuracy(counts):
    """Return the class mean of (sensitivity + specificity) / 2: the SCN paper's "accuracy"."""
    true_positives, class_sizes = counts.diagonal(), counts.sum(axis=1)
    false_positive_rate = (counts.sum(axis=0) - true_positives) / (counts.sum() - class_sizes)
    return np.mean(true_positives / class_sizes + 1 - false_positive_rate) / 2
