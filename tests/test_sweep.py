"""Each job of the sweep runs, and judder and the baseline are correct. Nothing is timed."""

import pytest

pytest.importorskip("resource")

from benchmarks.sweep.__main__ import JOBS, Result, estimate_scaling_exponent


@pytest.mark.slow
@pytest.mark.parametrize("name", JOBS)
def test_judder_and_baseline_results_are_correct(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_job, *axes = JOBS[name]
    smallest_size = min((sizes[0] for _, sizes in axes), key=lambda size: size.windows)
    run_judder, run_baseline, check_result = make_job(smallest_size)
    result = run_judder()
    assert check_result(result)
    assert not (isinstance(result, str) and check_result(None))
    assert check_result(run_baseline())


def test_scaling_exponent_is_robust_to_fixed_cost():
    results = {size: Result(50 + size**2, 1, 0) for size in (1, 100, 1000)}
    assert estimate_scaling_exponent(results) == pytest.approx(2, abs=0.01)
