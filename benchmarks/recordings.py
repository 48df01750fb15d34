"""Cached loaders of the real recordings in JUDDER_DATA. Each returns one labelled Recording."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import judder

CWRU = {  # file numbers at 0 hp; the file for another load is this number plus the load
    "healthy": 97,
    **{"ball 7": 118, "ball 14": 185, "ball 21": 222},
    **{"inner 7": 105, "inner 14": 169, "inner 21": 209},
    **{"outer 7": 130, "outer 14": 197, "outer 21": 234},
}
HIT, HIT_SPEEDS = ("IR2", "IR5", "IR8", "Normal", "OR2", "OR5", "OR8"), (600, 900, 1200)
JNU, JNU_SPEEDS = ("ib", "ob", "tb"), (600, 800, 1000)
MFPT, MFPT_LOADS = ("Inner", "Outer"), range(1, 8)
GEARBOX = "Healthy", "BrokenTooth"
HANOI_LOADS = 0, 2, 4  # hundreds of watts
MAFAULDA = "normal", "unbalance", "misalignment"


def load_cwru(label, load, channel="DE"):
    """The healthy bearing is at 48 kHz and, under load, only an excerpt from the drive end."""
    if label == "healthy" and load:
        return _read_recording(f"cwru/healthy_excerpts/Normal_00{load}.mat", 48_000, label, "rows")
    sample_rate = 48_000 if label == "healthy" else 12_000
    return _read_recording(f"cwru/{CWRU[label] + load}.mat", sample_rate, label, channel)


def load_hit(label, rpm):
    """The gain of these files leaks their label."""
    return _read_recording(f"hit/{label}_{rpm}.mat", 51_200, label, rpm=rpm)


def load_jnu(label, rpm):
    """The label "n" is the healthy bearing, whose files are three times as long."""
    if label == "n":
        return _read_recording(f"jnu_healthy/n{rpm}_3_2.csv", 50_000, label, rpm=rpm)
    return _read_recording(f"jnu/{label}{rpm}_2.csv", 50_000, label, rpm=rpm)


def load_mfpt(label, load):
    return _read_recording(f"mfpt/{label}RaceFault_vload_{load}.mat", None, label)


def load_gearbox(label, load):
    return _read_recording(f"gearbox/{label}/{label[0].lower()}30hz{load}.csv", "unknown", label)


def load_hanoi(label, size, load):
    """`label` is "N", "I", "O" or "B", and `size` is the last digit of the bearing type 620x."""
    return _read_npz(f"hanoi/{label}{size}0{load}.npz", label)


def load_mafaulda(label, speed_index):
    """Load the three accelerometers, without the tachometer. `speed_index` is 0 (12 Hz) to 48."""
    recording = _read_npz(f"mafaulda/{label}/{speed_index:02}.npz", label)
    return replace(recording, samples=recording.samples[1:])


def cut_segments(recordings, length, max_count=None):
    """Cut each recording into at most `max_count` consecutive segments of `length` samples."""
    return [
        replace(recording, samples=recording.samples[:, start : start + length])
        for recording in recordings
        for start in range(0, recording.samples.shape[1] - length + 1, length)[:max_count]
    ]


@cache
def _read_recording(name, sample_rate, label, channel=None, **metadata):
    recording = judder.read(Path(os.environ["JUDDER_DATA"]) / name, sample_rate, channel)
    return replace(recording, label=label, channels=None, metadata=metadata)


@cache
def _read_npz(name, label):
    path = Path(os.environ["JUDDER_DATA"]) / name
    with np.load(path) as file:
        samples, sample_rate = file["samples"].astype(np.float32), float(file["sample_rate"])
    return judder.Recording(samples, sample_rate, label, path=str(path))
