"""Products by cuBLAS, on slices of larger matrices. CuPy's own `@` would copy each of those first.

cuBLAS counts in columns, so to it a matrix of ours is the transpose, and its pitch the leading
dimension. nvmath's bindings check the status of each call.
"""

from typing import Any

import numpy as np

from judder.backend import DeviceArray
from judder.backend.cuda_runtime import cublas, cupy, get_cublas_handle


def empty(rows: int, columns: int, dtype: Any = np.float64) -> DeviceArray:
    """A matrix whose rows start on multiples of 16 bytes, as cuBLAS's fastest kernels need."""
    return cupy.empty((rows, columns + -columns % 4), dtype)[:, :columns]


def dots(left: DeviceArray, right: DeviceArray) -> DeviceArray:
    """Return left · rightᵀ."""
    out = empty(len(left), len(right), left.dtype)
    if not left.shape[1]:
        out.fill(0)
    _call_gemm(out, left, right.T, alpha=1, beta=0)
    return out


def subtract_product(out: DeviceArray, factors: DeviceArray, rows: DeviceArray) -> None:
    """Set out -= factors · rows."""
    _call_gemm(out, factors, rows, alpha=-1, beta=1)


def add_product(out: DeviceArray, factors: DeviceArray, rows: DeviceArray) -> None:
    """Set out += factors · rows."""
    _call_gemm(out, factors, rows, alpha=1, beta=1)


def _call_gemm(out: DeviceArray, a: DeviceArray, b: DeviceArray, *, alpha: int, beta: int) -> None:
    """Set out = alpha·ab + beta·out."""
    if (*out.shape, a.shape[1]) != (len(a), *b.shape[::-1]) or not out.dtype == a.dtype == b.dtype:
        raise ValueError(f"No product of {a.shape} and {b.shape} is {out.dtype} {out.shape}.")
    if not a.size or not b.size:
        return
    (is_a_transposed, a), (is_b_transposed, b) = _as_row_major(a), _as_row_major(b)
    scalars = np.array([alpha, beta], out.dtype)
    (cublas.sgemm if out.dtype == np.float32 else cublas.dgemm)(
        get_cublas_handle(),
        *(
            cublas.Operation.T if is_transposed else cublas.Operation.N
            for is_transposed in (is_b_transposed, is_a_transposed)
        ),
        *(*out.shape[::-1], a.shape[0 if is_a_transposed else 1]),
        scalars.ctypes.data,
        *(b.data.ptr, _get_pitch(b)),
        *(a.data.ptr, _get_pitch(a)),
        scalars[1:].ctypes.data,
        *(out.data.ptr, _get_pitch(out)),
    )


def _as_row_major(matrix: DeviceArray) -> tuple[bool, DeviceArray]:
    """Whether it had to be transposed to have a pitch, and the result."""
    if _get_pitch(matrix):
        return False, matrix
    return (True, matrix.T) if _get_pitch(matrix.T) else (False, cupy.ascontiguousarray(matrix))


def _get_pitch(matrix: DeviceArray) -> int:
    """The entries from one row to the next, or 0 unless rows are contiguous and apart."""
    rows, columns = matrix.shape
    row_stride, column_stride = (stride // matrix.itemsize for stride in matrix.strides)
    pitch: int = row_stride if rows > 1 else columns
    return pitch if pitch >= columns and (column_stride == 1 or columns == 1) else 0
