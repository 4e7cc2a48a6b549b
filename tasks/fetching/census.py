"""Census counts and tract boundaries, one state at a time, from URLs that need no API key."""

import zipfile
import zlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

from proxygap.tasks.common.cache import get_cache_directory
from proxygap.tasks.common.errors import InputError, UnavailableError
from proxygap.tasks.domain.states import STATES, State, find_state
from proxygap.tasks.fetching.download import Downloader
from proxygap.tasks.geography.census_tables import VINTAGES
from proxygap.tasks.geography.redistricting import read_redistricting

CENSUS_BUREAU_URL = "https://www2.census.gov"
REDISTRICTING_PATHS = {
    2020: [
        "programs-surveys/decennial/2020/data/01-Redistricting_File--PL_94-171/{name}/{postal}2020.pl.zip"
    ],
    2010: ["census_2010/01-Redistricting_File--PL_94-171/{name}/{postal}2010.pl.zip"],
    2000: [
        "census_2000/datasets/redistricting_file--pl_94-171/{name}/{postal}geo.upl.zip",
        "census_2000/datasets/redistricting_file--pl_94-171/{name}/{postal}00002.upl.zip",
    ],
}
# TIGER files, since the cartographic ones simplify edges and so misplace points.
TIGER_PATHS = {
    2020: "geo/tiger/TIGER2020/TRACT/tl_2020_{fips:02}_tract.zip",
    2010: "geo/tiger/TIGER2010/TRACT/2010/tl_2010_{fips:02}_tract10.zip",
    2000: "geo/tiger/TIGER2010/TRACT/2000/tl_2010_{fips:02}_tract00.zip",
}


def fetch_census(
    vintage: int, states: Sequence[str] = (), downloader: Downloader | None = None
) -> list[Path]:
    """Cache the population counts by area of each of `states` (all by default), and return the Parquet paths."""
    downloader = downloader or Downloader()

    def write_counts(state: State, temporary_path: Path) -> None:
        archives = []
        for index, path in enumerate(REDISTRICTING_PATHS[vintage]):
            archives.append(temporary_path.with_name(f"{index}.zip"))
            url = f"{CENSUS_BUREAU_URL}/{path.format(name=state.name.replace(' ', '_'), postal=state.postal.lower())}"
            downloader.download_file(url, archives[-1], validate_zip)
        pq.write_table(read_redistricting(archives, vintage, state), temporary_path)

    return [
        downloader.get_cached_file(
            get_cache_directory("census", vintage, f"{state.postal}.parquet"), partial(write_counts, state)
        )
        for state in _select_states(vintage, states)
    ]


def fetch_boundaries(
    vintage: int, states: Sequence[str] = (), downloader: Downloader | None = None
) -> list[Path]:
    """Cache the tract shapefile of each of `states` (all by default), and return the paths."""
    from proxygap.tasks.geography.boundaries import read_boundaries

    downloader = downloader or Downloader()

    def download_shapes(state: State, temporary_path: Path) -> None:
        downloader.download_file(
            f"{CENSUS_BUREAU_URL}/{TIGER_PATHS[vintage].format(fips=state.fips)}",
            temporary_path,
            validate_zip,
        )
        try:
            read_boundaries([temporary_path])
        except InputError:
            raise InputError(
                f"The download for {state.name} holds no tract shapes. Nothing was cached."
            ) from None

    return [
        downloader.get_cached_file(
            get_cache_directory("boundaries", vintage, f"{state.postal}.zip"), partial(download_shapes, state)
        )
        for state in _select_states(vintage, states)
    ]


def _select_states(vintage: int, states: Sequence[str]) -> list[State]:
    if vintage not in VINTAGES:
        raise InputError(f"The census vintages are {', '.join(map(str, VINTAGES))}.")
    return list(dict.fromkeys(map(find_state, states))) or list(STATES.values())


def validate_zip(path: Path, is_framed: bool) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            is_complete = archive.testzip() is None
    except (zipfile.BadZipFile, zlib.error, EOFError):
        is_complete = False
    if not is_complete:
        raise UnavailableError("the response is not a complete zip archive. Try again later.")
