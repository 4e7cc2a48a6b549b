"""The common representation of every file format: a header, and chunks of rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import IO

import pyarrow as pa

# Each chunk has a fixed cost, and the smaller it is, the better it fits the processor's cache.
CHUNK_ROWS, CHUNK_BYTES = 1 << 17, 32 << 20
PREFIX_ROWS = 200  # tables that share this many first rows are duplicates
SUPPORTED_FORMATS = "CSV or other delimited text, xlsx, Parquet, JSON, JSON Lines, Stata or SAS"


@dataclass(frozen=True, kw_only=True)
class Chunk:
    rows: pa.Table  # the requested columns, in the requested order
    malformed_count: int = 0  # rows skipped because their field count differs from the header's
    first_malformed_row: str = ""


Opener = Callable[[], AbstractContextManager[IO[bytes]]]
ChunkReader = Callable[[Sequence[int]], Iterator[Chunk]]  # takes column indices
# Also takes integer ranges by column index. A text column may then be returned dictionary-encoded, or as
# integers if all its values are in its range.
TypedChunkReader = Callable[[Sequence[int], Mapping[int, range]], Iterator[Chunk]]


@dataclass(frozen=True, kw_only=True)
class Table:
    """One table of an input: a file, a member of an archive, a sheet or a DataFrame."""

    name: str
    header: list[str]
    read_chunks: ChunkReader
    layout: str = "named columns"
    decimal_comma: bool = False
    year: int | None = None  # from the layout, for rows that have no year column
    vintage: int | None = None
    declared_rows: int | None = None
    prefix_digest: str | None = None  # of the first data rows, so independent of compression and title rows
    read_typed_chunks: TypedChunkReader | None = None
    # For each column of --derive, the headers that it is computed from, directly or not.
    lineage: Mapping[str, Sequence[str]] = field(default_factory=dict)


def coalesce_chunks(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Concatenate consecutive `chunks` of the same schema until they reach CHUNK_ROWS or CHUNK_BYTES."""
    pending: list[Chunk] = []
    row_count = byte_count = 0
    for chunk in chunks:
        if pending and (
            row_count >= CHUNK_ROWS
            or byte_count >= CHUNK_BYTES
            or chunk.rows.schema != pending[0].rows.schema
        ):
            yield _concatenate_chunks(pending)
            pending, row_count, byte_count = [], 0, 0
        pending.append(chunk)
        row_count, byte_count = (
            row_count + len(chunk.rows) + chunk.malformed_count,
            byte_count + chunk.rows.get_total_buffer_size(),
        )
    if pending:
        yield _concatenate_chunks(pending)


def _concatenate_chunks(chunks: Sequence[Chunk]) -> Chunk:
    return Chunk(
        rows=pa.concat_tables(chunk.rows for chunk in chunks),
        malformed_count=sum(chunk.malformed_count for chunk in chunks),
        first_malformed_row=next(filter(None, (chunk.first_malformed_row for chunk in chunks)), ""),
    )
