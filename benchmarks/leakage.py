"""Error rates of the duplicate search and of the chance test, for docs/evaluation.md.

JUDDER_DATA=... python -m benchmarks.leakage
"""

import os
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from scipy.signal import butter, lfilter, resample_poly
from sklearn.dummy import DummyClassifier

import judder
from benchmarks import recordings as files
from judder.datasets.simulator import simulate
from judder.evaluation.metadata import build_rows

RNG = np.random.default_rng(0)
LENGTHS = 2048, 16_384, 100_000


def load_rigs():
    """Return the first vibration channel of each recording, by rig."""
    rig_recordings = [
        [files.load_cwru(*key) for key in product(files.CWRU, range(4))],
        [files.load_hit(*key) for key in product(files.HIT, files.HIT_SPEEDS)],
        [files.load_jnu(*key) for key in product(files.JNU, files.JNU_SPEEDS)],
        [files.load_mfpt(*key) for key in product(files.MFPT, files.MFPT_LOADS)],
    ]
    signals = [[recording.samples[0] for recording in rig] for rig in rig_recordings]
    for name, channel in ("hanoi/", 0), ("ims/", 0), ("mafaulda/*/", 1), ("nk750/", 0):
        paths = sorted(Path(os.environ["JUDDER_DATA"]).glob(f"{name}*.npz"))
        signals.append([np.atleast_2d(np.load(path)["samples"])[channel] for path in paths])
    return [[judder.Recording(signal, 12_000) for signal in rig] for rig in signals]


def add_noise(signal, snr_db):
    return RNG.normal(signal, signal.std(dtype=np.float64) * 10 ** (-snr_db / 20))


COPY_TRANSFORMS = {  # each maps a signal to its copy and the ratio of their sample rates
    "inverted, scaled, offset, first half cut": lambda x: (5 - 3 * x[len(x) // 2 + 3 :], 1),
    "noise at 20 dB": lambda x: (add_noise(x, 20), 1),
    "noise at 20 dB, first half cut": lambda x: (add_noise(x[len(x) // 2 - 3 :], 20), 1),
    "noise at 10 dB": lambda x: (add_noise(x, 10), 1),
    "resampled to 4/5": lambda x: (resample_poly(x, 4, 5), 0.8),
    "high-pass at 2% of Nyquist": lambda x: (lfilter(*butter(2, 0.02, "high"), x), 1),
    "low-pass at 50% of Nyquist": lambda x: (lfilter(*butter(2, 0.5), x), 1),
}


def get_sources(recordings):
    return np.array([row["_source"] for row in build_rows(recordings)])


def measure_duplicates():
    rig_recordings = load_rigs()
    for length in LENGTHS:
        by_rig = [
            segments for rig in rig_recordings if (segments := files.cut_segments(rig, length))
        ]
        segment_count = sum(map(len, by_rig))
        joined_count = segment_count - sum(len(set(get_sources(segments))) for segments in by_rig)
        print(f"{length} samples: {joined_count} of {segment_count} distinct segments joined")
        originals = [rig[index] for rig in by_rig for index in RNG.permutation(len(rig))[:40]]
        for name, make_copy in COPY_TRANSFORMS.items():
            signals = (make_copy(original.samples[0]) for original in originals)
            copies = [judder.Recording(samples, 12_000 * ratio) for samples, ratio in signals]
            original_sources, copy_sources = np.split(get_sources(originals + copies), 2)
            print(f"  {name}: {np.mean(original_sources == copy_sources):.1%} of {len(originals)}")


def measure_chance(trial_count=100):
    """Count the two-class models that flag their random labels as unreliable (simulated data)."""
    rng = np.random.default_rng(0)
    for varied in "seed", "machine":
        pool = [simulate(duration=1.5, **{varied: index}) for index in range(100)]
        for count in 2, 3, 4, 6, 10:
            flagged_count = 0
            for _ in range(trial_count):
                chosen = enumerate(rng.permutation(len(pool))[: 2 * count])
                data = [replace(pool[index], label="ab"[k % 2]) for k, index in chosen]
                model = judder.Diagnoser(DummyClassifier()).fit(data).model
                flagged_count += bool(model.unreliable)
            print(f"{varied} varied, {count} recordings a class: {flagged_count} of {trial_count}")


if __name__ == "__main__":
    measure_duplicates()
    measure_chance()
