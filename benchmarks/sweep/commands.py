"""The command line, beside plain.py as a script. Each call starts a process."""

import json
import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.sweep import inputs, plain
from benchmarks.sweep.arrays import is_accurate
from benchmarks.sweep.inputs import make_axis, make_large_file_axis, make_small_files_axis
from benchmarks.sweep.recordings import LARGE_FILES, train_models

JUDDER_COMMAND = [sys.executable, "-m", "judder.cli"]
RATE_OPTION = f"--sample-rate {plain.RATE}"


def run_command(command, stdin="/dev/null"):
    """Return the lines of stdout. Parsing their JSON is left to the untimed check."""
    with Path(stdin).open("rb") as pipe:
        return subprocess.check_output(command, stdin=pipe).splitlines()


def make_command_job(command_line, size, arguments, check, **options):
    """`command_line` is for judder, and `arguments` for plain.py. `check` gets the parsed JSON."""
    script = [sys.executable, "-P", plain.__file__, command_line.split()[0], str(size.length)]
    return (
        partial(run_command, [*JUDDER_COMMAND, *command_line.split()], **options),
        partial(run_command, [*script, *arguments], **options),
        lambda records: check([*map(json.loads, records)]),
    )


def save_models(size):
    model, baseline = train_models(size)
    model.save("ours.judder")
    Path("plain.pickle").write_bytes(pickle.dumps(baseline))


def make_training_job(command, size):
    def check_records(records):
        result = records[0].get("held_out", records[0])
        return is_accurate(result.get("by_window", result)["accuracy"])

    command_line = f"{command} data {RATE_OPTION} --window {size.length} --json"
    return make_command_job(command_line, size, inputs.write_dataset(size), check_records)


def make_diagnose_job(size):
    save_models(size)
    paths = inputs.write_dataset(size)

    def check_records(records):
        pairs = zip(records, paths, strict=True)
        return is_accurate([record["closest"] == Path(path).parent.name for record, path in pairs])

    return make_command_job(
        f"diagnose ours.judder data {RATE_OPTION} --json", size, paths, check_records
    )


def make_screen_job(size):
    paths = [path for path in inputs.write_dataset(size) if path.startswith("data/1/")]
    command_line = f"screen data/1 {RATE_OPTION} --rpm {plain.RPM} --bearing 6205 --json"
    return make_command_job(
        command_line,
        size,
        paths,
        lambda records: is_accurate([record["label"] == "inner" for record in records]),
    )


def make_inspect_job(size):
    paths = inputs.write_dataset(size)
    rms = plain.compute_levels(plain.read_samples(paths[-1]))[0]["rms"]

    def check_records(records):
        return np.isclose(records[len(paths) - 1]["channels"][0]["rms"], rms, rtol=1e-3)

    return make_command_job(f"inspect data {RATE_OPTION} --json", size, paths, check_records)


def make_monitor_job(size):
    save_models(size)
    samples = inputs.simulate_signal(size, 1, size.windows, seed=999)
    if size.format == "text":
        inputs.write_file("piped", samples.T, size.rate)
    else:
        samples.astype(size.format).tofile("piped")

    def check_records(records):
        return len(records) == size.windows and is_accurate(
            [record["closest"] == "1" for record in records]
        )

    command_line = f"monitor ours.judder {RATE_OPTION} --format {size.format} --healthy 0"
    return make_command_job(command_line, size, [size.format], check_records, stdin="piped")


JOBS = {
    "judder train": (
        partial(make_training_job, "train -o new.judder"),
        make_small_files_axis("csv"),
        make_axis("windows", 100_000),
    ),
    "judder evaluate": (partial(make_training_job, "evaluate"), make_small_files_axis("csv")),
    "judder diagnose": (make_diagnose_job, make_small_files_axis("csv"), LARGE_FILES),
    "judder screen": (
        make_screen_job,
        ("files", [inputs.Size(24 * count, files=count, format="csv") for count in (4, 800)]),
        make_axis("windows", 80_000, files=4),
    ),
    "judder inspect": (
        make_inspect_job,
        make_small_files_axis("csv"),
        make_large_file_axis(csv=30_000, npy=200_000),
    ),
    "judder monitor": (
        make_monitor_job,
        make_axis("windows", 1, 10**4, 200_000, length=256, format="int16"),
        make_axis("format", "text", "float32", windows=10_000),
    ),
}
