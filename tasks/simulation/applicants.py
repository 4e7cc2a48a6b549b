"""Seeded applicants on real tracts, with known race and an injected gap. None of them is a real person."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal, TypeVar

import numpy as np
import pyarrow as pa

from proxygap.tasks.common.arrays import Flags, Floats, Integers
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.common.parallel import map_ordered
from proxygap.tasks.domain.states import PUERTO_RICO, find_state
from proxygap.tasks.domain.statuses import ApplicationStatus
from proxygap.tasks.geography.vintages import get_vintage
from proxygap.tasks.simulation.population import BLACK, WHITE, Population, flag_affected_groups

Chunk = TypeVar("Chunk")

CHUNK_ROWS = 100_000
UNDECIDED_SHARES = {
    ApplicationStatus.withdrawn: 0.11,
    ApplicationStatus.closed_incomplete: 0.04,
    ApplicationStatus.purchased: 0.08,
}


@dataclass(frozen=True, kw_only=True)
class CreditFactors:
    income: Floats  # dollars
    credit_score: Integers
    debt_to_income: Integers  # percent
    loan_to_value: Floats  # percent
    loan_amount: Floats  # dollars
    loan_type: Integers  # HMDA code
    loan_purpose: Integers  # HMDA code
    rate_spread: Floats
    approval_probability: Floats  # before the injected gap


@dataclass(frozen=True, kw_only=True)
class Applicants:
    """One chunk of applicants. Each array has shape (rows,)."""

    credit: CreditFactors
    number: Integers  # from 1, across chunks
    tract: Integers  # GEOID
    minority_share: Floats  # of the tract
    race: Integers  # index into `RACES`
    is_reported: Flags
    is_female: Flags
    age: Integers
    status: Integers
    lender: Integers
    branch: Integers
    day: Integers  # of the year, from 0
    defaulted: Flags
    random: np.random.Generator  # the chunk's stream, for further draws


@dataclass(frozen=True, kw_only=True)
class Scenario:
    rows: int = 50_000
    seed: int = 0
    gap: float = 0.10  # the expected White-Black approval gap
    source: Literal["person", "place", "both"] = "both"
    year: int = 2024
    states: tuple[str, ...] = ()  # none means all
    reported_share: float = 0.85
    lenders: int | None = None  # by default 1, or `DEFAULT_LENDER_COUNT` in a metropolitan market
    names: bool = True  # in a layout that has them


def load_tract_population(scenario: Scenario) -> Population:
    """The tracts of `scenario.states`, or of the nation without Puerto Rico, in the census of `scenario.year`."""
    vintage = get_vintage(scenario.year)
    if vintage == 2000:
        raise InputError("Loans can be simulated for 2012 and later, the years of the bundled census tables.")
    population = Population.read_bundled(f"tract_{vintage}")
    tract_states = population.geoid // 10**9
    states = [find_state(state).fips for state in scenario.states]
    is_selected = np.isin(tract_states, states) if states else tract_states < PUERTO_RICO
    if not is_selected.any():
        raise InputError(f"The {vintage} census table has no tracts in {', '.join(scenario.states)}.")
    return population.select_areas(is_selected)


def start_chunk(scenario: Scenario, chunk_index: int) -> tuple[np.random.Generator, Integers]:
    """A chunk's random stream and row numbers. Each has its own stream, so no row depends on the thread count."""
    offset = chunk_index * CHUNK_ROWS
    numbers = np.arange(offset, min(offset + CHUNK_ROWS, scenario.rows)) + 1
    return np.random.default_rng([scenario.seed, chunk_index]), numbers


class Market:
    """Applicants from the tracts of `population`, by default those of `scenario.states`."""

    def __init__(self, scenario: Scenario, population: Population | None = None) -> None:
        self.scenario = scenario
        self.population = population or load_tract_population(scenario)

        # Each penalty removes a share of approvals, sized so that the expected gap equals `scenario.gap`.
        area_share = {"person": 0.0, "both": 0.5, "place": 1.0}[scenario.source]
        counts = self.population.counts
        exposure = self.population.minority_share @ counts / counts.sum(axis=0)
        approval_rate = _estimate_approval_rate()
        self._person_penalty = scenario.gap * (1 - area_share) / approval_rate
        self._area_penalty = scenario.gap * area_share / approval_rate / (exposure[BLACK] - exposure[WHITE])
        if self._person_penalty + self._area_penalty > 1:
            raise InputError(
                f"A gap of {scenario.gap} cannot come from {scenario.source} here. Choose a smaller one."
            )

    def draw_applicants(self, chunk_index: int) -> Applicants:
        """Draw one chunk. Credit factors are independent of race and tract, so the injected gap is the only gap."""
        random, numbers = start_chunk(self.scenario, chunk_index)
        tract_index, race = self.population.draw_adults(random, len(numbers))
        credit = draw_credit_factors(random, len(numbers))
        return self._decide_applications(random, numbers, tract_index, race, credit)

    def _decide_applications(
        self,
        random: np.random.Generator,
        numbers: Integers,
        tract_index: Integers,
        race: Integers,
        credit: CreditFactors,
        has_gap: Flags | bool = True,
    ) -> Applicants:
        """Draw the decisions and the remaining fields. The injected gap applies to the rows of `has_gap`."""
        scenario, row_count = self.scenario, len(numbers)
        minority_share = self.population.minority_share[tract_index]
        penalty = self._person_penalty * flag_affected_groups(race) + self._area_penalty * minority_share
        is_approved = random.random(row_count) < credit.approval_probability * (1 - penalty * has_gap)
        approved_status = np.where(random.random(row_count) < 0.96, 1, 2)
        decided_status = np.where(is_approved, approved_status, ApplicationStatus.denied)
        shares = [*UNDECIDED_SHARES.values(), 1 - sum(UNDECIDED_SHARES.values())]
        undecided_status = random.choice([*UNDECIDED_SHARES, 0], row_count, p=shares)
        return Applicants(
            credit=credit,
            number=numbers,
            tract=self.population.geoid[tract_index],
            minority_share=minority_share,
            race=race,
            is_reported=random.random(row_count) < scenario.reported_share,
            is_female=random.random(row_count) < 0.42,
            age=random.triangular(20, 36, 88, row_count).astype(int),
            status=np.where(undecided_status > 0, undecided_status, decided_status),
            lender=((scenario.lenders or 1) * random.random(row_count) ** 2).astype(int),
            branch=random.integers(6, size=row_count),
            day=random.integers(365, size=row_count),
            defaulted=random.random(row_count) < (1 - credit.approval_probability) / 2,
            random=random,
        )


@cache
def _estimate_approval_rate() -> float:
    """The mean approval probability before the injected gap, which is the same in every scenario."""
    return draw_credit_factors(np.random.default_rng(0), 200_000).approval_probability.mean()


def draw_credit_factors(
    random: np.random.Generator, row_count: int, risk_shift: Floats | float = 0.0
) -> CreditFactors:
    """`risk_shift` moves income, score and both ratios toward denial, in standard deviations of each."""
    income = np.exp(random.normal(11.4 - 0.55 * risk_shift, 0.55, row_count))
    score = random.normal(725 - 55 * risk_shift, 55, row_count).clip(450, 850).round()
    debt = random.normal(37 + 9 * risk_shift, 9, row_count).clip(5, 75).round()
    loan_to_value = random.normal(78 + 14 * risk_shift, 14, row_count).clip(15, 103).round(3)
    log_odds = (
        2.1 + (score - 725) / 55 - (debt - 37) / 14 - (loan_to_value - 78) / 45 + np.log(income / 9e4) / 2
    )
    return CreditFactors(
        income=income.round(-3),
        credit_score=score.astype(int),
        debt_to_income=debt.astype(int),
        loan_to_value=loan_to_value,
        loan_amount=(income * random.uniform(1.5, 4.5, row_count)).round(-3),
        loan_type=random.choice([1, 2, 3], row_count, p=[0.76, 0.15, 0.09]),
        loan_purpose=random.choice([1, 2, 31, 32], row_count, p=[0.55, 0.1, 0.15, 0.2]),
        rate_spread=(0.4 - (score - 725) / 200 + random.normal(0, 0.4, row_count)).round(3),
        approval_probability=1 / (1 + np.exp(-log_odds)),
    )


def map_chunks(scenario: Scenario, build_chunk: Callable[[int], Chunk]) -> Iterator[Chunk]:
    """Yield `build_chunk` of each chunk index in order, for `CHUNK_ROWS` of the scenario's rows at a time."""
    return map_ordered(build_chunk, range(math.ceil(scenario.rows / CHUNK_ROWS)))


def generate_chunks(
    scenario: Scenario,
    build_table: Callable[[Applicants, Scenario], pa.Table],
    make_market: Callable[[Scenario], Market] = Market,
) -> Iterator[pa.Table]:
    """Yield the scenario's applicants in order, in the layout of `build_table`."""
    market = make_market(scenario)
    return map_chunks(scenario, lambda index: build_table(market.draw_applicants(index), scenario))
