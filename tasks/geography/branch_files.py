"""Read a --branches file: the FDIC's Summary of Deposits, or a table of coordinates or census tracts."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from proxygap.tasks.common.errors import InputError, format_values
from proxygap.tasks.domain.published_layouts import normalize_header
from proxygap.tasks.domain.roles import ROLE_BY_HEADER
from proxygap.tasks.formats.area_codes import parse_geography
from proxygap.tasks.formats.coordinates import parse_coordinates
from proxygap.tasks.formats.parsing import parse_numbers
from proxygap.tasks.formats.reader import TableReader
from proxygap.tasks.formats.table import Table
from proxygap.tasks.validation.branches import UNLOCATED_BRANCHES

AREA_ROLES = ("census_tract", "county_code", "state_code")
PLAIN_FIELDS = {
    header: role for header, role in ROLE_BY_HEADER.items() if role in ("latitude", "longitude", *AREA_ROLES)
}
SUMMARY_OF_DEPOSITS_FIELDS = {
    "cert": "certificate",
    "year": "year",
    "brsertyp": "service_type",
    "simslatitude": "latitude",
    "simslongitude": "longitude",
}
FULL_SERVICE_TYPES = (11, 12)  # BRSERTYP: brick-and-mortar and retail offices


def read_branches(path: Path, certificate: int | None) -> pd.DataFrame:
    """The lender's branches: `longitude` and `latitude` (NaN if absent), `tract` and `year` (0 if absent).

    `certificate` is the lender's FDIC certificate, if it is known. It selects rows of a Summary of Deposits.
    """
    tables = TableReader(_score_header).read_tables(path)
    table = max(tables, key=lambda table: _score_header(table.header))
    columns = _read_columns(table)
    row_count = len(next(iter(columns.values())))
    numbers = {
        field: parse_numbers(columns[field], decimal_comma=table.decimal_comma)
        for field in columns.keys() & {"certificate", "year", "service_type"}
    }
    branches = pd.DataFrame(numbers, index=range(row_count)).assign(longitude=np.nan, latitude=np.nan)
    if {"longitude", "latitude"} <= columns.keys():
        longitude, latitude = parse_coordinates(columns["longitude"], columns["latitude"])
        is_valid = (
            (np.abs(longitude) > 64) & (np.abs(longitude) <= 180) & (np.abs(latitude) < 72)
        )  # in the US
        branches.loc[is_valid, ["longitude", "latitude"]] = np.column_stack([longitude, latitude])[is_valid]
    areas = {role: columns[role] for role in AREA_ROLES if role in columns}
    branches["tract"] = parse_geography(areas, row_count)["tract"]
    branches["year"] = np.nan_to_num(numbers.get("year", 0)).astype(int)
    if "certificate" in branches:
        branches = _select_lender(path.name, branches, certificate)
    if "service_type" in branches:
        branches = branches[branches["service_type"].isin(FULL_SERVICE_TYPES)]
    is_unlocated = branches["longitude"].isna() & (branches["tract"] == 0)
    UNLOCATED_BRANCHES.evaluate(
        name=path.name, unlocated_count=int(is_unlocated.sum()), row_count=len(branches)
    )
    return branches[["year", "tract", "longitude", "latitude"]].reset_index(drop=True)


def _score_header(row: list[str]) -> int:
    return sum(normalize_header(value) in PLAIN_FIELDS | SUMMARY_OF_DEPOSITS_FIELDS for value in row)


def _read_columns(table: Table) -> dict[str, pa.Array]:
    """The recognized columns of `table`, by field."""
    headers = [normalize_header(header) for header in table.header]
    fields = (
        SUMMARY_OF_DEPOSITS_FIELDS if "simslatitude" in headers else PLAIN_FIELDS | {"cert": "certificate"}
    )
    indices = [index for index, header in enumerate(headers) if header in fields]
    names = [fields[headers[index]] for index in indices]
    if "census_tract" not in names and not {"latitude", "longitude"} <= set(names):
        raise InputError(
            f"{table.name} has no branch locations. Give the FDIC's Summary of Deposits, or a table with the columns "
            f"latitude and longitude, or census_tract. It has {format_values(table.header)}."
        )
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"{table.name} has several columns for {format_values(repeated)}. Keep one of each.")
    chunks = list(table.read_chunks(indices))
    if not any(len(chunk.rows) for chunk in chunks) or any(chunk.malformed_count for chunk in chunks):
        raise InputError(f"{table.name} is empty or has rows that do not match its header. Export it again.")
    rows = pa.concat_tables(chunk.rows for chunk in chunks)
    return {name: column.combine_chunks() for name, column in zip(names, rows.columns, strict=True)}


def _select_lender(name: str, branches: pd.DataFrame, certificate: int | None) -> pd.DataFrame:
    """The rows of `certificate`. A file of one institution is the user's own selection, and is kept whole."""
    institution_count = branches["certificate"].nunique()
    if institution_count <= 1:
        return branches
    is_lender = branches["certificate"] == certificate
    if not is_lender.any():
        reason = (
            f"none has the lender's FDIC certificate, {certificate}"
            if certificate
            else "the lender has no known FDIC certificate"
        )
        raise InputError(
            f"{name} lists {institution_count:,} institutions, and {reason}. Keep only the rows with the lender's "
            "CERT, or give --branches a table of its branches' latitude and longitude."
        )
    return branches[is_lender]
