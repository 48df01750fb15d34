"""Manifests: tables with a row for each recording."""

import csv
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unicodedata import normalize

from judder.io.formats.dialect import DELIMITERS, detect_delimiter
from judder.io.limits import ReadError
from judder.io.reader import prefix_errors, wrap_parse_errors
from judder.io.recording import split_words

_SNIFF_LINES = 20
_HEADER = re.compile(rf'(?:^|[{DELIMITERS}])[ "]*path[ "]*(?:$|[{DELIMITERS}])', re.IGNORECASE)
# A file list with another name for `path` is rejected as a manifest, not read as a recording.
_HEADER_LIKE = re.compile(_HEADER.pattern.replace("path", "(path|file[ _]?(name|path)?)"), re.I)
_FILE_NAME = re.compile(rf"[^{DELIMITERS}]*\.[a-zA-Z]{{2}}")
_BLANKS = "", "-", "na", "n/a", "#n/a", "nan"  # a label may be "NA"
_SYNONYMS = {"sampling_rate": "sample_rate", "samplerate": "sample_rate", "channels": "channel"}


def locate_manifest(path: Path) -> Path | None:
    """Return `path` if it is a manifest, the manifest in it if it is a directory, or None."""
    if path.is_dir():
        names = ("manifest.csv", "manifest.tsv", "manifest.xlsx")
        return min((file for file in path.iterdir() if file.name.lower() in names), default=None)
    if path.stem.lower() == "manifest":
        return path
    if path.suffix.lower() not in (".csv", ".tsv", ".txt", ".xlsx") or not path.is_file():
        return None
    if path.suffix.lower() == ".xlsx":
        return path if _is_manifest_workbook(path) else None
    with path.open("rb") as file:  # "path" is ASCII, so UTF-16 only needs its zeros removed
        head = file.read(4096).replace(b"\0", b"").decode("ascii", "ignore").splitlines()
    if (header := _find_header(head, _HEADER_LIKE)) is None:
        return None
    # A logger may note its own path above its numbers, or in each row. A manifest names others.
    data_lines = [line for line in head[header + 1 :] if line.strip(",; ")]
    files = [match[0] for line in data_lines if (match := _FILE_NAME.search(line))]
    is_varied = len(set(files)) > 1 or len(files) <= 16
    return path if is_varied and len(files) >= len(data_lines) / 2 else None


def read_manifest_rows(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each row's line number, and its parsed nonblank cells by column name."""
    with prefix_errors(path):
        lines = _read_lines(path)
        if (start := _find_header(lines)) is None:
            raise ReadError("has no column named path. Give it one, with each recording's file.")
        counts = Counter(lines[start])  # the most frequent wins; at a tie "," and then ";"
        delimiter = detect_delimiter(lines[start], lambda d: (counts[d or ""], d == ",", d == ";"))
        delimiter = delimiter or ","  # a single column
        table = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
        try:
            keys = [_normalize_column_name(title) for title in next(table)]
            if duplicates := [key for key in keys if key and keys.count(key) > 1]:
                raise ReadError(f"has two columns named {duplicates[0]}. Remove one.")
            for cells in table:
                line, cells = start + table.line_num, [cell.rstrip("\0").strip() for cell in cells]
                if any(re.search(rf"\n.*\.[a-zA-Z]{{3}}.*[{delimiter}]", c) for c in cells):
                    raise ReadError(f"has a quote that is left open, at or above line {line}.")
                if any(cells[len(keys) :]):
                    raise ReadError(
                        f"has more cells than columns at line {line}. "
                        f"Put quotes around a cell that holds {delimiter!r}."
                    )
                row = {}
                for key, cell in zip(keys, cells, strict=False):
                    if key and cell.lower() not in (("", "-") if key == "label" else _BLANKS):
                        row[key] = _parse_cell(key, cell, path, line)
                if row:
                    yield line, row
        except csv.Error as error:
            raise ReadError(f"cannot be read at line {start + table.line_num}: {error}.") from None


def _is_manifest_workbook(workbook: Path) -> bool:
    """Return whether the strings include "path" and several file names, without loading sheets."""
    from zipfile import BadZipFile, ZipFile

    try:
        with ZipFile(workbook) as members:
            parts = filter(re.compile(r"xl/(sharedS|worksheets/sheet)").match, members.namelist())
            texts = b"".join(members.open(part).read(1 << 14) for part in parts).lower()
    except (BadZipFile, zlib.error):
        return False
    return bool(re.search(rb"> *path *<", texts) and re.findall(rb"\.[a-z]{3,7} *<", texts)[1:])


def _read_lines(path: Path) -> list[str]:
    from judder.io.formats import excel, text

    with path.open("rb") as file:
        if path.suffix.lower() != ".xlsx":
            with text.decode_file(file, -1) as decoded:
                return decoded.read().lstrip("\ufeff").splitlines(keepends=True)
        with wrap_parse_errors("XLSX"):
            sheets = [sheet.readlines() for _, sheet in excel.iterate_sheets(file)]
    return next((lines for lines in sheets if _find_header(lines) is not None), [])


def _find_header(lines: list[str], pattern: re.Pattern[str] = _HEADER) -> int | None:
    return next((i for i, line in enumerate(lines[:_SNIFF_LINES]) if pattern.search(line)), None)


def _normalize_column_name(title: str) -> str:
    """Map any spelling of a known column ("Sample Rate (Hz)") to its key; lowercase the rest."""
    key = "_".join(split_words(title)).removesuffix("_hz")
    key = _SYNONYMS.get(key, key)
    return key if key in ("sample_rate", "channel", "bearing_id") else title.strip().lower()


def _parse_cell(key: str, cell: str, manifest: Path, line: int) -> Any:
    """Convert `cell` to the type of the column `key`. `line` is for the error message."""
    if key == "path":
        return manifest.parent / cell.replace("\\", "/")
    if key in ("channel", "bearing") and re.fullmatch(r"\d+\.0", cell):
        return cell[:-2]  # pandas writes integers as floats in a column with blanks
    if key in ("label", "channel", "unit", "decimal", "bearing", "bearing_id"):
        return normalize("NFC", " ".join(cell.split()))
    if key in ("sample_rate", "rpm"):
        return _parse_rate_or_rpm(key, cell, line)
    if re.fullmatch(r"-?\d+(\.\d+|,(?!\d{3}$)\d+)|-?0,\d+", cell):
        return float(cell.replace(",", "."))
    return int(cell) if re.fullmatch(r"-?(0|[1-9]\d{0,17})", cell) else cell


def _parse_rate_or_rpm(key: str, cell: str, line: int) -> float | str:
    """Parse a number with an optional unit. "unknown", "25600!" and "900:1800" stay text."""
    text = "".join(normalize("NFKC", cell).lower().split())
    if re.fullmatch(r"unknown|[\d.]+!" if key == "sample_rate" else r"[\d.]+:[\d.]+", text):
        return text
    text = re.sub(r"^(\d+)([.,'])(\d{3})(?=(?!\2)[.,]\d)", r"\1\3", text)  # 1,772.5
    suffix = "hz" if key == "sample_rate" else "rpm"
    match = re.fullmatch(rf"(\d+(?:[.,]\d+)?(?:e\+?\d+)?)(k?)({suffix})?", text)
    value = float(match[1].replace(",", ".")) if match else 0.0
    # "12,000" groups thousands, since nothing is sampled at 12 Hz; "500,000" may not.
    grouped = match and not match[2] and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", match[1])
    if not match or (grouped and value >= (70 if key == "sample_rate" else 10)):
        raise ReadError(
            f"has the {key} {cell!r} at line {line}, which is not clearly a number. "
            "Write it plainly, e.g. 12000."
        )
    return round(value * 1e3, 6) if grouped or match[2] else value
