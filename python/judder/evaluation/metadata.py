"""The metadata table of a data set, including which of its recordings share samples."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from judder.backend import parallel
from judder.diagnosis.sampling import as_recordings, get_label, make_type_error
from judder.features.resampling import get_resampling_ratio
from judder.io import Entry, Recording
from judder.io.recording import format_unique_names
from judder.signal.duplicates import (
    MIN_COARSE_OVERLAP,
    Fingerprint,
    align_recordings,
    compute_fingerprint,
)
from judder.signal.levels import compute_moments

LazyRecording = Entry | Recording

_RMS_SAMPLE_COUNT = 1 << 17  # the RMS is measured on this many leading samples
_MAX_CACHED_BYTES = 1 << 28  # for all recordings together


def list_recordings(recordings: Iterable[Recording] | Recording) -> Sequence[LazyRecording]:
    """List the recordings. A data set's entries stay unread, so that each worker reads its own."""
    items = list(getattr(recordings, "entries", as_recordings(recordings)))
    if not items:
        raise ValueError("recordings is empty. Pass judder.read_dataset(directory).")
    for item in items:
        if not isinstance(item, LazyRecording):
            raise make_type_error(item)
    return items


def load_recording(item: LazyRecording) -> Recording:
    """Return `item` as a recording, reading its file if it is an `Entry`."""
    return item.read() if isinstance(item, Entry) else item


class _CachedReader:
    """An entry's reader that caches a recording of up to `max_bytes`. Pickling drops the cache."""

    def __init__(self, reader: Callable[..., Recording], max_bytes: int) -> None:
        self.reader, self.max_bytes = reader, max_bytes
        self.cached: Recording | None = None

    def __call__(self, *arguments: Any, **options: Any) -> Recording:
        recording = self.cached or self.reader(*arguments, **options)
        self.cached = recording if recording.samples.nbytes <= self.max_bytes else None
        return recording

    def __reduce__(self) -> tuple[Any, ...]:
        return _CachedReader, (self.reader, self.max_bytes)


def cache_readers(items: Sequence[LazyRecording]) -> list[Any]:
    """Give each entry a caching reader, so that its file is parsed once and not in every fold."""
    max_bytes = _MAX_CACHED_BYTES // len(items)
    return [
        replace(entry, reader=_CachedReader(entry.reader, max_bytes))
        if isinstance(entry, Entry)
        else entry
        for entry in items
    ]


def build_metadata_table(items: Sequence[LazyRecording], n_jobs: int | None = None) -> Any:
    """Return the rows of `build_rows`, with levels, as a pandas table for the splitters."""
    import pandas as pd

    map_items = partial(parallel.parallel_map, description="Reading", n_jobs=n_jobs)
    return pd.DataFrame(build_rows(items, map_items, with_levels=True))


def build_rows(
    items: Sequence[LazyRecording],
    map_items: Callable[..., Iterator[Any]] = map,
    *,
    with_levels: bool = False,
) -> list[dict[str, Any]]:
    """Return a row for each recording: its metadata and the columns below.

    `recording` is its index, `_length` its sample count and `_channels` its channel names.
    Recordings that share samples have the same `_source`, and extend from `_begin` to `_end` on
    that source's time axis, which runs from 0 to 1. `with_levels` adds each channel's `_rms` and
    `_units`. `map_items` is `map` or a parallel equivalent.
    """
    rows: list[dict[str, Any]] = []

    def iterate_fingerprints() -> Iterator[tuple[int, Fingerprint]]:
        for row, fingerprint in map_items(partial(_read_row, with_levels), items):
            rows.append(row)
            yield len(rows) - 1, fingerprint
        # A resampled copy matches only at one rate, so fingerprint again at the lowest rate.
        rates = {i: row["sample_rate"] for i, row in enumerate(rows) if row["sample_rate"]}
        rates = {i: rate for i, rate in rates.items() if rows[i]["_length"] >= MIN_COARSE_OVERLAP}
        min_rate = min(rates.values(), default=None)
        if indices := [i for i in rates if get_resampling_ratio(rates[i], min_rate) != (1, 1)]:
            compute = partial(_compute_resampled_fingerprint, min_rate)
            yield from zip(indices, map_items(compute, [items[i] for i in indices]), strict=True)

    axes = align_recordings(iterate_fingerprints())
    first_indices: dict[tuple[Any, ...], int] = {}
    for index, row in enumerate(rows):  # join channels of one file that are listed separately
        first = first_indices.setdefault((row["path"], row["label"], row["_length"]), index)
        if row["path"] and row["_channels"] != rows[first]["_channels"]:
            axes.join_recordings(first, index)
    columns = {name: column.tolist() for name, column in axes.get_columns().items()}
    return [
        row
        | {"recording": index, "path": row["path"] or f"Recording {index + 1}"}
        | {name: column[index] for name, column in columns.items()}
        for index, row in enumerate(rows)
    ]


def get_duplicate_warnings(table: Any) -> Iterator[str]:
    """Yield warnings about the recordings that share samples."""
    duplicates = table[table.duplicated("_source", keep=False)]
    if len(duplicates):
        yield (
            f"{len(duplicates)} recordings share samples with another, or were recorded with it: "
            f"{format_unique_names(duplicates.sort_values('_source', kind='stable')['path'])}. "
            "No fold has the same segment in both training and test."
        )
    label_counts = duplicates.groupby("_source")["label"].transform("nunique")
    if paths := format_unique_names(duplicates["path"][label_counts > 1]):
        yield f"The same samples have different labels in {paths}."


def _read_row(with_levels: bool, item: LazyRecording) -> tuple[dict[str, Any], Fingerprint]:
    """Read a recording, and return its row of the table and its fingerprint."""
    recording = load_recording(item)
    row = recording.metadata | {
        "path": recording.path,
        "label": get_label(recording),
        "sample_rate": recording.sample_rate,
        "_length": recording.samples.shape[1],
        "_channels": recording.channels,
    }
    if with_levels:
        leading_samples = recording.samples[:, :_RMS_SAMPLE_COUNT]
        rms = [compute_moments(channel).variance ** 0.5 for channel in leading_samples]
        row |= {"_units": recording.units, "_rms": rms}
    return row, compute_fingerprint(recording.samples)


def _compute_resampled_fingerprint(sample_rate: float | None, item: LazyRecording) -> Fingerprint:
    recording = load_recording(item)
    return compute_fingerprint(recording.samples, recording.sample_rate, sample_rate)
