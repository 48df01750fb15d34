"""Data sets from a directory per label or from a manifest. Files are read on access."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, overload
from unicodedata import normalize

from judder._validation import check_integer
from judder.io.catalog import directory_labels, manifest
from judder.io.reader import SUFFIXES, read, require_existing_path
from judder.io.recording import Channel, Recording

logger = logging.getLogger(__name__)

_NOTES_STEM = re.compile(r"(read_?me|notes?|licen[cs]e|changelog)(\W.*)?|info|meta(data)?", re.I)
_MIN_NUMERIC_ROWS = 16  # a .txt file with fewer rows of numbers is skipped as notes


@dataclass(frozen=True)
class Entry:
    """A reference to a recording that has not been read. It is small and picklable.

    Attributes
    ----------
    path : str
        The file.
    label : str or None
        The class.
    metadata : dict
        Added to the file's metadata, and takes precedence over it.
    options : dict
        The keyword arguments of `reader`.
    reader : callable, default `read`
        Returns a Recording for a path.
    working_directory : Path
        The base of a relative `path`. By default the current directory at construction.
    """

    path: str
    label: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    reader: Callable[..., Recording] = field(default=read, repr=False)
    working_directory: Path = field(default_factory=Path.cwd, repr=False)  # of a relative path

    def read(self) -> Recording:
        """Read the file.

        Returns
        -------
        Recording
            With this entry's path, label and metadata.

        Raises
        ------
        ValueError
            If the file cannot be read with `options`.
        """
        is_same_directory = self.working_directory == Path.cwd()  # a worker's may differ
        path = self.path if is_same_directory else str(self.working_directory / self.path)
        recording = self.reader(path, **self.options)
        metadata = recording.metadata | self.metadata
        vars(recording).update(path=self.path, label=self.label, metadata=metadata)
        return recording


class Skipped(NamedTuple):
    """A file or a manifest row that is not in a data set, and the reason."""

    path: str
    reason: str


@dataclass(frozen=True, repr=False)
class Dataset(Sequence[Recording]):
    """A sequence of recordings, each read on every access and not cached.

    An index gives a Recording, a slice gives a Dataset, and `+` concatenates two data sets.

    Attributes
    ----------
    entries : sequence of Entry
        The paths, labels and metadata, available without reading a file.
    skipped : sequence of Skipped
        The (path, reason) of each skipped file.
    notes : sequence of str
        How the labels were selected.
    """

    entries: Sequence[Entry]
    skipped: Sequence[Skipped] = ()
    notes: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.entries)

    @overload
    def __getitem__(self, index: int) -> Recording: ...
    @overload
    def __getitem__(self, index: slice) -> "Dataset": ...
    def __getitem__(self, index: int | slice) -> "Recording | Dataset":
        if isinstance(index, slice):
            return Dataset(self.entries[index], self.skipped, self.notes)
        return self.entries[index].read()

    def __iter__(self) -> Iterator[Recording]:
        return (entry.read() for entry in self.entries)

    def __add__(self, other: "Dataset") -> "Dataset":
        entries, skipped = [*self.entries, *other.entries], [*self.skipped, *other.skipped]
        return Dataset(entries, skipped, (*self.notes, *other.notes))

    def __repr__(self) -> str:
        return f"<Dataset of {len(self)} recordings, {len(self.skipped)} skipped>"


def read_dataset(
    path: str | os.PathLike[str],
    sample_rate: float | str | None = None,
    channel: Channel | None = None,
    *,
    unit: str | None = None,
    decimal: str | None = None,
    unlabelled: bool = False,
    label_level: int | None = None,
) -> Dataset:
    """List the recordings of a directory per label, of a manifest, or of a single file.

    Parameters
    ----------
    path : str or Path
        A directory, a manifest (CSV, TSV or XLSX with a column `path`) or one recording.
    sample_rate, channel, unit, decimal : optional
        As for `read`. A manifest's nonblank cells override them.
    unlabelled : bool, default False
        Keep recordings without a label even if others have one. If the label level is ambiguous,
        return the recordings without labels instead of raising.
    label_level : int, optional
        The directory level of the labels, where 1 is directly in `path`. By default it is
        inferred from the directory names.

    Returns
    -------
    Dataset
        Its files are read on access, so a damaged file raises only then.

    Raises
    ------
    ValueError
        If `path` is missing or has no recordings, the manifest is malformed, or the label level
        is ambiguous or invalid.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> with tempfile.TemporaryDirectory() as root:
    ...     for label in "healthy", "outer":
    ...         Path(root, label).mkdir()
    ...         np.save(Path(root, label, "1.npy"), np.sin(np.arange(100)))
    ...     [recording.label for recording in read_dataset(root, sample_rate=12_000)]
    ['healthy', 'outer']
    """
    path = require_existing_path(path)
    options = {"sample_rate": sample_rate, "channel": channel, "unit": unit, "decimal": decimal}
    items: list[Entry | Skipped]
    notes: Sequence[str] = ()
    manifest_path = manifest.locate_manifest(path)
    if label_level is not None:
        label_level = check_integer("label_level", label_level)
        if manifest_path or not path.is_dir():
            actual = f"{manifest_path} is a manifest" if manifest_path else f"{path} is a file"
            option = f"--label-level {label_level}"
            raise ValueError(f"{option} selects a directory level, but {actual}. Omit it.")
    if manifest_path:
        items = list(_list_manifest(manifest_path, options))
    elif path.is_dir():
        items, notes = _list_directory(path, options, label_level, unlabelled)
    else:
        items = [Entry(str(path), options=options)]

    needs_label = not unlabelled and any(isinstance(item, Entry) and item.label for item in items)
    entries, skipped = [], []
    for item in items:
        if isinstance(item, Entry) and (item.label or not needs_label):
            entries.append(item)
        else:
            skipped.append(item if isinstance(item, Skipped) else Skipped(item.path, "no label"))
            logger.info("Skipped %s: %s", *skipped[-1])
    for note in notes:
        logger.info("%s", note)
    if not entries:
        raise ValueError(
            f"{path} has no recordings. judder reads {', '.join(sorted(SUFFIXES))}, "
            "in a directory per label or listed in a manifest.csv."
        )
    return Dataset(entries, skipped, notes)


def _list_directory(
    root: Path, options: dict[str, Any], label_level: int | None, unlabelled: bool
) -> tuple[list[Entry | Skipped], Sequence[str]]:
    """Return the files under `root`, labelled by their directories, and notes on the labels."""
    items = list(_walk_directory(root, options, set()))
    files = {index: item for index, item in enumerate(items) if isinstance(item, Entry)}
    if not files:
        return items, ()
    spellings: dict[str, str] = {}
    paths = []
    for entry in files.values():
        names = Path(entry.path).parent.relative_to(root).parts
        paths.append(tuple(_unify_case(normalize("NFC", n.strip()), spellings) for n in names))
    try:
        labels = directory_labels.find_labels(paths, label_level)
        notes = labels.describe_selection()
    except ValueError as error:
        if not (unlabelled and isinstance(error, directory_labels.AmbiguousLabelLevelError)):
            raise ValueError(f"{root} {error}") from None
        labels = directory_labels.DirectoryLabels(paths, [None] * len(paths))
        notes = (f"{root} {error}",)
    for file_index, (index, entry) in enumerate(files.items()):
        label, metadata = labels.get_label(file_index), labels.get_metadata(file_index)
        items[index] = replace(entry, label=label, metadata=metadata)
    return items, notes


def _unify_case(name: str, spellings: dict[str, str]) -> str:
    """Return the first spelling of `name` in any case: "Healthy" and "healthy" are one label."""
    return spellings.setdefault(name.casefold(), name)


def _walk_directory(
    directory: Path, options: dict[str, Any], ancestors: set[Path]
) -> Iterator[Entry | Skipped]:
    """Yield every file under `directory`. `ancestors` stops cycles of symbolic links."""
    ancestors = ancestors | {directory.resolve()}
    for path in sorted(directory.iterdir(), key=_make_natural_sort_key):
        if path.name.startswith((".", "~$", "__MACOSX", "@eaDir")):
            yield Skipped(str(path), "hidden")
        elif (is_directory := path.is_dir()) and path.resolve() in ancestors:
            yield Skipped(str(path), "a link to a parent directory")
        elif is_directory:
            yield from _walk_directory(path, options, ancestors)
        elif path.suffix.lower() not in SUFFIXES:
            yield Skipped(str(path), "not in a format that judder reads")
        elif _NOTES_STEM.fullmatch(path.stem) or _is_prose(path):
            yield Skipped(str(path), "notes")
        elif manifest.locate_manifest(path):
            yield Skipped(str(path), "a manifest; give its path to use it")
        else:
            yield Entry(str(path), options=options)


def _make_natural_sort_key(path: Path) -> list[str]:
    """Return a key that sorts run2 before run10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name), path.name]


def _is_prose(path: Path) -> bool:
    """Return whether `path` is a small .txt file of words, with few numeric rows."""
    if path.suffix.lower() != ".txt" or not path.is_file() or path.stat().st_size > 1 << 16:
        return False
    text = path.read_bytes().replace(b"\0", b"")
    rows = re.findall(rb"(?:^|[\r\n])[\s\"]*[-+.,]?\d[^\r\n]*", text)
    numeric = [row for row in rows if len(re.findall(rb"[a-df-z]{3,}", row, re.IGNORECASE)) < 2]
    return len(numeric) < _MIN_NUMERIC_ROWS and bool(re.search(rb"[^\s\d.,;eE+-]", text))


def _list_manifest(path: Path, options: dict[str, Any]) -> Iterator[Entry | Skipped]:
    """Yield an item for each row. Raise if one file and channel has two labels."""
    seen: dict[tuple[Path, Any], tuple[int, str | None]] = {}
    spellings: dict[str, str] = {}
    for line, row in manifest.read_manifest_rows(path):
        if "path" not in row:
            yield Skipped(f"{path}, line {line}", "no path")
            continue
        file, label = row.pop("path"), row.pop("label", None)
        label = label and _unify_case(label, spellings)
        row_options = {key: row.pop(key, value) for key, value in options.items()}
        signal_key = file.resolve(), str(row_options["channel"])
        first_line, first_label = seen.setdefault(signal_key, (line, label))
        if first_label != label:
            raise ValueError(
                f"{path} lists {file.name} as {first_label!r} at line {first_line} and as "
                f"{label!r} at line {line}. Remove one of them."
            )
        if first_line == line:
            yield Entry(str(file), label, row, row_options)
        else:
            yield Skipped(str(file), f"listed again at line {line}")
