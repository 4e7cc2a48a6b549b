"""The applications of a file review, in chunks and in input order, each with its group."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain, starmap
from typing import TypeVar

import numpy as np
import pyarrow as pa

from proxygap.tasks.common.arrays import Flags, Integers
from proxygap.tasks.common.database import Database
from proxygap.tasks.domain.applications import ScoredApplications
from proxygap.tasks.domain.column_spec import ROW_NUMBER_COLUMN
from proxygap.tasks.domain.groups import UNREPORTED
from proxygap.tasks.domain.proxy_method import ProxyMethod
from proxygap.tasks.domain.roles import PROBABILITY_COLUMN_BY_GROUP
from proxygap.tasks.domain.source_profile import SEGMENT_SEPARATOR, SourceProfile
from proxygap.tasks.domain.statuses import APPROVED, ApplicationStatus
from proxygap.tasks.domain.tokens import normalize_token
from proxygap.tasks.outcomes.external_sort import Columns, concatenate_rows, sort_rows
from proxygap.tasks.stats.chunks import Chunks

Chunk = TypeVar("Chunk")

CHUNK_ROWS = 1 << 19  # each chunk is searched for every target, so smaller ones take longer
STREAM_ROWS = 1 << 17
KEY_COLUMNS = ("source", ROW_NUMBER_COLUMN)


@dataclass(frozen=True, kw_only=True)
class ReviewChunk:
    """Arrays have shape (rows,)."""

    keys: Columns  # KEY_COLUMNS
    first_row: int  # the number of applications in the earlier chunks
    status: Integers
    group: Integers  # the reported group, else the proxy's, else UNREPORTED
    columns: Columns  # by `ColumnSpec.column`
    match_code: Integers  # equal for rows whose match columns are equal, ignoring case and leading zeros

    @property
    def is_approved(self) -> Flags:
        return np.isin(self.status, APPROVED)

    @property
    def is_denied(self) -> Flags:
        return self.status == ApplicationStatus.denied

    def take_columns(self, indices: Integers) -> Columns:
        """`columns`, `match_code` and `row`, the index among all applications, at `indices` of this chunk."""
        columns = {name: values[indices] for name, values in self.columns.items()}
        return columns | {"match_code": self.match_code[indices], "row": self.first_row + indices}


@dataclass(frozen=True, kw_only=True)
class ReviewApplications:
    chunks: Chunks[ReviewChunk]
    database: Database
    sources: Sequence[SourceProfile]
    category_labels: Mapping[float, str]
    value_columns: Sequence[str]  # the keys of `ReviewChunk.columns`
    probability_columns: Sequence[str]  # empty without a proxy
    match_labels: Sequence[Sequence[str]]  # by value of the column `segment`, a label for each match column

    def take_rows(self, rows: Integers) -> pa.Table:
        """The applications at `rows`, in that order, in the columns of select_review_details.sql."""

        def list_entries(chunk: ReviewChunk) -> pa.Table:
            indices = rows - chunk.first_row
            entries = np.flatnonzero((indices >= 0) & (indices < len(chunk.status)))
            columns = chunk.keys | {"applicant_group": chunk.group}
            return pa.table(
                {name: columns[name][indices[entries]] for name in columns} | {"entry_index": entries}
            )

        return self.database.run_query(
            "analyses/select_review_details",
            selected_rows=pa.concat_tables(self.chunks.apply(list_entries)),
            output_columns=[*self.value_columns, *self.probability_columns],
        )


def read_review_applications(
    scored: ScoredApplications, groups: Sequence[str], cutoff: float
) -> ReviewApplications:
    """Read `scored`. A row with no reported group is assigned to one whose probability is at least `cutoff`."""
    applications, sources = scored.applications, scored.applications.sources
    probability_columns = [PROBABILITY_COLUMN_BY_GROUP[group] for group in groups]
    if scored.proxy is ProxyMethod.none:
        probability_columns = []
    value_columns = [spec.column for spec in applications.column_specs]
    stream = applications.database.stream_query(
        "analyses/select_review_rows",
        STREAM_ROWS,
        output_columns=[*value_columns, *probability_columns],
        purchased=int(ApplicationStatus.purchased),
    )
    labels = [label.split(SEGMENT_SEPARATOR) for source in sources for label in source.segment_labels]
    codes: dict[tuple[str, ...], int] = {}
    match_codes = np.array([codes.setdefault(tuple(map(normalize_token, key)), len(codes)) for key in labels])

    def convert_batch(table: pa.RecordBatch | pa.Table) -> Columns:
        rows = {name: table[name].to_numpy(zero_copy_only=False) for name in table.column_names}
        group = rows.pop("reported").copy()
        for index, name in enumerate(probability_columns):
            probabilities = rows.pop(name)
            group[(group == UNREPORTED) & (probabilities >= cutoff)] = index
        match_code = match_codes[rows.pop("segment")] if "segment" in rows else np.zeros(len(group), int)
        return rows | {"group": group, "match_code": match_code.astype(np.int32)}

    def read_parts() -> Iterator[Columns]:
        yield from map(convert_batch, stream)
        applications.database.spill_tables()  # so that the merge and the search can reuse the memory
        pa.default_memory_pool().release_unused()

    def build_chunk(chunk_index: int, rows: Columns) -> ReviewChunk:
        return ReviewChunk(
            keys={name: rows[name] for name in KEY_COLUMNS},
            first_row=chunk_index * CHUNK_ROWS,
            status=rows["status"],
            group=rows["group"],
            columns={name: rows[name] for name in value_columns},
            match_code=rows["match_code"],
        )

    parts = chain([convert_batch(stream.schema.empty_table())], sort_rows(read_parts(), KEY_COLUMNS))
    return ReviewApplications(
        chunks=Chunks.from_iterable(starmap(build_chunk, enumerate(_split_into_chunks(parts)))),
        database=applications.database,
        sources=sources,
        category_labels={
            code: label for source in reversed(sources) for code, label in source.category_labels.items()
        },
        value_columns=value_columns,
        probability_columns=probability_columns,
        match_labels=labels,
    )


def _split_into_chunks(parts: Iterable[Columns]) -> Iterator[Columns]:
    """CHUNK_ROWS rows at a time and then the remainder, whatever the sizes of `parts`."""
    pending: list[Columns] = []
    for part in parts:
        pending.append(part)
        while sum(len(rows["status"]) for rows in pending) > CHUNK_ROWS:
            rows = concatenate_rows(pending)
            pending = [{name: values[CHUNK_ROWS:] for name, values in rows.items()}]
            yield {name: values[:CHUNK_ROWS] for name, values in rows.items()}
    yield concatenate_rows(pending)


def select_first_rows(
    chunks: Chunks[Chunk], list_rows: Callable[[Chunk], Columns], keys: Sequence[str], count: int
) -> Columns:
    """Of the rows that `list_rows` gives for every chunk, the first `count` in ascending order of `keys`."""

    def take_first(rows: Columns) -> Columns:
        order = np.lexsort([rows[key] for key in reversed(keys)])[:count]
        return {name: values[order] for name, values in rows.items()}

    parts = chunks.apply(lambda chunk: take_first(list_rows(chunk)))
    return reduce(lambda left, right: take_first(concatenate_rows([left, right])), parts)
