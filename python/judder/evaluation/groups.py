"""Selection of the default split from the metadata columns.

Any column whose values repeat is assumed to identify something physical, such as a machine or a
specimen, unless its name or its values show otherwise. Holding out a column needlessly lowers a
score, and the output names that column; ignoring one inflates the score silently.
"""

from datetime import date
from itertools import takewhile
from numbers import Real
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from judder.evaluation.columns import get_column_strings
from judder.evaluation.splitters import ByColumn, ByGroups, ByRecording, ByTime, Splitter
from judder.io.recording import format_unique_names, split_words

_DOCUMENTED_GROUPS, _CONDITIONS = ("machine", "bearing_id"), ("load", "rpm")
_RESERVED_COLUMNS = {"path", "recording", "bearing", "channel", "unit", "tachometer", "time"}
# The last word of a column's name. These rank a column above others, and are not required.
_IDENTIFIER_WORDS = {"id", "no", "nr", "number", "serial", "sn", "tag"}
# These describe the fault, the operating condition or the acquisition.
_ATTRIBUTE_WORDS = {
    *("label", "class", "type", "fault", "damage", "size", "severity", "position", "series"),
    *("load", "rpm", "speed", "hz", "torque", "force", "temperature"),
    *("rate", "duration", "repeat", "repetition", "note", "notes", "comment", "description"),
}
_SPEED_TOLERANCE = 0.01  # relative; closer speeds are two measurements of one setting


class SplitSelection(NamedTuple):
    """A splitter, and the reasons why no stricter one was selected."""

    splitter: Splitter
    blocked: dict[str, list[str]]  # stricter split -> the classes it would remove from training
    warnings: list[str]


def select_split(table: Any, folds: int, time_folds: int) -> SplitSelection:
    """Hold out as many group columns together as possible with every class still in training.

    Without group columns, select the first feasible one of load, rpm, recording and time.
    """
    blocked: dict[str, list[str]] = {}

    def check_splitter(splitter: ByColumn) -> bool:
        """Return whether `splitter` is feasible. If it is not, add it to `blocked`."""
        if classes := splitter.find_blocking_classes(table):
            blocked[splitter.name] = classes
        return not classes

    def can_hold_out(*columns: str) -> bool:
        return not ByGroups(columns=columns).find_blocking_classes(table)

    held_out: list[str] = []
    crossed: list[str] = []
    for column in _find_group_columns(table):
        if check_splitter(ByGroups(columns=(column,))):
            is_crossed = held_out and not can_hold_out(*held_out, column)
            (crossed if is_crossed else held_out).append(column)
    conditions = [column for column in _CONDITIONS if _is_setting(table, column)]
    splitter: Splitter
    if held_out:
        if not set(held_out) & set(_DOCUMENTED_GROUPS):  # inferred groups never replace a setting
            held_out += [column for column in conditions if can_hold_out(*held_out, column)][:1]
        splitter = ByGroups(columns=_drop_nested_columns(table, held_out), folds=folds)
    else:
        candidates = *(ByColumn(c, folds=folds) for c in conditions), ByRecording(folds=folds)
        splitter = next(filter(check_splitter, candidates), ByTime(folds=time_folds))

    warnings = [
        f"Recordings with the same {column} are in both training and test, as it cannot be held "
        f"out with {splitter.name}. If it identifies a machine or specimen, also split by {column}."
        for column in crossed
    ]
    stricter = _DOCUMENTED_GROUPS if held_out else _DOCUMENTED_GROUPS + _CONDITIONS
    for column in takewhile(splitter.name.__ne__, stricter):
        if column in table and 0 < (missing := table[column].isna()).sum() < len(table):
            paths = format_unique_names(table["path"][missing])
            warnings.append(f"Not split by {column}, as it is missing for {paths}. Add the values.")
    return SplitSelection(splitter, blocked, warnings)


def _find_group_columns(table: Any) -> list[str]:
    """Return the group columns: documented ones, then identifiers, then by label purity."""
    priorities: dict[str, tuple[bool, float]] = {}
    for column in table:
        if not isinstance(column, str) or column.startswith("_") or column in _DOCUMENTED_GROUPS:
            continue
        last_word = "".join(split_words(column)[-1:])
        if column in _RESERVED_COLUMNS or last_word in _ATTRIBUTE_WORDS:
            continue
        is_identifier, present = last_word in _IDENTIFIER_WORDS, table[column].dropna()
        if not all(_is_group_value(value, is_identifier) for value in present.tolist()):
            continue
        values = get_column_strings(table, column)[table[column].notna()]
        labels = table["label"][present.index]
        majority_counts = labels.groupby(values).value_counts().groupby(level=0).max()
        has_groups = (1 if is_identifier else 2) <= len(majority_counts) < len(values)
        if has_groups and (labels != values).any():
            priorities[column] = not is_identifier, -majority_counts.sum() / len(table)
    documented = [column for column in _DOCUMENTED_GROUPS if _is_setting(table, column)]
    return documented + sorted(priorities, key=priorities.__getitem__)


def _is_group_value(value: Any, is_identifier: bool) -> bool:
    """Return whether `value` can name a group. Non-integer numbers can only in an identifier."""
    if isinstance(value, Real) and not isinstance(value, bool):
        return is_identifier or value % 1 == 0
    return isinstance(value, str | date | UUID)


def _drop_nested_columns(table: Any, columns: list[str]) -> tuple[str, ...]:
    """Drop the columns whose groups are nested in the others', as bearings are in machines."""

    def count_groups(names: list[str]) -> int:
        return len(set(ByGroups(columns=tuple(names)).get_groups(table)))

    group_count = count_groups(columns)
    for column in columns[::-1]:
        others = [other for other in columns if other != column]
        if others and count_groups(others) == group_count:
            columns = others
    return tuple(columns)


def _is_setting(table: Any, column: str) -> bool:
    """Return whether every recording has `column`, and for rpm whether its values are discrete."""
    import pandas as pd

    if column not in table or table[column].isna().any():
        return False
    if column != "rpm":
        return True
    speeds = np.unique(pd.to_numeric(table[column], errors="coerce"))
    return 2 * len(speeds) <= len(table) and all(np.diff(speeds) > _SPEED_TOLERANCE * speeds[1:])
