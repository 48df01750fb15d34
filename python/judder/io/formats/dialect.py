"""The dialect of a text table: delimiter detection, and the parsing of lines and cells."""

import csv
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

DELIMITERS = "\t;|,"  # in order of precedence: a comma may be a decimal mark
NUMBER = re.compile(r"[-+−]?(\d+([.,]\d+|\.)?|[.,]\d+)([eEdD][-+−]?\d+)?")
CLOCK = re.compile(r"(?:(\d{1,2}):)?(\d\d):(\d\d(?:[.,]\d+)?)(?::(\d{2,6}))?")
# The first cell of a line that holds a setting or a statistic for each column.
CAPTION = re.compile(
    r".*([:=]|sensitiv|gain|offset|scale|range|cal|min|max|rms|total|sum|mean|aver|mittel|std)",
    re.IGNORECASE,
)

_MISSING = re.compile(r"[-+]?(nan|inf|infinity)|n/?a|null|none|-|#(#+|n/a|[a-z/0]+[!?])", re.I)
_TIMESTAMP = re.compile(
    rf"([-\w/., ]+[ T_])?{CLOCK.pattern} ?([AP]M|Z|UTC|[-+]\d\d(:?\d\d)?)?|{NUMBER.pattern} sec",
    re.IGNORECASE,
)
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


@dataclass(frozen=True)
class TableDialect:
    """The delimiter, column kinds, decimal mark and header of a text table."""

    delimiter: str | None  # None is any run of spaces
    kinds: tuple[str, ...] = ()  # of each column: "number", "clock", "text" or "" for empty
    decimal: str = "."  # empty if all numbers so far are integers
    first_row: int = 0  # the index of the first line of data
    header_lines: frozenset[str] = frozenset()
    labview: bool = False

    @cached_property
    def columns(self) -> list[int]:
        """The indices of the numeric and clock columns, which are the ones that are parsed."""
        return [column for column, kind in enumerate(self.kinds) if kind in ("number", "clock")]

    def split_row(self, line: str) -> list[str]:
        """Split `line` into cells, padded with empty ones to the column count."""
        cells = split_cells(line, self.delimiter)
        return cells + [""] * (len(self.kinds) - len(cells))

    def is_non_data_line(self, line: str) -> bool:
        """Return whether `line` is a comment or a repeated header, as in LabVIEW's segments."""
        if self.labview and re.match(r"[A-Z*](?!aN|nf)", line):
            return True
        return line in self.header_lines or (
            line.lstrip().startswith(("#", "%", "//"))
            and classify_cell(self.split_row(line)[0]) == "text"
        )

    def may_be_footer(self, line: str) -> bool:
        """Return whether `line` may be a footer, such as "End of data", and not a malformed row."""
        if re.match(r"\W*\d", line):
            return False
        cells = self.split_row(line)
        kinds = list(map(classify_cell, cells))
        has_caption = kinds[0] == "text" != self.kinds[0] and CAPTION.match(cells[0])
        return bool(has_caption) or 2 * kinds.count("number") <= len(self.columns)


def detect_delimiter(
    line: str, score: Callable[[str | None], Any] = bool, default: str | None = None
) -> str | None:
    """Return the delimiter in `line` that has the highest `score`, or None for whitespace.

    Text files, streams and manifests differ only in `score`. `default` is a candidate even if
    `line` lacks it, as a single column does. A tie goes to the first of `DELIMITERS`, and last to
    whitespace.
    """
    candidates = [mark for mark in DELIMITERS if mark in line or mark == default]
    has_whitespace = default is None or " " in line or "\t" in line
    return max([*candidates, None] if has_whitespace else candidates, key=score)


def split_cells(line: str, delimiter: str | None) -> list[str]:
    """Split `line` at `delimiter`, or at whitespace for None, into unquoted, stripped cells."""
    line = line.strip("\x1a")  # the end-of-file mark of DOS
    line = line if line.isascii() else line.translate(_FULL_WIDTH)
    if '"' not in line:
        return list(map(str.strip, line.split(delimiter)))
    line = line if delimiter else line.strip().replace("\t", " ")
    row = csv.reader([line], delimiter=delimiter or " ", skipinitialspace=True)
    return list(map(str.strip, next(row)))


def classify_cell(cell: str) -> str:
    """Return "number" (which includes missing values), "clock", "text", or "" if empty."""
    if NUMBER.fullmatch(cell) or _MISSING.fullmatch(cell):
        return "number"
    return cell and ("clock" if len(cell) < 50 and _TIMESTAMP.fullmatch(cell) else "text")


def parse_number(cell: str, decimal: str) -> float:
    """Parse `cell`; NaN if it is empty. The other decimal mark raises: it may group thousands."""
    if not cell or _MISSING.fullmatch(cell):
        return float(cell) if "inf" in cell.lower() else math.nan
    if not NUMBER.fullmatch(cell) or {",": ".", ".": ","}.get(decimal, "?") in cell:
        raise ValueError(cell)
    return float(cell.lower().replace(",", ".").replace("−", "-").replace("d", "e"))


def parse_time_of_day(cell: str) -> float:
    """Return the seconds since midnight. The date is ignored, so its order need not be known."""
    if cell.endswith(" sec"):  # a MATLAB duration
        return parse_number(cell.removesuffix(" sec"), "")
    if not (match := CLOCK.search(cell)):
        raise ValueError(cell)
    hours, minutes, seconds, fraction = match.groups()
    seconds = f"{seconds}.{fraction}" if fraction else seconds.replace(",", ".")
    return int(hours or 0) * 3600 + int(minutes) * 60 + float(seconds)
