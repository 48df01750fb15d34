"""The Siamese Vision Transformer on its paper's CWRU tasks.

    JUDDER_DATA=... python -m benchmarks.svit_cwru results.jsonl --models default paper baseline

Each fit adds a line to the results file, and a later run skips the fits that it finds there.
A, B and C are the paper's loads. O is 0 hp, which the paper excludes: it is used only for testing.
"""

import argparse
import copy
import json
import time
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks import recordings
from judder import SViTClassifier
from tests.reference.svit import Classifier

LOADS = {"A": 1, "B": 2, "C": 3, "O": 0}
MODELS = {
    "default": lambda seed: SViTClassifier(random_state=seed),
    "paper": lambda seed: SViTClassifier.paper(random_state=seed),
    "baseline": lambda seed: Classifier(seed=seed),
}
# (training loads, total window count)
TRAINING_SETS = [*product("ABC", (6000, 600)), ("ABC", 60)]
SUPPORT_DRAW_COUNT = 10


@cache
def load_halves(load):
    """Return the training and the test windows, (class, window, time), of one load.

    Training has 600 windows at a hop of 80 from the first half of each recording. Testing has 25
    disjoint windows from the second half.
    """
    signals = [recordings.load_cwru(label, LOADS[load]).samples[0] for label in recordings.CWRU]
    signal_halves = [np.array_split(signal.astype(np.float32), 2) for signal in signals]
    return tuple(
        np.stack([sliding_window_view(pair[half], 2048)[::hop][:count] for pair in signal_halves])
        for half, hop, count in [(0, 80, 600), (1, 2048, 25)]
    )


def label_windows(windows):
    """Return (X, y) from an array of shape (class, window, time)."""
    return windows.reshape(-1, 2048), np.arange(len(windows)).repeat(windows.shape[1])


def draw_training_set(loads, count, rng):
    """Draw `count` training windows, the same number from each class, in time order."""
    pool = np.concatenate([load_halves(load)[0] for load in loads], axis=1)
    rows = [np.sort(rng.choice(pool.shape[1], count // len(pool), replace=False)) for _ in pool]
    return label_windows(np.stack([windows[row] for windows, row in zip(pool, rows, strict=True)]))


def compute_accuracy(model, load):
    X, y = label_windows(load_halves(load)[1])
    return 100 * np.mean(model.predict(X) == y)


def score_one_shot(model, X, y, load, rng):
    """Return the mean accuracy over draws of one support window per class from (X, y)."""
    model, scores = copy.copy(model), []
    for _ in range(SUPPORT_DRAW_COUNT):
        rows = [rng.choice(np.flatnonzero(y == label)) for label in np.unique(y)]
        if isinstance(model, Classifier):
            model.supports = model.transform(X[rows])
        else:
            model.add_supports(X[rows], y[rows], replace=True)
        scores.append(compute_accuracy(model, load))
    return np.mean(scores)


def fit_and_score(name, source, count, seed):
    rng = np.random.default_rng(seed)
    X, y = draw_training_set(source, count, rng)
    start = time.process_time()
    model = MODELS[name](seed).fit(X, y)
    seconds, scores = time.process_time() - start, []
    for load in [load for load in LOADS if load != source]:
        by_supports = {
            "source, one-shot": score_one_shot(model, X, y, load, rng),
            "target, one-shot": score_one_shot(
                model, *label_windows(load_halves(load)[0]), load, rng
            ),
        }
        if name == "default":
            by_supports["source, all"] = compute_accuracy(model, load)
        for supports, score in by_supports.items():
            scores.append({"target": load, "supports": supports, "accuracy": score})
    return {"fit": [name, source, count, seed], "seconds": seconds, "scores": scores}


def print_summary(results):
    keys = ["model", "source", "windows", "seed"]
    table = pd.DataFrame(
        dict(zip(keys, result["fit"], strict=True)) | score | {"seconds": result["seconds"]}
        for result in results
        for score in result["scores"]
    )
    table["task"] = table.source + "→" + table.target
    for (_, windows), rows in table.groupby([table.target == "O", "windows"]):
        summary = rows.pivot_table("accuracy", ["model", "supports"], "task")
        by_method = rows.groupby(["model", "supports"])
        summary = summary.assign(
            mean=summary.mean(axis=1),
            seeds=by_method.seed.nunique(),
            cpu_s=by_method.seconds.mean(),
        )
        print(f"\n{windows} windows\n{summary.round(2).to_string()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results", type=Path)
    parser.add_argument("--models", nargs="*", choices=MODELS, default=["default"])
    parser.add_argument("--windows", nargs="+", type=int, default=[6000, 600, 60])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    options.results.touch()
    results = [json.loads(line) for line in options.results.read_text().splitlines()]
    for seed, name, (source, count) in product(range(options.seeds), options.models, TRAINING_SETS):
        fit = [name, source, count, seed]
        if count in options.windows and fit not in [result["fit"] for result in results]:
            results.append(fit_and_score(*fit))
            with options.results.open("a") as file:
                print(json.dumps(results[-1]), file=file)
    print_summary(results)


if __name__ == "__main__":
    main()
