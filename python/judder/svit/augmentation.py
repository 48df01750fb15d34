"""Noise augmentation. Noisy copies train the network, and give a class a support per SNR range."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judder._arrays import Float32Array, IndexArray
from judder.features.noise import add_colored_noise
from judder.svit.images import check_overflow, iter_batches
from judder.svit.model import Transformer

# Above 20 dB, noise hardly moves an embedding, and its supports would misclassify clean windows.
SNR_RANGES_DB = (12.0, 20.0), (5.0, 12.0), (-2.0, 5.0), (-8.0, -2.0)
FULL_SNR_RANGE_DB = SNR_RANGES_DB[-1][0], SNR_RANGES_DB[0][1]
# In each SNR range, the classes divide COPY_COUNT equally, within these bounds.
COPY_COUNT, MIN_COPIES_PER_CLASS, MAX_COPIES_PER_WINDOW = 600, 16, 8


def draw_source_rows(labels: NDArray[Any], rng: np.random.Generator) -> IndexArray:
    """Return the rows to copy for one SNR range. The rows of a small class are repeated."""
    class_rows = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    quota = max(COPY_COUNT // len(class_rows), MIN_COPIES_PER_CLASS)
    counts = [min(quota, MAX_COPIES_PER_WINDOW * len(rows)) for rows in class_rows]
    return np.concatenate([*map(np.resize, map(rng.permutation, class_rows), counts)])


def iter_noisy_copies(
    windows: Float32Array, rows: IndexArray, snr_db: tuple[float, float], rng: np.random.Generator
) -> Iterator[Float32Array]:
    """Yield `windows[rows]` with added noise, in batches that bound the memory use."""
    for batch in iter_batches(len(rows), windows[0].size):
        yield add_colored_noise(windows[rows[batch]], snr_db, rng)


def with_noisy_supports(
    model: Transformer, windows: Float32Array, labels: NDArray[Any]
) -> Transformer:
    """Return a copy of `model` with one more support per SNR range for each class in `labels`."""
    rng = np.random.default_rng(0)  # the same windows always give the same supports
    for snr_db in SNR_RANGES_DB:
        rows = draw_source_rows(labels, rng)
        batches = iter_noisy_copies(windows, rows, snr_db, rng)
        embeddings = np.concatenate([model.compute_embeddings(batch) for batch in batches])
        model = model.with_mean_supports(check_overflow(embeddings, rows), labels[rows])
    return model
