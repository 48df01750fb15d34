"""From a recording's windows to one diagnosis."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judder import _progress
from judder._arrays import Float64Array
from judder.diagnosis import messages
from judder.diagnosis.changes import (
    MIN_FAULTY_FRACTION,
    NOVEL,
    UNDECIDED,
    Change,
    Parts,
    classify_parts,
    find_changes,
    is_large_part,
    remove_clicks,
)
from judder.diagnosis.decision import MIN_CLIPPED_FRACTION, Decider
from judder.diagnosis.model import STATUSES, Model
from judder.diagnosis.result import Diagnosis, Timeline
from judder.diagnosis.sampling import get_rpm
from judder.diagnosis.spectral_lines import Line
from judder.features.resampling import Signal
from judder.io import Recording
from judder.io.spool import BLOCK_LENGTH, iterate_blocks
from judder.signal.framing import Framer, InputSpec, WindowStream
from judder.signal.levels import measure_levels

_DENSE_OVERLAP = 4  # windows that hold each sample, in the search for a short fault
_MAX_CACHED_SAMPLES = 1 << 23  # a longer recording is resampled again for each pass


class _WindowSource:
    """A recording in a model's channels, unit and rate, which several passes cut into windows."""

    def __init__(self, recording: Recording, input_spec: InputSpec) -> None:
        self._recording, self._input_spec = recording, input_spec
        self.window_stream = WindowStream.from_recording(recording, input_spec)
        self.sample_count = int(recording.samples.shape[1] / self.window_stream.resampling_ratio)
        is_small = self.sample_count * input_spec.n_channels <= _MAX_CACHED_SAMPLES
        self._blocks = list(self._conform_blocks()) if is_small else None

    def iterate_windows(self, length: int, hop: int) -> Iterator[Signal]:
        """Yield consecutive batches, (n, channels, length)."""
        return map(Framer(length, hop).push, self._blocks or self._conform_blocks())

    def _conform_blocks(self) -> Iterator[Signal]:
        input_spec, samples = self._input_spec, self._recording.samples
        window_stream = WindowStream.from_recording(self._recording, input_spec)
        step = max(
            1,
            BLOCK_LENGTH
            * min(input_spec.hop, input_spec.window)
            // input_spec.window
            // input_spec.n_channels,
        )
        with _progress.start_task("Scoring", samples.shape[1]) as advance:
            for index, block in enumerate(iterate_blocks(samples, step), 1):
                yield window_stream.convert_samples(block, last=index * step >= samples.shape[1])
                advance(step)


class _WindowScores(NamedTuple):
    hop: int
    evidence: Float64Array  # (1, d): the sum over the windows
    probabilities: NDArray[np.float32]
    live: NDArray[np.bool_]
    parts: Parts


def diagnose_recording(model: Model, recording: Recording) -> Diagnosis:
    if not isinstance(recording, Recording):
        raise ValueError(
            f"diagnose takes a Recording, not {type(recording).__name__}. "
            "Pass judder.read(path) or judder.Recording(samples, sample_rate)."
        )
    source, decider = _WindowSource(recording, model.input_spec), Decider(model, model.healthy)
    window_stream, rpm = source.window_stream, get_rpm(recording)
    length, sample_count = (
        round(model.input_spec.window * window_stream.resampling_ratio),
        recording.samples.shape[1],
    )
    if sample_count < length:
        raise ValueError(
            f"{recording.name} has {sample_count:,} samples, fewer than the {length:,} of one "
            "window. Record for longer, or train with a smaller --window."
        )
    levels = tuple(
        measure_levels(recording, row, decider.get_velocity_rpm(rpm)) for row in window_stream.rows
    )
    clipped_fraction = max(channel.clipped for channel in levels)
    is_clipped = clipped_fraction > MIN_CLIPPED_FRACTION
    scores = _score_windows(model, source, model.input_spec.hop, is_clipped)
    starts = np.round(
        np.arange(len(scores.live)) * scores.hop * window_stream.resampling_ratio
    ).astype(np.int64)
    timeline = Timeline(starts, length, scores.probabilities, scores.live)

    verdict = model.compute_verdicts(scores.evidence, is_clipped)
    status = STATUSES[verdict.status[0]]
    closest, novelty = int(verdict.closest[0]), float(verdict.novelty[0])
    has_signal, spectral_line = status != "no_signal", None
    rms = window_stream.gains * [channel.rms for channel in levels]
    warnings = list(messages.get_signal_warnings(model, levels, rms, timeline))
    if has_signal:
        warnings += messages.get_condition_warnings(
            model, recording, levels[0].channel, rms, verdict
        )
        if status != "unknown" and decider.is_healthy[closest]:
            changes, has_faulty_part = _find_faulty_parts(decider, source, scores, is_clipped)
        else:
            expected_code = closest if status == "known" else NOVEL
            changes = find_changes(model, scores.parts.run_codes, scores.hop, [expected_code])
            has_faulty_part = False
        warnings += (
            messages.describe_change(c, window_stream.resampling_ratio, recording.sample_rate)
            for c in changes
        )

        line, is_steady = None, False
        if model.healthy and (status != "known" or decider.is_healthy[closest]):
            line, is_steady = _find_grown_line(decider, source)
        if line:
            channel_names = [channel.channel for channel in levels]
            sample_rate = (
                recording.sample_rate and recording.sample_rate / window_stream.resampling_ratio
            )
            spectral_line, warning = messages.describe_line(line, channel_names, sample_rate, rpm)
            warnings.append(warning)
        may_have_fault = has_faulty_part or clipped_fraction > model.max_healthy_clipping
        status, novelty = decider.decide_status(
            verdict, rpm, line if is_steady else None, may_have_fault or line is not None
        )
        warnings += messages.get_reliability_warnings(model, closest)
    probabilities = zip(model.classes, verdict.probabilities[0].tolist(), strict=True)
    return Diagnosis(
        path=recording.path,
        status=status,
        label=model.classes[closest] if status == "known" else None,
        closest=model.classes[closest] if has_signal else None,
        confidence=float(verdict.confidence[0]) if has_signal else None,
        novelty=novelty if has_signal else None,
        warnings=tuple(warnings),
        probabilities=dict(probabilities) if has_signal else {},
        rms=max(channel.rms for channel in levels),
        peak=max(channel.peak for channel in levels),
        kurtosis=_find_largest([channel.kurtosis for channel in levels]),
        velocity_rms=_find_largest([channel.velocity_rms for channel in levels]),
        line=spectral_line,
        channels=levels,
        sample_rate=recording.sample_rate,
        n_windows=len(scores.live),
        model_id=model.id,
        timeline=timeline,
    )


def _score_windows(
    model: Model, source: _WindowSource, hop: int, is_clipped: bool
) -> _WindowScores:
    evidence, columns = np.zeros((1, model.evidence_size)), []
    for windows in source.iterate_windows(model.input_spec.window, hop):
        scores = model.score_windows(windows)
        evidence += scores.evidence.sum(axis=0)
        parts = classify_parts(model, scores.evidence, is_clipped)
        columns.append((scores.probabilities.astype(np.float32), scores.live, *parts))
    probabilities, live, *part_columns = map(np.concatenate, zip(*columns, strict=True))
    return _WindowScores(hop, evidence, probabilities, live, Parts(*part_columns))


def _find_faulty_parts(
    decider: Decider, source: _WindowSource, scores: _WindowScores, is_clipped: bool
) -> tuple[list[Change], bool]:
    """Return the parts that are not healthy, and whether they prevent a healthy verdict."""
    model, window = decider.model, decider.model.input_spec.window
    non_fault_codes = [UNDECIDED, *np.flatnonzero(decider.is_healthy).tolist()]

    def is_faulty_part_large(codes: NDArray[np.int64], hop: int) -> bool:
        faulty_count = np.count_nonzero(~np.isin(codes, non_fault_codes))
        return is_large_part(int(faulty_count), hop, window, source.sample_count)

    parts, hop = scores.parts, scores.hop
    codes = np.where(
        np.isin(parts.window_codes, non_fault_codes), parts.run_codes, parts.window_codes
    )
    if is_faulty_part_large(parts.run_codes, hop):
        return find_changes(model, codes, hop, non_fault_codes), True
    # Denser windows are needed if the shortest such fault may cover none, and to identify clicks.
    is_hop_small_enough = (
        window + hop <= MIN_FAULTY_FRACTION * source.sample_count and hop <= window
    )
    if not is_hop_small_enough or is_faulty_part_large(codes, hop):
        hop = window // _DENSE_OVERLAP
        parts = _score_windows(model, source, hop, is_clipped).parts
        codes = remove_clicks(parts, -(-window // hop))
    return find_changes(model, codes, hop, non_fault_codes), is_faulty_part_large(codes, hop)


def _find_grown_line(decider: Decider, source: _WindowSource) -> tuple[Line | None, bool]:
    """Return a line that has grown in a large enough part, and whether that is over half."""
    sample_count = source.sample_count
    lengths = [length for length in decider.segment_lengths if length <= sample_count]
    # In a very short recording bin 1 holds the shaft frequency, and there is little drift.
    min_bin = 1 if 8 * lengths[-1] <= decider.segment_lengths[-1] else 2
    for length in lengths[::-2]:
        # Segments overlap by half or more, and the last ends with the recording.
        step_count = -(-2 * (sample_count - length) // length)
        hop = (sample_count - length) // step_count if step_count else length
        batches = source.iterate_windows(length, max(hop, length // 8))
        detector = decider.get_line_detector(length, min_bin)
        lines = sorted(line for batch in batches for line in detector.find_lines(batch)[0] if line)
        if is_large_part(len(lines), hop, length // 2, sample_count):
            return lines[len(lines) // 2], 2 * len(lines) > step_count + 1
        if length <= 2 * MIN_FAULTY_FRACTION * sample_count:
            break  # a shorter segment would only find shorter parts
    return None, False


def _find_largest(values: list[float | None]) -> float | None:
    return max((value for value in values if value is not None), default=None)
