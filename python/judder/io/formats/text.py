"""Tables of numbers in text: CSV, TSV, TXT and LabVIEW's LVM."""

from io import TextIOWrapper
from itertools import chain
from typing import IO

from charset_normalizer import from_bytes

from judder.io import spool, units
from judder.io.columns import interpret_columns
from judder.io.contents import Contents, Signal
from judder.io.formats import header
from judder.io.formats.dialect import TableDialect, classify_cell, split_cells
from judder.io.formats.layout import NoTableError, detect_dialect
from judder.io.formats.rows import RowParser
from judder.io.limits import MAX_HEADER_LINES, MAX_LINE_LENGTH, ReadError, check_channel_count
from judder.io.reader import Source
from judder.io.recording import TYPICAL_MAX_CHANNELS

BLOCK_CHARACTERS = 1 << 19
_SNIFF_LINES = MAX_HEADER_LINES + 50

# The likeliest first: one "²" or "é" among numbers fits nearly any code page.
_ENCODINGS = [
    *("utf_8", "utf_16", "utf_32", "cp1252", "utf_16_le", "utf_16_be"),
    *("cp1250", "cp1251", "gb18030", "cp932"),
]


def read(source: Source) -> Contents:
    """Return the columns of a text file."""
    with decode_file(source.file) as text:
        return parse_table(text, source.decimal)


def decode_file(file: IO[bytes], sniff_bytes: int = 1 << 12) -> IO[str]:
    """Return `file` as text, in the encoding detected in its first `sniff_bytes` (-1: all)."""
    head = file.read(sniff_bytes).rstrip(bytes(range(128, 256)))  # drop a partial character
    file.seek(0)
    matches = from_bytes(head, cp_isolation=_ENCODINGS)
    encodings = [name for match in matches for name in match.could_be_from_charset]
    return TextIOWrapper(file, min(encodings, key=_ENCODINGS.index, default="utf_8"), "replace")


def parse_table(text: IO[str], decimal: str | None) -> Contents:
    """Parse a table with one sample per row or, if it is wide and short, one signal per row."""
    blocks = iter(lambda: text.read(BLOCK_CHARACTERS) + _read_rest_of_line(text), "")
    head, lines = "", [""]
    for block in blocks:
        head = (head + block).lstrip("\ufeff")
        lines = head.split("\n", _SNIFF_LINES)
        if len(lines) > _SNIFF_LINES or len(head) >= MAX_LINE_LENGTH:
            break
    if head[:256].rstrip("\0").count("\0") > 1:
        raise ReadError("is not text, nor in another format that judder reads.")
    dialect = detect_dialect(lines[:_SNIFF_LINES], decimal)
    header_lines, data_lines = lines[: dialect.first_row], lines[dialect.first_row :]

    parser = RowParser(dialect)
    is_wide = len(dialect.columns) > TYPICAL_MAX_CHANNELS
    if is_wide and sum(map(bool, data_lines)) <= TYPICAL_MAX_CHANNELS and not next(blocks, ""):
        titles = dialect.split_row(header_lines[-1]) if header_lines else []
        has_index = titles[:3] == ["", "0", "1"]  # as pandas writes them
        columns = [_parse_wide_row(line, dialect, has_index) for line in data_lines if line.strip()]
    else:
        check_channel_count(len(dialect.columns))
        first_block = head[sum(map(len, header_lines)) + len(header_lines) :]
        values = spool.concatenate_blocks(parser.parse_blocks(chain([first_block], blocks)))
        if parser.row_count < 2 and header_lines:
            raise NoTableError("has no table of numbers, only a single row.")
        columns = [Signal("", column, locate_sample=parser.locate_sample) for column in values.T]
        header.assign_column_names(columns, header_lines, dialect)
        _assign_suffix_units(columns, dialect.split_row(data_lines[0]), dialect)
    metadata = header.apply_header_settings(columns, header_lines, dialect)
    contents = interpret_columns(columns)
    contents.metadata |= metadata
    if parser.row_count:
        first_line, last_line = map(parser.locate_sample, (0, parser.row_count - 1))
        contents.notes = [f"The samples run from {first_line} to {last_line}."]
    return contents


def _assign_suffix_units(columns: list[Signal], cells: list[str], dialect: TableDialect) -> None:
    """Set units from rows such as "0.126 g", where spaces make the unit a separate cell."""
    for column, position in zip(columns, dialect.columns, strict=True):
        if dialect.delimiter is None and cells[position + 1 :]:
            column.unit = column.unit or units.find_known_unit(cells[position + 1])


def _parse_wide_row(line: str, dialect: TableDialect, has_index: bool) -> Signal:
    """Parse a signal that is written on one line, optionally after its name or its index."""
    cells = split_cells(line.rstrip(dialect.delimiter), dialect.delimiter)
    name = cells[0] if classify_cell(cells[0]) == "text" else ""
    column = "\n".join(cell or '""' for cell in cells[bool(name or has_index) :])
    (values,) = RowParser(TableDialect("\t", ("number",), dialect.decimal)).parse_blocks([column])
    return Signal(name, values[:, 0])


def _read_rest_of_line(text: IO[str]) -> str:
    if len(line := text.readline(MAX_LINE_LENGTH)) == MAX_LINE_LENGTH:
        raise ReadError(f"has a line over the limit of {MAX_LINE_LENGTH:,} characters.")
    return line
