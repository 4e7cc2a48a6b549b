"""Tables with typed columns: Parquet files and DataFrames."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from proxygap.tasks.common import limits
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.formats.table import CHUNK_ROWS, Chunk, Opener, Table

if TYPE_CHECKING:
    import pandas as pd

BATCH_ROWS = 2 * CHUNK_ROWS


@contextmanager
def _open_parquet(
    name: str, opener: Opener, dictionary_columns: Sequence[str] = ()
) -> Iterator[pq.ParquetFile]:
    with opener() as stream:
        try:
            yield pq.ParquetFile(stream, read_dictionary=dictionary_columns, pre_buffer=False)
        except MemoryError:  # Arrow's is an ArrowException too, but the file is not at fault
            raise
        except (pa.ArrowException, OSError):
            raise InputError(f"{name} is a damaged or cut-off Parquet file. Copy it again.") from None


def read_parquet_table(name: str, opener: Opener) -> Table:
    """Read a Parquet file's schema. Its rows are read when chunks are requested."""
    with _open_parquet(name, opener) as file:
        header, metadata = file.schema_arrow.names, file.metadata

    def read_batches(
        names: Sequence[str], dictionary_columns: Sequence[str], *, use_threads: bool = True
    ) -> Iterator[Chunk]:
        with _open_parquet(name, opener, dictionary_columns) as file:
            for batch in file.iter_batches(BATCH_ROWS, columns=names, use_threads=use_threads):
                limits.validate_repeated_text_size(name, sum(map(_compute_decoded_bytes, batch.columns)))
                yield Chunk(
                    rows=pa.table(list(map(_normalize_time_zone, batch.columns)), names=batch.schema.names)
                )

    def read_chunks(column_indices: Sequence[int], *, keep_dictionaries: bool = False) -> Iterator[Chunk]:
        names = [header[index] for index in column_indices]
        text_metadata = _get_text_column_metadata(metadata, names)
        limits.validate_repeated_text_size(
            name,
            sum(
                _estimate_batch_bytes(column_chunks, metadata.num_rows)
                for column_chunks in text_metadata.values()
            ),
        )
        repetitive_columns = [
            column
            for column, column_chunks in text_metadata.items()
            if _is_repetitive(column_chunks, metadata.num_rows)
        ]
        if keep_dictionaries:  # the caller already uses every core, and more threads need more memory
            yield from read_batches(names, repetitive_columns, use_threads=False)
        else:  # validate the decoded size first, since decoding could exhaust the memory
            deque(read_batches(repetitive_columns, repetitive_columns), maxlen=0)
            yield from read_batches(names, ())

    return Table(
        name=name,
        header=header,
        read_chunks=read_chunks,
        read_typed_chunks=lambda column_indices, _: read_chunks(column_indices, keep_dictionaries=True),
    )


def _normalize_time_zone(column: pa.Array) -> pa.Array:
    """Label timestamps as UTC, in which Parquet stores them, if their zone is unknown ("Central Standard Time")."""
    if pa.types.is_timestamp(column.type):
        try:
            pc.hour(pa.array([0], column.type))
        except pa.ArrowInvalid:
            return column.view(pa.timestamp(column.type.unit, "UTC"))
    return column


def _get_text_column_metadata(
    metadata: pq.FileMetaData, names: Sequence[str]
) -> dict[str, list[pq.ColumnChunkMetaData]]:
    """Return the metadata of each text column in `names`, one entry per row group."""
    row_groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    return {
        column.path: [group.column(index) for group in row_groups]
        for index, column in enumerate(metadata.schema)
        if column.path in names and column.physical_type == "BYTE_ARRAY"
    }


def _sum_column_bytes(column_chunks: Sequence[pq.ColumnChunkMetaData]) -> tuple[int, int]:
    """Return the uncompressed and the compressed size."""
    return sum(column_chunk.total_uncompressed_size for column_chunk in column_chunks), sum(
        column_chunk.total_compressed_size for column_chunk in column_chunks
    )


def _estimate_batch_bytes(column_chunks: Sequence[pq.ColumnChunkMetaData], row_count: int) -> int:
    """Return a batch's uncompressed size if the compression ratio exceeds the limit, and otherwise 0."""
    uncompressed_bytes, compressed_bytes = _sum_column_bytes(column_chunks)
    return (
        uncompressed_bytes * BATCH_ROWS // max(row_count, BATCH_ROWS)
        if uncompressed_bytes > limits.MAX_COMPRESSION_RATIO * compressed_bytes
        else 0
    )


def _is_repetitive(column_chunks: Sequence[pq.ColumnChunkMetaData], row_count: int) -> bool:
    """Return whether the column is so small per row that it must have few unique values."""
    if any("DELTA" in encoding for column_chunk in column_chunks for encoding in column_chunk.encodings):
        return False  # Arrow cannot read those as dictionaries
    uncompressed_bytes, compressed_bytes = _sum_column_bytes(column_chunks)
    page_offsets = [
        (column_chunk.dictionary_page_offset, column_chunk.data_page_offset) for column_chunk in column_chunks
    ]
    dictionary_bytes = sum(data - dictionary for dictionary, data in page_offsets if dictionary)
    return uncompressed_bytes < 3 * row_count or compressed_bytes - dictionary_bytes < row_count / 10


def _compute_decoded_bytes(column: pa.Array) -> int:
    """Return the decoded size of a dictionary column that has a value over LONG_TEXT_BYTES, and otherwise 0."""
    if not pa.types.is_dictionary(column.type):
        return 0
    sizes = pc.binary_length(column.dictionary)
    is_long = (pc.max(sizes).as_py() or 0) > limits.MIN_LONG_TEXT_BYTES
    return pc.sum(sizes.take(column.indices), min_count=0).as_py() if is_long else 0


def read_dataframe_table(frame: "pd.DataFrame") -> Table:
    """Wrap `frame` as a table, whose columns are converted to Arrow when chunks are requested."""

    def read_chunks(column_indices: Sequence[int]) -> Iterator[Chunk]:
        for start in range(0, len(frame), CHUNK_ROWS):
            arrays = [
                convert_series(frame.iloc[start : start + CHUNK_ROWS, index]) for index in column_indices
            ]
            yield Chunk(rows=pa.table(arrays, names=[str(index) for index in column_indices]))

    return Table(
        name="the DataFrame", header=[str(label) for label in frame.columns], read_chunks=read_chunks
    )


def convert_series(column: "pd.Series") -> pa.Array:
    """Convert `column` to Arrow, or raise InputError if it holds neither numbers nor UTF-8 text."""
    # A column of Python objects may mix numbers and text, which Arrow refuses, as it does a sparse one.
    needs_text_cast = (column.dtype.kind == "O" and column.dtype.name != "str") or hasattr(column, "sparse")
    try:
        return pa.array(column.astype("str") if needs_text_cast else column)
    except (UnicodeError, pa.ArrowNotImplementedError):
        raise InputError(
            f"The DataFrame's column {column.name!r} holds neither plain numbers nor UTF-8 text. Convert it, "
            "or read its file with an encoding, as in pandas.read_sas(path, encoding='latin-1')."
        ) from None
