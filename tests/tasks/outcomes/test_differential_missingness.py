"""Inputs that are missing more often for denials than for approvals."""

import numpy as np
import pandas as pd
import pytest
from support import PROBABILITY_COLUMNS, get_estimate_row, invoke_cli, make_loans, simulate_export

import proxygap

LOANS = make_loans(12_000).query("action_taken != 4").assign(county="17031", branch="Main")
UNLABELED_LOANS = LOANS.drop(columns="race")
IS_DENIED = LOANS["action_taken"] == 3
GAP_COLUMNS = ["gap", "gap_low", "gap_high"]


def estimate_black_gap(loans, estimator="calibrated", segment="all", **settings):
    return get_estimate_row(proxygap.run(loans, **settings).disparities, estimator, segment=segment)


def duplicate_denials(loans, **overrides):
    """The copies equal the originals but for `overrides`, so reweighting must give the complete file's estimate."""
    return pd.concat([loans, loans[IS_DENIED].assign(**overrides)])


@pytest.fixture(scope="module")
def unlabeled_gap():
    return estimate_black_gap(UNLABELED_LOANS)[GAP_COLUMNS].tolist()


@pytest.fixture(scope="module")
def complete_gaps():
    return proxygap.run(duplicate_denials(UNLABELED_LOANS)).disparities


@pytest.mark.parametrize("blank_columns", [{"census_tract": ""}, {"census_tract": "", "county": ""}])
def test_denials_with_a_tract_are_reweighted_to_represent_the_rest(blank_columns, complete_gaps):
    complete = get_estimate_row(complete_gaps, "calibrated")
    report = proxygap.run(duplicate_denials(UNLABELED_LOANS, **blank_columns))
    row = get_estimate_row(report.disparities, "calibrated")
    assert row[["gap", "applications"]].tolist() == pytest.approx(complete[["gap", "applications"]].tolist())
    assert "are reweighted" in row["note"] and "standard estimators" in " ".join(str(report).split())
    assert (
        get_estimate_row(report.disparities, "weighted")["gap"]
        < 0.9 * get_estimate_row(complete_gaps, "weighted")["gap"]
    )


def test_denials_with_supplied_probabilities_are_reweighted():
    scored = proxygap.score(UNLABELED_LOANS)[["action_taken", *PROBABILITY_COLUMNS]].set_axis(
        UNLABELED_LOANS.index
    )
    row = estimate_black_gap(duplicate_denials(scored, **dict.fromkeys(PROBABILITY_COLUMNS, np.nan)))
    assert row["gap"] == pytest.approx(estimate_black_gap(duplicate_denials(scored))["gap"])


def test_a_row_with_a_reported_group_is_not_reweighted():
    loans = duplicate_denials(LOANS, census_tract="", county="", race="api").query("race != ''")
    assert estimate_black_gap(loans, "combined")["gap"] == pytest.approx(
        estimate_black_gap(loans, "reported")["gap"]
    )


def test_the_backtest_reweights_only_labeled_rows():
    backtest = proxygap.run(duplicate_denials(LOANS, census_tract="", county="")).backtest
    assert get_estimate_row(backtest, "calibrated")["gap"] == pytest.approx(
        get_estimate_row(proxygap.run(LOANS).backtest, "calibrated")["gap"]
    )


def test_missingness_is_tested_per_segment(unlabeled_gap):
    loans = pd.concat(
        [UNLABELED_LOANS, duplicate_denials(UNLABELED_LOANS.assign(branch="Online"), census_tract="")]
    )
    row = estimate_black_gap(loans, segment="branch=Main", by="branch")
    assert row[GAP_COLUMNS].tolist() == pytest.approx(unlabeled_gap)
    assert pd.isna(row["note"])


def test_a_county_with_no_tracts_at_all_keeps_its_rows():
    rural = UNLABELED_LOANS[IS_DENIED | (UNLABELED_LOANS.index % 4 == 0)].assign(
        census_tract="", county="17151"
    )
    loans = pd.concat([UNLABELED_LOANS, rural])
    totals = proxygap.run(loans).rates.groupby("estimator")["applications"].sum()
    assert totals["calibrated"] == pytest.approx(totals["weighted"])


@pytest.mark.parametrize("zip_code", ["", "60619"])
def test_the_headline_is_suppressed_if_no_denial_has_a_tract(zip_code, tmp_path):
    UNLABELED_LOANS.assign(
        census_tract=UNLABELED_LOANS["census_tract"].mask(IS_DENIED, ""), zip=zip_code
    ).to_csv(tmp_path / "a.csv", index=False)
    output = invoke_cli("run", tmp_path / "a.csv", "--out", tmp_path / "report", "--no-page").stdout
    assert (
        "For Black applicants, the gap is suppressed: few rows of one outcome have a tract or proxy."
        in output
    )
    assert (
        get_estimate_row(pd.read_parquet(tmp_path / "report/disparities.parquet"), "calibrated")[GAP_COLUMNS]
        .isna()
        .all()
    )


def test_race_that_is_recorded_only_for_approvals_is_not_used(unlabeled_gap):
    loans = LOANS.assign(race=LOANS["race"].mask(IS_DENIED, ""))
    assert estimate_black_gap(loans, "combined")[GAP_COLUMNS].tolist() == pytest.approx(unlabeled_gap)
    assert "far more often" in estimate_black_gap(loans, "reported")["note"]


def test_ethnicity_without_race_is_not_used(unlabeled_gap):
    loans = UNLABELED_LOANS.assign(applicant_ethnicity_1=np.where(LOANS["race"] == "hispanic", 1, 2))
    assert estimate_black_gap(loans, "combined")[GAP_COLUMNS].tolist() == pytest.approx(unlabeled_gap)


def test_a_group_reported_only_for_approvals_is_suppressed_without_a_proxy():
    loans = UNLABELED_LOANS.assign(
        sex=np.where(IS_DENIED, "", np.resize(["male", "female"], len(UNLABELED_LOANS)))
    )
    row = get_estimate_row(proxygap.run(loans, attribute="sex").disparities, "reported", "female")
    assert pd.isna(row["gap"]) and row["note"].startswith("suppressed: the group is reported")


def test_names_that_only_approvals_have_do_not_hide_a_gap(tmp_path):
    loans = simulate_export(tmp_path, rows=20_000, gap=0.2, source="person")
    reported_gap = estimate_black_gap(loans, "reported")["gap"]
    loans.loc[loans["decision"] == "Declined", ["first_name", "last_name"]] = ""
    row = estimate_black_gap(loans.drop(columns="race"))
    assert row["gap_low"] < reported_gap < row["gap_high"] and "geography alone" in row["note"]


def test_a_control_that_denials_often_lack_warns():
    loans = duplicate_denials(LOANS.assign(fico=np.resize(np.arange(600, 800), len(LOANS))), fico=np.nan)
    report = proxygap.run(loans, controls="fico")
    assert "control_unevenly_missing" in set(report.issues["code"])
    for table in (report.disparities, report.backtest, report.rates):
        estimates = table.query("outcome == 'approval_adjusted' and estimator != 'linear'")
        assert estimates.filter(regex="^(gap|rate)_(low|high)$").abs().max().max() <= 1
    assert report.disparities.query("outcome == 'approval_adjusted'")[GAP_COLUMNS].abs().max().max() <= 1
