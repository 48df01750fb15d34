"""Jobs for the recording and streaming APIs. arrays.py describes a job."""

import io
import pickle
from dataclasses import replace
from functools import partial
from operator import eq

import numpy as np
import pandas as pd

import judder
from benchmarks.sweep import inputs, plain
from benchmarks.sweep.arrays import get_training_size, is_accurate
from benchmarks.sweep.inputs import (
    CHANNELS,
    CLASSES,
    LAYOUTS,
    RATES,
    SHAPES,
    make_axis,
    make_window_count_axis,
)

FORMATS = "csv", "npy", "wav", "mat"
LARGE_FILES = inputs.make_large_file_axis(csv=30_000, npy=200_000, wav=200_000, mat=100_000)


def make_baseline_training_set(recordings, size, **options):
    signals = ((recording.samples, recording.label) for recording in recordings)
    return plain.make_training_set(signals, size.length, size.rate, **options)


def simulate_test_signal(size, window_count):
    """Return a signal of the last class that is in no training set, and its label."""
    samples = inputs.simulate_signal(size, size.classes - 1, window_count, seed=9999)
    return samples, str(size.classes - 1)


def train_models(size):
    """Train a Diagnoser and the baseline on a small set of this shape, in its files' unit."""
    scale = np.float32(2**-15 if size.format == "wav" else 1)
    size = replace(get_training_size(size), files=8)
    recordings = [replace(r, samples=r.samples * scale) for r in inputs.simulate_recordings(size)]
    X, y, _ = make_baseline_training_set(recordings, size)
    return judder.Diagnoser(window=size.length).fit(recordings), plain.fit_classifier(X, y)


def make_read_job(size):
    paths = inputs.write_dataset(size)
    expected = plain.read_samples(paths[-1])[:, -100:].copy()
    return (
        lambda: [r.samples[:, -100:].copy() for r in judder.read_dataset("data", size.rate)][-1],
        lambda: [plain.read_samples(path)[:, -100:].copy() for path in paths][-1],
        lambda result: np.allclose(result, expected),
    )


def make_windows_job(size):
    recordings = list(inputs.simulate_recordings(size))

    def run_baseline():
        X, y, groups = make_baseline_training_set(recordings, size, max_samples=1 << 40)
        start = size.length * (np.arange(len(X)) - np.searchsorted(groups, groups))
        columns = {"recording": groups, "label": y, "start": start, "stop": start + size.length}
        return X, y, pd.DataFrame(columns)

    def check_result(result):
        (X, _, table), last_samples = result, recordings[-1].samples
        start, stop = table[["start", "stop"]].iloc[-1]
        is_complete = len(X) == len(table) == size.windows - size.windows % len(recordings)
        return is_complete and np.allclose(X[-1], last_samples[:, start:stop])

    return lambda: judder.windows(recordings, length=size.length), run_baseline, check_result


def make_fit_job(size):
    recordings = list(inputs.simulate_recordings(size))
    test, label = simulate_test_signal(size, 20)

    def run_judder():
        model = judder.Diagnoser(window=size.length).fit(recordings)
        return model.diagnose(judder.Recording(test, size.rate)).closest

    def run_baseline():
        model = plain.fit_classifier(*make_baseline_training_set(recordings, size)[:2])
        return plain.diagnose_signal(model, test, size.length, size.rate)["closest"]

    return run_judder, run_baseline, partial(eq, label)


def make_evaluate_job(size):
    recordings = list(inputs.simulate_recordings(size))
    return (
        lambda: judder.evaluate(judder.Diagnoser(window=size.length), recordings).accuracy,
        lambda: plain.cross_validate(*make_baseline_training_set(recordings, size)),
        is_accurate,
    )


def make_diagnose_job(size):
    model, baseline = train_models(size)
    samples, label = simulate_test_signal(size, size.windows)
    samples = inputs.convert_layout(samples, size.layout)
    return (
        lambda: model.diagnose(judder.Recording(samples, size.rate)).closest,
        lambda: plain.diagnose_signal(baseline, samples, size.length, size.rate)["closest"],
        partial(eq, label),
    )


def make_diagnose_many_job(size):
    (model, baseline), paths = train_models(size), inputs.write_dataset(size)
    return (
        lambda: [r.closest for r in model.diagnose_many(judder.read_dataset("data", size.rate))],
        lambda: [
            plain.diagnose_signal(baseline, plain.read_samples(path), size.length)["closest"]
            for path in paths
        ],
        lambda labels: is_accurate(np.equal(labels, [path.split("/")[1] for path in paths])),
    )


def make_screen_job(size):
    samples = inputs.convert_layout(inputs.simulate_signal(size, 1, size.windows), size.layout)
    return (
        lambda: (
            judder.screen(judder.Recording(samples, size.rate), rpm=plain.RPM, bearing="6205").label
        ),
        lambda: plain.screen_signal(samples, size.rate),
        partial(eq, "inner"),
    )


def make_serialization_job(size):
    model, baseline = train_models(size)
    samples, label = simulate_test_signal(size, 20)

    def save_and_load():
        model.save(file := io.BytesIO())
        return judder.load(io.BytesIO(file.getvalue()))

    def check_result(model):
        if isinstance(model, judder.Diagnoser):
            return model.diagnose(judder.Recording(samples, size.rate)).closest == label
        return plain.diagnose_signal(model, samples, size.length)["closest"] == label

    return save_and_load, lambda: pickle.loads(pickle.dumps(baseline)), check_result


def make_monitor_job(size):
    (model, baseline), (samples, label) = (
        train_models(size),
        simulate_test_signal(size, size.windows),
    )
    streams = samples.reshape(size.channels, size.streams, -1).swapaxes(0, 1)
    samples = inputs.convert_layout(streams, size.layout)
    chunks = np.split(samples, range(size.chunk, samples.shape[-1], size.chunk), axis=-1)

    def push_chunks():
        monitor = judder.Monitor(model, streams=size.streams, healthy="0")
        return [reading.closest for chunk in chunks for reading in monitor.push(chunk)]

    return (
        push_chunks,
        lambda: list(plain.classify_stream(baseline, chunks, size.length)),
        lambda labels: len(labels) == size.windows and is_accurate(np.equal(labels, label)),
    )


JOBS = {
    "read": (make_read_job, LARGE_FILES),
    **{
        f"read {suffix}": (make_read_job, inputs.make_small_files_axis(suffix))
        for suffix in FORMATS
    },
    "windows": (
        make_windows_job,
        make_window_count_axis(8, 400_000),
        *SHAPES,
        make_axis("files", 100, 1000),
    ),
    "Diagnoser.fit": (
        make_fit_job,
        make_window_count_axis(40, 500_000),
        *SHAPES,
        CLASSES,
        RATES,
        make_axis("files", 100, 1000),
    ),
    "evaluate": (
        make_evaluate_job,
        make_window_count_axis(40, 10**5),
        CHANNELS,
        CLASSES,
        make_axis("files", 100, 1000),
    ),
    "diagnose": (make_diagnose_job, make_window_count_axis(), *SHAPES, CLASSES, RATES),
    "diagnose_many": (make_diagnose_many_job, inputs.make_small_files_axis("csv"), LARGE_FILES),
    "screen": (make_screen_job, make_axis("windows", 20, 200, 20_000), CHANNELS, LAYOUTS, RATES),
    "save and load": (make_serialization_job, CHANNELS, CLASSES),
    "Monitor": (
        make_monitor_job,
        make_axis("windows", 1, 100, 10**4, 10**6, length=256, chunk=1 << 16),
        *SHAPES,
        CLASSES,
        make_axis("chunk", 16, 1000, 10**6, windows=1000),
        make_axis("streams", 10, 1000),
    ),
}
