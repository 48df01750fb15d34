import json
import subprocess
import sys

import numpy as np
import pytest

from judder.datasets.simulator import simulate
from tests import pump


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "pump.judder"
    pump.get_trained_model().save(path)
    return [sys.executable, "-m", "judder.cli", "monitor", path, "--sample-rate", "25600"]


def simulate_samples(fault):
    return simulate(fault, duration=2, sample_rate=25_600, seed=99).samples[0]


def test_int16_stream_of_two_machines(command):
    counts = np.rint(
        5000 * np.column_stack([simulate_samples("healthy"), simulate_samples("outer")])
    ).astype("<i2")
    options = ["--format", "int16", "--scale", "2e-4", "--streams", "2"]
    process = subprocess.run(command + options, input=counts.tobytes(), capture_output=True)
    last_readings = [json.loads(line) for line in process.stdout.splitlines()[-2:]]
    assert [(line["label"], line["alarm"]) for line in last_readings] == [
        ("healthy", False),
        ("outer", True),
    ]
    assert [line["offset"] for line in last_readings] == [round(10 * 2048 * 25_600 / 12_000)] * 2


def test_reading_is_printed_before_stdin_is_closed(command):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        np.savetxt(process.stdin, simulate_samples("inner")[:5000], "%.5f", header="acceleration")
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["closest"] == "inner"
    assert process.returncode == 0


def test_empty_stream_is_an_error(command):
    process = subprocess.run(command, input="", capture_output=True, text=True)
    assert (process.returncode, process.stdout) == (1, "")
    assert "before one window" in process.stderr
