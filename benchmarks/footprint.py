"""Start-up time and interrupt latency of the commands, and their peak memory on large inputs.

    python -m benchmarks.footprint [start] [interrupt] [memory]

The data is simulated. `memory` needs 2.3 GB of disk: its 20 GB are hard links to four files.
Linux only. Exits 1 if a target is missed.
"""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

JUDDER_COMMAND = [sys.executable, "-m", "judder.cli"]
FAULTS = "healthy", "inner", "outer", "ball"
# Runs in a subprocess, because a child process inherits the peak memory of its parent.
WRITE_SCRIPT = """
import sys, numpy
from judder.datasets.simulator import simulate
with open(sys.argv[1], "wb") as file:
    header = dict(descr="<f4", fortran_order=False, shape=(int(sys.argv[3]) * 2**20,))
    numpy.lib.format.write_array_header_1_0(file, header)
    block = simulate(sys.argv[2], duration=2**20 / 12_000).samples.tobytes()
    file.writelines([block] * int(sys.argv[3]))
"""


def run_and_measure(command):
    """Return the elapsed seconds, the peak resident memory in GB, and stdout."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9, output


def run_judder(command_line):
    return run_and_measure([*JUDDER_COMMAND, *command_line.split()])


def write_recording(path, fault, block_count):
    """Write a simulated NPY file of `block_count` × 2**20 samples."""
    subprocess.run([sys.executable, "-c", WRITE_SCRIPT, path, fault, str(block_count)], check=True)


def measure_startup():
    yield "judder demo, s", run_judder("demo")[0], 10
    yield "judder --help, s", min(run_judder("--help")[0] for _ in range(5)), 0.3
    import_command = [sys.executable, "-c", "import numpy, scipy.io, scipy.linalg"]
    baseline = min(run_and_measure(import_command)[0] for _ in range(5))
    yield "import numpy, scipy.io, scipy.linalg, s", baseline, None
    command_line = "diagnose judder-demo/pump.judder judder-demo/new/outer.csv"
    seconds = min(run_judder(command_line)[0] for _ in range(5))
    yield "judder diagnose on one CSV file, s", seconds, baseline + 0.3


def measure_interrupt():
    """Measure the time from SIGINT to process exit, at several points of a fit."""
    for fault in FAULTS:
        Path("long", fault).mkdir(parents=True)
        write_recording(f"long/{fault}/a.npy", fault, 4)
    for model, signal_times in ("default", (1.2, 1.8)), ("paper", (2, 3.5, 5)), ("svit", (3, 4.5)):
        latencies = []
        for signal_time in signal_times:
            command_line = f"train long --sample-rate 12000 --model {model} -o long.judder"
            with subprocess.Popen([*JUDDER_COMMAND, *command_line.split()]) as process:
                time.sleep(signal_time)
                process.send_signal(signal.SIGINT)
                sent_time = time.perf_counter()
            latencies.append(time.perf_counter() - sent_time)
            assert process.returncode in (130, -signal.SIGINT)
            assert not Path("long.judder").exists()
        yield f"Ctrl-C in train --model {model}, slowest, s", max(latencies), 1


def measure_memory():
    for fault in FAULTS:
        Path("plant", fault).mkdir(parents=True)
        write_recording(f"plant/{fault}/0.npy", fault, 16)
        for copy in range(1, 75):
            os.link(f"plant/{fault}/0.npy", f"plant/{fault}/{copy}.npy")
    seconds, peak, output = run_judder("train plant --sample-rate 12000 -o plant.judder --json")
    print(*json.loads(output)["notes"])
    yield "judder train on 20 GB in 300 files, GB", peak, 4
    yield "  and s, with its held-out test", seconds, None

    write_recording("day.npy", "outer", 480)
    seconds, peak, output = run_judder("diagnose plant.judder day.npy --sample-rate 12000 --json")
    assert json.loads(output)["label"] == "outer"
    yield "judder diagnose on one recording of 2 GB, GB", peak, None
    yield "  and s", seconds, None


def main():
    # Each yields (title, measured value, upper limit or None).
    benchmarks = {
        "start": measure_startup,
        "interrupt": measure_interrupt,
        "memory": measure_memory,
    }
    missed_target = False
    with TemporaryDirectory() as directory, chdir(directory):
        for name in sys.argv[1:] or benchmarks:
            for title, value, limit in benchmarks[name]():
                missed_target |= limit is not None and value > limit
                target = f" (at most {limit:.2f})" if limit else ""
                print(f"{title:48}{value:7.2f}", target, flush=True)
    return missed_target


if __name__ == "__main__":
    sys.exit(main())
