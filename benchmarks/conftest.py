"""Shared fixtures: the JNU features, and a thread limit for every library."""

import os
from pathlib import Path

import pytest
import scipy.fft
from threadpoolctl import threadpool_limits

from benchmarks import accuracy
from judder.backend import cpu
from judder.scn.model import compute_member_inputs


@pytest.fixture(params=sorted({1, os.cpu_count()}), ids="{} threads".format)
def threads(request):
    previous_count = cpu.num_threads()
    cpu.set_num_threads(request.param)
    with threadpool_limits(request.param), scipy.fft.set_workers(request.param):
        yield request.param
    cpu.set_num_threads(previous_count)


@pytest.fixture(scope="session")
def hybrid(data):
    """The paper's 1,601 features of JNU: (X, y) of each recording's first 80% and last 20%."""
    return [(compute_member_inputs(X, ("hybrid",))[0], y) for X, y in next(accuracy.split_jnu())]


def pytest_collection_modifyitems(items):
    """Let the baselines warn, as of slow convergence. In tests/, a warning is an error."""
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.filterwarnings("default"))
