"""Building and asking for CUDA where some part of it is missing."""

import inspect
import re
import shutil
import sys
from functools import reduce
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest

from judder import SCNClassifier, features
from judder.backend import DeviceError
from judder.cli import main
from tests import shim
from tests.shim import arrays, cmake, cupy

ROOT = Path(__file__).parents[2]
KERNELS = "judder.backend._cuda"
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")


def make_cupy_without_gpu(driver_version):
    runtime = SimpleNamespace(
        driverGetVersion=lambda: driver_version,
        getDeviceCount=Mock(side_effect=RuntimeError("cudaErrorNoDevice")),
        CUDARuntimeError=RuntimeError,
    )
    return SimpleNamespace(cuda=SimpleNamespace(runtime=runtime))


MISSING_CUBLAS = Mock(**{"load_nvidia_dynamic_lib.side_effect": RuntimeError("libcublas.so.13")})


@pytest.mark.parametrize(
    ("modules", "message"),
    [
        ({KERNELS: None}, r"used\. This judder was built without its CUDA module.*CUDA=ON`\.$"),
        ({"cupy": None}, r"used\. CuPy is not installed.*cuda13"),
        ({"nvmath.bindings.cublas": None}, r"used\. nvmath.* is not installed.*cuda13"),
        ({KERNELS: None, "cupy": None}, "without its CUDA module.*CuPy is not installed"),
        (
            {"cupy": make_cupy_without_gpu(0), "cuda.pathfinder": MISSING_CUBLAS},
            "No NVIDIA driver.*libcublas.so.13",
        ),
        ({"cupy": make_cupy_without_gpu(13000)}, r"offers no GPU \(cudaErrorNoDevice\)"),
    ],
    ids=["module", "cupy", "nvmath", "both", "driver", "gpu"],
)
def test_what_is_missing_is_named_and_nothing_falls_back(modules, message):
    with shim.unimported({KERNELS: sys, "cupy": cupy} | cupy.LIBRARIES | modules):
        with pytest.raises(DeviceError, match=message):
            features.stft(np.ones(100), device="cuda")
        with pytest.raises(DeviceError, match=message):
            SCNClassifier(device="cuda").fit(np.eye(2), [0, 1])


def test_the_real_module_imports_without_a_driver_and_checks_its_calls():
    kernels = pytest.importorskip(KERNELS)
    with pytest.raises(RuntimeError, match=r"driver|device"):
        kernels.cholesky(10**6, 0, cupy.eye(1), 0.0)


def test_the_command_line_says_so_before_it_reads_anything(tmp_path, capsys):
    with shim.unimported({"cupy": None}), pytest.raises(SystemExit, match="1"):
        main(["train", str(tmp_path), "-o", str(tmp_path / "model"), "--device", "cuda"])
    assert "CuPy is not installed" in capsys.readouterr().err


def test_the_stand_in_takes_nothing_that_cupy_would_not():
    """CuPy and nvmath import without a GPU, so this runs wherever they are installed."""
    real = pytest.importorskip("cupy")
    for owner, offered in (real, arrays.functions), (real.ndarray, arrays.methods):
        for name, function in offered.items():
            genuine = getattr(owner, name)
            taken = ["out", "dtype"] if isinstance(genuine, real.ufunc) else _parameters(genuine)
            assert set(function.keywords) <= set(taken), name
    for name in "empty", "asarray", "asnumpy", "from_dlpack", "cuda.Stream.from_external":
        ours, genuine = (reduce(getattr, name.split("."), root) for root in (cupy, real))
        assert set(_parameters(ours)) <= set(_parameters(genuine)), name
    for part in "linalg", "cuda", "cuda.memory", "cuda.runtime":
        ours, genuine = (reduce(getattr, part.split("."), root) for root in (cupy, real))
        assert [name for name in vars(ours) if not hasattr(genuine, name)] == []

    for module_name, stand_in in cupy.LIBRARIES.items():
        for name, ours in vars(stand_in).items():
            genuine = getattr(pytest.importorskip(module_name), name)
            if callable(ours):
                shared_names = [each for each in _parameters(genuine) if each in _parameters(ours)]
                assert shared_names == _parameters(ours), name
            else:
                assert vars(ours) == {key: genuine[key] for key in vars(ours)}


def _parameters(function):
    try:
        return list(inspect.signature(function).parameters)
    except ValueError:  # Cython puts the signature in the docstring
        listed = function.__doc__.partition("(")[2].partition(")")[0].split(",")
        return [each.partition("=")[0].split()[-1] for each in listed]


@pytest.mark.slow
@needs_nvcc
@pytest.mark.parametrize(
    ("setting", "environment", "outcome"),
    [
        ("AUTO", {}, "module"),
        ("AUTO", {"CUDACXX": "/no/such/nvcc"}, "no module"),
        ("AUTO", {"CUDAHOSTCXX": shutil.which("false")}, "no module"),
        ("AUTO", {"CUDAARCHS": "35"}, "no module"),
        ("OFF", {}, "no module"),
        ("ON", {"CUDAHOSTCXX": shutil.which("false")}, "failure"),
        ("YES", {}, "failure"),
    ],
)
def test_only_on_lets_a_bad_nvcc_break_the_build(tmp_path, setting, environment, outcome):
    found = *shim.cmake_hints(), f"-DXSIMD_INCLUDE_DIR={tmp_path}"  # nothing is compiled against it
    failed, _ = cmake("-S", ROOT, "-B", tmp_path, f"-DJUDDER_CUDA={setting}", *found, **environment)
    built = "module" if (tmp_path / "csrc/cuda/kernels.cu").exists() else "no module"
    assert outcome == ("failure" if failed else built)


def test_default_architectures_cover_every_compute_capability_from_7_5():
    """PTX runs on every later GPU. An entry without "-real" has both PTX and machine code."""
    source = (ROOT / "CMakeLists.txt").read_text()
    architectures = re.search(r'set\(CMAKE_CUDA_ARCHITECTURES "(.*?)"', source)[1].split(";")
    assert {"75", "87-real"} <= set(architectures)


@pytest.mark.slow
@needs_nvcc
def test_a_spilled_register_fails_a_strict_build(tmp_path):
    strict = "-DCMAKE_COMPILE_WARNING_AS_ERROR=ON", "-DCMAKE_CUDA_FLAGS=-maxrregcount=24"
    assert cmake("-S", ROOT / "csrc/cuda", "-B", tmp_path, *strict, CUDAARCHS="90")[0] == 0
    failed, output = cmake("--build", tmp_path)
    assert failed
    assert "Registers are spilled" in output
