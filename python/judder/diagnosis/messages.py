"""The warnings of a diagnosis."""

from collections.abc import Iterator, Sequence

import numpy as np

from judder._arrays import Float64Array
from judder.diagnosis.changes import Change
from judder.diagnosis.model import UNKNOWN, Model, Verdicts
from judder.diagnosis.result import SpectralLine, Timeline
from judder.diagnosis.sampling import get_rpm
from judder.diagnosis.spectral_lines import Line
from judder.io import Recording
from judder.signal.levels import Levels

_RPM_TOLERANCE = 0.01  # relative, beyond the trained range


def get_signal_warnings(
    model: Model, levels: tuple[Levels, ...], rms: Float64Array, timeline: Timeline
) -> Iterator[str]:
    """Yield warnings of missing and clipped signal. `rms` is in the model's units."""
    for channel, is_silent in zip(levels, rms**2 <= model.min_variance, strict=True):
        subject = f"Channel {channel.channel}" if len(levels) > 1 else "The signal"
        if is_silent:
            state = "far quieter than any in training" if channel.rms else "constant"
            yield f"{subject} is {state}. Check the sensor, and that the machine was running."
        elif channel.clipped:
            percent = _format_percent(channel.clipped)
            yield f"{subject} is clipped in {percent} of its samples, so its levels read low."
    live = timeline.live
    if live.any() and not live.all():
        yield f"{(~live).sum():,} of {len(live):,} windows have no signal, and were left out."


def get_condition_warnings(
    model: Model, recording: Recording, channel: str, rms: Float64Array, verdict: Verdicts
) -> Iterator[str]:
    """Yield warnings of an untrained speed, sensor or level. `channel` is the first one used."""
    yield from get_speed_warnings(model, get_rpm(recording))
    expected = model.input_spec.channels
    if expected and recording.channels and channel.casefold() != expected[0].casefold():
        yield f"The model was trained on channel {expected[0]}, and this is {channel}."
    closest = verdict.closest[0]
    if verdict.status[0] == UNKNOWN and verdict.shape_novelty[0] <= 1:
        factor = np.linalg.norm(rms) / np.sqrt(model.spectra[closest].sum())
        yield (
            f"It sounds like {model.classes[closest]}, but at {float(f'{factor:.2g}'):g} times "
            "the level. If the unit and the gain are right, the machine has changed."
        )


def get_speed_warnings(model: Model, rpm: float | None) -> tuple[str, ...]:
    if rpm is None or model.rpm is None:
        return ()
    low, high = model.rpm
    if low * (1 - _RPM_TOLERANCE) <= rpm <= high * (1 + _RPM_TOLERANCE):
        return ()
    return (
        f"The speed, {rpm:,g} rpm, is outside the range seen in training, {low:,g} to "
        f"{high:,g} rpm. A new speed can look like a fault.",
    )


def get_reliability_warnings(model: Model, closest: int) -> tuple[str, ...]:
    if (label := model.classes[closest]) not in model.unreliable:
        return ()
    return (f"The class {label} validated at chance in training, so it is never the label.",)


def describe_line(
    line: Line, channel_names: Sequence[str], sample_rate: float | None, rpm: float | None
) -> tuple[SpectralLine, str]:
    """Return `line` in a user's units, and as a warning. `sample_rate` is that of the windows."""
    hz = sample_rate and line.frequency * sample_rate
    order = hz / (rpm / 60) if hz and rpm else None
    location = f"{hz:,.1f} Hz" if hz else f"{line.frequency:.4g} cycles per sample"
    location += f" ({order:.2f}× the shaft speed)" if order else ""
    location += f" in channel {channel_names[line.channel]}" if len(channel_names) > 1 else ""
    warning = f"A spectral line at {location} is {line.rise_db:.0f} dB above its healthy level."
    return SpectralLine(channel_names[line.channel], hz, order, line.rise_db), warning


def describe_change(change: Change, resampling_ratio: float, rate: float | None) -> str:
    """Return `change` as a warning. `rate` is the recording's own sample rate."""
    start = round(change.start * resampling_ratio)
    start_text = f"{start / rate:,.1f} s" if rate else f"sample {start:,}"
    finding = "is unlike every trained class"
    if change.label is not None:
        finding = f"looks like {change.label}"
    return f"{_format_percent(change.fraction)} of the recording {finding}, first at {start_text}."


def _format_percent(fraction: float) -> str:
    return np.format_float_positional(100 * fraction, 2, fractional=False, trim="-") + "%"
