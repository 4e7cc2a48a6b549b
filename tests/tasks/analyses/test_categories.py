"""Categorical outcomes, against pandas and SciPy."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control

import proxygap
from proxygap.tasks.common.errors import InputError
from tests.support import make_loans

REASON_COLUMNS = [f"denial_reason-{slot}" for slot in range(1, 5)]


@pytest.fixture(scope="module")
def loans():
    """Simulated loans in which 30 points more of the Black applicants get an FHA loan."""
    random, loans = np.random.default_rng(2), make_loans(3000).drop(columns="census_tract")
    is_fha = random.random(len(loans)) < 0.1 + 0.3 * (loans["race"] == "black")
    is_denied = loans["action_taken"] == 3
    reasons = np.array([random.permutation([1, 3, 4, 9]) for _ in is_denied], float)
    reasons[np.arange(4) >= random.integers(1, 5, (len(loans), 1))] = np.nan
    reasons[~is_denied] = [10, np.nan, np.nan, np.nan]
    loans[REASON_COLUMNS] = reasons
    loan_type = np.where(is_fha, 2, random.choice([1, 1, 3], len(loans)))
    loan_type[np.flatnonzero(is_denied)[0]] = 4  # on no originated loan
    return loans.assign(loan_type=loan_type, tier=random.integers(1, 4, len(loans)))


@pytest.fixture(scope="module")
def report(loans):
    return proxygap.run(loans, outcomes=["loan_type", "denial_reason", "branch", "tier"])


@pytest.fixture(scope="module")
def adjusted_report(loans):
    return proxygap.run(
        loans,
        outcomes="loan_type",
        controls=["loan_type", "insured", "tier"],
        derive={"insured": "loan_type > 1"},
        fields={"loan_type": {"adverse": "FHA"}},
    )


def get_shares(report, outcome):
    rates = report.rates.query("outcome == @outcome and estimator == 'reported' and segment == 'all'")
    return rates.set_index("applicant_group")["rate"].dropna()


def assert_shares_equal(report, outcome, flags, races):
    actual = get_shares(report, outcome)
    assert len(actual) >= 3
    np.testing.assert_allclose(actual, flags.groupby(races).mean()[actual.index], atol=1e-12)


def get_finding(report, outcome):
    return report.findings.query("outcome == @outcome and applicant_group == 'black'").iloc[0]


def test_each_column_is_measured_on_its_own_rows(loans, report):
    originated, denied = loans.query("action_taken == 1"), loans.query("action_taken == 3")
    assert_shares_equal(report, "loan_type=2", originated["loan_type"] == 2, originated["race"])
    assert_shares_equal(report, "denial_reason=3", denied[REASON_COLUMNS].eq(3).any(axis=1), denied["race"])
    assert_shares_equal(report, "branch=Cañón", loans["branch"] == "Cañón", loans["race"])


def test_only_published_text_or_declared_columns_are_categorical(loans, report):
    labels = report.categories.set_index("outcome")["category_label"]
    assert labels.filter(like="loan_type").tolist() == ["Conventional", "FHA", "VA"]
    assert labels["denial_reason=3"] == "Credit history"
    assert "tier" in set(report.outcomes["outcome"])
    declared = proxygap.run(loans, outcomes="tier", fields={"tier": {"type": "category"}})
    assert list(declared.categories["outcome"]) == ["tier=1", "tier=2", "tier=3"]


def test_published_labels_are_read_as_their_codes(loans, report):
    labels = {1: "CONVENTIONAL", 2: "FHA-insured", 3: "3.0", 4: "4"}
    labeled = proxygap.run(loans.assign(loan_type=loans["loan_type"].map(labels)), outcomes="loan_type")
    pd.testing.assert_series_equal(get_shares(labeled, "loan_type=2"), get_shares(report, "loan_type=2"))


def test_false_discoveries_are_controlled_over_categories_and_groups(report):
    gaps = report.disparities.query("estimator == 'reported' and p_value.notna()")
    family = gaps[gaps["outcome"].str.startswith("loan_type=")]
    np.testing.assert_allclose(family["q_value"], false_discovery_control(family["p_value"], method="by"))
    assert gaps.query("outcome == 'approval'")["q_value"].isna().all()


def test_a_category_is_adverse_only_if_declared(report, adjusted_report):
    assert get_finding(report, "loan_type=2")["reason"] == "descriptive"
    assert "adverse" not in set(report.findings[report.findings["outcome"].str.contains("=")]["status"])
    finding = get_finding(adjusted_report, "loan_type=2_adjusted")
    assert finding["status"] == "adverse"
    assert finding["gap_low"] < -0.3 < finding["gap_high"]
    assert get_finding(adjusted_report, "loan_type=1_adjusted")["reason"] == "descriptive"


def test_a_column_never_adjusts_its_own_categories(adjusted_report):
    controls = adjusted_report.outcomes.set_index("outcome")["controls"]
    assert json.loads(controls["loan_type=2_adjusted"]) == ["tier"]
    assert json.loads(controls["approval_adjusted"]) == ["loan_type", "insured", "tier"]


def test_the_summary_has_one_line_per_category(report):
    (line,) = [line for line in repr(report).splitlines() if line.startswith("  FHA")]
    assert f"{get_shares(report, 'loan_type=2')['black']:.1%}*" in line


def test_text_that_follows_a_file_of_yes_and_no_is_read_as_categories(loans, tmp_path):
    paths = [tmp_path / "new.csv", tmp_path / "mixed.csv"]
    loans[:1000].assign(vehicle="N").to_csv(paths[0], index=False)
    loans[1000:].assign(vehicle=["n", "U"] * 1000).to_csv(paths[1], index=False)
    outcomes = proxygap.run(paths, outcomes="vehicle").outcomes.set_index("outcome")
    assert outcomes["mean"][["vehicle=N", "vehicle=U"]].tolist() == pytest.approx([2 / 3, 1 / 3])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"outcomes": "loan_type", "fields": {"loan_type": {"adverse": "FAH"}}}, "not one of its categories"),
        ({"outcomes": "loan_type", "higher_is_better": "loan_type"}, "adverse=CATEGORY"),
        ({"outcomes": "race"}, "defines the groups"),
        ({"outcomes": "remark"}, "more than 50 categories"),
    ],
)
def test_invalid_categorical_outcomes_are_rejected(loans, settings, message):
    with pytest.raises(InputError, match=message):
        proxygap.run(loans.assign(remark=[f"text {index}" for index in loans.index]), **settings)


def test_shares_in_a_real_market_equal_pandas(real):
    columns = ["action_taken", "race", "loan_type", "denial_reason_1"]
    loans = pd.read_parquet(real / "markets" / "ny_2024.parquet", columns=columns)
    report = proxygap.run(loans, outcomes=["loan_type", "denial_reason"])
    populations = {
        "loan_type": loans.query("action_taken == 1"),
        "denial_reason": loans.query("action_taken == 3 and denial_reason_1 < 10"),
    }
    assert len(report.categories) == 13
    for row in report.categories.itertuples():
        rows = populations[row.outcome_column]
        flags = rows.filter(like=row.outcome_column).iloc[:, 0] == int(row.category)
        assert_shares_equal(report, row.outcome, flags.astype(float), rows["race"])
