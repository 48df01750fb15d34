"""Score `judder.screen` on real rigs, recording by recording. A missing label counts as a miss.

JUDDER_DATA=... python -m benchmarks.screening_rigs
"""

from collections import Counter
from dataclasses import replace
from itertools import chain, product
from pathlib import Path

import numpy as np
from scipy.signal import resample_poly

import judder
from benchmarks import recordings
from benchmarks.recordings import CWRU, HIT, HIT_SPEEDS, JNU, JNU_SPEEDS, MFPT, MFPT_LOADS

FAULTS = "inner", "outer", "ball"
# By the first letter of each rig's own labels.
LABELS = {"h": "healthy", "n": "healthy", "i": "inner", "o": "outer", "b": "ball", "t": "ball"}
CWRU_RPM = {0: 1797, 1: 1772, 2: 1750, 3: 1730}
MFPT_BEARING = judder.Bearing(outer=3.245, inner=4.755, ball=5.11)
# JNU's geometry was estimated from its own spectra, so its results are not a blind test.
JNU_BEARINGS = {
    "ib": "elements=13 element_diameter=7.5 pitch_diameter=38.5",
    "ob": "elements=13 element_diameter=6.5 pitch_diameter=39",
    "tb": "elements=13 element_diameter=6.5 pitch_diameter=39",
}
# Errors of ±3% to ±50%, and then the ratios that map one fault order of a 6205 onto another.
SPEED_ERROR_FACTORS = [
    1 + sign * error for error in (0.03, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5) for sign in (-1, 1)
]
SPEED_ERROR_FACTORS += [0.662, 0.76, 0.87, 1.149, 1.315]


def add_ground_truth(recording, rpm, bearing="6205"):
    """Translate the label to that of `screen`, and put rpm and bearing in the metadata."""
    label = LABELS[recording.label[0].lower()]
    return replace(recording, label=label, metadata={"rpm": rpm, "bearing": bearing})


def load_jnu():
    for label, rpm in product(JNU, JNU_SPEEDS):
        yield add_ground_truth(recordings.load_jnu(label, rpm), rpm, JNU_BEARINGS[label])


def load_rigs():
    cwru = [
        add_ground_truth(recordings.load_cwru(label, load), CWRU_RPM[load])
        for label, load in product(CWRU, CWRU_RPM)
    ]
    hit = [
        add_ground_truth(recordings.load_hit(label, rpm), rpm)
        for label, rpm in product(HIT, HIT_SPEEDS)
    ]
    mfpt = [
        add_ground_truth(recordings.load_mfpt(label, load), 1500, MFPT_BEARING)
        for label, load in product(MFPT, MFPT_LOADS)
    ]
    return {"CWRU": cwru, "HIT": hit, "MFPT": mfpt}


def get_outcome(recording, **settings):
    """Screen a recording. Return "right", "wrong fault", or else its label or status."""
    result = judder.screen(recording, **settings)
    if result.label == recording.label:
        return "right"
    return "wrong fault" if result.label in FAULTS else result.label or result.status


def compute_balanced_accuracy(rig):
    is_correct_by_label = {}
    for recording in rig:
        is_correct_by_label.setdefault(recording.label, []).append(
            get_outcome(recording) == "right"
        )
    return np.mean([np.mean(is_correct) for is_correct in is_correct_by_label.values()])


def cut_seconds(originals, seconds):
    for recording in originals:
        yield from recordings.cut_segments([recording], round(seconds * recording.sample_rate))


def downsample(recording, sample_rate):
    samples = resample_poly(recording.samples, sample_rate, round(recording.sample_rate), axis=1)
    return replace(recording, samples=samples, sample_rate=sample_rate)


def print_outcome_counts(title, outcomes):
    counts = Counter(outcomes)
    summary = ", ".join(f"{count} {name}" for name, count in counts.most_common())
    print(f"{title} ({counts.total()}): {summary}")


def main():
    by_rig = load_rigs()
    all_recordings = list(chain(*by_rig.values()))
    scores = {name: compute_balanced_accuracy(rig) for name, rig in by_rig.items()}
    scores["mean"] = np.mean(list(scores.values()))
    print("Balanced accuracy:", ", ".join(f"{name} {score:.1%}" for name, score in scores.items()))
    healthy = [r for r in all_recordings if r.label == "healthy"]
    faulty = [r for r in all_recordings if r.label != "healthy"]
    print_outcome_counts("Healthy", map(get_outcome, healthy))
    print_outcome_counts("Faulty", map(get_outcome, faulty))
    print("  missed:", *(Path(r.path).name for r in faulty if get_outcome(r) != "right"))
    print_outcome_counts(
        "Given 500:2000 rpm", (get_outcome(r, rpm=(500, 2000)) for r in all_recordings)
    )
    for title, factors in ("2%", (0.98, 1.02)), ("3 to 50%", SPEED_ERROR_FACTORS):
        outcomes = (
            get_outcome(r, rpm=factor * r.metadata["rpm"])
            for r in all_recordings
            for factor in factors
        )
        print_outcome_counts(f"Speed {title} off", outcomes)
    hit_faults = [r for r in by_rig["HIT"] if r.label != "healthy"]
    for seconds in (0.3, 0.5, 1):
        segments = cut_seconds(hit_faults, seconds)
        print_outcome_counts(f"HIT faults in segments of {seconds} s", map(get_outcome, segments))
    print_outcome_counts("Healthy in segments of 1 s", map(get_outcome, cut_seconds(healthy, 1)))
    print_outcome_counts("Healthy at 3.2 kHz", (get_outcome(downsample(r, 3200)) for r in healthy))
    print_outcome_counts("Faulty at 3.2 kHz", (get_outcome(downsample(r, 3200)) for r in faulty))
    print_outcome_counts("JNU", map(get_outcome, load_jnu()))


if __name__ == "__main__":
    main()
