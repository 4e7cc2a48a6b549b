"""A lender's market: the applications of every lender, aggregated, in each market area and year."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from proxygap.tasks.domain.groups import GROUPS
from proxygap.tasks.domain.issue import Issue
from proxygap.tasks.domain.options import MarketOptions
from proxygap.tasks.domain.statuses import APPROVED, DECIDED

NON_METROPOLITAN = 99999  # the MSA/MD code of every state's non-metropolitan counties
ALL_AREAS = "all"  # the `market_area` of a row that pools every area
PRICE_COLUMN = "rate_spread"  # reverse redlining compares it, even if no --outcome names it
FIRST_YEAR_OF_FULL_PRICING = 2018  # earlier HMDA has a rate spread only for higher-priced loans
TRACT_CLASS_LABELS = {
    "majority_minority": "majority-minority",
    "high_minority": "high-minority",
    "majority_black_hispanic": "majority Black and Hispanic",
    "majority_black": "majority-Black",
    "majority_hispanic": "majority-Hispanic",
    "low_moderate_income": "low- and moderate-income",
}
TRACT_CLASSES = tuple(TRACT_CLASS_LABELS)

# The column `product` packs HMDA's code for each of these into one byte, with 0 for unknown.
PRODUCT_ROLES = (
    "loan_type",
    "loan_purpose",
    "lien_status",
    "occupancy_type",
    "open_end_line_of_credit",
    "reverse_mortgage",
)
PRODUCT_SHIFTS = {role: 8 * index for index, role in enumerate(PRODUCT_ROLES)}
PRODUCT_CODE_MASK = 0xFF
RATE_SPREAD_SCALE = 10**6  # `MarketCounts` holds rate spreads as integer multiples of its inverse


class RowOrigin(IntEnum):
    other_lender = 0
    lender = 1
    lender_in_market = 2  # the lender's row in a file of --market, which duplicates one of its own


@dataclass(frozen=True, kw_only=True)
class MarketCounts:
    """Applications as the files state them, reduced to the few numbers that a market comparison needs.

    The keys are `lei`, `origin`, `year`, `county`, `tract`, `is_bare_tract`, `msa` (0 if absent), `minority_percent`
    and `income_percent` (-1 if absent), `status`, `product`, and the reported group under each attribute's name.
    The sums are `applications`, `rate_spread_sum` and `rate_spread_count`.
    """

    lender_id: str
    batches: Sequence[pa.Table]  # from a `TableSpill`
    issues: Sequence[Issue]
    inputs: Sequence[Mapping[str, Any]]  # the manifest entries of the --market files


def flag_volume_peers(volumes: NDArray[Any], lender_index: int, options: MarketOptions) -> NDArray[np.bool_]:
    """The other lenders whose `volumes` are within the peer limits, inclusive, of the one at `lender_index`."""
    ratios = volumes / volumes[lender_index]
    is_other = np.arange(len(volumes)) != lender_index
    return is_other & (ratios >= options.min_peer_volume) & (ratios <= options.max_peer_volume)


@dataclass(frozen=True, kw_only=True)
class MarketArea:
    """One market area in one year.

    `counts` has a row for each distinct `lender` (an index into `lender_ids`), `status`, `product`, boolean for each
    of TRACT_CLASSES, and reported group under each attribute's name. Its sums are `applications`, and
    `rate_spread_sum` and `rate_spread_count` on originations.
    """

    year: int
    code: str  # the column `market_area`
    name: str
    counts: pa.Table  # from a `TableSpill`
    lender_ids: Sequence[str]
    lender_index: int  # of the lender under study
    is_peer: NDArray[np.bool_]  # shape (len(lender_ids),)
    tracts: pa.Table  # every tract of the area, in the columns of `market_tracts` that follow its keys
    unlocated_count: int  # the lender's applications in the area that have no tract
    earlier_volume: int = 0  # if the market is an earlier year's, the lender's applications in that year

    def compute_volumes(self) -> NDArray[np.float64]:
        """Each lender's applications, by which peers are chosen. Returns shape (len(lender_ids),)."""
        volumes = self.sum_by_lender(self.counts["applications"].to_numpy())
        volumes[self.lender_index] = self.earlier_volume or volumes[self.lender_index]
        return volumes

    def flag_identified_lenders(self) -> NDArray[np.bool_]:
        """False for the one entry of `lender_ids` that pools the rows with no lender id, if there is one."""
        return np.array(list(map(bool, self.lender_ids)))

    def sum_by_lender(self, values: NDArray[Any]) -> NDArray[Any]:
        """Sum `values`, which has one element for each row of `counts`. Returns shape (len(lender_ids),)."""
        return np.bincount(self.counts["lender"].to_numpy(), values, len(self.lender_ids))

    def sum_group_outcomes(self, attribute: str) -> Mapping[str, NDArray[np.float64]]:
        """`decisions`, `approvals`, `rate_spread_sum` (in percent) and `rate_spread_count` by reported group.

        Each has shape (len(lender_ids), len(GROUPS[attribute])). Companies and unreported groups are omitted.
        """
        status, applications = self.counts["status"].to_numpy(), self.counts["applications"].to_numpy()
        values = {
            "decisions": applications * np.isin(status, DECIDED),
            "approvals": applications * np.isin(status, APPROVED),
            "rate_spread_sum": self.counts["rate_spread_sum"].to_numpy(),
            "rate_spread_count": self.counts["rate_spread_count"].to_numpy(),
        }
        groups, group_count = self.counts[attribute].to_numpy(), len(GROUPS[attribute])
        shape = (len(self.lender_ids), group_count + 1)  # the last column collects the omitted rows
        cells = self.counts["lender"].to_numpy() * shape[1] + np.where(groups < 0, group_count, groups)
        return {
            name: np.bincount(cells, column, shape[0] * shape[1]).reshape(shape)[:, :-1].astype(float)
            for name, column in values.items()
        }


@dataclass(frozen=True, kw_only=True)
class Market:
    """The lender under study, and the market areas in which it can be compared."""

    lender_id: str  # its LEI or, before 2018, its agency code and respondent id
    lender_name: str | None
    areas: Sequence[MarketArea]  # by year and code; empty if `issues` says that no comparison is possible
    issues: Sequence[Issue] = ()
    inputs: Sequence[Mapping[str, Any]] = ()  # the manifest entries of the --market files
    reference_tables: Sequence[Mapping[str, Any]] = ()  # likewise, of the bundled tables and the tract list
