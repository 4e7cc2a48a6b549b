"""A column is read as the layout or the study declares it. A suspect value warns, and is never changed."""

import json

import numpy as np
import pandas as pd
import pytest
from support import get_cli_error, get_estimate_row, invoke_cli

import proxygap
from proxygap import InputError


@pytest.fixture
def rate(loans):
    noise = np.random.default_rng(0).normal(0, 0.3, len(loans))
    return (6 + 0.5 * (loans["race"] == "black") + noise).round(3)


def get_issue_codes(report):
    return set(report.issues["code"])


def get_black_mean(report, outcome):
    return get_estimate_row(report.rates, "reported", outcome=outcome)["rate"]


def get_outcome_row(report, outcome):
    return report.outcomes.set_index("outcome").loc[outcome]


@pytest.mark.parametrize(
    ("header", "suspect_value", "period", "code"),
    [
        ("doc_fee", 999, 10, "likely_sentinel"),
        ("rate_adjustment", -1, 10, "likely_sentinel"),
        ("apr", 300, 200, "extreme_outliers"),
        ("scorecard_points", 6, 10, "values_without_loan"),
    ],
)
def test_an_undeclared_column_keeps_every_value(header, suspect_value, period, code, loans, rate):
    values = rate.mask(loans.index % period == 0, suspect_value)
    report = proxygap.run(loans.assign(**{header: values}), outcomes=header)
    assert get_outcome_row(report, header)["mean"] == pytest.approx(values.mean())
    assert get_black_mean(report, header) == pytest.approx(values[loans["race"] == "black"].mean())
    assert f"--field {header}:" in report.issues.set_index("code")["message"][code]


def test_a_yes_no_outcome_covers_denials_whatever_its_header(loans):
    is_given = (loans["action_taken"] == 3) & (loans.index % 2 == 0)
    report = proxygap.run(
        loans.assign(feedback_given=np.where(is_given, "Y", "N")), outcomes="feedback_given"
    )
    assert get_black_mean(report, "feedback_given") == pytest.approx(
        is_given[loans["race"] == "black"].mean()
    )


@pytest.mark.parametrize("settings", [{"outcomes": "x"}, {"model_score": "x", "approve_below": 6.2}])
def test_declared_missing_codes_equal_blanks_in_every_segment(settings, loans, rate):
    has_value = loans.index % 10 > 0
    codes = pd.Series(np.where(loans.index % 20, "-1.0", "Unknown"))
    coded, blank = (
        proxygap.run(
            loans.assign(x=values), by="branch", fields={"x": {"missing": [-1, "unknown"]}}, **settings
        )
        for values in (rate.astype(str).where(has_value, codes), rate.where(has_value))
    )
    pd.testing.assert_frame_equal(coded.disparities, blank.disparities)
    assert "likely_sentinel" not in get_issue_codes(coded)


def test_flags_merge_with_the_study_file_and_reach_the_report(loans, rate, tmp_path):
    loans.assign(doc_fee=rate.mask(loans.index % 9 == 0, 999)).to_csv(tmp_path / "loans.csv", index=False)
    study = tmp_path / "study.toml"
    study.write_text(
        'inputs = "loans.csv"\n[fields.doc_fee]\nunit = "dollars"\nscale = 100\nrows = "denied"\n'
    )
    flags = [
        "--outcome",
        "doc_fee",
        "--field",
        "doc_fee:rows=originated",
        "--field",
        "doc_fee:missing=999,9999",
    ]
    assert (
        invoke_cli("run", "--study", study, *flags, "--out", tmp_path / "report", "--no-page").exit_code == 0
    )
    row = pd.read_parquet(tmp_path / "report" / "outcomes.parquet").iloc[1]
    assert row["mean"] == pytest.approx(
        100 * rate[(loans.index % 9 > 0) & (loans["action_taken"] == 1)].mean()
    )
    assert row[["unit", "population", "higher_is_better"]].tolist() == ["dollars", "originated", False]
    (spec,) = json.loads((tmp_path / "report" / "manifest.json").read_text())["column_specs"]
    assert (spec["layout"], spec["study_keys"]) == (None, ["missing", "rows", "scale", "unit"])


@pytest.mark.parametrize(
    ("flag", "expected"),
    [
        ("branch=amount", "COLUMN:KEY=VALUE"),
        ("branch:typ=amount", "Did you mean 'type'"),
        ("branch:rows=funded", "'originated'"),
        ("brunch:type=amount", "no control, outcome or model column"),
    ],
)
def test_an_invalid_declaration_is_rejected(flag, expected, loans_csv, tmp_path):
    assert expected in get_cli_error(
        "run", loans_csv, "--control", "branch", "--field", flag, "--out", tmp_path / "out"
    )


def test_the_study_overrides_the_layout(loans, rate):
    loans = loans.assign(interest_rate=rate)
    published, overridden = (
        get_outcome_row(proxygap.run(loans, outcomes="interest_rate", fields=fields), "interest_rate")
        for fields in ({}, {"interest_rate": {"rows": "decided"}})
    )
    assert published[["unit", "applications"]].tolist() == ["percent", (loans["action_taken"] == 1).sum()]
    assert overridden[["unit", "applications"]].tolist() == ["percent", (loans["action_taken"] < 4).sum()]


def test_a_file_without_decisions_has_no_row_populations_or_published_units(loans, rate):
    loans = loans.drop(columns="action_taken").assign(interest_rate=rate)
    report = proxygap.run(loans, outcomes="interest_rate", fields={"interest_rate": {"rows": "denied"}})
    row = get_outcome_row(report, "interest_rate")
    assert (row["population"], row["applications"]) == ("all", len(loans)) and pd.isna(row["unit"])


@pytest.mark.parametrize(("header", "missing_code"), [("denial_reason_1", 10), ("denial_reasons", 999)])
def test_one_denial_reason_is_a_yes_no_outcome_on_denials(header, missing_code, loans):
    reasons = pd.Series(1 + loans.index % 4).where(loans["action_taken"] == 3, missing_code)
    loans = loans.assign(**{header: reasons})
    report = proxygap.run(loans, outcomes=header, fields={header: {"yes": [3]}})
    expected = (loans.query("race == 'black' and action_taken == 3")[header] == 3).mean()
    assert get_black_mean(report, header) == pytest.approx(expected)


@pytest.mark.parametrize("keeps_na", [True, False])
def test_blank_discount_points_are_zero_and_na_is_missing(keeps_na, loans, tmp_path):
    applies, is_paid = loans.index % 3 > 0, loans.index % 2 == 0
    points = (1000.0 + loans.index).to_numpy() * is_paid
    loans.assign(
        total_loan_costs=np.where(applies, "4000", "NA"),
        discount_points=np.select([~applies, is_paid], ["NA", points.astype(str)], ""),
    ).to_csv(file := tmp_path / "loans.csv", index=False)
    report = proxygap.run(file if keeps_na else pd.read_csv(file), outcomes="discount_points")
    expected = points[applies & (loans["race"] == "black") & (loans["action_taken"] == 1)].mean()
    assert get_black_mean(report, "discount_points") == pytest.approx(expected)
    assert "a blank counts as 0" in " ".join(str(report).split())


def test_a_sparse_price_warns_until_its_blanks_are_declared(loans, rate):
    loans = loans.assign(rate_spread=rate.where(rate > 6.3))
    undeclared, declared = (
        proxygap.run(loans, outcomes="rate_spread", fields=fields)
        for fields in ({}, {"rate_spread": {"blank_is_zero": True}})
    )
    assert get_issue_codes(undeclared) - get_issue_codes(declared) == {"sparse_outcome"}
    expected = loans.query("race == 'black' and action_taken == 1")["rate_spread"].fillna(0).mean()
    assert get_black_mean(declared, "rate_spread") == pytest.approx(expected)


def test_constant_performance_without_a_loan_warns_until_its_rows_are_declared(loans):
    defaulted, is_originated = (loans.index.to_series() % 7 == 0).astype(int), loans["action_taken"] == 1
    zeros = loans.assign(bad=defaulted.where(is_originated, 0))
    undeclared = proxygap.run(zeros, defaulted="bad")
    declared = proxygap.run(zeros, defaulted="bad", fields={"bad": {"rows": "originated"}})
    assert "performance_without_loan" in get_issue_codes(undeclared) - get_issue_codes(declared)
    assert get_outcome_row(undeclared, "repayment")["applications"] == (loans["action_taken"] < 4).sum()
    assert get_outcome_row(declared, "repayment")["mean"] == pytest.approx(
        1 - defaulted[is_originated].mean()
    )


def test_a_control_is_an_amount_whatever_its_header(loans, rate):
    report = proxygap.run(loans.assign(balance_with_lender=rate * 333.3), controls="balance_with_lender")
    assert report.regression["level_low"].notna().any() and "banded_identifier" not in get_issue_codes(report)


def test_a_control_that_names_the_attribute_needs_confirmation(loans):
    loans = loans.assign(race_car_loan=loans.index % 2)
    with pytest.raises(InputError, match="--field race_car_loan:credit_factor=true"):
        proxygap.run(loans, controls="race_car_loan")
    report = proxygap.run(loans, controls="race_car_loan", fields={"race_car_loan": {"credit_factor": True}})
    assert json.loads(get_outcome_row(report, "approval_adjusted")["controls"]) == ["race_car_loan"]


def test_a_rate_sheet_price_that_is_zero_on_denials_stops_the_run(loans):
    loans = loans.assign(note_rate=(6 + loans.index % 8 / 4) * (loans["action_taken"] == 1))
    with pytest.raises(InputError, match="--field note_rate:known=after_decision"):
        proxygap.run(loans, controls="note_rate")


def test_minus_one_recodes_in_a_real_file_warn(real):
    report = proxygap.run(real / "hmda" / "ca_ny_2021_46k.parquet", outcomes="rate_spread")
    assert "--field rate_spread:missing=-1" in report.issues.set_index("code")["message"]["likely_sentinel"]
