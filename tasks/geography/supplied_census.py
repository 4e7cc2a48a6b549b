"""Read a --census table: a data.census.gov export, a Census API response, or a table of COUNT_COLUMNS."""

import json
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.counties import list_county_codes
from proxygap.tasks.domain.groups import RACES
from proxygap.tasks.domain.published_layouts import normalize_header
from proxygap.tasks.domain.roles import GEOGRAPHY_ROLES, ROLE_BY_HEADER
from proxygap.tasks.domain.tokens import normalize_token
from proxygap.tasks.formats import area_codes, parsing
from proxygap.tasks.formats.reader import TableReader
from proxygap.tasks.geography.census_lines import LineGetter, aggregate_long_table, aggregate_short_table
from proxygap.tasks.geography.census_tables import COUNT_COLUMNS, SUPPLIED_VINTAGE, CensusTable
from proxygap.tasks.validation.geography import CENSUS_DUPLICATES, CENSUS_SHARES, CENSUS_TOTALS

# Census tables by the prefix of their variable names, in order of preference: adults before all ages.
LONG_TABLE_PREFIXES = ("p4", "p11", "p011", "pl004", "p006", "p004", "p2", "p9", "p009", "pl002", "p002")
AGGREGATOR_BY_PREFIX: dict[str, Callable[[LineGetter], dict[str, Any]]] = {
    **dict.fromkeys(LONG_TABLE_PREFIXES, aggregate_long_table),
    "b03002": partial(aggregate_short_table, hispanic_line=12),
    "p5": partial(aggregate_short_table, hispanic_line=10),
    "p005": partial(aggregate_short_table, hispanic_line=10),
}
SUMMARY_LEVELS = {"050": "county", "140": "tract", "150": "block_group", "860": "zip", "871": "zip"}
COUNT_COLUMN_BY_HEADER = {name: name for name in COUNT_COLUMNS} | {
    "otherrace": "other",
    "someotherrace": "other",
}
ZCTA_HEADERS = ("zipcodetabulationarea", "zipcodetabulationareaorpart")


def read_supplied_census(path: Path) -> CensusTable:
    """Read the counts by group of each tract, block group, county or ZIP code in `path`."""
    columns, decimal_comma = _read_columns(path)
    if {"geoid", "variable"} <= columns.keys() and columns.keys() & {"estimate", "value"}:
        columns = _pivot_long_form(path.name, columns)
    counts = _parse_group_counts(path.name, columns, decimal_comma)
    geoid, level = _parse_areas(path.name, columns)
    # The Bureau marks a missing count with a negative one. Label rows and state totals have no level.
    is_usable = (level != "") & np.all([counts[name] >= 0 for name in COUNT_COLUMNS], axis=0)
    if not is_usable.any():
        raise InputError(f"{path.name} has no counts for any tract, block group, county or ZIP code.")
    table = pa.table(
        {"geoid": geoid, "level": level, **{name: counts[name] for name in COUNT_COLUMNS}}
    ).filter(is_usable)
    CENSUS_DUPLICATES.evaluate(
        name=path.name, areas=list(zip(level[is_usable], geoid[is_usable], strict=True))
    )
    return CensusTable(
        path=path,
        origin="supplied",
        vintage=SUPPLIED_VINTAGE,
        states=frozenset(),
        counts=_add_missing_tracts(table),
    )


def _score_header(row: list[str]) -> int:
    """Count the fields of `row` that are recognized headers, plus one if any is a census variable."""
    return sum(
        normalize_header(value) in (*COUNT_COLUMNS, "geoid") or normalize_header(value) in ROLE_BY_HEADER
        for value in row
    ) + any(re.fullmatch(r"[pb]l?\d{4,8}[ne]?", normalize_header(value)) for value in row)


def _read_columns(path: Path) -> tuple[dict[str, pa.Array], bool]:
    """Return the columns by normalized header, and whether the file uses decimal commas."""
    if path.is_file() and re.match(rb"(\xef\xbb\xbf)?\s*\[", path.read_bytes()[:100]):
        try:
            header, *rows = json.loads(path.read_bytes())
            columns = [
                [None if value is None else str(value) for value in column]
                for column in zip(*rows, strict=True)
            ]
            return {
                normalize_header(key): pa.array(values) for key, values in zip(header, columns, strict=True)
            }, False
        except (ValueError, TypeError, AttributeError):
            raise InputError(
                f"{path.name} is not a complete Census API response. Download it again."
            ) from None
    # The Bureau's zipped export also holds a file of column notes.
    table = max(TableReader(_score_header).read_tables(path), key=lambda table: _score_header(table.header))
    chunks = list(table.read_chunks(range(len(table.header))))
    if not chunks or any(chunk.malformed_count for chunk in chunks):
        raise InputError(f"{path.name} is empty or has rows that do not match its header. Export it again.")
    all_rows = pa.concat_tables(chunk.rows for chunk in chunks)
    return {
        normalize_header(key): all_rows[index].combine_chunks() for index, key in enumerate(table.header)
    }, table.decimal_comma


def _pivot_long_form(name: str, columns: Mapping[str, pa.Array]) -> dict[str, pa.Array]:
    """tidycensus returns one row per area and variable: `estimate` from get_acs, `value` from get_decennial."""
    (geoids, area_indices), (variables, variable_indices) = (
        parsing.factorize_column(columns[key]) for key in ("geoid", "variable")
    )
    CENSUS_DUPLICATES.evaluate(name=name, areas=list(zip(area_indices, variable_indices, strict=True)))
    row_indices = np.full((len(variables), len(geoids)), -1)
    row_indices[variable_indices, area_indices] = np.arange(len(area_indices))
    values = columns["estimate" if "estimate" in columns else "value"]
    return {"geoid": geoids} | {
        normalize_header(variable): values.take(pa.array(indices, mask=indices < 0))
        for variable, indices in zip(variables.to_pylist(), row_indices, strict=True)
    }


def _parse_group_counts(name: str, columns: Mapping[str, pa.Array], decimal_comma: bool) -> dict[str, Any]:
    """Return an array with one count per row for each of COUNT_COLUMNS."""

    def parse_counts(key: str) -> Any:
        return parsing.parse_numbers(columns[key], decimal_comma=decimal_comma)

    if all(race in columns for race in RACES):
        # A spreadsheet may show a zero as a blank or a dash.
        counts = {
            race: np.where(
                parsing.map_unique_values(columns[key], normalize_token, object) == "",
                0,
                parse_counts(key),
            )
            for key in columns
            if (race := COUNT_COLUMN_BY_HEADER.get(key))
        }
        CENSUS_SHARES.evaluate(name=name, totals=np.sum(list(counts.values()), axis=0))
        return {"other": counts["white"] * 0} | counts
    for prefix, aggregate_lines in AGGREGATOR_BY_PREFIX.items():
        headers_by_line = {
            int(match[1]): key
            for key in columns
            if (match := re.fullmatch(rf"{prefix}e?(\d{{3}})[ne]?", key))
        }

        def get_line(number: int, headers_by_line: Mapping[int, str] = headers_by_line) -> Any:
            values = parse_counts(headers_by_line[number])
            return np.where(values >= 0, values, np.nan)

        try:
            counts = aggregate_lines(get_line)
        except KeyError:
            continue
        if 1 in headers_by_line:
            CENSUS_TOTALS.evaluate(
                name=name, table_id=prefix.upper(), differences=sum(counts.values()) - get_line(1)
            )
        return counts
    raise InputError(
        f"{name} has no counts by race. It needs the whole of census table P2, P4 or B03002, "
        f"or the columns geoid, {', '.join(COUNT_COLUMNS)}."
    )


def _parse_areas(name: str, columns: Mapping[str, pa.Array]) -> tuple[Any, Any]:
    """Return each row's geoid and geography level. The level is "" for an unsupported area."""
    by_role = {
        ROLE_BY_HEADER[key]: column
        for key, column in reversed(list(columns.items()))
        if key in ROLE_BY_HEADER
    }
    for key in columns.keys() & ZCTA_HEADERS:
        by_role["zip"] = columns[key]
    if "geoid" in columns:
        text, value_indices = parsing.factorize_column(columns["geoid"])
        tract_ids = area_codes.parse_geography({"census_tract": text}, len(text))["tract"].tolist()
        areas = list(map(_parse_geoid, parsing.normalize_labels(text).to_pylist(), tract_ids))
        geoid, level = (
            (np.array(part)[value_indices] for part in zip(*areas, strict=True)) if areas else ([], [])
        )
        is_short = np.equal(level, "county or zip")
        short_ids = np.array(geoid)[is_short]
        # No state has the code 00, and county codes stay under 850.
        are_zips = np.any((short_ids < 1000) | (short_ids % 1000 > 850))
        if not are_zips and not set(short_ids.tolist()) <= list_county_codes():
            raise InputError(
                f"{name} has five-digit geoids that are not all counties. Rename the column to county_code or zip."
            )
        return np.array(geoid, np.int64), np.where(is_short, "zip" if are_zips else "county", level)
    if {"state", "county", "tract"} <= columns.keys() and pa.types.is_string(columns["tract"].type):
        # The API's tract is a six-digit code, which for 2000 may lack its two trailing zeros.
        is_short = pc.match_substring_regex(columns["tract"], r"^\d{4}$")
        if any(key.startswith(("pl00", "p00")) for key in columns):
            by_role["census_tract"] = pc.if_else(
                is_short, pc.utf8_rpad(columns["tract"], 6, "0"), columns["tract"]
            )
    row_count = len(next(iter(columns.values())))
    geography = area_codes.parse_geography(
        {role: by_role[role] for role in GEOGRAPHY_ROLES if role in by_role}, row_count
    )
    for level, role in (
        ("block_group", "block_group"),
        ("tract", "census_tract"),
        ("zip", "zip"),
        ("county", "county_code"),
    ):
        if role in by_role:
            if geography["is_bare_tract"].any():
                raise InputError(
                    f"{name} has tract codes that lost their zeros. Give full ids in a geoid column."
                )
            return geography[level].astype(np.int64), np.where(geography[level] > 0, level, "")
    raise InputError(f"{name} does not say which area each row is. It needs a geoid or GEO_ID column.")


def _parse_geoid(text: str, tract_id: int) -> tuple[int, str]:
    """Return the geoid and level of `text`. `tract_id` is `text` parsed as a tract, or 0."""
    if match := re.fullmatch(r"(\d{3})\w{2,4}US(\d{1,12})", text, re.ASCII | re.IGNORECASE):
        level = SUMMARY_LEVELS.get(match[1], "")
        return int(match[2][-5:] if level == "zip" else match[2]), level
    if not text.isdecimal():  # only a tract is written with punctuation, as the FFIEC does
        return tract_id, "tract" if tract_id else ""
    if not re.fullmatch(r"\d{3,12}", text, re.ASCII):
        return 0, ""
    if len(text) <= 5:
        return int(text), "county or zip"
    return int(text), {10: "tract", 11: "tract", 12: "block_group"}.get(len(text), "")


def _add_missing_tracts(table: pa.Table) -> pa.Table:
    """Append the tracts for which `table` has only block groups, as the sums of those block groups."""
    level, geoid = table["level"].to_numpy(), table["geoid"].to_numpy()
    lacks_tract = (level == "block_group") & ~np.isin(geoid // 10, geoid[level == "tract"])
    block_groups = table.set_column(0, "geoid", pa.array(geoid // 10)).filter(lacks_tract)
    sums = block_groups.group_by("geoid", use_threads=False).aggregate(
        [(name, "sum") for name in COUNT_COLUMNS]
    )
    tracts = {"geoid": sums["geoid"], "level": pa.repeat("tract", len(sums))}
    return pa.concat_tables([table, pa.table(tracts | {name: sums[f"{name}_sum"] for name in COUNT_COLUMNS})])
