"""Output files: which existing ones may be replaced, and how they are replaced atomically."""

import os
import secrets
import shutil
import stat
from collections.abc import Callable
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from judder.io.reader import MissingFileError

OutputPath = str | os.PathLike[str]


class FileKind(NamedTuple):
    """The type of file that a writer produces, which is the only type that it may replace."""

    description: str  # completes "it is not ..."
    matches: Callable[[Path], bool]  # by the file's content, never by its name


class OutputFileError(OSError, ValueError):
    """The path may not be written. Nothing was changed."""


def check_outputs(*outputs: tuple[OutputPath | None, FileKind]) -> None:
    """Raise unless each path can be written without loss. A path of None is no output."""
    requested = [(path, kind) for path, kind in outputs if path is not None]
    for (first, _), (second, _) in combinations(requested, 2):
        if _is_same_file(first, second):
            raise OutputFileError(
                f"Cannot write both {first} and {second}: they are the same file. "
                "Give each output its own path."
            )
    for path, kind in requested:
        check_replaceable(path, kind)
        if _is_stream(path):
            continue
        directory = Path(path).resolve().parent
        if not directory.is_dir():
            raise MissingFileError(f"Cannot write {path}: create its directory, {directory}.")
        if not os.access(directory, os.W_OK | os.X_OK):
            raise OutputFileError(
                f"Cannot write {path}: its directory, {directory}, is not writable. "
                "Choose another path."
            )


def check_replaceable(path: OutputPath, kind: FileKind) -> None:
    """Raise unless `path` is absent, a stream, or a writable file that is empty or of `kind`."""
    try:
        status = Path(path).stat()
    except FileNotFoundError:
        # "absent/../a.csv" cannot be opened, but resolves to "a.csv", which may exist.
        if (target := Path(path).resolve()).exists():
            check_replaceable(target, kind)
        return
    if _is_stream(path):
        return
    if not stat.S_ISREG(status.st_mode):
        raise OutputFileError(f"Cannot write {path}: it is not a regular file. Give a file's path.")
    if status.st_size and not kind.matches(Path(path)):
        raise OutputFileError(
            f"Cannot write {path}: it exists and is not {kind.description}. "
            "Choose another path, or remove the file."
        )
    # A rename ignores the file's permissions, and os.access grants root everything.
    if not (status.st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        raise OutputFileError(
            f"Cannot write {path}: it is read-only. Choose another path, or make it writable."
        )


def replace_file(path: OutputPath, content: bytes, kind: FileKind) -> None:
    """Write a temporary file and rename it to `path`, so a crash leaves the old file intact."""
    check_outputs((path, kind))
    if _is_stream(path):
        Path(path).write_bytes(content)
        return
    target = Path(path).resolve()
    temporary_path = target.with_name(f".judder-{secrets.token_hex(6)}.tmp")
    try:
        with temporary_path.open("xb") as file:
            with suppress(OSError):
                shutil.copymode(target, temporary_path)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        temporary_path.unlink(missing_ok=True)


def _is_stream(path: OutputPath) -> bool:
    """Return whether `path` is a pipe or a character device, which must not be renamed over."""
    return Path(path).is_fifo() or Path(path).is_char_device()


def _is_same_file(first: OutputPath, second: OutputPath) -> bool:
    with suppress(OSError):
        return Path(first).samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)  # one does not exist yet
