import numpy as np
import pytest

from judder.backend import get_backend


@pytest.fixture
def backend(hardware):
    return get_backend(hardware)


@pytest.fixture
def call(backend):
    """Runs an operation on copies of NumPy arrays, and brings back its results."""

    def call(operation, *arguments):
        placed = (backend.xp.asarray(a) if isinstance(a, np.ndarray) else a for a in arguments)
        result = getattr(backend, operation)(*placed)
        several = isinstance(result, tuple)
        return tuple(map(backend.to_host, result)) if several else backend.to_host(result)

    return call
