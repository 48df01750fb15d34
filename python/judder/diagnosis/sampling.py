"""An evenly spaced sample of the training recordings, taken in one pass and bounded memory."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judder.backend.parallel import parallel_map
from judder.features.resampling import find_common_rate
from judder.io import Dataset, Entry, Recording, Unit
from judder.machine.speed import parse_rpm

MAX_KEPT_SAMPLES = 1 << 27  # 512 MB, shared equally among the classes
_SEGMENT_COUNT = 8  # in a subsampled recording, if each can have the minimum length


@dataclass(frozen=True)
class SampledRecording:
    """Evenly spaced segments of one recording, of equal length and at its own rate."""

    name: str
    label: str
    sample_rate: float | None
    channels: tuple[str, ...] | None
    unit: Unit
    rpm: float | None
    sample_count: int  # samples per channel in the whole recording
    segments: NDArray[Any]  # (segments, channels, time)

    def select_segments(self, max_size: int, min_length: int) -> "SampledRecording":
        """Subsample to about `max_size` samples in all, in segments of at least `min_length`."""
        if self.segments.size <= max_size:
            return self
        old_count, channel_count, old_length = self.segments.shape
        length = min(old_length, max(min_length, max_size // channel_count // _SEGMENT_COUNT))
        new_count, split_count = max(1, max_size // channel_count // length), old_length // length
        indices = select_even_indices(old_count * split_count, new_count)
        positions = (divmod(index, split_count) for index in indices)
        segments = [self.segments[i, :, j * length : (j + 1) * length] for i, j in positions]
        return replace(self, segments=np.array(segments))


@dataclass
class _ClassBuffer:
    """The sampled recordings of one class."""

    recordings: list[SampledRecording] = field(default_factory=list)
    size: int = 0  # samples held
    max_size: int = MAX_KEPT_SAMPLES  # samples per recording
    stride: int = 1  # every stride-th recording is kept
    seen_count: int = 0

    def add_recording(self, recording: SampledRecording, min_length: int) -> None:
        if self.seen_count % self.stride == 0:
            segments = recording.select_segments(self.max_size, min_length).segments
            # Subtract the first sample: float32 cannot hold a small signal on a large offset.
            compact = np.empty(segments.shape, np.float32)
            np.subtract(segments, segments[..., :1], out=compact)
            self.recordings.append(replace(recording, segments=compact))
            self.size += compact.size
        self.seen_count += 1

    def shrink_to_budget(self, budget: int, min_lengths: dict[float | None, int]) -> None:
        """Subsample the longest recordings. If that is not enough, drop every second one."""
        while self.size > budget:
            sizes = np.array([each.segments.size for each in self.recordings])
            self.max_size = max_size = int(allocate_max_min(sizes, budget // 2).max())
            for i, each in enumerate(self.recordings):
                self.recordings[i] = each.select_segments(max_size, min_lengths[each.sample_rate])
            if sum(each.segments.size for each in self.recordings) > 0.75 * budget:
                if len(self.recordings) == 1:
                    return
                self.recordings, self.stride = self.recordings[::2], 2 * self.stride
            self.size = sum(each.segments.size for each in self.recordings)


def sample_recordings(
    recordings: Iterable[Recording], window: int, n_jobs: int | None
) -> tuple[list[SampledRecording], int]:
    """Return the sample, sorted by label, and the number of samples in all `recordings`."""
    incoming: Iterable[SampledRecording] = map(_wrap_labelled_recording, recordings, count())
    if isinstance(recordings, Dataset):
        counts = Counter(entry.label for entry in recordings.entries)
        max_sizes = {label: 2 * MAX_KEPT_SAMPLES // len(counts) // n for label, n in counts.items()}
        read = partial(_read_entry, max_sizes, window)
        incoming = parallel_map(read, recordings.entries, description="Reading", n_jobs=n_jobs)
    buffers: dict[str, _ClassBuffer] = defaultdict(_ClassBuffer)
    min_lengths: dict[float | None, int] = {None: 2 * window}  # two windows, by sample rate
    sample_count = 0
    for recording in incoming:
        if recording.sample_rate not in min_lengths:
            rates = [rate for rate in (*min_lengths, recording.sample_rate) if rate]
            common_rate = find_common_rate(rates)
            min_lengths |= {rate: int(2 * window * rate / common_rate) for rate in rates}
        buffers[recording.label].add_recording(recording, min_lengths[recording.sample_rate])
        for buffer in buffers.values():
            buffer.shrink_to_budget(MAX_KEPT_SAMPLES // len(buffers), min_lengths)
        sample_count += recording.sample_count * recording.segments.shape[1]
    return [each for label in sorted(buffers) for each in buffers[label].recordings], sample_count


def _read_entry(max_sizes: dict[str | None, int], window: int, entry: Entry) -> SampledRecording:
    """Subsample in the worker, which bounds the memory of results that wait in the parent."""
    recording = _wrap_labelled_recording(entry.read(), 0)
    return recording.select_segments(max_sizes[entry.label], 16 * window)


def as_recordings(recordings: Iterable[Any] | Recording) -> Iterable[Any]:
    """Wrap a single recording in a list. Reject a path, which is a common mistake."""
    if isinstance(recordings, Recording):
        return [recordings]
    if isinstance(recordings, str) or not isinstance(recordings, Iterable):
        raise make_type_error(recordings)
    return recordings


def make_type_error(value: Any) -> ValueError:
    return ValueError(
        f"Expected Recordings, not {type(value).__name__}. "
        "Pass judder.read_dataset(directory), or a list of judder.Recording."
    )


def get_label(recording: Recording) -> str | None:
    """Return the label as a string, or None. NaN, an empty cell of a table, counts as None."""
    label: Any = recording.label
    return None if label is None or (isinstance(label, float) and np.isnan(label)) else str(label)


def _wrap_labelled_recording(recording: Recording, index: int) -> SampledRecording:
    if not isinstance(recording, Recording):
        raise make_type_error(recording)
    wrapped = wrap_recording(recording, index)
    if get_label(recording) is None:
        raise ValueError(
            f"{wrapped.name} has no label. Pass a directory with a subdirectory for each label, "
            "or list the labels in a manifest."
        )
    return wrapped


def wrap_recording(recording: Recording, index: int) -> SampledRecording:
    """Return all of `recording` as one segment. `index` names it if it has no path."""
    return SampledRecording(
        recording.path or f"Recording {index + 1}",
        get_label(recording) or "",
        recording.sample_rate,
        recording.channels,
        recording.unit,
        get_rpm(recording),
        recording.samples.shape[1],
        recording.samples[None],
    )


def get_rpm(recording: Recording) -> float | None:
    """Return the speed in the recording's metadata, or None unless that states a single speed."""
    return parse_rpm(recording.metadata.get("rpm"))


def select_even_indices(length: int, max_count: int) -> NDArray[np.intp]:
    """Return `min(length, max_count)` evenly spaced indices in [0, length)."""
    index_count = min(length, max_count)
    return np.asarray(np.arange(1, 2 * index_count, 2) * length // max(1, 2 * index_count))


def allocate_max_min(requests: NDArray[Any], budget: int) -> NDArray[np.intp]:
    """Return min(requests, cap), with the largest cap >= 1 that keeps the sum within `budget`."""
    ascending = np.sort(requests)
    # caps[i] applies if the i smallest requests are granted in full.
    caps = (budget - (np.cumsum(ascending) - ascending)) // np.arange(len(ascending), 0, -1)
    binding = caps[caps < ascending]
    return np.asarray(np.minimum(requests, max(1, binding[0])) if binding.size else requests)
