"""Substitute an earlier year's market for a year of the lender's whose public file is not yet published."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from proxygap.tasks.common.table_spill import release_pages_between, spill_tables
from proxygap.tasks.domain.market import MarketCounts, RowOrigin
from proxygap.tasks.geography.market_rows import list_years
from proxygap.tasks.geography.vintages import FIRST_YEAR_BY_VINTAGE

# The values for "absent", so that both sides take the bundled MSA/MD and tract attributes of the lender's year.
ABSENT_ATTRIBUTES = {"msa": 0, "minority_percent": -1, "income_percent": -1}


def substitute_earlier_markets(counts: MarketCounts) -> tuple[MarketCounts, dict[int, int]]:
    """`counts` with a market for each year of the lender's that lacks one, and the year that each is copied from.

    That is the latest earlier year with the same census tracts.
    """
    market_years = list_years(counts, RowOrigin.other_lender)
    batches, source_years = list(counts.batches), {}
    for year in sorted({*list_years(counts, RowOrigin.lender)} - {*market_years}):
        first_year = FIRST_YEAR_BY_VINTAGE[2020] if year >= FIRST_YEAR_BY_VINTAGE[2020] else 1
        if candidates := [market_year for market_year in market_years if first_year <= market_year < year]:
            source_years[year] = candidates[-1]
            batches += spill_tables(
                _copy_market_rows(batch, candidates[-1], year)
                for batch in release_pages_between(counts.batches)
            )
    return replace(counts, batches=batches), source_years


def _copy_market_rows(batch: pa.Table, source_year: int, year: int) -> pa.Table:
    rows = batch.filter(
        (batch["year"].to_numpy() == source_year) & (batch["origin"].to_numpy() != RowOrigin.lender)
    )
    for name, value in {"year": year, **ABSENT_ATTRIBUTES}.items():
        field = rows.field(name)
        rows = rows.set_column(
            rows.schema.get_field_index(name), field, pa.array(np.full(len(rows), value), field.type)
        )
    return rows
