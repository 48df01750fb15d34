"""The hidden outputs H of a trained network on its training rows."""

import numpy as np

from judder.backend import cpu
from tests.reference import scn as reference


def compute_reference_outputs(network, X):
    """Return H in float64, by the NumPy reference."""
    return reference.compute_hidden(reference.rescale_features(X), network.weights, network.bias)


def compute_kernel_outputs(network, X):
    """Return H in float32, rounded exactly as it was in training."""
    rows, row_factors = cpu.rescale(X, network.centre, network.gain), np.ones(len(X), np.float32)
    return cpu.evaluate(rows, row_factors, network.weights, network.bias, np.ones((1, len(X))))[0]
