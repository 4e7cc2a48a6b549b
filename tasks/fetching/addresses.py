"""TIGER/Line address ranges and faces, one county at a time, cached as address indexes."""

import csv
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

from proxygap import data
from proxygap.tasks.common.cache import get_cache_directory
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.counties import TRACTS_PER_COUNTY, find_county_by_name
from proxygap.tasks.domain.states import CONNECTICUT, PUERTO_RICO, State, find_state
from proxygap.tasks.fetching.census import CENSUS_BUREAU_URL, validate_zip
from proxygap.tasks.fetching.download import Downloader

# By census vintage, the TIGER/Line release whose faces have that census's blocks.
TIGER_RELEASES = {2010: 2019, 2020: 2025}
TIGER_PATH = "geo/tiger/TIGER{release}/{directory}/tl_{release}_{county:05}_{layer}.zip"


def fetch_addresses(
    states: Sequence[str],
    counties: Sequence[str] = (),
    vintage: int = 2020,
    downloader: Downloader | None = None,
) -> list[Path]:
    """Cache the address index of each of `counties` (all of `states` by default), and return the paths.

    A county is a name, or a code of three or five digits. The downloaded shapefiles are not kept.
    """
    from proxygap.tasks.geography.addresses.index import build_address_index

    if vintage not in TIGER_RELEASES:
        raise InputError(f"Address ranges have the vintages {' and '.join(map(str, TIGER_RELEASES))}.")
    downloader = downloader or Downloader()

    def write_index(county: int, temporary_path: Path) -> None:
        archives = []
        for layer in ("addrfeat", "faces"):
            path = TIGER_PATH.format(
                release=TIGER_RELEASES[vintage], directory=layer.upper(), county=county, layer=layer
            )
            archives.append(temporary_path.with_name(Path(path).name))
            downloader.download_file(f"{CENSUS_BUREAU_URL}/{path}", archives[-1], validate_zip)
        build_address_index(archives[0], archives[1], temporary_path)

    return [
        downloader.get_cached_file(
            get_cache_directory("addresses", vintage, f"{county:05}.parquet"), partial(write_index, county)
        )
        for county in _select_counties(list(map(find_state, states)), counties, vintage)
    ]


def _select_counties(states: Sequence[State], counties: Sequence[str], vintage: int) -> list[int]:
    if not (states or counties):
        raise InputError("Name a state with --state, or a county's five-digit code with --county.")
    state_codes = {state.fips for state in states}
    published = [
        county for county in list_tiger_counties(vintage) if not states or county // 1000 in state_codes
    ]
    selected: list[int] = []
    for text in map(str, counties):
        if not text.strip().isdecimal():
            codes = {find_county_by_name(state, text) for state in state_codes}
        else:
            codes = {int(text)} if int(text) >= 1000 else {state * 1000 + int(text) for state in state_codes}
        if len(matches := codes.intersection(published)) != 1:
            raise InputError(
                f"--county {text} does not name one county of the {TIGER_RELEASES[vintage]} TIGER/Line files"
                f"{' in ' + ', '.join(state.postal for state in states) if states else ''}. "
                "Give its five-digit code, or its name and one --state."
            )
        selected += matches
    return list(dict.fromkeys(selected)) or published


def list_tiger_counties(vintage: int) -> list[int]:
    """The five-digit codes of the counties in the release for `vintage`, which has the changes since the census."""
    counties = _read_tract_counties(vintage)
    if vintage == 2020:  # Connecticut's planning regions replaced its counties
        regions = {int(row["geoid"]) // TRACTS_PER_COUNTY for row in _read_rows("connecticut_tracts.csv")}
        return sorted({county for county in counties if county // 1000 != CONNECTICUT} | regions)
    counties |= {county for county in _read_tract_counties(2020) if county // 1000 == PUERTO_RICO}
    new_codes = {
        int(row["census_id"]) // TRACTS_PER_COUNTY: int(row["hmda_id"]) // TRACTS_PER_COUNTY
        for row in _read_rows("renumbered_tracts.csv")
    }
    return sorted({new_codes.get(county, county) for county in counties})


def _read_tract_counties(vintage: int) -> set[int]:
    tracts = pq.ParquetFile(data.FOLDER / f"tract_{vintage}.parquet").read(["geoid"])["geoid"]
    return {int(tract) // TRACTS_PER_COUNTY for tract in tracts.to_pylist()}


def _read_rows(file_name: str) -> list[dict[str, str]]:
    return list(csv.DictReader((data.FOLDER / file_name).read_text().splitlines()))
