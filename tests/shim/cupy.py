"""The parts of CuPy and nvmath that judder uses. A test compares their signatures."""

import ctypes
from types import SimpleNamespace

import numpy as np
import scipy.fft

from tests.shim.arrays import OutOfMemoryError, functions, gpu, ndarray, on_device, operand, strict

for _names, _keywords in {
    "abs absolute add divide log matmul multiply negative sign sqrt square subtract": "out dtype",
    "equal greater greater_equal less less_equal isfinite exp maximum": "out",
    "arange ascontiguousarray eye zeros": "dtype",
    "concatenate cumsum stack": "axis",
    "einsum hstack pad searchsorted where": "",
}.items():
    functions.update({name: strict(getattr(np, name), _keywords) for name in _names.split()})
globals().update(functions)


def empty(shape, dtype=float):
    """Full of values that spoil any result, unless it is too large to touch."""
    memory = np.empty(shape, dtype)
    if memory.size < 2**30:
        memory.fill(-(2**40) if memory.dtype.kind == "i" else np.nan)
    return on_device(memory)


def asarray(a, dtype=None, *, blocking=False):
    if isinstance(a, ndarray):
        return on_device(np.asarray(operand(a), dtype))
    return on_device(np.array(a, dtype))


def asnumpy(a):
    return a.get() if isinstance(a, ndarray) else np.asarray(a)


def from_dlpack(array):
    return array if isinstance(array, ndarray) else ndarray(array.numpy())


linalg = SimpleNamespace(eigh=lambda a: tuple(map(on_device, np.linalg.eigh(operand(a)))))


class _Device:
    cublas_handle = 1

    def __init__(self, device=None):
        self.id = device

    def __enter__(self):
        self.before, gpu.device = gpu.device, self.id

    def __exit__(self, *error):
        gpu.device = self.before


class _Stream:
    def __init__(self, non_blocking=False):
        self.ptr = id(self)

    @classmethod
    def from_external(cls, obj):
        stream = cls()
        _, stream.ptr = obj.__cuda_stream__()
        return stream

    def __enter__(self):
        self.before, gpu.stream = gpu.stream, self.ptr
        return self

    def __exit__(self, *error):
        gpu.stream = self.before


def _get_fft_plan(a, axes):
    return a.shape, a.dtype, gpu.device, gpu.stream


def _fft(x, overwrite_x, plan):
    assert plan == _get_fft_plan(x, -1)
    return on_device(scipy.fft.fft(operand(x)))


def _column_major(pointer, rows, columns, leading, dtype, transposed=False):
    """op(A) as BLAS defines it, which is (rows, columns)."""
    if transposed:
        return _column_major(pointer, columns, rows, leading, dtype).T
    if not (pointer and 0 < rows <= leading < 2**31 and 0 < columns < 2**31):
        raise RuntimeError("CUBLAS_STATUS_INVALID_VALUE")
    size = np.dtype(dtype).itemsize
    memory = (ctypes.c_char * size * (leading * (columns - 1) + rows)).from_address(pointer)
    return np.ndarray((rows, columns), dtype, memory, strides=(size, size * leading))


def _gemm(dtype):
    def gemm(handle, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc):
        alpha, beta = (_column_major(each, 1, 1, 1, dtype) for each in (alpha, beta))
        left = _column_major(a, m, k, lda, dtype, transa)
        right = _column_major(b, k, n, ldb, dtype, transb)
        out = _column_major(c, m, n, ldc, dtype)
        out[:] = alpha * (left @ right) + (beta * out if beta else 0)

    return gemm


cuda = SimpleNamespace(
    Device=_Device,
    Stream=_Stream,
    get_current_stream=lambda: SimpleNamespace(ptr=gpu.stream),
    memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
    runtime=SimpleNamespace(
        CUDARuntimeError=type("CUDARuntimeError", (RuntimeError,), {}),
        driverGetVersion=lambda: 13000,
        getDeviceCount=lambda: 2,
        getDevice=lambda: gpu.device,
    ),
)
LIBRARIES = {
    "cuda.pathfinder": SimpleNamespace(load_nvidia_dynamic_lib=lambda libname: None),
    "cupyx.scipy.fft": SimpleNamespace(fft=_fft, get_fft_plan=_get_fft_plan),
    "nvmath.bindings.cublas": SimpleNamespace(
        sgemm=_gemm(np.float32),
        dgemm=_gemm(np.float64),
        set_stream=lambda handle, stream_id: None,
        Operation=SimpleNamespace(N=0, T=1),
    ),
}
