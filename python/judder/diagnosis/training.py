"""Training of a `Model` on labelled recordings."""

import hashlib
import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judder._arrays import Float32Array, Float64Array, IndexArray
from judder.backend import cpu
from judder.diagnosis import chance
from judder.diagnosis.classifier import EstimatorSpec, fit_classifier
from judder.diagnosis.model import DecisionThresholds, Model
from judder.diagnosis.novelty import prototypes
from judder.diagnosis.sampling import (
    SampledRecording,
    allocate_max_min,
    sample_recordings,
    select_even_indices,
)
from judder.diagnosis.spectral_lines import fit_line_masks, get_segment_lengths
from judder.features.resampling import Signal, find_common_rate, get_resampling_ratio
from judder.io import Recording, Skipped
from judder.io.labels import select_healthy_classes
from judder.io.recording import format_list
from judder.signal.framing import InputSpec, WindowStream, cut_windows, select_units
from judder.signal.levels import compute_max_healthy_clipping, compute_power_spectrum

logger = logging.getLogger(__name__)

MAX_TRAINING_SAMPLES = 1 << 25  # in all the windows that an estimator gets: 16,384 windows of 2,048
_BLOCK_COUNT = 5  # per recording: the groups that an estimator validates across
_MIN_RMS_FRACTION = 0.05  # of the lowest training RMS; a gain error of 10 must stay above it
_MIN_RECORDING_CAP, _MIN_CLASS_CAP = 32, 256  # windows, so that short recordings cap no others
_THRESHOLDS = DecisionThresholds(
    gain_error_penalty=0.08, disagreement_weight=1, competitor_exponent=1 / 3
)


@dataclass(frozen=True)
class Summary:
    """The data that a model was trained on.

    Attributes
    ----------
    recordings, windows : dict of str to int
        The numbers used, by label.
    skipped : tuple of Skipped
        The path of each file that was not used, and the reason.
    notes : tuple of str
        Sentences on resampling, subsampling, excluded channels and unreliable classes.
    """

    recordings: dict[str, int]
    windows: dict[str, int]
    skipped: tuple[Skipped, ...]
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Return every field as a JSON-serializable value."""
        skipped = [item._asdict() for item in self.skipped]
        return vars(self) | {"skipped": skipped, "notes": list(self.notes)}


def train_model(
    recordings: Iterable[Recording],
    estimator: Any,
    window: int,
    hop: int,
    healthy: tuple[str, ...] | None,
    n_jobs: int | None,
) -> tuple[Model, Summary]:
    """Train a model. `Diagnoser` documents the parameters."""
    sampled, sample_count = sample_recordings(recordings, window, n_jobs)
    skipped = list(getattr(recordings, "skipped", ()))
    sampled, spec = _exclude_short_recordings(sampled, window, hop, skipped)
    recording_counts = dict(Counter(each.label for each in sampled))
    classes = tuple(recording_counts)
    healthy = select_healthy_classes(classes, healthy)
    class_indices = np.array([classes.index(each.label) for each in sampled])

    signals = [_convert_segments(each, spec) for each in sampled]
    windows, variance, sources, blocks = _select_windows(sampled, signals, class_indices, spec)
    y, rms = class_indices[sources], np.sqrt(variance)
    unreliable = chance.find_unreliable_classes(sampled, windows, sources, blocks)
    notes = tuple(_format_notes(sampled, spec, sources, sample_count))
    notes += chance.format_unreliable_notes(unreliable)
    window_counts = dict(zip(classes, np.bincount(y).tolist(), strict=True))
    summary = Summary(recording_counts, window_counts, tuple(skipped), notes)
    speeds = [each.rpm for each in sampled if each.rpm is not None]
    rpm_range = (min(speeds), max(speeds)) if speeds else None
    line_masks = fit_line_masks(
        [[signals[index] for index in rows] for rows in _group_rows(class_indices)],
        get_segment_lengths(spec, rpm_range),
    )
    max_clipping = compute_max_healthy_clipping(e.segments for e in sampled if e.label in healthy)
    mixed_rates = all(each.sample_rate != spec.sample_rate for each in sampled)
    del sampled, signals  # frees up to 512 MB before the fit

    gain, class_rows = 1 / np.median(rms, axis=0), _group_rows(y)
    lowest_rms = np.min([np.quantile(rms[rows], 0.1, axis=0) for rows in class_rows], axis=0)
    class_samples = (windows[rows[select_even_indices(len(rows), 256)]] for rows in class_rows)
    spectra = np.array([compute_power_spectrum(sample) for sample in class_samples])
    windows = cpu.centre(windows, gain)[0]

    classifier = None
    if len(classes) > 1:
        classifier = fit_classifier(estimator, windows, np.array(classes)[y], blocks)
    model = Model(
        id="",
        input_spec=spec,
        classes=classes,
        classifier=classifier,
        estimator_spec=EstimatorSpec.from_estimator(estimator),
        novelty=prototypes.fit_novelty(windows, y, sources, blocks),
        thresholds=_THRESHOLDS,
        gain=gain,
        min_variance=(_MIN_RMS_FRACTION * lowest_rms) ** 2,
        spectra=spectra,
        mixed_rates=mixed_rates,
        rpm=rpm_range,
        healthy=healthy,
        line_masks=line_masks,
        max_healthy_clipping=max_clipping,
        unreliable=unreliable,
    )
    model = replace(model, id=_compute_id(model, windows[select_even_indices(len(windows), 64)]))
    logger.info("Trained model %s on %d windows. %s", model.id, len(y), " ".join(summary.notes))
    return model, summary


def _group_rows(class_indices: IndexArray) -> list[IndexArray]:
    return [np.flatnonzero(class_indices == k) for k in range(class_indices.max() + 1)]


def _exclude_short_recordings(
    recordings: list[SampledRecording], window: int, hop: int, skipped: list[Skipped]
) -> tuple[list[SampledRecording], InputSpec]:
    """Move those shorter than a window to `skipped`, before they can lower the common rate."""
    if not recordings:
        raise ValueError("There are no recordings to train on. Pass at least one.")
    usable = [each for each in recordings if each.sample_count >= window]
    if usable:
        spec = find_common_input_spec(usable, window, hop)
        usable = [e for e in usable if e.segments.shape[-1] >= _get_window_length(e, spec)]
    for label in sorted({each.label for each in recordings} - {each.label for each in usable}):
        longest = max(
            (each for each in recordings if each.label == label), key=lambda e: e.sample_count
        )
        raise ValueError(
            f"No recording of {label!r} is as long as a window of {window:,} samples at the "
            f"model's rate: the longest, {longest.name}, has {longest.sample_count:,} at its own. "
            "Pass a smaller --window."
        )
    usable_ids = set(map(id, usable))
    for each in recordings:
        if id(each) not in usable_ids:
            skipped.append(
                Skipped(each.name, f"{each.sample_count:,} samples, shorter than a window")
            )
            logger.info("Skipped %s: %s", *skipped[-1])
    return usable, spec


def find_common_input_spec(recordings: list[SampledRecording], window: int, hop: int) -> InputSpec:
    """Return a rate and the channels that all `recordings` support, and the first units stated."""
    rates = {each.sample_rate for each in recordings if each.sample_rate}
    ((channel_count, _),) = Counter(each.segments.shape[1] for each in recordings).most_common(1)
    name_lists = [each.channels for each in recordings if each.channels]
    names = next((names for names in name_lists if len(names) == channel_count), None)
    counts = Counter(name.casefold() for names in name_lists for name in names)
    if shared := tuple(name for name in names or () if counts[name.casefold()] >= len(name_lists)):
        names, channel_count = shared, len(shared)
    elif channel_count == 1:
        names = None
    sample_rate = find_common_rate(rates) if rates else None
    spec = InputSpec(sample_rate, names, (None,) * channel_count, window, hop)
    stated_units = [
        select_units(each.unit, spec.find_rows(each.segments.shape[1], each.channels, each.name))
        for each in recordings
    ]
    units = (next(filter(None, column), None) for column in zip(*stated_units, strict=True))
    return replace(spec, units=tuple(units))


def _get_window_length(recording: SampledRecording, spec: InputSpec) -> int:
    """Return the length of a window at the recording's own rate, rounded up."""
    up, down = get_resampling_ratio(recording.sample_rate, spec.sample_rate)
    return -(-spec.window * down // up)


def _format_notes(
    recordings: list[SampledRecording], spec: InputSpec, sources: IndexArray, sample_count: int
) -> Iterator[str]:
    min_rate = min(each.sample_rate or 1 for each in recordings)
    slow = [e.name for e in recordings if get_resampling_ratio(e.sample_rate, min_rate) == (1, 1)]
    if len(slow) < len(recordings):
        yield (
            f"Sample rates are mixed, so all were resampled to a common band of 0 to "
            f"{spec.band:,g} Hz. The slowest, at {min_rate:,g} Hz, set it: {format_list(slow, 3)}."
        )
    used_names = {name.casefold() for name in spec.channels or ()}
    wider = (each for each in recordings if each.segments.shape[1] > spec.n_channels)
    names = {name for each in wider for name in each.channels or ()}
    if unused_names := sorted(name for name in names if name.casefold() not in used_names):
        yield f"Channels that not every recording has were excluded: {format_list(unused_names)}."
    window_counts = np.bincount(sources, minlength=len(recordings)).tolist()
    used_count = sum(  # count + 1, so that the remainder after the last window counts as used
        min(each.sample_count, (count + 1) * _get_window_length(each, spec))
        * each.segments.shape[1]
        for each, count in zip(recordings, window_counts, strict=True)
        if count
    )
    if used_count < 0.95 * sample_count:
        yield (
            "Windows were thinned, evenly across recordings, to "
            f"{100 * used_count / sample_count:.3g}% of the samples. That bounds memory, keeps "
            "long recordings from outweighing short ones, and excludes dropouts."
        )


def _select_windows(
    recordings: list[SampledRecording], signals: list[Signal], classes: IndexArray, spec: InputSpec
) -> tuple[NDArray[Any], ...]:
    """Select evenly spaced windows of each of `signals`, without dropouts.

    Return the windows, (n, channels, window), their variance, (n, channels), and the index of each
    one's recording and block. Windows of different blocks share no samples.
    """
    step = max(1, min(spec.hop, spec.window // 2))
    # Each is a view, (blocks, windows, channels, time).
    candidates = [cut_windows(_split_blocks(signal, spec), spec.window, step) for signal in signals]
    available = np.array([each.shape[0] * each.shape[1] for each in candidates])
    budget = MAX_TRAINING_SAMPLES // spec.window // spec.n_channels
    quotas = _allocate_windows(available, classes, budget)
    parts, first_block = [], 0
    for source, windows in enumerate(candidates):
        indices = select_even_indices(available[source], quotas[source])
        blocks, positions = np.divmod(indices, windows.shape[1])
        selected = np.ascontiguousarray(windows[blocks, positions])
        variance = cpu.centre(selected, np.ones(spec.n_channels))[1]
        part = selected, variance, np.full(len(blocks), source), first_block + blocks
        is_live = _find_live_windows(variance, recordings[source].name, spec)
        parts.append(part if is_live.all() else tuple(column[is_live] for column in part))
        first_block += len(windows)
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _convert_segments(recording: SampledRecording, spec: InputSpec) -> Signal:
    """Return its (segments, channels, time) in the model's channels, unit and rate."""
    stream = WindowStream(
        spec,
        sample_rate=recording.sample_rate,
        n_channels=recording.segments.shape[1],
        channels=recording.channels,
        unit=recording.unit,
        name=recording.name,
    )
    return stream.convert_samples(recording.segments, last=True).astype(np.float32, copy=False)


def _split_blocks(segments: Signal, spec: InputSpec) -> Signal:
    """Split `segments` into disjoint (blocks, channels, time), preferably of 2 windows or more."""
    max_split_count = max(segments.shape[-1] // (2 * spec.window), 1)
    length = segments.shape[-1] // min(max_split_count, math.ceil(_BLOCK_COUNT / len(segments)))
    return cut_windows(segments, length, length).reshape(-1, spec.n_channels, length)


def _allocate_windows(available: IndexArray, classes: IndexArray, budget: int) -> IndexArray:
    """Return each recording's quota: at most twice its class's median. Classes are capped alike."""

    def cap_counts(counts: IndexArray, min_cap: int) -> IndexArray:
        return np.minimum(counts, max(min_cap, 2 * int(np.quantile(counts, 0.5, method="lower"))))

    class_rows = _group_rows(classes)
    requests = [cap_counts(available[rows], _MIN_RECORDING_CAP) for rows in class_rows]
    class_requests = cap_counts(np.array([each.sum() for each in requests]), _MIN_CLASS_CAP)
    class_budgets = allocate_max_min(class_requests, budget)
    quotas = np.zeros_like(available)
    for rows, counts, class_budget in zip(class_rows, requests, class_budgets, strict=True):
        kept = select_even_indices(len(rows), class_budget)
        quotas[rows[kept]] = allocate_max_min(counts[kept], class_budget)
    return quotas


def _find_live_windows(variance: Float64Array, name: str, spec: InputSpec) -> NDArray[np.bool_]:
    """Return which windows of the recording `name` have no dropout. Raise if all have one."""
    rank = math.ceil(0.9 * (len(variance) - 1))
    typical_variance = np.sort(variance, axis=0)[rank] if len(variance) else 0
    has_signal = variance > _MIN_RMS_FRACTION**4 * typical_variance
    is_live: NDArray[np.bool_] = np.asarray(has_signal.all(axis=1))
    if len(is_live) and not is_live.any():
        row = int(has_signal.sum(axis=0).argmin())
        location = f" in channel {spec.channels[row] if spec.channels else row}"
        raise ValueError(
            f"{name} is constant{location if spec.n_channels > 1 else ''}, as from a dead sensor. "
            "Exclude it from training."
        )
    return is_live


def _compute_id(model: Model, windows: Float32Array) -> str:
    """Hash the model's settings, its training spectra and its scores of `windows`."""
    settings = astuple(model.input_spec), model.classes, model.rpm, model.healthy, model.unreliable
    digest = hashlib.sha256(repr(settings).encode())
    digest.update(model.spectra.tobytes())
    for mask in model.line_masks:
        digest.update(mask.limits.tobytes())
    digest.update(model.score_windows(windows / model.gain[:, None]).evidence.tobytes())
    return digest.hexdigest()[:12]
