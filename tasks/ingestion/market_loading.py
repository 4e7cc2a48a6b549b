"""Identify the lender under study, and read the files of --market."""

from collections import deque
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from proxygap.tasks.common.errors import InputError, format_values
from proxygap.tasks.common.paths import require_file
from proxygap.tasks.common.table_spill import release_pages_between
from proxygap.tasks.domain.applications import Applications
from proxygap.tasks.domain.lenders import get_lender_name, resolve_lender_id
from proxygap.tasks.domain.market import MarketCounts, RowOrigin
from proxygap.tasks.domain.options import IngestionOptions
from proxygap.tasks.ingestion.coordinates import GeocoderFactory
from proxygap.tasks.ingestion.input_checksums import InputChecksums
from proxygap.tasks.ingestion.loading import open_tables
from proxygap.tasks.ingestion.market_scan import MarketScan


def load_market_counts(
    applications: Applications, options: IngestionOptions, *, make_geocoder: GeocoderFactory
) -> MarketCounts:
    """The counts from the scan of the inputs, with those of the files in `options.market`."""
    lender_id = _identify_lender(applications, options)
    batches, issues = list(applications.market_counts), []
    for path in options.market:
        require_file(path)
    checksums = InputChecksums(options.market)
    for table in open_tables(options.market, IngestionOptions(), lambda byte_count: None):
        scan = MarketScan(table, options, make_geocoder, market_lender_id=lender_id)
        deque(scan.read_chunks([], {}), maxlen=0)
        scan.validate_values()
        batches += scan.counts
        issues += scan.issues
    return MarketCounts(
        lender_id=lender_id, batches=batches, issues=issues, inputs=checksums.wait_for_entries()
    )


def _identify_lender(applications: Applications, options: IngestionOptions) -> str:
    """The id that the lender's rows hold, or else the one that --lender gives."""
    given_id = resolve_lender_id(options.lender, "--lender") if options.lender else ""
    if given_id and not any(source.row_count for source in applications.sources):
        name = get_lender_name(given_id)
        raise InputError(
            f"No row of the input is from --lender {options.lender!r}{f' ({name}, {given_id})' if name else ''}. Give "
            "an id as the input has it, or the name of a lender that has filed HMDA since 2022."
        )
    stated_ids = _list_stated_ids(applications.market_counts)
    if len(stated_ids) > 1:
        raise InputError(
            f"The input holds {len(stated_ids):,} lenders{' with that respondent id' if given_id else ''}. "
            "Choose one with --lender.",
            f"Their ids: {format_values(stated_ids)}",
        )
    if not (stated_ids or given_id):
        raise InputError(
            "The input has no LEI, so the lender's own rows cannot be dropped from the market. Add --lender LEI."
        )
    if not stated_ids and not (get_lender_name(given_id) or any(map(str.isdigit, given_id))):
        raise InputError(f"No lender has the name {options.lender!r}. Give its LEI with --lender.")
    return stated_ids[0] if stated_ids else given_id


def _list_stated_ids(batches: Sequence[pa.Table]) -> list[str]:
    lender_ids: set[str] = set()
    for batch in release_pages_between(batches):
        column = batch["lei"].filter(pc.equal(batch["origin"], int(RowOrigin.lender)))
        lender_ids.update(pc.unique(column).to_pylist())
    return sorted(lender_ids - {""})
