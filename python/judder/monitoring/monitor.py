"""Following streams of samples: a reading for each window, and alarms."""

import logging
import math
from collections.abc import Iterable
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from judder._validation import check_integer
from judder.diagnosis.decision import Decider
from judder.diagnosis.diagnoser import Diagnoser
from judder.io import Unit
from judder.io.labels import select_healthy_classes
from judder.io.recording import format_list, parse_sample_rate
from judder.io.spool import iterate_blocks
from judder.monitoring.buffers import Step
from judder.monitoring.reading import Reading
from judder.monitoring.stream_group import AlarmSettings, StreamGroup, StreamSettings
from judder.signal.framing import WindowStream, select_units

logger = logging.getLogger(__name__)

_GROUP_SAMPLE_COUNT = 1 << 18  # samples that go through every step together, and stay in cache
# In windows' time. One impact affects at most 5 readings of the default pool.
_PERSISTENCE, _HYSTERESIS, _SENSOR_PERSISTENCE = 8, 16, 16
_DECAY, _SENSOR_DECAY = 0.25, 1  # the alarms rise if over a fifth, or a half, of readings are bad
_MIN_HYSTERESIS_SECONDS = 2  # so that an intermittent fault gives one alarm, not one for each burst


class Monitor:
    """Diagnose one stream of samples, or several in step, in constant memory.

    Use a Monitor from one thread at a time. Many can share one model.

    Parameters
    ----------
    model : Diagnoser
        A trained model.
    sample_rate : float or "unknown", optional
        The stream's rate in Hz. The default is the model's.
    unit : str or tuple of str, optional
        The stream's unit, or that of each channel. The default is the model's.
    streams : int, optional
        The number of machines in each chunk. Without it, chunks have no stream axis.
    healthy : str or list of str, optional
        The classes that are no fault. The default is `model.healthy`.
    pool : int, default 4
        The number of windows in each verdict.
    persistence : int, optional
        The count at which the alarm rises. A bad reading adds 1, and a healthy one subtracts 1/4.
        The default is 8, times the number of windows that overlap.
    hysteresis : int, optional
        The number of consecutive healthy readings that clear the alarm. The default is 16, times
        the number of windows that overlap, or the readings of 2 s if that is more.

    Raises
    ------
    ValueError
        If `model` is not trained, `sample_rate` or `unit` cannot be converted to the model's,
        `healthy` names an absent class, or a count is not a positive integer.

    Examples
    --------
    >>> import judder
    >>> from judder.datasets import simulate
    >>> model = judder.Diagnoser().fit([simulate("healthy", seed=1), simulate("outer", seed=1)])
    >>> reading = judder.Monitor(model).push(simulate("outer", seed=2).samples)[-1]
    >>> reading.label, reading.alarm
    ('outer', True)
    """

    def __init__(
        self,
        model: Diagnoser,
        *,
        sample_rate: float | str | None = None,
        unit: Unit = None,
        streams: int | None = None,
        healthy: str | Iterable[str] | None = None,
        pool: int = 4,
        persistence: int | None = None,
        hysteresis: int | None = None,
    ) -> None:
        if not isinstance(model, Diagnoser):
            raise ValueError(f"Monitor takes a trained Diagnoser, not {model!r}. Use judder.load.")
        input_spec = model.model.input_spec
        if sample_rate is None and model.model.mixed_rates:
            raise ValueError(
                "This model was trained at several sample rates, so the stream's cannot be "
                "assumed. Pass it, e.g. sample_rate=25600."
            )
        try:
            rate = input_spec.sample_rate if sample_rate is None else parse_sample_rate(sample_rate)
        except ValueError as error:
            raise ValueError(f"The stream {error}") from None
        self.healthy = (
            model.healthy if healthy is None else select_healthy_classes(model.classes, healthy)
        )
        if healthy is None and not self.healthy:
            logger.warning(
                "No class of this model is healthy, so each of %s raises the alarm. "
                "If one is not a fault, name it with healthy=.",
                format_list(model.classes),
            )

        def make_window_stream() -> WindowStream:
            return WindowStream(
                input_spec, sample_rate=rate, n_channels=input_spec.n_channels, unit=unit
            )

        self._window_stream = make_window_stream()  # for its arithmetic: each group has its own
        stream_units = select_units(unit, range(input_spec.n_channels))
        conformed_rate = rate and rate / self._window_stream.resampling_ratio
        overlap = -(-input_spec.window // input_spec.hop)
        min_hysteresis = math.ceil(_MIN_HYSTERESIS_SECONDS * (conformed_rate or 0) / input_spec.hop)
        settings = StreamSettings(
            Decider(model.model, self.healthy),
            pool=check_integer("pool", pool),
            alarm=AlarmSettings(
                _get_count("persistence", persistence, _PERSISTENCE * overlap),
                _get_count("hysteresis", hysteresis, max(_HYSTERESIS * overlap, min_hysteresis)),
                _DECAY,
            ),
            sensor_alarm=AlarmSettings(
                _SENSOR_PERSISTENCE * overlap, _HYSTERESIS * overlap, _SENSOR_DECAY
            ),
            window_length=round(input_spec.window * self._window_stream.resampling_ratio),
            conformed_rate=conformed_rate,
            conformed_units=tuple(
                a or b for a, b in zip(input_spec.units, stream_units, strict=True)
            ),
        )
        self._stream_count = stream_count = _get_count("streams", streams, 1)
        group_size = max(
            1, _GROUP_SAMPLE_COUNT // (input_spec.window * input_spec.n_channels * overlap)
        )
        self._groups = [
            StreamGroup(
                settings, make_window_stream(), range(stream_count)[first : first + group_size]
            )
            for first in range(0, stream_count, group_size)
        ]
        self._shape = (*(() if streams is None else (stream_count,)), input_spec.n_channels)
        self._step_length = settings.window_length * max(1, group_size // stream_count)
        self._window_step = input_spec.hop * self._window_stream.resampling_ratio
        self._waiting: list[NDArray[Any]] = []
        self._sample_count = self._window_count = 0
        self._next_boundary = self._window_stream.count_source_samples(1)
        self._is_finished = False

    @property
    def alarms(self) -> list[bool]:
        """The present state of each stream's alarm."""
        return [raised for group in self._groups for raised, _ in group.get_alarms()]

    @property
    def sensor_alarms(self) -> list[bool]:
        """The present state of each stream's sensor alarm."""
        return [raised for group in self._groups for _, raised in group.get_alarms()]

    def push(self, samples: ArrayLike, *, rpm: ArrayLike | None = None) -> list[Reading]:
        """Add samples to the stream, and return a reading for each window that they complete.

        Parameters
        ----------
        samples : array_like
            Real numbers of shape (channels, time), or (streams, channels, time) if `streams` was
            given. A single channel needs no axis. NaN stands for a lost sample.
        rpm : float or array_like of shape (streams,), optional
            The shaft speed. It applies until it is given again.

        Returns
        -------
        list of Reading
            In order of time, and then of stream.

        Raises
        ------
        ValueError
            If `samples` or `rpm` has the wrong shape or type, or the stream is finished.
        """
        chunk = self._check_samples(samples)
        if rpm is not None:
            self._set_speeds(rpm)
        if chunk.shape[-1] <= self._step_length:
            return self._push_piece(chunk)
        pieces = iterate_blocks(chunk, self._step_length)
        return [reading for piece in pieces for reading in self._push_piece(piece)]

    def finish(self) -> list[Reading]:
        """End the stream.

        Returns
        -------
        list of Reading
            Those that the lag of resampling had delayed; usually none.
        """
        self._check_samples([])
        self._is_finished = True
        return self._read_windows(is_last=True)

    def _check_samples(self, samples: ArrayLike) -> NDArray[Any]:
        if self._is_finished:
            raise ValueError("This stream is finished. Make a new Monitor for another.")
        if hasattr(samples, "mask") and isinstance(samples, np.ma.MaskedArray):
            samples = np.where(samples.mask, np.nan, samples.data)
        chunk = np.asarray(samples)
        if chunk.dtype.kind not in "fiu":
            raise ValueError(f"The samples are of type {chunk.dtype}. They must be real numbers.")
        lone = self._shape[-1] == 1 and chunk.shape[:-1] == self._shape[:-1]
        if chunk.shape == (0,):
            chunk = np.empty((*self._shape, 0))
        elif not chunk.ndim or not (lone or chunk.shape[:-1] == self._shape):
            axes = ", ".join(map(str, self._shape))
            raise ValueError(
                f"The samples have the shape {chunk.shape}, but this Monitor takes ({axes}, time). "
                "Put time last; for several streams, make it with streams=N."
            )
        return chunk.reshape(self._stream_count, self._shape[-1], chunk.shape[-1])

    def _set_speeds(self, rpm: ArrayLike) -> None:
        speeds, stream_count = np.asarray(rpm), self._stream_count
        is_numeric = speeds.dtype.kind in "fiu" and speeds.shape in ((), (stream_count,))
        if not (is_numeric and np.all((speeds >= 0) & (speeds < np.inf))):
            raise ValueError(
                f"rpm must be a finite number from 0 up, or {stream_count} of them for as many "
                f"streams, got {rpm!r:.60}."
            )
        values = speeds.tolist() if speeds.ndim else [speeds.item()] * stream_count
        for group in self._groups:
            group.set_speeds(values[group.rows.start : group.rows.stop])

    def _push_piece(self, piece: NDArray[Any]) -> list[Reading]:
        self._sample_count += piece.shape[-1]
        if self._sample_count >= self._next_boundary:
            self._waiting.append(piece)
            return self._read_windows(is_last=False)
        if piece.size:
            self._waiting.append(piece.copy("K"))  # the caller may reuse its buffer
        return []

    def _read_windows(self, is_last: bool) -> list[Reading]:
        """Pass the waiting samples on, up to the end of the last window that they complete."""
        first, chunks, window_stream = self._window_count, self._waiting, self._window_stream
        end = window_stream.count_windows(self._sample_count, is_last)
        if end == first:
            return []
        *offsets, next_offset = [
            round(index * self._window_step) for index in range(first, end + 1)
        ]
        end_offset = self._sample_count if is_last else window_stream.count_source_samples(end)
        step = Step(first, offsets, next_offset, end_offset, is_last)
        self._window_count, self._waiting = end, []
        self._next_boundary = window_stream.count_source_samples(end + 1)
        if len(self._groups) == 1:
            return self._groups[0].read_windows(chunks, step)
        readings = []
        for group in self._groups:
            group_chunks = [chunk[group.rows.start : group.rows.stop] for chunk in chunks]
            readings += group.read_windows(group_chunks, step)
        return sorted(readings, key=attrgetter("offset")) if end - first > 1 else readings


def _get_count(name: str, value: int | None, default: int) -> int:
    return default if value is None else check_integer(name, value)
