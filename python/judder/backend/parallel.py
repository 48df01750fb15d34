"""A parallel map over processes or a Dask cluster, through joblib."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from functools import cache, partial
from operator import length_hint
from typing import TypeVar

from judder import _progress
from judder._extras import import_optional
from judder._validation import check_argument_types
from judder.backend import cpu

Item = TypeVar("Item")
Result = TypeVar("Result")


@check_argument_types
def parallel_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    description: str,
    n_jobs: int | None = None,
) -> Iterator[Result]:
    """Yield `function` of each item, in order. `n_jobs=None` follows `joblib.parallel_config`."""
    if n_jobs == 0:
        raise ValueError("n_jobs (--jobs) cannot be 0. Pass 1 or more, or -1 for every core.")
    with _progress.start_task(description, length_hint(items) or None) as advance:
        try:
            for result in _map_with_joblib(function, items, n_jobs):
                advance(1)
                yield result
        except BrokenExecutor as error:
            raise ChildProcessError(
                "A worker process was killed, most likely for lack of memory. Use fewer --jobs."
            ) from error


@contextmanager
def use_cluster(scheduler: str | None) -> Iterator[None]:
    """Run each `parallel_map` in the block on the Dask `scheduler`, an address, unless None."""
    if scheduler is None:
        yield
        return
    import joblib

    distributed = import_optional("distributed", extra="dask", purpose="Running on a cluster")
    try:
        client = distributed.Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"No Dask scheduler answers at {scheduler} ({error}). "
            "Pass the address that `dask scheduler` prints."
        ) from error
    with client, joblib.parallel_config(backend="dask", client=client):
        yield


def _map_with_joblib(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> Iterable[Result]:
    if n_jobs is None and "joblib" not in sys.modules:  # unconfigured, so skip the import
        return map(function, items)
    import joblib

    thread_count = max(1, cpu.num_threads() // joblib.effective_n_jobs(n_jobs))
    # Bind the arguments: joblib scatters large ones, which are lost if their Dask worker dies.
    tasks = (
        partial(_run_task, partial(function, item), os.getpid(), thread_count) for item in items
    )
    run = joblib.Parallel(n_jobs=n_jobs, return_as="generator")
    results: Iterable[Result] = run(joblib.delayed(task)() for task in tasks)
    return results


def _run_task(task: Callable[[], Result], parent_pid: int, thread_count: int) -> Result:
    import joblib

    if os.getpid() != parent_pid:
        _limit_threads(thread_count)
    with joblib.parallel_config(backend="sequential"):
        return task()


@cache
def _limit_threads(thread_count: int) -> None:
    """Limit a worker's kernels and BLAS to `thread_count` threads."""
    from threadpoolctl import threadpool_limits

    thread_count = min(thread_count, cpu.num_threads())
    cpu.set_num_threads(thread_count)
    threadpool_limits(thread_count)
    for library in "OMP", "OPENBLAS", "MKL":  # for libraries that are not loaded yet
        os.environ[f"{library}_NUM_THREADS"] = str(thread_count)
