"""NPY and NPZ files. Pickles are never loaded."""

from zipfile import ZipFile

import numpy as np

from judder.io.columns import interpret_columns
from judder.io.contents import Contents, Signal
from judder.io.limits import ReadError, check_unpacked_size
from judder.io.reader import Source
from judder.io.spool import IN_MEMORY_BYTES
from judder.io.variables import interpret_variables


def read(source: Source) -> Contents:
    """Return the signals of an array, a structured array or an archive of arrays."""
    # Small files are copied: a mapping holds a descriptor, and a data set has thousands of files.
    is_large = source.path is not None and source.path.stat().st_size > IN_MEMORY_BYTES
    if is_large and source.path and source.path.suffix.lower() == ".npy":
        loaded = np.load(source.path, mmap_mode="r", allow_pickle=False)
    else:
        loaded = np.load(source.file, allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        columns = []
        for name in loaded.dtype.names or ():
            if loaded[name].ndim == 1 and loaded[name].dtype.kind in "fiuMm":
                columns.append(Signal(name, loaded[name]))
        if columns and loaded.size > 1:
            return interpret_columns(columns)
        return interpret_variables({"": loaded}, source)
    with loaded:
        check_unpacked_size(sum(member.file_size for member in loaded.zip.infolist()))
        names = [name for name in loaded.zip.namelist() if not _is_pickled(loaded.zip, name)]
        if loaded and not names:
            raise ReadError("holds only pickles, which are not loaded. Save arrays of numbers.")
        variables = {name.removesuffix(".npy"): loaded[name] for name in names}
        return interpret_variables(variables, source)


def _is_pickled(archive: ZipFile, name: str) -> bool:
    with archive.open(name) as member:
        return b"'|O'" in member.read(1024).partition(b"}")[0]
