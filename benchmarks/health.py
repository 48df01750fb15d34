"""Whether a damaged machine can pass for a healthy one, in `diagnose` and in a `Monitor`.

    JUDDER_DATA=... python -m benchmarks.health [TASK ...]

The recordings are real. The added tones, the splices and the lost samples are simulated.
Exits 1 if a row is outside its bounds.
"""

import argparse
import sys
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
from scipy.signal import spectrogram

import judder
from benchmarks import recordings as files
from benchmarks import verdicts
from benchmarks.recordings import HIT_SPEEDS, JNU_SPEEDS
from benchmarks.verdicts import WINDOW, replace_samples, split_by_time
from judder.features.resampling import resample

HEALTHY_LABELS = {"healthy", "Normal", "n", "N", "normal", "Healthy"}
MAX_FRACTIONS = {  # by the end of a row's name
    "healthy flagged": 0.02,
    "healthy flagged at a new speed": 0.1,
    "healthy readings flagged": 0.02,
    "false alarms": 0,
    "unbalance missed": 0.1,
    "misalignment missed": 0.1,
    "tones missed": 0.1,
    "tones under another condition's lines missed": 0.4,
    "faults missed": 0.02,
    "no alarm": 0.02,
    "wrong readings": 0.01,
    "readings changed": 0.02,
}


def make_splits():
    """Yield each rig's name, and its recordings split in time, with one healthy class."""
    cwru = [
        replace(r, samples=resample(r.samples, r.sample_rate, 12_000), sample_rate=12_000)
        for r in verdicts.load_cwru(0, 1, 2, 3)
    ]
    for name, recordings in {
        "CWRU": cwru,
        "HIT": verdicts.load_hit(*HIT_SPEEDS),
        "JNU": verdicts.load_jnu(*JNU_SPEEDS, labels=verdicts.JNU_WITH_HEALTHY),
        "Hanoi": verdicts.load_hanoi((4, 6, 8)),
        "gearbox": verdicts.load_gearbox(10, 50),
    }.items():
        labelled = [replace(r, label="healthy") if is_healthy(r) else r for r in recordings]
        yield name, *split_by_time(labelled, 0.5)


def is_healthy(recording):
    return recording.label in HEALTHY_LABELS


def fit_models(train):
    yield "classifier", judder.Diagnoser().fit(train)
    yield "detector", judder.Diagnoser().fit(filter(is_healthy, train))


def is_passed(model, recording):
    return model.diagnose(recording).label in model.healthy


def read_stream(model, samples):
    return judder.Monitor(model).push(samples)


def check_rotor():
    """A detector of MaFaulDa's healthy rotor at every fourth speed, with no metadata."""
    model = judder.Diagnoser().fit(files.load_mafaulda("normal", k) for k in range(0, 49, 4))
    for row, label, indices in (
        ("healthy flagged at a new speed", "normal", range(2, 48, 8)),
        ("unbalance missed", "unbalance", range(0, 45, 4)),
        ("misalignment missed", "misalignment", range(0, 49, 4)),
    ):
        for recording in (files.load_mafaulda(label, index) for index in indices):
            last = read_stream(model, recording.samples)[-1]
            yield f"MaFaulDa: {row}", is_passed(model, recording) != (label == "normal")
            yield f"MaFaulDa, Monitor: {row}", (last.label == "normal") != (label == "normal")


def add_tones(recording):
    """Yield copies with one tone each, from a shaft's frequency to 0.8 of Nyquist.

    It is 20 dB above the largest line within 4% of it, and at least a thirtieth of the RMS.
    """
    x, time = recording.samples, np.arange(recording.samples.shape[1])
    length = min(len(time), 1 << int(recording.sample_rate or 25_600).bit_length())
    frequencies, _, power = spectrogram(x, window="hann", nperseg=length, scaling="spectrum")
    power = power.max(axis=-1)
    for frequency in np.geomspace(0.0004, 0.4, 16):
        is_near = np.abs(frequencies - frequency) <= 0.04 * frequency + frequencies[1]
        amplitudes = np.maximum(10 * np.sqrt(2 * power[:, is_near].max(axis=1)), x.std(axis=1) / 30)
        tones = amplitudes[:, None] * np.sin(2 * np.pi * frequency * time)
        yield replace_samples(recording, x + tones)


def check_tones():
    """Detectors of one healthy recording's first half, and of those of all conditions."""
    for _, train, test in make_splits():
        train, test = (list(filter(is_healthy, side)) for side in (train, test))
        of_all = judder.Diagnoser().fit(train)
        for first_half, second_half in zip(train, test, strict=True):
            of_one = judder.Diagnoser().fit(first_half)
            yield "one condition: healthy flagged", not is_passed(of_one, second_half)
            for recording in add_tones(second_half):
                yield "one condition: tones missed", is_passed(of_one, recording)
                yield (
                    "several conditions: tones under another condition's lines missed",
                    is_passed(of_all, recording),
                )


def check_parts():
    """A trained fault replaces one window's length, or a tenth, of a healthy recording."""
    rng = np.random.default_rng(0)
    for name, train, test in make_splits():
        faults = [recording for recording in test if not is_healthy(recording)]
        for kind, model in fit_models(train):
            # A fault that the model cannot see in a whole recording is not at issue here.
            visible = [fault for fault in faults if not is_passed(model, fault)]
            healthy = [
                segment
                for window_count in (8, 20, 45)
                for segment in files.cut_segments(filter(is_healthy, test), window_count * WINDOW)
            ]
            for segment in healthy:
                yield f"{name}, {kind}: healthy flagged", not is_passed(model, segment)
            for index in range(200):
                segment, fault = healthy[index % len(healthy)], rng.choice(visible)
                samples = segment.samples - segment.samples.mean(axis=1, keepdims=True)
                length = max(WINDOW, samples.shape[1] // 10 * (index % 2))
                start = rng.integers(samples.shape[1] - length + 1)
                part = fault.samples[:, rng.integers(fault.samples.shape[1] - length) :][:, :length]
                samples[:, start : start + length] = part - part.mean(axis=1, keepdims=True)
                yield (
                    f"{name}, {kind}: faults missed",
                    is_passed(model, replace_samples(segment, samples)),
                )


def check_streams():
    for name, train, test in make_splits():
        model = judder.Diagnoser().fit(train)
        healthy = next(filter(is_healthy, test)).samples
        for recording in test:
            x, label = recording.samples.astype(np.float64), recording.label
            readings = read_stream(model, x)
            if is_healthy(recording):
                yield f"{name}: false alarms", any(r.alarm or r.sensor_alarm for r in readings)
                for reading in readings:
                    yield f"{name}: healthy readings flagged", reading.label != label
            else:  # on for 41% of the time, in bursts of 4 windows
                is_on = np.arange(100 * WINDOW) % 20_400 < 8400
                parts = (each.take(range(is_on.size), axis=1, mode="wrap") for each in (x, healthy))
                last = read_stream(model, np.where(is_on, *parts))[-1]
                yield f"{name}, intermittent: no alarm", not last.alarm
            limits = np.quantile(x, [[0.025], [0.975]], axis=1).swapaxes(1, 2)
            for reading in read_stream(model, x.clip(*limits)):
                yield f"{name}, 5% clipped: wrong readings", reading.label not in (label, None)
            x[:, 1499::1500] = np.nan
            for reading, expected in zip(read_stream(model, x), readings, strict=True):
                yield f"{name}, 1 in 1,500 lost: readings changed", reading.label != expected.label


TASKS = {"rotor": check_rotor, "tones": check_tones, "parts": check_parts, "streams": check_streams}


def count_failures(cases):
    """Yield each row, its numbers of failures and of cases, and whether it is within its bound."""
    rows = defaultdict(Counter)
    for row, has_failed in cases:
        rows[row][has_failed] += 1
    for row, counts in rows.items():
        bound = MAX_FRACTIONS[row.rpartition(": ")[2]]
        yield row, counts[True], counts.total(), counts[True] <= bound * counts.total()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    is_any_missed = False
    for task in parser.parse_args().tasks:
        for row, failure_count, case_count, is_met in count_failures(TASKS[task]()):
            print(f"{row:60}{failure_count:6} of {case_count:<6}", "" if is_met else "MISSED")
            is_any_missed |= not is_met
    return int(is_any_missed)


if __name__ == "__main__":
    sys.exit(main())
