"""Monitor on simulated signals: one window beside MiniRocket's, and many channels at once."""

import subprocess
import sys

import numpy as np
import pytest

import judder
from judder.datasets.simulator import simulate

FAULTS = "healthy", "inner", "outer", "ball"
RATE, CHANNEL_COUNT = 25_600, 2000


def simulate_training_set(rate):
    return [simulate(fault, sample_rate=rate, seed=seed) for fault in FAULTS for seed in (1, 2, 3)]


def simulate_signal(fault, length):
    return simulate(fault, sample_rate=RATE, seed=9).samples[0, :length]


@pytest.fixture(params=[2048, 1024])
def window(request, benchmark):
    benchmark.group = f"one window of {request.param}"
    return simulate_signal("outer", request.param)


def test_one_window_monitor(benchmark, window):
    monitor = judder.Monitor(judder.Diagnoser(window=len(window)).fit(simulate_training_set(RATE)))
    [reading] = benchmark(monitor.push, window)
    assert reading.closest == "outer"


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_one_window_minirocket(benchmark, window, n_jobs):
    from aeon.classification.convolution_based import MiniRocketClassifier

    X, y, _ = judder.windows(simulate_training_set(RATE), length=len(window), hop=20_000)
    model = MiniRocketClassifier(n_jobs=n_jobs, random_state=0).fit(X, y)
    model.predict(window[None])  # compiles
    assert benchmark(model.predict, window[None]) == ["outer"]


@pytest.mark.benchmark(group="one second of 2,000 channels at 25.6 kHz")
@pytest.mark.parametrize("model_rate", [RATE, 12_000])
def test_many_channels(benchmark, model_rate):
    """The real-time channel capacity is 2,000 divided by the measured seconds."""
    model = judder.Diagnoser().fit(simulate_training_set(model_rate))
    monitor = judder.Monitor(model, sample_rate=RATE, streams=CHANNEL_COUNT)
    one_second = np.tile(
        [simulate_signal(fault, RATE) for fault in FAULTS], (CHANNEL_COUNT // len(FAULTS), 1)
    )
    chunks = [chunk.copy() for chunk in np.split(one_second, 10, axis=1)]

    def push_chunks():
        return [reading for chunk in chunks for reading in monitor.push(chunk)]

    readings = benchmark.pedantic(push_chunks, rounds=4, warmup_rounds=1)
    assert [reading.closest for reading in readings[-4:]] == list(FAULTS)


@pytest.mark.benchmark(group="four seconds of 2,000 channels through judder monitor")
def test_many_channels_through_a_pipe(benchmark, tmp_path):
    judder.Diagnoser().fit(simulate_training_set(RATE)).save(tmp_path / "pump.judder")
    counts = np.rint(5000 * simulate_signal("outer", 4 * RATE)).astype("<i2")
    counts.repeat(CHANNEL_COUNT).tofile(tmp_path / "in")
    command = [sys.executable, "-m", "judder.cli", "monitor", tmp_path / "pump.judder"]
    command += f"--sample-rate {RATE} --format int16 --scale 2e-4 --streams {CHANNEL_COUNT}".split()
    with subprocess.Popen(["cat", tmp_path / "in"], stdout=subprocess.PIPE) as source:
        output = benchmark.pedantic(subprocess.check_output, [command], {"stdin": source.stdout})
    assert output.count(b'"label": "outer"') == 50 * CHANNEL_COUNT
