"""The samples that a group of streams keeps between chunks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judder.backend import cpu
from judder.features.resampling import Signal, as_kernel_array
from judder.monitoring.gaps import HISTORY_LENGTH, fill_isolated_gaps
from judder.signal.framing import WindowStream, cut_windows


@dataclass(slots=True)
class Step:
    """The windows that some samples complete. Offsets are at the streams' own rate."""

    first_window: int  # its index
    offsets: list[int]  # where each window starts
    next_offset: int  # where the window after them starts
    end_offset: int  # the end of the samples that they need
    is_last: bool


class SourceBuffer:
    """The samples as they arrive, before resampling could smear their gaps and their clipping."""

    def __init__(self, stream_count: int, channel_count: int) -> None:
        self._held: Signal = np.empty((stream_count, channel_count, 0), np.float32)
        self._first_offset = 0  # of `_held` in the stream
        self._released_count = 0

    def release_samples(
        self, chunks: Sequence[NDArray[Any]], step: Step, window_stream: WindowStream
    ) -> tuple[Signal, Signal, int]:
        """Append `chunks`, and interpolate their isolated lost samples.

        Returns
        -------
        released : (streams, channels, time), the new samples that the windows of `step` need.
        signal : the same, with the earlier samples of those windows.
        first_offset : where `signal` starts in the stream.
        """
        first, parts, sample_count = self._first_offset, [self._held], self._held.shape[-1]
        for chunk in chunks:
            if chunk.dtype != parts[0].dtype or not chunk.flags.aligned:
                dtype = np.promote_types(parts[0].dtype, as_kernel_array(chunk[..., :0]).dtype)
                parts = [part.astype(dtype, copy=False) for part in parts]
                chunk = chunk.astype(dtype)
            parts.append(chunk)
            sample_count += chunk.shape[-1]
        signal = received = np.empty((*self._held.shape[:2], sample_count), parts[0].dtype)
        if cpu.join_chunks(parts, received, 0):
            counts = range(step.first_window + 1, step.first_window + len(step.offsets))
            boundaries = [*map(window_stream.count_source_samples, counts), step.end_offset]
            start = min(self._released_count, step.offsets[0]) - first
            signal = fill_isolated_gaps(received, start, np.subtract(boundaries, first))
        released = signal[..., self._released_count - first : step.end_offset - first]
        self._released_count = step.end_offset
        self._first_offset = max(0, min(step.end_offset, step.next_offset) - HISTORY_LENGTH)
        self._held = received[..., self._first_offset - first :]
        return released, signal, first


class SegmentBuffer:
    """Collects consecutive segments: one of each of `lengths`, and then more of the last."""

    def __init__(self, stream_count: int, channel_count: int, lengths: Sequence[int]) -> None:
        self._buffer = np.zeros((stream_count, channel_count, lengths[-1]), np.float32)
        self._lengths = list(lengths)
        self._filled_count = self._end_offset = 0

    def append_signal(self, signal: Signal, measure: Callable[[int, Signal], None]) -> None:
        """Call `measure` for each batch of segments that `signal` completes.

        It gets the batch's first offset, and the batch as (streams, n, channels, length).
        """
        while True:
            length, filled_count = self._lengths[0], self._filled_count
            used_count = length - filled_count
            if signal.shape[-1] < used_count:
                cpu.join_chunks([signal], self._buffer, filled_count)
                self._filled_count += signal.shape[-1]
                return
            if filled_count == 0 and len(self._lengths) == 1:
                segments = cut_windows(signal, length, length)
                used_count = segments.shape[1] * length
            else:
                cpu.join_chunks([signal[..., :used_count]], self._buffer, filled_count)
                segments = self._buffer[:, None, :, :length]
            measure(self._end_offset, segments)
            self._end_offset += segments.shape[1] * length
            self._filled_count, self._lengths = 0, self._lengths[1:] or self._lengths
            if used_count == signal.shape[-1]:
                return
            signal = signal[..., used_count:]
