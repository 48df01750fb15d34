"""Parquet tables, with one sample per row."""

from judder._extras import import_optional
from judder.io.columns import check_not_interleaved, interpret_columns
from judder.io.contents import Contents, Signal
from judder.io.limits import check_channel_count, check_unpacked_size
from judder.io.reader import Source


def read(source: Source) -> Contents:
    """Return the numeric and timestamp columns of a Parquet table."""
    parquet = import_optional("pyarrow.parquet", extra="formats", purpose="Reading Parquet")
    file = parquet.ParquetFile(source.file)
    check_channel_count(file.metadata.num_columns)
    check_unpacked_size(8 * file.metadata.num_rows * file.metadata.num_columns)
    table, columns = file.read(use_threads=False), []
    for name, column in zip(file.schema_arrow.names, table.columns, strict=True):
        if (values := column.to_numpy()).dtype.kind in "fiuMm":
            name = "" if name.startswith("__index_level_") else name
            columns.append(Signal(name, values, locate_sample=lambda row: f"row {row + 1}"))
        else:
            check_not_interleaved(list(map(str, values[:64])))
    return interpret_columns(columns)
