"""The axes of the sweep, and simulated inputs of any size. Each class is a different machine."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.io
import scipy.io.wavfile

import judder
from benchmarks.sweep.plain import RATE, RPM
from judder.datasets.simulator import FAULTS, simulate

MAX_SIMULATED_LENGTH = 1 << 18  # samples; a longer signal repeats them under fresh noise
COUNTS_PER_G = 4000


@dataclass(frozen=True)
class Size:
    windows: int = 2000  # total over all classes or files
    length: int = 1000
    channels: int = 1
    classes: int = 4
    layout: str = "float32"
    rate: int = RATE  # of the input; the model's is RATE
    files: int = 8
    format: str = "npy"
    chunk: int = 4096  # samples per push
    streams: int = 1


def make_axis(name, *values, **fixed):
    """Return the name of the varied field, and one Size for each of its values."""
    return name, [Size(**fixed | {name: value}) for value in values]


def make_window_count_axis(min_count=1, max_count=10**6):
    """Vary the number of 256-sample windows. A million of them take 1 GB."""
    counts = sorted({min_count, max_count} | {n for n in (100, 10**4) if min_count < n < max_count})
    return make_axis("windows", *counts, length=256)


LENGTHS = make_axis("length", 256, 1000, 4099, 16384, windows=400)
CHANNELS = make_axis("channels", 1, 3, 8)
CLASSES = make_axis("classes", 2, 10, 100)
LAYOUTS = make_axis("layout", "float64", "int16", "strided", "column-major", channels=2)
RATES = make_axis("rate", 25_600, 48_000)
SHAPES = LENGTHS, CHANNELS, LAYOUTS


def make_small_files_axis(format):
    return "files", [Size(4 * n, files=n, format=format) for n in (8, 100, 2000)]


def make_large_file_axis(**window_counts):
    """Vary the format of a single file. Each keyword gives the window count of one format."""
    return "format", [
        Size(count, files=1, format=format) for format, count in window_counts.items()
    ]


def simulate_signal(size, label, window_count, seed=0):
    """Return (channels, time) samples in ADC counts."""
    sample_count = window_count * size.length * size.rate // RATE
    samples, rng = (
        np.empty((size.channels, sample_count), np.float32),
        np.random.default_rng([label, seed]),
    )
    for channel, row in enumerate(samples):
        simulated = simulate(
            FAULTS[label % 4],
            duration=min(sample_count, MAX_SIMULATED_LENGTH) / size.rate,
            sample_rate=size.rate,
            rpm=RPM,
            machine=1000 + 8 * label + channel,
            seed=seed,
        ).samples[0]
        for block in np.split(row, range(MAX_SIMULATED_LENGTH, sample_count, MAX_SIMULATED_LENGTH)):
            block[:] = COUNTS_PER_G * simulated[: len(block)] + 20 * rng.random(
                len(block), np.float32
            )
    return samples


def convert_layout(samples, layout):
    if layout == "strided":
        return samples.repeat(2, axis=-1)[..., ::2]
    if layout == "column-major":
        return np.asfortranarray(samples)
    return samples.astype(layout, copy=False)


def simulate_windows(size, seed=0):
    """Return (n, channels, length) windows and their labels, sorted by class."""
    y = np.arange(size.windows) * size.classes // size.windows
    X = np.empty((size.windows, size.channels, size.length), np.float32)
    for label, first, count in zip(
        *np.unique(y, return_index=True, return_counts=True), strict=True
    ):
        class_windows = simulate_signal(size, int(label), count, seed).reshape(
            size.channels, count, -1
        )
        X[first : first + count] = class_windows.swapaxes(0, 1)
    return convert_layout(X, size.layout), y


def simulate_recordings(size):
    """Yield `size.files` recordings, and at least two per class."""
    count = max(size.files, 2 * size.classes)
    for seed in range(count):
        label = seed % size.classes
        samples = simulate_signal(size, label, size.windows // count, seed)
        yield judder.Recording(convert_layout(samples, size.layout), size.rate, str(label))


def write_dataset(size):
    """Write one directory per label under data/. Return the paths in `read_dataset` order."""
    labels = range(min(size.classes, size.files))
    files_per_label = size.files // len(labels)
    paths = []
    for label in labels:
        Path(f"data/{label}").mkdir(parents=True)
        samples = simulate_signal(size, label, size.windows // len(labels))
        for index, segment in enumerate(np.split(samples, files_per_label, axis=1)):
            paths.append(f"data/{label}/{index}.{size.format}")
            write_file(paths[-1], segment.T, size.rate)
    return paths


def write_file(path, frames, rate):
    """Write (time, channels) `frames` in the format of the suffix. WAV full scale reads as 1."""
    if path.endswith(".npy"):
        np.save(path, frames)
    elif path.endswith(".wav"):
        scipy.io.wavfile.write(path, rate, frames.astype(np.int16))
    elif path.endswith(".mat"):
        scipy.io.savemat(path, {"signal": frames})
    else:
        with Path(path).open("w") as file:
            for block in np.split(
                frames, range(MAX_SIMULATED_LENGTH, len(frames), MAX_SIMULATED_LENGTH)
            ):
                row_format = ",".join(["%.2f"] * block.shape[1]) + "\n"
                file.write(row_format * len(block) % tuple(block.ravel().tolist()))
