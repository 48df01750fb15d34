"""The speed-up from 1 to 16 threads on the CPU: python -m benchmarks.thread_scaling

The data is simulated. Every thread count must give the same answer.
"""

import os
import timeit
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from judder import SCNClassifier, SCNEnsembleClassifier, features
from judder.backend import cpu
from judder.datasets import simulate

FAULTS = "healthy", "inner", "outer", "ball"


def simulate_windows(count, length=1024, machine_count=3):
    """Return `count` windows at random offsets, and labels of four classes for each machine."""
    rng = np.random.default_rng(0)
    signals = [
        simulate(fault, duration=8, machine=machine).samples.ravel()
        for machine in range(machine_count)
        for fault in FAULTS
    ]
    windows = np.lib.stride_tricks.sliding_window_view(np.float32(signals), length, axis=1)
    labels = np.arange(count) % len(signals)
    return windows[labels, rng.integers(windows.shape[1], size=count)], labels


def make_workloads(window_count):
    X, y = simulate_windows(window_count)
    train_X, train_y = X[: window_count // 8], y[: window_count // 8]
    spectra, default = features.spectrum(train_X), SCNEnsembleClassifier(random_state=0)
    network = SCNClassifier(max_nodes=500, random_state=0)
    return {
        f"`spectrum`, {len(X):,} windows": partial(features.spectrum, X),
        "`stft`": partial(features.stft, X),
        "`views`": partial(features.views, X),
        f"Default fit, {len(train_X):,} windows": lambda: default.fit(train_X, train_y).n_nodes_,
        f"Default prediction, {len(X):,} windows": partial(default.predict_proba, X),
        f"`SCNClassifier` fit, {len(spectra):,} spectra, 500 nodes": lambda: (
            network.fit(spectra, train_y).errors_
        ),
    }


def print_scaling(window_count=65_536, thread_counts=(1, 2, 4, 8, 16), round_count=3):
    initial_thread_count = cpu.num_threads()
    instruction_set = os.environ.get("JUDDER_ISA") or cpu.instruction_sets[-1]
    print(f"{initial_thread_count} cores, {instruction_set}")
    print(f"| Work | 1 thread | {' | '.join(map(str, thread_counts[1:]))} |")
    print("|---" * (1 + len(thread_counts)) + "|")
    for name, function in make_workloads(window_count).items():
        times, expected = [], function()
        for thread_count in thread_counts:
            cpu.set_num_threads(thread_count)
            with threadpool_limits(thread_count):
                assert np.allclose(function(), expected, rtol=1e-6, atol=0), name
                times.append(min(timeit.repeat(function, number=1, repeat=round_count)))
        cpu.set_num_threads(initial_thread_count)
        speedups = " | ".join(f"{times[0] / time:.1f}×" for time in times[1:])
        print(f"| {name} | {1e3 * times[0]:.0f} ms | {speedups} |", flush=True)


if __name__ == "__main__":
    print_scaling()
