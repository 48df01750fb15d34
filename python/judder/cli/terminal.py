"""Terminal output. Control characters are escaped, and no markup is interpreted."""

import json
import sys
from collections.abc import Collection, Iterable, Sequence


def print_line(text: str = "") -> None:
    """Print `text` to stdout."""
    print(_escape_text(text))


def print_notes(lines: Sequence[str]) -> None:
    """Print a blank line and `lines`, or nothing if there are none."""
    if lines:
        print_line()
    for line in lines:
        print_line(line)


def print_skipped(skipped: Iterable[tuple[str, str]]) -> None:
    """Print each (path, reason) pair to stderr."""
    for path, reason in skipped:
        print_error(f"skipped {path}: {reason}")


def print_dataset_notes(notes: Iterable[str], *, json: bool) -> None:
    """Print `notes`; with `json` to stderr, so that stdout is valid JSON Lines."""
    print_note = print_error if json else print_line
    for note in notes:
        print_note(note)


def print_error(text: str) -> None:
    """Print `text` to stderr, after the program name."""
    print(f"judder: {_escape_text(text)}", file=sys.stderr)


def print_json(value: object) -> None:
    """Print `value` as one line of JSON, and flush."""
    print(json.dumps(value), flush=True)


def print_table(
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    right_aligned: Collection[str] = (),
    colors: Sequence[str | None] | None = None,
) -> None:
    """Print aligned columns, never truncated or wrapped. `colors` has an entry for each row."""
    import typer
    from rich.cells import cell_len

    lines = [[_escape_text("" if c is None else c) for c in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for index, line in enumerate(lines):
        cells = []
        for name, cell, width in zip(header, line, widths, strict=True):
            padding = " " * (width - cell_len(cell))
            cells.append(padding + cell if name in right_aligned else cell + padding)
        color = colors[index - 1] if colors and index else None
        typer.secho("  ".join(cells).rstrip(), bold=index == 0, fg=color)


def _escape_text(value: object) -> str:
    """Call `escape_unprintable`, imported late so that --help does not import NumPy."""
    from judder.report.page import escape_unprintable

    return escape_unprintable(value)
