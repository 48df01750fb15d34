"""Derive the thresholds of `judder.screen` from simulated machines. It reads no real recording.

python scripts/screening_thresholds.py
"""

from dataclasses import replace

import numpy as np
from scipy.signal import resample

from judder import Bearing
from judder.datasets import simulate
from judder.features import envelope_spectra
from judder.screening import impacts, rhythm
from judder.screening.impacts import Thresholds
from judder.screening.shaft import shaft_speeds

MACHINE_COUNT = 400
MIN_SPECIFICITY = 0.995  # fraction of healthy machines, or noise signals, below each threshold
MARGIN = 1.2  # factor on the depth thresholds, because real machines vary more than simulated ones
# The fraction of faults that must remain detectable in a truncated or band-limited recording.
# The second is lower because more bandwidth costs a user more than a longer recording.
MIN_RECALL_TRUNCATED, MIN_RECALL_BAND_LIMITED = 0.98, 0.95


def simulate_machines(faults, revolution_counts):
    """Yield (samples, sample_rate, rpm, bearing), each as long as one of `revolution_counts`."""
    rng = np.random.default_rng(0)
    for machine in range(MACHINE_COUNT):
        rpm = 600 * 6 ** rng.random()
        bearing = Bearing.from_geometry(
            elements=rng.integers(7, 17), element_diameter=rng.uniform(0.13, 0.25), pitch_diameter=1
        )
        recording = simulate(
            rng.choice(faults),
            duration=rng.choice(revolution_counts) * 60 / rpm,
            sample_rate=rng.choice([12_000, 25_600]),
            rpm=rpm,
            orders=bearing.orders,
            severity=0.25 * 8 ** rng.random(),
            machine=machine,
        )
        yield recording.samples[0], recording.sample_rate, rpm, bearing


def compute_spectra(samples, sample_rate, rpm, bearing):
    spectra = envelope_spectra(samples, sample_rate, rpm=rpm, max_order=rhythm.reach(bearing))
    return spectra, bearing, rpm / 60


def has_harmonic_series(thresholds, spectra, bearing, speed):
    return impacts.find_trains(spectra, thresholds)


def has_shaft_speed(thresholds, spectra, bearing, speed):
    return any(shaft_speeds(spectra, speed, speed, thresholds.shaft))


def has_impacts(thresholds, spectra, bearing, speed):
    return rhythm.explain(spectra, bearing, speed, speed, thresholds)[0].train


def has_raised_floor(thresholds, spectra, bearing, speed):
    return impacts.floor_rise(spectra, speed) > thresholds.floor_rise


def find_threshold(cases, detect, thresholds, name, start, step, margin=1):
    """Raise the threshold `name` until `detect` reaches MIN_SPECIFICITY on the negative `cases`."""
    false_positives, value = cases, start - step
    while len(false_positives) > (1 - MIN_SPECIFICITY) * len(cases):
        value = round(value + step, 3)
        false_positives = [
            case for case in false_positives if detect(replace(thresholds, **{name: value}), *case)
        ]
    return {name: round(value * margin, 3)}


def find_minimum_for_recall(cases, thresholds, degrade, values, min_recall):
    """Return the first of `values` at which the recall after `degrade` reaches `min_recall`."""
    for value in values:
        is_detected = [
            bool(has_impacts(thresholds, *compute_spectra(*degrade(value, *case))))
            for case in cases
        ]
        print(f"{degrade.__name__}({value}): recall {np.mean(is_detected):.1%}")
        if np.mean(is_detected) >= min_recall:
            return value
    raise ValueError(
        f"Recall is below min_recall={min_recall} at every one of {values}. Extend them."
    )


def truncate_signal(revolution_count, samples, sample_rate, rpm, bearing):
    return samples[: round(revolution_count * 60 / rpm * sample_rate)], sample_rate, rpm, bearing


def limit_bandwidth(bandwidth, samples, sample_rate, rpm, bearing):
    count = round(samples.size * 2 * bandwidth / sample_rate)
    return resample(samples, count), 2 * bandwidth, rpm, bearing


def derive_thresholds():
    rng = np.random.default_rng(1)
    noise, healthy = [], []
    for samples, *settings in simulate_machines(["healthy"], revolution_counts=[24, 64, 192]):
        noise.append(compute_spectra(rng.normal(size=samples.size), *settings))
        healthy.append(compute_spectra(samples, *settings))

    # Each threshold is derived with the other detectors disabled.
    disabled = Thresholds(*[np.inf] * 9)
    any_depth = replace(disabled, raw_depth=0, whitened_depth=0)
    noise_thresholds = find_threshold(noise, has_harmonic_series, any_depth, "prominence", 7, 0.25)
    noise_thresholds |= find_threshold(noise, has_shaft_speed, disabled, "shaft", 2, 0.25)
    noise_thresholds |= find_threshold(
        noise, has_impacts, replace(disabled, hump_depth=1e-9), "significance", 2, 0.25
    )
    above_noise = replace(disabled, **noise_thresholds)
    rise = find_threshold(healthy, has_raised_floor, disabled, "floor_rise", 3, 0.1)
    thresholds = replace(above_noise, **rise)
    depth_detectors = {
        "raw_depth": has_harmonic_series,
        "whitened_depth": has_harmonic_series,
        "hump_depth": has_impacts,
    }
    for name, detect in depth_detectors.items():
        depth_threshold = find_threshold(healthy, detect, above_noise, name, 0.03, 0.005, MARGIN)
        thresholds = replace(thresholds, **depth_threshold)

    faults = simulate_machines(["inner", "outer", "ball"], revolution_counts=[64])
    detected = [case for case in faults if has_impacts(thresholds, *compute_spectra(*case))]
    print(f"{len(detected)} of {MACHINE_COUNT} simulated faults are detected undegraded.")
    return replace(
        thresholds,
        turns=find_minimum_for_recall(
            detected, thresholds, truncate_signal, range(16, 65, 4), MIN_RECALL_TRUNCATED
        ),
        bandwidth=find_minimum_for_recall(
            detected, thresholds, limit_bandwidth, range(3500, 6001, 500), MIN_RECALL_BAND_LIMITED
        ),
    )


if __name__ == "__main__":
    derived = derive_thresholds()
    print(f"Derived: {derived}\nIn use:  {Thresholds()}")
    raise SystemExit(derived != Thresholds())
