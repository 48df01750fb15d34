"""Detection of a text table's dialect: its delimiter, decimal mark, columns and first row."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import islice

import numpy as np

from judder.io import names
from judder.io.columns import check_not_interleaved
from judder.io.formats.dialect import (
    CAPTION,
    NUMBER,
    TableDialect,
    classify_cell,
    detect_delimiter,
    parse_number,
    split_cells,
)
from judder.io.limits import MAX_CHANNELS, MAX_HEADER_LINES, ReadError

_MAX_SNIFF_CELLS = 4 * MAX_CHANNELS  # per line
# A number with a unit, a prefix, grouped digits or a sign in the wrong place.
_AFFIXED = re.compile(r"[(\[]?[-+]?\d[\d\s',]*(\.[\d\s',]+)?[)\]]?(?P<unit>\D*)|.*[\s=>]-?\d+\.\d+")
_INTEGER_PAIR = re.compile(r"\s*[-+]?\d+,-?\d+\s*")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


class NoTableError(ReadError):
    """Text without rows of numbers."""


def detect_dialect(lines: list[str], decimal: str | None) -> TableDialect:
    """Infer the row format from the last of `lines`, then find the first row in that format."""
    if max(map(len, lines)) > 2 * _MAX_SNIFF_CELLS:
        lines = list(map(_truncate_line, lines))
    last_lines = list(islice(filter(re.compile(r"\d").search, reversed(lines)), 20))
    row_format = _detect_row_format(last_lines)
    start = _find_first_row(lines, row_format)
    is_ambiguous = row_format.kinds == ("number",) and any(map(_INTEGER_PAIR.fullmatch, last_lines))
    if is_ambiguous and _is_comma_delimiter(lines, start, decimal):
        row_format = TableDialect(",", ("number", "number"))
        start = _find_first_row(lines, row_format)
    if start > MAX_HEADER_LINES:
        raise ReadError(f"has more than the limit of {MAX_HEADER_LINES:,} lines above its numbers.")

    kinds = list(row_format.kinds)
    rows = [row_format.split_row(line) for line in lines[start : start + 2 + 64 // len(kinds)]]
    for index, column in zip(range(len(kinds)), zip(*rows, strict=False), strict=False):
        first_kinds = (_classify_cells(row, row_format)[index] for row in rows[:2])
        if not kinds[index] and all(kind == "number" for kind in first_kinds):
            kinds[index] = "number"  # a column that is shorter than the others
        elif kinds[index] == "text":
            _check_text_column(column, index)
        elif kinds[index] and not decimal:
            _check_thousands(column, index)

    cells = [cell for row in (*rows, *map(row_format.split_row, last_lines[:5])) for cell in row]
    comma_count = sum(1 for cell in cells if "," in cell and NUMBER.fullmatch(cell))
    point_cells = (cell for cell in cells if "." in cell and NUMBER.fullmatch(cell))
    points_prevail = any(islice(point_cells, max(comma_count - 1, 0), None))  # at least as many
    decimal = decimal or ("." if points_prevail else "," if comma_count else "")
    labview = lines[0].startswith("LabVIEW Measurement")
    header = frozenset(lines[:start])
    return TableDialect(row_format.delimiter, tuple(kinds), decimal, start, header, labview)


def _truncate_line(line: str) -> str:
    delimiter = detect_delimiter(line)
    return (delimiter or " ").join(line.split(delimiter, _MAX_SNIFF_CELLS)[:_MAX_SNIFF_CELLS])


def _detect_row_format(lines: list[str]) -> TableDialect:
    """Return the delimiter and the column kinds that `lines` vote for.

    Each line votes for the delimiter that leaves the largest fraction of it as numbers.
    """
    # With signs removed and digits zeroed, most lines are equal and are classified once.
    templates = re.sub(r"\d\d+", "00", re.sub(r"-(?<!\w-)(?=\d)", "", "\n".join(lines)))
    templates = templates.translate(str.maketrans("123456789", "0" * 9))
    votes: dict[tuple[str | None, tuple[str, ...]], float] = defaultdict(float)
    for line, count in Counter(templates.split("\n")).items():
        delimiter, kinds, numeric_fraction = _classify_line(line)
        if numeric_fraction:
            votes[delimiter, kinds] += count * numeric_fraction**2
    if not votes:
        raise NoTableError(f"has no table of numbers in its first {MAX_HEADER_LINES:,} lines.")
    return TableDialect(*max(votes, key=votes.__getitem__))


def _classify_line(line: str) -> tuple[str | None, tuple[str, ...], float]:
    """Return the best delimiter, the kinds of its cells, and the fraction of `line` in numbers."""
    results = {}

    def score_delimiter(delimiter: str | None) -> float:
        cells = split_cells(line, delimiter)
        kinds = tuple(map(classify_cell, cells))
        is_prose = delimiter is None and kinds.count("text") > kinds.count("number") + 1
        size = sum(len(cell) for cell, kind in zip(cells, kinds, strict=True) if kind != "text")
        fraction = size / len(line) if "number" in kinds and not is_prose else 0.0
        results[delimiter] = delimiter, kinds, fraction
        return fraction

    return results[detect_delimiter(line, score_delimiter, default="\t")]


def _find_first_row(lines: list[str], dialect: TableDialect) -> int:
    """Return the index in `lines` of the first row of data."""

    def is_complete_row(index: int) -> bool:
        if index >= len(lines):
            return True
        cells = dialect.split_row(lines[index])
        kinds = _classify_cells(cells, dialect)
        pairs = zip(kinds, dialect.kinds, strict=False)
        kinds_match = all(a == b or (a, b) == ("", "text") for a, b in pairs)
        is_dash_row = len(cells) > 1 and {*cells} <= {"-", ""}  # placeholders for units
        has_extra_number = "number" in kinds[len(dialect.kinds) :]
        return kinds_match and not (has_extra_number or is_dash_row)

    def is_settings_row(index: int) -> bool:
        """Return whether the line holds the values below keys such as "SampleRate,RPM"."""
        if not index or is_complete_row(index + 1):
            return False
        keys = dialect.split_row(lines[index - 1])
        return any(names.get_role(names.split_unit(key)[0]) in ("rate", "interval") for key in keys)

    def is_damaged_row(index: int) -> bool:
        """Return whether the line is a row with a bad cell, which must not pass as a header."""
        line = lines[index]
        cells = split_cells(line, dialect.delimiter)
        kinds = _classify_cells(cells, dialect)
        if line.strip() == '""':  # as pandas writes NaN in a single column
            return True
        has_timestamp = kinds[:1] == ["clock"] and dialect.kinds[0] == "clock"
        if len(cells) == 1 or not (has_timestamp or any(map(NUMBER.fullmatch, cells))):
            return False  # a single number is a sample count
        pairs = zip(kinds, dialect.kinds, strict=False)
        bad_count = sum(actual == "text" != expected for actual, expected in pairs)
        if not bad_count or (kinds[0] == "number" and not cells[0].isdigit()):
            return "text" not in kinds[len(dialect.kinds) :]
        if bad_count > 1 or len(cells) != len(dialect.kinds) or dialect.is_non_data_line(line):
            return False
        if kinds[0] != "text" or dialect.kinds[0] == "text":
            return True
        if CAPTION.match(cells[0]) or names.get_role(names.split_unit(cells[0])[0]):
            return False
        above = list(map(classify_cell, dialect.split_row(lines[index - 1]))) if index else []
        return above.count("text") >= len(dialect.columns) or bool(re.search(r"\d\.\d", cells[0]))

    start = next(i for i in range(len(lines) + 1) if is_complete_row(i) and not is_settings_row(i))
    start = min(start, len(lines) - 1)
    while start and is_damaged_row(start - 1):
        start -= 1
    return start + _has_numbered_header(lines[start : start + 64], dialect)


def _classify_cells(cells: list[str], dialect: TableDialect) -> list[str]:
    """Classify `cells`, ignoring a caption and its value beside the table (Tektronix)."""
    kinds = list(map(classify_cell, cells))
    for index in range(min(len(kinds), len(dialect.kinds)) - 1):
        if kinds[index] == "text" and dialect.kinds[index : index + 2] == ("", ""):
            kinds[index : index + 2] = "", ""
    return kinds


def _check_text_column(column: Sequence[str], index: int) -> None:
    """Raise if a text column, which would be skipped, holds samples or channel names."""
    affixed = [match for cell in column if (match := _AFFIXED.fullmatch(cell))]
    numbers = [m[0] for m in affixed if not m["unit"] or names.is_unit(m["unit"])]
    if len(set(numbers)) > max(2, len(column) / 2):
        example = next((cell for cell in numbers if classify_cell(cell) == "text"), numbers[0])
        raise ReadError(f"has {example!r} in column {index + 1}. Save it as a plain number.")
    check_not_interleaved(column)


def _check_thousands(column: Sequence[str], index: int) -> None:
    """Raise if `column` seems to have thousands separators, which would pass as decimal marks."""
    if not any(map(str.isdigit, column)):
        return
    numbers = [cell.lstrip("-+") for cell in column if NUMBER.fullmatch(cell)]
    with_separator = [cell for cell in numbers if not cell.isdigit()]
    if (
        2 < len(with_separator) < 0.9 * len(numbers)
        and all(map(_THOUSANDS.fullmatch, with_separator))
        and max(int(cell) for cell in numbers if cell.isdigit()) >= 100
    ):
        raise ReadError(
            f"has {with_separator[0]!r} among whole numbers in column {index + 1}. Save it "
            "without thousands separators, or pass --decimal if that is a decimal mark."
        )


def _has_numbered_header(lines: list[str], dialect: TableDialect) -> bool:
    """Return whether the first line is pandas' column names 0, 1, 2, and not a row of data."""
    titles = [cell for cell in dialect.split_row(lines[0]) if cell]
    if len(lines) < 2 or not titles or titles != list(map(str, range(len(titles)))):
        return False
    rows = list(map(dialect.split_row, lines))
    cells = [row[dialect.columns[0]] for row in rows]
    if not cells[0]:  # the corner above the index
        return bool(cells[1])
    below = np.array([parse_number(cell, "") for cell in cells[1:] if NUMBER.fullmatch(cell)])
    if len(titles) > 1 and len(below) > 1 and (steps := np.diff(below)).min() >= 0:
        return not steps.min() / 2 <= below[0] <= 2 * steps.max()  # unless time starts from it
    if len(titles) > 1:  # only small integers begin with 0, 1 by chance
        has_fractions = not any(cell.lstrip("-").isdigit() for cell in rows[1])
        return has_fractions or bool(len(below) > 32 and np.ptp(below) > 30)
    # A single 0 is kept as a sample, unless the signal never comes near 0.
    return bool(len(below) > 32 and np.abs(below).min() > 2 * np.ptp(below))


def _is_comma_delimiter(lines: list[str], start: int, decimal: str | None) -> bool:
    """Return whether `1,5` is two integers, from `decimal`, the other rows or the header."""
    if decimal:
        return decimal == "."
    if lines[0] == ",0":  # pandas' header for an index and one column
        return True
    rows = (row for row in map(str.strip, lines[start:]) if classify_cell(row.strip('"')) != "text")
    if any(re.match(r'"|-0,|-?,|.*,0\d|.*[eE]|[^,]+$', row) for row in rows):
        return False
    if any(",-" in line and _INTEGER_PAIR.fullmatch(line) for line in lines):
        return True
    header = next((line for line in reversed(lines[:start]) if line.strip()), "")
    if header and not re.search(r"[:=]", header) and header.count(",") < 2:
        return "," in header
    raise ReadError(
        f"has {lines[start].strip()!r} at line {start + 1}, which could be one number or two "
        "columns. Pass --decimal , for one column or --decimal . for two."
    )
