"""Identification of a bearing fault from the repetition rate of its impacts, without training."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from judder.features import envelope
from judder.features.envelope import EnvelopeSpectra
from judder.io import Entry, Recording
from judder.machine.bearing import Bearing
from judder.machine.speed import Speed, parse_speed_range
from judder.screening import rhythm
from judder.screening.result import Evidence, Screening
from judder.screening.rhythm import Explanation
from judder.screening.verdict import LIMITS, caveats, lacks, speed_warnings, verdict
from judder.signal.levels import compute_clipped_fraction

_MIN_REVOLUTION_COUNT = 6  # with fewer, a peak is wider than the gap between two faults' orders
# Fractions of a channel's samples at its clipping limits:
_DEAD_FRACTION, _MAX_CLIPPED_FRACTION = 0.5, 0.05


def screen(
    recording: Recording, *, rpm: Speed | None = None, bearing: Bearing | str | None = None
) -> Screening:
    """Search every channel for impacts at the fault orders of a bearing. It needs no training.

    Parameters
    ----------
    recording : Recording
        Vibration, with a sample rate.
    rpm : float, pair of float or str, optional
        The shaft speed, from 1 to 36,000, or a range of at most 1 to 10: ``1772``, ``"1772 rpm"``,
        ``(900, 1800)`` or ``"900:1800"``. It is checked against the shaft's harmonics. The default
        is ``recording.metadata["rpm"]``.
    bearing : Bearing or str, optional
        A `Bearing`, or text for `Bearing.parse` such as ``"6205"``. The default is
        ``recording.metadata["bearing"]``.

    Returns
    -------
    Screening
        The status, the label and the evidence. Too short a recording is "inconclusive".

    Raises
    ------
    ValueError
        If the sample rate, `rpm` or `bearing` is missing or invalid.

    Examples
    --------
    >>> import judder
    >>> result = judder.screen(judder.datasets.simulate("outer"), rpm=1772, bearing="6205")
    >>> result.status, result.label
    ('known', 'outer')
    """
    rate, min_rpm, max_rpm, bearing = _resolve_arguments(recording, rpm, bearing)
    make_result = partial(Screening, recording.path, bearing=bearing)
    names = recording.channels or [str(row) for row in range(len(recording.samples))]
    clipping = dict(zip(names, map(_measure_clipping, recording.samples), strict=True))
    live_rows = [row for row, name in enumerate(names) if clipping[name] < _DEAD_FRACTION]
    if not live_rows:
        summary = "The samples barely change. Check the sensor and cable."
        return make_result("no_signal", None, summary)

    duration = recording.samples.shape[1] / rate
    min_duration = max(_MIN_REVOLUTION_COUNT * 60 / max_rpm, envelope.MIN_SECONDS)
    if duration < min_duration or rate < envelope.MIN_SAMPLE_RATE:
        summary = " ".join(lacks(duration, rate / 2, min_rpm, bearing))
        return make_result("inconclusive", None, summary)

    centre_rpm = math.sqrt(min_rpm * max_rpm)
    max_order = rhythm.reach(bearing) * max_rpm / centre_rpm
    samples = (recording if len(live_rows) == len(names) else recording.select(live_rows)).samples
    spectra = envelope.envelope_spectra(samples, rate, rpm=centre_rpm, max_order=max_order)
    best, *alternatives = rhythm.explain(spectra, bearing, min_rpm / 60, max_rpm / 60, LIMITS)
    is_speed_found = best.confirmed or (best.fault and min_rpm < max_rpm)
    rpm = best.speed * 60 if is_speed_found else centre_rpm
    unmet = list(lacks(duration, spectra.bandwidth, rpm if best.confirmed else min_rpm, bearing))
    if min(clipping.values()) > _MAX_CLIPPED_FRACTION:
        unmet.append("Clipping can hide impacts. Record with a wider range.")
        if not best.fault:  # clipping modulates the noise once per revolution, as impacts would
            best = replace(best, train=None)
    evidence = _collect_evidence(spectra, bearing, best, rpm / 60, [names[i] for i in live_rows])
    status, label, summary = verdict(spectra, best, alternatives, evidence, unmet, rpm)
    warnings = [*speed_warnings(best, rpm, min_rpm, max_rpm), *_get_channel_warnings(clipping)]
    if label == "healthy":
        warnings += caveats(evidence, bearing)
    return make_result(
        status,
        label,
        summary,
        rpm=round(rpm, 1),
        rpm_confirmed=best.confirmed,
        evidence=evidence,
        warnings=tuple(warnings),
        spectra=spectra,
    )


def screen_entry(
    entry: Entry, *, rpm: Speed | None, bearing: Bearing | None, spectra: bool
) -> Screening:
    """Screen one file of a data set. Its manifest row overrides `rpm` and `bearing`."""
    row = entry.metadata
    result = screen(entry.read(), rpm=row.get("rpm", rpm), bearing=row.get("bearing", bearing))
    return result if spectra else replace(result, spectra=None)


def _resolve_arguments(
    recording: Recording, rpm: Speed | None, bearing: Bearing | str | None
) -> tuple[float, float, float, Bearing]:
    """Return the sample rate, the range of rpm and the bearing, with metadata as defaults."""
    if not isinstance(recording, Recording):
        raise ValueError(
            f"screen takes a Recording, not a {type(recording).__name__}. "
            "Use judder.read(path) or judder.Recording(samples, sample_rate)."
        )
    rpm = recording.metadata.get("rpm") if rpm is None else rpm
    bearing = recording.metadata.get("bearing") if bearing is None else bearing
    if recording.sample_rate is None:
        raise ValueError(f"{recording.name} needs a sample rate. Pass e.g. --sample-rate 25600.")
    if rpm is None:
        raise ValueError(f"{recording.name} has no speed. Pass e.g. --rpm 1772 or --rpm 900:1800.")
    if bearing is None:
        raise ValueError(f"{recording.name} names no bearing. Pass e.g. --bearing 6205.")
    try:
        bearing = bearing if isinstance(bearing, Bearing) else Bearing.parse(bearing)
        return recording.sample_rate, *parse_speed_range(rpm), bearing
    except ValueError as error:
        raise ValueError(f"{recording.name}: {error}") from None


def _measure_clipping(signal: NDArray[np.floating]) -> float:
    """Return the fraction of samples at a clipping limit, which is 1 for a constant signal."""
    return compute_clipped_fraction(signal) if signal.min() < signal.max() else 1.0


def _collect_evidence(
    spectra: EnvelopeSpectra, bearing: Bearing, best: Explanation, shaft_hz: float, names: list[str]
) -> dict[str, Evidence]:
    """Measure the strongest peaks near each fault order, and those of the hypothesis `best`."""
    # Search only whitened bands: the tones of a raw band beat at arbitrary rates.
    nominal_rates = [order * shaft_hz for order in bearing.orders.values()]
    strongest = spectra.find_strongest_harmonics(
        nominal_rates, rhythm.SLIP, np.flatnonzero(spectra.whitened)
    )
    peaks = dict(zip(bearing.orders, zip(*strongest, strict=True), strict=True))  # (row, Hz)
    if series := best.train:
        rate = series.rate
        if series.spread:
            _, (rate,) = spectra.find_strongest_harmonics([rate], series.spread, [series.row])
        peaks[best.fault or "unknown"] = series.row, rate
    rows, rates = map(np.array, zip(*peaks.values(), strict=True))
    spacings = [rhythm.sideband_spacing(fault, bearing) * shaft_hz for fault in peaks]
    # It selects (faults, harmonics, 3): the lower sideband, the harmonic and the upper sideband.
    indices = rows[:, None, None], spectra.find_sideband_bins(rates, spacings)
    levels = spectra.prominence[indices].astype(float)
    depths = spectra.depth[indices][..., 1].prod(1) ** (1 / envelope.HARMONICS)
    columns = rows, rates, depths, levels[..., 1].round(1), levels[..., ::2].mean((1, 2))
    return {
        fault: Evidence(
            hz=round(rate, 2),
            order=round(rate / shaft_hz, 3),
            depth=round(depth, 3),
            harmonics=tuple(harmonics),
            sidebands=round(sidebands, 1),
            channel=names[spectra.channel[row]],
            band=tuple(spectra.band[row].tolist()),
            whitened=bool(spectra.whitened[row]),
            row=row,
        )
        for fault, row, rate, depth, harmonics, sidebands in zip(
            peaks, *(column.tolist() for column in columns), strict=True
        )
    }


def _get_channel_warnings(clipping: dict[str, float]) -> Iterator[str]:
    for name, fraction in clipping.items():
        if fraction >= _DEAD_FRACTION:
            yield f"Channel {name} holds no vibration, and was left out."
        elif fraction:
            yield f"Channel {name} is clipped: {fraction:.2%} of its samples."
