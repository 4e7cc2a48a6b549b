"""Adjusted gaps on simulated applicants, whose credit score and branch both correlate with race."""

import numpy as np
import pandas as pd
from scoring import select_estimates

import proxygap
from proxygap.tasks.domain.groups import RACES
from proxygap.tasks.simulation.applicants import Market, Scenario
from proxygap.tasks.simulation.names import draw_names

PRICE_EFFECT = 0.25
SCORE_SHIFTS = {"black": -60, "hispanic": -30}


def simulate_applicants(row_count: int, seed: int, branch_cause: str = "race") -> pd.DataFrame:
    """Illinois adults with surnames and a credit score, and a branch that follows their "race" or their "tract"."""
    drawn = Market(Scenario(rows=row_count, seed=seed, states=("IL",))).draw_applicants(0)
    random, race = drawn.random, pd.Series(np.array(RACES)[drawn.race])
    return pd.DataFrame(
        {
            "activity_year": 2024,
            "census_tract": drawn.tract,
            "race": race,
            "last_name": draw_names(drawn.race, drawn.is_female, random)["last_name"].to_pandas(),
            "credit_score": random.normal(735 + race.map(SCORE_SHIFTS).fillna(0), 55).clip(300, 850).round(),
            "branch": random.random(row_count) < np.where(race == "black", 0.85, 0.1)
            if branch_cause == "race"
            else drawn.minority_share > 0.5,
        }
    )


def simulate_prices(row_count: int, seed: int, branch_cause: str) -> pd.DataFrame:
    loans = simulate_applicants(row_count, seed, branch_cause)
    noise = np.random.default_rng([seed, 1]).normal(0, 0.2, row_count)
    rate = 6.4 - (loans["credit_score"] - 735) / 250 + 0.1 * loans["branch"] + noise
    return loans.assign(note_rate=rate + PRICE_EFFECT * (loans["race"] == "black"))


def simulate_cutoff(row_count: int, seed: int, cutoff: int, policy: str) -> pd.DataFrame:
    """A race-blind lender. Above its cutoff it approves all, a random 90%, or more as the score rises."""
    loans = simulate_applicants(row_count, seed)
    score = loans["credit_score"]
    probability = {"pure": 1, "flat": 0.9, "graded": 1 / (1 + np.exp((640 - score) / 45))}[policy]
    is_lucky = np.random.default_rng([seed, 1]).random(row_count) < probability
    return loans.assign(approved=(score >= cutoff) & is_lucky)


def select_black_rows(table: pd.DataFrame, outcome: str) -> pd.DataFrame:
    return table[(table["outcome"] == outcome) & (table["applicant_group"] == "black")]


def measure_adjusted_prices(draw_count: int = 24) -> pd.DataFrame:
    """Return per-gap results for a planted price effect, with no reported race."""
    results = []
    for branch_cause in ("race", "tract"):
        draws = [simulate_prices(6000, seed, branch_cause) for seed in range(draw_count)]
        for proxy, hidden in (("surnames", ["race"]), ("geography", ["race", "last_name"])):
            for loans in draws:
                report = proxygap.run(
                    loans.drop(columns=hidden), outcomes="note_rate", controls=["credit_score", "branch"]
                )
                gaps = select_estimates(report.disparities, ["outcome", "applicant_group"])
                results.append(
                    select_black_rows(gaps, "note_rate_adjusted").assign(
                        scenario=f"{proxy}, branch by {branch_cause}", truth=-PRICE_EFFECT
                    )
                )
    return pd.concat(results)


def measure_adjusted_cutoffs(draw_count: int = 108) -> None:
    """How often a race-blind lender with a score cutoff gets an adverse adjusted finding for Black applicants."""
    random, rows = np.random.default_rng(0), []
    for seed in range(draw_count):
        row_count = (1500, 6000, 20_000, 60_000)[seed % 4]
        policy = ("pure", "flat", "graded")[seed // 4 % 3]
        known_by = ("reported race", "race on 85%", "surnames")[seed // 12 % 3]
        loans = simulate_cutoff(row_count, seed, int(random.integers(560, 701)), policy)
        reported_share = {"reported race": 1, "race on 85%": 0.85, "surnames": 0}[known_by]
        loans["race"] = loans["race"].where(random.random(row_count) < reported_share)
        findings = proxygap.run(loans, controls="credit_score").findings
        is_adverse = select_black_rows(findings, "approval_adjusted")["status"].eq("adverse").any()
        rows.append({"rows": row_count, "policy": policy, "known_by": known_by, "adverse": is_adverse})
    results = pd.DataFrame(rows)
    for key in ("rows", "policy", "known_by"):
        print(results.groupby(key)["adverse"].agg(["sum", "size"]).to_string())
