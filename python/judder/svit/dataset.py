"""The training data: standardised patches of the windows, clean or with added noise."""

from collections.abc import Iterable

import numpy as np

from judder._arrays import Float32Array, IndexArray
from judder.svit.augmentation import SNR_RANGES_DB, draw_source_rows, iter_noisy_copies
from judder.svit.images import check_overflow, compute_channel_levels, compute_patches, iter_batches
from judder.svit.initialization import Initialization, LabeledPatches, fit_initialization
from judder.svit.settings import Settings

MIN_SCALE = 1e-3  # lower bound of a standard deviation that is used as a divisor


class PatchDataset:
    """The channel `levels`, the `centre` and the `scale` are fitted on `example_rows` only."""

    def __init__(
        self,
        windows: Float32Array,
        labels: IndexArray,
        example_rows: IndexArray,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        self.windows, self.labels, self.settings, self.rng = windows, labels, settings, rng
        self.is_spectrogram = settings.image == "spectrogram"
        self.levels = compute_channel_levels(windows[example_rows])
        batches = (windows[rows] for rows in iter_batches(len(windows), windows[0].size))
        self.patches = check_overflow(self._compute_patches(batches))
        self.centre = self.patches[example_rows].mean(axis=None if self.is_spectrogram else 0)
        self.patches -= self.centre
        self.scale = max(float(self.patches[example_rows].std()), MIN_SCALE)
        self.patches /= self.scale

    def get_clean(self, rows: IndexArray) -> LabeledPatches:
        return LabeledPatches(self.patches[rows], self.labels[rows])

    def draw_noisy(self, rows: IndexArray, snr_db: tuple[float, float]) -> LabeledPatches:
        copies = iter_noisy_copies(self.windows, rows, snr_db, self.rng)
        patches = check_overflow(self._compute_patches(copies), rows)
        return LabeledPatches((patches - self.centre) / self.scale, self.labels[rows])

    def draw_noisy_sets(self, rows: IndexArray) -> list[LabeledPatches]:
        """Return noisy copies of a sample of `rows` per SNR range, or [] for the spectrogram."""
        return [
            self.draw_noisy(rows[draw_source_rows(self.labels[rows], self.rng)], snr_db)
            for snr_db in (() if self.is_spectrogram else SNR_RANGES_DB)
        ]

    def fit_initialization(
        self, training_sets: list[LabeledPatches], validation_set: LabeledPatches
    ) -> Initialization | None:
        """Fit axes that project standardised patches to unit variance. None for the spectrogram."""
        if self.is_spectrogram:
            return None
        *raw_training_sets, raw_validation_set = (
            LabeledPatches(patches * self.scale + self.centre, labels)
            for patches, labels in (*training_sets, validation_set)
        )
        unscaled = fit_initialization(raw_training_sets, raw_validation_set, len(self.levels))
        scale = max(float(unscaled.project_patches(training_sets[0].patches).std()), MIN_SCALE)
        return unscaled._replace(axes=unscaled.axes / scale)

    def _compute_patches(self, batches: Iterable[Float32Array]) -> Float32Array:
        options = self.settings.image, self.levels, self.settings.device
        return np.concatenate([compute_patches(batch, *options) for batch in batches])
