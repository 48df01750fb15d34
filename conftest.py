"""Fixtures shared by the tests and the benchmarks."""

import os
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from judder.backend import DeviceError, cpu, get_backend
from tests import shim


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings."""
    if not os.environ.get("JUDDER_DATA"):
        pytest.skip("needs real recordings: set JUDDER_DATA to their folder")
    return Path(os.environ["JUDDER_DATA"]).resolve()


@contextmanager
def _on(name):
    """The device that goes with an instruction set, "cpu", "cuda" or "shim"."""
    if name in cpu.instruction_sets:
        cpu.set_instruction_set(name)
        yield "cpu"
        cpu.set_instruction_set(os.environ.get("JUDDER_ISA") or cpu.instruction_sets[-1])
    elif name == "shim":
        with shim.installed():
            yield "cuda"
    else:
        try:
            get_backend(name)
        except DeviceError:
            pytest.skip("needs a GPU, CuPy and the CUDA module")
        yield name


@pytest.fixture(params=cpu.instruction_sets)
def isa(request):
    """Run the test once on each instruction set that this processor has."""
    with _on(request.param):
        yield request.param


@pytest.fixture(params=["cpu", "cuda", "shim"])
def device(request):
    """Run the test on the CPU, on a GPU if there is one, and on the CUDA shim."""
    with _on(request.param) as name:
        yield name


@pytest.fixture(params=[*cpu.instruction_sets, "cuda", "shim"])
def hardware(request):
    """As `device`, with the CPU once for each instruction set."""
    with _on(request.param) as name:
        yield name


@pytest.fixture(params=["cuda", "shim"])
def gpu(request):
    """The CUDA back end, on a GPU if there is one and on the shim."""
    with _on(request.param) as name:
        yield get_backend(name)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
