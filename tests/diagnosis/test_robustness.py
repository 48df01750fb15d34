"""Robustness of a model in a service: threads, forks, worker processes and extreme amplitudes."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial

import joblib
import numpy as np
import pytest

import judder
from judder.backend import cpu
from judder.ensemble.threads import open_thread_map
from tests.machines import FAULTS, simulate_recordings
from tests.pump import get_trained_model, simulate_test_recording, transform_samples


@pytest.fixture
def threads():
    before = cpu.num_threads()
    judder.set_num_threads(4)
    yield
    judder.set_num_threads(before)


def make_batch():
    return [
        simulate_test_recording(fault, 8, sample_rate=rate)
        for fault in FAULTS
        for rate in (12_000, 25_600)
    ]


def test_eight_threads_share_one_model(threads):
    expected = [get_trained_model().diagnose(recording) for recording in make_batch()]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(get_trained_model().diagnose, make_batch() * 8)) == expected * 8


def _train_and_diagnose():
    return judder.Diagnoser().fit(simulate_recordings()).diagnose(make_batch()[-1])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(
    "make_context", [nullcontext, partial(open_thread_map, "cpu")], ids=["after", "during"]
)
def test_fork_after_or_during_fit_can_train_and_diagnose(threads, make_context):
    expected = _train_and_diagnose()
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(_train_and_diagnose()), daemon=True)
    with make_context():
        child.start()
    assert results.get(timeout=300) == expected


def test_joblib_workers_match_serial_results_on_read_only_arrays():
    run = joblib.Parallel(n_jobs=2, max_nbytes=100)
    results = run(
        joblib.delayed(get_trained_model().diagnose)(recording) for recording in make_batch()
    )
    assert results == [get_trained_model().diagnose(recording) for recording in make_batch()]


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: (1e-12 * x).astype(np.float32),
        lambda x: (1e12 * x).astype(np.float32),
        lambda x: np.rint(8000 * x).astype(np.int16),
        lambda x: np.rint(2**31 + 2000 * x).astype(np.uint32),
    ],
    ids=["1e-12", "1e12", "int16", "offset counts"],
)
def test_any_amplitude_gives_the_same_verdicts(convert):
    scaled = judder.Diagnoser().fit(
        transform_samples(each, convert) for each in simulate_recordings(3)
    )
    for fault in *FAULTS, "gear":
        result = scaled.diagnose(transform_samples(simulate_test_recording(fault), convert))
        expected = get_trained_model().diagnose(simulate_test_recording(fault))
        assert (result.status, result.label) == (expected.status, expected.label)
        assert result.kurtosis == pytest.approx(expected.kurtosis, 0.05)
        if fault in FAULTS:  # the novelty of an unseen class also depends on how its votes split
            assert result.novelty == pytest.approx(expected.novelty, 0.05)


def test_empty_batch_has_no_verdicts():
    trained = get_trained_model().model
    verdicts = trained.compute_verdicts(trained.score_windows(np.empty((0, 1, 2048))).evidence)
    assert verdicts.probabilities.shape == (0, 3)
