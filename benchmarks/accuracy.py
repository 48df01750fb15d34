"""Accuracy, calibration and speed of a classifier on fixed splits of real recordings.

    JUDDER_DATA=... python -m benchmarks.accuracy [TASK ...] [--model minirocket] [--seeds 3]

The default model was tuned on the DEVELOPMENT tasks. Do not tune on the HELD_OUT tasks.
A task yields splits. A split is (train, test), and each of those is a window set (X, y).
"""

import argparse
import os
import time
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import judder
from benchmarks import recordings
from benchmarks.recordings import CWRU, GEARBOX, HIT, HIT_SPEEDS, JNU, MFPT, MFPT_LOADS

JNU_SPEEDS = 1000, 600, 800  # in the order of the classes


def normalize_rms(recording):
    """Scale each channel to zero mean and unit RMS, for files whose gain leaks their label."""
    samples = recording.samples
    return (samples - samples.mean(axis=1, keepdims=True)) / samples.std(axis=1, keepdims=True)


def cut_windows(signals, length, rows=slice(None), hop=None):
    """Return (X, y) from one (channels, time) signal per class. `rows` selects its windows."""
    by_class = [
        sliding_window_view(signal, length, axis=1)[:, :: hop or length][:, rows]
        for signal in signals
    ]
    labels = np.repeat(np.arange(len(by_class)), [windows.shape[1] for windows in by_class])
    return np.ascontiguousarray(np.hstack(by_class).swapaxes(0, 1), np.float32), labels


def concatenate_sets(window_sets):
    return tuple(np.concatenate(arrays) for arrays in zip(*window_sets, strict=True))


def add_noise(window_set, snr_db, slope=0.0, band=(0, 1)):
    """Add noise whose power falls as frequency^-slope, within `band` (1 is the Nyquist rate)."""
    X, y = window_set
    frequency = np.linspace(0, 1, X.shape[-1] // 2 + 1)
    gain = np.maximum(frequency, frequency[1]) ** (-slope / 2)
    gain *= (frequency > band[0]) & (frequency <= band[1])
    white = np.random.default_rng(0).standard_normal(X.shape, np.float32)
    noise = np.fft.irfft(np.fft.rfft(white) * gain)
    noise *= X.std(axis=-1, keepdims=True) / noise.std(axis=-1, keepdims=True)
    return (X + noise * 10 ** (-snr_db / 20)).astype(np.float32), y


def split_cwru(load, channel="DE", length=2048):
    """Train on the first half of each recording. Only the drive end has the healthy class."""
    labels = [label for label in CWRU if label != "healthy" or channel == "DE"]
    signals = [recordings.load_cwru(label, load, channel).samples for label in labels]
    first_halves = [signal[:, : signal.shape[1] // 2] for signal in signals]
    second_halves = [signal[:, signal.shape[1] // 2 :] for signal in signals]
    train = cut_windows(first_halves, length, slice(60), hop=800)
    return train, cut_windows(second_halves, length, slice(25))


def split_cwru_all_loads():
    train_sets, test_sets = zip(*map(split_cwru, (1, 2, 3)), strict=True)
    return concatenate_sets(train_sets), concatenate_sets(test_sets)


def split_cwru_across_loads(source_loads, loads=(1, 2, 3), **options):
    for source in source_loads:
        test_sets = [split_cwru(load, **options)[1] for load in loads if load != source]
        yield split_cwru(source, **options)[0], concatenate_sets(test_sets)


def split_few_shot():
    """Yield five random draws of three training windows per class."""
    (X, y), test = split_cwru_all_loads()
    rng = np.random.default_rng(0)
    class_rows = [np.flatnonzero(y == label) for label in range(len(CWRU))]
    for _ in range(5):
        rows = np.concatenate([rng.choice(indices, 3, replace=False) for indices in class_rows])
        yield (X[rows], y[rows]), test


def split_jnu(train_count=390):
    signals = [recordings.load_jnu(fault, rpm).samples for fault in JNU for rpm in JNU_SPEEDS]
    train = cut_windows(signals, 1024, slice(train_count))
    yield train, cut_windows(signals, 1024, slice(390, None))


def split_jnu_mixed():
    """Merge the nine classes into three, each with every fault and every speed, and shuffle."""

    def merge_classes(labels):
        return (labels + labels // 3) % 3

    (X, y), (X_test, y_test) = next(split_jnu())
    order = np.random.default_rng(0).permutation(len(y))
    yield (X[order], merge_classes(y)[order]), (X_test, merge_classes(y_test))


def load_jnu_windows(rpm):
    return cut_windows([recordings.load_jnu(fault, rpm).samples for fault in JNU], 2048, slice(100))


def load_hit_windows(rpm, rows=slice(40)):
    return cut_windows(
        [normalize_rms(recordings.load_hit(label, rpm)) for label in HIT], 2048, rows
    )


def split_hit():
    train = concatenate_sets(load_hit_windows(rpm, slice(60)) for rpm in HIT_SPEEDS)
    yield train, concatenate_sets(load_hit_windows(rpm, slice(80, 120)) for rpm in HIT_SPEEDS)


def load_gearbox_windows(load, length=1024):
    signals = [normalize_rms(recordings.load_gearbox(label, load)) for label in GEARBOX]
    return cut_windows(signals, length, slice(300))


def load_mfpt_classes(rows, loads=MFPT_LOADS):
    """Return (X, y) with one class for each race at each load."""
    signals = [normalize_rms(recordings.load_mfpt(race, load)) for race in MFPT for load in loads]
    return cut_windows(signals, 2048, rows)


def load_mfpt_windows(load):
    return load_mfpt_classes(slice(70), [load])


def leave_one_condition_out(load_windows, conditions):
    for target in conditions:
        train = concatenate_sets(load_windows(other) for other in conditions if other != target)
        yield train, load_windows(target)


def train_on_one_condition(load_windows, conditions, sources=None):
    for source in sources or conditions:
        test = concatenate_sets(load_windows(other) for other in conditions if other != source)
        yield load_windows(source), test


def add_test_noise(task, snr_db, **noise_options):
    for train, test in task():
        yield train, add_noise(test, snr_db, **noise_options)


DEVELOPMENT = {
    "jnu": split_jnu,
    "cross-load": partial(split_cwru_across_loads, (1, 2, 3)),
    "few-shot": split_few_shot,
    "white-noise": partial(add_test_noise, lambda: [split_cwru_all_loads()], snr_db=-4),
    "cross-speed": partial(leave_one_condition_out, load_hit_windows, HIT_SPEEDS),
    "hit-one-speed": partial(train_on_one_condition, load_hit_windows, HIT_SPEEDS, [900]),
    "jnu-one-speed": partial(train_on_one_condition, load_jnu_windows, JNU_SPEEDS, [800]),
    "jnu-cross-speed": partial(leave_one_condition_out, load_jnu_windows, JNU_SPEEDS),
    "jnu-20-windows": partial(split_jnu, 20),
    "jnu-mixed": split_jnu_mixed,
    "fan-end": partial(split_cwru_across_loads, (1, 2, 3), channel="FE", length=1024),
    "pink-noise": partial(add_test_noise, lambda: [split_cwru_all_loads()], snr_db=-4, slope=1),
    "band-noise": partial(
        add_test_noise, lambda: [split_cwru_all_loads()], snr_db=0, band=(0.4, 0.7)
    ),
    "cross-load-noise": partial(
        add_test_noise, partial(split_cwru_across_loads, (1, 2, 3)), snr_db=10
    ),
}
HELD_OUT = {
    "to-0-hp": lambda: [(split_cwru_all_loads()[0], split_cwru(0)[1])],
    "from-0-hp": partial(split_cwru_across_loads, [0]),
    "base-plate": partial(split_cwru_across_loads, (0, 3), (0, 1, 2, 3), channel="BA"),
    "hit-end-speeds": partial(train_on_one_condition, load_hit_windows, HIT_SPEEDS, [600, 1200]),
    "hit-brown-noise": partial(add_test_noise, split_hit, snr_db=0, slope=2),
    "hit-pink-noise": partial(add_test_noise, split_hit, snr_db=0, slope=1),
    "jnu-end-speeds": partial(train_on_one_condition, load_jnu_windows, JNU_SPEEDS, [600, 1000]),
    "mfpt-cross-load": partial(train_on_one_condition, load_mfpt_windows, MFPT_LOADS, [1, 7]),
    "mfpt-14-classes": lambda: [(load_mfpt_classes(slice(45)), load_mfpt_classes(slice(50, None)))],
    "gearbox": partial(train_on_one_condition, load_gearbox_windows, (10, 50)),
    "gearbox-short": partial(
        train_on_one_condition, partial(load_gearbox_windows, length=200), (10, 50)
    ),
}


def make_minirocket(seed):
    from aeon.classification.convolution_based import MiniRocketClassifier

    thread_count = int(os.environ.get("OMP_NUM_THREADS", -1))
    return MiniRocketClassifier(n_jobs=thread_count, random_state=seed)


MODELS = {
    "default": lambda seed: judder.SCNEnsembleClassifier(random_state=seed),
    "no-nodes": lambda seed: judder.SCNEnsembleClassifier(tol=1, random_state=seed),
    "paper": lambda seed: judder.SCNEnsembleClassifier.paper(random_state=seed),
    "svit": lambda seed: judder.SViTClassifier(random_state=seed),
    "minirocket": make_minirocket,
}


def compute_calibration_error(probabilities, y):
    """Return the mean gap between confidence and accuracy, over 15 equal bins of confidence."""
    confidence = probabilities.max(axis=1)
    gaps = confidence - (probabilities.argmax(axis=1) == y)
    bin_indices = (confidence * 14.999).astype(int)
    return abs(np.bincount(bin_indices, gaps)).sum() / len(y)


def fit_and_score(model, train, test):
    """Return accuracy in %, calibration error, fit time in s, and predicted windows per second."""
    start = time.perf_counter()
    model.fit(*train)
    fit_end = time.perf_counter()
    probabilities = model.predict_proba(test[0])
    throughput = len(test[0]) / (time.perf_counter() - fit_end)
    accuracy = 100 * np.mean(probabilities.argmax(axis=1) == test[1])
    return accuracy, compute_calibration_error(probabilities, test[1]), fit_end - start, throughput


def main():
    tasks = DEVELOPMENT | HELD_OUT
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*", default=list(tasks), help=", ".join(tasks))
    parser.add_argument("--model", default="default", choices=MODELS)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()

    make_model = MODELS[args.model]
    fit_and_score(
        make_model(0), *next(split_few_shot())
    )  # keeps imports and compilation out of the timings
    for task in args.tasks:
        runs = [
            fit_and_score(make_model(seed), *split)
            for split in tasks[task]()
            for seed in range(args.seeds)
        ]
        accuracy, error = np.mean(runs, axis=0)[:2]
        seconds, throughput = np.median(runs, axis=0)[2:]
        print(
            f"{task:17} {accuracy:6.2f}%  calibration error {error:.3f}  fit {seconds:6.2f} s  "
            f"predict {throughput:9,.0f} windows/s",
            flush=True,
        )


if __name__ == "__main__":
    main()
