"""Simulated lenders in one real metropolitan area. Only the subject lender has injected gaps."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from proxygap.tasks.common.arrays import Flags
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.market import NON_METROPOLITAN
from proxygap.tasks.domain.options import MarketOptions
from proxygap.tasks.geography.tract_attributes import classify_by_ffiec_fields, look_up_tract_attributes
from proxygap.tasks.simulation.applicants import (
    Applicants,
    CreditFactors,
    Market,
    Scenario,
    draw_credit_factors,
    load_tract_population,
    start_chunk,
)
from proxygap.tasks.simulation.columns import format_leis, format_padded
from proxygap.tasks.simulation.population import Population, flag_affected_groups

DEFAULT_STATES = ("IL",)
DEFAULT_LENDER_COUNT = 36
SUBJECT_INDEX = 0
SUBJECT_LEI: str = format_leis([SUBJECT_INDEX])[0].as_py()
BRANCH_COUNT = 30
# The subject's weight in majority-minority tracts, relative to its weight in other tracts.
SUBJECT_APPLICATION_WEIGHT, SUBJECT_BRANCH_WEIGHT = 0.5, 0.1
# In standard deviations of each credit factor: for the affected groups, and per unit of a tract's income ratio.
GROUP_RISK_SHIFT, TRACT_INCOME_RISK_SHIFT = 0.1, -0.3
PRICE_GAP_RATIO = 2.5  # percentage points of rate spread per unit of `Scenario.gap`
CONVENTIONAL, FHA = 1, 2  # HMDA's loan types


class MetropolitanMarket(Market):
    """Credit factors depend on group and tract income, so every lender has a raw gap that controls explain."""

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario, _load_largest_area(scenario))
        attributes = look_up_tract_attributes(self.population.geoid.astype(np.int64), scenario.year)
        self._is_majority_minority = classify_by_ffiec_fields(attributes, MarketOptions())[
            "majority_minority"
        ]
        income_ratio = np.nan_to_num(attributes["income_ratio"], nan=1).clip(max=2)
        self._tract_risk_shift = TRACT_INCOME_RISK_SHIFT * (income_ratio - 1)

        lender_count = scenario.lenders or DEFAULT_LENDER_COUNT
        volumes = 1 / (np.arange(lender_count) + 6)  # Zipf-Mandelbrot, with about ten lenders of similar size
        minority_weights = np.random.default_rng(scenario.seed).lognormal(0, 0.15, lender_count)
        minority_weights[SUBJECT_INDEX] = SUBJECT_APPLICATION_WEIGHT
        # Each lender's share of applications in other tracts, and in majority-minority tracts.
        self._lender_shares = [weights / weights.sum() for weights in (volumes, volumes * minority_weights)]

    def draw_applicants(self, chunk_index: int) -> Applicants:
        """Draw one chunk of all lenders' applicants."""
        random, numbers = start_chunk(self.scenario, chunk_index)
        tract_index, race = self.population.draw_adults(random, len(numbers))
        other_lender, minority_lender = (
            random.choice(len(shares), len(numbers), p=shares) for shares in self._lender_shares
        )
        lender = np.where(self._is_majority_minority[tract_index], minority_lender, other_lender)
        is_subject, is_affected = lender == SUBJECT_INDEX, flag_affected_groups(race)
        risk_shift = self._tract_risk_shift[tract_index] + GROUP_RISK_SHIFT * is_affected
        credit = draw_credit_factors(random, len(numbers), risk_shift)
        credit = self._inject_loan_terms(random, credit, is_subject & is_affected)
        applicants = self._decide_applications(random, numbers, tract_index, race, credit, is_subject)
        return replace(applicants, lender=lender)

    def _inject_loan_terms(
        self, random: np.random.Generator, credit: CreditFactors, has_gap: Flags
    ) -> CreditFactors:
        """Raise the rate spread and the probability of an FHA loan on the rows of `has_gap`."""
        gap = self.scenario.gap * has_gap
        log_odds = -1.9 - (credit.credit_score - 725) / 70 + (credit.loan_to_value - 78) / 20
        is_fha = random.random(len(gap)) < 1 / (1 + np.exp(-log_odds)) + gap
        return replace(
            credit,
            loan_type=np.where(is_fha, FHA, CONVENTIONAL),
            rate_spread=(credit.rate_spread + PRICE_GAP_RATIO * gap).round(3),
        )

    def draw_branches(self) -> pa.Table:
        """The subject's branches, as a table for --branches."""
        weights = self.population.counts.sum(axis=1)
        weights *= np.where(self._is_majority_minority, SUBJECT_BRANCH_WEIGHT, 1)
        random = np.random.default_rng(self.scenario.seed)
        tracts = np.sort(random.choice(self.population.geoid, BRANCH_COUNT, p=weights / weights.sum()))
        return pa.table(
            {
                "branch": format_padded(np.arange(BRANCH_COUNT) + 1, 2, "SIM"),
                "census_tract": format_padded(tracts, 11),
            }
        )


def _load_largest_area(scenario: Scenario) -> Population:
    """The tracts, within `scenario.states`, of the MSA/MD that has the most adults there."""
    states = scenario.states or DEFAULT_STATES
    population = load_tract_population(replace(scenario, states=states))
    tract_msas = look_up_tract_attributes(population.geoid.astype(np.int64), scenario.year)["msa"]
    msas = [msa for msa in population.rank_regions(tract_msas) if msa not in (0, NON_METROPOLITAN)]
    if not msas:
        raise InputError(
            f"The bundled tables have no metropolitan area in {', '.join(states)} in {scenario.year}. Choose "
            "another --state or --year."
        )
    return population.select_areas(tract_msas == msas[0])
