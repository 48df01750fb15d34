"""A vibration recording with its metadata, and the selection of channels by name."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judder._validation import check_type
from judder.io import spool
from judder.io.limits import MAX_MAGNITUDE, ReadError, check_channel_count
from judder.io.units import canonicalize_unit, get_conversion_factor

Channel = str | int | Sequence[str | int]
Unit = str | tuple[str | None, ...] | None

TYPICAL_MAX_CHANNELS = 32  # an axis longer than this is more likely time than channels


@dataclass(frozen=True, eq=False)
class Recording:
    """Finite samples from one or more sensors, with their rate, unit and metadata.

    Parameters
    ----------
    samples : array_like of shape (time,), (channels, time) or (time, channels)
        Stored as (channels, time). The array is transposed if `channels` fits only its second
        axis or, without `channels`, if its first axis is the longer one and exceeds 32. float32
        and float64 are not copied; integers become floats of the same value.
    sample_rate : float or None
        In Hz, or None if it is unknown.
    label : str, optional
        The class, for training and evaluation.
    channels : sequence of str, optional
        A distinct name for each channel.
    unit : str or tuple of str, optional
        Such as "g", or one for each channel. Stored as a tuple only if the units differ.
    path : str, optional
        The source file, which names the recording in messages.
    metadata : dict, optional
        Such as "rpm", "bearing", "machine" and "bearing_id".
    notes : tuple of str, default ()
        How `read` interpreted the file.

    Raises
    ------
    ValueError
        If `samples` is empty, masked, not real or not finite, or has over 256 channels; if
        `sample_rate` is not positive; or if `channels` or `unit` does not fit the channel count.

    Examples
    --------
    >>> samples = np.random.default_rng(0).normal(size=(6000, 2))
    >>> recording = Recording(samples, 12_000, channels=["x", "y"], unit="g")
    >>> recording.samples.shape, recording.duration
    ((2, 6000), 0.5)
    >>> recording.select("y").to_unit("m/s^2").unit
    'm/s²'
    """

    samples: NDArray[Any] = field(repr=False)
    sample_rate: float | None
    label: str | None = None
    _: KW_ONLY
    channels: tuple[str, ...] | None = None
    unit: Unit = None
    path: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        check_type("channels", self.channels, Iterable, NoneType)
        check_type("metadata", self.metadata, Mapping, NoneType)
        channels = (self.channels,) if isinstance(self.channels, str) else self.channels
        vars(self).update(
            channels=None if channels is None else tuple(map(str, channels)),
            path=None if self.path is None else str(self.path),
            metadata=dict(self.metadata or {}),
        )
        try:
            vars(self).update(
                samples=_prepare_samples(self.samples, self.channels),
                sample_rate=parse_sample_rate(self.sample_rate),
            )
            channel_units = self._expand_units(self.unit)
        except ValueError as error:
            raise ValueError(f"{self.name} {error}") from None
        vars(self).update(unit=channel_units[0] if len(set(channel_units)) == 1 else channel_units)

    @property
    def name(self) -> str:
        """The name in messages: `path`, if there is one."""
        return self.path or "The recording"

    @property
    def duration(self) -> float | None:
        """The length in seconds, or None if the sample rate is unknown."""
        return None if self.sample_rate is None else self.samples.shape[1] / self.sample_rate

    @property
    def units(self) -> tuple[str | None, ...]:
        """The unit of each channel, or None where it is not stated."""
        return self._expand_units(self.unit)

    def select(self, channel: Channel) -> "Recording":
        """Return a recording of some of the channels.

        Parameters
        ----------
        channel : str, int or list of them
            Names, words of a name ("DE" matches "X105_DE_time") or indices from 0. A string may
            list several with commas.

        Returns
        -------
        Recording
            With the channels in the requested order.

        Raises
        ------
        ValueError
            If a channel is missing, ambiguous or repeated.
        """
        try:
            rows = find_channels(channel, self.channels or [""] * len(self.samples))
        except ValueError as error:
            raise ValueError(f"{self.name} {error}") from None
        if rows == list(range(len(self.samples))):
            return self
        return replace(
            self,
            samples=spool.stack_rows([self.samples[row] for row in rows]),
            channels=self.channels and tuple(self.channels[row] for row in rows),
            unit=tuple(self.units[row] for row in rows),
        )

    def to_unit(self, unit: Unit) -> "Recording":
        """Return the recording converted to another unit.

        Parameters
        ----------
        unit : str, tuple of str or None
            The target unit, or one for each channel.

        Returns
        -------
        Recording
            A channel is unchanged if its unit or its target unit is None.

        Raises
        ------
        ValueError
            If a unit cannot be converted to its target, such as mm/s to g.
        """
        try:
            pairs = list(zip(self.units, self._expand_units(unit), strict=True))
            factors = [get_conversion_factor(*pair) for pair in pairs]
        except ValueError as error:
            raise ValueError(f"{self.name} {error}") from None
        if set(factors) == {1.0}:
            return self
        samples = spool.stack_rows(list(self.samples), factors)
        new_units = tuple(old and (new or old) for old, new in pairs)
        return replace(self, samples=samples, unit=new_units)

    def _expand_units(self, unit: Unit) -> tuple[str | None, ...]:
        channel_units = as_list(unit, len(self.samples))
        if len(channel_units) != len(self.samples):
            counts = f"{len(self.samples)} channels, but {len(channel_units)} units"
            raise ReadError(f"has {counts}: {unit}.")
        return tuple(map(canonicalize_unit, channel_units))


def parse_sample_rate(sample_rate: float | str | None) -> float | None:
    """Return `sample_rate` as a positive number of Hz, or None for None and "unknown"."""
    if sample_rate is None or str(sample_rate).strip().lower() == "unknown":
        return None
    try:
        if 0 < (rate := float(str(sample_rate).removesuffix("!"))) < math.inf:
            return rate
    except ValueError:
        pass
    raise ReadError(
        f"cannot have the sample rate {sample_rate!r}. Give a positive number of Hz, or 'unknown'."
    )


def as_list(value: Any, repeat_count: int = 1) -> list[Any]:
    """Return an iterable's items, or a list of `repeat_count` copies of a string or a scalar."""
    is_scalar = isinstance(value, str) or not isinstance(value, Iterable)
    return [value] * repeat_count if is_scalar else [*value]


def split_words(name: str) -> list[str]:
    """Split `name` into lowercase words and numbers: ["accel", "x", "2"] for "AccelX_2"."""
    return re.findall(r"\d+|[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def find_channels(channel: Channel, names: Sequence[str], *, indices: bool = True) -> list[int]:
    """Return the index in `names` of each requested channel. Raise unless each matches one."""
    if isinstance(channel, str) and split_words(channel) not in map(split_words, names):
        channel = channel.split(",")
    rows = []
    for requested in as_list(channel):
        matches = _match_channel(requested, names, indices)
        if len(matches) != 1:
            problem = "several channels that match" if matches else "no channel"
            choices = [names[row] or str(row) for row in matches or range(len(names))]
            raise ReadError(f"has {problem} {requested!r}. It has {format_list(choices)}.")
        rows += matches
    if not rows or len(set(rows)) < len(rows):
        raise ReadError(f"cannot give the channels {channel!r}. Name at least one, and each once.")
    return rows


def _match_channel(requested: str | int, names: Sequence[str], allow_index: bool) -> list[int]:
    """Match by exact name, then by all words, by index, and by some words ("DE" in "X105_DE")."""
    text = str(requested).strip()
    by_index = [int(text)] if allow_index and text.isdecimal() and int(text) < len(names) else []
    if not isinstance(requested, str):
        return by_index
    if by_name := [row for row, name in enumerate(names) if name == text]:
        return by_name
    words, *name_words = (f" {' '.join(split_words(name))} " for name in (text, *names))
    by_words = [row for row, other in enumerate(name_words) if words.strip() and words == other]
    by_part = [row for row, other in enumerate(name_words) if words in other]
    return by_words or by_index or ([] if text.isdecimal() else by_part)


def format_list(items: Sequence[str], max_count: int = 12) -> str:
    """Join the first `max_count` items for a message, and count the rest."""
    remainder = f" and {len(items) - max_count:,} more" if len(items) > max_count else ""
    return ", ".join(item[:80] for item in items[:max_count]) + remainder


def format_unique_names(names: Iterable[Any], max_count: int = 6) -> str:
    """Format the distinct `names` as `format_list` does."""
    return format_list(list(dict.fromkeys(map(str, names))), max_count)


def find_first_invalid(samples: NDArray[Any]) -> tuple[int, int] | None:
    """Return (channel, sample index) of the earliest NaN, infinity or overload marker, if any."""
    for start in range(0, samples.shape[1], spool.BLOCK_LENGTH):
        block = samples[:, start : start + spool.BLOCK_LENGTH]
        if not (block.min() >= -MAX_MAGNITUDE and block.max() <= MAX_MAGNITUDE):
            is_invalid = ~(np.abs(block) <= MAX_MAGNITUDE)
            position, channel = divmod(int(is_invalid.T.argmax()), len(samples))
            return channel, start + position
        spool.release_pages(samples)
    return None


def describe_invalid(value: float) -> str:
    """Describe a `value` that `find_first_invalid` found, for a message."""
    if math.isfinite(value):
        return f"an overload marker ({value:g})"
    return "a missing value (NaN)" if math.isnan(value) else "an infinite value"


def _prepare_samples(values: Any, channels: tuple[str, ...] | None) -> NDArray[Any]:
    """Validate `values`, and return them as floats of shape (channels, time)."""
    if type(values).__name__ == "MaskedArray" and values.mask.any():
        raise ReadError("has masked samples. Cut it where they are.")
    samples = np.asarray(values)
    if samples.dtype.kind not in "fiu":
        raise ReadError(f"has samples of type {samples.dtype}. They must be real numbers.")
    if samples.ndim not in (1, 2):
        raise ReadError(f"has the shape {samples.shape}. It must be (time,) or (channels, time).")
    if not samples.size:
        raise ReadError("has no samples.")
    samples = np.atleast_2d(samples)
    rows, columns = samples.shape
    has_long_first_axis = rows > max(columns, TYPICAL_MAX_CHANNELS)
    if (len(channels) == columns != rows) if channels else has_long_first_axis:
        samples = samples.T
    check_channel_count(len(samples))
    if channels is not None and not len(channels) == len(set(channels)) == len(samples):
        raise ReadError(f"has {len(samples)} channels, which need a name each, not {channels}.")
    if samples.dtype not in (np.float32, np.float64):
        samples = spool.stack_rows(list(samples))
    if invalid := find_first_invalid(samples):
        channel = channels[invalid[0]] if channels else invalid[0]
        problem = f"{describe_invalid(samples[invalid])} at sample {invalid[1]:,}"
        raise ReadError(f"has {problem} of channel {channel}. Cut the recording there.")
    return samples
