"""Reading of one recording from a file of any supported format."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from errno import ENOSPC
from importlib import import_module
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np

from judder._validation import check_argument_types
from judder.io import spool
from judder.io.contents import Contents, select_recording
from judder.io.limits import ReadError
from judder.io.recording import Channel, Recording

# Module, display name, suffixes and magic bytes. A module is imported on first use.
_FORMATS = [
    ("matlab", "MAT", ".mat", rb"MATLAB [57]\.\d MAT-file"),
    ("audio", "audio", ".wav .flac .w64 .rf64", rb"(RIF[FX]|RF64)....WAVE|fLaC"),
    ("excel", "XLSX", ".xlsx .xlsm", rb"PK\x03\x04.{26}(\[Content_Types|docProps|_rels|xl/)"),
    ("npy", "NumPy", ".npy .npz", rb"\x93NUMPY|PK\x03\x04.{26}[^\0]*\.npy"),
    ("parquet", "Parquet", ".parquet .pq", rb"PAR1"),
    ("tdms", "TDMS", ".tdms", rb"TDSm"),
    ("uff", "UFF", ".uff .unv .uff58", rb"\s*-1 *\r?\n +(58b?|15|151|164)\s"),
]
_SIGNATURES = re.compile(
    b"|".join(b"(?P<%b>%b)" % (module.encode(), magic) for module, _, _, magic in _FORMATS),
    re.DOTALL,
)
TEXT_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".lvm", ".dat", ".asc"}
SUFFIXES = TEXT_SUFFIXES.union(*(suffixes.split() for _, _, suffixes, _ in _FORMATS))


@dataclass(frozen=True)
class Source:
    """The argument of a format's `read`: a seekable binary file and the parsing options."""

    file: IO[bytes]
    name: str
    path: Path | None = None  # None for a file object
    channel: Channel | None = None
    decimal: str | None = None


def read(
    path: str | os.PathLike[str] | IO[Any],
    sample_rate: float | str | None = None,
    channel: Channel | None = None,
    *,
    unit: str | None = None,
    decimal: str | None = None,
) -> Recording:
    r"""Read a recording from a file.

    The format is detected from the content or the suffix: delimited text, MAT, NPY, NPZ, WAV,
    FLAC, XLSX, Parquet, TDMS or UFF.

    Parameters
    ----------
    path : str, Path or file object
        A file object need not be seekable, and is left open.
    sample_rate : float or str, optional
        In Hz. Required if the file states none; otherwise the two must agree within 1%.
        "25600!" overrides the file's rate and ignores its gaps; "unknown" gives a rate of None.
    channel : str, int or list of them, optional
        Names or indices from 0; a string may list several with commas. "rows" or "columns" joins
        a matrix into one signal. By default all signals, which must have been recorded together.
    unit : str, optional
        The unit, such as "g". It must agree with the file's, if the file states one.
    decimal : {",", "."}, optional
        The decimal mark, for text in which `1,5` could be one number or two.

    Returns
    -------
    Recording
        With samples of shape (channels, time), and no label.

    Raises
    ------
    ValueError
        If the file is missing, damaged or ambiguous, or contradicts an argument.
    ImportError
        If the format needs the `formats` extra.

    Examples
    --------
    >>> from io import StringIO
    >>> rows = ["time (s),x (g)", "0.000,0.5", "0.001,-0.25", "0.002,0.75"]
    >>> recording = read(StringIO("\n".join(rows)))
    >>> recording.samples.shape, recording.sample_rate, recording.unit
    ((1, 3), 1000.0, 'g')
    """
    if decimal not in (None, ",", "."):
        raise ValueError(f"decimal is {decimal!r}. It must be ',' or '.'.")
    with _open_seekable(path) as (file, name, file_path):
        source = Source(file, name or "The file", file_path, channel, decimal)
        with prefix_errors(source.name), np.errstate(invalid="ignore"):  # NaN is rejected later
            contents = _parse_source(source)
            if channel in ("rows", "columns") and len(contents.signals) == 1:
                channel = None  # it has joined a matrix, and selects nothing
            recording = select_recording(contents, sample_rate, channel, unit)
    vars(recording).update(path=name)
    return recording


class MissingFileError(FileNotFoundError, ValueError):
    """A path does not exist. It is a ValueError too, like all bad input."""


@check_argument_types
def require_existing_path(path: str | os.PathLike[str]) -> Path:
    """Return `path` as a Path, or raise MissingFileError."""
    if not Path(path).exists():
        raise MissingFileError(f"{path} does not exist.")
    return Path(path)


@contextmanager
def prefix_errors(name: object) -> Iterator[None]:
    """Prefix the message of a ReadError with the file's `name`, and join its lines."""
    try:
        yield
    except ReadError as error:
        raise type(error)(" ".join(f"{name} {error}".splitlines())) from error.__cause__


@contextmanager
def wrap_parse_errors(format_name: str) -> Iterator[None]:
    """Convert whatever a parsing library raises for a damaged file into a ReadError."""
    try:
        yield
    except Exception as error:
        if isinstance(error, ReadError | ImportError) or getattr(error, "errno", 0) == ENOSPC:
            raise
        cause = str(error)[:200].rstrip(".") or type(error).__name__
        raise ReadError(f"is damaged, truncated or not a {format_name} file ({cause}).") from error


@contextmanager
def _open_seekable(path: Any) -> Iterator[tuple[IO[bytes], str | None, Path | None]]:
    """Yield a seekable binary file, its name, and its path if it is a regular file."""
    if hasattr(path, "read"):  # copied, so that it need not seek and is not closed
        with SpooledTemporaryFile(spool.IN_MEMORY_BYTES) as copy:
            while block := path.read(spool.BLOCK_LENGTH):
                copy.write(block.encode("utf-8", "replace") if isinstance(block, str) else block)
            copy.seek(0)
            name = getattr(path, "name", None)
            yield copy, name if isinstance(name, str) else None, None
    elif (file_path := require_existing_path(path)).is_dir():
        raise ValueError(f"{path} is a directory. Read it with read_dataset.")
    else:
        with file_path.open("rb") as file:
            if file.seekable():
                yield file, os.fspath(path), file_path
            else:
                with _open_seekable(file) as piped:
                    yield piped


def _parse_source(source: Source) -> Contents:
    """Parse `source` in the format of its magic bytes or, failing that, of its suffix."""
    head = source.file.read(512)
    source.file.seek(0)
    if not head:
        raise ReadError("is empty.")
    if signature := _SIGNATURES.match(head):
        formats = [entry for entry in _FORMATS if entry[0] == signature.lastgroup]
    else:
        suffix = (source.path or Path(source.name)).suffix.lower()
        formats = [entry for entry in _FORMATS if suffix in entry[2].split()]
    module, format_name = formats[0][:2] if formats else ("text", "text")
    parse: Callable[[Source], Contents] = import_module(f"judder.io.formats.{module}").read
    with wrap_parse_errors(format_name):
        return parse(source)
