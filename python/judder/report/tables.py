"""The tables of training and evaluation, shared by the terminal output and the HTML reports."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from judder.evaluation.metrics import ClassificationMetrics, format_percent

if TYPE_CHECKING:
    from judder.diagnosis.training import Summary
    from judder.evaluation.result import Evaluation

_MAX_ERROR_ROWS = 30

Sweep = dict[Any, ClassificationMetrics]  # the metrics at each value of a parameter


class Table(NamedTuple):
    """Column names and rows of cells."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    @property
    def numeric_columns(self) -> list[str]:
        """The names of the columns, after the first, whose cells are all numbers or empty."""
        return [
            name
            for index, name in enumerate(self.header)
            if index and all(re.match(r"[-–.]?(\d|$)", str(row[index])) for row in self.rows)
        ]


def make_training_table(summary: "Summary") -> Table:
    """Tabulate the training recordings and windows of each class."""
    rows = [(c, f"{summary.recordings[c]:,}", f"{n:,}") for c, n in summary.windows.items()]
    return Table(("Label", "Recordings", "Windows"), rows)


def make_score_tables(evaluation: "Evaluation") -> Iterator[Table]:
    """Tabulate the overall scores, then those of each fold, then those of each class."""
    by_unit = {"by window": evaluation.by_window, "by recording": evaluation.by_recording}
    yield _make_accuracy_table("Overall", by_unit)
    folds = zip(evaluation.folds, *(m.fold_accuracy for m in by_unit.values()), strict=True)
    rows = [(name, *map(format_percent, accuracies)) for name, *accuracies in folds]
    yield Table(("Held out", "By window", "By recording"), rows)
    for unit, m in by_unit.items():
        classes = zip(m.classes, m.precision, m.recall, m.f1, m.support, strict=True)
        rows = [(label, *map(format_percent, scores), f"{n:,}") for label, *scores, n in classes]
        yield Table((f"Class, {unit}", "Precision", "Recall", "F1", "Tested"), rows)


def make_sweep_tables(evaluation: "Evaluation") -> Iterator[tuple[Sweep, Table]]:
    """Yield each sweep that was run, with its table."""
    noise, train_sizes = evaluation.noise, evaluation.train_sizes
    for title, sweep in ("SNR (dB)", noise), ("Windows per class", train_sizes):
        if sweep:
            yield sweep, _make_accuracy_table(title, {f"{x:g}": m for x, m in sweep.items()})


def make_error_tables(evaluation: "Evaluation") -> Iterator[Table]:
    """Yield a table of the recordings with a wrong label, then those with none, if any."""
    errors = [outcome for outcome in evaluation.outcomes if outcome.verdict != "right"]
    errors.sort(key=lambda outcome: outcome.verdict != "wrong")
    rows = [(o.path, o.verdict.replace("_", " "), o.label, o.closest, o.fold) for o in errors]
    suffix = f" (first {_MAX_ERROR_ROWS} of {len(rows):,})" if len(rows) > _MAX_ERROR_ROWS else ""
    header = f"Recording{suffix}", "Verdict", "Label", "Closest", "Held out"
    if rows:
        yield Table(header, rows[:_MAX_ERROR_ROWS])


def make_evaluation_tables(evaluation: "Evaluation") -> Iterator[Table]:
    """Yield all the tables that `judder evaluate` prints."""
    yield _make_confusion_table(evaluation.by_window)
    yield from make_score_tables(evaluation)
    yield from (table for _, table in make_sweep_tables(evaluation))
    yield from make_error_tables(evaluation)


def _make_confusion_table(metrics: ClassificationMetrics) -> Table:
    numbers = [str(index + 1) for index in range(len(metrics.classes))]
    rows = [
        (f"{number} {label}", *(f"{count:,}" if count else "." for count in counts))
        for number, label, counts in zip(numbers, metrics.classes, metrics.confusion, strict=True)
    ]
    return Table(("True \\ predicted", *numbers), rows)


def _make_accuracy_table(title: str, metrics: dict[str, ClassificationMetrics]) -> Table:
    scores = {name: (m.accuracy, m.balanced_accuracy, m.spread) for name, m in metrics.items()}
    rows = [(name, *map(format_percent, values)) for name, values in scores.items()]
    return Table((title, "Accuracy", "Balanced", "Fold SD"), rows)
