"""The demo's output directory. Checksums distinguish the demo's own files from a user's."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from judder.io.output_files import FileKind, OutputFileError, check_replaceable, replace_file

_NOTICE = b"Every recording here was simulated by `judder demo`, which may overwrite it.\n"
_CHECKSUM_LIST = re.compile(re.escape(_NOTICE) + rb"(?:[0-9a-f]{64}  [\w./-]+\n)*")
_CHECKSUM_FILE = FileKind(
    "the list of files that `judder demo` wrote",
    lambda path: bool(_CHECKSUM_LIST.fullmatch(path.read_bytes())),
)


class DemoDirectory:
    """A directory in which only files listed in SIMULATED.txt, by current SHA-256, are replaced."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._checksum_path = root / "SIMULATED.txt"
        check_replaceable(self._checksum_path, _CHECKSUM_FILE)
        self._has_run = self._checksum_path.is_file()
        lines = self._checksum_path.read_bytes().splitlines(keepends=True) if self._has_run else []
        self._checksums = set(lines[1:])
        self._kind = FileKind("an unmodified file of `judder demo`", self._is_listed)

    def write_files(self, contents: Mapping[Path, bytes], *later_paths: Path) -> None:
        """Write `contents`, or nothing if any of them or of `later_paths` is not replaceable."""
        # Listing them before they are written lets the next demo recover from an interruption.
        self._checksums |= {self._format_checksum(*item) for item in contents.items()}
        for path in *contents, *later_paths:
            check_replaceable(path, self._kind)
        added = (path.relative_to(self.root).parts for path in contents if not path.exists())
        for name in sorted({parts[0] for parts in added if parts[1:]}):
            self._check_no_user_files(self.root / name)
        self.root.mkdir(parents=True, exist_ok=True)
        checksum_list = _NOTICE + b"".join(sorted(self._checksums))
        replace_file(self._checksum_path, checksum_list, _CHECKSUM_FILE)
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(path, content, self._kind)

    def _check_no_user_files(self, directory: Path) -> None:
        """Raise if `directory` holds a user's files, which must not mix with simulated ones."""
        files = (path for path in directory.rglob("[!.]*") if path.is_file())
        if directory.exists() and not (self._has_run and all(map(self._is_listed, files))):
            raise OutputFileError(
                f"{directory} has files that the demo would overwrite or mix with simulated ones. "
                "Pass another directory to judder demo."
            )

    def _is_listed(self, path: Path) -> bool:
        return (
            path.is_relative_to(self.root)
            and self._format_checksum(path, path.read_bytes()) in self._checksums
        )

    def _format_checksum(self, path: Path, content: bytes) -> bytes:
        """Return a line as `sha256sum` prints it."""
        name = path.relative_to(self.root).as_posix()
        return f"{hashlib.sha256(content).hexdigest()}  {name}\n".encode(errors="replace")
