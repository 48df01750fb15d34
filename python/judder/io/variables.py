"""Extraction of signals from the nested, named variables of MAT and NPZ files."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judder.io import names, timing
from judder.io.columns import interpret_columns, is_row_counter
from judder.io.contents import Contents, Signal
from judder.io.limits import MAX_CHANNELS, MAX_VARIABLES, ReadError, check_variable_limits
from judder.io.reader import Source
from judder.io.recording import TYPICAL_MAX_CHANNELS, format_list

MIN_SIGNAL_LENGTH = 32  # among several arrays, a shorter one holds settings

_CWRU_NAME = re.compile(r"X(\d+)_?(DE|FE|BA)_time")
_CHANNEL_NAME = re.compile(r"(.*?)[xyz]|[xyz](_.*|acc.*)|(.*(?:ch|chan|channel)_?)\d+", re.I)


def interpret_variables(variables: dict[str, Any], source: Source) -> Contents:
    """Return the signals, time axes and metadata among `variables`."""
    leaves = dict(islice(_flatten_variables(variables, "", 0), MAX_VARIABLES + 1))
    check_variable_limits(len(leaves))
    numeric = {name: value for name, value in leaves.items() if value.dtype.kind in "fiu"}
    arrays = {name: value for name, value in numeric.items() if value.ndim <= 2 and value.size > 1}
    if len(arrays) > 1:
        arrays = {name: a for name, a in arrays.items() if max(a.shape) >= MIN_SIGNAL_LENGTH}
    if not arrays:
        found = [f"{name or 'an array'} ({a.dtype.name}, {a.shape})" for name, a in leaves.items()]
        raise ReadError(f"holds no time signal{', only ' if found else ''}{format_list(found, 6)}.")

    largest = max(arrays, key=lambda name: arrays[name].size)
    if source.channel in ("rows", "columns") and arrays[largest].ndim == 2:
        arrays = {largest: arrays[largest].ravel("C" if source.channel == "rows" else "F")}
    contents, has_channel, spectrum_lengths = Contents([]), source.channel is not None, set()
    for name, values in arrays.items():
        base_name, unit = names.split_unit(name.rpartition(".")[2])
        role = names.get_role(base_name)
        is_ramp = values.ndim == 1 and len(arrays) > 1 and timing.is_ramp(values)
        if is_ramp and role == "frequency":
            spectrum_lengths.add(len(values))
        is_named_axis = role == "time" and (is_ramp or len(arrays) == 1)
        if values.ndim == 2:
            is_default = name == largest and not (role or has_channel)
            part = _split_matrix(name, values, reject_ambiguous=is_default)
        elif is_named_axis or (is_ramp and not role and not is_row_counter(values)):
            part = Contents([], [Signal(name, values, unit)])
        else:
            # A single variable is named after its file more often than after its sensor.
            part = Contents([Signal(name, values, unit, base_name if len(arrays) > 1 else None)])
        for signal in part.signals:
            signal.excluded_by_default |= is_ramp or role not in (None, "time", "frequency")
            signal.group = signal.group or name
        contents.signals += part.signals
        contents.axes += part.axes
    for signal in contents.signals:  # a workspace often holds a signal beside its spectrum
        signal.excluded_by_default |= len(signal.values) in spectrum_lengths
    _group_channels(contents)
    scalars = {name: value.item() for name, value in leaves.items() if value.size == 1}
    _apply_settings(contents, scalars)
    _apply_cwru_names(contents, leaves, Path(source.name).stem)
    return contents


def _flatten_variables(value: Any, name: str, depth: int) -> Iterator[tuple[str, NDArray[Any]]]:
    """Yield each leaf of nested structs and cells with its MATLAB path, such as "a.b{2}"."""
    check_variable_limits(0, depth)
    if hasattr(value, "_fieldnames"):  # a struct in a cell, which SciPy leaves as an object
        value = {key: getattr(value, key) for key in value._fieldnames}
    elif isinstance(value, np.ndarray) and value.dtype.names:
        value = {key: value[key] for key in value.dtype.names}
    if isinstance(value, dict):
        # dSPACE and others store each channel as a struct with its Name and its Data.
        if isinstance(value.get("Name"), str) and value["Name"] and "Data" in value:
            name = f"{name.rpartition('.')[0]}.{value['Name']}".lstrip(".")
            value = {"": value["Data"]}
        for key, item in value.items():
            yield from _flatten_variables(item, f"{name}.{key}".strip("."), depth + 1)
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        for index, item in enumerate(value if isinstance(value, list) else value.flat):
            yield from _flatten_variables(item, f"{name}{{{index + 1}}}", depth + 1)
    elif isinstance(value, np.ndarray | np.generic | str | int | float):
        yield name, np.asarray(value).squeeze()


def _split_matrix(name: str, values: NDArray[Any], *, reject_ambiguous: bool) -> Contents:
    """Split a matrix into channels along its shorter axis, which is ambiguous if that is long."""
    rows = values if values.shape[0] <= values.shape[1] else values.T
    if len(rows) > TYPICAL_MAX_CHANNELS and reject_ambiguous:
        raise ReadError(
            f"holds a {values.shape[0]:,} × {values.shape[1]:,} matrix, which may be pieces of "
            "one signal or many channels. Pass --channel rows or --channel columns to join those "
            "end to end, or the channels or the variable to read, e.g. --channel 0,1."
        )
    columns = [Signal("", row, group=name or " ") for row in rows[:MAX_CHANNELS]]
    contents = interpret_columns(columns)
    for index, signal in enumerate(contents.signals):
        signal.name = f"{name}[{index}]" if name else ""
        signal.excluded_by_default |= len(rows) > TYPICAL_MAX_CHANNELS
    return contents


def _group_channels(contents: Contents) -> None:
    """Group the vectors that share a time axis, or whose names differ only by axis or number."""
    axis_lengths = {len(axis.values) for axis in contents.axes if not axis.group}
    for signal in contents.signals:
        parent = signal.name.rpartition(".")[0]
        if signal.channel and len(signal.values) in axis_lengths:
            signal.group = f"{parent} of {len(signal.values)}"
        elif match := _CHANNEL_NAME.fullmatch(signal.channel or ""):
            signal.group = f"{parent} {match.groups()} of {len(signal.values)}"


def _apply_settings(contents: Contents, scalars: dict[str, Any]) -> None:
    """Give each signal the sample rate and the unit that are stored nearest to it."""
    settings: dict[str | None, list[tuple[str, Any]]] = {}
    for name, value in scalars.items():
        base_name, unit = names.split_unit(name.rpartition(".")[2])
        role = "interval" if base_name == "Ts" else names.get_role(base_name)
        if isinstance(value, str) and re.fullmatch(r"\d+(\.\d+)?", value.strip()):
            value = float(value)
        if role == "unit" and isinstance(value, str):
            settings.setdefault(role, []).append((name, value))
        elif not isinstance(value, int | float) or not 0 <= value < np.inf:
            continue
        elif role in ("rpm", "load"):
            contents.metadata[role] = float(value)
        elif role in ("rate", "interval") and value:
            parse_rate = timing.parse_stated_rate if role == "rate" else timing.convert_interval
            if rate := parse_rate(value, name, unit):
                settings.setdefault("rate", []).append((name, rate))
    if isinstance(scalars.get("bearing.rate"), int | float) and "bearing.sr" in scalars:
        contents.metadata["rpm"] = 60.0 * scalars["bearing.rate"]  # MFPT: the shaft's, in Hz

    parents = {signal.name.rpartition(".")[0] for signal in contents.signals}

    def find_nearest(kind: str, parent: str) -> list[Any]:
        pairs = [(name.rpartition(".")[0], value) for name, value in settings.get(kind, [])]
        siblings = [value for owner, value in pairs if owner == parent]
        return siblings or [value for owner, value in pairs if not owner or owner not in parents]

    for signal in contents.signals:
        parent = signal.name.rpartition(".")[0]
        signal.rates = find_nearest("rate", parent)
        stated_units = set(find_nearest("unit", parent))
        signal.unit = signal.unit or (stated_units.pop() if len(stated_units) == 1 else None)


def _apply_cwru_names(contents: Contents, leaves: dict[str, NDArray[Any]], stem: str) -> None:
    """Read X105_DE_time as channel DE of record 105, and prefer the record in the file's `stem`."""
    matches = {signal: m for signal in contents.signals if (m := _CWRU_NAME.fullmatch(signal.name))}
    stem_numbers = [int(number) for number in re.findall(r"\d+", stem)]
    own_records = {match[1] for match in matches.values() if int(match[1]) in stem_numbers}
    for signal, match in matches.items():
        signal.group, signal.channel = match.groups()
        signal.excluded_by_default = bool(own_records) and signal.group not in own_records
    ranks = {signal: ("DE", "FE", "BA").index(match[2]) for signal, match in matches.items()}
    contents.signals.sort(key=lambda signal: ranks.get(signal, 3))
    if own_records and f"X{min(own_records)}RPM" not in leaves:
        contents.metadata.pop("rpm", None)
