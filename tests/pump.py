"""One simulated pump, and a default model of it that is trained once."""

from dataclasses import replace
from functools import cache

import numpy as np

import judder
from judder.datasets.simulator import simulate
from tests.machines import simulate_recordings


@cache
def get_trained_model():
    return judder.Diagnoser().fit(simulate_recordings(3, rpm=[1750, 1772, 1797]))


@cache
def simulate_test_recording(fault, duration=2, **options):
    """Simulate a recording whose seed is not in the training set."""
    return simulate(fault, duration=duration, seed=99, **options)


def make_windows(count):
    """Return (count, 1, 2048) windows of an outer race fault."""
    return (
        simulate_test_recording("outer", 90)
        .samples[0, : count * 2048]
        .reshape(-1, 1, 2048)
        .astype(float)
    )


def transform_samples(recording, transform, **fields):
    """Return `recording` with `transform` applied to its samples in float64, and `fields` set."""
    return replace(recording, samples=transform(recording.samples.astype(np.float64)), **fields)
