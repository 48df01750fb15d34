"""Incremental reading of samples from a pipe. A frame is one value for each column."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from io import BufferedIOBase
from itertools import cycle
from math import nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judder._arrays import Float64Array
from judder.backend import cpu
from judder.io.formats.dialect import DELIMITERS, detect_delimiter
from judder.io.names import is_unit, split_unit
from judder.io.recording import Channel, find_channels, format_list
from judder.io.units import find_known_unit, get_conversion_factor

_CHUNK_BYTES = 1 << 20  # also the maximum line length
_MAX_HEADER_LINES = 100
_NOT_TEXT_MESSAGE = (
    "The stream does not begin with lines of numbers. For raw samples pass --format, "
    "e.g. --format float32; if a column is not a number, pick the others with --channel."
)


def read_binary_stream(pipe: BufferedIOBase, dtype: str, columns: int) -> Iterator[NDArray[Any]]:
    """Yield (columns, time) chunks of interleaved little-endian numbers of type `dtype`."""
    sample_type = np.dtype(dtype).newbyteorder("<")
    frame_bytes, pending = sample_type.itemsize * columns, b""
    while received := pipe.read1(_CHUNK_BYTES):
        pending += received
        complete_bytes = len(pending) - len(pending) % frame_bytes
        yield np.frombuffer(pending[:complete_bytes], sample_type).reshape(-1, columns).T
        pending = pending[complete_bytes:]
    if pending:
        raise ValueError(
            f"The stream ended {len(pending)} bytes into a frame of {frame_bytes}. "
            "Check --format and --streams."
        )


def read_text_stream(
    pipe: BufferedIOBase,
    columns: int,
    channel: str | None = None,
    decimal: str = ".",
    model_names: tuple[str, ...] | None = None,
    model_units: tuple[str | None, ...] | None = None,
) -> Iterator[Float64Array]:
    """Yield (columns, time) chunks from text with one line per frame.

    Lines before the first frame are a header. After it, a value that cannot be parsed is NaN.
    `channel` selects columns. A header's names are matched to `model_names`, as a file's are, and
    its units are converted to `model_units`.
    """
    if decimal not in (".", ","):
        raise ValueError(f"decimal must be '.' or ',', got {decimal!r}.")
    parser = _TextStreamParser(columns, channel, decimal, model_names, model_units)
    yield from map(parser.parse_block, _read_blocks(pipe))
    if parser.header and not parser.selected:
        raise ValueError(_NOT_TEXT_MESSAGE)


@dataclass
class _TextStreamParser:
    """Infers the columns from the first frame. A kernel then parses the lines of that format."""

    columns: int
    channel: str | None
    decimal: str
    model_names: tuple[str, ...] | None
    model_units: tuple[str | None, ...] | None
    header: list[str] = field(default_factory=list)
    gains: Float64Array | None = None  # for each selected column, unless all are 1
    selected: list[int] = field(default_factory=list)
    width: int = 0
    delimiter: str = ""  # the kernel's; empty if it could not split the first frame
    separator: re.Pattern[str] = field(
        init=False
    )  # splits irregular lines, with any mix of delimiters

    def parse_block(self, block: bytes) -> Float64Array:
        """Return the (columns, time) samples of `block`, which holds complete lines."""
        offset = 0
        while not self.selected:
            if offset == len(block):
                return np.empty((self.columns, 0))
            line, end = _read_line(block, offset)
            offset = offset if line is not None and self._try_first_frame(line) else end

        parsed_columns = sorted({*self.selected, self.width - 1})  # the last detects a short line
        kinds = "".join("tn"[cell] for cell in np.bincount(parsed_columns))
        normalized = block.replace(b",", b".") if self.decimal == "," else block
        rows, row_count = np.empty((block.count(b"\n"), len(parsed_columns))), 0
        irregular_frames: dict[int, list[float]] = {}
        while offset < len(block):
            if self.delimiter:
                out = rows[row_count:]
                parsed, offset, _ = cpu.parse_rows(normalized, self.delimiter, kinds, offset, out)
                row_count += parsed
            line, offset = _read_line(block, offset)
            if line is not None:
                irregular_frames[row_count] = self._parse_frame(line)
                row_count += 1
        frames = rows[:row_count, np.searchsorted(parsed_columns, self.selected)]
        frames[np.isnan(rows[:row_count, -1])] = nan
        if irregular_frames:
            frames[list(irregular_frames)] = list(irregular_frames.values())
        return (frames if self.gains is None else frames * self.gains).T

    def _try_first_frame(self, line: str) -> bool:
        """Configure the parser and return True if `line` is a frame; else add it to the header."""
        # "|" is a delimiter only if there is no other, so that a title such as |a| stays whole.
        delimiter = detect_delimiter(line, lambda d: (d != self.decimal, d is not None, d != "|"))
        delimiters = DELIMITERS if delimiter == "|" else DELIMITERS.replace("|", "")
        self.separator = re.compile(f" *[{delimiters.replace(self.decimal, '')}] *| +")
        cells = self.separator.split(line)
        rows = [_split_header_line(text, delimiters, len(cells)) for text in self.header]
        rows = [row for row in rows if len(row) == len(cells)]
        # A frame's values are not names, but "time,0,1" is a header that resembles a frame.
        unnamed = [""] * len(cells) if re.search(r"\d", cells[0]) else cells
        model_names = self.model_names or ()
        title_rows = [row for row in reversed(rows) if not all(map(is_unit, row))]
        naming_rows = [row for row in title_rows if _has_channels(row, model_names)]
        titles = [*naming_rows, *title_rows, unnamed][0]
        names, units = map(list, zip(*map(split_unit, titles), strict=True))
        if rows and all(map(is_unit, rows[-1])):
            units = [cell.strip("()[]") for cell in rows[-1]]

        names_every_column = len(model_names) == self.columns and _has_channels(names, model_names)
        requested = self.channel or (model_names if names_every_column else None)
        if _parse_number(cells[-1]) is None or (_parse_number(cells[0]) is None and not requested):
            if len(self.header) == _MAX_HEADER_LINES:
                raise ValueError(_NOT_TEXT_MESSAGE)
            self.header.append(line)
            return False
        candidates = titles if self.channel else names
        self.selected = _select_columns(candidates, self.columns, requested, line)
        self.width = len(cells)
        if len(model_names) > 1 and titles is not unnamed:
            self.selected = self._match_channels(names, model_names)
        if self.model_units:
            self.gains = _compute_gains([units[index] for index in self.selected], self.model_units)
        self.delimiter = (delimiter or " ") if len(line.split(delimiter)) == len(cells) else ""
        return True

    def _match_channels(self, names: list[str], model_names: tuple[str, ...]) -> list[int]:
        """Return the selected columns, with those of each stream in the order of `model_names`.

        Columns of other names keep their order only if `channel` selected them, or if they belong
        to several streams, which need names of their own.
        """
        matched, channel_count = [], len(model_names)
        for first in range(0, self.columns, channel_count):
            columns = self.selected[first : first + channel_count]
            stream_names = [names[column] for column in columns]
            has_any_name = any(_has_channels(stream_names, [name]) for name in model_names)
            if _has_channels(stream_names, model_names):
                order = find_channels(model_names, stream_names, indices=False)
                matched += [columns[index] for index in order]
            elif not has_any_name and (self.channel or self.columns > channel_count):
                matched += columns
            else:
                raise ValueError(
                    f"The stream has the columns {format_list(stream_names)}, but the model takes "
                    f"{format_list(model_names)}. Choose with --channel, in the model's order."
                )
        return matched

    def _parse_frame(self, line: str) -> list[float]:
        cells = self.separator.split(line)
        if len(cells) != self.width:
            return [nan] * len(self.selected)
        values = [_parse_number(cells[index]) for index in self.selected]
        return [nan if value is None else value for value in values]


def _compute_gains(
    units: list[str | None], model_units: tuple[str | None, ...]
) -> Float64Array | None:
    """Return the factor from each column's unit to its channel's, or None if all are 1."""
    known_units = [find_known_unit(unit or "") for unit in units]
    try:
        gains = np.array(list(map(get_conversion_factor, known_units, cycle(model_units))))
    except ValueError as error:
        raise ValueError(f"The stream {error} Scale its samples to the model's unit.") from None
    return gains if (gains != 1).any() else None


def _split_header_line(line: str, delimiters: str, column_count: int) -> list[str]:
    """Split at `delimiters` or, if those give another `column_count`, at spaces between titles."""
    line = line.lstrip("#% ")
    titles = re.split(rf"\s*[{delimiters}]\s*", line)
    if len(titles) != column_count:
        titles = re.split(r"\s+(?![(\[])", line)
    return [title.strip('"') for title in titles]


def _read_line(block: bytes, offset: int) -> tuple[str | None, int]:
    """Return the line at `offset`, or None if it is blank, and the offset of the next line."""
    end = block.find(b"\n", offset) + 1 or offset
    line = block[offset:end].removeprefix(BOM_UTF8).decode(errors="replace").strip()
    return line.rstrip(",;|") if line else None, end


def _read_blocks(pipe: BufferedIOBase) -> Iterator[bytes]:
    """Yield blocks of complete lines, each line ending in a newline."""
    pending = b""
    while True:
        received = pipe.read1(_CHUNK_BYTES)
        text = (pending + (received or b"\n")).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        lines, end, pending = text.rpartition(b"\n")
        if len(pending) > _CHUNK_BYTES:
            raise ValueError(_NOT_TEXT_MESSAGE)
        yield lines + end
        if not received:
            return


def _parse_number(cell: str) -> float | None:
    try:
        return float(cell.strip('"').replace(",", "."))
    except ValueError:
        return None


def _has_channels(names: list[str], channels: Sequence[str]) -> bool:
    try:
        return bool(find_channels(channels, names, indices=False))
    except ValueError:
        return False


def _select_columns(names: list[str], count: int, channel: Channel | None, line: str) -> list[int]:
    """Return the indices of the `count` columns that `channel` selects; by default all."""
    try:
        selected = find_channels(channel, names) if channel else list(range(len(names)))
    except ValueError as error:
        raise ValueError(f"The stream {error}") from None
    if len(selected) != count:
        raise ValueError(
            f"The stream gives {len(selected)} values a line ({line[:60]!r}), but the monitor "
            f"takes {count}. Pick columns with --channel, or pass --streams or --decimal."
        )
    return selected
