"""An invalid argument raises a ValueError that names the parameter and what it accepts."""

import io

import numpy as np
import pytest

import judder
from judder import Bearing, datasets, features, report
from judder.datasets import simulate
from tests.pump import get_trained_model, simulate_test_recording

X = np.sin(np.arange(6000.0) ** 1.5)
GEOMETRY = {"element_diameter": 7.94, "pitch_diameter": 39.04}
INVALID_CALLS = {
    "path must be a string or a Path, not an array": lambda: judder.read(X, 12_000),
    "path must be a string or a Path, not None": lambda: judder.read_dataset(None),
    "channels must be a list or None, not 1": lambda: judder.Recording(X, 12_000, channels=1),
    "metadata must be a dict or None, not 1772": lambda: judder.Recording(X, 1000, metadata=1772),
    "recording cannot have the unit 9.81": lambda: judder.Recording(X, 12_000, unit=9.81),
    "stream cannot have the unit 9.81": lambda: judder.Monitor(get_trained_model(), unit=9.81),
    "has no channel None": lambda: simulate_test_recording("ball").select(None),
    "save takes a path or a binary file object, not NoneType": lambda: get_trained_model().save(
        None
    ),
    "binary file object, not StringIO": lambda: get_trained_model().save(io.StringIO()),
    "n_jobs must be a whole number or None, not 'a'": lambda: list(
        get_trained_model().diagnose_many([], n_jobs="a")
    ),
    "threads must be a whole number from 1 up, not '2'": lambda: judder.set_num_threads("2"),
    "window must be a whole number from 128 to": lambda: judder.Diagnoser(window=2048.5),
    "duration must be a number, not '4s'": lambda: simulate(duration="4s"),
    "seed must be a whole number, not None": lambda: simulate(seed=None),
    "machine must be a whole number from 0 up, not -1": lambda: simulate(machine=-1),
    "orders must be a Bearing or a dict or None, not '6205'": lambda: simulate(orders="6205"),
    "where must be a dict or None, not 'load=1'": lambda: datasets.cwru(where="load=1"),
    "folder must be a string or a Path or None, not 3": lambda: datasets.jnu(3),
    "elements must be a number, not '9'": lambda: Bearing.from_geometry(elements="9", **GEOMETRY),
    "from 0 to 0.25, not None": lambda: judder.ByTime(gap=None).make_folds([]),
    "column must be a string, not a list": lambda: judder.ByColumn(["load"]).make_folds([]),
    "sample_rate must be a number, not None": lambda: features.envelope_spectra(X, None, rpm=900),
    "orders must be a list": lambda: features.envelope_orders(X, 12_000, rpm=900, orders="outer"),
    "recording must be a Recording, not an array": lambda: report.plot_spectrogram(X),
    "model must be a Diagnoser, not a Recording": lambda: report.plot_bands(
        simulate_test_recording("ball"), get_trained_model()
    ),
    "ax must be an Axes, not an array": lambda: report.plot_class_spectra(
        get_trained_model(), np.empty(2)
    ),
    "The sweep is empty": lambda: report.plot_sweep({}),
    "path must be a string or a Path, not a list": lambda: report.write_screenings([], "a.html"),
    "Each result must be a Screening": lambda: report.write_screenings(
        "a.html", [simulate_test_recording("ball")]
    ),
    "each recording with its diagnosis": lambda: report.write_diagnoses(
        "a.html",
        get_trained_model(),
        get_trained_model().diagnose_many([simulate_test_recording("ball")]),
    ),
}


@pytest.mark.parametrize("message", INVALID_CALLS)
def test_invalid_argument_is_named_in_the_error(message):
    with pytest.raises(ValueError, match=message):
        INVALID_CALLS[message]()


def test_numpy_scalars_are_accepted():
    recording = simulate(duration=np.float32(0.5), sample_rate=np.int64(8000), seed=np.uint8(3))
    expected = simulate(duration=0.5, sample_rate=8000, seed=3)
    np.testing.assert_allclose(recording.samples, expected.samples, atol=1e-5)


def test_zero_dimensional_and_object_arrays_are_accepted():
    rate, rpm, seed, orders = np.array(12_000), np.array(1772.0), np.array(3), [3.6, 5.4]
    samples = simulate("outer", duration=1, machine=seed, seed=seed).samples
    np.testing.assert_array_equal(
        features.envelope_orders(samples, rate, rpm=rpm, orders=np.array(orders, object)),
        features.envelope_orders(samples, 12_000, rpm=1772, orders=orders),
    )
    assert Bearing.from_geometry(elements=np.array(9), **GEOMETRY) == Bearing.from_geometry(
        elements=9, **GEOMETRY
    )
