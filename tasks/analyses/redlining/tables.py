"""Build the tables `redlining`, `peers` and `market_tracts`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from proxygap.tasks.analyses.declaration import AnalysisContext, Tables
from proxygap.tasks.analyses.redlining import statistics
from proxygap.tasks.analyses.redlining.statistics import BENCHMARKS, MEASURES, Columns
from proxygap.tasks.common.table_spill import release_pages_between
from proxygap.tasks.domain.lenders import get_lender_name
from proxygap.tasks.domain.market import TRACT_CLASSES, MarketArea
from proxygap.tasks.domain.options import MarketOptions
from proxygap.tasks.report.schema import build_table, get_schema


def build_redlining_tables(context: AnalysisContext) -> Tables:
    """The three tables, and those of any branches, if the study has a market area."""
    market, options = context.scored.applications.market, context.options
    if not market or not market.areas:
        return {}
    tract_tables = [_build_tract_rows(area) for area in market.areas]
    tables = {
        "redlining": build_table("redlining", _list_comparison_rows(market.areas, options)),
        "peers": build_table(
            "peers", [row for area in release_pages_between(market.areas) for row in _list_peer_rows(area)]
        ),
        "market_tracts": pa.concat_tables(tract_tables).combine_chunks(),
    }
    if options.branches:
        from proxygap.tasks.analyses.redlining.branches import build_branch_tables

        tables |= build_branch_tables(options.branches, market.lender_id, tables["market_tracts"], options)
    return tables


def _get_area_keys(area: MarketArea) -> dict[str, Any]:
    return {"activity_year": area.year, "market_area": area.code, "market_area_name": area.name}


def _compare_area(area: MarketArea, options: MarketOptions) -> Columns:
    """Columns of shape (tract classes, measures, benchmarks)."""
    is_ranked = area.is_peer
    if not options.peers:
        volumes = area.compute_volumes()
        is_ranked = statistics.choose_ranked_lenders(
            volumes, area.lender_index, area.is_peer, area.flag_identified_lenders(), options.min_peers
        )
    return statistics.stack_columns(
        [
            statistics.compare_lender(
                statistics.count_loans(area, measure), area.lender_index, area.is_peer, is_ranked
            )
            for measure in MEASURES
        ],
        axis=1,
    )


def _list_comparison_rows(areas: Sequence[MarketArea], options: MarketOptions) -> list[dict[str, Any]]:
    columns = statistics.stack_columns(
        [_compare_area(area, options) for area in release_pages_between(areas)], axis=0
    )
    latest_index_by_code: dict[str, int] = {}
    previous_indices = []
    for index, area in enumerate(areas):
        previous_indices.append(latest_index_by_code.get(area.code, -1))
        latest_index_by_code[area.code] = index
    columns |= statistics.flag_shortfalls(columns, options)
    columns |= statistics.compute_gap_changes(columns, np.array(previous_indices))
    rows = []
    for cell in np.ndindex(columns["p_value"].shape):
        area = areas[cell[0]]
        rows.append(
            _get_area_keys(area)
            | {
                "tract_class": TRACT_CLASSES[cell[1]],
                "measure": MEASURES[cell[2]],
                "benchmark": BENCHMARKS[cell[3]],
            }
            | {name: values[cell].item() for name, values in columns.items()}
            | {"lender_without_tract": area.unlocated_count}
            | {"has_few_peers": bool(area.is_peer.sum() < options.min_peers)}
        )
    return rows


def _list_peer_rows(area: MarketArea) -> list[dict[str, Any]]:
    """The area's peers, largest first."""
    volumes = area.compute_volumes()
    peers = sorted(
        (-volumes[index], area.lender_ids[index]) for index in np.flatnonzero(area.is_peer).tolist()
    )
    return [
        _get_area_keys(area) | {"lei": lei, "name": get_lender_name(lei), "applications": -negated_volume}
        for negated_volume, lei in peers
    ]


def _build_tract_rows(area: MarketArea) -> pa.Table:
    table, schema = area.tracts, get_schema("market_tracts")
    for name, value in _get_area_keys(area).items():
        table = table.append_column(name, pa.repeat(value, len(table)))
    return table.select(schema.names).cast(schema)
