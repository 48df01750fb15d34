"""The verdicts of `diagnose` on real recordings that should get a label, and on some that must not.

    JUDDER_DATA=... python -m benchmarks.verdicts [TASK ...] [--model paper]

Exits 1 if a row is outside its bounds. The constants of diagnosis/novelty/tuning.py were chosen on
every task but `held-out`; docs/accuracy.md names two exceptions. Tune nothing on that one.
"""

import argparse
import sys
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

import judder
from benchmarks import recordings as files
from benchmarks.recordings import HANOI_LOADS, HIT_SPEEDS, JNU_SPEEDS, cut_segments
from judder.cli.options import DeviceName, ModelKind, make_estimator
from judder.features.resampling import resample

CWRU_FAULTS = [f"{part} {size}" for part in ("inner", "ball", "outer") for size in (7, 14, 21)]
JNU_WITH_HEALTHY = *files.JNU, "n"
OUTCOMES = "right", "wrong", "unknown", "inconclusive", "no_signal"
WINDOW = 2048


class Bounds(NamedTuple):
    """On the fractions of a row's recordings. Any label is wrong for an unseen class or noise."""

    min_right: float = 0
    max_wrong: float = 0
    min_unknown: float = 0

    def accept_counts(self, counts):
        right, wrong, unknown = (counts[name] / counts.total() for name in OUTCOMES[:3])
        return right >= self.min_right and wrong <= self.max_wrong and unknown >= self.min_unknown


ALL_RIGHT, ALL_UNKNOWN, NONE_WRONG = Bounds(min_right=1), Bounds(min_unknown=1), Bounds()
KNOWN, UNSEEN = Bounds(min_right=0.9), Bounds(max_wrong=0.1, min_unknown=0.9)


def make_class_bounds(*names, known=KNOWN):
    """The bounds of the two rows that `leave_classes_out` yields for each of `names`."""
    kinds = ("known", known), ("unseen", UNSEEN)
    return {f"{name}, {kind}": bounds for name in names for kind, bounds in kinds}


FOREIGN_BOUNDS = dict.fromkeys(
    ("noise or a tone", "one window of noise", "another machine"), ALL_UNKNOWN
)
DISTURBED_BOUNDS = {
    "undisturbed": ALL_RIGHT,
    "white noise at 10 dB": ALL_RIGHT,
    "pink noise at 10 dB": Bounds(min_right=0.95),
    "white noise at 13, 22 and 35 dB": Bounds(min_right=0.95),
    "white noise at 0 dB": Bounds(min_right=0.5),
    "DC offset": ALL_RIGHT,
    "clipped at 4 RMS": Bounds(min_right=0.95),
    "clipped at 2 to 0.1 RMS": Bounds(min_right=0.6),
    "a tenth dropped out": Bounds(min_right=0.95),
    "hum": NONE_WRONG,
    "gain ×0.5 and ×2": Bounds(min_right=0.85),
    "gain ×0.1 and ×9.81": Bounds(min_unknown=0.9),
    "sample rate ×0.96, ×1.04 and ×2": NONE_WRONG,
}
SHORT_BOUNDS = {
    "1 window, undisturbed": Bounds(min_right=0.95, max_wrong=0.005),
    "1 window, wrong gain": Bounds(max_wrong=0.005),
    "4 windows, undisturbed": Bounds(min_right=0.98),
    "4 windows, wrong gain": NONE_WRONG,
    "16 windows, undisturbed": Bounds(min_right=0.98),
    "16 windows, wrong gain": NONE_WRONG,
}
BOUNDS = {  # by task and row
    "left-out": make_class_bounds("CWRU", known=Bounds(min_right=0.95)),
    "one-load": make_class_bounds("CWRU", known=Bounds(min_right=0.8)),
    "two-classes": make_class_bounds("CWRU", "HIT"),
    "seen-speed": make_class_bounds("HIT", "JNU", "JNU with healthy"),
    "unseen-speed": {
        **make_class_bounds("JNU between"),
        **make_class_bounds("HIT between", "JNU outside", known=NONE_WRONG),
        **make_class_bounds("HIT outside", known=Bounds(min_unknown=0.8)),
    },
    "foreign": FOREIGN_BOUNDS,
    "disturbed": DISTURBED_BOUNDS,
    "short": SHORT_BOUNDS,
    "healthy-only": {
        "HIT, faulty": Bounds(max_wrong=0.05, min_unknown=0.95),
        "HIT, healthy segments": Bounds(min_right=0.95),
        **make_class_bounds("CWRU", "JNU"),
    },
    "held-out": {
        **make_class_bounds("CWRU fan end, later", "gearbox, later", "Hanoi, later"),
        **make_class_bounds("MaFaulDa, later", "MFPT, new loads", "Hanoi, new load"),
        **make_class_bounds("CWRU fan end, new loads", known=Bounds(min_right=0.6)),
        **make_class_bounds("gearbox, new load", known=NONE_WRONG),
        **FOREIGN_BOUNDS,
        **DISTURBED_BOUNDS,
        **SHORT_BOUNDS,
        "white noise at 10 dB": Bounds(min_right=0.95),
        "4 windows, undisturbed": SHORT_BOUNDS["1 window, undisturbed"],
        "4 windows, wrong gain": SHORT_BOUNDS["1 window, wrong gain"],
    },
}
MAX_CALIBRATION_ERRORS = {
    "JNU, 1 window": 0.03,
    "JNU, 8 windows": 0.03,
    "across loads, 1 window": 0.05,
    "across loads, 8 windows": 0.05,
}


def replace_samples(recording, samples):
    return replace(recording, samples=samples)


def load_cwru(*loads, channel="DE"):
    """Only the drive end has the healthy bearing."""
    labels = [*CWRU_FAULTS, "healthy"] if channel == "DE" else CWRU_FAULTS
    return [files.load_cwru(label, load, channel) for load in loads for label in labels]


def load_hit(*speeds):
    """At unit RMS and without `rpm`, so that only the spectrum can show the class or the speed."""
    labels = sorted(files.HIT, key=lambda label: label != "Normal")
    raw = [files.load_hit(label, rpm) for rpm in speeds for label in labels]
    return [replace(each, samples=each.samples / each.samples.std(), metadata={}) for each in raw]


def load_jnu(*speeds, labels=files.JNU, class_per_speed=False):
    """Without `rpm`."""
    return [
        replace(files.load_jnu(label, rpm), label=label + f" {rpm}" * class_per_speed, metadata={})
        for rpm in speeds
        for label in labels
    ]


def load_mfpt(*loads):
    return [files.load_mfpt(label, load) for load in loads for label in files.MFPT]


def load_gearbox(*loads):
    return [files.load_gearbox(label, load) for load in loads for label in files.GEARBOX]


def load_hanoi(sizes, loads=HANOI_LOADS):
    """The 6204 has no ball fault."""
    return [
        files.load_hanoi(label, size, load)
        for size in sizes
        for load in loads
        for label in ("NIO" if size == 4 else "NIOB")
    ]


def load_mafaulda():
    indices = range(0, 48, 4)
    return [files.load_mafaulda(label, index) for index in indices for label in files.MAFAULDA]


def split_by_time(recordings, train_fraction=0.8):
    """Return the start of each recording for training, and the rest for testing."""
    parts = [np.split(r.samples, [int(train_fraction * r.samples.shape[1])], 1) for r in recordings]
    return [list(map(replace_samples, recordings, column)) for column in zip(*parts, strict=True)]


def make_development_splits():
    yield load_cwru(1, 2), load_cwru(3)
    yield split_by_time(load_jnu(*JNU_SPEEDS, class_per_speed=True))
    yield split_by_time(load_jnu(*JNU_SPEEDS))
    yield split_by_time(load_jnu(*JNU_SPEEDS, labels=JNU_WITH_HEALTHY))
    yield split_by_time(load_hit(*HIT_SPEEDS))


def list_labels(recordings):
    return sorted({recording.label for recording in recordings})


def leave_classes_out(fit, name, train, test, label_sets=None):
    """Train on each of `label_sets`; by default on all labels but one, in turn."""
    labels = list_labels(train)
    for trained in label_sets or combinations(labels, len(labels) - 1):
        model = fit([recording for recording in train if recording.label in trained])
        for recording in test:
            yield f"{name}, {'known' if recording.label in trained else 'unseen'}", model, recording


def make_left_out_cases(fit):
    yield from leave_classes_out(fit, "CWRU", load_cwru(1, 2), load_cwru(3))


def make_one_load_cases(fit):
    yield from leave_classes_out(fit, "CWRU", load_cwru(1), load_cwru(2, 3))


def make_two_classes_cases(fit):
    for name, (train, test) in {
        "CWRU": (load_cwru(1, 2), load_cwru(3)),
        "HIT": split_by_time(load_hit(*HIT_SPEEDS)),
    }.items():
        pairs = list(combinations(list_labels(train), 2))[::3]
        yield from leave_classes_out(fit, name, train, test, pairs)


def make_seen_speed_cases(fit):
    for name, recordings in {
        "HIT": load_hit(*HIT_SPEEDS),
        "JNU": load_jnu(*JNU_SPEEDS),
        "JNU with healthy": load_jnu(*JNU_SPEEDS, labels=JNU_WITH_HEALTHY),
    }.items():
        yield from leave_classes_out(fit, name, *split_by_time(recordings))


def make_unseen_speed_cases(fit):
    for name, load, (low, middle, high) in (
        ("HIT", load_hit, HIT_SPEEDS),
        ("JNU", load_jnu, JNU_SPEEDS),
    ):
        yield from leave_classes_out(fit, f"{name} between", load(low, high), load(middle))
        yield from leave_classes_out(fit, f"{name} outside", load(low, middle), load(high))
        yield from leave_classes_out(fit, f"{name} outside", load(middle, high), load(low))


def make_noise(shape, slope, rng):
    """Of unit power, which falls as frequency^-slope."""
    bins = np.fft.rfft(rng.standard_normal(shape))
    coloured = np.fft.irfft(bins * np.arange(1, bins.shape[-1] + 1) ** (-slope / 2), shape[-1])
    return coloured / coloured.std()


def make_foreign_cases(fit, splits=None):
    """Each signal has the rig's own RMS and a third of it, so that its level cannot reveal it."""
    rng = np.random.default_rng(0)
    machines = [load_cwru(2), load_jnu(800), load_hit(900), load_mfpt(1, 4, 7)]
    for train, _ in splits or make_development_splits():
        model, level = fit(train), np.median([recording.samples.std() for recording in train])
        channel_count, directory = len(train[0].samples), Path(train[0].path).parent.name
        time = np.arange(100_000)
        noises = [make_noise((channel_count, time.size), slope, rng) for slope in (0, 1, 2)]
        tones = [np.tile(np.sin(np.pi * f * time), (channel_count, 1)) for f in (0.005, 0.1, 0.55)]
        for row, signals in {
            "noise or a tone": noises + tones,
            "one window of noise": [
                make_noise((channel_count, WINDOW), slope, rng)
                for slope in (*[0, 1] * 25, *np.linspace(-0.5, 2.5, 50))
            ],
            "another machine": [
                resample(r.samples, r.sample_rate, model.sample_rate).repeat(channel_count, axis=0)
                for machine in machines
                for r in machine
                if directory not in machine[0].path
            ],
        }.items():
            for x in signals:
                for scale in level / x.std(), level / x.std() / 3:
                    yield row, model, judder.Recording(scale * x, model.sample_rate)


def disturb_recording(recording, rng):
    """Yield the name of each disturbance, and a copy of `recording` that has it."""
    x = recording.samples.astype(np.float64)
    mean, rms = x.mean(axis=1, keepdims=True), x.std(axis=1, keepdims=True)
    phase = 2 * np.pi * np.arange(x.shape[1]) / (recording.sample_rate or 10_000)
    harmonics = sum(np.sin(50 * k * phase) / k for k in (1, 2, 3, 5, 7))
    hums = [size * hum for hum in (np.sin(60 * phase), harmonics) for size in (0.3, 1, 3)]

    def add_noise(snr_db, slope=0):
        return x + 10 ** (-snr_db / 20) * rms * make_noise(x.shape, slope, rng)

    def clip_samples(limit):
        return x.clip(mean - limit * rms, mean + limit * rms)

    for row, signals in {
        "undisturbed": [x],
        "white noise at 10 dB": [add_noise(10)],
        "pink noise at 10 dB": [add_noise(10, slope=1)],
        "white noise at 13, 22 and 35 dB": map(add_noise, (13, 22, 35)),
        "white noise at 0 dB": [add_noise(0)],
        "DC offset": [x + 1000 * rms],
        "clipped at 4 RMS": [clip_samples(4)],
        "clipped at 2 to 0.1 RMS": map(clip_samples, (2, 1.2, 0.8, 0.5, 0.3, 0.1)),
        "a tenth dropped out": [x * (abs(np.linspace(-1, 1, x.shape[1])) > 0.1)],
        "hum": [x + 2**0.5 * rms * hum for hum in hums],
        "gain ×0.5 and ×2": [0.5 * x, 2 * x],
        "gain ×0.1 and ×9.81": [0.1 * x, 9.81 * x],
    }.items():
        yield from ((row, replace_samples(recording, signal)) for signal in signals)
    for factor in (0.96, 1.04, 2) if recording.sample_rate else ():
        misstated = replace(recording, sample_rate=factor * recording.sample_rate)
        yield "sample rate ×0.96, ×1.04 and ×2", misstated


def make_disturbed_cases(fit, splits=None):
    rng = np.random.default_rng(0)
    for train, test in splits or make_development_splits():
        model = fit(train)
        for recording in test:
            yield from ((row, model, copy) for row, copy in disturb_recording(recording, rng))


def make_short_cases(fit, splits=None):
    """Runs of a few windows, as a `Monitor` sees them."""
    for train, test in splits or make_development_splits():
        model = fit(train)
        for recording, count in ((recording, count) for recording in test for count in (1, 4, 16)):
            ratio = recording.sample_rate / model.sample_rate if model.sample_rate else 1
            name = f"{count} window" + "s" * (count > 1)
            for segment in cut_segments([recording], round(count * WINDOW * ratio), 12):
                yield f"{name}, undisturbed", model, segment
                for gain in 0.1, 0.5, 2, 9.81:
                    scaled = replace_samples(segment, gain * segment.samples)
                    yield f"{name}, wrong gain", model, scaled


def make_healthy_only_cases(fit):
    recordings = load_hit(*HIT_SPEEDS)
    train, test = split_by_time([each for each in recordings if each.label == "Normal"], 0.6)
    model = fit(train)
    yield from (("HIT, faulty", model, each) for each in recordings if each.label != "Normal")
    for length in 2048, 8192, 51_200:
        yield from (("HIT, healthy segments", model, each) for each in cut_segments(test, length))
    resampled = [
        replace(each, samples=resample(each.samples, 48_000, 12_000), sample_rate=12_000)
        for each in load_cwru(1, 2)
        if each.label == "healthy"
    ]
    yield from leave_classes_out(fit, "CWRU", resampled, load_cwru(0, 3), [["healthy"]])
    jnu = split_by_time(load_jnu(*JNU_SPEEDS, labels=JNU_WITH_HEALTHY))
    yield from leave_classes_out(fit, "JNU", *jnu, [["n"]])


def make_held_out_cases(fit):
    splits = {
        "CWRU fan end, later": split_by_time(load_cwru(0, 1, 2, 3, channel="FE")),
        "CWRU fan end, new loads": (load_cwru(1, 2, channel="FE"), load_cwru(0, 3, channel="FE")),
        "MFPT, new loads": (load_mfpt(1, 3, 5, 7), load_mfpt(2, 4, 6)),
        "gearbox, later": split_by_time(load_gearbox(10, 50)),
        "gearbox, new load": (load_gearbox(10), load_gearbox(50)),
        "Hanoi, later": split_by_time(load_hanoi((4, 6, 8))),
        "MaFaulDa, later": split_by_time(load_mafaulda()),
    }
    for name, (train, test) in splits.items():
        yield from leave_classes_out(fit, name, train, test)
    for size in 4, 6, 8:
        train, test = load_hanoi([size], (0, 4)), load_hanoi([size], [2])
        yield from leave_classes_out(fit, "Hanoi, new load", train, test)
    rigs = [split for name, split in splits.items() if name.endswith("later") or "MFPT" in name]
    for make_cases in make_foreign_cases, make_disturbed_cases, make_short_cases:
        yield from make_cases(fit, rigs)


def measure_calibration(fit):
    """The expected calibration error of `confidence` in 10 bins, and the accuracy of `closest`."""
    across = [(load_cwru(load), load_cwru(*{1, 2, 3} - {load})) for load in (1, 2, 3)]
    for name, splits, window in (
        ("JNU", [split_by_time(load_jnu(*JNU_SPEEDS, class_per_speed=True))], 1024),
        ("across loads", across, 2048),
    ):
        outcomes = defaultdict(list)
        for train, test in splits:
            model = fit(train, window)
            for recording, count in ((recording, count) for recording in test for count in (1, 8)):
                length = round(count * window * recording.sample_rate / model.sample_rate)
                for result in map(model.diagnose, cut_segments([recording], length)):
                    outcomes[count].append((result.confidence, result.closest == recording.label))
        for count, pairs in outcomes.items():
            confidence, right = np.transpose(pairs)
            gaps = np.bincount(np.minimum(10 * confidence, 9).astype(int), confidence - right)
            row = f"{name}, {count} window" + "s" * (count > 1)
            yield row, len(right), np.abs(gaps).sum() / len(right), right.mean()


TASKS = {
    "left-out": make_left_out_cases,
    "one-load": make_one_load_cases,
    "two-classes": make_two_classes_cases,
    "seen-speed": make_seen_speed_cases,
    "unseen-speed": make_unseen_speed_cases,
    "foreign": make_foreign_cases,
    "disturbed": make_disturbed_cases,
    "short": make_short_cases,
    "healthy-only": make_healthy_only_cases,
    "held-out": make_held_out_cases,
}


def count_outcomes(cases):
    """Return {row: Counter of OUTCOMES} for (row, model, recording) triples."""
    rows = defaultdict(Counter)
    for row, model, recording in cases:
        result = model.diagnose(recording)
        outcome = "right" if result.label == recording.label else "wrong"
        rows[row][result.status if result.label is None else outcome] += 1
    return rows


def find_missed_rows(rows, bounds):
    """The names of the `rows` that are outside their `bounds`. Both must have the same keys."""
    if unmatched := rows.keys() ^ bounds.keys():
        raise ValueError(
            f"Each row needs both cases and bounds; these lack one: {sorted(unmatched)}."
        )
    return [row for row, counts in rows.items() if not bounds[row].accept_counts(counts)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*", default=[*TASKS, "calibration"])
    parser.add_argument("--model", default="default", type=ModelKind, choices=list(ModelKind))
    args = parser.parse_args()

    def fit(recordings, window=WINDOW):
        classifier = make_estimator(args.model, DeviceName.cpu, 0)
        return judder.Diagnoser(classifier, window=window).fit(recordings)

    missed = False
    print(f"{'':48}{'n':>5}", *(f"{name:>12}" for name in OUTCOMES))
    for task in (task for task in args.tasks if task != "calibration"):
        rows = count_outcomes(TASKS[task](fit))
        missed_rows = find_missed_rows(rows, BOUNDS[task])
        missed |= bool(missed_rows)
        for row, counts in rows.items():
            cells = (f"{counts[name] or '':>12}" for name in OUTCOMES)
            flag = "MISSED" * (row in missed_rows)
            print(f"{task + ': ' + row:48}{counts.total():5}", *cells, flag, flush=True)
    for row, count, error, accuracy in (
        measure_calibration(fit) if "calibration" in args.tasks else ()
    ):
        missed |= (miss := float(error) > MAX_CALIBRATION_ERRORS[row])
        print(
            f"{'calibration: ' + row:48}{count:5}  ECE {error:.4f} at {accuracy:.2%}",
            "MISSED" * miss,
        )
    return missed


if __name__ == "__main__":
    sys.exit(main())
