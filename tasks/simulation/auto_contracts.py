"""Simulated indirect auto contracts on real ZIP codes. A few dealers have an injected gap in the markup."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from proxygap.tasks.common.arrays import Flags, Floats, Integers
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.simulation.applicants import Scenario, draw_credit_factors, map_chunks, start_chunk
from proxygap.tasks.simulation.columns import decode_labels, format_padded
from proxygap.tasks.simulation.names import draw_names
from proxygap.tasks.simulation.population import Population, flag_affected_groups

DEALER_COUNT = 40
DEALERS_WITH_GAP = (2, 11, 20, 29)  # indices
MARKUP_GAP, MAX_MARKUP = 0.6, 2.5  # percentage points
SUBVENTED_SHARE = 0.15
# The flag of each field of `Scenario` that applies only to mortgage applications.
MORTGAGE_FLAGS = {
    "gap": "--gap",
    "source": "--source",
    "states": "--state",
    "reported_share": "--reported-share",
    "lenders": "--lenders",
}


@dataclass(frozen=True, kw_only=True)
class Dealers:
    """Each array has shape (dealers,), in percentage points."""

    mean_markup: Floats
    gap: Floats

    def draw_markups(self, random: np.random.Generator, dealer_index: Integers, has_gap: Flags) -> Floats:
        """Each contract's markup, which includes its dealer's gap on the rows of `has_gap`."""
        markup = self.mean_markup[dealer_index] + random.normal(0, 0.5, len(dealer_index))
        return markup + self.gap[dealer_index] * has_gap


def draw_dealers(random: np.random.Generator, gaps: Floats) -> Dealers:
    """A dealer for each element of `gaps`."""
    return Dealers(mean_markup=random.normal(1, 0.15, len(gaps)), gap=gaps)


def format_dealer_ids(dealer_indices: Any) -> pa.Array:
    return format_padded(np.asarray(dealer_indices) + 1, 2, "D")


def generate_contracts(scenario: Scenario) -> Iterator[pa.Table]:
    """Yield the contracts in order, with no race. Each dealer serves one of the most populous 3-digit ZIP prefixes."""
    for field, flag in MORTGAGE_FLAGS.items():
        if getattr(scenario, field) != getattr(Scenario(), field):
            raise InputError(f"{flag} does not apply to --layout auto. Leave it out.")
    nation = Population.read_bundled("zcta_2020")
    prefixes = np.sort(nation.rank_regions(nation.geoid // 100)[:DEALER_COUNT])
    population = nation.select_areas(np.isin(nation.geoid // 100, prefixes))
    gaps = MARKUP_GAP * np.isin(np.arange(DEALER_COUNT), DEALERS_WITH_GAP)
    dealers = draw_dealers(np.random.default_rng(scenario.seed), gaps)

    def draw_chunk(chunk_index: int) -> pa.Table:
        random, numbers = start_chunk(scenario, chunk_index)
        row_count = len(numbers)
        area_index, race = population.draw_adults(random, row_count)
        zip_codes = population.geoid[area_index]
        dealer_index = np.searchsorted(prefixes, zip_codes // 100)
        credit_score = draw_credit_factors(random, row_count).credit_score
        term = random.choice([48, 60, 72, 84], row_count, p=[0.1, 0.3, 0.45, 0.15])
        # The manufacturer sets a subvented rate, so the dealer cannot mark it up.
        is_subvented = random.random(row_count) < SUBVENTED_SHARE
        buy_rate = np.where(is_subvented, 2.9, 5 + (850 - credit_score) // 30 * 0.5 + (term - 48) / 48)
        markup = dealers.draw_markups(random, dealer_index, flag_affected_groups(race)).clip(0, MAX_MARKUP)
        return pa.table(
            {
                "application_id": format_padded(numbers, 8, "SIM"),
                "contract_date": np.datetime64(f"{scenario.year}-01-01")
                + random.integers(365, size=row_count),
                "dealer_id": format_dealer_ids(dealer_index),
                "zip_code": format_padded(zip_codes, 5),
                "credit_score": credit_score,
                "term": term,
                "amount_financed": random.lognormal(10.3, 0.35, row_count).round(2),
                "buy_rate": buy_rate,
                "contract_rate": (buy_rate + np.where(is_subvented, 0, markup)).round(2),
                "subvented": decode_labels(("N", "Y"), is_subvented),
                **(draw_names(race, random.random(row_count) < 0.5, random) if scenario.names else {}),
            }
        )

    return map_chunks(scenario, draw_chunk)
