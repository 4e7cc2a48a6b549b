"""Simulated inputs for features.py. Each is written in chunks, and cached by its row count and seed."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from inputs import INPUT_DIRECTORY

from proxygap.tasks.formats.export import write_rows
from proxygap.tasks.geography.addresses.index import INDEX_SCHEMA
from proxygap.tasks.simulation.applicants import Applicants, Scenario, generate_chunks, load_tract_population
from proxygap.tasks.simulation.files import build_lender_export
from proxygap.tasks.simulation.population import BLACK

LARGEST_LENDER = f"SIMULATED{0:011}"
MIN_NATIONAL_ROWS = 1_000_000  # a smaller file covers Illinois, so that its largest lender has a market area
PRICE_GAP = 0.25  # percentage points added for Black borrowers, which `remediate` repays
TRACTS_PER_ZIP, MAX_HOUSE_NUMBER = 8, 9999


def make_scenario(row_count: int, seed: int) -> Scenario:
    return Scenario(
        rows=row_count,
        seed=seed,
        names=False,
        lenders=min(max(row_count // 600, 20), 4500),
        states=("IL",) if row_count < MIN_NATIONAL_ROWS else (),
    )


def get_cached_file(name: str, scenario: Scenario, generate: Callable[[], Iterable[pa.Table]]) -> Path:
    path = INPUT_DIRECTORY / f"{name}-{scenario.rows}-seed{scenario.seed}.parquet"
    if not path.exists():
        write_rows(generate(), path)
    return path


def build_loans(applicants: Applicants, scenario: Scenario) -> pa.Table:
    """A lender's export, with a lender id, a loan type and each contract's terms."""
    loans, random = build_lender_export(applicants, scenario), applicants.random
    spread = pc.add(loans["rate_spread"], pa.array(PRICE_GAP * (applicants.race == BLACK)))
    lender_ids = pa.array([f"SIMULATED{index:011}" for index in range(scenario.lenders)])
    columns = {
        "rate_spread": spread,
        "lei": lender_ids.take(applicants.lender),
        "product": pa.array(["conventional", "fha", "va"]).take(applicants.credit.loan_type - 1),
        "contract_rate": pc.add(spread, 6.5),
        "term": random.choice([180, 240, 360], len(loans)),
    }
    return pa.table(dict(zip(loans.column_names, loans.columns, strict=True)) | columns)


def get_loans(scenario: Scenario) -> Path:
    return get_cached_file("loans", scenario, lambda: generate_chunks(scenario, build_loans))


def get_named_loans(scenario: Scenario) -> Path:
    named_scenario = replace(scenario, names=True)
    return get_cached_file("named_loans", scenario, lambda: generate_chunks(named_scenario, build_loans))


def build_address_ranges(scenario: Scenario) -> pa.Table:
    """An address index with one simulated street in each tract, sorted by tract."""
    tracts = np.sort(load_tract_population(scenario).geoid)
    letters = str.maketrans("0123456789", "BADEKILOMU")
    constants = {"number_prefix": "", "low_number": 1, "high_number": MAX_HOUSE_NUMBER, "vintage": 2020}
    columns = {
        "zip": 10_000 + np.arange(len(tracts)) // TRACTS_PER_ZIP,
        "street": [
            f"{str(index * 7919 % 10**6).zfill(6).translate(letters)} ST" for index in range(len(tracts))
        ],
        "parity": [None] * len(tracts),
        "block_group": tracts * 10 + 1,
    }
    return pa.table(
        columns | {name: [value] * len(tracts) for name, value in constants.items()}, INDEX_SCHEMA
    )


def get_address_index(scenario: Scenario) -> Path:
    return get_cached_file("address_index", scenario, lambda: [build_address_ranges(scenario)])


def get_addressed_loans(scenario: Scenario) -> Path:
    """The loans with a street address and a ZIP code in place of the tract."""
    ranges = build_address_ranges(scenario)

    def build_addressed_loans(applicants: Applicants, scenario: Scenario) -> pa.Table:
        loans = build_loans(applicants, scenario).drop_columns("census_tract")
        streets = ranges.take(np.searchsorted(ranges["block_group"].to_numpy() // 10, applicants.tract))
        numbers = pa.array(applicants.random.integers(1, MAX_HOUSE_NUMBER, len(loans))).cast(pa.string())
        addresses = pc.binary_join_element_wise(numbers, pc.utf8_title(streets["street"]), " ")
        return loans.append_column("street_address", addresses).append_column("zip", streets["zip"])

    return get_cached_file(
        "addressed_loans", scenario, lambda: generate_chunks(scenario, build_addressed_loans)
    )
