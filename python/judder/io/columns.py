"""Classification of a table's columns as signals, time axes, row counters or conditions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judder.io import names, spool, timing, units
from judder.io.contents import Contents, Signal
from judder.io.limits import ReadError
from judder.io.recording import format_list, split_words

_SNIFF_ROW_COUNT = 4096


def interpret_columns(columns: list[Signal]) -> Contents:
    """Sort `columns` into signals and time axes, and extract the metadata. Modifies `columns`."""
    contents, ramps = Contents([]), []
    for column in columns:
        if column.values.dtype.kind in "Mm":
            column.name, column.unit = "time", "s"
            column.values = (column.values - column.values[:1]) / np.timedelta64(1, "s")
        column.channel, unit = names.split_unit(column.name)
        column.unit = column.unit or unit
        role = names.get_role(column.channel) or names.get_role(column.unit or "")
        has_time_name = role == "time" and column.channel != "T"  # T may be a temperature
        is_time = timing.parse_time_unit(column.unit) or has_time_name
        is_ramp = not is_time and len(columns) > 1 and timing.is_ramp(column.values)
        if is_ramp and role == "frequency" and not contents.axes:
            raise ReadError(f"holds a spectrum against {column.name}, not a time signal.")
        role = role if _is_role_plausible(role, column) else None
        if is_time or (role == "time" and is_ramp):
            time_units = filter(timing.parse_time_unit, split_words(column.name))
            column.unit = column.unit or next(time_units, None)
            contents.axes.append(column)
            continue
        contents.signals.append(column)
        if role == "derived" or (role and len(columns) > 1):  # a single signal may be named Fault
            column.excluded_by_default = True
            _interpret_condition(column, role, columns, contents.metadata)
        elif is_ramp and not _is_named_as_vibration(column):
            ramps.append(column)

    only_ramps = all(signal.excluded_by_default or signal in ramps for signal in contents.signals)
    for column in ramps:
        step = np.nanmean(np.diff(column.values[:_SNIFF_ROW_COUNT].astype(np.float64)))
        if not only_ramps or not (contents.axes or step > 1 / timing.MIN_UNITLESS_RATE):
            _add_unnamed_ramp(column, columns[: columns.index(column)], contents)
    if columns[::2] == contents.axes:  # a time column for each signal
        for axis, signal in zip(columns[::2], columns[1::2], strict=False):
            signal.axis = axis
    return contents


def check_not_interleaved(row_names: Sequence[str]) -> None:
    """Raise ReadError if `row_names` cycles (x, y, z, x, ...): the rows are not one signal."""
    cycle = list(dict.fromkeys(row_names))
    period = len(cycle)
    is_periodic = 1 < period <= len(row_names) / 3 and row_names[period:] == row_names[:-period]
    if is_periodic and all(cycle):
        raise ReadError(f"has rows for {format_list(cycle)} in turn. Give each its own column.")


def is_row_counter(values: NDArray[Any]) -> bool:
    """Return whether `values` mostly rises by 1. It may wrap; larger steps are clock ticks."""
    return len(values) > 1 and bool(np.mean(np.diff(values[:_SNIFF_ROW_COUNT]) == 1) > 0.9)


def _add_unnamed_ramp(ramp: Signal, left_columns: list[Signal], contents: Contents) -> None:
    """Classify `ramp` as a row counter or a time axis.

    Nearly constant, unnamed columns to its left hold the date, the hour or an id, and are excluded.
    """
    constant_columns = [c for c in left_columns if not c.name and _is_nearly_constant(c)]
    for column in (*constant_columns, ramp):
        column.excluded_by_default = True
    if is_row_counter(ramp.values):
        _record_counter_gap(ramp)
    elif not (constant_columns and ramp.values[-1] < ramp.values.max()):  # a subsecond field wraps
        contents.signals.remove(ramp)
        contents.axes.append(ramp)


def _record_counter_gap(counter: Signal) -> None:
    """Describe in `counter.gap` the first skipped row number, if there is one."""
    for start, block in spool.iterate_overlapping_blocks(counter.values):
        if len(jumps := np.flatnonzero(block[1:] > block[:-1] + 1)):
            previous, current = block[jumps[0] : jumps[0] + 2]
            location = counter.locate_sample(start + int(jumps[0]) + 1)
            change = f"its row counter goes from {previous:.0f} to {current:.0f}"
            counter.gap = f"has a gap before {location}: {change}."
            return


def _interpret_condition(
    column: Signal, role: str, columns: list[Signal], metadata: dict[str, Any]
) -> None:
    """Store the median of a speed or load column in `metadata`, or of a rate in `columns`."""
    role = "rpm" if role == "speed" and (column.unit or "").lower() == "rpm" else role
    if role == "counter" and is_row_counter(column.values):
        _record_counter_gap(column)
    elif role in ("rpm", "load", "rate"):
        values = column.values[:: 1 + len(column.values) // spool.BLOCK_LENGTH]
        if not len(valid_values := values[values >= 0]):
            return
        median = timing.compute_lower_median(valid_values)
        if role != "rate":
            metadata[role] = median
        elif rate := timing.parse_stated_rate(median, column.name, column.unit):
            for other in columns:
                other.rates = [rate]


def _is_role_plausible(role: str | None, column: Signal) -> bool:
    """Return whether the values fit `role`: a column named SR, ID or Fault may be a sensor."""
    if role not in ("counter", "rate", "note"):
        return role not in ("frequency", "interval")
    head = column.values[:_SNIFF_ROW_COUNT]
    oscillates = np.count_nonzero(head[1:] < head[:-1]) > 0.26 * len(head)  # 0 1 2 3 0 gives 0.25
    return not oscillates or (role == "note" and bool((head == np.rint(head)).all()))


def _is_nearly_constant(column: Signal) -> bool:
    head = column.values[:_SNIFF_ROW_COUNT]
    return int(np.count_nonzero(head[1:] != head[:-1])) < 0.01 * len(head)


def _is_named_as_vibration(column: Signal) -> bool:
    has_vibration_name = {"acc", "accel", "vib"} & {*split_words(column.name)}
    return bool(units.find_known_unit(column.unit or "") or has_vibration_name)
