"""Evenly spaced subsamples of windows, which bound the cost of a plot."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judder.diagnosis.model import NO_SIGNAL, Model
from judder.diagnosis.sampling import select_even_indices
from judder.evaluation import metadata, windowing
from judder.io import Recording
from judder.signal.framing import InputSpec, WindowStream

_MAX_RECORDINGS_PER_CLASS = 12
_MAX_SEGMENT_LENGTH = 1 << 16  # samples from each recording


def sample_recording_windows(
    recording: Recording, input_spec: InputSpec, max_count: int
) -> NDArray[np.floating]:
    """Return up to `max_count` evenly spaced model inputs, shape (n, channels, window)."""
    stream = WindowStream.from_recording(recording, input_spec)
    sample_count = recording.samples.shape[1]
    length = min(sample_count, int(np.ceil(input_spec.window * stream.resampling_ratio)))
    starts = select_even_indices(sample_count // length, max_count) * length
    segments = np.array([recording.samples[:, start : start + length] for start in starts])
    return stream.push(segments, last=True)[:, 0]


def compute_novelty_timeline(recording: Recording, model: Model) -> NDArray[np.float64]:
    """Return the novelty of up to 50 segments of about four windows each; 0 without a signal."""
    evidence = model.score_windows(
        sample_recording_windows(recording, model.input_spec, 200)
    ).evidence
    count = max(1, len(evidence) // 4)
    segment_starts = np.arange(count) * len(evidence) // count
    verdicts = model.compute_verdicts(np.add.reduceat(evidence, segment_starts))
    return np.where(verdicts.status == NO_SIGNAL, 0, verdicts.novelty)


def sample_dataset_windows(
    recordings: Iterable[Recording],
) -> tuple[NDArray[np.float32], NDArray[Any]]:
    """Return up to 1,500 windows and their labels, from central segments of each class."""
    items_by_label: dict[str, list[metadata.LazyRecording]] = {}
    for item in metadata.list_recordings(recordings):
        items_by_label.setdefault(str(item.label), []).append(item)
    segments = []
    for label, items in items_by_label.items():
        for index in select_even_indices(len(items), _MAX_RECORDINGS_PER_CLASS):
            recording = metadata.load_recording(items[index])
            start = max(0, (recording.samples.shape[1] - _MAX_SEGMENT_LENGTH) // 2)
            samples = recording.samples[:, start : start + _MAX_SEGMENT_LENGTH].copy()
            segments.append(replace(recording, samples=samples, label=label))
    median_length = int(np.median([segment.samples.shape[1] for segment in segments]))
    X, y, _ = windowing.windows(segments, length=2048 if median_length >= 4096 else 128)
    indices = select_even_indices(len(X), 1500)
    return X[indices], y[indices]
