"""Attribution of a diagnosis to frequency bands.

Subsets of the recording's bands are filtered to the level of a reference class, and the model
scores the result. A band's contribution is its Shapley value: the decrease in the score that
filtering it causes, averaged over random permutations of the bands.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judder._arrays import Float64Array, IndexArray
from judder.diagnosis.model import Model
from judder.diagnosis.result import Diagnosis
from judder.io import Recording
from judder.report.samples import sample_recording_windows
from judder.signal.levels import compute_power_spectrum

_BAND_COUNT = 16
_PERMUTATION_COUNT = 20  # each is also used in reverse
_BINS_PER_GAIN = 8  # the frequency resolution of the filter
_MIN_TOTAL_EFFECT = 0.1  # the decrease in the score when all bands are filtered


class BandAttribution(NamedTuple):
    """The contribution of each frequency band to a diagnosis, relative to a reference class."""

    reference_class: str
    edges: Float64Array  # (n_bands + 1,), in Hz, or in cycles per sample without a sample rate
    contributions: Float64Array  # (n_bands,), with a sum of 1; negative against the diagnosis
    excess_db: Float64Array  # (n_bands,), the level relative to the reference class

    @property
    def is_dominant(self) -> NDArray[np.bool_]:
        """Whether each band contributes at least half as much as the largest contributor."""
        return np.asarray(self.contributions >= 0.5 * self.contributions.max())


def select_reference_class(model: Model, result: Diagnosis) -> str:
    """Return the most probable healthy class, or the most probable class if none is healthy."""
    candidates = model.healthy or model.classes
    return max(candidates, key=lambda label: result.probabilities.get(label, 0))


def compute_band_attribution(
    model: Model, recording: Recording, result: Diagnosis
) -> BandAttribution | None:
    """Attribute `result` to bands, or return None if the spectrum does not account for it."""
    if result.closest is None:
        return None
    is_unknown, closest_index = result.status == "unknown", model.classes.index(result.closest)
    reference = result.closest if is_unknown else select_reference_class(model, result)
    if not is_unknown and reference == result.closest:
        if not (other_classes := [label for label in model.classes if label != result.closest]):
            return None
        reference = max(other_classes, key=result.probabilities.__getitem__)

    length = model.input_spec.window
    windows = sample_recording_windows(recording, model.input_spec, 6)
    power = compute_power_spectrum(windows)
    reference_power = model.spectra[model.classes.index(reference)]
    bins = np.arange(length // 2 + 1)
    gain = np.sqrt(_divide_band_power(reference_power, power, bins[:-1:_BINS_PER_GAIN]))
    gain = gain[:, np.minimum(bins // _BINS_PER_GAIN, gain.shape[1] - 1)]
    band_starts = np.arange(_BAND_COUNT) * (length // 2) // _BAND_COUNT
    band_indices = band_starts.searchsorted(bins, side="right") - 1
    transform = np.fft.rfft(windows - windows.mean(axis=-1, keepdims=True))

    def compute_score(is_filtered: NDArray[np.bool_]) -> float:
        """Filter some bands. Return the closest class's probability, or else log(1 + novelty)."""
        filtered = np.fft.irfft(transform * np.where(is_filtered[band_indices], gain, 1), length)
        scores = model.score_windows(filtered)
        if not is_unknown:
            return float(scores.probabilities[:, closest_index].mean())
        return float(np.log1p(model.compute_verdicts(scores.evidence.sum(axis=0)[None]).novelty[0]))

    identity = np.tile(np.arange(_BAND_COUNT), (_PERMUTATION_COUNT, 1))
    permutations = np.random.default_rng(0).permuted(identity, axis=1)
    effects = np.zeros(_BAND_COUNT)
    for ranks in *permutations, *(_BAND_COUNT - 1 - permutations):
        effects -= np.diff([compute_score(ranks < n) for n in range(_BAND_COUNT + 1)])[ranks]
    if not effects.sum() > _MIN_TOTAL_EFFECT * 2 * _PERMUTATION_COUNT:
        return None
    edges = np.append(band_starts / length, 0.5) * (model.input_spec.sample_rate or 1)
    power_ratio = _divide_band_power(power.sum(axis=0), reference_power.sum(axis=0), band_starts)
    return BandAttribution(reference, edges, effects / effects.sum(), 10 * np.log10(power_ratio))


def _divide_band_power(a: Float64Array, b: Float64Array, starts: IndexArray) -> Float64Array:
    """Return the ratio of power spectra `a / b`, in the bands that begin at the bins `starts`."""
    a_sums, b_sums = (np.add.reduceat(power, starts, axis=-1) + 1e-300 for power in (a, b))
    return np.asarray(a_sums / b_sums)
