"""Columns that `applications` keeps for a row-level output: each row's number, its id, and other text."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.column_spec import ID_TEXT_COLUMN, ROW_NUMBER_COLUMN
from proxygap.tasks.formats import parsing
from proxygap.tasks.formats.table import Chunk, Table
from proxygap.tasks.ingestion.column_mapping import ColumnMapping
from proxygap.tasks.ingestion.duplicates import APPLICATION_ID

ROW_NUMBER_HEADER = "(input row number)"

# Returns, by name in `applications`, the header index of each column of one table to keep as text.
TextColumnSelector = Callable[[ColumnMapping], Mapping[str, int]]


def add_row_numbers(table: Table, declared_headers: Mapping[str, str]) -> Table:
    """`table` with a last column that numbers its data rows from 1, before any filter."""
    number_index = len(table.header)
    has_ids = ColumnMapping(table, declared_headers).is_unambiguous(APPLICATION_ID)

    def read_chunks(
        indices: Sequence[int], integer_ranges: Mapping[int, range] | None = None
    ) -> Iterator[Chunk]:
        stored_indices = [index for index in indices if index != number_index]
        if table.read_typed_chunks and integer_ranges is not None:
            chunks = table.read_typed_chunks(stored_indices, integer_ranges)
        else:
            chunks = table.read_chunks(stored_indices)
        first_number = 1
        for chunk in chunks:
            if chunk.malformed_count and not has_ids:
                raise InputError(
                    f"{table.name} has rows with more or fewer fields than its header, so row numbers cannot "
                    "identify its applications. Correct them, or name an id with --column application_id=HEADER."
                )
            arrays = dict(zip(stored_indices, chunk.rows.columns, strict=True))
            arrays[number_index] = pa.array(np.arange(first_number, first_number + len(chunk.rows)))
            first_number += len(chunk.rows)
            yield replace(chunk, rows=pa.table({str(index): arrays[index] for index in indices}))

    header = [*table.header, ROW_NUMBER_HEADER]
    return replace(table, header=header, read_chunks=read_chunks, read_typed_chunks=read_chunks)


def get_retained_indices(columns: ColumnMapping, select_text_columns: TextColumnSelector) -> dict[str, int]:
    """The header index of each retained column of a table from `add_row_numbers`."""
    indices = {ROW_NUMBER_COLUMN: columns.get_column_index(ROW_NUMBER_HEADER, "--column")}
    if columns.is_unambiguous(APPLICATION_ID):
        indices[ID_TEXT_COLUMN] = columns.get_role_index(APPLICATION_ID)
    return indices | dict(select_text_columns(columns))


def parse_retained_column(name: str, column: pa.Array) -> pa.Array:
    """The row numbers as integers, or any other column as trimmed text with "" for null."""
    if name == ROW_NUMBER_COLUMN:
        return column.cast(pa.int64())
    text, value_indices = parsing.factorize_column(column)
    return text.take(value_indices)
