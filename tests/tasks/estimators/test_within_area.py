"""`calibrated` with individual-level information: a name, or probabilities derived from one."""

import numpy as np
import pandas as pd
import pytest
from support import PROBABILITY_COLUMNS, RACES, compute_shares, get_estimate_row, load_census, make_loans

import proxygap
from proxygap.tasks.domain.segments import Segments
from proxygap.tasks.outcomes.batches import Batch
from proxygap.tasks.outcomes.tract_means import attach_tract_means
from proxygap.tasks.simulation.names import draw_names
from proxygap.tasks.stats.chunks import Chunks


def make_named_loans(rows, **where):
    loans = make_loans(rows, **where).query("race != ''").drop(columns=["action_taken", "branch"])
    race = loans["race"].map(RACES.index).to_numpy()
    return loans.assign(
        last_name=draw_names(race, 0 * race, np.random.default_rng(2))["last_name"].to_pylist()
    )


@pytest.fixture(scope="module")
def applicants():
    """Simulated, with surnames, and the probabilities that those give."""
    loans = make_named_loans(30_000)
    return loans.join(proxygap.score(loans)[PROBABILITY_COLUMNS])


def add_decisions(loans, is_affected, effect=0.15, seed=3):
    return loans.assign(approved=np.random.default_rng(seed).random(len(loans)) < 0.8 - effect * is_affected)


def flag_minority_tracts(loans):
    return compute_shares(load_census())["white"].loc[loans["census_tract"]].to_numpy() < 0.5


def get_calibrated_row(loans, group="black"):
    return get_estimate_row(proxygap.run(loans.drop(columns="race")).disparities, "calibrated", group)


@pytest.mark.parametrize("cause", ["person", "place"])
def test_supplied_probabilities_with_tracts_separate_individual_and_area_effects(applicants, cause):
    is_affected = applicants["race"] == "hispanic" if cause == "person" else flag_minority_tracts(applicants)
    loans = add_decisions(applicants.drop(columns="last_name"), is_affected, effect=0.3)
    rates = loans.groupby("race")["approved"].mean()
    truth = rates["white"] - rates["hispanic"]
    row, baseline = (
        get_calibrated_row(variant, "hispanic") for variant in (loans, loans.drop(columns="census_tract"))
    )
    assert row["gap_low"] < truth < row["gap_high"]
    assert abs(row["gap"] - truth) < abs(baseline["gap"] - truth) / 2


def test_tracts_missing_for_denials_do_not_hide_a_within_area_gap(applicants):
    loans = add_decisions(applicants.drop(columns="last_name"), applicants["race"] == "black")
    row = get_calibrated_row(loans.assign(census_tract=loans["census_tract"].where(loans["approved"])))
    assert row["gap"] == pytest.approx(get_calibrated_row(loans.drop(columns="census_tract"))["gap"])


def test_a_sentinel_tract_is_not_treated_as_an_area(applicants):
    loans = add_decisions(applicants.drop(columns="last_name"), flag_minority_tracts(applicants))
    baseline = get_calibrated_row(loans.drop(columns="census_tract"))
    for sentinel in ("99999999999", loans["census_tract"].str[:5] + "000000"):
        assert get_calibrated_row(loans.assign(census_tract=sentinel))["gap"] == pytest.approx(
            baseline["gap"]
        )


def test_a_few_withdrawals_with_no_tract_do_not_hide_a_gap_in_withdrawal(applicants):
    is_withdrawn = np.random.default_rng(4).random(len(applicants)) < 0.04 + 0.1 * (
        applicants["race"] == "black"
    )
    loans = applicants.drop(columns=["last_name", "race"]).assign(
        action_taken=np.where(is_withdrawn, 4, 1 + 2 * (np.arange(len(applicants)) % 9 == 0)),
        census_tract=applicants["census_tract"].mask(is_withdrawn),
    )
    row = get_estimate_row(
        proxygap.run(loans, outcomes="withdrawal").disparities, "calibrated", outcome="withdrawal"
    )
    assert row["gap_low"] < -0.1 < row["gap_high"]


def test_block_group_probabilities_are_not_treated_as_individual_level():
    probabilities = compute_shares(
        load_census("block_group_2010").query("population > 0").filter(regex="^22079", axis=0)
    )
    probabilities = probabilities.sample(20_000, replace=True, random_state=1).add_prefix("p_").reset_index()
    loans = add_decisions(
        probabilities[PROBABILITY_COLUMNS].assign(race="", census_tract=probabilities["geoid"].str[:11]),
        probabilities["p_black"],
    )
    assert get_calibrated_row(loans)["gap"] == pytest.approx(
        get_calibrated_row(loans.drop(columns="census_tract"))["gap"]
    )


def test_tract_probabilities_are_the_mean_within_the_segment():
    segment, tract = np.array([[0, 0, 0, 0, 0, 1], [0, 0, 7, 7, 7, 7]])
    first = np.array([0.1, 0.3, 0.2, 0.6, np.nan, 0.9])
    n = np.array([1, 1, 30, 10, 5, 1.0])
    zeros = np.zeros(6, int)
    batch = Batch(
        **dict.fromkeys(("reported_group", "geography_level", "area_index", "area_counties"), zeros),
        segments=Segments(by=["year"], values=[["2023"], ["2024"]]),
        segment=segment,
        cluster=tract,
        stated_tract=tract,
        weight=n,
        status=zeros + 1,
        analysis_columns={},
        area_probabilities=None,
        group_probabilities=np.array([first, 1 - first]),
    )
    batches = attach_tract_means(
        Chunks.from_resident(batch.take_rows(slice(3)), batch.take_rows(slice(3, 6)))
    )
    assert np.concatenate([chunk.expand_area_probabilities()[0] for chunk in batches]) == pytest.approx(
        [0.1, 0.3, 0.3, 0.3, 0.3, 0.9]
    )


def simulate_gaps(make_draw, draws, groups):
    loans = pd.concat(make_draw(draw).assign(draw=draw) for draw in range(draws)).drop(columns="race")
    gaps = proxygap.run(loans, by="draw").disparities
    return gaps[gaps["applicant_group"].isin(groups)].query("estimator == 'calibrated' and segment != 'all'")


@pytest.mark.slow
def test_surnames_keep_the_power_to_detect_an_area_effect():
    loans = make_named_loans(2500, county="36")
    with_names, baseline = (
        simulate_gaps(
            lambda draw, rows=rows: add_decisions(rows, flag_minority_tracts(rows), 0.13, draw), 40, ["black"]
        )
        for rows in (loans, loans.drop(columns="last_name"))
    )
    assert (with_names["gap_low"] > 0).mean() >= 0.9 * (baseline["gap_low"] > 0).mean() > 0.7


@pytest.mark.parametrize("approved", [0.8, 0.97])
def test_the_false_positive_rate_with_surnames_is_at_most_five_percent(applicants, approved):
    loans = applicants[:1500].drop(columns=PROBABILITY_COLUMNS)
    gaps = simulate_gaps(lambda draw: add_decisions(loans, 1, 0.8 - approved, draw), 300, ["hispanic", "api"])
    assert (gaps["p_value"] < 0.05).groupby(gaps["applicant_group"]).mean().max() <= 0.05
