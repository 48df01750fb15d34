"""Novelty and its tolerance, on simulated data."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import judder
from benchmarks.verdicts import make_noise
from judder.datasets.simulator import simulate
from judder.diagnosis.model import KNOWN, UNKNOWN
from judder.diagnosis.novelty.tolerance import Conditions, estimate_drift, limit_drift
from tests import pump
from tests.machines import FAULTS

WINDOW = 2048


def make_conditions(shapes, class_indices, recording_indices=None, error=0.0):
    """Return single-channel conditions. `shapes` is (conditions, axes), and the level is 0 dB."""
    means = np.pad(np.asarray(shapes, float), [(0, 0), (0, 1)])[:, None]
    recordings = np.arange(len(means)) if recording_indices is None else recording_indices
    return Conditions(
        means, np.full_like(means, error), np.array(class_indices), np.array(recordings)
    )


def compute_run_verdicts(model, samples, run_length):
    windows = samples[: len(samples) // WINDOW // run_length * run_length * WINDOW]
    evidence = model.model.score_windows(windows.reshape(-1, 1, WINDOW)).evidence
    return model.model.compute_verdicts(
        evidence.reshape(-1, run_length, evidence.shape[1]).sum(axis=1)
    )


@pytest.mark.parametrize(
    ("class_indices", "recording_indices"), [([0, 1], [0, 1]), ([0, 0, 1], [0, 0, 1])]
)
def test_drift_is_2_db_without_two_recordings_of_a_class(class_indices, recording_indices):
    shapes = np.arange(len(class_indices))[:, None] * np.ones(5)
    assert_allclose(estimate_drift(make_conditions(shapes, class_indices, recording_indices)), 4)


def test_drift_is_larger_on_axes_where_conditions_differ():
    step = np.array([0, 0, 0, 1, 10])
    conditions = make_conditions([0 * step, step, 20 + 0 * step, 20 + step], [0, 0, 1, 1])
    # (3 × the mean of the axis and the median axis, summed over 4 pairs, + 4) / 5, at most 4.
    assert_allclose(estimate_drift(conditions), [[0.8, 0.8, 0.8, 2, 4]])


def test_sampling_error_is_not_drift():
    shapes = np.array([0, 1, 20, 21])[:, None] * np.ones(5)
    assert_allclose(estimate_drift(make_conditions(shapes, [0, 0, 1, 1], error=0.5)), 0.8)


@pytest.mark.parametrize(("gap_db", "expected_db"), [(10, 2), (2, 1.1), (0, 0.5)])
def test_drift_is_limited_by_gap_between_classes(gap_db, expected_db):
    conditions = make_conditions([np.zeros(5), np.full(5, gap_db)], [0, 1])
    assert_allclose(limit_drift(conditions, np.full((2, 1, 5), 4.0)), expected_db**2)


def simulate_resonance(rng, label, peak_index, slope):
    """Noise with a peak at one of three frequencies. `slope`, in dB over the band, is the speed."""
    frequency = np.linspace(0, 1, 20 * WINDOW + 1)
    peak = 9 * np.exp(-(((frequency - 0.3 - 0.15 * peak_index) / 0.04) ** 2))
    gain = 10 ** ((peak + slope * frequency + 6 * np.cos(15 * frequency)) / 20)
    samples = np.fft.irfft(np.fft.rfft(rng.standard_normal(40 * WINDOW)) * gain)
    return judder.Recording(samples / samples.std(), 12_000, label)


def test_unseen_class_is_unknown_where_speeds_differ_more_than_classes(rng):
    slopes = -15, 0, 15
    model = judder.Diagnoser().fit(
        [simulate_resonance(rng, "ab"[index], index, slope) for index in (0, 1) for slope in slopes]
    )
    for slope in slopes:
        results = [model.diagnose(simulate_resonance(rng, None, i, slope)) for i in range(3)]
        assert [result.label for result in results] == ["a", "b", None]
        assert results[2].status == "unknown"
    assert model.diagnose(simulate_resonance(rng, None, 0, 30)).status == "unknown"


def simulate_flat_spectrum(rng, label, slope):
    """Coloured noise with a weak ripple, 2.5 dB RMS from pure noise."""
    frequency = np.linspace(0, 1, 30 * WINDOW + 1)
    gain = 10 ** (3.5 * np.cos(frequency * {"a": 20, "b": 33}[label]) / 20)
    samples = np.fft.irfft(np.fft.rfft(make_noise((60 * WINDOW,), slope, rng)) * gain)
    return judder.Recording(samples, 12_000, label)


@pytest.mark.parametrize("slope", [0, 0.6, 1])
def test_window_of_pure_noise_gets_no_label(rng, slope):
    model = judder.Diagnoser().fit([simulate_flat_spectrum(rng, label, slope) for label in "ab"])
    noise = make_noise((60 * WINDOW,), slope, rng)
    assert set(compute_run_verdicts(model, noise, 1).status) == {UNKNOWN}
    known = simulate_flat_spectrum(rng, "a", slope).samples[0]
    assert set(compute_run_verdicts(model, known, 4).status) == {KNOWN}


@pytest.mark.parametrize("slope", [0, 0.4, 1])
@pytest.mark.parametrize("window_count", [4, 40])
def test_class_that_is_pure_noise_keeps_its_label(rng, slope, window_count):
    samples = make_noise(((window_count + 64) * WINDOW,), slope, rng)
    train, test = np.split(samples, [window_count * WINDOW])
    model = judder.Diagnoser().fit([judder.Recording(train, 12_000, "healthy")])
    for run_length in 1, 4, 64:
        assert np.mean(compute_run_verdicts(model, test, run_length).status == KNOWN) >= 0.9


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("run_length", [1, 4, 8])
def test_novelty_of_known_runs_is_calibrated(fault, run_length):
    novelty = compute_run_verdicts(
        pump.get_trained_model(), pump.simulate_test_recording(fault, 42).samples[0], run_length
    ).novelty
    assert np.mean(novelty > 1) <= 0.02
    assert novelty.max() <= 1.2


@pytest.mark.parametrize("fault", FAULTS)
def test_wrong_sample_rate_or_clipping_gives_no_wrong_label(fault):
    recording = pump.simulate_test_recording(fault)
    limits = recording.samples.std() * np.array([2, 1, 0.5, 0.1])
    copies = [replace(recording, sample_rate=12_000 * factor) for factor in (0.96, 1.04, 2)]
    copies += [replace(recording, samples=recording.samples.clip(-x, x)) for x in limits]
    assert {pump.get_trained_model().diagnose(copy).label for copy in copies} <= {fault, None}


def test_classes_that_differ_only_in_level_keep_their_labels():
    def simulate_level(gain, seed):
        recording = simulate("outer", duration=8, seed=seed)
        return replace(recording, samples=gain * recording.samples, label=f"gain {gain}")

    model = judder.Diagnoser().fit([simulate_level(g, g + s) for g in (1, 3) for s in (0, 10, 20)])
    for gain in 1, 3:
        assert model.diagnose(simulate_level(gain, 50)).label == f"gain {gain}"


def test_width_of_zero_is_rejected():
    novelty = pump.get_trained_model().model.novelty
    with pytest.raises(ValueError, match="width must be positive"):
        replace(novelty, widths=0 * novelty.widths)
