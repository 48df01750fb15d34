"""Markdown tables of mean scores, with the papers' figures in brackets."""

import tomllib
from itertools import permutations
from pathlib import Path

import numpy as np

from benchmarks.papers import tasks

NOT_RUN = "–"
CLASS_METRICS = "precision", "recall", "f1"
APPROXIMATE_METHODS = "RNNE-RVFL", "RNNE-SCN", "PSDAN", "FSM3", "DeIN", "HCAE"


def get_transfer_tests(window_count):
    """Return (task, test) for each ordered pair of conditions. 1,800 windows means Paderborn."""
    pairs = permutations("DEF" if window_count == 1800 else "ABC", 2)
    return {f"{source}→{target}": (f"{source} {window_count}", target) for source, target in pairs}


def load_published_scores():
    """Return the papers' scores by (method, task, test)."""
    groups = tomllib.loads(Path(__file__).with_name("published.toml").read_text("utf-8"))
    scores = {}
    for name, rows in groups.items():
        if name.isdigit():
            keys = get_transfer_tests(int(name)).values()
        elif name in CLASS_METRICS:
            keys = [("C 6000", (name, label)) for label in range(10)]
        elif " " in name:
            keys = [(name, "test")]
        else:  # a data set of the SCN paper
            keys = [(name, "one-vs-rest"), (name, "test")]
        for method, row in rows.items():
            scores |= {(method, *key): score for key, score in zip(keys, row, strict=False)}
    return scores


def print_comparison(store, title, methods, columns):
    """Print one row per method. `columns` maps each heading to the (task, test) keys to average."""
    task_names = list(dict.fromkeys(task for keys in columns.values() for task, _ in keys))
    published_scores, rows, has_fits = load_published_scores(), [], False
    for method in methods:
        fits = {task: store.get_fits(method, task) for task in task_names}
        has_fits |= any(fits.values())
        cells = []
        for keys in columns.values():
            scores = [
                compute_mean([fit["scores"].get(test) for fit in fits[task]]) for task, test in keys
            ]
            published = compute_mean([published_scores.get((method, *key)) for key in keys])
            cells.append(format_score(compute_mean(scores), published))
        trial_counts = [len(task_fits) for task_fits in fits.values() if task_fits] or [0]
        trial_range = "–".join(map(str, sorted({min(trial_counts), max(trial_counts)})))
        seconds = compute_mean([fit["seconds"] for task_fits in fits.values() for fit in task_fits])
        rows.append([method, *cells, trial_range, format_score(seconds)])
    if has_fits:
        print_table(title, ["Method", *columns, "Trials", "Fit, s"], rows)
    else:
        directory = tasks.get_directory(task_names[0])
        reason = "" if directory.is_dir() else f", as JUDDER_DATA has no directory {directory.name}"
        print(f"\n{title}: not run{reason}.")


def print_table(title, header, rows):
    print(f"\n{title}\n")
    for name, *cells in header, ["---"] * len(header), *rows:
        name = name.replace(".paper()", "`.paper()`") + (
            " ≈" if name in APPROXIMATE_METHODS else ""
        )
        print(f"| {' | '.join(map(str, [name, *cells]))} |")


def compute_mean(values):
    """Return None if `values` is empty or contains None."""
    return float(np.mean(values)) if values and None not in values else None


def format_score(measured, published=None):
    text = NOT_RUN if measured is None or np.isnan(measured) else f"{measured:.1f}"
    return text if published is None else f"{text} [{published:.1f}]"
