"""Compute each application's group probabilities, in the view `scored`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from proxygap import data
from proxygap.tasks.common.database import Database
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.applications import (
    Applications,
    CensusProvenance,
    ProxyProvenance,
    ScoredApplications,
)
from proxygap.tasks.domain.options import ProxyOptions
from proxygap.tasks.domain.proxy_method import ProxyBases, ProxyMethod
from proxygap.tasks.domain.roles import PROBABILITY_ROLES
from proxygap.tasks.domain.statuses import DECIDED, ApplicationStatus
from proxygap.tasks.geography.census_tables import SUPPLIED_VINTAGE

SCORE_BATCH_ROWS = 1 << 18
MAX_SORTED_ROWS = 1 << 20  # per query, so that its sort fits the database's memory limit
NATIONAL_ADULTS_PATH = data.FOLDER / "national_adults.csv"

# By `name_list`. A name that is absent from the first list is looked up in the second.
SURNAME_LISTS = {2010: ("surnames_2010", "surnames_2000"), 2020: ("surnames_2020", "surnames_2010")}
FIRST_NAME_LISTS = {
    2010: ("first_names_mortgage", "first_names_2020"),
    2020: ("first_names_2020", "first_names_mortgage"),
}


def score_applications(
    applications: Applications, proxy: ProxyMethod, census: CensusProvenance, options: ProxyOptions
) -> ScoredApplications:
    """Create the view `scored`: `applications` with a column `p_<group>` = P(group | inputs) for each group.

    `census` is the result of `join_census`, which must precede this call if `proxy.uses_census`.
    """
    database = applications.database
    name_tables = []
    if not proxy.uses_census:
        database.run_query("proxies/create_unmatched_applications")
    match proxy:
        case ProxyMethod.none:
            database.run_query("proxies/score_without_proxy")
        case ProxyMethod.supplied:
            database.run_query("proxies/score_by_supplied_probabilities")
        case ProxyMethod.geography:
            database.run_query("proxies/score_by_geography")
        case ProxyMethod.first_name:
            name_tables = _score_sex_by_first_name(database)
        case ProxyMethod.bisg | ProxyMethod.bifsg | ProxyMethod.cfpb:
            name_tables = _score_race_by_names(database, proxy, options)
    return ScoredApplications(
        applications=applications,
        proxy=proxy,
        provenance=ProxyProvenance(census=census, name_tables=name_tables),
        decided_bases=count_proxy_bases(database, DECIDED),
    )


def count_proxy_bases(database: Database, statuses: Iterable[ApplicationStatus]) -> ProxyBases:
    """Count the applications in `scored` that have one of `statuses`, by geography level and names used."""
    rows = database.run_query("proxies/count_proxy_bases", statuses=list(map(int, statuses))).to_pylist()
    return Counter({(row["level"], row["names_used"]): row["application_count"] for row in rows})


def validate_scorable_rows(applications: Applications) -> None:
    """Raise InputError unless each source has data rows and every one of them was loaded."""
    for source in applications.sources:
        if not source.row_count:
            raise InputError(f"{source.name} has a header and no data rows.")
        if source.malformed_count:
            raise InputError(
                f"{source.name} has {source.malformed_count:,} malformed rows, with more or fewer fields "
                "than its header. Scoring gives one row out for each row in, so correct them first.",
                source.malformed_example,
            )


def stream_scores(scored: ScoredApplications) -> Iterator[pa.RecordBatch]:
    """Yield the probabilities and their basis, one row per input row, in input order."""
    row_count = sum(source.row_count for source in scored.applications.sources)
    for start in range(0, row_count, MAX_SORTED_ROWS):
        yield from scored.applications.database.stream_query(
            "proxies/select_scores",
            SCORE_BATCH_ROWS,
            supplied=SUPPLIED_VINTAGE,
            probability_columns=sorted(PROBABILITY_ROLES),
            start_position=start,
            end_position=start + MAX_SORTED_ROWS,
        )


def _score_sex_by_first_name(database: Database) -> list[Path]:
    """Create `scored` from birth registrations, and return the path of the name table."""
    births_path = data.FOLDER / "first_names_sex.parquet"
    database.run_query("proxies/create_name_candidates")
    database.run_query("proxies/score_sex", births=pq.ParquetFile(births_path).read())
    return [births_path]


def _score_race_by_names(database: Database, proxy: ProxyMethod, options: ProxyOptions) -> list[Path]:
    """Create `scored` by BISG, BIFSG or CFPB's BISG, and return the paths of the name tables."""
    is_cfpb = proxy is ProxyMethod.cfpb
    list_kinds = dict.fromkeys(SURNAME_LISTS[options.name_list], "last_name")
    if proxy is ProxyMethod.bifsg:
        list_kinds |= dict.fromkeys(FIRST_NAME_LISTS[options.name_list], "first_name")
    path_kinds = {data.FOLDER / f"{name}.parquet": kind for name, kind in list_kinds.items()}
    name_lists = pa.concat_tables(
        _read_name_list(path, kind, list_index) for list_index, (path, kind) in enumerate(path_kinds.items())
    )
    national_adults = arrow_csv.read_csv(NATIONAL_ADULTS_PATH)

    database.run_query("proxies/create_name_candidates_cfpb" if is_cfpb else "proxies/create_name_candidates")
    database.run_query("proxies/create_name_shares", name_lists=name_lists, clamp=not is_cfpb)
    database.run_query("proxies/create_name_list_totals", name_lists=name_lists)
    database.run_query("proxies/create_area_likelihoods", national_adults=national_adults)
    database.run_query(
        "proxies/score_by_cfpb" if is_cfpb else "proxies/score_by_names", national_adults=national_adults
    )
    if options.co_applicants == "either":
        database.run_query("proxies/score_either_applicant")
    return list(path_kinds)


def _read_name_list(path: Path, kind: str, list_index: int) -> pa.Table:
    """Read a name table, and add the constant columns `kind` and `list`. The lowest `list` takes precedence."""
    names = pq.ParquetFile(path).read().replace_schema_metadata()
    names = names.append_column("kind", pa.repeat(kind, len(names)))
    return names.append_column("list", pa.repeat(list_index, len(names)))
