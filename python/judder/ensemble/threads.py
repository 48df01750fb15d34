"""A thread pool for the independent tasks of a fit."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from threadpoolctl import threadpool_limits

from judder.backend import cpu

# The BLAS thread limit is process-wide, so a lock serialises the fits. It is looked up by process
# id, because a process that is forked during a fit inherits a lock that is never released.
_locks_by_pid: dict[int, threading.Lock] = {}


@contextmanager
def open_thread_map(device: str) -> Iterator[Callable[..., list[Any]]]:
    """Yield a parallel `map` that returns a list, and limit BLAS to one thread meanwhile.

    NumPy and SciPy each have a BLAS pool that spins while the other works, which on small matrices
    makes a fit four times slower. GPU work stays on the caller's thread, which owns the stream.
    """
    lock = _locks_by_pid.setdefault(os.getpid(), threading.Lock())
    with lock, threadpool_limits(1, "blas"), ThreadPoolExecutor(cpu.num_threads()) as pool:
        map_function: Callable[..., Iterator[Any]] = pool.map if device == "cpu" else map
        yield lambda *arguments: list(map_function(*arguments))
