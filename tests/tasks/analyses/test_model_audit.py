"""A model's fairness criteria, and the proxy-variable screen."""

import re

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fairlearn
from labelled import load_labeled_loans
from sklearn.metrics import precision_score
from support import RACES, get_estimate_row, load_census, make_loans, simulate_export

import proxygap
from proxygap import InputError
from proxygap.flows.pipeline import run_study
from proxygap.tasks.report.warnings import list_warnings
from proxygap.tasks.study import Study

CRITERIA = {
    "model_approval": fairlearn.selection_rate,
    "true_positive_rate": fairlearn.true_positive_rate,
    "false_positive_rate": fairlearn.false_positive_rate,
    "predictive_value": precision_score,
}


def add_model_columns(loans):
    """A simulated score and repayment, with a lower base rate for Black applicants."""
    generator = np.random.default_rng(0)
    creditworthiness = generator.normal(size=len(loans)) - 0.7 * (loans["race"] == "black")
    return loans.assign(
        score=(650 + 50 * (creditworthiness + generator.normal(0, 0.6, len(loans)))).round(),
        repaid=generator.random(len(loans)) < 1 / (1 + np.exp(-1 - 1.5 * creditworthiness)),
    )


@pytest.fixture(scope="module")
def audited_loans():
    return add_model_columns(make_loans(20_000).query("race != ''").drop(columns="action_taken"))


def assert_criteria_match_fairlearn(loans):
    rates = proxygap.run(loans, model_score="score", approve_above=640, repaid="repaid").rates
    expected = fairlearn.MetricFrame(
        metrics=CRITERIA,
        y_true=loans["repaid"],
        y_pred=loans["score"] >= 640,
        sensitive_features=loans["race"],
    ).by_group
    for (race, outcome), rate in expected.loc[RACES[:4]].stack().items():
        assert get_estimate_row(rates, "reported", race, outcome=outcome)["rate"] == pytest.approx(rate)


def test_the_criteria_match_fairlearn(audited_loans):
    assert_criteria_match_fairlearn(audited_loans)


@pytest.mark.parametrize(
    ("settings", "expected_hints"),
    [
        ({"approve_above": 640, "repaid": "repaid"}, []),
        ({"approve_above": 0.64, "repaid": "repaid"}, ["that it is on their scale"]),
        ({"approve_below": 640, "repaid": "repaid"}, ["for --approve-above swapped"]),
        ({"approve_above": 640, "defaulted": "repaid"}, ["for --approve-above swapped"]),
    ],
)
def test_an_inverted_or_misscaled_cutoff_gives_a_warning(audited_loans, settings, expected_hints):
    warnings = list_warnings(run_study(Study(model_score="score", **settings), [audited_loans.head(3000)]))
    assert (
        re.findall(r"Check (that it is on their scale|for --approve-above swapped)", " ".join(warnings))
        == expected_hints
    )


@pytest.mark.slow
def test_the_criteria_match_fairlearn_on_real_applicants(real):
    loans = load_labeled_loans("ca_ny")
    assert_criteria_match_fairlearn(
        add_model_columns(
            loans[["activity_year", "census_tract"]].assign(race=np.array(RACES)[loans["group"]])
        )
    )


def test_calibrated_covers_each_criterion_and_conditions_on_the_subset(audited_loans):
    report = proxygap.run(audited_loans, model_score="score", approve_above=640, repaid="repaid")
    for outcome in CRITERIA:
        row = get_estimate_row(report.backtest, "calibrated", outcome=outcome)
        assert row["gap_low"] <= row["reported_gap"] <= row["gap_high"], outcome
    # `bounds` has the conditioned probabilities without the recalibration, which these simulated loans do not need.
    reported_count, conditioned_count, weighted_count = (
        get_estimate_row(report.rates, name, outcome="false_positive_rate")["applications"]
        for name in ("reported", "bounds", "weighted")
    )
    assert abs(conditioned_count - reported_count) < abs(weighted_count - reported_count)
    bands = [
        get_estimate_row(report.rates, "reported", outcome=f"repayment_band_{band}") for band in range(1, 6)
    ]
    assert [band["rate"] for band in bands] == sorted(band["rate"] for band in bands)
    assert sum(band["applications"] for band in bands) == (audited_loans["race"] == "black").sum()


def test_a_decision_and_defaults_give_the_same_rates_as_a_cutoff_and_repayment(audited_loans):
    loans = audited_loans.assign(
        model=np.where(audited_loans["score"] >= 640, "Approve", "Decline"), bad=~audited_loans["repaid"]
    )
    cutoff_rates = proxygap.run(loans, model_score="score", approve_above=640, repaid="repaid").rates
    decision_rates = proxygap.run(loans, model_decision="model", defaulted="bad").rates
    for outcome in CRITERIA:
        assert (
            get_estimate_row(cutoff_rates, "reported", outcome=outcome)["rate"]
            == get_estimate_row(decision_rates, "reported", outcome=outcome)["rate"]
        )
    with pytest.raises(InputError, match="Name it with --model-score"):
        proxygap.run(loans, approve_above=640)


@pytest.mark.parametrize("has_race", [True, False])
def test_the_screen_flags_zip_and_not_a_random_column_of_equal_cardinality(has_race):
    loans, generator = make_loans(12_000).drop(columns="action_taken"), np.random.default_rng(1)
    # Synthetic ZIP codes, each a range of consecutive tracts.
    zips = 60_000 + pd.factorize(loans["census_tract"], sort=True)[0] // 8
    counts = load_census().loc[loans["census_tract"]]
    black_share = (counts["black"] / counts["population"]).groupby(zips).transform("mean").to_numpy()
    income = generator.normal(size=len(loans))
    loans = loans.assign(
        zip=zips,
        employer=generator.permutation(zips),
        income=income,
        approved=generator.normal(size=len(loans)) + income - 1.2 * black_share > -1,
    )
    screen = proxygap.run(
        loans if has_race else loans.drop(columns="race"),
        model_inputs=["employer", "income", "zip", "branch"],
    ).stand_ins.set_index("model_input")
    assert screen.index[0] == "zip"
    assert (
        screen.index[screen["flagged"]].tolist() == screen.index[screen["behind_proxy"]].tolist() == ["zip"]
    )
    assert screen.loc["employer", "reveals_group"] < 0.005 < 0.1 < screen.loc["income", "moves_decision"]


@pytest.mark.slow
def test_adding_another_outcome_does_not_change_the_audit(tmp_path):
    loans = simulate_export(tmp_path, rows=4000).drop(columns=["first_name", "last_name"])
    audit = {"model_score": "model_score", "approve_above": 0.8, "defaulted": "defaulted"}
    audit_only = proxygap.run(loans, **audit).disparities
    with_withdrawal = proxygap.run(loans, outcomes="withdrawal", **audit).disparities.query(
        "outcome != 'withdrawal'"
    )
    figures = ["applications", "gap", "gap_low", "gap_high"]
    np.testing.assert_allclose(with_withdrawal[figures], audit_only[figures], atol=1e-7)
