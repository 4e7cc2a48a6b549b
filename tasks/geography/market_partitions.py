"""Partition one year's market counts by market area, in one pass whose result need not fit in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proxygap.tasks.common.parallel import map_ordered
from proxygap.tasks.common.table_spill import TableSpill, release_pages_between
from proxygap.tasks.domain.market import MarketCounts
from proxygap.tasks.domain.options import IngestionOptions
from proxygap.tasks.geography.area_aggregation import SUM_COLUMNS, Rows
from proxygap.tasks.geography.area_definitions import AreaDefinition, compute_msa_keys
from proxygap.tasks.geography.market_rows import MarketYear, count_applications

CHUNK_ROWS = 1 << 17
MAX_MAPPED_BATCHES = 16  # reading a few rows of a spilled batch can map megabytes of it
KEY_COLUMNS = ("tract", "minority_percent", "income_percent", "status", "product")


@dataclass(frozen=True, kw_only=True)
class AreaRows:
    """The applications of one market area and year that have a tract."""

    definition: AreaDefinition
    year: int
    lender_ids: Sequence[str]  # the lender under study, and then each other one that has rows
    volumes: NDArray[np.float64]  # applications, with shape (len(lender_ids),)
    chunks: Iterator[Rows]  # `lender` is an index into `lender_ids`
    unlocated_count: int  # the lender's applications in the area that have no tract


def get_locations(rows: pa.Table) -> dict[str, NDArray[Any]]:
    """The arguments of `AreaDefinition.flag_members`."""
    return {
        "msa_keys": compute_msa_keys(rows["msa"].to_numpy(), rows["county"].to_numpy()),
        "counties": rows["county"].to_numpy(),
        "tracts": rows["tract"].to_numpy(),
    }


def partition_by_area(
    market_year: MarketYear,
    counts: MarketCounts,
    definitions: Sequence[AreaDefinition],
    options: IngestionOptions,
) -> Iterator[AreaRows]:
    """The rows of each of `definitions`, which may overlap."""
    if not definitions:
        return
    other_ids, lender_rows = _list_lender_ids(counts.batches), market_year.lender_rows

    def sort_batch(batch: pa.Table) -> tuple[pa.Table, NDArray[np.intp]]:
        """The rows of each area in turn, and each area's offset. `lender` is 0, or 1 plus an index in `other_ids`."""
        locations = get_locations(batch)
        has_tract = locations["tracts"] > 0
        area_indices = [np.flatnonzero(area.flag_members(**locations) & has_tract) for area in definitions]
        indices = np.concatenate(area_indices)
        names = (*KEY_COLUMNS, *options.attributes, *SUM_COLUMNS)
        columns = {name: batch[name].to_numpy().take(indices) for name in names}
        columns["product"] &= market_year.product_mask
        columns["lender"] = np.zeros(len(indices), np.int32)
        if batch is not lender_rows:
            leis = batch["lei"].combine_chunks()
            lender_indices = pc.index_in(leis.dictionary, other_ids).to_numpy() + 1
            columns["lender"] = lender_indices.take(leis.indices.to_numpy().take(indices))
        return pa.table(columns), np.cumsum([0, *map(len, area_indices)])

    spill, offsets = TableSpill(), []
    for rows, batch_offsets in map_ordered(
        sort_batch, chain([lender_rows], market_year.iterate_other_batches())
    ):
        spill.append_table(rows)
        offsets.append(batch_offsets)
    batches, all_ids = spill.map_tables(), [counts.lender_id, *other_ids.to_pylist()]
    unlocated_rows = lender_rows.filter(pc.equal(lender_rows["tract"], 0))
    for index, definition in enumerate(definitions):
        rows = pa.concat_tables(
            batch[edges[index] : edges[index + 1]] for batch, edges in zip(batches, offsets, strict=True)
        )
        volumes = np.zeros(len(all_ids))
        for chunk in _iterate_chunks(rows.select(["lender", "applications"])):
            volumes += np.bincount(chunk["lender"], chunk["applications"], len(all_ids))
        is_present = (volumes > 0) | (np.arange(len(all_ids)) == 0)
        is_unlocated = definition.flag_members(**get_locations(unlocated_rows))
        yield AreaRows(
            definition=definition,
            year=market_year.year,
            lender_ids=[all_ids[lender] for lender in np.flatnonzero(is_present)],
            volumes=volumes[is_present],
            chunks=_renumber_lenders(_iterate_chunks(rows), np.cumsum(is_present) - 1),
            unlocated_count=count_applications([unlocated_rows.filter(is_unlocated)]),
        )


def _list_lender_ids(batches: Sequence[pa.Table]) -> pa.Array:
    """The sorted ids in the dictionaries of `lei`."""
    lender_ids = pa.array([], pa.string())
    for batch in release_pages_between(batches):
        dictionaries = [chunk.dictionary for chunk in batch["lei"].chunks]
        lender_ids = pc.unique(pa.chunked_array([lender_ids, *dictionaries]))
    return lender_ids.sort()


def _iterate_chunks(rows: pa.Table) -> Iterator[Rows]:
    for start in range(0, len(rows), CHUNK_ROWS):
        batches = rows[start : start + CHUNK_ROWS].to_batches()
        offsets = release_pages_between(range(0, len(batches), MAX_MAPPED_BATCHES))
        chunk = pa.Table.from_batches(
            [pa.concat_batches(batches[offset : offset + MAX_MAPPED_BATCHES]) for offset in offsets]
        )
        yield {name: chunk[name].to_numpy() for name in chunk.column_names}


def _renumber_lenders(chunks: Iterator[Rows], new_indices: NDArray[Any]) -> Iterator[Rows]:
    return (chunk | {"lender": new_indices.take(chunk["lender"])} for chunk in chunks)
