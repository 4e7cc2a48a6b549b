"""Small reported groups, suppression and impossible figures, through a run."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.proportion import confint_proportions_2indep
from support import PROBABILITY_COLUMNS, get_estimate_row, make_loans

import proxygap
from proxygap.tasks.domain.notes import Note


@cache
def list_tracts():
    return make_loans(5000)["census_tract"].unique()


def make_counted_loans(counts, *, has_ethnicity=False):
    """`counts` maps a reported race to its approvals and denials. Each application has a different tract."""
    rows = [
        (race, action)
        for race, race_counts in counts.items()
        for action, count in zip((1, 3), race_counts, strict=True)
        for _ in range(count)
    ]
    loans = pd.DataFrame(rows, columns=["race", "action_taken"])
    loans["census_tract"] = list_tracts()[: len(loans)]
    if has_ethnicity:
        loans["ethnicity"] = np.where(loans["race"] == "", "", "Not Hispanic or Latino")
    return loans.assign(activity_year=2017)


def get_interval(row, name):
    return row[f"{name}_low"], row[f"{name}_high"]


@pytest.mark.parametrize(
    ("white", "black"), [((270, 30), (8, 20)), ((4, 1), (1, 4)), ((200, 2), (190, 11)), ((900, 20), (30, 6))]
)
def test_small_counts_get_exact_figures(white, black):
    report = proxygap.run(make_counted_loans({"white": white, "black": black}))
    row = get_estimate_row(report.disparities, "reported")
    assert row["gap"] == pytest.approx(white[0] / sum(white) - black[0] / sum(black))
    assert row["p_value"] == pytest.approx(stats.fisher_exact([white, black]).pvalue, rel=1e-9)
    assert get_interval(row, "denial_odds_ratio") == pytest.approx(
        stats.contingency.odds_ratio([white, black]).confidence_interval()
    )
    assert get_interval(get_estimate_row(report.rates, "reported"), "rate") == pytest.approx(
        stats.binomtest(black[0], sum(black)).proportion_ci()
    )
    assert (row["p_value"] < 0.05) == (row["gap_low"] > 0) == (row["approval_ratio_high"] < 1)
    assert row["note_code"] == Note.exact_test


def test_large_counts_keep_newcombes_interval():
    loans = make_counted_loans({"white": (170, 30), "black": (33, 17)})
    row = get_estimate_row(proxygap.run(loans).disparities, "reported")
    assert get_interval(row, "gap") == pytest.approx(
        confint_proportions_2indep(170, 200, 33, 50, method="newcomb")
    )
    assert pd.isna(row["note_code"])


def test_a_group_under_five_shows_only_its_counts():
    loans = make_counted_loans({"white": (90, 10), "black": (1, 3), "api": (3, 2)})
    report = proxygap.run(loans)
    row = get_estimate_row(report.disparities, "reported")
    assert (row["applications"], row["note_code"]) == (4, Note.too_few_reported)
    assert row[["gap", "p_value", "excess_denials"]].isna().all()
    finding = report.findings.set_index("applicant_group").loc["black"]
    assert (finding["approvals"], finding["denials"]) == (1, 3)
    assert get_estimate_row(report.disparities, "reported", "api")["gap"] == pytest.approx(0.3)
    row = get_estimate_row(proxygap.run(loans, reference="black").disparities, "reported", "api")
    assert row["note_code"] == Note.too_few_reported_in_reference


def test_a_small_numeric_comparison_is_welchs_t_test():
    loans = make_counted_loans({"white": (40, 5), "black": (7, 2)})
    loans["fee"] = np.random.default_rng(0).normal(500, 50, len(loans)) + 40 * (loans["race"] == "black")
    report = proxygap.run(loans, outcomes="fee", fields={"fee": {"rows": "originated"}})
    white, black = (
        loans.query("action_taken == 1").groupby("race")["fee"].get_group(race) for race in ("white", "black")
    )
    expected = stats.ttest_ind(white, black, equal_var=False)
    row = get_estimate_row(report.disparities, "reported", outcome="fee")
    assert (row["p_value"], *get_interval(row, "gap")) == pytest.approx(
        (expected.pvalue, *expected.confidence_interval())
    )
    assert get_interval(get_estimate_row(report.rates, "reported", outcome="fee"), "rate") == pytest.approx(
        stats.ttest_1samp(black, 0).confidence_interval()
    )
    assert row["note_code"] == Note.welch_test


def test_combined_equals_reported_in_fully_reported_segments():
    counts = {"white": (270, 30), "black": (8, 20)}
    loans = pd.concat(
        [
            make_counted_loans(counts).assign(branch="full"),
            make_counted_loans(counts | {"": (1, 0)}).assign(branch="part"),
        ]
    )
    report = proxygap.run(loans, by="branch")
    for table in (
        report.rates.drop(columns="yes_count"),
        report.disparities.drop(columns=["q_value", "flagged"]),
    ):
        reported, combined = (
            table[(table["branch"] == "full") & (table["estimator"] == name)]
            .drop(columns="estimator")
            .reset_index(drop=True)
            for name in ("reported", "combined")
        )
        pd.testing.assert_frame_equal(combined, reported, check_exact=True)
    assert np.isnan(get_estimate_row(report.disparities, "combined", segment="branch=part")["gap"])


@pytest.mark.parametrize(
    ("unreported_count", "has_ethnicity", "is_ruled_out"),
    [(0, False, True), (29, True, True), (30, True, False), (10, False, False)],
)
def test_a_proxy_gap_is_suppressed_if_the_reported_data_rules_the_group_out(
    unreported_count, has_ethnicity, is_ruled_out
):
    counts = {"white": (400, 50), "black": (80, 20), "": (unreported_count, 0)}
    report = proxygap.run(make_counted_loans(counts, has_ethnicity=has_ethnicity))
    row = get_estimate_row(report.disparities, "weighted", "hispanic")
    assert row["applications"] > 30
    assert np.isnan(row["gap"]) == (row["note_code"] == Note.ruled_out) == is_ruled_out
    assert np.isnan(get_estimate_row(report.rates, "weighted", "hispanic")["rate"]) == is_ruled_out
    assert get_estimate_row(report.backtest, "weighted", "hispanic")["note_code"] == Note.ruled_out
    assert np.isfinite(get_estimate_row(report.disparities, "weighted")["gap"])


def make_extrapolated_loans():
    """Approval falls so steeply with `p_black` that `linear` extrapolates far outside 0 to 1."""
    random, row_count = np.random.default_rng(0), 4000
    loans = pd.DataFrame(0.0, range(row_count), PROBABILITY_COLUMNS)
    loans["p_black"], loans["p_api"] = random.uniform(0, 0.2, row_count), random.uniform(0, 0.4, row_count)
    loans["p_white"] = 1 - loans["p_black"] - loans["p_api"]
    is_approved = random.random(row_count) < 0.8 - 3 * loans["p_black"] + 0.5 * loans["p_api"]
    return loans.assign(action_taken=np.where(is_approved, 1, 3), grade=random.integers(4, size=row_count))


def test_only_the_impossible_figures_of_a_fit_are_suppressed():
    loans = make_extrapolated_loans()
    white, black, api = np.linalg.lstsq(loans[["p_white", "p_black", "p_api"]], loans["action_taken"] == 1)[0]
    assert white - black > 1 and api > 1
    report = proxygap.run(loans)
    black_row, api_row = (get_estimate_row(report.disparities, "linear", group) for group in ("black", "api"))
    assert black_row["note_code"] == Note.impossible_gap
    assert black_row[["gap", "gap_low", "p_value", "excess_denials", "standardized_gap"]].isna().all()
    assert (api_row["gap"], api_row["note_code"]) == (pytest.approx(white - api), Note.impossible_ratio)
    assert api_row.filter(like="ratio").isna().all()
    assert get_estimate_row(report.rates, "linear", "api")["note_code"] == Note.impossible_rate
    assert get_estimate_row(report.rates, "linear", "white")["rate"] == pytest.approx(white)


@pytest.mark.parametrize("make_input", [make_extrapolated_loans, lambda: make_loans(3000)])
def test_no_table_holds_an_impossible_figure(make_input):
    loans = make_input()
    report = proxygap.run(
        loans.assign(grade=loans.index % 4, lender=loans.index % 7), by="lender", controls="grade"
    )
    for table in (report.disparities, report.backtest):
        assert not (table[["gap", "gap_low", "gap_high"]].abs() > 1).any(axis=None)
    rates = report.rates.query("outcome == 'approval'")[["rate", "rate_low", "rate_high"]]
    assert rates.min(axis=None) >= 0 and rates.max(axis=None) <= 1


def test_share_explained_needs_a_raw_gap():
    loans = make_loans(4000)
    gaps = proxygap.run(loans.assign(grade=loans.index % 4), controls="grade").disparities
    raw, adjusted = (
        gaps[gaps["outcome"] == name].reset_index() for name in ("approval", "approval_adjusted")
    )
    has_raw_gap = raw["gap_low"] * raw["gap_high"] > 0
    assert has_raw_gap.any() and raw["gap"][~has_raw_gap].notna().any()
    np.testing.assert_allclose(
        adjusted["share_explained"], (1 - adjusted["gap"] / raw["gap"]).where(has_raw_gap)
    )


def test_the_parts_of_the_bias_sum_to_the_error():
    loans = make_loans(4000)
    bias = proxygap.run(loans.assign(grade=loans.index % 4), controls="grade").bias.dropna(subset="error")
    assert set(bias["outcome"]) == {"approval", "approval_adjusted"}
    parts = bias[["within_place", "miscalibration", "dropped", "misassigned"]]
    np.testing.assert_allclose(parts.sum(axis=1), bias["error"], atol=1e-12)
    assert bias.query("estimator == 'map'")["dropped"].abs().max() < 1e-12  # `map` drops no application
