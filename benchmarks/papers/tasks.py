"""The papers' training and test splits.

A task's name is a data set, as in "JNU", or the training conditions and their total window count,
as in "C 6000".
"""

import os
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks import recordings, svit_cwru
from benchmarks.accuracy import add_noise, concatenate_sets, cut_windows
from judder import datasets

SNRS = range(-4, 11, 2)
PADERBORN_BEARINGS = ("K001", "K002"), ("KI01", "KI14"), ("KA01", "KA04")
PADERBORN_SETTINGS = {"D": (0.7, 1000), "E": (0.1, 1000), "F": (0.7, 400)}  # torque, radial force


def get_directory(task):
    """Return the directory of the task's recordings, which may not exist."""
    name, _, count = task.partition(" ")
    if count:
        name = "paderborn" if name in PADERBORN_SETTINGS else "cwru"
    return Path(os.environ["JUDDER_DATA"]) / name.lower()


def make_split(task, seed):
    """Return the training (X, y), and a dict of test (X, y) by name."""
    rng = np.random.default_rng(seed)
    source, _, count = task.partition(" ")
    if not count:
        X, y = load_scn_windows(task)
        test, train = np.split(rng.permutation(len(y)), [len(y) // 5])
        train_subset = train[: len(test)]
        return (X[train], y[train]), {
            "test": (X[test], y[test]),
            "training": (X[train_subset], y[train_subset]),
        }
    if source in PADERBORN_SETTINGS:
        tests = {target: load_paderborn_windows(target, 1, 120) for target in PADERBORN_SETTINGS}
        return load_paderborn_windows(source, 0, int(count)), tests
    return svit_cwru.draw_training_set(source, int(count), rng), load_cwru_tests(
        pooled=source == "ABC"
    )


@cache
def load_cwru_tests(pooled):
    tests = {load: svit_cwru.label_windows(svit_cwru.load_halves(load)[1]) for load in "ABC"}
    if not pooled:
        return tests
    clean = concatenate_sets(tests.values())
    return {"test": clean} | {f"{snr} dB": add_noise(clean, snr) for snr in SNRS}


@cache
def load_scn_windows(name):
    """Return the SCN paper's windows, with a class for each specimen at each speed."""
    if name == "CWRU":
        signals = [recordings.load_cwru(label, 0).samples for label in recordings.CWRU]
    else:
        segments_by_class = defaultdict(list)
        for recording in getattr(datasets, name.lower())(get_directory(name)):
            metadata, samples = recording.metadata, recording.samples
            segment = samples[:, : samples.shape[1] // 10] if name == "SEU" else samples
            segments_by_class[metadata["bearing_id"], metadata.get("rpm")].append(segment)
        signals = [np.hstack(segments) for segments in segments_by_class.values()]
    X, y = cut_windows(signals, 1024)
    return X[:, 0], y


@cache
def load_paderborn_windows(setting, half, count):
    """Return `count` windows, evenly spaced over one half of each bearing's recordings."""
    torque, force = PADERBORN_SETTINGS[setting]

    def load_bearing_windows(bearing):
        where = {"bearing_id": bearing, "rpm": 1500, "load": torque, "radial_force": force}
        bearing_recordings = datasets.paderborn(get_directory(f"{setting} {count}"), where=where)
        all_windows = cut_windows([recording.samples for recording in bearing_recordings], 2048)[0][
            :, 0
        ]
        half_windows = np.array_split(all_windows, 2)[half]
        return half_windows[np.linspace(0, len(half_windows) - 1, count // 6, dtype=int)]

    by_class = [
        np.vstack([load_bearing_windows(name) for name in names]) for names in PADERBORN_BEARINGS
    ]
    return svit_cwru.label_windows(np.stack(by_class))
