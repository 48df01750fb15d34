"""Parsing of the rows of a text table: a kernel parses regular lines, and Python the rest."""

from array import array
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, compress, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from judder.backend import cpu
from judder.io.formats.dialect import TableDialect, classify_cell, parse_number, parse_time_of_day
from judder.io.limits import MAX_FOOTER_LINES, ReadError

_SWAP_MARKS = bytes.maketrans(b",.", b".,")


class _Block(NamedTuple):
    text: bytes
    values: NDArray[Any]
    kernel: Callable[[int, NDArray[Any]], tuple[int, int, list[int]]]
    parsed: tuple[int, int, list[int]]  # row count, end offset, and the row after each blank


class RowParser:
    """Parses blocks of complete lines, and tracks the line number of each row."""

    def __init__(self, dialect: TableDialect) -> None:
        self.dialect = dialect
        self.row_count = 0
        self.skipped_lines = array("q")  # the index of the row after each skipped line
        self.clock_states: dict[int, tuple[float, float]] = {}  # last time and hours added
        self.pending_error: str | None = None  # raised if rows follow a supposed footer
        self.footer_line_count = 0

    def locate_sample(self, row: int) -> str:
        """Return "line N" for the row with the index `row`."""
        return f"line {self.dialect.first_row + 1 + row + bisect_right(self.skipped_lines, row)}"

    def parse_blocks(self, blocks: Iterable[str]) -> Iterator[NDArray[Any]]:
        """Yield a (rows, columns) array for each block."""
        return map(self._finish_block, _map_threaded(self._start_block, iter(blocks)))

    def _start_block(self, block: str) -> _Block:
        """Run the kernel up to the first irregular line, if there is one. Thread-safe."""
        text = (block if block.endswith("\n") else block + "\n").encode()
        dialect, normalized, delimiter = self.dialect, text, self.dialect.delimiter or " "
        if dialect.decimal == "," or not (dialect.decimal or delimiter == "," or b"." in text):
            normalized, delimiter = text.translate(_SWAP_MARKS), delimiter.replace(",", ".")
        kinds = "".join(kind[:1] or "e" for kind in dialect.kinds)
        kernel = partial(cpu.parse_rows, normalized, delimiter, kinds)
        line_count = np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n"))
        values = np.empty((line_count, len(dialect.columns)), order="F")
        return _Block(text, values, kernel, kernel(0, values))

    def _finish_block(self, block: _Block) -> NDArray[Any]:
        """Parse the rest of `block`, alternating between Python and the kernel. Call in order."""
        dialect, first_row = self.dialect, self.row_count
        text, values, kernel, (parsed_count, offset, blank_rows) = block
        while True:
            if parsed_count and self.pending_error:
                raise ReadError(self.pending_error)
            self.skipped_lines.extend(self.row_count + row for row in blank_rows)
            self.row_count += parsed_count
            if not (end := text.find(b"\n", offset) + 1):
                break
            if row := self._parse_irregular_line(text[offset : end - 1].decode()):
                values[self.row_count - first_row] = row
                self.row_count += 1
            parsed_count, offset, blank_rows = kernel(end, values[self.row_count - first_row :])
        values = values[: self.row_count - first_row]
        for index, column in enumerate(dialect.columns):
            if dialect.kinds[column] == "clock" and len(values):
                self._unwrap_clock(values[:, index], column)
        return values

    def _parse_irregular_line(self, line: str) -> list[float] | None:
        """Parse a line that the kernel stopped at. Return None for a comment or a footer."""
        dialect, cells = self.dialect, self.dialect.split_row(line)
        is_blank = not any(compress(cells, dialect.kinds)) and line.strip() != '""'
        if is_blank or dialect.is_non_data_line(line):
            self.skipped_lines.append(self.row_count)
            return None
        try:
            row = [self._parse_cell(cells[column], column) for column in dialect.columns]
            for cell in cells[len(dialect.kinds) :]:
                if classify_cell(cell) == "number":
                    raise ReadError(f"one value too many, {cell!r},")
        except ReadError as error:
            location = self.locate_sample(self.row_count)
            message = f"has {error} at {location}. Correct or remove that line."
            self.pending_error = self.pending_error or message
            self.footer_line_count += 1
            if dialect.may_be_footer(line) and self.footer_line_count <= MAX_FOOTER_LINES:
                return None
        if self.pending_error:
            raise ReadError(self.pending_error)
        return row

    def _parse_cell(self, cell: str, column: int) -> float:
        try:
            if cell and self.dialect.kinds[column] == "clock":
                return parse_time_of_day(cell)
            return parse_number(cell, self.dialect.decimal)
        except ValueError:
            raise ReadError(f"{cell[:40]!r}, which is not a number,") from None

    def _unwrap_clock(self, times: NDArray[Any], column: int) -> None:
        """Add in place the hours that a clock drops at midnight, at 1 PM, or hourly (mm:ss)."""
        last_time, added_hours = self.clock_states.get(column, (times[0], 0.0))
        drops = np.fmax(-np.diff(times, prepend=last_time), 0)
        hours = added_hours + np.cumsum(np.round(drops / 3600))
        self.clock_states[column] = times[-1], hours[-1]
        times += 3600 * hours


def _map_threaded(function: Callable[[str], _Block], blocks: Iterator[str]) -> Iterator[_Block]:
    """Map `function` over `blocks` in order on several threads, with few blocks in memory."""
    thread_count = min(cpu.num_threads(), 8)  # more would wait for the decoding thread
    first = list(islice(blocks, 2 * thread_count))
    if thread_count == 1 or len(first) < 4:  # starting threads costs about one block
        yield from map(function, chain(first, blocks))
        return
    with ThreadPoolExecutor(thread_count) as pool:
        futures = deque(pool.submit(function, block) for block in first)
        while futures:
            futures.extend(pool.submit(function, block) for block in islice(blocks, 1))
            yield futures.popleft().result()
