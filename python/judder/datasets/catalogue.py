"""Selection, download and labelling of the files of a public data set."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypedDict

from judder import _progress
from judder._validation import check_argument_types
from judder.datasets.download import fetch_file
from judder.io import Dataset, Entry, Skipped
from judder.io.recording import as_list

Directory = str | os.PathLike[str] | None


class Options(TypedDict, total=False):
    """The keyword arguments of every data set loader.

    Attributes
    ----------
    labels : {"type", "size"}, default "type"
        Label by fault type, or by type and size.
    where : dict, optional
        Keep the recordings whose metadata has, for each key, this value or one of this list.
    mirror : str, optional
        A base URL to download from instead of the publisher's.
    """

    labels: str
    where: dict[str, Any]
    mirror: str


@dataclass(frozen=True)
class Catalogue:
    """The files of a public data set, and the URL that they are published under."""

    name: str
    url: str
    entries: Collection[Entry]  # paths as published, with "fault" and "size" in their metadata
    archive: str | None = None  # the name of an entry's download, formatted with its metadata

    @check_argument_types
    def load(
        self,
        folder: Directory,
        *,
        labels: str = "type",
        where: Mapping[str, Any] | None = None,
        mirror: str | None = None,
    ) -> Dataset:
        """Return the selected entries, found under `folder` or downloaded. See `Options`."""
        if labels not in ("type", "size"):
            raise ValueError(f"labels must be 'type' or 'size', got {labels!r}.")
        if folder is not None and not Path(folder).is_dir():
            raise ValueError(f"folder {folder} is not a directory. Pass one, or None to download.")
        selected = self._filter_entries(where or {})
        files = self._fetch_files(selected, mirror) if folder is None else _list_files(Path(folder))

        files_by_name = defaultdict(list)
        for file in files:
            files_by_name[_normalize_file_name(file.name)].append(file)
        # SEU's health_20_0.csv and Health_20_0.csv are different recordings.
        published_names = {Path(entry.path).name for entry in self.entries}
        entries, used_files = [], set()
        for entry in self.entries:
            name = Path(entry.path).name
            candidates = files_by_name[_normalize_file_name(name)]
            matches = [f for f in candidates if f.name == name or f.name not in published_names]
            used_files.update(matches[:1])
            if matches and id(entry) in selected:
                fault, size = entry.metadata["fault"], entry.metadata.get("size")
                label = f"{fault} {size}" if size and labels == "size" else fault
                entries.append(replace(entry, path=str(matches[0]), label=label))
        if not entries:
            raise ValueError(
                f"{folder or 'The download'} has none of the selected files of {self.name}, "
                f"such as {next(iter(selected.values())).path}."
            )
        reason = f"not among the usable files of {self.name}, or a second copy"
        return Dataset(entries, [Skipped(str(f), reason) for f in files if f not in used_files])

    def _filter_entries(self, where: Mapping[str, Any]) -> dict[int, Entry]:
        """Return the entries whose metadata matches `where`, by their `id`."""
        entries = list(self.entries)
        for key, value in where.items():
            values = as_list(value)
            available_values = [entry.metadata[key] for entry in entries if key in entry.metadata]
            if not (entries := [entry for entry in entries if entry.metadata.get(key) in values]):
                keys = [key for entry in self.entries for key in entry.metadata]
                raise ValueError(
                    f"{self.name} has no recording with {key} = {value!r}. "
                    f"Choose from {', '.join(map(repr, dict.fromkeys(available_values or keys)))}."
                )
        return {id(entry): entry for entry in entries}

    def _fetch_files(self, selected: dict[int, Entry], mirror: str | None) -> list[Path]:
        names = {(self.archive or e.path).format(**e.metadata) for e in selected.values()}
        files = []
        with _progress.start_task(f"Downloading {self.name}", len(names)) as advance:
            for name in sorted(names):
                url = f"{(mirror or self.url).rstrip('/')}/{name}"
                path = fetch_file(url, f"{self.name.lower()}/{name}", archive=bool(self.archive))
                files += _list_files(path) if self.archive else [path]
                advance(1)
        return files


def _list_files(directory: Path) -> list[Path]:
    walk = os.walk(directory, followlinks=True)
    return sorted(Path(parent, name) for parent, _, names in walk for name in names)


def _normalize_file_name(name: str) -> str:
    """Ignore case, spaces and leading zeros, in which copies differ (097.MAT)."""
    return name.lower().replace(" ", "").lstrip("0")
