"""The prediction interval, the tipping point, the table `sensitivity` and their sentences."""

import numpy as np
import pytest
from support import get_estimate_row, make_loans

import proxygap
from proxygap.tasks.analyses.disparities.sensitivity import compute_tipping_point
from proxygap.tasks.analyses.disparities.sensitivity_sections import (
    describe_significant_shares,
    describe_tipping_point,
)

PREDICTION_COLUMNS = ["prediction_low", "prediction_high"]


@pytest.fixture(scope="module")
def report():
    loans = make_loans(5000)
    loans.loc[loans.index % 5 < 3, "race"] = ""
    return proxygap.run(loans, by="branch")


@pytest.mark.parametrize(
    ("gap", "slope", "expected"),
    [(0.1, 0.2, -0.3), (-0.1, 0.5, 0.12), (0.03, 0.2, np.nan), (0.1, 0, np.nan), (np.nan, 0.2, np.nan)],
)
def test_the_tipping_point_moves_the_nearer_limit_to_zero(gap, slope, expected):
    actual = compute_tipping_point(gap=np.array(gap), slope=np.array(slope), margin=np.array(0.04))
    assert actual == pytest.approx(expected, nan_ok=True)


def test_only_the_models_unsuppressed_gaps_have_a_prediction_interval(report):
    for table in (report.disparities, report.backtest, report.findings):
        is_expected = table["estimator"].isin(["calibrated", "combined"]) & table["gap"].notna()
        assert is_expected.any() and table[PREDICTION_COLUMNS].notna().eq(is_expected, axis=0).all(axis=None)
        assert table["gap"].between(table["prediction_low"], table["prediction_high"])[is_expected].all()
    assert set(report.disparities.dropna(subset="tipping_point")["estimator"]) == {"combined"}


def test_the_tabulated_interval_reaches_zero_at_the_tipping_point(report):
    row = get_estimate_row(report.disparities, "combined")
    curve = report.sensitivity.query("applicant_group == 'black' and parameter == 'unreported_difference'")
    assert np.interp(0, curve["value"], curve["gap"]) == pytest.approx(row["gap"])
    assert np.interp(0, curve["gap_low"], curve["value"]) == pytest.approx(row["tipping_point"])


def test_the_person_shares_span_the_sensitivity_range(report):
    row = get_estimate_row(report.disparities, "calibrated")
    curve = report.sensitivity.query("applicant_group == 'black' and estimator == 'calibrated'")
    assert curve["value"].tolist() == pytest.approx(np.linspace(0, 1, 11))
    assert [curve["gap_low"].min(), curve["gap_high"].max()] == pytest.approx(
        [row["gap_low"], row["gap_high"]]
    )


def test_a_suppressed_gap_has_null_sensitivity_rows(report):
    assert np.isnan(get_estimate_row(report.disparities, "calibrated", "aian")["gap"])
    rows = report.sensitivity.query("applicant_group == 'aian'")
    assert len(rows) and rows[["gap", "gap_low", "gap_high"]].isna().all(axis=None)


@pytest.mark.parametrize("is_fully_reported", [True, False])
def test_combined_has_no_tipping_point_if_it_equals_another_estimator(is_fully_reported):
    loans = make_loans(5000)
    if is_fully_reported:
        loans = loans[loans["race"] != ""]
    else:
        loans.loc[loans["race"] != "black", "race"] = ""
    report = proxygap.run(loans)
    assert report.disparities["tipping_point"].isna().all()
    assert set(report.sensitivity["parameter"]) == {"person_share"}


@pytest.mark.parametrize(
    ("gap_low", "tipping_point", "expected"),
    [
        (0.05, -0.3, "30.0 percentage points lower"),
        (0.05, -1.05, "105.0 percentage points lower"),
        (0.05, -1.2, "No possible difference"),
        (0.05, None, "No possible difference"),
        (-0.01, None, "no gap to overturn"),
        (-0.01, -0.02, "wider, already includes zero"),
    ],
)
def test_the_tipping_point_in_words(gap_low, tipping_point, expected):
    estimate = {"gap": 0.1, "gap_low": gap_low, "gap_high": 0.2, "tipping_point": tipping_point}
    assert expected in describe_tipping_point(estimate, {"is_binary": True, "higher_is_better": True})


@pytest.mark.parametrize(
    ("area", "person", "expected"),
    [((1, 2), (1, 3), "0% to 100%"), ((-1, 1), (2, 5), "34% to 100%"), ((-1, 1), (-2, 5), "none")],
)
def test_the_shares_at_which_the_interval_excludes_zero(area, person, expected):
    points = [
        {"value": value, "gap_low": low, "gap_high": high} for value, (low, high) in enumerate([area, person])
    ]
    assert describe_significant_shares(points) == expected
