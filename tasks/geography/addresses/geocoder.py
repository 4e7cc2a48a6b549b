"""Match street addresses to the address ranges of index files, in DuckDB."""

import weakref
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from threading import Lock

import pyarrow as pa

from proxygap.tasks.common.database import open_database
from proxygap.tasks.geography.addresses.index import read_address_index
from proxygap.tasks.geography.addresses.standardization import (
    STATE_PATTERN,
    UNIT_PATTERN,
    Street,
    remove_last_line,
    standardize_street,
)

MATCHED_KINDS = ("exact", "partial", "corrected")  # these have a tract
UNMATCHED_KINDS = (
    "ambiguous",
    "number_not_found",
    "street_not_found",
    "zip_not_indexed",
    "no_zip",
    "no_house_number",
    "po_box",
    "no_address",
)
# An unknown id or vintage is 0. `block_group` is also 0 where the candidates share only their tract.
RESULT_SCHEMA = pa.schema(
    {
        "tract": pa.int64(),
        "block_group": pa.int64(),
        "vintage": pa.int16(),
        "zip": pa.int32(),
        "match": pa.string(),
    }
)
BATCH_ROWS = 200_000  # bounds the memory of one match
SCAN_ROWS = 1 << 14  # DuckDB scans each record batch on one thread


class AddressGeocoder:
    """Geocodes against the files that `build_address_index` wrote. Thread-safe."""

    def __init__(self, index_paths: Sequence[Path]) -> None:
        resources = ExitStack()
        self._finalizer = weakref.finalize(self, resources.close)
        self._database = resources.enter_context(open_database())
        self._lock = Lock()
        self._database.run_query("geography/create_house_number_macros")
        self._database.run_query("geography/create_address_tables")
        for path in index_paths:
            self._database.run_query("geography/insert_address_ranges", index_rows=read_address_index(path))
        self._standardize_new_streets("geography/list_index_streets")
        self._database.run_query("geography/create_index_streets")

    def close(self) -> None:
        """Release the database, as garbage collection otherwise does."""
        self._finalizer()

    def geocode(self, addresses: pa.Table) -> pa.Table:
        """Return a table of RESULT_SCHEMA, row for row.

        `addresses` has the text column `street`, or `address` for a whole address in one line, and optionally
        `zip`. Columns for the city and state are not read, since the ranges are keyed by ZIP code.
        """
        lines = addresses["street" if "street" in addresses.column_names else "address"]
        zips = addresses["zip"] if "zip" in addresses.column_names else pa.nulls(len(addresses))
        table = pa.table({"line": lines.cast(pa.string()), "zip_text": zips.cast(pa.string())})
        has_last_line = "street" not in addresses.column_names or "zip" not in addresses.column_names
        results = [RESULT_SCHEMA.empty_table()]
        for start in range(0, len(table), BATCH_ROWS):
            with self._lock:
                results.append(self._geocode_batch(table.slice(start, BATCH_ROWS), has_last_line))
        return pa.concat_tables(results)

    def _geocode_batch(self, batch: pa.Table, has_last_line: bool) -> pa.Table:
        lines = batch.append_column("row_index", pa.arange(0, len(batch)))
        self._database.run_query(
            "geography/create_typed_addresses",
            address_lines=pa.Table.from_batches(lines.to_batches(SCAN_ROWS)),
            has_last_line=has_last_line,
            unit_pattern=UNIT_PATTERN,
            state_pattern=STATE_PATTERN,
        )
        self._standardize_new_streets("geography/list_typed_streets")
        self._database.run_query("geography/create_street_candidates")
        return self._database.run_query("geography/match_addresses").cast(RESULT_SCHEMA)

    def _standardize_new_streets(self, query_name: str) -> None:
        """Add the streets that the query lists to the table `standard_streets`, so that each is parsed once."""
        for batch in self._database.run_query(query_name).to_batches(BATCH_ROWS // 10):
            streets: Iterable[Street] = (
                standardize_street(remove_last_line(text) if may_have_city else text)
                for text, may_have_city in zip(*batch.to_pydict().values(), strict=True)
            )
            table = pa.Table.from_batches([batch])
            for name, values in zip(Street._fields, zip(*streets, strict=True), strict=False):
                table = table.append_column(name, pa.array(values, pa.string()))
            if len(table):
                self._database.run_query("geography/insert_standard_streets", new_streets=table)
