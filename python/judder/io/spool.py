"""Arrays that may be larger than memory, backed by memory-mapped files."""

import mmap
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

IN_MEMORY_BYTES = 1 << 27
BLOCK_LENGTH = 1 << 20  # samples


def concatenate_blocks(blocks: Iterable[NDArray[Any]], expected_bytes: int = 0) -> NDArray[Any]:
    """Concatenate blocks of one type, into a mapped temporary file if they are large."""
    blocks, buffered, byte_count = iter(blocks), [], 0
    for block in blocks:
        buffered.append(block)
        byte_count += block.nbytes
        if max(byte_count, expected_bytes) > IN_MEMORY_BYTES:
            break
    else:
        return np.concatenate(buffered) if buffered[1:] else buffered[0]

    with TemporaryFile() as file:
        for block in chain(buffered, blocks):
            file.write(np.ascontiguousarray(block).data)
        return _map_file(file, block.dtype).reshape(-1, *block.shape[1:])


def iterate_blocks(samples: NDArray[Any], size: int) -> Iterator[NDArray[Any]]:
    """Yield blocks of `size` samples along the last axis, releasing mapped pages after each."""
    for start in range(0, samples.shape[-1], size):
        yield samples[..., start : start + size]
        release_pages(samples)


def iterate_overlapping_blocks(values: NDArray[Any]) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yield (start, block) for blocks of about equal length that overlap by one value."""
    block_length = 1 + len(values) // (1 + len(values) // BLOCK_LENGTH)
    for start in range(0, max(len(values) - 1, 1), block_length):
        yield start, values[start : start + block_length + 1]
        release_pages(values)


def stack_rows(
    rows: Sequence[NDArray[Any]], factors: Sequence[float] | None = None
) -> NDArray[Any]:
    """Stack `rows` of equal length as (rows, time) floats, each multiplied by its factor."""
    dtype = np.result_type(np.float32, *{row.dtype for row in rows})
    dtype = dtype if dtype == np.float32 else np.dtype(np.float64)
    if factors is None and len(rows) == 1 and rows[0].dtype == dtype and rows[0].flags.contiguous:
        return np.asarray(rows[0])[None]
    length, block_length = len(rows[0]), 1 + BLOCK_LENGTH // len(rows)

    def stack_block(start: int, stop: int) -> NDArray[Any]:
        values = np.array([row[start:stop] for row in rows], dtype)
        return values if factors is None else values * np.array(factors, dtype)[:, None]

    if len(rows) * length * dtype.itemsize <= IN_MEMORY_BYTES:
        return stack_block(0, length)
    row_offsets = set(np.diff([row.ctypes.data for row in rows]).tolist()) or {0}
    same_base = all(row.base is rows[0].base and row.strides == rows[0].strides for row in rows)
    needs_no_conversion = factors is None and {row.dtype for row in rows} == {dtype}
    if needs_no_conversion and same_base and rows[0].base is not None and len(row_offsets) == 1:
        # The rows are evenly spaced in one array, so a view suffices.
        return as_strided(rows[0], (len(rows), length), (*row_offsets, *rows[0].strides))
    with TemporaryFile() as file:
        for start in range(0, length, block_length):  # one pass: rows may be interleaved on disk
            for index, part in enumerate(stack_block(start, start + block_length)):
                file.seek((index * length + start) * dtype.itemsize)
                file.write(part.data)
            release_pages(rows[0])
        return _map_file(file, dtype).reshape(len(rows), length)


def release_pages(values: Any) -> None:
    """Drop the resident pages of a memory-mapped array. They are reloaded on access."""
    while values is not None and not isinstance(getattr(values, "base", None), mmap.mmap):
        values = getattr(values, "base", None)
    # A copy-on-write mapping would lose its changes. Windows trims mappings by itself.
    if getattr(values, "mode", "c") != "c" and hasattr(mmap, "MADV_DONTNEED"):
        values.base.madvise(mmap.MADV_DONTNEED)


def _map_file(file: IO[bytes], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Map `file` as a 1-d array, which keeps a temporary file alive until it is freed."""
    file.flush()
    return np.asarray(np.memmap(file, dtype, "r+"))
