"""The single pass over a table that yields the lender's rows and keeps every lender's market counts."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa

from proxygap.tasks.common import limits
from proxygap.tasks.common.errors import InputError, format_values
from proxygap.tasks.common.parallel import map_ordered
from proxygap.tasks.common.table_spill import TableSpill
from proxygap.tasks.domain.issue import Issue
from proxygap.tasks.domain.lenders import is_same_lender, resolve_lender_id
from proxygap.tasks.domain.market import RowOrigin
from proxygap.tasks.domain.options import IngestionOptions
from proxygap.tasks.domain.roles import get_column_key
from proxygap.tasks.formats.table import Chunk, Table, coalesce_chunks
from proxygap.tasks.ingestion.column_mapping import ColumnMapping
from proxygap.tasks.ingestion.coordinates import GeocoderFactory
from proxygap.tasks.ingestion.expressions import (
    MissingOperandError,
    add_derived_column,
    make_condition,
    sort_derivations,
)
from proxygap.tasks.ingestion.hmda_eras import separate_hmda_eras
from proxygap.tasks.ingestion.market_counts import MarketCounter
from proxygap.tasks.ingestion.normalization import cast_string_views
from proxygap.tasks.ingestion.products import add_product_column
from proxygap.tasks.validation.market import MALFORMED_MARKET_ROWS, MARKET_NOT_FILTERED
from proxygap.tasks.validation.rows import MALFORMED_ROWS


def _compact_dictionary(column: pa.Array) -> pa.Array:
    """Drop any dictionary values that only other lenders' rows use, since many chunks are held until coalesced."""
    if not pa.types.is_dictionary(column.type):
        return column
    return column.dictionary_decode().dictionary_encode().cast(column.type)


class MarketScan:
    """One table of a study with a market. `counts` and `issues` are complete once its chunks have been read.

    `market_lender_id` is given for a table of --market, and is the lender whose rows in it are duplicates.
    """

    def __init__(
        self,
        table: Table,
        options: IngestionOptions,
        make_geocoder: GeocoderFactory,
        *,
        market_lender_id: str | None = None,
    ) -> None:
        self.counts: list[pa.Table] = []
        self.issues: list[Issue] = []
        self._is_market_file = market_lender_id is not None
        self._is_own_file = bool(options.market) and not self._is_market_file
        self._lender_id = market_lender_id or (
            options.lender and resolve_lender_id(options.lender, "--lender")
        )
        where = {name: values for name, values in options.where.items() if get_column_key(name) != "lei"}
        options = options.model_copy(
            update={"where": where, "by": [], "controls": [], "outcomes": [], "model_inputs": []}
        )
        if self._is_market_file:  # these settings describe the lender's own files
            options = options.model_copy(update={"columns": {}, "values": {}, "weight": None})
            for name, text in sort_derivations(options.derive):
                with suppress(InputError):  # a filter that needs the column is then reported as not applied
                    table = add_derived_column(table, name, text, options)
        self._table = add_product_column(separate_hmda_eras(table, options), options)
        if self._is_market_file:
            options = self._drop_inapplicable_conditions(options)
        self._counter = MarketCounter(self._table, options, make_geocoder)
        self._validate_columns()

    def _drop_inapplicable_conditions(self, options: IngestionOptions) -> IngestionOptions:
        columns, where = ColumnMapping(self._table, {}), {}
        for name, values in options.where.items():
            with suppress(InputError):
                columns.get_column_index(name, "--where")
                where[name] = values
        absent_names = [name for name in options.where if name not in where]
        conditions = []
        for text in options.conditions:
            try:
                make_condition(text, self._table, options)
                conditions.append(text)
            except InputError as error:
                absent_names.append(error.name if isinstance(error, MissingOperandError) else text)
        self.issues += MARKET_NOT_FILTERED.evaluate(name=self._table.name, columns=absent_names)
        return options.model_copy(update={"where": where, "conditions": conditions})

    def _validate_columns(self) -> None:
        columns = self._counter.columns
        if self._is_market_file:
            if not ("census_tract" in columns and self._counter.decision_parser.roles):
                raise columns.make_missing_error(
                    "no census tract or no action taken, so it cannot be a market. Give --market a public HMDA file."
                )
        elif "lei" not in columns and not self._is_own_file:
            raise columns.make_missing_error(
                "no column of lender ids for --lender to select by. Name it with --column lei=HEADER. If the file "
                "holds only the lender's own rows, add --market FILE."
            )
        elif "lei" not in columns and not self._lender_id:
            raise columns.make_missing_error(
                "no LEI, so the lender's own rows cannot be dropped from the market. Add --lender LEI."
            )

    def make_lender_table(self) -> Table:
        """The table with only the lender's rows."""
        if self._is_own_file:
            return replace(self._table, read_chunks=self.read_chunks, read_typed_chunks=self.read_chunks)
        return replace(
            self._table,
            read_chunks=self.read_chunks,
            read_typed_chunks=self.read_chunks,
            declared_rows=None,
            prefix_digest=None,
        )

    def read_chunks(
        self, indices: Sequence[int], integer_ranges: Mapping[int, range] | None = None
    ) -> Iterator[Chunk]:
        """The lender's rows, with the columns at the header `indices`."""
        return coalesce_chunks(self._scan_chunks(indices, integer_ranges))

    def _scan_chunks(
        self, indices: Sequence[int], integer_ranges: Mapping[int, range] | None
    ) -> Iterator[Chunk]:
        table, stored_indices = self._table, list(dict.fromkeys([*indices, *self._counter.column_indices]))
        if table.read_typed_chunks and integer_ranges is not None:
            chunks = table.read_typed_chunks(stored_indices, integer_ranges)
        else:
            chunks = table.read_chunks(stored_indices)
        spill, row_count, malformed_count, example = TableSpill(), 0, 0, ""
        for chunk, (counts, lender_rows) in map_ordered(
            lambda chunk: (chunk, self._split_rows(chunk.rows, stored_indices, indices)), chunks
        ):
            for origin_counts in counts:
                spill.append_table(origin_counts)
            if self._is_own_file:
                yield replace(chunk, rows=lender_rows)
                continue
            row_count += len(chunk.rows) + chunk.malformed_count
            malformed_count += chunk.malformed_count
            example = example or chunk.first_malformed_row
            if malformed_count > limits.MAX_MALFORMED_ROWS:
                break
            if len(lender_rows):
                yield Chunk(rows=lender_rows)
        self.counts = spill.map_tables()
        # A malformed row has no known lender, so it counts against the whole table.
        MALFORMED_ROWS.evaluate(
            name=table.name,
            malformed_count=malformed_count,
            row_count=row_count,
            field_count=len(table.header),
            details=f"The first starts {format_values([example])}",
        )
        self.issues += MALFORMED_MARKET_ROWS.evaluate(name=table.name, malformed_count=malformed_count)

    def validate_values(self) -> None:
        """After the last chunk, raise UnknownCodesError if a code of any lender was not understood."""
        self._counter.validate_values()

    def _split_rows(
        self, rows: pa.Table, stored_indices: Sequence[int], indices: Sequence[int]
    ) -> tuple[list[pa.Table], pa.Table]:
        """The market counts of `rows` by origin, and the lender's rows at `indices`.

        The columns of `rows` are those at `stored_indices`.
        """
        columns = [column.combine_chunks() for column in cast_string_views(rows).columns]
        arrays = dict(zip(stored_indices, columns, strict=True))
        lender_ids = self._counter.parse_lender_ids(arrays, len(rows))
        matches = list(map(self._is_lender, lender_ids.dictionary.to_pylist()))
        is_lender = np.array(matches, bool).take(lender_ids.indices.to_numpy())
        lender_origin = RowOrigin.lender_in_market if self._is_market_file else RowOrigin.lender
        origins = np.where(is_lender, lender_origin, RowOrigin.other_lender).astype(np.int8)
        counts, is_kept = self._counter.build_counts(arrays, lender_ids, origins)
        masks = [is_lender] if self._is_own_file else [is_lender, ~is_lender]
        origin_counts = [counts.filter(is_kept & mask) for mask in masks]
        row_indices = pa.array(np.flatnonzero(is_lender))
        lender_columns = {str(index): arrays[index].take(row_indices) for index in indices}
        if not self._is_own_file:
            lender_columns = {name: _compact_dictionary(column) for name, column in lender_columns.items()}
        return origin_counts, pa.table(lender_columns)

    def _is_lender(self, stated_id: str) -> bool:
        if self._is_own_file and not (stated_id and self._lender_id):
            return True
        return is_same_lender(stated_id, self._lender_id or "")
