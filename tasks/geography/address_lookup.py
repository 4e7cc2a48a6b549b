"""Assign tracts to one table's street addresses, with the address indexes that suit each row's year."""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proxygap.tasks.domain.counties import TRACTS_PER_COUNTY, find_county_by_name, get_county_name
from proxygap.tasks.domain.issue import Issue
from proxygap.tasks.domain.options import GeographyOptions
from proxygap.tasks.domain.states import CONNECTICUT, STATE_BY_SPELLING, STATES
from proxygap.tasks.geography.address_files import (
    ADDRESS_VINTAGES,
    build_supplied_indexes,
    list_address_files,
    list_fetched_indexes,
)
from proxygap.tasks.geography.addresses.index import read_address_index
from proxygap.tasks.geography.vintages import FIRST_YEAR_BY_VINTAGE
from proxygap.tasks.validation.addresses import ADDRESS_INDEX_MISSING, ADDRESS_VINTAGE_DIFFERS

if TYPE_CHECKING:
    from proxygap.tasks.geography.addresses.geocoder import AddressGeocoder

TRACT_GIVEN = "tract_given"  # the kind of match of a row that has a tract, or coordinates inside one
NOT_INDEXED = "zip_not_indexed"
# The kinds of match that another county's index could improve, since a ZIP code may span counties.
NOT_FOUND_KINDS = pa.array([NOT_INDEXED, "street_not_found", "number_not_found"])
# Five digits at the end of an address that are not a ZIP code. A suffix keeps them from being read as one.
NUMBERED_ENDING = (
    r"(?i)(\b(box|drawer|pmb|apt|unit|suite|ste|lot|route|rte|highway|hwy|cr|county (rd|road))\.?|#) *\d{5}$"
)
MAX_LISTED_COUNTIES = 10


class AddressLookup:
    """Geocodes the rows that have an address and no tract. With no index, it finds only ZIP codes. Thread-safe."""

    def __init__(self, options: GeographyOptions) -> None:
        self._options = options
        self._supplied_indexes = build_supplied_indexes(options.addresses)
        self.has_index = bool(list_address_files(options.addresses))
        self.files: set[Path] = set()
        self._lock = Lock()
        self._index_paths: dict[int, tuple[Path, ...]] = {}  # by preferred vintage
        self._geocoders: dict[tuple[Path, ...], AddressGeocoder] = {}
        self._indexed_counties: set[int] = set()
        self._not_found_counts: Counter[tuple[int, int]] = Counter()  # by stated county and ZIP code
        self._other_vintage_counts: Counter[tuple[int, int]] = Counter()  # by index and expected vintage

    def assign_tracts(
        self, columns: dict[str, Any], *, addresses: pa.Array, weights: NDArray[Any]
    ) -> pa.Array:
        """Replace the arrays "tract", "block_group" and "zip" of `columns`, and add "tract_vintage".

        `addresses` holds each row's street line or whole address, and `weights` its number of applications.
        Return each row's kind of match.
        """
        expected_vintages = self._get_expected_vintages(columns["year"])
        columns["tract_vintage"] = np.zeros(len(addresses), np.int16)
        columns |= {name: columns[name].copy() for name in ("tract", "block_group", "zip")}
        needs_tract = columns["tract"] == 0
        matches = pa.repeat(TRACT_GIVEN, len(addresses))
        if not self.has_index:  # a row with a ZIP code then has nothing to gain
            is_blank = pc.equal(addresses, "").to_numpy(zero_copy_only=False)
            matches = pc.if_else(needs_tract & ~is_blank, NOT_INDEXED, matches)
            needs_tract &= (columns["zip"] == 0) & ~is_blank
        for vintage in np.unique(expected_vintages[needs_tract]).tolist():
            is_selected = needs_tract & (expected_vintages == vintage)
            results = self._geocode_rows(addresses.filter(is_selected), columns["zip"][is_selected], vintage)
            for name in ("tract", "block_group", "zip"):
                columns[name][is_selected] = results[name].to_numpy()
            columns["tract_vintage"][is_selected] = results["vintage"].to_numpy()
            matches = pc.replace_with_mask(matches, pa.array(is_selected), results["match"].combine_chunks())

        is_not_found = pc.is_in(matches, NOT_FOUND_KINDS).to_numpy(zero_copy_only=False)
        is_other = self.flag_other_vintages(columns)
        with self._lock:
            self._not_found_counts += _count_pairs(columns["county"], columns["zip"], weights * is_not_found)
            self._other_vintage_counts += _count_pairs(
                columns["tract_vintage"], expected_vintages, weights * is_other
            )
        if self._options.cfpb and self.has_index and not self._options.census:
            # CFPB's method uses one census throughout, and the bundled ZIP codes are from the latest.
            columns["zip"][(expected_vintages > 0) & (expected_vintages < max(ADDRESS_VINTAGES))] = 0
        return matches

    def flag_other_vintages(self, columns: Mapping[str, Any]) -> NDArray[np.bool_]:
        """Whether each row's tract was geocoded to another census than the one that its year uses."""
        vintages, expected_vintages = columns["tract_vintage"], self._get_expected_vintages(columns["year"])
        return np.asarray((vintages > 0) & (expected_vintages > 0) & (vintages != expected_vintages))

    def list_issues(self, name: str) -> list[Issue]:
        """The warnings on the addresses of the source `name`: counties with no index, and other vintages."""
        issues = []
        for (index_vintage, expected_vintage), row_count in sorted(self._other_vintage_counts.items()):
            issues += ADDRESS_VINTAGE_DIFFERS.evaluate(
                name=name, row_count=row_count, index_vintage=index_vintage, expected_vintage=expected_vintage
            )
        counts: Counter[int] = Counter()
        for (stated_county, zip_code), row_count in self._not_found_counts.items():
            county = (
                stated_county if stated_county // 1000 in STATES else _load_zip_counties().get(zip_code, 0)
            )
            if county and county not in self._indexed_counties:
                counts[county] += row_count
        counties = sorted(counts, key=lambda county: (-counts[county], county))
        return issues + ADDRESS_INDEX_MISSING.evaluate(
            name=name,
            row_count=counts.total(),
            county_codes=[f"{county:05}" for county in counties],
            counties=_describe_counties(counties),
            flags=self._format_fetch_flags(counties),
        )

    def close(self) -> None:
        """Release the geocoders' databases, which hold addresses."""
        while self._geocoders:
            self._geocoders.popitem()[1].close()

    def _get_expected_vintages(self, years: NDArray[Any]) -> NDArray[Any]:
        """The census that each row's year uses, or 0 for an undated row."""
        if self._options.vintage:
            return np.full(len(years), self._options.vintage)
        years = np.where(years > 0, years, self._options.year or 0)
        return np.select(
            [years >= first for first in FIRST_YEAR_BY_VINTAGE.values()], list(FIRST_YEAR_BY_VINTAGE)
        )

    def _geocode_rows(self, addresses: pa.Array, zip_codes: NDArray[Any], expected_vintage: int) -> pa.Table:
        """A row with no ZIP code of its own is read as a whole address, which may end in one."""
        geocoder = self._load_geocoder(expected_vintage or max(ADDRESS_VINTAGES))
        addresses = pc.replace_substring_regex(addresses, NUMBERED_ENDING, r"\0,-")
        zip_text = pa.array(zip_codes, mask=zip_codes == 0).cast(pa.string())
        return geocoder.geocode(pa.table({"street": addresses, "zip": zip_text}))

    def _load_geocoder(self, vintage: int) -> "AddressGeocoder":
        from proxygap.tasks.geography.addresses.geocoder import AddressGeocoder

        with self._lock:
            if vintage not in self._index_paths:
                self._index_paths[vintage] = tuple(self._supplied_indexes or list_fetched_indexes(vintage))
            paths = self._index_paths[vintage]
            if paths not in self._geocoders:
                self._geocoders[paths] = AddressGeocoder(paths)
                for path in paths:
                    self.files.update(self._supplied_indexes.get(path, [path]))
                    self._indexed_counties |= _read_index_counties(path)
            return self._geocoders[paths]

    def _format_fetch_flags(self, counties: list[int]) -> str:
        """Connecticut's files are by planning region, so its counties cannot be fetched."""
        states = sorted({county // 1000 for county in counties})
        if len(counties) > MAX_LISTED_COUNTIES or CONNECTICUT in states:
            flags = [f"--state {STATES[state].postal}" for state in states]
        else:
            flags = [f"--county {county:05}" for county in counties]
        return " ".join(flags) + (" (and leave out --addresses)" if self._options.addresses else "")


def _count_pairs(
    first: NDArray[Any], second: NDArray[Any], weights: NDArray[Any]
) -> Counter[tuple[int, int]]:
    rows = pa.table({"first": first, "second": second, "weight": weights}).filter(weights > 0)
    sums = rows.group_by(["first", "second"]).aggregate([("weight", "sum")])
    return Counter({(row["first"], row["second"]): row["weight_sum"] for row in sums.to_pylist()})


def _read_index_counties(path: Path) -> set[int]:
    """The counties of the index's block groups and, for a fetched index, the later code in its name."""
    counties = np.unique(read_address_index(path)["block_group"].to_numpy() // (10 * TRACTS_PER_COUNTY))
    return {*counties.tolist(), *([int(path.stem)] if path.stem.isdecimal() else [])}


@cache
def _load_zip_counties() -> dict[int, int]:
    """The code of each ZIP code's main county, or 0 if it is unknown."""
    import zipcodes

    find_county = cache(find_county_by_name)
    return {
        int(entry["zip_code"]): find_county(state.fips, entry["county"] or "")
        for entry in zipcodes.list_all()  # type: ignore[no-untyped-call]
        if (state := STATE_BY_SPELLING.get(entry["state"].casefold()))
    }


def _describe_counties(counties: list[int]) -> str:
    names = [
        f"{get_county_name(county)}, {STATES[county // 1000].postal}"
        for county in counties[:MAX_LISTED_COUNTIES]
    ]
    omitted_count = len(counties) - len(names)
    return "; ".join(names) + (f" and {omitted_count:,} more counties" if omitted_count else "")
