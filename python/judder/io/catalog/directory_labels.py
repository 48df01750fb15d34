"""Which directory level of a data set holds the labels."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from judder.io.labels import states_fault, states_healthy
from judder.io.recording import format_list, split_words

DirectoryNames = tuple[str, ...]  # from the data set's root down to a file's parent

# Each pattern matches a name's lower-case words, joined by single spaces.
_IDENTIFIER = r"(?: \d+| [a-z])+"
_MACHINE = re.compile(
    rf"(?:machine|asset|unit|rig|pump|motor|engine|fan|compressor|turbine|gearbox){_IDENTIFIER}"
)
# Names that group recordings by something other than their condition.
_GROUP = re.compile(
    rf"{_MACHINE.pattern}"
    r"|(?:train|training|test|testing|val|valid|validation|holdout)(?: set| data)?"
    r"|(?:day|week|month|run|session|take|trial|test|batch|fold|site|plant|line|sensor|channel|ch"
    rf"|load|speed|rpm){_IDENTIFIER}"
    r"|(?:\d+ )+(?:rpm|hz|khz|hp|kw|nm|kn|lbs?)"
    r"|(?:19|20)\d\d(?:\d{4})?(?: \d+)*"  # a year or a date
    r"|raw|data|recordings|csv|wav|mat|de|fe|nde"
)


class AmbiguousLabelLevelError(ValueError):
    """The directory names do not determine the labels."""


class DirectoryLabels(NamedTuple):
    """For each file, the index of its label among its `DirectoryNames`, or None."""

    paths: Sequence[DirectoryNames]
    indices: Sequence[int | None]

    def get_label(self, file_index: int) -> str | None:
        index = self.indices[file_index]
        return None if index is None else self.paths[file_index][index]

    def get_metadata(self, file_index: int) -> dict[str, str]:
        """Return the file's other directories as `level1`, `level2`, ..., and its `machine`."""
        metadata = {
            f"level{index + 1}": name
            for index, name in enumerate(self.paths[file_index])
            if index != self.indices[file_index]
        }
        machines = [
            name for name in metadata.values() if _MACHINE.fullmatch(" ".join(split_words(name)))
        ]
        return metadata | {"machine": "/".join(machines)} if machines else metadata

    def describe_selection(self) -> tuple[str, ...]:
        """Return sentences that name the levels, unless there was only one to select."""
        levels = sorted({index + 1 for index in self.indices if index is not None})
        if not levels or max(map(len, self.paths)) < 2:
            return ()
        files = range(len(self.paths))
        labels = list(dict.fromkeys(filter(None, map(self.get_label, files))))
        columns = sorted({column for index in files for column in self.get_metadata(index)})
        return (
            f"Labels are from directory level {' and '.join(map(str, levels))}: "
            f"{format_list(labels)}. "
            f"Other levels are the metadata {format_list(columns)}. --label-level selects another.",
        )


def find_labels(paths: Sequence[DirectoryNames], label_level: int | None) -> DirectoryLabels:
    """Select each file's label: the directory at `label_level`, counted from 1, or else inferred.

    Raises
    ------
    AmbiguousLabelLevelError
        If `label_level` is None and the names leave a doubt.
    ValueError
        If no file is `label_level` directories deep.
    """
    if label_level is None:
        inferred = _infer_indices(paths)
        if inferred is None:
            raise AmbiguousLabelLevelError(
                f"has no directory level that clearly holds the labels: {_format_levels(paths)}. "
                "Select one with --label-level, or list the labels in a manifest."
            )
        return DirectoryLabels(paths, [inferred.get(path) for path in paths])
    if label_level > max(map(len, paths)):
        raise ValueError(
            f"has no recording at --label-level {label_level}: "
            f"{_format_levels(paths) or 'it has no subdirectories'}."
        )
    return DirectoryLabels(
        paths, [label_level - 1 if p[label_level - 1 :] else None for p in paths]
    )


def _infer_indices(paths: Sequence[DirectoryNames]) -> dict[DirectoryNames, int] | None:
    """Map each labelled path to the index of its label. Return None if that is in doubt.

    Group names are dropped first, which aligns "pump1/2024/outer" with "pump2/outer". A column is
    a position among the names that remain.
    """
    distinct = {path for path in paths if path}
    rows = {
        path: tuple(name for name in path if not _GROUP.fullmatch(" ".join(split_words(name))))
        for path in distinct
    }
    if not any(rows.values()):
        name_counts = [len(names) for names in _get_columns(list(distinct))]
        is_clear = max(name_counts[1:], default=1) == 1 or name_counts[0] == 1
        return dict.fromkeys(distinct, 0) if is_clear else None

    column = _select_column([rows[path] for path in paths if rows.get(path)])
    if column is None:
        return None
    indices = {}
    for path, row in rows.items():
        # A row that ends above the column can still have a label: "healthy" beside "north/outer".
        if candidates := row[column:] or tuple(filter(_states_condition, row)):
            indices[path] = path.index(candidates[0])
    parents = {path[:index] for path, index in indices.items()}
    if len(levels := set(indices.values())) == 1:
        # A group name beside the labels is one too: "motor2" beside "healthy".
        (index,) = levels
        indices |= {path: index for path in distinct if path[index:] and path[:index] in parents}
    return indices


def _select_column(rows: Sequence[DirectoryNames]) -> int | None:
    """Return the column of `rows`, one for each file, that holds the labels, or None."""
    columns = _get_columns(rows)
    healthy = {name for names in columns for name in names if states_healthy(name)}
    faults = {name for names in columns for name in names if states_fault(name)}
    conditions = healthy | faults

    def has_healthy_and_fault_names(names: set[str]) -> bool:
        return bool(names & healthy and names & faults)

    candidates = [k for k, names in enumerate(columns) if names & conditions]
    if not candidates:
        return 0 if all(len(names) == 1 for names in columns[1:]) else None
    # A lone "fault_data" above the faults is only their container.
    while (
        len(outermost := columns[candidates[0]]) == 1
        and outermost <= faults
        and any(columns[k] & faults for k in candidates[1:])
    ):
        del candidates[0]
    complete = [k for k in candidates if has_healthy_and_fault_names(columns[k])]
    column = (complete or candidates)[0]

    # "baseline/{K001,KA04}": names that state no fault may only be containers of the labels.
    is_container = len(columns[column]) == 1 or not columns[column] & faults
    has_choice_below = any(len(names) > 1 for names in columns[column + 1 :])
    if is_container and has_choice_below and "healthy" not in map(str.casefold, columns[column]):
        return None

    distinct = set(rows)
    # "outer/normal" is healthy by one level and faulty by another.
    is_outermost_complete = complete == candidates[:1]
    if not is_outermost_complete and any(
        has_healthy_and_fault_names(set(row[candidates[0] :])) for row in distinct
    ):
        return None
    # "north/healthy" beside "healthy": a label that states nothing contains another label.
    labels = columns[column] & conditions
    for row in distinct:
        if row[column:] and row[column] not in labels and labels.intersection(row[column:]):
            return None
    # A condition in a few subdirectories, as in "b/bad" beside "a" and "b", is no level of labels.
    labelled = [row for row in rows if row[column:] or conditions.intersection(row)]
    parents = {row[:k] for row in distinct if labels & set(row[column:]) for k in range(column + 1)}
    is_covered = all(
        row[:column] in parents or (not row[column:] and conditions.intersection(row))
        for row in distinct
    )
    return column if is_covered and 2 * len(labelled) > len(rows) else None


def _states_condition(name: str) -> bool:
    return states_healthy(name) or states_fault(name)


def _get_columns(rows: Sequence[DirectoryNames]) -> list[set[str]]:
    depth = max(map(len, rows), default=0)
    return [{row[k] for row in rows if row[k:]} for k in range(depth)]


def _format_levels(paths: Sequence[DirectoryNames]) -> str:
    columns = enumerate(_get_columns(paths), 1)
    return "; ".join(
        f"level {level} has {format_list(sorted(names), 6)}" for level, names in columns
    )
