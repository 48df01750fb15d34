"""The parsed contents of a file, and the selection of a recording from them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import islice, pairwise
from typing import Any

from numpy.typing import NDArray

from judder.io import spool, timing, units
from judder.io.limits import ReadError, check_channel_count
from judder.io.recording import (
    Channel,
    Recording,
    describe_invalid,
    find_channels,
    find_first_invalid,
    format_list,
)


@dataclass(eq=False)
class Signal:
    """A column, a variable or a channel of a file."""

    name: str  # in full, as the file has it; empty if it has none
    values: NDArray[Any]
    unit: str | None = None
    channel: str | None = None  # the name that a model matches, the same in every file
    group: str = ""  # signals of one group were recorded together
    rates: list[timing.Rate] = field(default_factory=list)
    excluded_by_default: bool = False  # read only if `channel` names it
    axis: "Signal | None" = None  # its own time column, where each has one
    gap: str = ""  # the error message, if this is a row counter that skips
    locate_sample: Callable[[int], str] = "sample {:,}".format

    def __str__(self) -> str:
        return f"{self.name or 'unnamed'} ({len(self.values):,} samples)"


@dataclass
class Contents:
    """The signals, time axes, metadata and notes that a format's `read` found in a file."""

    signals: list[Signal]
    axes: list[Signal] = field(default_factory=list)  # time axes, matched by group and length
    metadata: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @staticmethod
    def merge_parts(parts: dict[str, "Contents"]) -> "Contents":
        """Merge the sheets of a workbook or the groups of a TDMS file, each as its own group."""
        merged = Contents([])
        for title, part in parts.items():
            for signal in part.signals + part.axes if len(parts) > 1 else ():
                signal.name, signal.group = f"{title}/{signal.name}", title
            merged.signals += part.signals
            merged.axes += part.axes
            merged.metadata = part.metadata if len(parts) == 1 else {}
        return merged


def select_recording(
    contents: Contents, sample_rate: float | str | None, channel: Channel | None, unit: str | None
) -> Recording:
    """Return the recording that `channel` selects or, without it, the file's only one."""
    selected = _select_signals(contents.signals, channel)
    check_channel_count(len(selected))
    if not len(selected[0].values):
        raise ReadError("has no samples.")
    samples = spool.stack_rows([signal.values for signal in selected])
    try:
        return _build_recording(samples, selected, contents, sample_rate, unit)
    except ValueError:  # if a sample is invalid, report it with its location in the file
        if not (invalid := find_first_invalid(samples)):
            raise
    signal, problem = selected[invalid[0]], describe_invalid(samples[invalid])
    location = signal.locate_sample(invalid[1]) + (f" in {signal.name}" if signal.name else "")
    raise ReadError(f"has {problem} at {location}. Fill it in, or cut the file there.")


def _build_recording(
    samples: NDArray[Any],
    selected: list[Signal],
    contents: Contents,
    sample_rate: float | str | None,
    unit: str | None,
) -> Recording:
    rates = [] if str(sample_rate).endswith("!") else _collect_rates(selected, contents)
    notes = [f"The sample rate is by {rate.source}." for rate in rates[-1:]] + contents.notes
    if excluded := [str(signal) for signal in contents.signals if signal not in selected]:
        notes.append(f"Left out, unless named with --channel: {format_list(excluded)}.")
    file_units = tuple(units.canonicalize_unit(signal.unit) for signal in selected)
    for file_unit in filter(None, file_units):
        if unit and file_unit != units.canonicalize_unit(unit):
            remedy = "Leave out --unit, or correct it."
            raise ReadError(f"is in {file_unit}, not in the {unit} given. {remedy}")
    channels = tuple(signal.channel or "" for signal in selected)
    has_names = all(channels) and len(set(channels)) == len(channels)
    placeholders = tuple(map(str, range(len(selected))))  # names prevent a transposition
    recording = Recording(
        samples,
        timing.resolve_sample_rate(rates, sample_rate),
        channels=channels if has_names else placeholders,
        unit=unit or file_units,
        metadata=contents.metadata,
        notes=tuple(notes),
    )
    vars(recording).update(channels=channels if has_names else None)
    return recording


def _select_signals(signals: list[Signal], channel: Channel | None) -> list[Signal]:
    defaults = [signal for signal in signals if not signal.excluded_by_default]
    if channel is not None and signals:
        try:  # an index is meaningful only within one group
            selected = _find_signals(defaults, channel, indices=_is_one_group(defaults))
        except ReadError:
            selected = _find_signals(signals, channel, indices=not defaults)
    elif not (selected := defaults):
        found = f", only {format_list([signal.name for signal in signals])}" if signals else ""
        raise ReadError(f"holds no time signal{found}.")
    elif not _is_one_group(selected):
        raise ReadError(
            f"holds several unrelated signals: {format_list(list(map(str, selected)))}. "
            f"Pass --channel with the names to read, e.g. --channel '{selected[0].name}'."
        )
    if len({len(signal.values) for signal in selected}) > 1:
        raise ReadError(
            f"has channels of different lengths: {format_list(list(map(str, selected)))}. "
            "Pass --channel with those that were recorded together."
        )
    return selected


def _collect_rates(selected: list[Signal], contents: Contents) -> list[timing.Rate]:
    """Return the rates from the header and the time axes. Raise at a gap or a disagreement."""
    group, length = selected[0].group, len(selected[0].values)

    def is_aligned(other: Signal) -> bool:
        return other.group in ("", group) and len(other.values) == length

    @cache
    def estimate_rate(axis: Signal) -> timing.Rate | None:
        source = f"its time axis {axis.name}".strip()
        return timing.estimate_axis_rate(axis.values, axis.unit, source, axis.locate_sample)

    if gaps := [other.gap for other in contents.signals if other.gap and is_aligned(other)]:
        raise ReadError(f"{gaps[0]} {timing.GAP_REMEDY}")
    axes = list(filter(is_aligned, contents.axes))
    axes.sort(key=lambda axis: not timing.parse_time_unit(axis.unit))  # prefer one with a unit
    rates = {}
    for signal in selected:
        axis_rates = filter(None, map(estimate_rate, [signal.axis] if signal.axis else axes))
        if signal_rates := [*signal.rates, *islice(axis_rates, 1)]:
            rates[signal] = signal_rates
    final_rates = {signal.name: signal_rates[-1] for signal, signal_rates in rates.items()}
    if not all(a.agrees_with(b.value) for a, b in pairwise(final_rates.values())):
        items = [f"{name} ({rate.round_value():,.10g} Hz)" for name, rate in final_rates.items()]
        raise ReadError(f"has channels at different rates: {format_list(items)}. Pass --channel.")
    return list(dict.fromkeys(rate for signal_rates in rates.values() for rate in signal_rates))


def _find_signals(signals: list[Signal], channel: Channel, *, indices: bool) -> list[Signal]:
    """Match `channel` against the channel names or, failing that, the full names."""
    try:
        rows = find_channels(channel, [signal.channel or "" for signal in signals], indices=indices)
    except ReadError:
        rows = find_channels(channel, [signal.name for signal in signals], indices=indices)
    return [signals[row] for row in rows]


def _is_one_group(signals: list[Signal]) -> bool:
    return len({signal.group for signal in signals}) == 1
