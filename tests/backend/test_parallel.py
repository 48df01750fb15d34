import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from functools import partial

import joblib
import pytest
from threadpoolctl import threadpool_info

import judder
from judder.backend import cpu, parallel
from tests.machines import make_classifier, simulate_recordings, write_dataset


@pytest.fixture
def data(tmp_path):
    return judder.read_dataset(write_dataset(tmp_path, simulate_recordings(4, duration=1)))


def make_tasks(data, **options):
    """Return functions that train, diagnose with one file missing, and evaluate."""
    model = judder.Diagnoser().fit(data)
    entries = [*data.entries, replace(data.entries[0], path="missing.npy"), *data.entries]
    return [
        lambda: judder.Diagnoser().fit(data, **options).id,
        lambda: [result.to_dict() for result in model.diagnose_many(entries, **options)],
        lambda: judder.evaluate(make_classifier(), data, folds=2, **options).to_dict(),
    ]


def test_processes_match_serial_results_and_bad_file_is_one_row(data):
    results = [task() for task in make_tasks(data, n_jobs=2)]
    assert results == [task() for task in make_tasks(data)]
    assert [i for i, row in enumerate(results[1]) if "error" in row] == [len(data)]


def test_workers_divide_threads_and_start_no_nested_workers(monkeypatch, request):
    def get_thread_counts(_):
        pools = [pool["num_threads"] for pool in threadpool_info()]
        return cpu.num_threads(), max(pools), joblib.effective_n_jobs(4)

    monkeypatch.setenv("OMP_NUM_THREADS", "8")  # which joblib would pass on to each worker
    request.addfinalizer(partial(cpu.set_num_threads, cpu.num_threads()))
    cpu.set_num_threads(3)
    counts = parallel.parallel_map(get_thread_counts, range(4), description="", n_jobs=2)
    assert set(counts) == {(1, 1, 1)}


def test_killed_worker_raises_child_process_error():
    with pytest.raises(ChildProcessError, match="fewer --jobs"):
        list(parallel.parallel_map(os._exit, [1, 1], description="", n_jobs=2))


@pytest.mark.slow
def test_cluster_matches_serial_results_after_worker_is_killed(data, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    parent_pid, killed = os.getpid(), tmp_path / "killed"

    def read_or_kill_once(path, **options):
        if os.getpid() != parent_pid and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return judder.read(path, **options)

    entries = list(data.entries)
    entries[7] = replace(entries[7], reader=read_or_kill_once)
    data = replace(data, entries=entries)
    tasks = make_tasks(data)
    expected = [task() for task in tasks]
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(host="127.0.0.1", **settings) as cluster,
        parallel.use_cluster(cluster.scheduler_address),
    ):
        for task, result in zip(tasks, expected, strict=True):
            cluster.wait_for_workers(2)  # joblib would not use a cluster of one
            killed.unlink(missing_ok=True)
            assert task() == result
            assert killed.exists()
        cluster.wait_for_workers(2)
        counts = parallel.parallel_map(lambda _: cpu.num_threads(), range(4), description="")
        assert set(counts) == {1}
        options = ["--scheduler", cluster.scheduler_address, "--folds", "2", "--json"]
        command = [sys.executable, "-m", "judder.cli", "evaluate", ".", *options]
        monkeypatch.chdir(tmp_path)  # the workers have a different working directory
        output = subprocess.run(command, capture_output=True, check=True).stdout
    serial = judder.evaluate(judder.Diagnoser(), judder.read_dataset("."), folds=2)
    assert json.loads(output) == serial.to_dict()
