"""The C++ kernels, from the build for the widest instruction set that this processor supports.

JUDDER_ISA selects another build: baseline, avx2 or avx512. _baseline.pyi declares the kernels.
"""

import os
import platform
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np

from judder._validation import check_integer

xp = np
to_host = np.asarray
batch_size = 2**20  # elements per batch, so that intermediate results stay in cache
has_fast_integer_kernels = platform.machine() in (
    "x86_64",
    "AMD64",
)  # `estimate` is faster than `evaluate`

_kernels = import_module("judder.backend._baseline")
instruction_sets: list[str] = _kernels.instruction_sets()
_KERNEL_NAMES = {name for name in dir(_kernels) if not name.startswith("_")}
_KERNEL_NAMES -= {"instruction_sets", "set_num_threads"}  # this module defines its own


def set_instruction_set(instruction_set: str) -> None:
    """Bind every kernel in this module to the build for one of `instruction_sets`."""
    global _kernels
    if instruction_set not in instruction_sets:
        raise ValueError(
            f"This processor has no instruction set {instruction_set!r}. "
            f"Set JUDDER_ISA to one of {', '.join(instruction_sets)}, or unset it."
        )
    thread_count = _kernels.num_threads()
    _kernels = import_module(f"judder.backend._{instruction_set}")
    _kernels.set_num_threads(thread_count)
    globals().update({name: getattr(_kernels, name) for name in _KERNEL_NAMES})


def set_num_threads(count: int) -> None:
    """Set the maximum number of threads that judder's CPU kernels use in this process.

    Parameters
    ----------
    count : int
        At least 1. The initial value is OMP_NUM_THREADS, or else the number of available cores.

    Raises
    ------
    ValueError
        If `count` is not a positive integer.
    """
    _kernels.set_num_threads(check_integer("The number of threads", count))


def _get_default_thread_count() -> int:
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if outermost.isdecimal() and int(outermost) > 0:
        return int(outermost)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


if (
    TYPE_CHECKING
):  # the names that `set_instruction_set` binds; the two definitions above take precedence
    from judder.backend._baseline import *  # type: ignore[assignment]  # noqa: F403

set_instruction_set(os.environ.get("JUDDER_ISA") or instruction_sets[-1])
set_num_threads(_get_default_thread_count())
