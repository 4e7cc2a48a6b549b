"""Match the applications to census areas, in the table `matched_areas`."""

from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.csv as arrow_csv

from proxygap import data
from proxygap.tasks.common.checksums import describe_file
from proxygap.tasks.common.database import Database
from proxygap.tasks.domain.applications import Applications, CensusProvenance
from proxygap.tasks.domain.options import GeographyOptions
from proxygap.tasks.domain.source_profile import SourceProfile
from proxygap.tasks.domain.statuses import APPROVED, DECIDED
from proxygap.tasks.geography.census_tables import (
    SUPPLIED_VINTAGE,
    VINTAGES,
    CensusTable,
    concatenate_census_tables,
    load_stored_tables,
)
from proxygap.tasks.geography.supplied_census import read_supplied_census
from proxygap.tasks.geography.vintages import (
    VintageMatch,
    choose_vintages,
    get_national_vintage,
    validate_tracts,
)
from proxygap.tasks.validation.geography import AMBIGUOUS_TRACT_FORMAT, CFPB_ZIP_VINTAGE

# The types equal those of the join keys, since a join through a cast is slow.
VINTAGE_SCHEMA = pa.schema(
    {"source": pa.int32(), "year": pa.int16(), "vintage": pa.int16(), "national_vintage": pa.int16()}
)


def join_census(applications: Applications, options: GeographyOptions) -> CensusProvenance:
    """Create `matched_areas`, which gives each geographic key of `applications` its finest populated census area.

    Return the vintages and tables used. Raise InputError if the tracts do not fit the vintage of their year.
    """
    database, sources = applications.database, applications.sources
    database.run_query(
        "geography/create_stated_keys", decided=list(map(int, DECIDED)), approved=list(map(int, APPROVED))
    )
    tables = _load_census_areas(database, options)
    code_sources = _find_code_sources(database, sources, options)
    database.run_query("geography/create_stated_areas", code_sources=code_sources)

    match_rows = database.run_query("geography/count_vintage_matches", supplied=SUPPLIED_VINTAGE)
    matches = [VintageMatch(**row) for row in match_rows.to_pylist()]
    states_by_vintage = {
        vintage: frozenset(state for table in tables if table.vintage == vintage for state in table.states)
        for vintage in VINTAGES
    }
    vintages = choose_vintages(matches, sources, states_by_vintage, options)
    validate_tracts(matches, sources, vintages, states_by_vintage, options)

    vintage_rows = [
        {
            "source": source,
            "year": year,
            "vintage": vintage,
            "national_vintage": get_national_vintage(vintage, year, options),
        }
        for (source, year), vintage in vintages.items()
    ]
    database.run_query(
        "geography/create_matched_areas",
        vintages=pa.Table.from_pylist(vintage_rows, VINTAGE_SCHEMA),
        supplied=SUPPLIED_VINTAGE,
        vintage_of_zips=SUPPLIED_VINTAGE if options.census else 2020,
    )
    if options.cfpb:
        (mismatches,) = database.run_query("geography/count_zip_vintage_mismatches").to_pylist()
        CFPB_ZIP_VINTAGE.evaluate(**mismatches)
    return _build_provenance(tables, matches, vintages, options)


def _load_census_areas(database: Database, options: GeographyOptions) -> list[CensusTable]:
    """Create `census_areas`, `area_probabilities` and `area_ids`, and return the tables that were loaded."""
    (stated,) = database.run_query("geography/list_stated_levels").to_pylist()
    if options.census:  # the stored tracts then serve only to validate the supplied table's vintage
        tables = [*load_stored_tables({"tract"}), read_supplied_census(options.census)]
    else:
        tables = load_stored_tables({"tract", *(level for level in ("block_group", "zip") if stated[level])})
    database.run_query(
        "geography/create_census_areas",
        census_counts=concatenate_census_tables(tables, stated["states"]),
        connecticut_tracts=arrow_csv.read_csv(data.FOLDER / "connecticut_tracts.csv"),
        supplied=SUPPLIED_VINTAGE,
    )
    database.run_query("geography/create_area_probabilities")
    renumbered = arrow_csv.read_csv(data.FOLDER / "renumbered_tracts.csv")
    database.run_query("geography/create_area_ids", renumbered_tracts=renumbered, supplied=SUPPLIED_VINTAGE)
    return tables


def _build_provenance(
    tables: Sequence[CensusTable],
    matches: Sequence[VintageMatch],
    vintages: Mapping[tuple[int, int], int],
    options: GeographyOptions,
) -> CensusProvenance:
    """Record each year's vintage, and the `tables` that cover a state with applications."""
    used_states, year_vintages = set(), set()
    for match in matches:
        vintage = (not options.census and match.geocoded_vintage) or vintages[match.source, match.year]
        used_states.add((vintage, match.state))
        year_vintages.add((match.year or options.year or 0, vintage))
    return CensusProvenance(
        vintages=[
            {"year": year or None, "vintage": "supplied" if vintage == SUPPLIED_VINTAGE else vintage}
            for year, vintage in sorted(year_vintages)
        ],
        tables=[
            {
                **describe_file(table.path),
                "origin": table.origin,
                "vintage": None if options.census else table.vintage,
            }
            for table in tables
            if not table.states or any((table.vintage, state) in used_states for state in table.states)
        ],
    )


def _find_code_sources(
    database: Database, sources: Sequence[SourceProfile], options: GeographyOptions
) -> list[int]:
    """Return the indices of the sources whose bare tracts are six-digit codes without their leading zeros."""
    if options.tract_format:
        return list(range(len(sources))) if options.tract_format == "code" else []
    counts_by_source = {
        row.pop("source"): row
        for row in database.run_query("geography/count_tract_format_matches").to_pylist()
    }
    for index, counts in counts_by_source.items():
        AMBIGUOUS_TRACT_FORMAT.evaluate(name=sources[index].name, **counts)
    return [index for index, counts in counts_by_source.items() if counts["code_count"]]
