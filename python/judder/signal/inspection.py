"""The description of a file that `judder inspect` prints."""

from dataclasses import replace
from typing import Any

from judder.io.catalog.dataset import Entry
from judder.io.limits import NoSampleRateError
from judder.signal.levels import compute_moments


def inspect_entry(entry: Entry) -> dict[str, Any]:
    """Describe a file in JSON-serializable values. A missing sample rate is only a note."""
    try:
        recording, notes = entry.read(), []
    except NoSampleRateError as error:
        recording = replace(entry, options=entry.options | {"sample_rate": "unknown"}).read()
        notes = [str(error)]
    channel_count, length = recording.samples.shape
    names, units = recording.channels or [None] * channel_count, recording.units
    return {
        "path": recording.path,
        "label": recording.label,
        "sample_rate": recording.sample_rate,
        "samples": length,
        "duration": recording.duration,
        "channels": [
            {"name": name, "unit": unit, **_summarize_channel(row)}
            for name, unit, row in zip(names, units, recording.samples, strict=True)
        ],
        "metadata": recording.metadata,
        "notes": [*notes, *recording.notes],
    }


def _summarize_channel(row: Any) -> dict[str, float]:
    """Return the first sample, the range, the mean, and the RMS about the mean."""
    mean, variance, _, low, high = compute_moments(row)
    return {"first": float(row[0]), "min": low, "max": high, "mean": mean, "rms": variance**0.5}
