"""The CUDA back end without a GPU: its own Python and kernels, on stand-ins for CuPy and CUDA.

CXXFLAGS reaches the compiler, so `CXXFLAGS=-fsanitize=address` checks every access of a kernel.
"""

import ctypes
import os
import subprocess
import sys
import zlib
from contextlib import contextmanager
from functools import cache
from importlib import import_module, util
from pathlib import Path

import pytest

from judder import backend
from tests.shim import cupy

BACK_END = [f"judder.backend.{path.stem}" for path in Path(backend.__path__[0]).glob("cuda*.py")]


class State(ctypes.Structure):
    """See grid.cpp."""

    _fields_ = [(name, ctypes.c_longlong) for name in ("device", "stream", "last_blocks")]


def state():
    return State.in_dll(ctypes.CDLL(kernels().__file__), "shim_state")


def cmake(*arguments, **environment):
    """Its exit status and output."""
    environment = os.environ | {"LD_PRELOAD": ""} | environment  # no sanitizer in the compiler
    result = subprocess.run(["cmake", *arguments], env=environment, capture_output=True, text=True)
    return result.returncode, result.stdout + result.stderr


def cmake_hints():
    import pybind11

    return f"-DPython_EXECUTABLE={sys.executable}", f"-Dpybind11_DIR={pybind11.get_cmake_dir()}"


@cache
def _build():
    """The folder, and how its build went. The first one takes 20 seconds."""
    source = Path(__file__).parent
    setting = zlib.crc32(f"{sys.executable} {os.environ.get('CXXFLAGS')}".encode())
    folder = source.parents[1] / "build" / f"shim-{setting:08x}"
    failed, output = cmake("-S", source, "-B", folder, *cmake_hints())
    return folder, *((failed, output) if failed else cmake("--build", folder))


@cache
def kernels():
    folder, failed, output = _build()
    if failed:
        pytest.fail(output, pytrace=False)
    spec = util.spec_from_file_location("shim._cuda", next(folder.glob("_cuda.*.so")))
    module = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@contextmanager
def unimported(replacements):
    """The back end is imported afresh inside, on these modules, and forgotten afterwards."""
    with pytest.MonkeyPatch.context() as patch:
        for name in BACK_END:
            patch.setitem(sys.modules, name, None)  # which notes what to restore
            del sys.modules[name]
        for name, module in replacements.items():
            patch.setitem(sys.modules, name, module)
        yield


@cache
def _back_end():
    with unimported({"cupy": cupy, "judder.backend._cuda": kernels()} | cupy.LIBRARIES):
        return {name: import_module(name) for name in BACK_END}


def installed():
    """A context in which device="cuda" means the shim."""
    return unimported(_back_end())
