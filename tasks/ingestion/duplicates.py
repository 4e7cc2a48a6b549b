"""Loans that would count twice, within source table or across several."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proxygap.tasks.common.arrays import Integers
from proxygap.tasks.common.database import Database
from proxygap.tasks.domain.source_profile import SourceProfile
from proxygap.tasks.domain.statuses import DECIDED
from proxygap.tasks.formats import parsing
from proxygap.tasks.formats.table import PREFIX_ROWS
from proxygap.tasks.validation import duplicates

APPLICATION_ID = "application_id"
# Public HMDA has no id, and few loans in a tract agree on these roles.
SURROGATE_KEY_COLUMNS = ("lei", "loan_amount", "income")
ID_SAMPLE_SIZE = 10_000  # bounds the memory for any file, and estimates a share to within a percentage point
LOAN_BITS = 16  # of a digest in sample_application_ids.sql


def parse_application_ids(column: pa.Array) -> pa.Array:
    """The ids as bytes, without leading zeros."""
    return pc.ascii_ltrim(_cast_to_text_or_null(column), " 0").cast(
        pa.binary()
    )  # a spreadsheet drops leading zeros


def build_surrogate_keys(by_role: Mapping[str, pa.Array], tract: Integers) -> pa.Array:
    """An 8-byte hash of each row's SURROGATE_KEY_COLUMNS and `tract`, the same in every file format."""
    lender, *amounts = (by_role[role] for role in SURROGATE_KEY_COLUMNS)
    hashes = parsing.map_unique_values(
        lender, lambda text: zlib.crc32(text.lstrip("0").upper().encode()), np.int64
    )
    amount_values = [np.nan_to_num(parsing.parse_numbers(column, decimal_comma=False)) for column in amounts]
    for values in (*amount_values, tract):
        hashes = hashes * 1_000_003 + values.clip(0, 2**53).astype(np.int64)
    return pa.array(hashes).view(pa.binary(8)).cast(pa.binary())


def _cast_to_text_or_null(column: pa.Array) -> pa.Array:
    """For comparing only, so a type that has no text does not stop the run."""
    with suppress(pa.ArrowException):
        return column.cast(pa.string())
    return pa.nulls(len(column), pa.string())


def compute_prefix_digest(rows: pa.Table) -> str | None:
    """A digest of the first PREFIX_ROWS rows, or None if so few are distinct that tables could agree by chance."""
    # As bytes, since a Parquet file's text may not be UTF-8.
    columns = (
        _cast_to_text_or_null(column).cast(pa.binary()).to_pylist() for column in rows[:PREFIX_ROWS].columns
    )
    first_rows = list(zip(*columns, strict=True))
    if len(set(first_rows)) < duplicates.MIN_DISTINCT_FIRST_ROWS:
        return None
    return hashlib.sha256(repr(first_rows).encode()).hexdigest()


def sample_ids(database: Database, rows: pa.Table, sources: Sequence[SourceProfile]) -> pa.Table:
    """Add the ids in `rows` to each source's bottom-k sample `id_sample`, and return `rows` without them."""
    if APPLICATION_ID not in rows.column_names:
        return rows
    samples = database.run_query(
        "ingestion/sample_application_ids",
        normalized_rows=rows,
        size=ID_SAMPLE_SIZE,
        loan_bits=LOAN_BITS,
        cutoffs=[_get_sample_cutoff([source]) for source in sources],
        decided=list(map(int, DECIDED)),
    )
    for row in samples.to_pylist():
        source = sources[row["source"]]
        source.id_sample = sorted(source.id_sample + row["digests"])[:ID_SAMPLE_SIZE]
    return rows.drop_columns(APPLICATION_ID)


def compute_repeated_share(sources: Sequence[SourceProfile]) -> float:
    """Of the decided rows that have an id, the share that repeat another's id, year, area and decision."""
    sources_with_ids = [source for source in sources if APPLICATION_ID in source.columns]
    cutoff = _get_sample_cutoff(sources_with_ids)
    digests = [
        digest for source in sources_with_ids for digest in _list_loan_digests(source) if digest <= cutoff
    ]
    return 1 - len(set(digests)) / len(digests) if digests else 0


def validate_no_duplicates(sources: Sequence[SourceProfile]) -> None:
    """Raise InputError for a file and its zipped copy, or overlapping extracts, which checksums do not detect."""
    _validate_first_rows([source for source in sources if source.row_count and source.prefix_digest])
    first_indices: dict[int, int] = {}
    for index, source in enumerate(sources):
        shared_counts = Counter(
            first_indices.setdefault(digest, index) for digest in set(_list_loan_digests(source))
        )
        for other_index, shared_count in sorted(shared_counts.items()):
            if other_index != index:
                _validate_overlap(sources[other_index], source, shared_count)


def _validate_first_rows(sources: Sequence[SourceProfile]) -> None:
    first_sources: dict[tuple[str | None, int], SourceProfile] = {}
    for source in sources:
        first = first_sources.setdefault((source.prefix_digest, source.row_count), source)
        duplicates.DUPLICATE_FILE.evaluate(
            first_name=first.name, second_name=source.name, is_identical=first is not source
        )
    duplicates.SAME_FIRST_ROWS.evaluate(
        names=[source.name for source in sources], digests=[source.prefix_digest for source in sources]
    )


def _validate_overlap(first: SourceProfile, second: SourceProfile, shared_count: int) -> None:
    cutoff = _get_sample_cutoff([first, second])
    duplicates.OVERLAPPING_FILES.evaluate(
        first_name=first.name,
        second_name=second.name,
        key=repr(second.columns[APPLICATION_ID])
        if APPLICATION_ID in second.columns
        else "lender, amount, income",
        shared_count=shared_count,
        loan_count=min(
            sum(digest <= cutoff for digest in set(source.id_sample)) for source in (first, second)
        ),
    )


def _list_loan_digests(source: SourceProfile) -> list[int]:
    """The sampled digests, without those of placeholder ids."""
    row_counts = Counter(digest >> LOAN_BITS for digest in source.id_sample)
    return [
        digest for digest in source.id_sample if row_counts[digest >> LOAN_BITS] <= duplicates.MAX_ROWS_PER_ID
    ]


def _get_sample_cutoff(sources: Sequence[SourceProfile]) -> int:
    """The digest up to which the sample of every source is complete."""
    return min(
        (source.id_sample[-1] for source in sources if len(source.id_sample) == ID_SAMPLE_SIZE),
        default=2**64 - 1,
    )
