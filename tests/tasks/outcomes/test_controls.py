"""Adjusted gaps, and outcomes other than approval."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from labelled import load_labeled_loans
from support import RACES, get_estimate_row, make_loans

import proxygap
from proxygap import InputError

ADJUSTED = "approval_adjusted"


@pytest.fixture(scope="module")
def applicants():
    """Black applicants earn less, and decisions depend on income alone."""
    loans = make_loans(20_000).query("race != ''").drop(columns="action_taken")
    random = np.random.default_rng(1)
    creditworthiness = random.normal(size=len(loans)) - 0.8 * (loans["race"] == "black")
    return loans.assign(
        income=np.exp(4.4 + creditworthiness / 2).round(),
        grade=random.choice(list("ABC"), len(loans)),
        approved=random.random(len(loans)) < 1 / (1 + np.exp(-1.3 - creditworthiness)),
    )


def assert_odds_ratios_match_statsmodels(loans, controls):
    terms = " + ".join(f"C({name})" for name in controls)
    rows = loans.assign(denied=(~loans["approved"]).astype(int))
    fit = smf.logit(f"denied ~ {terms} + C(race, Treatment('white'))", rows).fit(disp=0, tol=1e-12)
    gaps = proxygap.run(loans, controls=controls).disparities
    for race in ("black", "hispanic", "api"):
        term, row = (
            f"C(race, Treatment('white'))[T.{race}]",
            get_estimate_row(gaps, "reported", race, outcome=ADJUSTED),
        )
        actual = row[["denial_odds_ratio", "denial_odds_ratio_low", "denial_odds_ratio_high"]].tolist()
        assert actual == pytest.approx(np.exp([fit.params[term], *fit.conf_int().loc[term]]), abs=1e-4)


def test_odds_ratios_match_statsmodels(applicants):
    banded = applicants.assign(income=pd.qcut(applicants["income"], 8, labels=False))
    assert_odds_ratios_match_statsmodels(banded, ["income", "grade"])


@pytest.mark.slow
def test_odds_ratios_match_statsmodels_on_real_loans(real):
    loans = load_labeled_loans("us")
    band = pd.qcut(pd.to_numeric(loans["income"], errors="coerce"), 10, labels=False).fillna(-1)
    loans = loans[["activity_year", "census_tract", "approved", "loan_type", "loan_purpose"]].assign(
        race=np.array(RACES)[loans["group"]], band=band
    )
    assert_odds_ratios_match_statsmodels(loans, ["band", "loan_type", "loan_purpose"])


def test_no_odds_ratio_is_extrapolated_for_a_weakly_identified_group(applicants):
    gaps = proxygap.run(applicants.drop(columns="race"), controls="income").disparities
    black, multiracial = (
        get_estimate_row(gaps, "linear", group, outcome=ADJUSTED) for group in ("black", "multiracial")
    )
    assert 0.5 < black["denial_odds_ratio"] < 2
    assert np.isnan(multiracial["denial_odds_ratio"]) and "says little" in multiracial["note"]


def test_an_outcome_with_too_few_values_for_the_controls_does_not_stop_the_rest(applicants):
    loans = applicants[:4000].assign(fee=np.where(np.arange(4000) < 10, np.arange(4000), np.nan))
    outcomes = proxygap.run(loans, controls=["income", "grade"], outcomes="fee").outcomes.set_index("outcome")
    assert outcomes["deviation"].notna().to_dict() == {
        "approval": True,
        ADJUSTED: True,
        "fee": True,
        "fee_adjusted": False,
    }
    assert outcomes.loc["fee_adjusted", "note"].startswith("Not compared. The controls have")


@pytest.mark.parametrize(
    ("rows", "denials", "expected_note"), [(600, 1, "too many to fit"), (40, 15, "half the 40")]
)
def test_a_small_lender_keeps_its_raw_gap_without_a_leakage_warning(applicants, rows, denials, expected_note):
    loans = applicants.head(rows).assign(approved=np.arange(rows) >= denials, term=np.arange(rows) % 20)
    report = proxygap.run(loans, controls=["income", "term"])
    assert set(report.disparities["outcome"]) == {"approval"}
    assert expected_note in report.outcomes["note"][1] and "after the decision" not in repr(report)


@pytest.mark.slow
def test_a_control_that_is_only_noise_explains_nothing_in_a_small_file(applicants):
    random = np.random.default_rng(3)
    loans = applicants[:2400].assign(branch=np.arange(2400) % 24)
    loans = loans.assign(
        race=random.choice(["white", "black"], 2400), officer=random.integers(700, size=2400)
    )
    noise = {f"noise_{letter}": random.normal(size=2400) for letter in "abcdefghijkl"}
    loans = loans.assign(size=random.normal(size=2400) - 3 * (loans["race"] == "black"), **noise)

    def compute_share_explained(**settings):
        gaps = proxygap.run(loans.assign(approved=True), outcomes="size", **settings).disparities
        return gaps.query("estimator == 'reported'")["share_explained"].mean()

    assert (
        abs(compute_share_explained(controls="officer")) < 0.04
    )  # 0.28 without the degrees-of-freedom correction
    assert abs(compute_share_explained(controls=list(noise), by="branch")) < 0.04


def test_an_amount_is_not_explained_by_itself(applicants):
    with_itself, without_itself = (
        proxygap.run(applicants[:3000], controls=controls, outcomes="income").disparities.query(
            "outcome == 'income_adjusted'"
        )
        for controls in (["grade", "income"], ["grade"])
    )
    np.testing.assert_allclose(with_itself["gap"], without_itself["gap"], atol=1e-6)


def test_the_share_explained_compares_the_adjusted_gap_with_the_raw_one(applicants):
    gaps = proxygap.run(applicants, controls=["income", "grade"]).disparities
    row = get_estimate_row(gaps, "reported", outcome=ADJUSTED)
    assert row["share_explained"] == pytest.approx(1 - row["gap"] / get_estimate_row(gaps, "reported")["gap"])


@pytest.mark.parametrize("removed", [0, 0.15])
def test_proxies_find_a_gap_beyond_income_only_if_there_is_one(applicants, removed):
    is_penalized = (applicants["race"] == "black") & (
        np.random.default_rng(2).random(len(applicants)) < removed
    )
    report = proxygap.run(
        applicants.assign(approved=applicants["approved"] & ~is_penalized), controls="income"
    )
    assert get_estimate_row(report.backtest, "calibrated")["gap_low"] > 0
    row = get_estimate_row(report.backtest, "calibrated", outcome=ADJUSTED)
    assert row["gap_low"] <= row["reported_gap"] <= row["gap_high"]
    assert (row["gap_low"] > 0) == (row["reported_gap"] > 0.02) == bool(removed)


@pytest.mark.parametrize("max_rows", [100_000, 5000])
@pytest.mark.slow
def test_a_geographic_control_leaves_the_gap_inside_the_interval(max_rows, monkeypatch):
    monkeypatch.setattr("proxygap.tasks.outcomes.adjusted.models.MAX_FITTED_ROWS", max_rows)
    loans = make_loans(60_000, county="48").query("race != ''")  # all of Texas
    loans.loc[(loans["race"] == "hispanic") & (loans.index % 5 == 0), "action_taken"] = 3
    loans = loans.assign(area="county " + loans["census_tract"].str[2:5], half=loans.index % 2)
    rows = proxygap.run(loans, controls="area", by="half").backtest
    for segment in ("all", "half=0", "half=1"):
        row = get_estimate_row(rows, "calibrated", "hispanic", outcome=ADJUSTED, segment=segment)
        assert 0 < row["gap_low"] < row["reported_gap"] < row["gap_high"] < 2 * row["reported_gap"]


def test_a_control_equal_to_the_proxy_widens_the_interval_and_warns():
    loans = make_loans(10_000).drop(columns="race")
    report = proxygap.run(loans.assign(mix=proxygap.score(loans)["p_black"]), controls="mix")
    assert get_estimate_row(report.disparities, "calibrated", outcome=ADJUSTED)["gap_high"] > 0.15
    assert "the controls take out most of what the proxy says" in repr(report)


def test_banded_exempt_and_missing_values_are_categories(applicants):
    random = np.random.default_rng(3)
    approval_rates = {"<20%": 0.9, "36": 0.8, "50%-60%": 0.4, "Exempt": 0.7, "NA": 0.2}
    ratio = pd.Series(random.choice(list(approval_rates), len(applicants)), applicants.index)
    loans = applicants.assign(
        debt_to_income_ratio=ratio, approved=random.random(len(ratio)) < ratio.map(approval_rates)
    )
    terms = proxygap.run(loans, controls="debt_to_income_ratio").regression.query("estimator == 'reported'")
    counts = terms.dropna(subset="control").set_index("term")["term_applications"]
    expected = ratio.replace("NA", "(missing)").value_counts().add_prefix("debt_to_income_ratio=")
    assert counts.to_dict() == expected.to_dict()


def test_dealer_numbers_warn_until_they_are_declared_a_category(applicants):
    loans = applicants[:4000].assign(dealer_id=1000 + applicants.index[:4000] % 60)
    as_text = proxygap.run(loans.assign(dealer_id=loans["dealer_id"].map("D{}".format)), controls="dealer_id")
    declared = proxygap.run(loans, controls="dealer_id", fields={"dealer_id": {"type": "category"}})
    np.testing.assert_allclose(declared.rates["rate"], as_text.rates["rate"], atol=1e-6)
    assert "banded_identifier" in set(proxygap.run(loans, controls="dealer_id").issues["code"])


def test_a_surcharge_on_the_lowest_eightieth_of_scores_is_wholly_explained(applicants):
    loans = applicants.query("approved")[:8000]
    score = loans["income"].rank(method="first")
    report = proxygap.run(
        loans.assign(score=score, rate=4 + (score <= 100)), controls="score", outcomes="rate"
    )
    assert get_estimate_row(report.disparities, "reported", outcome="rate")["gap_high"] < 0
    assert get_estimate_row(report.disparities, "reported", outcome="rate_adjusted")["gap"] == pytest.approx(
        0, abs=1e-9
    )


def test_a_fee_determined_by_grade_has_no_gap_from_rounding_error(applicants):
    loans = applicants.assign(fee=applicants["grade"].map({"A": 1e6 / 3, "B": 2e6 / 7, "C": 5e5}))
    gaps = proxygap.run(loans, controls=["grade", "income"], outcomes="fee").disparities
    adjusted = gaps.query("outcome == 'fee_adjusted'").dropna(subset="gap")
    assert len(adjusted) and (adjusted["gap"] == 0).all() and (adjusted["p_value"] == 1).all()


def test_1111_is_no_credit_score_but_is_an_income(applicants):
    values = np.where(applicants.index % 2, 1111, 700 + applicants.index % 50)
    loans = applicants.assign(credit_score=values, income=values)
    counts = proxygap.run(loans, outcomes=["credit_score", "income"]).outcomes.set_index("outcome")[
        "applications"
    ]
    assert (counts["credit_score"], counts["income"]) == ((values != 1111).sum(), len(values))


def test_hmda_controls_warn_that_the_credit_score_is_missing(real):
    controls = ["hmda", "applicant_credit_score_type"]
    text = " ".join(repr(proxygap.run(real / "hmda" / "ca_ny_2021_46k.parquet", controls=controls)).split())
    assert "debt_to_income_ratio" in text and "No credit score is among the controls" in text


@pytest.mark.parametrize("name", ["one_lender_ca_2024.csv", "ca_ny_2021_46k.parquet"])
def test_ratios_that_hmda_lacks_for_withdrawals_do_not_explain_them(real, name):
    def run_withdrawal_study(*controls):
        report = proxygap.run(real / "hmda" / name, outcomes="withdrawal", controls=controls)
        return report.outcomes.set_index("outcome"), report.rates.query("outcome == 'withdrawal_adjusted'")

    outcomes, rates = run_withdrawal_study("income", "debt_to_income_ratio", "loan_to_value_ratio")
    np.testing.assert_allclose(rates["rate"], run_withdrawal_study("income")[1]["rate"], atol=1e-9)
    assert "so it is left out" in outcomes.loc["withdrawal_adjusted", "note"]
    assert outcomes.loc[ADJUSTED, "meaning"].endswith("debt_to_income_ratio, loan_to_value_ratio")


@pytest.mark.parametrize("placeholder", [np.nan, 0])
def test_a_control_that_denials_lack_stops_the_run_until_it_is_confirmed(applicants, placeholder):
    is_kept = applicants["approved"] | (applicants.index % 5 == 0)
    loans = applicants.assign(income=applicants["income"].where(is_kept, placeholder))[:3000]
    with pytest.raises(InputError, match=r"income is missing or constant.*income:known=after_decision"):
        proxygap.run(loans, controls="income")
    report = proxygap.run(loans, controls="income", fields={"income": {"credit_factor": True}})
    assert ADJUSTED in set(report.disparities["outcome"])


@pytest.mark.parametrize("absent_value", [np.nan, 0])
def test_arrears_that_most_approvals_lack_are_still_a_control(applicants, absent_value):
    has_arrears = (applicants.index % 10 == 0) == applicants["approved"]
    loans = applicants.assign(arrears=np.where(has_arrears, 1 + applicants.index % 97, absent_value))
    assert ADJUSTED in set(proxygap.run(loans, controls="arrears").disparities["outcome"])


def test_post_decision_controls_and_too_many_levels_are_rejected(applicants):
    loans = applicants.assign(
        reason=np.where(applicants["approved"], "", "debt"), id=applicants.index.map("L{}".format)
    )
    with pytest.raises(InputError, match=r"reason is missing or constant for 0% .* and 100%"):
        proxygap.run(loans, controls=["income", "reason"])
    with pytest.raises(InputError, match="known only after the decision"):
        proxygap.run(
            loans.assign(denial_reason_1=np.where(loans["approved"], 10, 3)), controls="denial_reason_1"
        )
    with pytest.raises(InputError, match="The limit is 1,500"):
        proxygap.run(loans, controls="id")
    for header in ("race", "derived_race", "Co-Applicant Ethnicity-1"):
        with pytest.raises(InputError, match="gives away the group"):
            proxygap.run(loans.assign(**{header: loans["race"]}), controls=header)


def test_a_code_exclusive_to_originated_loans_does_not_explain_a_gap(applicants):
    was_sold = applicants["approved"] & (applicants.index % 5 > 0)
    loans = applicants.assign(purchaser_type=was_sold * 71, investor=was_sold * 71)
    with pytest.raises(InputError, match="purchaser_type is known only after the decision"):
        proxygap.run(loans, controls=["grade", "purchaser_type"])
    unknown = proxygap.run(loans, controls=["grade", "investor"])
    assert "The controls (investor) determine approval" in unknown.outcomes["note"][1]


@pytest.mark.parametrize("period", [1, 3])
def test_a_price_may_explain_another_price_but_not_the_decision(period, applicants):
    points = (applicants["approved"] & (applicants.index % period == 0)) * (1 + applicants.index % 4)
    loans = applicants.assign(points=points.where(points > 0), rate=7 - points / 4)
    plain = proxygap.run(loans, controls="grade").disparities
    settings = {"controls": ["grade", "points"], "outcomes": "rate"}
    with pytest.raises(InputError, match="points:known=after_decision"):
        proxygap.run(loans, **settings)
    report = proxygap.run(loans, fields={"points": {"known": "after_decision"}}, **settings)
    pd.testing.assert_frame_equal(report.disparities[: len(plain)], plain, atol=1e-9)
    assert report.outcomes.set_index("outcome")["meaning"]["rate_adjusted"].endswith("grade, points")


def test_hmdas_flags_are_yes_and_no_and_other_codes_are_categories(applicants):
    codes = np.random.default_rng(2).choice([1, 2, 2, 2, 3], len(applicants))
    loans = applicants.assign(hoepa_status=codes, loan_type=codes % 4 + 1)
    black_codes = codes[np.isin(codes, (1, 2)) & (loans["race"] == "black") & loans["approved"]]
    rates = proxygap.run(loans, outcomes="hoepa_status").rates
    assert get_estimate_row(rates, "reported", outcome="hoepa_status")["rate"] == pytest.approx(
        (black_codes == 1).mean()
    )
    assert "loan_type=2" in set(proxygap.run(loans, outcomes="loan_type").outcomes["outcome"])


def test_collinear_controls_and_separated_levels_are_noted_and_keep_the_odds_ratio(applicants):
    plain = get_estimate_row(
        proxygap.run(applicants, controls="grade").disparities, "reported", outcome=ADJUSTED
    )
    is_staff = applicants["approved"] & (applicants.index % 500 == 0)
    report = proxygap.run(
        applicants.assign(grade_copy=applicants["grade"], staff=is_staff),
        controls=["grade", "grade_copy", "staff"],
    )
    note = report.outcomes.set_index("outcome").loc[ADJUSTED, "note"]
    assert "grade_copy adds nothing" in note and "(separation)" in note
    row = get_estimate_row(report.disparities, "reported", outcome=ADJUSTED)
    assert row["denial_odds_ratio"] == pytest.approx(plain["denial_odds_ratio"], rel=0.01)


def test_pricing_is_measured_on_originated_loans_alone(loans):
    loans["rate_spread"] = np.random.default_rng(0).normal(size=len(loans)) + 0.3 * (loans["race"] == "black")
    gaps = proxygap.run(loans, outcomes=["rate_spread", "withdrawal"], controls="branch").disparities
    originated = loans[loans["action_taken"] == 1]
    means = originated.groupby("race")["rate_spread"].mean()
    row = get_estimate_row(gaps, "reported", outcome="rate_spread")
    assert row["gap"] == pytest.approx(means["white"] - means["black"])
    assert row["standardized_gap"] == pytest.approx(row["gap"] / originated["rate_spread"].std(ddof=0))
    effects = smf.ols("rate_spread ~ 0 + race + branch", originated.query("race != ''")).fit().params
    assert get_estimate_row(gaps, "reported", outcome="rate_spread_adjusted")["gap"] == pytest.approx(
        effects["race[white]"] - effects["race[black]"]
    )
    withdrawn = (loans["action_taken"] == 4).groupby(loans["race"]).mean()
    assert get_estimate_row(gaps, "reported", outcome="withdrawal")["gap"] == pytest.approx(
        withdrawn["white"] - withdrawn["black"]
    )
    assert gaps.groupby("outcome")["estimator"].nunique().nunique() == 1


def test_a_file_of_originations_can_still_be_priced(real):
    report = proxygap.run(real / "hmda" / "originations_cook_2024.csv", outcomes="interest_rate")
    assert set(report.disparities["outcome"]) == {"interest_rate"}


def test_an_outcome_of_text_and_numbers_is_rejected(loans):
    with pytest.raises(InputError, match="other than numbers"):
        proxygap.run(loans.replace({"branch": {"Main": "12.5"}}), outcomes="branch")


def test_an_outcome_known_only_where_race_is_not_reported_has_no_odds_ratio(loans):
    late = (loans.index.to_series() % 3 == 0).astype(float).where(loans["race"] == "")
    report = proxygap.run(loans.assign(late=late), outcomes="late", controls="branch")
    assert np.isfinite(get_estimate_row(report.rates, "weighted", "white", outcome="late_adjusted")["rate"])
    assert np.isnan(
        get_estimate_row(report.disparities, "reported", outcome="late_adjusted")["denial_odds_ratio"]
    )


@pytest.fixture(scope="module")
def products(applicants):
    """No product discriminates. One approves all, one ignores income, and one weighs it heavily."""
    random, product = np.random.default_rng(4), applicants.index % 3
    creditworthiness = 2 * (np.log(applicants["income"]) - 4.4) * np.array([0, 0, 2.5])[product]
    probability = np.where(product == 0, 1, 1 / (1 + np.exp(-1 - creditworthiness)))
    rate = 6 - creditworthiness / 4 + random.normal(0, 0.3, len(creditworthiness))
    return applicants.assign(
        product=product, approved=random.random(len(creditworthiness)) < probability, rate=rate
    )


def test_a_segment_specific_credit_policy_creates_no_adjusted_gap(products):
    gaps = proxygap.run(products, controls=["income", "grade"], outcomes="rate", by="product").disparities
    assert get_estimate_row(gaps, "combined", segment="product=2")["gap_low"] > 0.1
    adjusted = gaps.query("outcome.str.endswith('adjusted') and segment != 'all'")
    assert not adjusted["flagged"].any()
    assert (adjusted.query("outcome == @ADJUSTED and product == '0'")["gap"].dropna() == 0).all()


def test_a_gap_in_one_segment_is_about_that_of_a_run_on_it_alone(products):
    is_penalized = (products["race"] == "black") & (products["product"] == 2) & (products.index % 4 == 0)
    loans = products.assign(approved=products["approved"] & ~is_penalized)
    segmented, filtered = (
        proxygap.run(loans, controls="income", **settings).disparities
        for settings in ({"by": "product"}, {"where": {"product": 2}})
    )
    row = get_estimate_row(segmented, "reported", outcome=ADJUSTED, segment="product=2")
    assert row["flagged"]
    assert row["gap"] == pytest.approx(
        get_estimate_row(filtered, "reported", outcome=ADJUSTED)["gap"], abs=0.005
    )


def test_amounts_parse_equally_from_numbers_plain_text_and_formatted_text(loans):
    """Each of the three has its own parsing path."""
    amounts = pd.Series(np.random.default_rng(3).normal(700, 400, len(loans)).round(2))
    amounts[::9], amounts[1::9] = np.nan, 8888
    plain = amounts.map("{:.2f}".format).where(amounts.notna(), "NA")
    formatted = amounts.map("${:,.2f}".format).where(amounts.notna(), "").where(amounts != 8888, "8888")
    first, *others = (
        proxygap.run(
            loans.assign(credit_score=values, balance=values), controls="credit_score", outcomes="balance"
        )
        for values in (amounts, plain, formatted)
    )
    for other in others:
        pd.testing.assert_frame_equal(other.disparities, first.disparities)
    assert first.outcomes.set_index("outcome")["mean"]["balance"] == pytest.approx(amounts.mean())
