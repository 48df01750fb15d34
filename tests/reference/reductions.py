"""The kernels that train the default model, in plain float64 NumPy."""

import numpy as np
from scipy.special import logsumexp, softmax


def means(rows, labels, weights, count):
    class_weights = (labels == np.arange(count)[:, None]) * weights.astype(np.float64)
    return class_weights @ rows / np.maximum(class_weights.sum(axis=1, keepdims=True), 1e-300)


def log_partition(scores, prior, row_weights, weights):
    logits = np.tensordot(weights, scores, 1) + prior[:, None]
    gradient = np.tensordot(scores, softmax(logits, axis=0) * row_weights, 2)
    return row_weights @ logsumexp(logits, axis=0), gradient


def add_noise(windows, seed, amounts, shapes, ratio):
    """The kernel uses another random generator, so only the distributions agree."""
    white = np.random.default_rng(seed).standard_normal((*windows.shape[:2], shapes.shape[1]))
    gains = np.exp(amounts @ shapes[:, : shapes.shape[1] // 2 + 1])[:, None]
    noise = np.fft.irfft(np.fft.rfft(white) * gains)[..., : windows.shape[2]]
    noise *= (ratio[:, None] * windows.std(axis=2) / noise.std(axis=2))[..., None]
    return windows + noise - (windows + noise).mean(axis=2, keepdims=True)
