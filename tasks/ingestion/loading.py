"""The single pass over the inputs, which fills the table `applications`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pyarrow as pa

from proxygap.tasks.common import limits
from proxygap.tasks.common.database import Database
from proxygap.tasks.common.errors import format_values
from proxygap.tasks.common.parallel import map_ordered
from proxygap.tasks.domain.applications import Applications
from proxygap.tasks.domain.column_spec import CUSTOMER_COLUMN
from proxygap.tasks.domain.options import IngestionOptions
from proxygap.tasks.domain.roles import count_known_headers
from proxygap.tasks.domain.source_profile import SourceProfile
from proxygap.tasks.domain.statuses import DECIDED
from proxygap.tasks.formats.columnar import read_dataframe_table
from proxygap.tasks.formats.reader import TableReader
from proxygap.tasks.formats.table import Table
from proxygap.tasks.ingestion.application_table import (
    INSERT_ROW_COUNT,
    WEIGHT_COLUMN,
    create_application_table,
    insert_applications,
    pack_geography_keys,
)
from proxygap.tasks.ingestion.categories import TextOutcomeError
from proxygap.tasks.ingestion.codes import UnknownCodesError
from proxygap.tasks.ingestion.coordinates import GeocoderFactory
from proxygap.tasks.ingestion.duplicates import (
    APPLICATION_ID,
    compute_prefix_digest,
    sample_ids,
    validate_no_duplicates,
)
from proxygap.tasks.ingestion.expressions import add_derived_columns
from proxygap.tasks.ingestion.market_scan import MarketScan
from proxygap.tasks.ingestion.normalization import BatchNormalizer
from proxygap.tasks.ingestion.questions import list_column_questions, raise_open_questions
from proxygap.tasks.ingestion.retained_columns import TextColumnSelector, add_row_numbers
from proxygap.tasks.ingestion.segment_encoder import SegmentEncoder
from proxygap.tasks.ingestion.units import record_typical_amounts, validate_units
from proxygap.tasks.ingestion.weights import validate_total_weight
from proxygap.tasks.stats.aggregation import add_unit_weights, aggregate_rows, can_aggregate
from proxygap.tasks.validation.rows import MALFORMED_ROWS, TRUNCATED_SUBMISSION

if TYPE_CHECKING:
    import pandas as pd

Input: TypeAlias = "Path | pd.DataFrame"
Progress = Callable[[int], object]

MAX_AGGREGATED_ROWS = 2_000_000  # a national year has fewer distinct rows than this
MAX_RESIDENT_ROWS = 4_000_000  # a larger table seldom fits the memory limit, so it spills as it is loaded


def open_tables(inputs: Sequence[Input], options: IngestionOptions, progress: Progress) -> list[Table]:
    """The tables of `inputs`, with only their headers read. An archive or workbook may hold several."""
    reader = TableReader(partial(count_known_headers, mapped=options.columns), options.sheet, progress)
    tables: list[Table] = []
    for source in inputs:
        tables += reader.read_tables(source) if isinstance(source, Path) else [read_dataframe_table(source)]
    return [add_derived_columns(table, options) for table in tables]


def load_applications(
    database: Database,
    tables: Sequence[Table],
    options: IngestionOptions,
    *,
    make_geocoder: GeocoderFactory,
    scoring: bool = False,
    is_partition: bool = False,
    select_text_columns: TextColumnSelector | None = None,
) -> Applications:
    """Read `tables` once, into the table `applications` of `database`.

    With a market, only the lender's rows are loaded, and every lender's are reduced to `market_counts`.
    With `scoring`, only the proxy's inputs are read, and the column `position` numbers the rows.
    `is_partition` says that the result will be merged with others, and so must be checked for duplicates.
    With `select_text_columns`, each row keeps its number, its id and the selected columns, for a row-level output.
    """
    if any(list_column_questions(table, options, scoring=scoring) for table in tables):
        raise_open_questions(tables, options, scoring=scoring)
    if select_text_columns:
        tables = [add_row_numbers(table, options.columns) for table in tables]
    make_normalizer = partial(
        BatchNormalizer,
        make_geocoder=make_geocoder,
        scoring=scoring,
        is_pooled=not scoring and (is_partition or len(tables) > 1),
        select_text_columns=select_text_columns,
    )
    text_outcomes: list[str] = []
    while True:
        try:
            make_attempt_normalizer = partial(make_normalizer, text_outcomes=text_outcomes)
            return _load_tables(
                database, tables, options, make_attempt_normalizer, make_geocoder, scoring=scoring
            )
        except TextOutcomeError as error:  # usually in the first chunk, so little is read twice
            text_outcomes.append(error.name)


def _load_tables(
    database: Database,
    tables: Sequence[Table],
    options: IngestionOptions,
    make_normalizer: Callable[[Table, int, IngestionOptions, SegmentEncoder], BatchNormalizer],
    make_geocoder: GeocoderFactory,
    *,
    scoring: bool,
) -> Applications:
    scans = []
    if options.has_market and not scoring:
        scans = [MarketScan(table, options, make_geocoder) for table in tables]
    segment_encoder = SegmentEncoder(options.by)
    normalizers = [
        make_normalizer(table, source_index, options, segment_encoder)
        for source_index, table in enumerate([scan.make_lender_table() for scan in scans] or tables)
    ]
    sources = [normalizer.make_source_profile() for normalizer in normalizers]
    try:
        _insert_rows(database, normalizers, sources, scoring=scoring)
        for scan, source in zip(scans, sources, strict=False):
            scan.validate_values()
            source.issues += scan.issues
    except UnknownCodesError:
        raise_open_questions(tables, options, scoring=scoring)  # lists those of every column and table
        raise
    validate_sources(sources)
    market_counts = [batch for scan in scans for batch in scan.counts]
    return Applications(database=database, sources=sources, market_counts=market_counts)


def validate_sources(sources: Sequence[SourceProfile]) -> None:
    """Raise InputError if two sources share loans, or give an amount in different units."""
    validate_no_duplicates(sources)
    validate_units(sources)


def count_rows_by_year(applications: Applications, options: IngestionOptions) -> list[dict[str, int]]:
    """For each `source` and `year`, the number of applications (`n`) and of `decided` ones."""
    return applications.database.run_query(
        "ingestion/count_rows_by_year", default_year=options.year or 0, decided=list(map(int, DECIDED))
    ).to_pylist()


def filter_year(applications: Applications, options: IngestionOptions) -> None:
    """Delete the applications of years other than `only_year`, and count them as filtered out."""
    for row in count_rows_by_year(applications, options):
        if row["year"] != options.only_year:
            applications.sources[row["source"]].filtered_out_count += row["n"]
    applications.database.run_query(
        "ingestion/filter_year", default_year=options.year or 0, year=options.only_year
    )


def _insert_rows(
    database: Database,
    normalizers: Sequence[BatchNormalizer],
    sources: Sequence[SourceProfile],
    *,
    scoring: bool,
) -> None:
    """Create and fill the table. Identical rows are first aggregated, if the columns allow it."""
    empty_rows = _concat_rows([normalizer.make_empty_batch() for normalizer in normalizers])
    empty_rows = empty_rows.drop_columns(list({APPLICATION_ID, WEIGHT_COLUMN} & set(empty_rows.column_names)))
    schema = pack_geography_keys(_add_positions(empty_rows, 0) if scoring else empty_rows).schema
    create_application_table(database, schema)

    is_aggregated = can_aggregate(empty_rows.schema) and not scoring and CUSTOMER_COLUMN not in schema.names
    pending_rows, row_count = add_unit_weights(empty_rows), 0

    def flush_rows() -> None:
        nonlocal pending_rows
        insert_applications(database, pack_geography_keys(pending_rows))
        pending_rows = add_unit_weights(empty_rows)

    def add_batch(batch: pa.Table) -> None:
        nonlocal pending_rows, row_count
        rows = _add_positions(batch, row_count) if scoring else sample_ids(database, batch, sources)
        row_count += len(batch)
        if WEIGHT_COLUMN not in rows.column_names:
            rows = add_unit_weights(rows)
        pending_rows = aggregate_rows(_concat_rows([pending_rows, rows])) if is_aggregated else rows
        if not is_aggregated or len(pending_rows) > MAX_AGGREGATED_ROWS:
            flush_rows()
            if row_count > MAX_RESIDENT_ROWS:
                database.spill_tables()

    batches = _iterate_batches(
        normalizers, sources, 6 * INSERT_ROW_COUNT if is_aggregated else INSERT_ROW_COUNT
    )
    list(map_ordered(add_batch, batches, workers=1))  # on a worker thread, so that reading continues
    flush_rows()
    pa.default_memory_pool().release_unused()  # the parsers' buffers


def _concat_rows(batches: Sequence[pa.Table]) -> pa.Table:
    return pa.concat_tables(batches, promote_options="default")


def _add_positions(rows: pa.Table, start: int) -> pa.Table:
    return rows.append_column("position", pa.array(np.arange(start, start + len(rows))))


def _iterate_batches(
    normalizers: Sequence[BatchNormalizer], sources: Sequence[SourceProfile], min_row_count: int
) -> Iterator[pa.Table]:
    """The normalized rows of all tables. Every batch but the last has at least `min_row_count` rows."""
    pending_batches: list[pa.Table] = []
    for normalizer, source in zip(normalizers, sources, strict=True):
        for rows in _read_source(normalizer, source):
            if WEIGHT_COLUMN in rows.column_names:
                validate_total_weight(sum(profile.row_count for profile in sources))
            pending_batches.append(rows)
            if sum(map(len, pending_batches)) >= min_row_count:
                yield _concat_rows(pending_batches)
                pending_batches = []
    if pending_batches:
        yield _concat_rows(pending_batches)


def _read_source(normalizer: BatchNormalizer, source: SourceProfile) -> Iterator[pa.Table]:
    """Yield one table's normalized rows, and record its counts in `source`."""
    table, row_count = normalizer.table, 0
    for chunk, rows in map_ordered(
        lambda chunk: (chunk, normalizer.normalize_batch(chunk.rows)), normalizer.iterate_chunks()
    ):
        if not row_count:
            source.prefix_digest = table.prefix_digest or compute_prefix_digest(chunk.rows)
        record_typical_amounts(source, rows)
        application_count = normalizer.count_applications(chunk.rows)
        kept_count = (
            int(rows[WEIGHT_COLUMN].to_numpy().sum()) if WEIGHT_COLUMN in rows.column_names else len(rows)
        )
        row_count += len(chunk.rows) + chunk.malformed_count
        source.row_count += application_count + chunk.malformed_count
        source.malformed_count += chunk.malformed_count
        source.filtered_out_count += application_count - kept_count
        if chunk.malformed_count and not source.malformed_example:
            source.malformed_example = f"The first starts {format_values([chunk.first_malformed_row])}"
        if source.malformed_count > limits.MAX_MALFORMED_ROWS:
            break
        yield rows
    MALFORMED_ROWS.evaluate(
        name=table.name,
        malformed_count=source.malformed_count,
        row_count=row_count,
        field_count=len(table.header),
        details=source.malformed_example,
    )
    TRUNCATED_SUBMISSION.evaluate(
        name=table.name, row_count=row_count, declared_count=table.declared_rows or 0
    )
    normalizer.validate_values()
    normalizer.complete_source_profile(source)
