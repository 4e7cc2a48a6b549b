"""The census counts available to a run: bundled, fetched or supplied by the user."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from proxygap import data
from proxygap.tasks.common.cache import list_cached_files
from proxygap.tasks.domain.groups import RACES
from proxygap.tasks.domain.states import PUERTO_RICO, STATES, find_state

VINTAGES = (2000, 2010, 2020)
SUPPLIED_VINTAGE = 1  # the vintage of a table given with --census
COUNT_COLUMNS = (*RACES, "other")


@dataclass(frozen=True, kw_only=True)
class CensusTable:
    path: Path
    origin: str  # bundled, fetched or supplied
    vintage: int
    states: frozenset[int]  # FIPS codes; empty for a ZIP code table or a supplied table
    counts: pa.Table  # geoid, level and COUNT_COLUMNS


def load_stored_tables(levels: Collection[str]) -> list[CensusTable]:
    """Load the fetched tables, and the bundled tables of `levels`. A fetched state replaces its bundled rows."""
    tables = []
    for vintage in VINTAGES:
        bundled_states = frozenset(STATES)
        fetched_paths = list_cached_files("census", vintage, "*.parquet")
        for path in fetched_paths:
            states = frozenset([find_state(path.stem).fips])
            counts = pq.ParquetFile(path).read()
            tables.append(
                CensusTable(path=path, origin="fetched", vintage=vintage, states=states, counts=counts)
            )
            bundled_states -= states
        for level in ("tract", "block_group"):
            path = data.FOLDER / f"{level}_{vintage}.parquet"
            if level not in levels or not path.exists():
                continue
            counts = _read_bundled_counts(path, level)
            if fetched_paths:
                counts = _filter_states(counts, bundled_states)
            # The bundled 2010 tables omit Puerto Rico.
            states = bundled_states - {PUERTO_RICO} if vintage == 2010 else bundled_states
            tables.append(
                CensusTable(path=path, origin="bundled", vintage=vintage, states=states, counts=counts)
            )
    if "zip" in levels:
        path = data.FOLDER / "zcta_2020.parquet"
        counts = _read_bundled_counts(path, "zip")
        tables.append(
            CensusTable(path=path, origin="bundled", vintage=2020, states=frozenset(), counts=counts)
        )
    return tables


def list_fetched_boundaries(vintage: int) -> list[Path]:
    """Return the boundary files that `proxygap fetch boundaries` cached for `vintage`."""
    return list_cached_files("boundaries", vintage, "*.zip")


def concatenate_census_tables(tables: Collection[CensusTable], states: Collection[int]) -> pa.Table:
    """Build `census_counts` for create_census_areas.sql. Tables that list their states are filtered to `states`."""
    parts = [
        (table.vintage, _filter_states(table.counts, states) if table.states else table.counts)
        for table in tables
    ]
    return pa.concat_tables(
        pa.table(
            {
                "vintage": pa.repeat(pa.scalar(vintage, pa.int16()), len(counts)),
                "level": counts["level"].cast(pa.string()),
                "geoid": counts["geoid"].cast(pa.int64()),
                **{name: counts[name].cast(pa.float64()) for name in COUNT_COLUMNS},
            }
        )
        for vintage, counts in parts
    )


def _filter_states(counts: pa.Table, states: Collection[int]) -> pa.Table:
    codes = pa.array([f"{state:02}" for state in states], pa.string())
    return counts.filter(pc.is_in(pc.utf8_slice_codeunits(counts["geoid"], 0, 2), codes))


@cache
def _read_bundled_counts(path: Path, level: str) -> pa.Table:
    counts = pq.ParquetFile(path).read()
    return counts.append_column("level", pa.repeat(level, len(counts)))
