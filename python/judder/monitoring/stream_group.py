"""From the samples of a few streams to their readings."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from judder._arrays import Float64Array
from judder.backend import cpu
from judder.diagnosis import messages
from judder.diagnosis.decision import MIN_CLIPPED_FRACTION, Decider
from judder.diagnosis.model import STATUSES
from judder.diagnosis.spectral_lines import Line
from judder.features.resampling import Signal
from judder.io.limits import MAX_MAGNITUDE
from judder.monitoring.buffers import SegmentBuffer, SourceBuffer, Step
from judder.monitoring.reading import Reading
from judder.signal.framing import WindowStream
from judder.signal.velocity import compute_channel_factors

# As `ReadingFlag` in stream.hpp.
_STUCK, _MISSING, _LIVE_CHANNEL_FAULT, _CLIPPED, _GROWN_LINE, _UNRELIABLE = 1, 2, 4, 8, 16, 32
_WARNINGS = {
    _STUCK: "Dropout: the signal is stuck at one value.",
    _MISSING: "Dropout: samples are missing, infinite or overloaded.",
    _LIVE_CHANNEL_FAULT: "A channel has no signal, and the others are unlike a healthy class.",
    _CLIPPED: "The signal is clipped, so its levels read low.",
}


class AlarmSettings(NamedTuple):
    """As in stream.hpp."""

    persistence: float
    hysteresis: float
    decay: float


@dataclass(frozen=True)
class StreamSettings:
    """What all streams of a Monitor have in common."""

    decider: Decider
    pool: int
    alarm: AlarmSettings
    sensor_alarm: AlarmSettings
    window_length: int  # at the streams' own rate
    conformed_rate: float | None  # Hz, after resampling
    conformed_units: tuple[str | None, ...]

    @cached_property
    def read_streams(self) -> Any:
        """The kernel that pools, judges and decides, bound to these settings."""
        decider, model = self.decider, self.decider.model
        return cpu.make_stream_reader(
            prototypes=model.prototypes,
            rules=model.thresholds,
            is_healthy=decider.is_healthy,
            is_unreliable=decider.is_unreliable,
            alarm=self.alarm,
            sensor_alarm=self.sensor_alarm,
            window_length=self.window_length,
            windows_per_segment=-(-decider.segment_lengths[-1] // model.input_spec.hop),
            min_clipped_fraction=MIN_CLIPPED_FRACTION,
            max_healthy_clipping=model.max_healthy_clipping,
            max_magnitude=MAX_MAGNITUDE,
            reading_type=Reading,
            statuses=STATUSES,
            classes=model.classes,
            model_id=model.id,
        )

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        """A pickle holds the fields, and not the kernel."""
        return type(self), tuple(getattr(self, field.name) for field in fields(self))


class _SegmentResult(NamedTuple):
    """The same segment of each stream."""

    first_window: int  # the first that ends no earlier than the segment
    lines: Sequence[Line | None]
    line_novelty: Float64Array  # (streams, 1); 0 without a line
    velocity: Float64Array  # (streams, 1), in mm/s; NaN if there is none


class StreamGroup:
    """The streams in `rows`, which go through each step together, and their state."""

    def __init__(self, settings: StreamSettings, window_stream: WindowStream, rows: range) -> None:
        model, stream_count = settings.decider.model, len(rows)
        self._settings, self._window_stream, self.rows = settings, window_stream, rows
        self._source = SourceBuffer(stream_count, model.input_spec.n_channels)
        self._segments = SegmentBuffer(
            stream_count, model.input_spec.n_channels, settings.decider.segment_lengths
        )
        zeros = np.zeros((stream_count, 1))
        self._segment = _SegmentResult(0, [None] * stream_count, zeros, zeros + np.nan)
        self._segment_by_window: list[_SegmentResult] = []  # empty if all windows have `_segment`
        self._pending_segments: deque[_SegmentResult] = deque()
        self._speeds: list[float | None] = [None] * stream_count
        self._speed_novelty = zeros.copy()
        self._no_faults = np.zeros((stream_count, 1), bool)
        self._recent_evidence = np.zeros((stream_count, settings.pool, model.evidence_size))
        self._states = np.zeros((stream_count, cpu.STREAM_STATE_SIZE))

    def get_alarms(self) -> list[list[bool]]:
        """Return each stream's alarm and sensor alarm, (streams, 2)."""
        return list(self._states[:, [0, 2]].astype(bool).tolist())  # `is_raised` in `StreamState`

    def set_speeds(self, speeds: Sequence[float]) -> None:
        decider = self._settings.decider
        for stream, rpm in enumerate(speeds):
            if rpm != self._speeds[stream]:
                self._speeds[stream] = rpm
                self._speed_novelty[stream] = decider.compute_speed_novelty(rpm)

    def read_windows(self, chunks: Sequence[NDArray[Any]], step: Step) -> list[Reading]:
        """Return the readings of `step`, in order of time and then of stream."""
        settings, decider = self._settings, self._settings.decider
        samples, source, source_offset = self._source.release_samples(
            chunks, step, self._window_stream
        )
        signal = self._window_stream.convert_samples(samples, last=step.is_last)
        self._segments.append_signal(signal, self._measure_segments)

        # Arrays have a row for each window of the first stream, then of the second, and so on.
        windows = self._window_stream.framer.push(signal)
        stream_count, window_count, channel_count, length = windows.shape
        windows = windows.reshape(stream_count * window_count, channel_count, length)
        _, live, variance, evidence = decider.model.score_windows(windows)
        live_channel_faults = self._no_faults
        if channel_count > 1 and not live.all():
            live_channel_faults = decider.find_live_channel_faults(windows, variance)
            live_channel_faults = live_channel_faults.reshape(stream_count, window_count)
        line_novelty, velocity = self._take_segments(step.first_window, window_count)
        readings: list[Reading] = settings.read_streams(
            self.rows.start,
            step.first_window,
            step.offsets,
            live,
            variance,
            evidence,
            source,
            source_offset,
            self._speed_novelty,
            line_novelty,
            live_channel_faults,
            self._recent_evidence,
            self._states,
            velocity,
            self._get_warnings,
        )
        return readings

    def _get_warnings(
        self, stream: int, position: int, flags: int, closest: int
    ) -> tuple[str, ...]:
        model, rpm = self._settings.decider.model, self._speeds[stream]
        warnings = [warning for flag, warning in _WARNINGS.items() if flags & flag]
        segment = self._segment_by_window[position] if self._segment_by_window else self._segment
        if flags & _GROWN_LINE and (line := segment.lines[stream]):
            names = model.input_spec.channels or [*map(str, range(model.input_spec.n_channels))]
            rate = self._settings.conformed_rate
            warnings.append(messages.describe_line(line, names, rate, rpm)[1])
        if flags & _UNRELIABLE:
            warnings += messages.get_reliability_warnings(model, closest)
        return *warnings, *messages.get_speed_warnings(model, rpm)

    def _measure_segments(self, start_offset: int, segments: Signal) -> None:
        """Queue the results of consecutive `segments`, (streams, n, channels, length)."""
        settings, input_spec = self._settings, self._window_stream.input_spec
        stream_count, segment_count, channel_count, length = segments.shape
        rate, units = settings.conformed_rate, settings.conformed_units
        speeds = list(map(settings.decider.get_velocity_rpm, self._speeds))
        factors = {rpm: compute_channel_factors(length, rate, units, rpm) for rpm in set(speeds)}
        lines, low_bins = settings.decider.get_line_detector(length).find_lines(
            segments.reshape(stream_count * segment_count, channel_count, length),
            max(each.shape[1] for each in factors.values()),
        )
        power = np.square(low_bins, dtype=np.float64)
        velocity = np.empty((stream_count, segment_count))
        for rpm, weights in factors.items():
            squares = np.fmax.reduce(np.vecdot(power[..., : weights.shape[1]], weights), axis=1)
            rows = [speed == rpm for speed in speeds] if len(factors) > 1 else slice(None)
            velocity[rows] = np.sqrt(squares).reshape(velocity.shape)[rows]
        novelty = np.array([line.novelty if line else 0.0 for line in lines]).reshape(
            velocity.shape
        )
        for index in range(segment_count):
            end_offset = start_offset + (index + 1) * length
            first_window = -(-(end_offset - input_spec.window) // input_spec.hop)
            columns = novelty[:, index : index + 1], velocity[:, index : index + 1]
            result = _SegmentResult(first_window, lines[index::segment_count], *columns)
            self._pending_segments.append(result)

    def _take_segments(
        self, first_window: int, window_count: int
    ) -> tuple[Float64Array, Float64Array]:
        """Return the line novelty and the velocity of the last complete segment at each window."""
        pending, by_window = self._pending_segments, self._segment_by_window
        by_window.clear()
        if not pending:
            return self._segment.line_novelty, self._segment.velocity
        for position in range(window_count):
            while pending and pending[0].first_window <= first_window + position:
                self._segment = pending.popleft()
            by_window.append(self._segment)
        if by_window[0] is self._segment:
            return self._segment.line_novelty, self._segment.velocity
        return (
            np.concatenate([segment.line_novelty for segment in by_window], axis=1),
            np.concatenate([segment.velocity for segment in by_window], axis=1),
        )
