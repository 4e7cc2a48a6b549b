"""Build the table `peer_gaps` from the market's sums by lender and reported group."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from proxygap.tasks.analyses.declaration import AnalysisContext, Tables
from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.common.table_spill import release_pages_between
from proxygap.tasks.domain.market import ALL_AREAS, FIRST_YEAR_OF_FULL_PRICING, MarketArea
from proxygap.tasks.domain.minimum_counts import MIN_PEER_GAP_APPLICATIONS
from proxygap.tasks.domain.options import AnalysisOptions
from proxygap.tasks.report.schema import build_table

# The arrays of `MarketArea.sum_group_outcomes` by name, for one lender. Each has shape (groups,).
GroupSums = Mapping[str, Floats]


class PeerOutcome(NamedTuple):
    name: str
    sum_key: str
    count_key: str
    adverse_sign: int  # of a gap that disfavors the group
    first_year: int


PEER_OUTCOMES = (
    PeerOutcome("approval", "approvals", "decisions", 1, 0),
    PeerOutcome("rate_spread", "rate_spread_sum", "rate_spread_count", -1, FIRST_YEAR_OF_FULL_PRICING),
)


def build_peer_gap_table(context: AnalysisContext) -> Tables:
    """Rows for each market area and year, preceded by those for ALL_AREAS in a year that has several."""
    market, options = context.scored.applications.market, context.options
    if market is None or not market.areas:
        return {}
    # A file of originations alone has no approval gap, rather than one of zero.
    has_approval_gap = any(prepared.description.kind == "approval" for prepared in context.outcomes)
    outcomes = [outcome for outcome in PEER_OUTCOMES if has_approval_gap or outcome.name != "approval"]
    rows = []
    for year, year_areas in groupby(market.areas, lambda area: area.year):
        areas = list(year_areas)
        area_sums = [_sum_by_lender(area, options.attributes[0]) for area in release_pages_between(areas)]
        scopes = [(area.code, area.name, sums) for area, sums in zip(areas, area_sums, strict=True)]
        if len(areas) > 1:
            scopes.insert(0, (ALL_AREAS, f"{len(areas)} market areas", _merge_area_sums(area_sums)))
        for code, name, sums_by_lender in scopes:
            keys = {"activity_year": year, "market_area": code, "market_area_name": name}
            for outcome in outcomes:
                if year >= outcome.first_year:
                    rows += [keys | row for row in _compare_gaps(sums_by_lender, outcome, options)]
    return {"peer_gaps": build_table("peer_gaps", rows)}


def _sum_by_lender(area: MarketArea, attribute: str) -> dict[str | None, GroupSums]:
    """The lender's sums under the first key, None, and each peer's under its id."""
    sums = area.sum_group_outcomes(attribute)
    indices: dict[str | None, int] = {None: area.lender_index}
    indices |= {area.lender_ids[index]: index for index in np.flatnonzero(area.is_peer).tolist()}
    return {key: {name: values[index] for name, values in sums.items()} for key, index in indices.items()}


def _merge_area_sums(area_sums: Sequence[Mapping[str | None, GroupSums]]) -> dict[str | None, GroupSums]:
    """A peer contributes its applications in the areas where it is a peer."""
    merged: dict[str | None, GroupSums] = {}
    for sums_by_lender in area_sums:
        for key, sums in sums_by_lender.items():
            merged[key] = {name: values + merged.get(key, {}).get(name, 0) for name, values in sums.items()}
    return merged


def _compute_gaps(totals: Floats, counts: Floats, reference_index: int) -> Floats:
    """The reference group's mean minus each group's, along the last axis. NaN where either count is too small."""
    means = totals / np.where(counts >= MIN_PEER_GAP_APPLICATIONS, counts, np.nan)
    return means[..., [reference_index]] - means


def _compare_gaps(
    sums_by_lender: Mapping[str | None, GroupSums], outcome: PeerOutcome, options: AnalysisOptions
) -> Iterator[dict[str, Any]]:
    reference_index = options.groups.index(options.reference_group)
    # Shape (1 + peers, groups), with the lender first.
    totals = np.array([sums[outcome.sum_key] for sums in sums_by_lender.values()])
    counts = np.array([sums[outcome.count_key] for sums in sums_by_lender.values()])
    gaps = _compute_gaps(totals, counts, reference_index)
    pooled_gaps = _compute_gaps(totals[1:].sum(axis=0), counts[1:].sum(axis=0), reference_index)
    for index, group in enumerate(options.groups):
        if index == reference_index:
            continue
        lender_gap, peer_gaps = gaps[0, index], gaps[1:, index]
        peer_gaps = peer_gaps[~np.isnan(peer_gaps)]
        # 1 for a peer whose gap is less adverse than the lender's, -1 for more, and NaN if the lender has none.
        signs = np.sign(outcome.adverse_sign * (lender_gap - peer_gaps))
        yield {
            "outcome": outcome.name,
            "applicant_group": group,
            "reference_group": options.reference_group,
            "applications": counts[0, index],
            "reference_applications": counts[0, reference_index],
            "lender_gap": lender_gap,
            "pooled_peer_gap": pooled_gaps[index],
            "median_peer_gap": np.median(peer_gaps) if len(peer_gaps) else None,
            "ranked_peers": len(peer_gaps),
            "gap_percentile": (signs.mean() + 1) / 2 if len(peer_gaps) else None,
        }
