"""XLSX workbooks. Each sheet is read as the text that it would be saved as."""

import csv
from collections.abc import Iterator
from contextlib import closing
from io import StringIO
from typing import IO
from zipfile import ZipFile

from judder._extras import import_optional
from judder.io.contents import Contents
from judder.io.formats import text
from judder.io.formats.layout import NoTableError
from judder.io.limits import MAX_CHANNELS, ReadError, check_unpacked_size
from judder.io.reader import Source
from judder.io.variables import MIN_SIGNAL_LENGTH


def read(source: Source) -> Contents:
    """Return the tables of the visible sheets, preferring those that hold a signal."""
    tables = {}
    for title, sheet in iterate_sheets(source.file):
        try:
            tables[title] = text.parse_table(sheet, source.decimal)
        except NoTableError:
            continue
        except ReadError as error:
            raise ReadError(f"(sheet {title}) {error}") from None
    signal_tables = {
        title: contents
        for title, contents in tables.items()
        if any(len(signal.values) >= MIN_SIGNAL_LENGTH for signal in contents.signals)
    }
    return Contents.merge_parts(signal_tables or tables)


def iterate_sheets(file: IO[bytes]) -> Iterator[tuple[str, IO[str]]]:
    """Yield the title of each visible sheet, and its cells as tab-separated text."""
    openpyxl = import_optional("openpyxl", extra="formats", purpose="Reading XLSX")
    check_unpacked_size(sum(member.file_size for member in ZipFile(file).infolist()))
    with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as workbook:
        for sheet in (sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"):
            sheet.reset_dimensions()  # some writers declare a wrong extent
            rows = [
                ["" if cell is None else " ".join(str(cell).split()) for cell in row]
                for row in sheet.iter_rows(values_only=True)
            ]
            # A trailing tab keeps a single cell from being split at another delimiter.
            width = min(max(map(len, rows), default=0), 4 * MAX_CHANNELS) + 1
            lines = StringIO()
            writer = csv.writer(lines, delimiter="\t", lineterminator="\n")
            writer.writerows(row + [""] * (width - len(row)) if any(row) else [] for row in rows)
            lines.seek(0)
            yield sheet.title, lines
