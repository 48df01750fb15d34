"""`judder.evaluate`: cross-validation of a model on recordings."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from judder._validation import check_integer
from judder.backend import parallel
from judder.diagnosis.chance import is_score_at_chance
from judder.diagnosis.diagnoser import Diagnoser
from judder.evaluation import cross_validation, metadata
from judder.evaluation.confounds import find_label_confounds
from judder.evaluation.cross_validation import NO_ANSWER, FoldResult, FoldTask
from judder.evaluation.groups import SplitSelection, select_split
from judder.evaluation.metrics import ClassificationMetrics, format_percent
from judder.evaluation.result import Evaluation
from judder.evaluation.splitters import ByColumn, ByCondition, ByRecording, ByTime, Splitter
from judder.features.resampling import find_common_rate, get_resampling_ratio
from judder.io import Recording
from judder.io.labels import select_healthy_classes
from judder.io.recording import as_list, format_unique_names

logger = logging.getLogger(__name__)


def evaluate(
    model: Any,
    recordings: Iterable[Recording],
    *,
    split: str | Splitter | None = None,
    train: Mapping[str, Any] | None = None,
    test: Mapping[str, Any] | None = None,
    folds: int = 5,
    first_fold_only: bool = False,
    noise: Iterable[float] = (),
    train_sizes: Iterable[int] = (),
    n_jobs: int | None = None,
) -> Evaluation:
    """Cross-validate `model`: train a copy on each fold, and score it on the held-out data.

    Recordings that share samples are detected, and no sample is in both training and test.

    Parameters
    ----------
    model : Diagnoser or classifier
        The model, which is not modified. A scikit-learn or aeon classifier is wrapped in
        ``Diagnoser(model)``.
    recordings : Dataset or iterable of Recording
        Labelled recordings. Those shorter than one window are skipped with a warning.
    split : str or Splitter, optional
        A metadata column, "recording", "time", or a splitter such as ``ByTime(gap=0.1)``. The
        default is the strictest split that keeps every class in every training set.
    train, test : dict, optional
        Instead of `split`, the conditions of a single fold, such as ``test={"load": [2, 3]}``.
        If one is omitted, it selects all other recordings.
    folds : int, default 5
        The maximum number of folds, at least 2. A splitter object uses its own.
    first_fold_only : bool, default False
        Whether to run only the first fold.
    noise : iterable of float, default ()
        SNRs in dB, from -200 to 200. Each fold is tested again with white noise at each.
    train_sizes : iterable of int, default ()
        Numbers of non-overlapping windows per class. Each fold is trained again with each.
    n_jobs : int, optional
        The number of worker processes, or -1 for one per core. The default is joblib's: one,
        unless a `joblib.parallel_config` is active.

    Returns
    -------
    Evaluation
        The metrics by window and by recording, each recording's outcome, and the warnings.

    Raises
    ------
    ValueError
        If an argument is invalid, a recording is unreadable or has no label, a class has no
        recording as long as a window, or the split is infeasible.

    Examples
    --------
    >>> import judder
    >>> from judder.datasets import simulate
    >>> data = [simulate(fault, seed=seed) for fault in ("healthy", "outer") for seed in (1, 2)]
    >>> result = judder.evaluate(judder.Diagnoser(), data, split="recording")
    >>> len(result.folds), result.by_recording.accuracy
    (2, 1.0)
    """
    if not hasattr(model, "fit") or isinstance(model, type):
        raise ValueError(f"model must be a Diagnoser or a classifier instance, got {model!r:.60}.")
    if not isinstance(split, str | Splitter | None):
        raise ValueError(f"split must be a column name, 'recording' or 'time', got {split!r:.60}.")
    check_integer("folds", folds, 2)
    if split is not None and (train or test):
        raise ValueError(f"Pass either split={split!r} or train and test conditions, not both.")
    snrs_db, sizes = _check_numbers("noise", noise), _check_numbers("train_sizes", train_sizes)
    if not all(abs(snr_db) <= 200 for snr_db in snrs_db):
        raise ValueError(f"noise must be SNRs from -200 to 200 dB, got {list(snrs_db)}.")
    if not all(size >= 1 and size % 1 == 0 for size in sizes):
        raise ValueError(f"train_sizes must be integers of at least 1, got {list(sizes)}.")
    diagnoser = model if isinstance(model, Diagnoser) else Diagnoser(model)
    items = metadata.cache_readers(metadata.list_recordings(recordings))
    table, warnings = _filter_rows(metadata.build_metadata_table(items, n_jobs), diagnoser.window)
    classes = tuple(sorted(set(table["label"])))
    select_healthy_classes(classes, diagnoser.requested_healthy)  # raises for an absent class

    requested_split = ByCondition(train=train, test=test) if train or test else split
    splitter, blocked, split_warnings = _resolve_split(table, requested_split, folds)
    all_folds = splitter.make_folds(table)
    cut_segments = partial(cross_validation.cut_segments, items, table)
    tasks = []
    for fold in all_folds:
        train_segments = cut_segments(fold.train, fold.train_spans)
        test_segments = cut_segments(fold.test, fold.test_spans)
        tasks.append(FoldTask(fold.name, train_segments, test_segments, snrs_db))
    warnings += [*split_warnings, *metadata.get_duplicate_warnings(table)]
    warnings += [*find_label_confounds(table, all_folds), *_check_class_coverage(table, tasks)]
    tasks = tasks[:1] if first_fold_only else tasks
    size_tasks = [cross_validation.subsample_training(t, int(n)) for n in sizes for t in tasks]
    run_fold = partial(cross_validation.run_fold, diagnoser)
    runs = [
        *parallel.parallel_map(run_fold, tasks + size_tasks, description="Folds", n_jobs=n_jobs)
    ]

    fold_count = len(tasks)
    results, *results_by_snr = zip(*runs[:fold_count], strict=True)
    size_results = [result for (result,) in runs[fold_count:]]
    results_by_size = [size_results[k * fold_count :][:fold_count] for k in range(len(sizes))]
    if errors := [error for result in results for error in result.errors]:
        warnings.append(f"{len(errors)} rejected, and counted as errors. The first: {errors[0]}")
    warnings += _get_chance_warnings(table, splitter, tasks, results, classes)
    for warning in warnings:
        logger.warning("%s", warning)
    compute_metrics = partial(_compute_metrics, classes)
    return Evaluation(
        split=splitter.name,
        proves=splitter.proves,
        blocked=blocked,
        folds=tuple(task.name for task in tasks),
        by_window=compute_metrics(results),
        by_recording=compute_metrics(results, by_window=False),
        outcomes=tuple(outcome for result in results for outcome in result.outcomes),
        noise=dict(zip(snrs_db, map(compute_metrics, results_by_snr), strict=True)),
        train_sizes=dict(zip(map(int, sizes), map(compute_metrics, results_by_size), strict=True)),
        warnings=tuple(warnings),
    )


def _check_numbers(parameter: str, values: Any) -> tuple[float, ...]:
    """Return `values`, a number or an iterable of numbers, as floats."""
    numbers = as_list(values)
    if not all(isinstance(number, Real) for number in numbers):
        raise ValueError(f"{parameter} must be a list of numbers, got {values!r}.")
    return tuple(map(float, numbers))


def _filter_rows(table: Any, window: int) -> tuple[Any, list[str]]:
    """Return `table` without the recordings shorter than a window, and a warning that names them.

    The new column `_window` is the window length in samples at each recording's own rate.
    """
    if unlabelled := format_unique_names(table["path"][table["label"].isna()]):
        raise ValueError(
            f"There is no label for {unlabelled}. Pass a directory with a subdirectory for each "
            "label, or list the labels in a manifest."
        )
    rates = table["sample_rate"].to_numpy(float, na_value=0)
    known_rates = rates[(rates > 0) & (table["_length"] >= window)].tolist()
    model_rate = find_common_rate(known_rates) if known_rates else None
    up, down = np.transpose(
        [get_resampling_ratio(rate or None, model_rate) for rate in rates.tolist()]
    )
    table = table.assign(_window=-(-window * down // up))  # ceiling division
    is_short = table["_length"] < table["_window"]
    if lost_classes := sorted(set(table["label"]) - set(table["label"][~is_short])):
        raise ValueError(
            f"No recording of {format_unique_names(lost_classes)} is as long as a window of "
            f"{window:,} samples. Pass a smaller --window."
        )
    warning = f"Skipped, as shorter than a window: {format_unique_names(table['path'][is_short])}."
    return table[~is_short].reset_index(drop=True), [warning] if is_short.any() else []


def _resolve_split(table: Any, split: str | Splitter | None, folds: int) -> SplitSelection:
    """Convert the `split` argument of `evaluate` to a splitter."""
    if isinstance(split, Splitter):
        return SplitSelection(split, {}, [])
    # Each class needs a whole window in every time block. 5% of the length is left for the gaps.
    window_counts = 0.95 * table["_length"] // table["_window"]
    time_folds = min(folds, max(2, int(window_counts.groupby(table["label"]).max().min())))
    if split is None:
        return select_split(table, folds, time_folds)
    builtin = {"time": ByTime(folds=time_folds), "recording": ByRecording(folds=folds)}
    return SplitSelection(builtin.get(split) or ByColumn(split, folds=folds), {}, [])


def _check_class_coverage(table: Any, tasks: Sequence[FoldTask]) -> Iterator[str]:
    """Yield warnings about classes missing from training or test. Raise if either set is empty."""
    if not all(task.train and task.test for task in tasks):
        raise ValueError(
            "The recordings are too short to hold out a whole window and train on the rest. "
            "Add recordings, or pass a smaller --window."
        )
    unseen, untested = set(), set(table["label"])
    for task in tasks:
        test_labels = {segment.label for segment in task.test}
        unseen |= test_labels - {segment.label for segment in task.train}
        untested -= test_labels
    if names := format_unique_names(sorted(unseen)):
        yield f"Tested but not in training, so always counted as errors: {names}."
    if names := format_unique_names(sorted(untested)):
        yield f"Never tested, as this split can hold none of it out: {names}."
    if table["label"].nunique() == 1:
        yield "With one class, accuracy is meaningless. The verdicts show how often it is flagged."


def _get_chance_warnings(
    table: Any,
    splitter: Splitter,
    tasks: Sequence[FoldTask],
    results: Sequence[FoldResult],
    classes: tuple[str, ...],
) -> Iterator[str]:
    """Yield warnings if the test score, or a fold's own validation, is at chance level.

    The recordings of one class in one held-out group are one observation: their errors correlate.
    """
    if len(classes) < 2:
        return
    row_groups = splitter.get_groups(table) if isinstance(splitter, ByColumn) else table["_source"]
    groups = dict(zip(table["recording"], row_groups, strict=True))
    observations: defaultdict[tuple[str, str, Any], Counter[str]] = defaultdict(Counter)
    for task, result in zip(tasks, results, strict=True):
        for segment, counts in zip(task.test, result.window_counts, strict=True):
            observations[segment.label, task.name, groups[segment.recording_index]].update(counts)
    predictions = [[counts[c] for c in (*classes, NO_ANSWER)] for counts in observations.values()]
    true_indices = [classes.index(label) for label, _, _ in observations]
    if is_score_at_chance(np.array(predictions), np.array(true_indices)):
        accuracy = format_percent(_compute_metrics(classes, results).balanced_accuracy)
        yield (
            f"The balanced accuracy of {accuracy} is not distinguishable from chance "
            f"({format_percent(1 / len(classes))}) on this much held-out data. "
            "Check the labels, or add recordings."
        )
    if unreliable := [result.unreliable_classes for result in results if result.unreliable_classes]:
        names = format_unique_names(sorted(set().union(*unreliable)), 12)
        yield (
            f"In {len(unreliable)} of {len(results)} folds, the model withheld the labels of "
            f"classes that validated at chance: {names}."
        )


def _compute_metrics(
    classes: tuple[str, ...], results: Iterable[FoldResult], by_window: bool = True
) -> ClassificationMetrics:
    """Build each fold's confusion matrix of windows, or else of recordings."""
    fold_counts = [result.count_predictions(by_window) for result in results]
    if any(NO_ANSWER in pair for counts in fold_counts for pair in counts):
        classes += (NO_ANSWER,)
    matrices = [[[counts[t, p] for p in classes] for t in classes] for counts in fold_counts]
    return ClassificationMetrics(classes, np.array(matrices))
