"""Append computed columns to the rows of the input tables."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from proxygap.tasks.common.errors import InputError
from proxygap.tasks.formats.table import Table


def append_columns(tables: Sequence[Table], batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Read every column of `tables`, and yield each chunk with the corresponding rows of `batches` appended.

    `batches` has one row per row of `tables`, in the same order. Its columns replace those of the same name.
    """
    if any(table.header != tables[0].header for table in tables):
        raise InputError("The files in the archive have different columns. Unzip it and score each.")
    buffered = pa.Table.from_batches([next(batches)])
    for table in tables:
        kept_indices = [index for index, name in enumerate(table.header) if name not in buffered.column_names]
        names = _make_names_unique([table.header[index] for index in kept_indices]) + buffered.column_names
        for chunk in table.read_chunks(kept_indices):
            row_count = len(chunk.rows)
            while len(buffered) < row_count:
                buffered = pa.concat_tables([buffered, pa.Table.from_batches([next(batches)])])
            yield pa.table(chunk.rows.columns + buffered.slice(0, row_count).columns, names=names)
            buffered = buffered.slice(row_count)


def _make_names_unique(header: Sequence[str]) -> list[str]:
    """Suffix each blank or repeated name with its one-based column number."""
    return [
        name if name and name not in header[:index] else f"{name or 'column'}_{index + 1}"
        for index, name in enumerate(header)
    ]
