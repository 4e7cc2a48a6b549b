"""One year's market counts, with bundled tract attributes filled in and both sides limited to the same loans."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proxygap.tasks.common.parallel import map_ordered
from proxygap.tasks.common.table_spill import release_pages_between
from proxygap.tasks.domain.counties import TRACTS_PER_COUNTY
from proxygap.tasks.domain.issue import Issue
from proxygap.tasks.domain.market import (
    NON_METROPOLITAN,
    PRODUCT_CODE_MASK,
    PRODUCT_ROLES,
    PRODUCT_SHIFTS,
    MarketCounts,
    RowOrigin,
)
from proxygap.tasks.domain.options import IngestionOptions
from proxygap.tasks.domain.roles import get_column_key
from proxygap.tasks.geography import tract_attributes
from proxygap.tasks.validation import market as rules

FIRST_YEAR_OF_NON_METROPOLITAN_CODE = 2018  # earlier files leave the MSA/MD blank instead


@dataclass(frozen=True, kw_only=True)
class MarketYear:
    """Batches of market counts whose `tract`, `county` and `msa` are complete."""

    year: int
    lender_rows: pa.Table
    iterate_other_batches: Callable[
        [], Iterator[pa.Table]
    ]  # the other lenders' rows, which may not fit in memory
    duplicate_batches: Sequence[pa.Table]  # the lender's own rows in the files of --market
    product_mask: int  # the bits of `product` that both sides have


def list_years(counts: MarketCounts, origin: RowOrigin) -> list[int]:
    """The years that have applications of `origin`. 0 stands for rows with no year."""
    years: set[int] = set()
    for batch in release_pages_between(counts.batches):
        batch_years = batch["year"].to_numpy()[batch["origin"].to_numpy() == origin]
        years.update(np.flatnonzero(np.bincount(batch_years)).tolist())
    return sorted(years)


def count_applications(batches: Iterable[pa.Table]) -> int:
    return sum(pc.sum(batch["applications"], min_count=0).as_py() for batch in batches)


def select_market_year(
    counts: MarketCounts, year: int, options: IngestionOptions, issues: list[Issue]
) -> MarketYear | None:
    """The comparable rows of `year`, or None if the market has none. Warnings are appended to `issues`."""
    select_other_batches = partial(_select_batches, counts, year, RowOrigin.other_lender)
    lender_rows = pa.concat_tables(_select_batches(counts, year, RowOrigin.lender)).combine_chunks()
    market_count = count_applications(select_other_batches())
    issues += rules.MARKET_LACKS_YEAR.evaluate(
        year=year, lender_count=count_applications([lender_rows]), market_count=market_count
    )
    if not market_count:
        return None
    states_msas = _has_stated_msas(select_other_batches())
    lender_states_msas = _has_stated_msas([lender_rows]) if options.market else states_msas
    lender_rows = _complete_locations(lender_rows, year, options, states_msas=lender_states_msas)
    complete_batch = partial(_complete_locations, year=year, options=options, states_msas=states_msas)
    duplicate_batches = list(map(complete_batch, _select_batches(counts, year, RowOrigin.lender_in_market)))

    def iterate_other_batches() -> Iterator[pa.Table]:
        return map_ordered(complete_batch, select_other_batches())

    issues += rules.UNLOCATED_APPLICATIONS.evaluate(
        year=year,
        unlocated_count=count_applications([lender_rows.filter(pc.equal(lender_rows["tract"], 0))]),
        lender_count=count_applications([lender_rows]),
    )

    if options.market:
        market_values = _list_field_values(chain(iterate_other_batches(), duplicate_batches))
    else:  # counties are not compared, so they need not be complete
        market_values = _list_field_values(chain(select_other_batches(), [lender_rows]))
    lender_values = _list_field_values([lender_rows])
    issues += rules.PARTIAL_ACTIONS.evaluate(
        year=year, side="the market", statuses=market_values["action_taken"]
    )
    if "loan_purpose" not in map(get_column_key, options.where):
        issues += rules.SINGLE_LOAN_PURPOSE.evaluate(year=year, purposes=market_values["loan_purpose"])
    shared_roles = [role for role in PRODUCT_ROLES if market_values[role] and lender_values[role]]
    if options.market:
        issues += rules.LENDER_NOT_IN_MARKET.evaluate(
            year=year, lender=counts.lender_id, own_count=count_applications(duplicate_batches)
        )
        issues += rules.PARTIAL_ACTIONS.evaluate(
            year=year, side="the lender's file", statuses=lender_values["action_taken"]
        )
        one_sided_roles = [
            role for role in PRODUCT_ROLES if bool(market_values[role]) != bool(lender_values[role])
        ]
        issues += rules.PRODUCT_MIX_INCOMPLETE.evaluate(year=year, fields=one_sided_roles)
        for field in ("action_taken", *shared_roles, "county"):
            codes = _get_field_codes(lender_rows, field)
            is_covered = np.isin(codes, [0, *market_values[field]])
            issues += rules.MARKET_IS_SUBSET.evaluate(
                year=year, field=field, excluded_count=count_applications([lender_rows.filter(~is_covered)])
            )
            lender_rows = lender_rows.filter(is_covered)
    return MarketYear(
        year=year,
        lender_rows=lender_rows,
        iterate_other_batches=iterate_other_batches,
        duplicate_batches=duplicate_batches,
        product_mask=sum(PRODUCT_CODE_MASK << PRODUCT_SHIFTS[role] for role in shared_roles),
    )


def _select_batches(counts: MarketCounts, year: int, origin: RowOrigin) -> Iterator[pa.Table]:
    for batch in release_pages_between(counts.batches):
        is_selected = (batch["year"].to_numpy() == year) & (batch["origin"].to_numpy() == origin)
        if is_selected.any():
            yield batch if is_selected.all() else batch.filter(is_selected)


def _has_stated_msas(batches: Iterable[pa.Table]) -> bool:
    return any(batch["msa"].to_numpy().any() for batch in batches)


def _get_field_codes(rows: pa.Table, field: str) -> NDArray[Any]:
    if field in PRODUCT_SHIFTS:
        return rows["product"].to_numpy() >> PRODUCT_SHIFTS[field] & PRODUCT_CODE_MASK
    return rows["status" if field == "action_taken" else field].to_numpy()


def _list_field_values(batches: Iterable[pa.Table]) -> dict[str, list[int]]:
    """The sorted nonzero codes of `action_taken`, `county` and each of PRODUCT_ROLES."""
    columns = {"action_taken": "status", "county": "county"} | dict.fromkeys(PRODUCT_ROLES, "product")

    def list_batch_codes(batch: pa.Table) -> dict[str, list[int]]:
        distinct = {name: pa.table({name: pc.unique(batch[name])}) for name in set(columns.values())}
        return {field: _get_field_codes(distinct[name], field).tolist() for field, name in columns.items()}

    values: dict[str, set[int]] = {field: set() for field in columns}
    for batch_codes in map_ordered(list_batch_codes, batches):
        for field, codes in batch_codes.items():
            values[field].update(codes)
    return {field: sorted(codes - {0}) for field, codes in values.items()}


def _complete_locations(
    rows: pa.Table, year: int, options: IngestionOptions, *, states_msas: bool
) -> pa.Table:
    """`rows` with the tract ids of `year`, and with the bundled MSA/MD where the file states none."""
    tracts = tract_attributes.resolve_tract_ids(
        rows["tract"].to_numpy(), rows["is_bare_tract"].to_numpy(), year, options
    )
    counties = np.where(tracts > 0, tracts // TRACTS_PER_COUNTY, rows["county"].to_numpy()).astype(np.int32)
    msas = rows["msa"].to_numpy().copy()
    is_blank = msas == 0
    if states_msas and year < FIRST_YEAR_OF_NON_METROPOLITAN_CODE:
        msas[is_blank] = NON_METROPOLITAN
    else:
        msas[is_blank] = tract_attributes.look_up_msas(counties[is_blank], year)
    columns = {name: rows[name] for name in rows.column_names if name not in ("year", "is_bare_tract")}
    return pa.table(columns | {"tract": tracts, "county": counties, "msa": msas})
