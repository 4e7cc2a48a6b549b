"""Divide the market counts into market areas, classify their tracts and choose the peers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proxygap.tasks.common.checksums import describe_file
from proxygap.tasks.common.parallel import map_ordered
from proxygap.tasks.common.table_spill import TableSpill, release_pages_between
from proxygap.tasks.domain.issue import Issue
from proxygap.tasks.domain.lenders import LENDERS_PATH, get_lender_name, is_same_lender, resolve_lender_id
from proxygap.tasks.domain.market import (
    NON_METROPOLITAN,
    Market,
    MarketArea,
    MarketCounts,
    RowOrigin,
    flag_volume_peers,
)
from proxygap.tasks.domain.options import IngestionOptions
from proxygap.tasks.geography import tract_attributes
from proxygap.tasks.geography.area_aggregation import (
    Rows,
    aggregate_by_tract,
    aggregate_by_tract_class,
    build_class_table,
    locate_tracts,
    merge_class_counts,
    summarize_tracts,
)
from proxygap.tasks.geography.area_definitions import (
    AreaDefinition,
    count_by_msa_key,
    define_msa_area,
    define_named_areas,
)
from proxygap.tasks.geography.earlier_market import substitute_earlier_markets
from proxygap.tasks.geography.market_partitions import AreaRows, get_locations, partition_by_area
from proxygap.tasks.geography.market_rows import (
    MarketYear,
    count_applications,
    list_years,
    select_market_year,
)
from proxygap.tasks.validation import market as rules

BUNDLED_PATHS = (
    tract_attributes.FFIEC_PATH,
    tract_attributes.COUNTY_PATH,
    tract_attributes.ALL_AGES_PATH,
    LENDERS_PATH,
)


def build_market(counts: MarketCounts, options: IngestionOptions) -> Market:
    """The market areas in which the lender can be compared, with a warning for whatever cannot be."""
    issues = list(counts.issues)
    peer_ids = {text: resolve_lender_id(text, "--peer") for text in options.peers}
    undated_rows = (
        batch.select(["applications"]).filter(pc.equal(batch["year"], 0))
        for batch in release_pages_between(counts.batches)
    )
    issues += rules.UNDATED_MARKET_ROWS.evaluate(undated_count=count_applications(undated_rows))
    areas: list[MarketArea] = []
    spill = TableSpill()
    source_years: dict[int, int] = {}
    if options.allow_earlier_market:
        counts, source_years = substitute_earlier_markets(counts)
    for year in list_years(counts, RowOrigin.lender):
        is_studied = year and options.only_year in (None, year)
        if is_studied and (market_year := select_market_year(counts, year, options, issues)):
            issues += rules.EARLIER_MARKET_YEAR.evaluate(year=year, market_year=source_years.get(year, year))
            definitions = _define_areas(market_year, options, issues)
            for rows in partition_by_area(market_year, counts, definitions, options):
                earlier_batches = market_year.duplicate_batches if year in source_years else ()
                if area := _build_area(rows, earlier_batches, list(peer_ids.values()), options, issues):
                    spill.append_table(area.counts)
                    areas.append(replace(area, counts=pa.table({})))
    areas = [replace(area, counts=table) for area, table in zip(areas, spill.map_tables(), strict=True)]

    present_ids = {
        area.lender_ids[index] for area in areas for index in np.flatnonzero(area.is_peer).tolist()
    }
    absent_peers = [
        text
        for text, peer_id in peer_ids.items()
        if not any(is_same_lender(lei, peer_id) for lei in present_ids)
    ]
    issues += rules.ABSENT_PEERS.evaluate(peers=absent_peers if areas else [])
    issues += rules.FEW_PEERS.evaluate(
        areas=[f"{area.name} in {area.year}" for area in areas if area.is_peer.sum() < options.min_peers],
        min_peers=options.min_peers,
    )
    issues += rules.ADULT_TRACT_SHARES.evaluate(years=[area.year for area in areas])
    reference_tables = [describe_file(path) | {"origin": "bundled"} for path in BUNDLED_PATHS]
    if options.market_tracts:
        reference_tables.append(describe_file(options.market_tracts) | {"origin": "supplied"})
    return Market(
        lender_id=counts.lender_id,
        lender_name=get_lender_name(counts.lender_id),
        areas=sorted(_shorten_non_metropolitan_code(areas), key=lambda area: (area.year, area.code)),
        issues=issues,
        inputs=counts.inputs,
        reference_tables=reference_tables,
    )


def _shorten_non_metropolitan_code(areas: list[MarketArea]) -> list[MarketArea]:
    """HMDA's own five-digit code is kept where it is unambiguous."""
    codes = {area.code for area in areas if area.code.startswith(f"{NON_METROPOLITAN}-")}
    return [replace(area, code=str(NON_METROPOLITAN)) if {area.code} == codes else area for area in areas]


def _define_areas(
    market_year: MarketYear, options: IngestionOptions, issues: list[Issue]
) -> list[AreaDefinition]:
    year, lender_counts = market_year.year, count_by_msa_key(market_year.lender_rows)
    if options.market_areas or options.market_tracts:
        return define_named_areas(options, year, list(lender_counts))
    minimum = options.min_area_applications
    definitions = [define_msa_area(key, year) for key, count in lender_counts.items() if count >= minimum]
    issues += rules.NO_MARKET_AREA.evaluate(year=year, area_count=len(definitions), min_applications=minimum)
    return definitions


def _build_area(
    rows: AreaRows,
    earlier_batches: Sequence[pa.Table],
    peer_ids: Sequence[str],
    options: IngestionOptions,
    issues: list[Issue],
) -> MarketArea | None:
    """None if the lender cannot be compared in the area. Warnings are appended to `issues`.

    If the market's rows are copies of an earlier year's, `earlier_batches` are the lender's own rows among them.
    """
    definition, year, volumes = rows.definition, rows.year, rows.volumes.copy()
    label, side_counts = f"{definition.name} in {year}", np.array([volumes[0], volumes[1:].sum()])
    lender_count, market_count = map(int, side_counts)
    if problems := rules.UNSUPPORTED_AREA.evaluate(
        area=label, lender_count=lender_count, market_count=market_count
    ):
        issues += problems
        return None
    earlier_volume = count_applications(
        batch.filter(definition.flag_members(**get_locations(batch)) & (batch["tract"].to_numpy() > 0))
        for batch in earlier_batches
    )
    volumes[0] = earlier_volume or volumes[0]
    is_peer = _choose_peers(rows.lender_ids, volumes, peer_ids, options)
    aggregate_chunk = partial(_aggregate_chunk, is_peer=is_peer, year=year, options=options)
    counts, tracts, unclassified_counts = [], [], np.zeros(2)
    for chunk_counts, chunk_tracts, chunk_unclassified_counts in map_ordered(aggregate_chunk, rows.chunks):
        counts.append(chunk_counts)
        tracts.append(chunk_tracts)
        unclassified_counts += chunk_unclassified_counts
        # Merging only once the rows have tripled keeps the total work linear.
        if sum(len(part["lender"]) for part in counts) > 3 * len(counts[0]["lender"]):
            counts = [merge_class_counts(counts, options)]
    unclassified_share = float((unclassified_counts / side_counts).max())
    if problems := rules.UNCLASSIFIED_TRACTS.evaluate(area=label, unclassified_share=unclassified_share):
        issues += problems
        return None
    return MarketArea(
        year=year,
        code=definition.code,
        name=definition.name,
        counts=build_class_table(merge_class_counts(counts, options)),
        lender_ids=rows.lender_ids,
        lender_index=0,
        is_peer=is_peer,
        tracts=summarize_tracts(tracts, definition, year, options),
        unlocated_count=rows.unlocated_count,
        earlier_volume=earlier_volume,
    )


def _aggregate_chunk(
    rows: Rows, *, is_peer: NDArray[np.bool_], year: int, options: IngestionOptions
) -> tuple[Rows, Rows, NDArray[Any]]:
    """The sums by tract class and by tract, and the lender's and the market's applications in unknown tracts."""
    tracts = locate_tracts(rows, year)
    unclassified = np.flatnonzero(np.isnan(tracts.row_attributes["minority_share"]))
    return (
        aggregate_by_tract_class(rows, tracts, year, options),
        aggregate_by_tract(rows, tracts, is_peer),
        np.bincount(rows["lender"][unclassified] > 0, rows["applications"][unclassified], 2),
    )


def _choose_peers(
    lender_ids: Sequence[str], volumes: NDArray[Any], peer_ids: Sequence[str], options: IngestionOptions
) -> NDArray[np.bool_]:
    """The lender under study is at index 0. The rows with no lender id are never a peer."""
    if peer_ids:
        is_peer = np.array([any(is_same_lender(lei, peer_id) for peer_id in peer_ids) for lei in lender_ids])
    else:
        is_peer = flag_volume_peers(volumes, 0, options) & np.array(list(map(bool, lender_ids)))
    is_peer[0] = False
    return is_peer
