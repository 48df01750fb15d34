"""The papers' experiments. Each gets its fits from a ResultStore, and prints its tables."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from benchmarks.papers.methods import ALPHA_SWEEP_NODE_COUNT, ALPHAS
from benchmarks.papers.runs import CONFUSION_TESTS, NODE_COUNTS, PLOTTED_FITS
from benchmarks.papers.tables import (
    CLASS_METRICS,
    format_score,
    get_transfer_tests,
    load_published_scores,
    print_comparison,
    print_table,
)
from benchmarks.papers.tasks import SNRS
from judder.evaluation.metrics import ClassificationMetrics

SCN_DATASETS = "JNU", "SEU", "UoC"
TRAINING_SIZES = 60, 90, 120, 200, 300, 600, 900, 1500, 6000, 18000
SVIT_BASELINES = ["WDCNN", "Siamese CNN", "PSDAN", "FSM3", "DeIN", "HCAE"]


def list_judder_methods(*names, variants=("",)):
    """Return method names with the published settings, and then with the defaults."""
    kinds = ".paper()", "default"
    return [f"{name} {kind}{variant}" for kind in kinds for name in names for variant in variants]


SINGLE_NETWORKS = ["NNRW", "NNRW2D", *list_judder_methods("SCN", "SCN2D", "SCN-H")]
COMBINATION_RULES = [f"Ensemble .paper(){rule}" for rule in (", average", ", vote", ", ncl", "")]
ENSEMBLES = ["DNNE", "SCNE", "RNNE-RVFL", "RNNE-SCN", *COMBINATION_RULES, "Ensemble default"]
DEEP_COMPARISON = ["MLP", "CNN", "DAE", "AlexNet", "ResNet18", "LSTM"]
DEEP_COMPARISON += ["SCN-H .paper()", "Ensemble .paper(), ncl", "Ensemble default"]
SVIT_COMPARISON = [*SVIT_BASELINES, *list_judder_methods("SViT"), "Ensemble default"]
ABLATIONS = list_judder_methods("SViT", variants=("", ", no mask", ", not Siamese", ", neither"))


def compare_node_counts(store):
    for name, counts in NODE_COUNTS.items():
        kinds = ("SCN on time", "SCN", "SCN2D") if name == "CWRU" else ("SCN", "SCN2D", "SCN-H")
        baselines = [] if name == "CWRU" else ["NNRW", "NNRW2D"]
        methods = baselines + [f"{kind} .paper()" for kind in kinds]
        columns = {count: [(name, str(count))] for count in counts}
        print_comparison(store, f"Top-1 by nodes on {name}", methods, columns)


def compare_scn_methods(title, methods, names, store):
    tests = {"One-vs-rest": "one-vs-rest", "Top-1": "test", "Training top-1": "training"}
    for name in names:
        columns = {heading: [(name, test)] for heading, test in tests.items()}
        print_comparison(store, f"{title} on {name}", methods, columns)


def compare_training_sizes(title, methods, store):
    print_comparison(
        store, title, methods, {size: [(f"ABC {size}", "test")] for size in TRAINING_SIZES}
    )


def compare_depths(store):
    methods = list_judder_methods("SViT", variants=(", depth 1", "", ", depth 3", ", depth 4"))
    print_comparison(
        store, "Encoder layers", methods, {f"C→{load}": [("C 6000", load)] for load in "AB"}
    )


def compare_noise_levels(store):
    for size in 60, 600, 6000:
        columns = {f"{snr} dB": [(f"ABC {size}", f"{snr} dB")] for snr in SNRS}
        print_comparison(store, f"White noise, {size} windows", SVIT_COMPARISON, columns)


def compare_transfers(title, methods, window_count, store):
    keys = get_transfer_tests(window_count)
    columns = {name: [key] for name, key in keys.items()} | {"Mean": [*keys.values()]}
    print_comparison(store, title, methods, columns)


def print_class_metrics(store):
    published_scores = load_published_scores()
    for task in "C 6000", "E 1800":
        title = f"{task[0]}→{CONFUSION_TESTS[task]}"
        metrics_by_method = {
            method: ClassificationMetrics((), np.array([fit["confusion"] for fit in fits]))
            for method in SVIT_COMPARISON
            if (fits := store.get_fits(method, task))
        }
        if not metrics_by_method:
            print(f"\nScores by class, {title}: not run.")
            continue
        for metric in CLASS_METRICS:
            rows = []
            for method, metrics in metrics_by_method.items():
                cells = [
                    format_score(100 * score, published_scores.get((method, task, (metric, label))))
                    for label, score in enumerate(getattr(metrics, metric))
                ]
                rows.append([method, *cells])
            header = ["Method", *range(1, len(rows[0]))]
            print_table(f"{metric.title()} by class, {title}", header, rows)


def plot_embeddings(store):
    """Save the t-SNE plot and the confusion matrix of each of PLOTTED_FITS."""
    fits = [fit for key in PLOTTED_FITS for fit in store.get_fits(*key) if "t-SNE" in fit]
    if not fits:
        print("\nt-SNE and confusion matrices: not run.")
        return
    figure, ticks = Figure((8, 4 * len(fits)), layout="constrained"), range(1, 11)
    for fit, (left, right) in zip(fits, figure.subplots(len(fits), 2, squeeze=False), strict=True):
        is_transfer = fit["task"] == "C 6000"
        name = "C (dots) to A (crosses)" if is_transfer else "60 windows"
        left.set(title=f"{fit['method']}: {name}", xticks=[], yticks=[])
        # Each load has 250 points: 25 consecutive windows of each class.
        points_by_load = np.reshape(fit["t-SNE"], (2, -1, 250)).swapaxes(0, 1)
        for (x, y), marker in zip(points_by_load, "ox" if is_transfer else "ooo", strict=True):
            left.scatter(x, y, 12, np.arange(250) // 25, marker=marker, cmap="tab10", lw=0.7)
        percent = 100 * np.divide(fit["confusion"], np.sum(fit["confusion"], 1, keepdims=True))
        right.imshow(percent, "Blues", vmax=200, extent=(0.5, 10.5, 10.5, 0.5))
        right.set(xlabel="predicted", ylabel="true", xticks=ticks, yticks=ticks)
        for row, column in np.argwhere(percent >= 0.5):
            right.text(column + 1, row + 1, round(percent[row, column]), ha="center", va="center")
    path = store.path.with_suffix(".png")
    figure.savefig(path, dpi=80)
    print(f"\nt-SNE and confusion matrices: {path}")


ALPHA_SWEEP = [f"SCN-H .paper(), α = {alpha}" for alpha in ALPHAS]
EXPERIMENTS = {
    "nodes": compare_node_counts,
    "alpha": partial(
        compare_scn_methods, f"α at {ALPHA_SWEEP_NODE_COUNT} nodes", ALPHA_SWEEP, SCN_DATASETS
    ),
    "table2": partial(compare_scn_methods, "Table 2", SINGLE_NETWORKS, SCN_DATASETS),
    "table3": partial(compare_scn_methods, "Table 3", ENSEMBLES, SCN_DATASETS),
    "table4": partial(compare_scn_methods, "Table 4", DEEP_COMPARISON, ("CWRU", *SCN_DATASETS)),
    "loss": partial(
        compare_training_sizes,
        "Loss",
        list_judder_methods("SViT", variants=("", ", cross-entropy")),
    ),
    "depth": compare_depths,
    "table7": partial(compare_transfers, "Table 7", ABLATIONS, 600),
    "size": partial(compare_training_sizes, "Windows", SVIT_COMPARISON),
    "noise": compare_noise_levels,
    "table8": partial(compare_transfers, "Table 8", SVIT_COMPARISON, 6000),
    "classes": print_class_metrics,
    "pictures": plot_embeddings,
    "table15": partial(compare_transfers, "Table 15", SVIT_COMPARISON, 1800),
}
