"""Public HMDA loan records."""

import json
import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import httpx

from proxygap.tasks.common.cache import get_cache_directory
from proxygap.tasks.common.errors import InputError, NotPublishedError, UnavailableError
from proxygap.tasks.domain.roles import count_known_headers, has_role_header
from proxygap.tasks.domain.states import find_state
from proxygap.tasks.fetching.download import Downloader
from proxygap.tasks.formats.reader import TableReader
from proxygap.tasks.geography.vintages import FIRST_YEAR

HISTORIC_URL = "https://files.consumerfinance.gov/hmda-historic-loan-data"
NATIONAL_URL = "https://files.ffiec.cfpb.gov/static-data"
DATA_BROWSER_URL = "https://ffiec.cfpb.gov/v2/data-browser-api/view"
MODIFIED_LAR_URL = "https://ffiec.cfpb.gov/file/modifiedLar"

EDITIONS = ("snapshot", "one-year", "three-year")  # in order of publication
# The Data Browser serves one edition for each year (cfpb/hmda-platform, July 2026). Later years: the snapshot.
BROWSER_EDITIONS = dict.fromkeys(range(2018, 2023), "three-year") | dict.fromkeys((2023, 2024), "one-year")
# A year's file appears during the next year, so early in a year the latest is two years old.
MAX_FALLBACK_YEARS = 2


class EditionMismatchError(Exception):
    """The Data Browser serves `served_edition`, which is not the expected edition."""

    def __init__(self, served_edition: str) -> None:
        super().__init__(served_edition)
        self.served_edition = served_edition


def fetch_hmda(
    year: int,
    states: Sequence[str] = (),
    lender: str | None = None,
    edition: str | None = None,
    downloader: Downloader | None = None,
) -> list[Path]:
    """All records, denials included: one file for the nation or the lender, or one for each state.

    From 2018 on, `edition` defaults to the snapshot for the nation, and otherwise to the Data Browser's edition.
    """
    if year < FIRST_YEAR:
        raise InputError(f"HMDA files are published for {FIRST_YEAR} and later.")
    if lender and states:
        raise InputError("Give --state or --lender, not both. A run can then filter the file with --where.")
    if lender and not re.fullmatch(r"[0-9A-Za-z]{20}" if year > 2017 else r"[0-9]{1,10}", lender):
        raise InputError("A lender is its 20-character LEI from 2018 on, and its RSSD id for 2017.")
    if lender and year < 2017:
        raise InputError(
            "Single lenders are published from 2017 on. Fetch the state, and run with --where lei=ID."
        )
    if edition and (year < 2017 or (year == 2017 and (lender or states))):
        raise InputError(f"This {year} file has no editions. Omit --edition (`edition` under [hmda]).")
    downloader = downloader or Downloader()
    lender = (lender or "").upper()
    paths = []
    for state in dict.fromkeys(find_state(state).postal for state in states) or [""]:
        if year > 2017 and (lender or state):
            paths.append(_fetch_browser_file(year, state, lender, edition, downloader))
        else:
            name, url = _get_static_file(year, state, lender, edition)
            download = partial(
                downloader.download_file, url, validate_file=partial(_validate_download, url, downloader)
            )
            paths.append(downloader.get_cached_file(get_cache_directory("hmda", name), download))
    return paths


def fetch_latest_hmda(year: int, states: Sequence[str]) -> tuple[int, list[Path]]:
    """The latest published year that is not after `year`, and its file for each of `states`, or for the nation."""
    for earlier_year in range(year, year - MAX_FALLBACK_YEARS, -1):
        with suppress(NotPublishedError):
            return earlier_year, fetch_hmda(earlier_year, states)
    return year - MAX_FALLBACK_YEARS, fetch_hmda(year - MAX_FALLBACK_YEARS, states)


def _get_static_file(year: int, state: str, lender: str, edition: str | None) -> tuple[str, str]:
    """Return the cache file name and the URL of a file that does not come from the Data Browser."""
    if lender:
        return f"hmda_2017_{lender}.txt", f"{MODIFIED_LAR_URL}/year/2017/institution/{lender}/txt"
    if year <= 2017 and edition is None:
        name = f"hmda_{year}_{state.lower() or 'nationwide'}_all-records_codes.zip"
        return name, f"{HISTORIC_URL}/{name}"
    edition = edition or "snapshot"
    infix = "" if edition == "snapshot" else f"{edition.replace('-', '_')}_"
    name = f"{year}_public_lar_{infix}csv.zip"
    return name, f"{NATIONAL_URL}/{edition}/{year}/{name}"


def _fetch_browser_file(
    year: int, state: str, lender: str, edition: str | None, downloader: Downloader
) -> Path:
    """Fetch one state or lender, under a file name that includes the edition served."""
    url = f"{DATA_BROWSER_URL}/csv?years={year}&" + (f"leis={lender}" if lender else f"states={state}")
    paths = {
        name: get_cache_directory("hmda", f"hmda_{year}_{lender or state}_{name}.csv") for name in EDITIONS
    }
    cached_editions = [name for name, path in paths.items() if path.exists()]
    latest_edition = max([BROWSER_EDITIONS.get(year, "snapshot"), *cached_editions], key=EDITIONS.index)

    def fetch_edition(expected_edition: str) -> Path:
        def validate_edition(final_url: httpx.URL) -> None:
            # A query that the publisher has cached redirects to .../filtered-queries/{edition}/{hash}.csv.
            directory_name = Path(final_url.path).parent.name
            served_edition = directory_name if directory_name in EDITIONS else latest_edition
            if served_edition != expected_edition:
                raise EditionMismatchError(served_edition)

        validate_file = partial(_validate_download, url, downloader)
        download = partial(
            downloader.download_file, url, validate_file=validate_file, validate_url=validate_edition
        )
        return downloader.get_cached_file(paths[expected_edition], download)

    try:
        return fetch_edition(edition or latest_edition)
    except EditionMismatchError as error:
        if edition is None:
            with suppress(EditionMismatchError):
                return fetch_edition(error.served_edition)
            raise UnavailableError(
                f"The Data Browser is changing its {year} edition. Try again later."
            ) from None
        raise InputError(
            f"For a state or a lender in {year}, the publisher serves the {error.served_edition} edition, not the "
            f"{edition} edition. Omit --edition (`edition` under [hmda]), or fetch the national file and filter "
            "it with --where."
        ) from None


def _validate_download(url: str, downloader: Downloader, path: Path, is_framed: bool) -> None:
    """Raise an error unless `path` is a complete HMDA file with at least one row."""
    is_zip = url.endswith(".zip")
    if is_zip and not zipfile.is_zipfile(
        path
    ):  # the central directory is at the end, so truncation removes it
        raise UnavailableError("the response is not a complete zip archive. Try again later.")
    try:
        tables = TableReader(partial(count_known_headers, mapped={})).read_tables(path)
        if not all(has_role_header(table.header, "action_taken") for table in tables):
            raise InputError("not HMDA")
        if is_zip:
            return
        row_count = sum(len(chunk.rows) for chunk in tables[0].read_chunks([0]))
    except InputError:
        raise UnavailableError("the response is not a complete HMDA file. Try again later.") from None
    if not row_count:
        raise NotPublishedError("no loan matches. Check the year, and the state or LEI.")
    # With no declared length, a stream that ends between two rows looks complete. The publisher's count detects it.
    if not is_framed and url.startswith(DATA_BROWSER_URL):
        expected_count = _fetch_published_count(url, downloader, path)
        if row_count < expected_count:
            raise UnavailableError(
                f"the response was cut off after {row_count:,} of {expected_count:,} rows. Try again later."
            )


def _fetch_published_count(url: str, downloader: Downloader, download_path: Path) -> int:
    counts_path = download_path.with_name("aggregations.json")
    downloader.download_file(
        url.replace("/csv?", "/aggregations?") + "&actions_taken=1,2,3,4,5,6,7,8", counts_path
    )
    try:
        return sum(
            int(aggregation["count"]) for aggregation in json.loads(counts_path.read_bytes())["aggregations"]
        )
    except (ValueError, LookupError, TypeError):
        raise UnavailableError("the publisher's row count could not be read. Try again later.") from None
