"""`linear`, `bounds`, `calibrated` and `combined`, and the tables of proxy error."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from support import (
    PROBABILITY_COLUMNS,
    RACES,
    compute_shares,
    get_cli_error,
    get_estimate_row,
    invoke_cli,
    load_census,
    make_loans,
    make_sample,
)

import proxygap
from proxygap.tasks.estimators.rate_bounds import compute_rate_bounds
from proxygap.tasks.estimators.rates import compute_statistics
from proxygap.tasks.simulation.names import draw_names


@pytest.fixture(scope="module")
def market():
    """Decided applications with their probabilities, and race on every row."""
    loans = make_loans(12_000).query("action_taken != 4 and race != ''")
    return proxygap.score(loans).assign(approved=loans["action_taken"] == 1).drop(columns="action_taken")


@pytest.fixture(scope="module")
def market_report(market):
    return proxygap.run(market.drop(columns=PROBABILITY_COLUMNS))


@pytest.fixture(scope="module")
def run_draws(market):
    """Returns the report on `simulate_draws` of one kind, computed once."""
    return cache(lambda kind: proxygap.run(simulate_draws(market, kind), by="draw"))


def run_aggregated(tracts, approved):
    """A run on one frequency-weighted row per tract and decision, which is faster than one per application."""
    counts = pd.DataFrame({"census_tract": tracts, "approved": approved}).value_counts().reset_index()
    return proxygap.run(counts, weight="count", year=2017)


def simulate_draws(market, kind, count=25):
    """Shuffle the decisions, then remove 15% of approvals for some persons or areas."""
    random = np.random.default_rng(5)
    is_affected = {
        "shuffled": False,
        "person": market["race"].isin(["black", "hispanic"]).to_numpy(),
        "area": market["p_white"].to_numpy() < 0.5,
    }[kind]
    return pd.concat(
        market.drop(columns=PROBABILITY_COLUMNS).assign(
            draw=draw,
            approved=random.permutation(market["approved"])
            & ~(is_affected & (random.random(len(market)) < 0.15)),
        )
        for draw in range(count)
    )


def get_backtest_rows(report, estimator):
    rows = report.backtest.query("estimator == @estimator and segment != 'all'")
    rows = rows[rows["applicant_group"].isin(["black", "hispanic", "api"])]
    return rows.assign(is_covered=rows["reported_gap"].between(rows["gap_low"], rows["gap_high"]))


def test_linear_is_least_squares_on_the_probabilities(market, market_report):
    rates = np.linalg.lstsq(market[PROBABILITY_COLUMNS], market["approved"].astype(float))[0]
    table = market_report.rates
    assert [get_estimate_row(table, "linear", race)["rate"] for race in RACES[:4]] == pytest.approx(rates[:4])


def test_linear_is_suppressed_if_all_probabilities_are_equal(loans):
    row = get_estimate_row(proxygap.run(loans.assign(census_tract="17031010100")).disparities, "linear")
    assert np.isnan(row["gap"]) and "too few distinct group probabilities" in row["note"]


@given(st.integers(0, 10**6), st.booleans(), st.booleans())
def test_bounds_hold_even_if_one_group_has_all_the_worst_outcomes(seed, is_binary, is_worst):
    random = np.random.default_rng(seed)
    members = np.repeat(random.integers(1, 40, 12), 40)
    is_member = np.tile(np.arange(40), 12) < members
    y = (random.random((12, 40)) < random.random((12, 1))) if is_binary else random.gamma(2, size=(12, 40))
    y = np.sort(y.astype(float))[:, :: 1 if is_worst else -1].ravel()
    sample = make_sample(np.column_stack([members / 40, 1 - members / 40]), y)
    low, high = compute_rate_bounds(sample, compute_statistics(sample))
    assert low[0, 0] <= y[is_member].mean() <= high[0, 0]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.slow
def test_a_large_sample_covers_the_gap_of_a_group_that_the_census_overstates(sign):
    random = np.random.default_rng(6)
    black = compute_shares(load_census().query("population > 0"))["black"].sample(
        400_000, replace=True, random_state=6
    )
    is_black = random.random(len(black)) < 0.7 * black.to_numpy()
    approved = random.random(len(black)) < 0.8 - sign * 0.12 * is_black
    row = get_estimate_row(run_aggregated(black.index, approved).disparities, "calibrated")
    assert row["gap_low"] <= sign * 0.12 <= row["gap_high"]
    assert row["gap_low"] * row["gap_high"] > 0


def test_a_large_sample_finds_no_spillover_from_a_correlated_group():
    random = np.random.default_rng(6)
    tracts = compute_shares(load_census().query("population > 0").filter(regex="^06", axis=0))
    tracts = tracts.sample(1_000_000, replace=True, random_state=6)
    is_hispanic = random.random(len(tracts)) < tracts.eval("hispanic + 0.08 * black").to_numpy()
    approved = random.random(len(tracts)) < 0.8 - 0.3 * is_hispanic
    gaps = run_aggregated(tracts.index, approved).disparities
    assert get_estimate_row(gaps, "linear")["gap_low"] > 0 > get_estimate_row(gaps, "calibrated")["gap_low"]
    assert get_estimate_row(gaps, "calibrated", "hispanic")["gap_low"] > 0


@pytest.mark.slow
def test_a_large_sample_covers_a_gap_that_surnames_understate():
    random, loans = np.random.default_rng(6), make_loans(200_000, county="06").query("race != ''")
    race = loans["race"].map(RACES.index).to_numpy()
    named_as = np.where((race == 1) & (random.random(len(race)) < 0.45), 0, race)
    loans["last_name"] = draw_names(named_as, 0 * race, random)["last_name"].to_pylist()
    row = get_estimate_row(proxygap.run(loans).backtest, "calibrated")
    assert 0 < row["gap_low"] <= row["reported_gap"] <= row["gap_high"]


@pytest.mark.parametrize("kind", ["shuffled", "person", "area"])
def test_the_range_covers_the_true_gap_from_any_source(run_draws, kind):
    report = run_draws(kind)
    calibrated = get_backtest_rows(report, "calibrated")
    assert calibrated["is_covered"].mean() >= 0.8
    assert get_backtest_rows(report, "bounds")["is_covered"].all()
    black = calibrated[calibrated["applicant_group"] == "black"]
    if kind == "shuffled":
        assert abs(calibrated["gap"].mean()) < 0.005
        assert (calibrated["p_value"] < 0.05).mean() <= 0.05
    else:
        assert (black["gap_low"] > 0).all()
    if kind == "person":
        weighted = get_backtest_rows(report, "weighted").query("applicant_group == 'black'")
        assert black["error"].abs().mean() < weighted["error"].abs().mean()


def test_calibrated_is_independent_of_reported_race(loans):
    with_race, without = (proxygap.run(rows).disparities for rows in (loans, loans.drop(columns="race")))
    gap_columns = ["gap", "gap_low", "gap_high"]
    assert list(get_estimate_row(with_race, "calibrated")[gap_columns]) == pytest.approx(
        list(get_estimate_row(without, "calibrated")[gap_columns])
    )


def test_a_weak_proxy_gives_a_range_about_as_wide_as_the_bounds():
    gaps = proxygap.run(make_loans(8000, county="50").drop(columns="race")).disparities  # Vermont
    calibrated, bounds = get_estimate_row(gaps, "calibrated"), get_estimate_row(gaps, "bounds")
    limits = ["gap_low", "gap_high"]
    assert list(calibrated[limits]) == pytest.approx(list(bounds[limits]), rel=0.1)
    assert "says little" in calibrated["note"]


def test_county_probabilities_cover_an_individual_level_gap():
    loans = make_loans(80_000, county="48").query("action_taken != 4 and race != ''")
    loans = loans.assign(county=loans["census_tract"].str[:5], draw=np.arange(len(loans)) % 40)
    calibrated = get_backtest_rows(proxygap.run(loans.drop(columns="census_tract"), by="draw"), "calibrated")
    assert calibrated.query("applicant_group == 'black'")["is_covered"].mean() >= 0.85


def test_combined_is_reported_when_everyone_reports(market_report):
    gaps = market_report.disparities
    gap_columns = ["gap", "gap_low", "gap_high"]
    assert list(get_estimate_row(gaps, "combined")[gap_columns]) == pytest.approx(
        list(get_estimate_row(gaps, "reported")[gap_columns]), abs=1e-6
    )


def test_combined_has_less_error_than_reported_at_ten_percent_reporting(market, run_draws):
    loans = simulate_draws(market, "person")
    truth = get_backtest_rows(run_draws("person"), "reported").set_index(["draw", "applicant_group"])
    loans["race"] = loans["race"].where(np.random.default_rng(0).random(len(loans)) < 0.1)
    gaps = proxygap.run(loans, by="draw").disparities.set_index(["draw", "applicant_group"])
    errors = {
        name: (gaps.query("estimator == @name")["gap"].reindex(truth.index) - truth["gap"]).abs().mean()
        for name in ("reported", "combined")
    }
    assert errors["combined"] < 0.8 * errors["reported"]


@pytest.mark.parametrize("reference", ["white", "black"])
def test_race_on_a_few_rows_does_not_lose_a_gap_that_the_proxy_establishes(reference):
    loans = make_loans(20_000, county="12")
    loans["race"] = loans["race"].where(np.arange(len(loans)) % 10 == 0)
    gaps = proxygap.run(loans, reference=reference).disparities
    group, truth = ("black", 0.15) if reference == "white" else ("white", -0.15)
    for row in (get_estimate_row(gaps, "calibrated", group), get_estimate_row(gaps, "combined", group)):
        assert row["p_value"] < 0.05 and row["gap_low"] < truth < row["gap_high"]
    assert (
        abs(row[["gap_low", "gap_high"]]).min() >= abs(get_estimate_row(gaps, "weighted", group)["gap"]) / 2
    )


def test_combined_is_near_calibrated_with_few_reported_rows():
    loans = make_loans(20_000, county="12")
    loans["race"] = loans["race"].where(np.arange(len(loans)) < 12)
    combined = get_estimate_row(proxygap.run(loans).disparities, "combined")
    without = get_estimate_row(proxygap.run(loans.drop(columns="race")).disparities, "calibrated")
    assert without["prediction_low"] < combined["gap"] < without["prediction_high"]
    assert combined["gap_low"] == pytest.approx(without["gap_low"], abs=0.005)


def test_each_error_is_the_sum_of_its_parts(market):
    bias = proxygap.run(market.drop(columns=PROBABILITY_COLUMNS), by="branch").bias.dropna(subset="error")
    parts = bias[["within_place", "miscalibration", "dropped", "misassigned"]]
    assert set(bias["estimator"]) == {"map", "threshold", "weighted"}
    assert parts.sum(axis=1).to_numpy() == pytest.approx(bias["error"].to_numpy())

    def compute_gap(rows):
        rates = rows.groupby("race")["approved"].mean()
        return rates["white"] - rates["black"]

    kept = market[market[PROBABILITY_COLUMNS].max(axis=1) > 0.8]
    assert get_estimate_row(bias, "threshold", threshold=0.8)["dropped"] == pytest.approx(
        compute_gap(kept) - compute_gap(market)
    )
    # Race was drawn from the probabilities, and the gap is all due to the person.
    weighted = get_estimate_row(bias, "weighted")
    assert weighted["within_place"] < -0.03 and abs(weighted["miscalibration"]) < 0.01


def test_proxy_quality_matches_scikit_learn(market, market_report):
    quality = market_report.proxy_quality.set_index("applicant_group")
    predicted = market[PROBABILITY_COLUMNS].idxmax(axis=1).str.removeprefix("p_")
    for race in RACES[:4]:
        actual, p = market["race"] == race, market[f"p_{race}"]
        expected = {
            "precision": metrics.precision_score(actual, predicted == race),
            "recall": metrics.recall_score(actual, predicted == race),
            "f1": metrics.f1_score(actual, predicted == race),
            "auc": metrics.roc_auc_score(actual, p),
            "support": actual.sum(),
            "predicted_share": p.mean(),
            "actual_share": actual.mean(),
        }
        assert quality.loc[race, list(expected)].to_dict() == pytest.approx(expected, abs=1e-3)
    assert quality.loc["aian", "note"].startswith("suppressed")


def test_the_calibration_curve_matches_pandas(market):
    report = proxygap.run(market)  # on the very probabilities that are banded here
    rows = pd.DataFrame({"predicted_share": market["p_black"], "actual_share": market["race"] == "black"})
    bands = rows.groupby((market["p_black"] * 10).astype(int).clip(upper=9))
    expected = bands.mean().assign(applications=bands.size())
    curve = report.calibration.query("applicant_group == 'black'")
    np.testing.assert_allclose(curve[expected.columns], expected)
    np.testing.assert_allclose(curve["band_low"], expected.index / 10)
    error = np.average(abs(expected["predicted_share"] - expected["actual_share"]), weights=bands.size())
    assert report.proxy_quality.set_index("applicant_group")["calibration_error"]["black"] == pytest.approx(
        error
    )


def test_the_headline_follows_the_share_that_reports_race(loans):
    assert "Findings use reported race" in repr(proxygap.run(loans))
    assert "Findings use the combined" in repr(proxygap.run(loans.assign(race=loans["race"][::3])))
    text = " ".join(repr(proxygap.run(make_loans(12_000).drop(columns="race"))).split())
    assert "Findings use the calibrated" in text
    assert "The standard estimators agree on its direction" in text


def test_the_summary_says_when_reported_race_alone_would_show_a_gap():
    loans = make_loans(30_000, county="06")
    row_index, is_black = np.arange(len(loans)), loans["race"] == "black"
    loans["action_taken"] = np.where(row_index % 5 == 0, 3, 1)
    is_reported = (row_index % 3 > 0) | (is_black & (row_index % 10 == 0))  # more often for Black denials
    report = proxygap.run(loans.assign(race=loans["race"].where(is_reported)))
    assert (
        get_estimate_row(report.disparities, "reported")["gap_low"]
        > 0
        > get_estimate_row(report.disparities, "combined")["gap_low"]
    )
    assert get_estimate_row(report.findings, "reported")["status"] == "adverse"
    assert "which is inconclusive." in " ".join(repr(report).split())


def test_calibrate_fits_constants_that_reduce_the_error(market, loans_csv, tmp_path):
    assert "Too little to fit on" in get_cli_error("calibrate", loans_csv, "--out", tmp_path / "fitted.json")
    market.drop(columns=PROBABILITY_COLUMNS).to_csv(tmp_path / "labelled.csv", index=False)
    assert (
        invoke_cli("calibrate", tmp_path / "labelled.csv", "--out", tmp_path / "fitted.json").exit_code == 0
    )
    assert json.loads((tmp_path / "fitted.json").read_text())["fitted_on"][0]["name"] == "labelled.csv"
    fitted_error, bundled_error = (
        abs(
            get_estimate_row(proxygap.run(tmp_path / "labelled.csv", constants=path).backtest, "calibrated")[
                "error"
            ]
        )
        for path in (tmp_path / "fitted.json", None)
    )
    assert fitted_error < bundled_error
    assert "not a file of constants" in get_cli_error(
        "run", loans_csv, "--out", tmp_path / "r", "--constants", loans_csv
    )


def test_fitting_says_that_a_year_has_no_denials(market, tmp_path):
    loans = market.drop(columns=PROBABILITY_COLUMNS)
    later = loans.query("approved")[:1000].assign(activity_year=loans["activity_year"] + 1)
    pd.concat([loans, later]).to_csv(tmp_path / "labelled.csv", index=False)
    output = invoke_cli("calibrate", tmp_path / "labelled.csv", "--out", tmp_path / "fitted.json").output
    assert "no denials among its 1,000 decisions" in output


def test_no_correction_is_fitted_to_loans_with_no_gap(market, tmp_path):
    simulate_draws(market, "shuffled", 4).to_csv(tmp_path / "fair.csv", index=False)
    message = get_cli_error(
        "calibrate", tmp_path / "fair.csv", "--by", "draw", "--out", tmp_path / "fitted.json"
    )
    assert "too little of a gap" in message and not (tmp_path / "fitted.json").exists()


def test_a_segment_with_a_constant_outcome_is_never_flagged(market):
    loans = market.drop(columns=PROBABILITY_COLUMNS).assign(lender=np.arange(len(market)) % 20)
    is_first = loans["lender"] == 0
    loans = loans.assign(approved=loans["approved"] | ~is_first, term=np.where(is_first, 180, 359.7))
    gaps = proxygap.run(loans, by="lender", outcomes="term").disparities
    constant_rows = gaps.query("segment not in ['all', 'lender=0']").dropna(subset="flagged")
    assert constant_rows.query("estimator == 'calibrated'")["segment"].nunique() == 19
    assert not constant_rows["flagged"].any()


def test_a_point_at_the_largest_possible_gap_keeps_a_range(market):
    loans = market.query("p_hispanic > 0.5")[["activity_year", "census_tract"]]
    approved = np.arange(len(loans)) % 5 > 0
    gaps = proxygap.run(
        loans.assign(last_name=np.where(approved, "Olson", "Garcia"), approved=approved)
    ).disparities
    calibrated = get_estimate_row(gaps, "calibrated", "hispanic")
    assert calibrated["gap_low"] < calibrated["gap"] - 0.01 and calibrated["gap_high"] == 1


@pytest.mark.parametrize(("first", "second"), [("white", "black"), ("black", "hispanic")])
def test_swapping_the_reference_group_negates_the_gap(first, second):
    loans = make_loans(8000).drop(columns="race")
    forward, reverse = (
        get_estimate_row(proxygap.run(loans, reference=reference).disparities, "calibrated", group)
        for reference, group in ((first, second), (second, first))
    )
    assert forward[["gap", "gap_low", "gap_high"]].tolist() == pytest.approx(
        (-reverse[["gap", "gap_high", "gap_low"]]).tolist()
    )
