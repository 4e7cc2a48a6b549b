"""Look up counties by name, in the spellings that loan systems use."""

import csv
import re
import unicodedata
from collections import defaultdict
from functools import cache

from proxygap import data

TRACTS_PER_COUNTY = 10**6  # a tract's id is its county's code and six more digits
GEOCODED_VINTAGE_BASE = 1980  # `tract_key` holds the census of a geocoded tract as decades since this year

COUNTY_SUFFIX_PATTERN = (
    r" (county|parish|(city and )?borough|census area|municipality|municipio|planning region|city)$"
)


def find_county_by_name(state_fips: int, name: str) -> int:
    """Return the five-digit FIPS code, or 0 if `name` is unknown in the state or ambiguous, as "Baltimore" is."""
    codes = _load_county_index().get((state_fips, _normalize_name(name).replace(" ", "")), set())
    return min(codes) if len(codes) == 1 else 0


def get_county_name(county: int) -> str:
    """Return the name of the county with this five-digit FIPS code, or the code if it is unknown."""
    return _load_county_names().get(county, f"County {county:05}")


@cache
def _load_county_names() -> dict[int, str]:
    """Return each county's last name in data/counties.csv, where any former name precedes it."""
    return {int(fips): name for fips, name in _read_county_rows()}


def _read_county_rows() -> list[list[str]]:
    return list(csv.reader((data.FOLDER / "counties.csv").read_text(encoding="utf-8").splitlines()))[1:]


def list_county_codes() -> set[int]:
    """Return the five-digit FIPS code of every county in data/counties.csv."""
    return set().union(*_load_county_index().values())


def _normalize_name(name: str) -> str:
    text = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    text = " ".join(re.findall(r"[a-z]+", text.replace("&", " and ")))
    text = re.sub(r"\bsaint(e?)\b", r"st\1", re.sub(r"^(city|county) of (.*)", r"\2 \1", text))
    return re.sub(r" (cnty|co)$", " county", text)


@cache
def _load_county_index() -> dict[tuple[int, str], set[int]]:
    """Return the county codes by state FIPS code and normalized name without spaces."""
    codes_by_spelling = defaultdict(set)
    for fips, name in _read_county_rows():
        full_name = _normalize_name(name)
        base_name = re.sub(COUNTY_SUFFIX_PATTERN, "", full_name)
        # Many systems call a parish or a borough a county too.
        for spelling in (
            full_name,
            base_name,
            *([] if full_name.endswith(" city") else [f"{base_name} county"]),
        ):
            codes_by_spelling[int(fips) // 1000, spelling.replace(" ", "")].add(int(fips))
    return codes_by_spelling
