"""MAT files: versions 4 to 7 through SciPy, and 7.3, which is HDF5."""

import math
import struct
import zlib
from collections.abc import Iterator
from io import BytesIO
from itertools import count
from typing import IO, Any

import numpy as np
from scipy.io import matlab

from judder._extras import import_optional
from judder.io.contents import Contents
from judder.io.limits import check_unpacked_size, check_variable_limits
from judder.io.reader import Source
from judder.io.spool import BLOCK_LENGTH
from judder.io.variables import interpret_variables

_INT32, _MATRIX, _COMPRESSED = 5, 14, 15  # types of element
_CONTAINERS, _SPARSE = (1, 2, 3), 5  # classes of matrix


def read(source: Source) -> Contents:
    """Return the signals among the variables of a MAT file."""
    version = matlab.matfile_version(source.file)[0]
    if version == 2:
        h5py = import_optional("h5py", extra="formats", purpose="Reading MAT 7.3")
        with h5py.File(source.file) as file:
            return interpret_variables(_read_hdf5_variables(file), source)
    file = _decompress_and_check(source) if version else source.file
    variables = matlab.loadmat(file, squeeze_me=True, struct_as_record=False)
    variables = {name: value for name, value in variables.items() if not name.startswith("__")}
    return interpret_variables(variables, source)


def _decompress_and_check(source: Source) -> IO[bytes]:
    """Return a version 5 file decompressed, after checking its declared sizes and nesting.

    SciPy would allocate whatever is declared, and crash on deep nesting.
    """
    is_large = source.path is not None and source.path.stat().st_size > BLOCK_LENGTH
    data = np.memmap(source.file, mode="r").data if is_large else memoryview(source.file.read())
    variable_count = 0
    byte_order = "<" if bytes(data[126:128]) == b"IM" else ">"

    def iterate_elements(data: memoryview) -> Iterator[tuple[int, memoryview]]:
        while len(data) >= 8:
            element_type, size = struct.unpack_from(f"{byte_order}II", data)
            size = 0 if element_type >> 16 else size  # a small element lies within its tag
            yield element_type, data[8 : 8 + size]
            data = data[8 + size + (0 if element_type == _COMPRESSED else -size % 8) :]

    def check_matrix(matrix: memoryview, depth: int) -> None:
        nonlocal variable_count
        for index, (element_type, body) in enumerate(iterate_elements(matrix)):
            if element_type == _MATRIX:
                check_variable_limits(variable_count, depth + 1)
                check_matrix(body, depth + 1)
            elif (index, element_type) == (1, _INT32):
                size = math.prod(np.frombuffer(body, f"{byte_order}u4").tolist())
                matrix_class = struct.unpack_from(f"{byte_order}I", matrix, 8)[0] & 0xFF
                variable_count += size if matrix_class in _CONTAINERS else 1
                check_variable_limits(variable_count)
                check_unpacked_size(0 if matrix_class == _SPARSE else 8 * size)

    parts: list[bytes | memoryview] = [data[:128]]
    length, was_compressed = 128, False
    for element_type, body in iterate_elements(data[128:]):
        if element_type == _COMPRESSED:
            tag = zlib.decompressobj().decompress(body, 8)
            element_type, size = struct.unpack(f"{byte_order}II", tag)
            check_unpacked_size(length + size)
            body = memoryview(zlib.decompressobj().decompress(body, size + 16))[8:]
            was_compressed = True
            if len(body) != size:
                raise EOFError("a variable does not end where it should")
        check_matrix(body, 0)
        parts += struct.pack(f"{byte_order}II", element_type, len(body)), body
        length += 8 + len(body)
    # SciPy must parse exactly the elements that were checked, so padding is dropped too.
    return BytesIO(b"".join(parts)) if was_compressed or length != len(data) else source.file


def _read_hdf5_variables(file: Any) -> Any:
    """Return the variables as dicts, lists, strings and arrays. Limits stop reference cycles."""
    node_counter, byte_count = count(), 0

    def read_node(node: Any, depth: int) -> Any:
        nonlocal byte_count
        check_variable_limits(next(node_counter), depth)
        matlab_class = node.attrs.get("MATLAB_class", b"")
        if {"MATLAB_empty", "MATLAB_sparse", "MATLAB_object_decode"} & {*node.attrs}:
            return None
        if hasattr(node, "keys"):
            fields = {key: read_node(node[key], depth + 1) for key in node if key[:1] != "#"}
            if depth and all(isinstance(field, list) for field in fields.values()):  # struct array
                items = zip(*fields.values(), strict=False)
                return [dict(zip(fields, item, strict=True)) for item in items]
            return fields
        byte_count += node.size * node.dtype.itemsize
        check_unpacked_size(byte_count)
        values = np.asarray(node[()]).T
        if values.dtype == object:
            return [read_node(file[reference], depth + 1) for reference in values.flat]
        if matlab_class == b"char":
            return "".join(map(chr, values.flat))
        return None if matlab_class == b"logical" else values

    return read_node(file, 0)
