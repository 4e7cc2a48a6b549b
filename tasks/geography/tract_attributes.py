"""The bundled attributes of census tracts by HMDA year: MSA/MD, minority share, income ratio and tract classes.

Tracts and counties are integer FIPS codes. A year outside the bundled range uses the nearest bundled year.
"""

from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from proxygap import data
from proxygap.tasks.domain.counties import TRACTS_PER_COUNTY
from proxygap.tasks.domain.market import NON_METROPOLITAN
from proxygap.tasks.domain.options import GeographyOptions, MarketOptions
from proxygap.tasks.domain.states import CONNECTICUT
from proxygap.tasks.geography.vintages import FIRST_YEAR_BY_VINTAGE

FIRST_YEAR, LAST_YEAR = 2012, 2026
TRACTS_PER_STATE = 1000 * TRACTS_PER_COUNTY
FIRST_WATER_TRACT = 990000
FFIEC_PATH, COUNTY_PATH, ALL_AGES_PATH = (
    data.FOLDER / f"{name}.parquet" for name in ("ffiec_tracts", "county_msa", "tract_all_ages_2020")
)
FFIEC_SCALE = 10_000  # the bundled shares and ratios are in hundredths of a percent

Tracts = NDArray[np.int64]
Columns = Mapping[str, NDArray[Any]]


def _select_year(table: pa.Table, year: int) -> pa.Table:
    return table.filter(table["year"].to_numpy() == min(max(year, FIRST_YEAR), LAST_YEAR))


@cache
def load_county_msas(year: int) -> pa.Table:
    """`county`, `msa` and `msa_name` in `year`, sorted by county."""
    return _select_year(pq.ParquetFile(COUNTY_PATH).read(), year)


def list_area_codes() -> dict[str, set[int]]:
    """The `msa` and `county` codes of every bundled year."""
    table = pq.ParquetFile(COUNTY_PATH).read(["msa", "county"])
    return {level: set(pc.unique(table[level]).to_pylist()) for level in table.column_names}


def get_msa_name(msa: int, year: int) -> str | None:
    """The name of an MSA/MD in `year`, or None if it has none.

    Before 2018 the table names combined statistical areas, which several MSA/MDs share, and in 2018 it is in upper
    case. So those years take a later name, if the code still had one.
    """
    for name_year in (max(year, 2021), max(year, 2018)):
        counties = load_county_msas(name_year)
        names = counties["msa_name"].filter(pc.equal(counties["msa"], msa))
        if len(names) and msa != NON_METROPOLITAN:
            return str(names[0])
    return None


def look_up_msas(counties: NDArray[Any], year: int) -> NDArray[Any]:
    """The MSA/MD of each of `counties` in `year`, or 0 for an unknown county."""
    table = load_county_msas(year)
    return _look_up_values(table["county"].to_numpy(), table["msa"].to_numpy(), counties, 0)


@lru_cache(16)
def load_tract_attributes(year: int) -> Columns:
    """Every tract of `year`, sorted: `tract`, `msa`, and `minority_share` and `income_ratio`, NaN if unknown."""
    batches = pq.ParquetFile(FFIEC_PATH).iter_batches(use_threads=False)
    table = pa.concat_tables(_select_year(pa.table(batch), year) for batch in batches)
    tracts = table["tract"].to_numpy()
    return {
        "tract": tracts,
        "msa": look_up_msas(tracts // TRACTS_PER_COUNTY, year),
        "minority_share": table["minority"].to_numpy() / FFIEC_SCALE,
        "income_ratio": table["income"].to_numpy() / FFIEC_SCALE,
    }


@cache
def _load_group_shares(has_2020_tracts: bool) -> Columns:
    """`tract`, sorted, with its `black_share`, `hispanic_share` and `black_hispanic_share`.

    They are of all ages where the ACS table has the tract, and otherwise (2010 tracts, Puerto Rico) of adults.
    """
    names = ["population", "black", "hispanic"]
    path = data.FOLDER / f"tract_{2020 if has_2020_tracts else 2010}.parquet"
    schema = pa.schema(dict.fromkeys(["tract", *names], pa.int64()))
    tables = [pq.ParquetFile(path).read(["geoid", *names]).rename_columns(schema.names).cast(schema)]
    if has_2020_tracts:
        all_ages = pq.ParquetFile(ALL_AGES_PATH).read().cast(schema)
        states = np.unique(all_ages["tract"].to_numpy() // TRACTS_PER_STATE)
        is_covered = np.isin(tables[0]["tract"].to_numpy() // TRACTS_PER_STATE, states)
        tables = [all_ages, tables[0].filter(~is_covered)]
    table = pa.concat_tables(tables).sort_by("tract")
    population, black, hispanic = (table[name].to_numpy() for name in names)
    population = np.where(population > 0, population, np.nan)
    return {
        "tract": table["tract"].to_numpy(),
        "black_share": black / population,
        "hispanic_share": hispanic / population,
        "black_hispanic_share": (black + hispanic) / population,
    }


@cache
def _load_renumbered_tracts() -> Tracts:
    """Shape (n, 2): a tract's id in the 2010 census, and its later id in HMDA."""
    return np.loadtxt(data.FOLDER / "renumbered_tracts.csv", np.int64, delimiter=",", skiprows=1)


def convert_tract_ids(tracts: Tracts, known_tracts: Tracts) -> Tracts:
    """`tracts` under the ids of the sorted `known_tracts`, where Connecticut's or a renumbered tract's differ.

    A Connecticut land tract has the same last six digits under its county and under its planning region.
    """
    converted = tracts.copy()
    is_connecticut = tracts // TRACTS_PER_STATE == CONNECTICUT
    if is_connecticut.any():
        land_tracts = known_tracts[
            (known_tracts // TRACTS_PER_STATE == CONNECTICUT)
            & (known_tracts % TRACTS_PER_COUNTY < FIRST_WATER_TRACT)
        ]
        land_tracts = land_tracts[np.argsort(land_tracts % TRACTS_PER_COUNTY, kind="stable")]
        stated = tracts[is_connecticut]
        aliases = _look_up_values(
            land_tracts % TRACTS_PER_COUNTY, land_tracts, stated % TRACTS_PER_COUNTY, stated
        )
        converted[is_connecticut] = np.where(np.isin(stated, land_tracts), stated, aliases)
    renumbered = _load_renumbered_tracts()
    pairs = np.concatenate([renumbered, renumbered[:, ::-1]])
    is_known = _look_up_values(known_tracts, known_tracts, pairs, 0) > 0
    aliases = pairs[~is_known[:, 0] & is_known[:, 1]]
    aliases = aliases[np.argsort(aliases[:, 0])]
    if len(aliases):
        converted = _look_up_values(aliases[:, 0], aliases[:, 1], tracts, converted)
    return converted


def resolve_tract_ids(tracts: Tracts, is_bare: NDArray[Any], year: int, options: GeographyOptions) -> Tracts:
    """`tracts` under the ids of `year`. Those that `is_bare` marks are read as codes, if more then match a tract."""
    known_tracts = load_tract_attributes(year)["tract"]
    if is_bare.any() and options.tract_format != "number":
        as_codes = tracts - tracts % TRACTS_PER_COUNTY + tracts % TRACTS_PER_COUNTY // 100
        code_matches, number_matches = (
            np.isin(ids[is_bare], known_tracts).sum() for ids in (as_codes, tracts)
        )
        if options.tract_format == "code" or code_matches > number_matches:
            tracts = np.where(is_bare, as_codes, tracts)
    return convert_tract_ids(tracts, known_tracts)


def look_up_tract_attributes(tracts: Tracts, year: int) -> dict[str, NDArray[Any]]:
    """For each of `tracts`: its `tract` id in `year`, `msa` (0 if unknown), `minority_share` and `income_ratio`."""
    attributes = load_tract_attributes(year)
    tracts = convert_tract_ids(tracts, attributes["tract"])
    return {
        "tract": tracts,
        "msa": look_up_msas(tracts // TRACTS_PER_COUNTY, year),
        **{
            name: _look_up_values(attributes["tract"], attributes[name], tracts, np.nan)
            for name in ("minority_share", "income_ratio")
        },
    }


def classify_tracts(attributes: Columns, year: int, options: MarketOptions) -> dict[str, NDArray[np.bool_]]:
    """A mask for each of TRACT_CLASSES, from `tract`, `minority_share` and `income_ratio` in `attributes`.

    A tract whose share or ratio is unknown is outside the class.
    """
    shares = _load_group_shares(year >= FIRST_YEAR_BY_VINTAGE[2020])
    tracts = convert_tract_ids(attributes["tract"], shares["tract"])
    return {
        **classify_by_ffiec_fields(attributes, options),
        **{
            f"majority_{group}": _look_up_values(shares["tract"], shares[f"{group}_share"], tracts, np.nan)
            > options.majority_share
            for group in ("black_hispanic", "black", "hispanic")
        },
    }


def classify_by_ffiec_fields(attributes: Columns, options: MarketOptions) -> dict[str, NDArray[np.bool_]]:
    """The masks of the tract classes that `minority_share` and `income_ratio` in `attributes` determine."""
    return {
        "majority_minority": attributes["minority_share"] > options.majority_share,
        "high_minority": attributes["minority_share"] > options.high_minority_share,
        "low_moderate_income": attributes["income_ratio"] < options.low_income_ratio,
    }


def _look_up_values(
    sorted_keys: NDArray[Any], values: NDArray[Any], keys: NDArray[Any], default: Any
) -> NDArray[Any]:
    """The element of `values` at each of `keys` in `sorted_keys`, or `default` for an absent key."""
    if not len(sorted_keys):
        return np.broadcast_to(default, keys.shape)
    indices = np.searchsorted(sorted_keys, keys).clip(max=len(sorted_keys) - 1)
    return np.where(sorted_keys[indices] == keys, values[indices], default)
