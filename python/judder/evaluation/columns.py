"""Metadata columns as normalized strings, so that a condition matches 3, 3.0 and "3" alike."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judder.io.recording import as_list, format_unique_names

Condition = Mapping[str, Any] | None  # column name -> accepted value, or list of them


def get_column_strings(table: Any, column: str) -> NDArray[np.str_]:
    """Return the normalized value of `column` in each row, or "" where it is missing."""
    if column not in table:
        available = [name for name in table if not str(name).startswith("_")]
        raise ValueError(
            f"The recordings have no metadata named {column!r}. "
            f"Add that column to the manifest, or use one of {format_unique_names(available, 20)}."
        )
    codes, values = table[column].factorize()
    strings = np.array([*map(_normalize_value, values), ""])  # a missing value has the code -1
    return np.asarray(strings[codes])


def match_condition(table: Any, condition: Condition) -> NDArray[np.bool_]:
    """Return the mask of the rows that have an accepted value in every column of `condition`."""
    if not isinstance(condition, Mapping | None):
        raise ValueError(f"train and test must be dicts like {{'load': 3}}, got {condition!r}.")
    mask = np.ones(len(table), bool)
    for column, accepted in _normalize_condition(condition).items():
        values = get_column_strings(table, column)
        if absent := [value for value in accepted if value not in values]:
            raise ValueError(
                f"No recording has {column} {format_unique_names(absent)}. "
                f"Choose from {format_unique_names(values, 20)}."
            )
        mask &= np.isin(values, accepted)
    return mask


def format_condition(condition: Condition) -> str:
    """Format `condition` for a message, as in "load 1, 2 with rpm 900"."""
    items = _normalize_condition(condition).items()
    clauses = [f"{column} {format_unique_names(values)}" for column, values in items]
    return " with ".join(clauses) or "everything else"


def _normalize_condition(condition: Condition) -> dict[str, list[str]]:
    items = (condition or {}).items()
    return {column: [*map(_normalize_value, as_list(values))] for column, values in items}


def _normalize_value(value: Any) -> str:
    """Convert `value` to a string without surrounding whitespace or trailing decimal zeros."""
    text = str(value).strip()
    return text.rstrip("0").rstrip(".") if re.fullmatch(r"-?\d+\.\d*", text) else text
