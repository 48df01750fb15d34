"""Time each job along each of its axes, beside plain NumPy, SciPy and scikit-learn.

    python -m benchmarks.sweep                   # everything
    python -m benchmarks.sweep 'Monitor|stft'    # the cases whose "job: axis=value" matches

The data is simulated. Each case runs in its own process and directory. Linux only.
"""

import argparse
import math
import re
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from importlib import import_module
from multiprocessing import get_context
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.sweep import arrays, commands, recordings

JOBS = arrays.JOBS | recordings.JOBS | commands.JOBS
MIN_TOTAL_SECONDS = 0.25  # of all repetitions of a call
LONG_CALL_SECONDS = 3  # a slower call is not repeated
LIBRARIES = "pandas", "scipy.signal", "sklearn.linear_model", "sklearn.pipeline"
MAX_TIME_RATIO, MAX_SCALING_EXPONENT = 1.1, 1.15  # a case above either gets a warning


class Result(NamedTuple):
    judder_seconds: float
    baseline_seconds: float
    gigabytes: float  # peak resident memory of judder's call, including input generation


def measure_best_time(call, check_result):
    times = []
    while sum(times) < MIN_TOTAL_SECONDS or (len(times) < 2 and times[0] < LONG_CALL_SECONDS):
        result = None  # frees a large result before the next call
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    assert check_result(result), f"Wrong result from {call}: {result!r:.200}"
    return min(times)


def measure_case(name, size):
    with TemporaryDirectory() as directory, chdir(directory):
        run_judder, run_baseline, check_result = JOBS[name][0](size)
        seconds = measure_best_time(run_judder, check_result)
        peak = max(
            resource.getrusage(scope).ru_maxrss
            for scope in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        )
        return Result(seconds, measure_best_time(run_baseline, check_result), peak * 1024 / 1e9)


def estimate_scaling_exponent(results):
    """Return the steepest log-log slope of judder's time from a smaller case to the largest."""
    *smaller_cases, (max_value, largest) = results.items()
    return max(
        math.log(largest.judder_seconds / result.judder_seconds) / math.log(max_value / value)
        for value, result in smaller_cases
    )


def sweep_axis(name, axis, sizes, pattern):
    """Print a row for each case that matches `pattern`, and yield warnings about slow ones."""
    results = {}
    for size in sizes:
        value = getattr(size, axis)
        if re.search(pattern, case := f"{name}: {axis}={value}"):
            with ProcessPoolExecutor(1, get_context("fork")) as process:
                results[value] = process.submit(measure_case, name, size).result()
            judder_seconds, baseline_seconds, peak = results[value]
            times = f"{1e3 * judder_seconds:12,.3f}{1e3 * baseline_seconds:12,.3f}"
            print(
                f"{case:36}{times}{baseline_seconds / judder_seconds:9.2f}×{peak:6.2f}", flush=True
            )
            if judder_seconds > MAX_TIME_RATIO * baseline_seconds:
                yield f"{case} takes {judder_seconds / baseline_seconds:.1f}× as long."
    if len(results) > 1 and isinstance(value, int):
        exponent = estimate_scaling_exponent(results)
        if exponent > MAX_SCALING_EXPONENT:
            yield f"{name} grows as {axis} to the power {exponent:.2f}."


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("only", nargs="?", default="")
    pattern = parser.parse_args().only
    for library in LIBRARIES:  # before the forks, so that no timed call imports one
        import_module(library)
    print(f"{'Case':36}{'judder, ms':>12}{'plain, ms':>12}{'Speed':>10}{'GB':>6}")
    axes = [(name, *axis) for name, (_, *job_axes) in JOBS.items() for axis in job_axes]
    print("", *[warning for axis in axes for warning in sweep_axis(*axis, pattern)], sep="\n")


if __name__ == "__main__":
    main()
