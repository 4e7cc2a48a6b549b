"""The parts of the accuracy benchmark that use real applicants. Each yields per-gap results for one state."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy_adjusted import PRICE_EFFECT, SCORE_SHIFTS
from markets import MIN_LENDER_DECISIONS, load_applicants
from scoring import GEOGRAPHY_COLUMNS, score_outcomes
from synthetic import (
    DECISION_KINDS,
    PLANTED_GAPS,
    draw_surnames,
    shuffle_within_lender,
    simulate_decisions,
    simulate_nonresponse,
)

import proxygap

# Missingness that depends on the decision needs one run per kind, so those parts use fewer kinds.
MISSINGNESS_KINDS = ("real", "shuffled", "black_hispanic_15", "area_15")
Results = Iterator[pd.DataFrame]


def add_decision_columns(loans: pd.DataFrame) -> pd.DataFrame:
    """Add a column for each kind of decision. The seed is fixed, so every part scores the same decisions."""
    random = np.random.default_rng(1)
    return loans.assign(**{kind: simulate_decisions(loans, kind, random) for kind in DECISION_KINDS})


def score_kinds(
    loans: pd.DataFrame, constants: Path | None, visible: Sequence[str] = GEOGRAPHY_COLUMNS, **options: int
) -> pd.DataFrame:
    """Score the columns from `add_decision_columns` in one run, the simulated kinds as yes/no outcomes."""
    results = score_outcomes(loans, ["approved", *PLANTED_GAPS], constants, visible, **options)
    return results.replace({"outcome": {"approved": "real"}})


def measure_geography(state: str, constants: Path | None) -> Results:
    yield score_kinds(add_decision_columns(load_applicants(state)), constants).assign(scenario="tract")


def measure_counties(state: str, constants: Path | None) -> Results:
    loans = add_decision_columns(load_applicants(state))
    yield score_kinds(loans, constants, ["activity_year", "county_code"]).assign(scenario="county only")


def measure_small_lenders(state: str, constants: Path | None) -> Results:
    loans = add_decision_columns(load_applicants(state, 200, MIN_LENDER_DECISIONS - 1))
    yield score_kinds(loans, constants, min_group_size=30).assign(scenario="200 to 1,499 decisions")


def measure_names(state: str, constants: Path | None) -> Results:
    loans, random = add_decision_columns(load_applicants(state)), np.random.default_rng(2)
    visible = [*GEOGRAPHY_COLUMNS, "last_name"]
    independent = loans.assign(last_name=draw_surnames(loans, random, is_dependent=False))
    dependent = loans.assign(last_name=draw_surnames(loans, random, is_dependent=True))
    yield score_kinds(independent, constants, visible).assign(scenario="surnames by race")
    yield score_kinds(dependent, constants, visible).assign(scenario="surnames by race, income and tract")
    probabilities = proxygap.score(independent[visible]).filter(regex="^p_")
    supplied = loans.assign(**probabilities)
    for scenario, geography in (("probabilities and tract", GEOGRAPHY_COLUMNS), ("probabilities only", ())):
        yield score_kinds(supplied, constants, [*geography, *probabilities]).assign(scenario=scenario)


def measure_nonresponse(state: str, constants: Path | None) -> Results:
    loans, random = add_decision_columns(load_applicants(state)), np.random.default_rng(3)
    visible = [*GEOGRAPHY_COLUMNS, "reported_race"]
    for kind in MISSINGNESS_KINDS:
        for pattern, partial in simulate_nonresponse(loans.assign(approved=loans[kind]), random).items():
            yield score_outcomes(partial, ["approved"], constants, visible).assign(
                scenario=pattern, outcome=kind
            )


def measure_missing_tracts(state: str, constants: Path | None) -> Results:
    """Half of the denials lose their tract, or their county as well."""
    loans, random = add_decision_columns(load_applicants(state)), np.random.default_rng(4)
    for kind in ("real", "shuffled"):
        is_kept = loans[kind] | (random.random(len(loans)) < 0.5)
        partial = loans.assign(approved=loans[kind], census_tract=loans["census_tract"].where(is_kept))
        for scenario, county in (("no tract", ["county_code"]), ("no tract or county", [])):
            results = score_outcomes(partial, ["approved"], constants, [*GEOGRAPHY_COLUMNS, *county])
            yield results.assign(scenario=scenario, outcome=kind)


def measure_planted_prices(state: str, constants: Path | None) -> Results:
    """Black applicants alone pay PRICE_EFFECT more, and have lower simulated credit scores."""
    loans, random = load_applicants(state), np.random.default_rng(5)
    is_black = (loans["race"] == "black").to_numpy(bool)
    credit_score = random.normal(735 + SCORE_SHIFTS["black"] * is_black, 55).clip(300, 850).round()
    note_rate = random.normal(6.4 - (credit_score - 735) / 250 + PRICE_EFFECT * is_black, 0.2)
    loans = loans.assign(credit_score=credit_score, note_rate=note_rate)
    results = score_outcomes(loans, ["note_rate"], constants, controls=["credit_score"])
    yield results.assign(scenario="simulated rates")
    priced = loans[loans["action_taken"] == 1].dropna(subset="interest_rate")
    if len(priced):
        note_rate = (
            shuffle_within_lender(priced, "interest_rate", random) + PRICE_EFFECT * is_black[priced.index]
        )
        results = score_outcomes(priced.assign(note_rate=note_rate), ["note_rate"], constants)
        yield results.assign(scenario="shuffled real rates")


def measure_real_prices(state: str, constants: Path | None) -> Results:
    loans = load_applicants(state).query("action_taken == 1").dropna(subset=["interest_rate", "rate_spread"])
    if len(loans):
        controls = ["income", "loan_type", "loan_purpose", "lien_status"]
        results = score_outcomes(loans, ["interest_rate", "rate_spread"], constants, controls=controls)
        yield results.assign(scenario="real prices")
