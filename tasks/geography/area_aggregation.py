"""Sum one market area's rows by tract class and by tract."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from proxygap.tasks.domain.counties import TRACTS_PER_COUNTY
from proxygap.tasks.domain.market import RATE_SPREAD_SCALE, TRACT_CLASSES
from proxygap.tasks.domain.options import IngestionOptions
from proxygap.tasks.geography import tract_attributes
from proxygap.tasks.geography.area_definitions import AreaDefinition, compute_msa_keys

SUM_COLUMNS = ("applications", "rate_spread_sum", "rate_spread_count")
SHARE_DECIMALS = 6  # a float32 percentage, divided by 100, is exact to these
CODE_BITS = 4  # a status or a reported group fits in these

Rows = dict[
    str, NDArray[Any]
]  # columns of `MarketCounts`, and `lender`, which is 0 for the lender under study


@dataclass(frozen=True, kw_only=True)
class RowTracts:
    bundled: tract_attributes.Columns  # of the rows' distinct tracts
    indices: NDArray[Any]  # each row's index in `bundled`
    row_attributes: tract_attributes.Columns  # each row's `minority_share` and `income_ratio`


def _factorize_values(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The distinct values in order of appearance, and each element's index in them."""
    encoded = pa.array(values).dictionary_encode()
    return encoded.dictionary.to_numpy(), encoded.indices.to_numpy().astype(np.intp)


def locate_tracts(rows: Rows, year: int) -> RowTracts:
    """Look up each tract once. The file's own values take precedence, row by row."""
    tracts, indices = _factorize_values(rows["tract"])
    bundled = tract_attributes.look_up_tract_attributes(tracts, year)
    attributes = {}
    for name, stated_name in (("minority_share", "minority_percent"), ("income_ratio", "income_percent")):
        attributes[name] = (rows[stated_name].astype(float) / 100).round(SHARE_DECIMALS)
        absent_rows = np.flatnonzero(rows[stated_name] < 0)
        attributes[name][absent_rows] = bundled[name][indices[absent_rows]]
    attributes["income_ratio"][attributes["income_ratio"] == 0] = np.nan  # HMDA's code for no income figure
    return RowTracts(bundled=bundled, indices=indices, row_attributes=attributes)


def aggregate_by_tract_class(rows: Rows, tracts: RowTracts, year: int, options: IngestionOptions) -> Rows:
    """The columns of `MarketArea.counts`, but with `rate_spread_sum` as in `MarketCounts`."""
    bundled_classes = tract_attributes.classify_tracts(tracts.bundled, year, options)
    classes = tract_attributes.classify_by_ffiec_fields(tracts.row_attributes, options)
    classes |= {
        name: mask.take(tracts.indices) for name, mask in bundled_classes.items() if name not in classes
    }
    return _sum_equal_rows(rows | classes, options)


def merge_class_counts(parts: Sequence[Rows], options: IngestionOptions) -> Rows:
    """Add up results of `aggregate_by_tract_class`."""
    return parts[0] if len(parts) == 1 else _sum_equal_rows(_concatenate_parts(parts), options)


def build_class_table(counts: Rows) -> pa.Table:
    """`MarketArea.counts`."""
    return pa.table(counts | {"rate_spread_sum": counts["rate_spread_sum"] / RATE_SPREAD_SCALE})


def _concatenate_parts(parts: Sequence[Rows]) -> Rows:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _sum_equal_rows(rows: Rows, options: IngestionOptions) -> Rows:
    """SUM_COLUMNS for each distinct key of `MarketArea.counts`."""
    code_names = ("status", *options.attributes)
    small_keys = np.zeros(len(rows["lender"]), np.int32)
    for name in TRACT_CLASSES:
        small_keys = small_keys << 1 | rows[name]
    for name in code_names:
        small_keys = small_keys << CODE_BITS | rows[name] & (2**CODE_BITS - 1)
    products, product_indices = _factorize_values(rows["product"])
    key_bits = len(TRACT_CLASSES) + CODE_BITS * len(code_names)
    keys, key_indices = _factorize_values(
        (rows["lender"] * len(products) + product_indices) << key_bits | small_keys
    )
    representatives = np.empty(len(keys), np.intp)
    representatives[key_indices] = np.arange(len(key_indices))
    key_columns = {
        name: rows[name][representatives] for name in ("lender", "product", *code_names, *TRACT_CLASSES)
    }
    return key_columns | {name: np.bincount(key_indices, rows[name]).astype(np.int64) for name in SUM_COLUMNS}


def aggregate_by_tract(rows: Rows, tracts: RowTracts, is_peer: NDArray[np.bool_]) -> Rows:
    """For each `tract` of `rows`, its largest `minority_share` and `income_ratio`, and `applications`.

    That has shape (tracts, 3): the lender's, the peers' and the other lenders'.
    """
    tract_count = len(tracts.bundled["tract"])
    sides = np.where(np.arange(len(is_peer)) == 0, 0, 2 - is_peer)
    sums = np.bincount(3 * tracts.indices + sides.take(rows["lender"]), rows["applications"], 3 * tract_count)
    columns = {"tract": tracts.bundled["tract"], "applications": sums.reshape(-1, 3)}
    for name, values in tracts.row_attributes.items():
        columns[name] = np.full(tract_count, np.nan)
        np.fmax.at(columns[name], tracts.indices, values)
    return columns


def summarize_tracts(
    parts: Sequence[Rows], definition: AreaDefinition, year: int, options: IngestionOptions
) -> pa.Table:
    """`MarketArea.tracts`, from results of `aggregate_by_tract`. A tract with no rows has the bundled attributes."""
    rows = _concatenate_parts(parts)
    known = tract_attributes.load_tract_attributes(year)
    counties = known["tract"] // TRACTS_PER_COUNTY
    is_member = definition.flag_members(
        msa_keys=compute_msa_keys(known["msa"], counties), counties=counties, tracts=known["tract"]
    )
    # A state's file omits part of a multistate MSA.
    is_covered = np.isin(counties[is_member], rows["tract"] // TRACTS_PER_COUNTY)
    all_tracts = np.union1d(known["tract"][is_member][is_covered], rows["tract"])
    indices = np.searchsorted(all_tracts, rows["tract"])
    attributes = tract_attributes.look_up_tract_attributes(all_tracts, year)
    columns: dict[str, Any] = {"census_tract": [f"{tract:011}" for tract in all_tracts.tolist()]}
    for name in ("minority_share", "income_ratio"):
        attributes[name][indices] = np.nan
        np.fmax.at(attributes[name], indices, rows[name])
        columns[name] = pa.array(attributes[name], from_pandas=True)
    lender_sums, peer_sums, other_sums = (
        np.bincount(indices, sums, len(all_tracts)) for sums in rows["applications"].T
    )
    return pa.table(
        columns
        | tract_attributes.classify_tracts(attributes, year, options)
        | {"lender_applications": lender_sums, "peer_applications": peer_sums}
        | {"market_applications": peer_sums + other_sums}
    )
