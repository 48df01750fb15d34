"""Cross-validation splitters that never put the same samples in both training and test.

They operate on a pandas table with a row per window (`judder.windows`) or per recording
(`build_metadata_table`). Rows with the same `_source` share a time axis that runs from 0 to 1, on
which each extends from `_begin` to `_end`.
"""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from judder._validation import check_integer, check_type
from judder.evaluation.columns import (
    Condition,
    format_condition,
    get_column_strings,
    match_condition,
)
from judder.io.recording import format_unique_names

Mask = NDArray[np.bool_]
Span = tuple[float, float]  # an interval of a source's time axis


@dataclass(frozen=True, eq=False)
class Fold:
    """The rows of the training and test sets, and the time spans to which each set is limited."""

    name: str
    train: Mask
    test: Mask
    train_spans: tuple[Span, ...] = ((-math.inf, math.inf),)
    test_spans: tuple[Span, ...] = ((-math.inf, math.inf),)


class Splitter(ABC):
    """Base class of the splitters: a scikit-learn `cv=` whose `groups=` is a metadata table."""

    def get_metadata_routing(self) -> Any:
        """Request `groups`, for use when scikit-learn's metadata routing is enabled.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRequest
            The same request as `GroupKFold`'s.
        """
        from sklearn.model_selection import GroupKFold

        return GroupKFold().get_metadata_routing()

    @property
    @abstractmethod
    def name(self) -> str:
        """The name of the split, as in "Split by recording"."""

    @property
    @abstractmethod
    def proves(self) -> str:
        """What a high score on this split does and does not show."""

    @abstractmethod
    def make_folds(self, table: Any) -> list[Fold]:
        """Return the folds of `table`, or raise a ValueError that says why there are none."""

    def split(
        self, X: Any = None, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        """Generate the training and test indices of each fold.

        Parameters
        ----------
        X : array-like, optional
            Ignored.
        y : array-like of shape (n_windows,), optional
            The labels. The default is the `label` column of `groups`.
        groups : pandas.DataFrame of n_windows rows
            The metadata table that `judder.windows` returns, with all of its columns. Required.

        Yields
        ------
        train, test : ndarray of int
            Row indices. A window that would leak test samples into training is in neither.

        Raises
        ------
        ValueError
            If `groups` is not such a table, a parameter of the splitter is invalid, or the split
            is infeasible.
        """
        if not {"_source", "_begin", "_end", "label"} <= set(getattr(groups, "columns", ())):
            raise ValueError(
                f"{type(self).__name__} needs each window's origin, which this "
                f"{type(groups).__name__} lacks. Pass groups=metadata, from judder.windows."
            )
        if y is not None and np.ndim(y) == 1:
            groups = groups.assign(label=np.asarray(y))
        for fold in self.make_folds(groups):
            train = np.flatnonzero(fold.train & _is_within_spans(groups, fold.train_spans))
            test = np.flatnonzero(fold.test & _is_within_spans(groups, fold.test_spans))
            if not (len(train) and len(test)):
                raise ValueError(
                    f"Holding out {fold.name} leaves no whole window for training or for test. "
                    "Use fewer folds or shorter windows."
                )
            yield train, test

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Count the folds that `split` generates.

        Parameters
        ----------
        X, y, groups
            As for `split`. `groups` is required.

        Returns
        -------
        int
            The number of folds.

        Raises
        ------
        ValueError
            As for `split`.
        """
        return sum(1 for _ in self.split(X, y, groups))


@dataclass(frozen=True)
class ByColumn(Splitter):
    """Grouped k-fold splitter: all rows with the same value of a column are held out together.

    A group that contains all of some class stays in training, and is never tested. Pass the
    splitter as `split=` to `judder.evaluate`, or as `cv=` to scikit-learn with the metadata of
    `judder.windows` as `groups=`.

    Parameters
    ----------
    column : str
        A metadata column that every recording has, such as "bearing_id".
    folds : int, default 5
        The maximum number of folds, at least 2. If so few would remove a class from some training
        set, each group gets a fold of its own instead.

    Examples
    --------
    >>> from dataclasses import replace
    >>> import judder
    >>> from judder.datasets import simulate
    >>> data = [replace(simulate(seed=load), metadata={"load": load}) for load in (1, 2, 3)]
    >>> X, y, metadata = judder.windows(data)
    >>> folds = judder.ByColumn("load").split(X, y, metadata)
    >>> [set(metadata["load"][test]) for train, test in folds]
    [{1}, {2}, {3}]
    """

    column: str
    folds: int = field(default=5, kw_only=True)

    @property
    def name(self) -> str:
        return self.column

    @property
    def proves(self) -> str:
        return _PROVES_BY_COLUMN.get(self.column) or (
            f"No value of {self.column} is in both training and test, so this shows how the model "
            "performs at an unseen value. It doesn't show that it works on another machine or "
            "specimen, unless those differ too."
        )

    def find_blocking_classes(self, table: Any) -> list[str]:
        """Return the classes that holding out some single group would remove from training."""
        return sorted(set().union(*self._find_lost_classes(table).values()))

    def make_folds(self, table: Any) -> list[Fold]:
        check_type("column", self.column, str)
        check_integer("folds", self.folds, 2)
        groups = self.get_groups(table)
        labels = table["label"].groupby(groups).unique()
        lost_classes = self._find_lost_classes(table)
        testable = {g: sorted(labels[g]) for g in lost_classes if not lost_classes[g]}
        if not testable:
            raise ValueError(
                f"Cannot split by {self.name}: there is only one for "
                f"{format_unique_names(self.find_blocking_classes(table))}. "
                "Add recordings, or split by time."
            )
        masks = [np.isin(groups, held_out) for held_out in _assign_folds(testable, self.folds)]
        if any(_is_any_class_lost(table, test) for test in masks):
            masks = [groups == group for group in testable]
        return [
            Fold(self._format_fold_name(table, test, index), _is_independent(table, test), test)
            for index, test in enumerate(masks)
        ]

    def get_groups(self, table: Any) -> NDArray[np.str_]:
        """Return the name of each row's group."""
        groups = get_column_strings(table, self.column)
        if (groups == "").any():
            paths = format_unique_names(table["path"][groups == ""])
            raise ValueError(f"Cannot split by {self.column}: it is missing for {paths}. Add it.")
        return groups

    def _format_fold_name(self, table: Any, test: Mask, index: int) -> str:
        return f"{self.column} {format_unique_names(self.get_groups(table)[test])}"

    def _find_lost_classes(self, table: Any) -> dict[str, set[Any]]:
        """Map each group to the classes whose every source has a row in that group."""
        rows = table[["_source", "label"]].assign(group=self.get_groups(table)).drop_duplicates()
        sources = rows[["_source", "label"]].drop_duplicates()
        removed_sources = rows[["_source", "group"]].drop_duplicates().merge(sources)
        source_counts = sources["label"].value_counts().to_dict()
        lost_classes: dict[str, set[Any]] = {group: set() for group in rows["group"]}
        for (group, label), count in removed_sources.value_counts(["group", "label"]).items():
            if count == source_counts[label]:
                lost_classes[group].add(label)
        return lost_classes


@dataclass(frozen=True)
class ByRecording(ByColumn):
    """Splitter that holds out whole recordings. Recordings that share samples count as one.

    It is used like `ByColumn`. A class with a single recording is never tested.

    Parameters
    ----------
    folds : int, default 5
        The maximum number of folds, at least 2.

    Examples
    --------
    >>> import judder
    >>> X, y, metadata = judder.windows([judder.datasets.simulate(seed=k) for k in range(3)])
    >>> judder.ByRecording().get_n_splits(X, y, metadata)
    3
    """

    column: str = field(default="_source", init=False, repr=False)

    @property
    def name(self) -> str:
        return "recording"

    def _format_fold_name(self, table: Any, test: Mask, index: int) -> str:
        count = table["recording"][test].nunique()
        return f"{count} recording{'s' * (count != 1)} (fold {index + 1})"


@dataclass(frozen=True, kw_only=True)
class ByGroups(ByColumn):
    """Splitter that holds out rows together if they share a non-blank value in any of `columns`."""

    columns: tuple[str, ...]
    column: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        vars(self).update(column=" and ".join(self.columns))

    def get_groups(self, table: Any) -> NDArray[np.str_]:
        """Return each row's connected component, named by its smallest value of the first column.

        Each row takes the smallest group index among the rows linked to it, until none changes.
        """
        columns = [get_column_strings(table, column) for column in self.columns]
        source_names = np.char.mod("#%d", table["_source"].to_numpy())
        initial_groups = np.where(columns[0] == "", source_names, columns[0])
        names, group_indices = np.unique(initial_groups, return_inverse=True)
        while True:
            previous_indices = group_indices.copy()
            for values in initial_groups, *columns:
                is_present = values != ""
                codes = np.unique(values[is_present], return_inverse=True)[1]
                min_indices = np.full(len(table), len(names))
                np.minimum.at(min_indices, codes, group_indices[is_present])
                group_indices[is_present] = min_indices[codes]
            if np.array_equal(group_indices, previous_indices):
                return np.asarray(names[group_indices])

    def _format_fold_name(self, table: Any, test: Mask, index: int) -> str:
        values = {column: get_column_strings(table, column)[test] for column in self.columns}
        names = {c: format_unique_names(value or "(blank)" for value in values[c]) for c in values}
        return " and ".join(f"{column} {names[column]}" for column in names)


@dataclass(frozen=True, kw_only=True)
class ByTime(Splitter):
    """Splitter that holds out the same time block of every recording, starting with the last.

    It is used like `ByColumn`. Its scores are optimistically biased for new recordings.

    Parameters
    ----------
    folds : int, default 5
        The number of equal blocks, at least 2.
    gap : float, default 0.02
        The minimum distance between training and test samples, as a fraction of the recording's
        length, from 0 to 0.25.

    Examples
    --------
    >>> import judder
    >>> X, y, metadata = judder.windows(judder.datasets.simulate(duration=1), length=1000)
    >>> train, test = next(judder.ByTime(folds=2).split(X, y, metadata))
    >>> train.tolist(), test.tolist()
    ([0, 1, 2, 3, 4], [6, 7, 8, 9, 10, 11])
    """

    folds: int = 5
    gap: float = 0.02
    name: ClassVar[str] = "time"
    proves: ClassVar[str] = (
        "Training and test are different segments of the same recordings, with a gap between. "
        "This shows only that the model distinguishes these recordings. It doesn't show that it "
        "works on a new recording, specimen or machine: expect lower scores there."
    )

    def make_folds(self, table: Any) -> list[Fold]:
        check_integer("folds", self.folds, 2)
        if not (isinstance(self.gap, Real) and 0 <= self.gap <= 0.25):
            raise ValueError(f"gap must be a fraction from 0 to 0.25, not {self.gap!r}.")
        all_rows, folds = np.ones(len(table), bool), []
        for index in reversed(range(self.folds)):
            begin, end = index / self.folds, (index + 1) / self.folds
            name = f"{begin:.0%} to {end:.0%} of each recording"
            train_spans = (0, begin - self.gap), (end + self.gap, 1)
            folds.append(Fold(name, all_rows, all_rows, train_spans, test_spans=((begin, end),)))
        return folds


@dataclass(frozen=True, kw_only=True)
class ByCondition(Splitter):
    """Splitter with a single fold, whose training and test sets are selected by metadata.

    It is used like `ByColumn`. Recordings that share samples with the test set are excluded from
    training.

    Parameters
    ----------
    train, test : dict, optional
        The accepted value, or list of values, of each column. A row must match every column, and
        no row may match both conditions. If one is omitted, it selects all other rows.

    Examples
    --------
    >>> from dataclasses import replace
    >>> import judder
    >>> from judder.datasets import simulate
    >>> data = [replace(simulate(seed=load), metadata={"load": load}) for load in (1, 2, 3)]
    >>> X, y, metadata = judder.windows(data)
    >>> [(train, test)] = judder.ByCondition(test={"load": 3}).split(X, y, metadata)
    >>> set(metadata["load"][train])
    {1, 2}
    """

    train: Condition = None
    test: Condition = None
    name: ClassVar[str] = "condition"

    @property
    def proves(self) -> str:
        return (
            f"Trained on {format_condition(self.train)} and tested on "
            f"{format_condition(self.test)}. This shows how the model generalises between those "
            "conditions. It doesn't show that it works in any other, or on another specimen "
            "unless those differ too."
        )

    def make_folds(self, table: Any) -> list[Fold]:
        train, test = match_condition(table, self.train), match_condition(table, self.test)
        if not self.train:
            train = ~test
        elif not self.test:
            test = ~train
        if (train & test).any():
            raise ValueError(
                f"{format_unique_names(table['path'][train & test])} would be in both training and "
                f"test. Pass disjoint conditions, got train={self.train} and test={self.test}."
            )
        train &= _is_independent(table, test)
        for subset, mask, condition in (("train", train, self.train), ("test", test, self.test)):
            if not mask.any():
                raise ValueError(
                    f"No recording is left to {subset} on with {format_condition(condition)}. "
                    "Pass other train or test conditions."
                )
        return [Fold(format_condition(self.test), train, test)]


_PROVES_BY_COLUMN = {
    "machine": "No machine is in both training and test, so this shows how the model performs on "
    "an unseen one. It doesn't show that it works on other kinds of machine, sensor or fault.",
    "bearing_id": "No bearing is in both training and test, so this shows that the model "
    "classifies the fault and not just the specimen. It doesn't show that it works on another "
    "machine or type of bearing.",
    "_source": "No recording is in both training and test, so this shows how the model performs on "
    "similar new recordings. It doesn't show that it works on another specimen or machine: where "
    "one bearing was recorded several times, identifying that bearing is enough to score well.",
}


def _is_within_spans(table: Any, spans: tuple[Span, ...]) -> Mask:
    """Return the mask of the rows that lie entirely within one of `spans`."""
    begin, end = table["_begin"].to_numpy(), table["_end"].to_numpy()
    return np.asarray(np.any([(begin >= low) & (end <= high) for low, high in spans], axis=0))


def _is_independent(table: Any, test: Mask) -> Mask:
    """Return the mask of the rows that share no source with the `test` rows."""
    source = table["_source"].to_numpy()
    return ~np.isin(source, source[test])


def _is_any_class_lost(table: Any, test: Mask) -> bool:
    """Return whether holding out the `test` rows removes a class from training."""
    labels = table["label"].to_numpy()
    return not set(labels[test]) <= set(labels[_is_independent(table, test)])


def _assign_folds(group_labels: dict[str, list[Any]], max_folds: int) -> list[list[str]]:
    """Return the groups of each fold, stratified so that each class is in as many as possible.

    Greedy: each group, in descending order of class count, joins the fold that has the fewest
    groups of its classes. Ties go to the smallest fold.
    """
    groups_per_class = Counter(label for labels in group_labels.values() for label in labels)
    fold_count = min(max_folds, max(groups_per_class.values()))
    folds: list[list[str]] = [[] for _ in range(fold_count)]
    assigned_counts = {label: np.zeros(fold_count) for label in groups_per_class}
    for group, labels in sorted(group_labels.items(), key=lambda item: (-len(item[1]), item[1])):
        occupancy = np.sum([assigned_counts[label] for label in labels], axis=0)
        fold_index = min(range(fold_count), key=lambda k: (occupancy[k], len(folds[k])))
        folds[fold_index].append(group)
        for label in labels:
            assigned_counts[label][fold_index] += 1
    return folds
