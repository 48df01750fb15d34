"""The benchmarks that scripts/check_gpu.sh prints run at small sizes, and their baselines agree."""

import pytest

from benchmarks import gpu as benchmark
from benchmarks import thread_scaling


@pytest.mark.parametrize("gpu", ["shim"], indirect=True)
def test_gpu_benchmarks_agree_with_their_baselines(gpu, monkeypatch):
    monkeypatch.setattr(benchmark, "measure_time", lambda function, **_: function() is None or 1)
    monkeypatch.setattr(benchmark, "MAX_NODES_PER_ROUND", 8)
    results = [
        *benchmark.time_features("cpu", 3),
        *benchmark.time_pooled_fit(400, 30, 20),
        *benchmark.time_default_prediction(12, 48),
        *benchmark.time_svit("cpu", 1, 4),
    ]
    assert len(results) == 12


def test_thread_scaling_prints_a_row_for_each_workload(capsys):
    thread_scaling.print_scaling(window_count=200, thread_counts=(1, 2), round_count=1)
    rows = capsys.readouterr().out.splitlines()[3:]
    assert [row.count("×") for row in rows] == [1] * 6
