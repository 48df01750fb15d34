"""Execution of one fold: training on its training segments and diagnosing its test segments."""

from collections import Counter
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from judder.diagnosis.diagnoser import Diagnoser
from judder.diagnosis.sampling import select_even_indices
from judder.evaluation.metadata import LazyRecording, load_recording
from judder.evaluation.splitters import Mask, Span
from judder.features.resampling import resample
from judder.io import Dataset, Entry, Recording

NO_ANSWER = "(no answer)"  # the predicted class of a window with no signal, or of a rejected one


class Segment(NamedTuple):
    """The samples `start:stop` of a recording."""

    item: LazyRecording
    path: str
    label: str
    start: int
    stop: int
    window_length: int  # in samples at the recording's own rate
    recording_index: int  # in the data set

    @property
    def window_count(self) -> int:
        """The number of non-overlapping windows that fit in the segment."""
        return (self.stop - self.start) // self.window_length

    def read_recording(self, path: str) -> Recording:
        """Return the segment as a recording named `path`. This is also an `Entry`'s reader."""
        recording = load_recording(self.item)
        return replace(recording, samples=recording.samples[:, self.start : self.stop], path=path)


class FoldTask(NamedTuple):
    """The input of `run_fold`."""

    name: str
    train: list[Segment]
    test: list[Segment]
    snrs_db: tuple[float, ...] = ()  # the test is repeated with white noise at each SNR


class Outcome(NamedTuple):
    """The result of `diagnose` on one held-out recording, or on a segment of one.

    Attributes
    ----------
    path, fold : str
        The names of the recording and of the fold that held it out.
    label, closest : str
        The true class, and the most probable class or "(no answer)".
    verdict : str
        "right" or "wrong" if `diagnose` gave a label, "refused" if it raised a ValueError, and
        otherwise its status: "unknown", "inconclusive" or "no_signal".
    """

    path: str
    fold: str
    label: str
    closest: str
    verdict: str


@dataclass
class FoldResult:
    """The predictions on the test segments of one fold, at one noise level."""

    name: str
    unreliable_classes: tuple[str, ...]  # those that validated at chance in this fold's training
    outcomes: list[Outcome] = field(default_factory=list)
    window_counts: list[Counter[str]] = field(default_factory=list)  # per outcome, by prediction
    errors: list[str] = field(default_factory=list)

    def add_diagnosis(self, model: Diagnoser, segment: Segment, recording: Recording) -> None:
        """Diagnose `recording`, which holds the samples of `segment`, and store the result."""
        closest, verdict = NO_ANSWER, "refused"
        try:
            result = model.diagnose(recording)
        except ValueError as error:  # for example, a sample rate below any in this fold's training
            self.errors.append(str(error))
            self.window_counts.append(Counter({NO_ANSWER: segment.window_count}))
        else:
            classes, timeline = (*model.classes, NO_ANSWER), result.timeline
            class_indices = np.where(timeline.live, timeline.probabilities.argmax(axis=1), -1)
            self.window_counts.append(Counter(classes[k] for k in class_indices.tolist()))
            closest, verdict = result.closest or NO_ANSWER, result.status
            if result.status == "known":
                verdict = "right" if result.label == segment.label else "wrong"
        self.outcomes.append(Outcome(segment.path, self.name, segment.label, closest, verdict))

    def count_predictions(self, by_window: bool) -> Counter[tuple[str, str]]:
        """Count the windows, or else the recordings, of each (true, predicted) pair of classes."""
        total: Counter[tuple[str, str]] = Counter()
        for outcome, window_counts in zip(self.outcomes, self.window_counts, strict=True):
            for predicted, count in (window_counts if by_window else {outcome.closest: 1}).items():
                total[outcome.label, predicted] += count
        return total


def cut_segments(
    items: Sequence[LazyRecording], table: Any, mask: Mask, spans: tuple[Span, ...]
) -> list[Segment]:
    """Intersect each recording in `table[mask]` with each span, if a window fits in the result."""
    segments = []
    for row in table[mask].to_dict("records"):
        index, path, label, window = row["recording"], row["path"], row["label"], row["_window"]
        for span in spans:
            fractions = (np.array(span) - row["_begin"]) / (row["_end"] - row["_begin"])
            start, stop = np.rint(fractions.clip(0, 1) * row["_length"]).astype(int).tolist()
            if stop - start >= window:
                segments.append(Segment(items[index], path, label, start, stop, window, index))
    return segments


def subsample_training(task: FoldTask, windows_per_class: int) -> FoldTask:
    """Return `task` without noise, and with training windows drawn evenly from each class."""
    truncated = []
    for label in sorted({segment.label for segment in task.train}):
        segments = [segment for segment in task.train if segment.label == label]
        segment_indices = np.repeat(range(len(segments)), [s.window_count for s in segments])
        selected = segment_indices[select_even_indices(len(segment_indices), windows_per_class)]
        for index, count in Counter(selected.tolist()).items():
            segment = segments[index]
            truncated.append(segment._replace(stop=segment.start + count * segment.window_length))
    return FoldTask(task.name, truncated, task.test)


def run_fold(diagnoser: Diagnoser, task: FoldTask) -> list[FoldResult]:
    """Train a copy of `diagnoser`. Return its result without noise, then one for each SNR."""
    model = copy(diagnoser)
    if model.requested_healthy:  # a fold may hold out all of a healthy class
        labels = {segment.label for segment in task.train}
        model.requested_healthy = tuple(labels.intersection(model.requested_healthy))
    model.fit(Dataset([Entry(s.path, s.label, reader=s.read_recording) for s in task.train]))
    results = [FoldResult(task.name, model.model.unreliable) for _ in range(1 + len(task.snrs_db))]
    for seed, segment in enumerate(task.test):
        recording = segment.read_recording(segment.path)
        results[0].add_diagnosis(model, segment, recording)
        for result, snr_db in zip(results[1:], task.snrs_db, strict=True):
            noisy_recording = _add_noise(recording, model.sample_rate, snr_db, seed)
            result.add_diagnosis(model, segment, noisy_recording)
    return results


def _add_noise(clean: Recording, model_rate: float | None, snr_db: float, seed: int) -> Recording:
    """Downsample to `model_rate`, then add white noise. The reverse order would raise the SNR."""
    source_rate = clean.sample_rate
    sample_rate = min(source_rate, model_rate) if source_rate and model_rate else source_rate
    samples = resample(clean.samples, source_rate, sample_rate)
    noise = np.random.default_rng(seed).standard_normal(samples.shape)
    noise *= samples.std(axis=1, dtype=np.float64, keepdims=True) * 10 ** (-snr_db / 20)
    return replace(clean, samples=samples + noise, sample_rate=sample_rate)
