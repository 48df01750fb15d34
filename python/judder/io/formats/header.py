"""Parsing of the lines above a text table: names, units, the sample rate and the speed."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from judder.io import names, timing
from judder.io.contents import Signal
from judder.io.formats.dialect import NUMBER, TableDialect, classify_cell, split_cells

_KEY = re.compile(r"[\s#%/*\"]*([^\d:=,;\t\"]+)[\s:=,;\"]*")
_GROUPED_DIGITS = re.compile(r"(\d{1,3})([ ,.'\xa0\u202f])(?!\1\b)(\d{3})(?![\d.,]*\d)")
_MAX_SNIFF_LENGTH = 20_000  # characters of a line


def assign_column_names(columns: list[Signal], lines: list[str], dialect: TableDialect) -> None:
    """Set the names and units of `columns` from the title rows nearest to the table."""
    rows = [_parse_title_row(line, dialect) for line in _drop_blank_lines(lines)[-6:]]
    while len(columns) > 1 and rows and not rows[-1]:  # a sensitivity or a gain for each column
        rows.pop()
    above, middle, last = (row or [] for row in [None, None, None, *rows][-3:])
    if _are_units(middle) and above and all(above) and not all(last):  # a row of remarks
        middle, last = above, middle
    may_be_names = all(last) and len(set(last)) == len(last) and not (middle and all(middle[1:]))
    if len(last) > 1 and all(map(timing.parse_time_unit, last)):
        last = []  # these are the units of each signal's time axis
    elif _are_units(last) and not may_be_names and not dialect.labview:
        for column, unit in zip(columns, last, strict=True):
            column.unit = unit.strip("()[]-") or None
        last = middle
    if all(last[len(columns) > 1 :]):
        for column, title in zip(columns, last, strict=False):
            column.name = title
    for column, position in zip(columns, dialect.columns, strict=True):
        if dialect.kinds[position] == "clock" or column.name == "X_Value":
            column.name, column.unit = "time", "s"
    for cells in map(dialect.split_row, lines if dialect.labview else ()):
        for column, position in zip(columns, dialect.columns, strict=True):
            if cells[0] == "Y_Unit_Label":
                column.unit = column.unit or cells[position] or None
            elif cells[0] == "X_Dimension" and cells[1].lower() != "time":
                column.name, column.unit, column.excluded_by_default = cells[1], None, True


def apply_header_settings(
    columns: list[Signal], lines: list[str], dialect: TableDialect
) -> dict[str, Any]:
    """Set the header's rate and unit on `columns`, and return the header's metadata."""
    metadata: dict[str, Any] = {}
    rates: list[timing.Rate | None] = []
    for title, text in _iterate_settings(_drop_blank_lines(lines), dialect):
        key, key_unit = names.split_unit(title)
        role = names.get_role(key)
        if role == "unit" and not dialect.labview:
            _assign_units(columns, list(filter(names.is_unit, re.split(r"[\t,;\"]+", text))))
        elif role and (quantity := _parse_quantity(text, dialect.decimal, role)):
            value, unit = quantity[0], key_unit or quantity[1]
            if role == "rpm" or (role == "speed" and unit.lower() == "rpm"):
                metadata["rpm"] = value
            elif role == "rate":
                rates.append(timing.parse_stated_rate(value, "its header", unit))
            elif role == "interval":
                unit = "s" if dialect.labview else unit
                rates.append(timing.convert_interval(value, "its header", unit))
    for column in columns:
        column.rates = list(dict.fromkeys(filter(None, rates)))
    return metadata


def _assign_units(columns: list[Signal], units: list[str]) -> None:
    """Assign `units`, one for all signals or one for each, to the signals that have none."""
    signals = [c for c in columns if names.get_role(names.split_unit(c.name)[0]) != "time"]
    units = [unit for unit in units if not timing.parse_time_unit(unit)]
    units = units[:1] * len(signals) if len(set(units)) == 1 else units
    if len(units) == len(signals):
        for column, unit in zip(signals, units, strict=True):
            if not column.unit and not names.split_unit(column.name)[1]:
                column.unit = unit


def _drop_blank_lines(lines: list[str]) -> list[str]:
    return [line[:_MAX_SNIFF_LENGTH] for line in lines if line.strip(' \t,;|"-=_*#')]


def _iterate_settings(lines: list[str], dialect: TableDialect) -> Iterator[tuple[str, str]]:
    """Yield each candidate (key, value), with the value after the key or in the line below it."""
    for line in lines:
        for match in _KEY.finditer(line, 0, 500):
            if value := line[match.end() : match.end() + 80]:
                yield match[1].strip(), value
    for keys, values in pairwise(split_cells(line[:500], dialect.delimiter) for line in lines):
        if "number" not in map(classify_cell, keys):
            yield from (p for p in zip(keys, values, strict=False) if NUMBER.fullmatch(p[1]))


def _parse_title_row(line: str, dialect: TableDialect) -> list[str] | None:
    """Return the titles of the parsed columns, or None if `line` is not a row of titles."""
    line = re.sub(r"^\s*(#(?![\t,;])|%(?![\t,;])|//) *", "", line)
    cells, width = split_cells(line, dialect.delimiter), len(dialect.kinds)
    if dialect.delimiter is None and len(cells) != width:  # titles with spaces in them
        cells = re.split(r"\s{2,}|\t", line.strip())
        if len(cells) != width:
            cells = re.split(r"\s+(?![(\[])", line.strip())
    spare_count = 2 if dialect.delimiter and width > 1 else 0  # for mostly empty comment columns
    if any(cells[width + spare_count :]) or not cells or re.search(r"=|:(\s|$)", cells[0]):
        return None
    cells += [""] * (width - len(cells))
    titles = [cells[column] for column in dialect.columns]
    is_setting = names.get_role(cells[0]) not in (None, "time", "counter")  # "Speed,1772 rpm"
    for title in titles:
        is_value = title != "-" and classify_cell(title) in ("number", "clock")
        if is_value or (is_setting and title[:1].isdigit()):
            return None
    return titles


def _are_units(titles: list[str]) -> bool:
    nonempty = [title for title in titles if title]
    unit_count = sum(names.is_unit(title) or title[0] in "([" for title in nonempty)
    return unit_count > len(nonempty) / 2


def _parse_quantity(text: str, decimal: str, role: str) -> tuple[float, str] | None:
    """Return (value, unit): (25.6, "kHz") for "25,6 kHz", and (12000, "Hz") for "12,000 Hz".

    If the table has no `decimal` mark, the point in "800.000 Hz" is one, but the point in
    "25.600 Hz" groups thousands.
    """
    if not decimal and (role == "interval" or not re.match(r"[1-6]?\d\.", text)):
        decimal = "."
    grouped = _GROUPED_DIGITS.match(text)
    if grouped and grouped[2] != decimal and grouped[1] != "0" and not re.search(r"\d ?[kK]", text):
        text = grouped[1] + grouped[3] + text[grouped.end() :]
    elif re.match(r"(\d+),\1\b", text):  # once for each channel
        text = text.replace(",", " ")
    match = re.match(r"(\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?)[\s,;\"(\[]*([^\W\d]*)", text)
    return (float(match[1].replace(",", ".")), match[2]) if match else None
