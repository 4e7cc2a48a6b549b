"""Adjusted gaps against statsmodels and against injected effects."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from accuracy_adjusted import PRICE_EFFECT, simulate_cutoff, simulate_prices
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from support import get_estimate_row

import proxygap
from proxygap.tasks.stats.change_points import find_roundest_number

ADJUSTED = "approval_adjusted"
HMDA_COLUMNS = ["derived_race", "derived_ethnicity", "action_taken", "interest_rate"]


def select_model(report, outcome, estimator="reported", segment="all"):
    return report.regression.query("outcome == @outcome and estimator == @estimator and segment == @segment")


def build_design_matrix(terms, loans):
    """The indicator of each term, from the table `regression` alone, as an examiner would build it."""

    @cache
    def factorize_column(name):
        codes, values = pd.factorize(loans["race" if name == "group" else name], use_na_sentinel=False)
        values = pd.Series(values)
        return codes, values, pd.to_numeric(values, errors="coerce")

    columns = {}
    for term in terms.itertuples():
        name, _, level = term.term.partition("=")
        if name == "intercept":
            columns[term.term] = True
            continue
        codes, values, amounts = factorize_column(name)
        if level.startswith("["):
            is_in_level = ~(amounts < term.level_low) & ~(amounts >= term.level_high) & amounts.notna()
        elif level == "(missing)":
            is_in_level = values.isna()
        else:
            is_in_level = values.astype(str).eq(level) | amounts.eq(pd.to_numeric(level, errors="coerce"))
        columns[term.term] = is_in_level.to_numpy(bool, na_value=False)[codes]
    return pd.DataFrame(columns, loans.index)


def assert_matches_statsmodels(report, loans, outcome, values):
    terms = select_model(report, f"{outcome}_adjusted").set_index("term", drop=False)
    design, is_logit = build_design_matrix(terms, loans), terms["model"].iloc[0] == "logit"
    np.testing.assert_array_equal(design.sum(), terms["term_applications"])
    estimated = terms[terms["standard_error"].notna()]
    is_separated = design.loc[:, terms["coefficient"].isna()].any(axis=1)
    regressors = design.loc[~is_separated, estimated.index].astype(float)
    targets = values[~is_separated].astype(float)
    with warnings.catch_warnings(action="ignore"):
        if is_logit:
            fit = sm.Logit(targets, regressors, check_rank=False).fit(cov_type="HC0", disp=0, tol=1e-12)
        else:
            fit = sm.OLS(targets, regressors, hasconst=True).fit(cov_type="HC0")
    np.testing.assert_allclose(estimated["coefficient"], fit.params, atol=1e-6)
    np.testing.assert_allclose(
        estimated["standard_error"], fit.bse * np.sqrt(fit.nobs / fit.df_resid), rtol=1e-4
    )
    assert terms["log_likelihood"].iloc[0] == pytest.approx(fit.llf)
    assert terms["applications"].iloc[0] == len(loans)
    if not is_separated.any():
        assert terms["r_squared"].iloc[0] == pytest.approx(fit.prsquared if is_logit else fit.rsquared)
    for group in ("black", "hispanic", "api"):
        expected = -fit.params[f"group={group}"]
        if is_logit:
            members = regressors[regressors[f"group={group}"] == 1]
            effects = fit.predict(members.assign(**{f"group={group}": 0})) - fit.predict(members)
            expected = effects.sum() / (loans["race"] == group).sum()
        gap = get_estimate_row(report.disparities, "reported", group, outcome=f"{outcome}_adjusted")["gap"]
        assert gap == pytest.approx(expected, abs=1e-6)


@pytest.fixture(scope="module")
def priced_loans():
    loans = simulate_prices(6000, 0, "race")
    probability = expit((loans["credit_score"] - 660) / 50 - 0.5 * (loans["race"] == "black"))
    return loans.assign(
        approved=np.random.default_rng(1).random(len(loans)) < probability,
        branch=np.where(loans["branch"], "South", "North"),
    )


def test_gaps_and_coefficients_match_statsmodels(priced_loans):
    report = proxygap.run(
        priced_loans,
        outcomes="note_rate",
        controls=["credit_score", "branch"],
        fields={"note_rate": {"rows": "originated"}},
    )
    assert_matches_statsmodels(report, priced_loans, "approval", priced_loans["approved"])
    originated = priced_loans[priced_loans["approved"]]
    assert_matches_statsmodels(report, originated, "note_rate", originated["note_rate"])
    row = get_estimate_row(report.disparities, "reported", outcome="note_rate_adjusted")
    assert row["gap_low"] < -PRICE_EFFECT < row["gap_high"] < -0.2


@pytest.mark.parametrize(
    "name", [pytest.param("markets/ny_2024.parquet", marks=pytest.mark.slow), "hmda/purchases_co_2024.csv.gz"]
)
def test_gaps_match_statsmodels_on_real_loans(real, name):
    controls = ["income", "loan_to_value_ratio", "debt_to_income_ratio", "loan_type", "occupancy_type"]
    if name.endswith("parquet"):
        loans = pd.read_parquet(real / name)
    else:
        loans = pd.read_csv(real / name, dtype=str, usecols=[*controls, *HMDA_COLUMNS])
        races = {"White": "white", "Black or African American": "black", "Asian": "api"}
        is_hispanic = loans["derived_ethnicity"] == "Hispanic or Latino"
        loans["race"] = loans["derived_race"].map(races).mask(is_hispanic, "hispanic")
    rate = pd.to_numeric(loans["interest_rate"], errors="coerce")
    loans = loans[[*controls, "race"]].assign(
        action_taken=loans["action_taken"].astype(int), interest_rate=rate.where(rate.between(0, 20))
    )
    loans = loans[loans["race"].notna() & (loans["action_taken"] <= 3) & (loans["income"] != "-1")]
    loans = loans[~pd.to_numeric(loans["income"]).eq(-1).fillna(False)].astype(
        dict.fromkeys(controls, object)
    )
    report = proxygap.run(loans, controls=controls, outcomes="interest_rate")
    assert_matches_statsmodels(report, loans, "approval", loans["action_taken"] < 3)
    priced = loans[(loans["action_taken"] == 1) & loans["interest_rate"].notna()]
    assert_matches_statsmodels(report, priced, "interest_rate", priced["interest_rate"])


def test_a_constant_control_leaves_the_standard_estimators_as_they_are(priced_loans):
    loans = priced_loans.assign(channel="retail", balance=priced_loans["note_rate"])
    report = proxygap.run(loans, outcomes="balance", controls="channel")
    for outcome in ("approval", "balance"):
        for estimator in ("reported", "map", "weighted"):
            raw, adjusted = (
                get_estimate_row(report.disparities, estimator, outcome=name)
                for name in (outcome, f"{outcome}_adjusted")
            )
            assert adjusted["gap"] == pytest.approx(raw["gap"], abs=1e-7)


@pytest.mark.parametrize("branch", ["race", "tract"])
def test_surnames_recover_a_price_effect_beside_controls_that_correlate_with_race(branch):
    loans = simulate_prices(20_000, 1, branch).drop(columns="race")
    report = proxygap.run(loans, outcomes="note_rate", controls=["credit_score", "branch"])
    row = get_estimate_row(report.disparities, "calibrated", outcome="note_rate_adjusted")
    assert row["gap"] == pytest.approx(-PRICE_EFFECT, rel=0.15)
    assert row["gap_low"] < -PRICE_EFFECT < row["gap_high"] < 0


@pytest.mark.parametrize("cutoff", [580, 653])
def test_a_cutoff_inside_a_band_creates_no_gap(cutoff):
    report = proxygap.run(simulate_cutoff(30_000, 2, cutoff, "flat"), controls="credit_score")
    assert cutoff in select_model(report, ADJUSTED)["level_low"].tolist()
    for estimator in ("reported", "calibrated"):
        row = get_estimate_row(report.disparities, estimator, outcome=ADJUSTED)
        assert row["gap_low"] < 0 < row["gap_high"]


def test_a_control_that_decides_the_outcome_leaves_a_gap_of_zero():
    report = proxygap.run(simulate_cutoff(5000, 3, 660, "pure"), controls="credit_score")
    gaps = report.disparities.query("outcome == @ADJUSTED").dropna(subset="gap")
    assert gaps["estimator"].nunique() == 7 and (gaps["gap"] == 0).all()
    assert "determine approval for 5,000 of 5,000" in report.outcomes["note"][1]


def test_overrides_for_white_applicants_alone_are_an_adverse_gap():
    loans = simulate_cutoff(8000, 4, 660, "pure")
    is_borderline = loans["credit_score"].between(640, 659)
    loans["approved"] |= is_borderline & (loans["race"] == "white") & (loans.index % 3 == 0)
    report = proxygap.run(loans, controls="credit_score", bands={"credit_score": [640, 660]})
    override_rate = loans["approved"][is_borderline & (loans["race"] == "white")].mean()
    row = get_estimate_row(report.disparities, "reported", outcome=ADJUSTED)
    assert row["gap"] == pytest.approx(override_rate * is_borderline[loans["race"] == "black"].mean())
    assert select_model(report, ADJUSTED)["level_low"].dropna().tolist() == [640, 660]
    for study_loans in (loans, loans.drop(columns="race")):
        findings = proxygap.run(study_loans, controls="credit_score").findings
        assert (
            findings.query("outcome == @ADJUSTED and applicant_group == 'black'")["status"].item()
            == "adverse"
        )


def test_a_small_group_with_no_denial_is_not_found_to_be_favored(priced_loans):
    loans = pd.concat(
        [
            priced_loans.query("race == 'white'"),
            priced_loans.query("race == 'black' and credit_score > 720 and approved")[:8],
        ]
    )
    row = get_estimate_row(
        proxygap.run(loans, controls="credit_score").disparities, "reported", outcome=ADJUSTED
    )
    assert row["gap"] < 0 < row["gap_high"]


def test_a_group_that_the_controls_determine_has_no_adjusted_gap(priced_loans):
    loans = priced_loans.assign(branch=np.where(priced_loans["race"] == "black", "South", "North"))
    gaps = proxygap.run(loans, controls=["branch", "credit_score"]).disparities
    assert "the controls determine the group" in get_estimate_row(gaps, "reported", outcome=ADJUSTED)["note"]
    assert np.isfinite(get_estimate_row(gaps, "reported", "hispanic", outcome=ADJUSTED)["gap"])


def test_a_segments_model_is_that_of_a_run_on_it_alone(priced_loans):
    loans = priced_loans.assign(race=priced_loans["race"].where(priced_loans.index % 5 > 0))
    segmented = proxygap.run(loans, controls="credit_score", by="branch")
    alone = proxygap.run(loans, controls="credit_score", where={"branch": "North"})
    for estimator in ("reported", "map", "weighted", "linear", "calibrated", "combined"):
        row = get_estimate_row(segmented.disparities, estimator, outcome=ADJUSTED, segment="branch=North")
        expected = get_estimate_row(alone.disparities, estimator, outcome=ADJUSTED)
        columns = ["gap", "gap_low", "gap_high"]
        assert row[columns].tolist() == pytest.approx(expected[columns].tolist(), abs=1e-6)
    np.testing.assert_allclose(
        select_model(segmented, ADJUSTED, segment="branch=North")["coefficient"],
        select_model(alone, ADJUSTED)["coefficient"],
        atol=1e-6,
    )


def test_repeat_customers_do_not_narrow_the_errors(priced_loans):
    loans = priced_loans[["race", "credit_score", "approved"]][:2000].assign(customer_id=np.arange(2000))
    single, repeated = (
        proxygap.run(rows, controls="credit_score", bands={"credit_score": [650, 700, 750]})
        for rows in (loans, pd.concat([loans] * 4))
    )
    np.testing.assert_allclose(
        repeated.regression["standard_error"], single.regression["standard_error"], rtol=0.01
    )
    columns = ["gap_low", "denial_odds_ratio_low"]
    rows = [
        get_estimate_row(report.disparities, "reported", outcome=ADJUSTED)[columns]
        for report in (single, repeated)
    ]
    assert rows[1].tolist() == pytest.approx(rows[0].tolist(), rel=0.1)


@given(st.floats(-1e7, 1e7), st.floats(1e-6, 1e6))
def test_a_band_edge_separates_the_same_values_as_the_amount_it_rounds(low, width):
    assert low < find_roundest_number(low, low + width) <= low + width


def test_a_band_edge_is_the_roundest_number_available():
    assert [find_roundest_number(*pair) for pair in ((577, 583), (42.96, 43.07), (-0.31, -0.28))] == [
        580,
        43,
        -0.3,
    ]


def test_terms_that_separate_the_outcome_only_together_have_no_coefficient():
    """White applicants at North are all approved and Black ones at South all denied. The other cells are mixed."""
    cells = [
        ("white", "North", 40, 0),
        ("white", "South", 30, 10),
        ("black", "North", 30, 10),
        ("black", "South", 0, 40),
    ]
    loans = pd.DataFrame(
        [
            {"race": race, "branch": branch, "approved": index < approvals}
            for race, branch, approvals, denials in cells
            for index in range(approvals + denials)
        ]
    )
    terms = select_model(proxygap.run(loans, controls="branch"), ADJUSTED).set_index("term")
    assert terms.loc["group=black", "note_code"] == "jointly_separated"
    assert terms["p_value"].isna().all()
