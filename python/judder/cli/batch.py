"""Processing of many input files, where a failed file is reported and the others continue."""

from collections.abc import Callable, Iterable
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import Any

import typer

from judder._outcomes import Failure, call_or_fail
from judder.cli import terminal
from judder.io import Dataset, Entry, read_dataset


class Batch:
    """The results and failures of a command, in input order.

    With `json`, each is printed as `to_json(result)` when it is added. `options` are passed
    to `read_dataset`.
    """

    def __init__(
        self, *, json: bool, to_json: Callable[[Any], Any] = methodcaller("to_dict"), **options: Any
    ) -> None:
        self.json, self.to_json, self.read_options = json, to_json, options
        self.results: list[Any] = []

    def open_dataset(self, path: Path) -> Dataset:
        """List a recording, directory or manifest. On a `Failure`, add it and list nothing."""
        dataset = call_or_fail(partial(read_dataset, **self.read_options, unlabelled=True), path)
        if isinstance(dataset, Failure):
            self.add_result(dataset)
            return Dataset([])
        return dataset

    def list_entries(self, paths: Iterable[Path]) -> list[Entry]:
        """Return the entries of all `paths`, and print the files that were skipped."""
        entries: list[Entry] = []
        for dataset in map(self.open_dataset, paths):
            entries += dataset.entries
            terminal.print_skipped(dataset.skipped)
        return entries

    def add_result(self, result: Any) -> None:
        """Store a result or a `Failure`. Errors and JSON lines are printed immediately."""
        self.results.append(result)
        if isinstance(result, Failure):
            terminal.print_error(result.error)
        if self.json:
            terminal.print_json(self.to_json(result))

    @property
    def successes(self) -> list[Any]:
        """The results that are not failures."""
        return [result for result in self.results if not isinstance(result, Failure)]

    def exit_command(self) -> None:
        """Exit with status 1 if any file failed, and otherwise with 0."""
        raise typer.Exit(int(len(self.successes) < len(self.results)))
