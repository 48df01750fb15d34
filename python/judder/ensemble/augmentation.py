"""Noise augmentation of the training windows."""

import numpy as np

from judder.backend import DeviceArray, copy_to_host
from judder.ensemble.config import CONFIG
from judder.ensemble.training_set import TrainingSet
from judder.features.band_features import views
from judder.features.noise import add_colored_noise

SAMPLES_PER_BATCH = 2**18


def make_noisy_training_set(
    windows: DeviceArray, clean: TrainingSet, snr_db: tuple[float, float], rng: np.random.Generator
) -> TrainingSet:
    """Return noisy copies of the `windows` of `clean`, sorted by L1 distance from their source.

    Each copy has its source's cluster and fold, and the class proportions are preserved.
    """
    copies_per_window = min(CONFIG.noisy_copy_count / len(windows), CONFIG.max_copies_per_window)
    class_sources = []
    for label in np.unique(clean.labels):
        rows = rng.permutation(np.flatnonzero(clean.labels == label))
        class_sources.append(np.resize(rows, int(np.ceil(copies_per_window * len(rows)))))
    sources = np.concatenate(class_sources)
    batch_size = max(1, SAMPLES_PER_BATCH // windows[0].size)
    features = np.empty((len(sources), *clean.features.shape[1:]), np.float32)
    distances = np.empty(len(sources))
    for start in range(0, len(sources), batch_size):
        batch = slice(start, start + batch_size)
        noisy_windows = add_colored_noise(copy_to_host(windows[sources[batch]]), snr_db, rng)
        features[batch] = views(noisy_windows)
        distances[batch] = abs(features[batch] - clean.features[sources[batch]]).sum(axis=(1, 2))
    order = distances.argsort()
    return clean.select_rows(sources[order], features[order])
