"""Standard errors when a customer has several applications."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.api as sm
from support import PROBABILITY_COLUMNS, assert_same_tables, get_estimate_row, make_loans

import proxygap

CUSTOMER_COLUMN = {"customer_id": "borrower"}
INTERVAL = ["gap_low", "gap_high"]


def make_customers(row_count, geography="tract"):
    loans = make_loans(row_count).query("action_taken != 4")
    if geography.startswith("supplied"):
        loans = loans.join(proxygap.score(loans)[PROBABILITY_COLUMNS])
    if geography == "county":
        loans = loans.assign(county_code="17031")
    if geography in ("county", "supplied"):
        loans = loans.drop(columns="census_tract")
    return loans.assign(borrower=[f"C{index}" for index in loans.index])


def repeat_applications(loans):
    return pd.concat([loans] * 4, ignore_index=True)


@pytest.mark.parametrize("geography", ["tract", "county", "supplied", "supplied_with_tract"])
def test_repeating_every_application_does_not_narrow_the_interval(geography):
    loans = make_customers(1500, geography)
    single, repeated = (
        proxygap.run(rows, columns=CUSTOMER_COLUMN, by="branch").disparities
        for rows in (loans, repeat_applications(loans))
    )
    for estimator in ("reported",) if geography == "county" else ("reported", "weighted", "map", "combined"):
        for segment in ("all", "branch=Main"):
            single_width, repeated_width = (
                np.ptp(get_estimate_row(gaps, estimator, segment=segment)[INTERVAL])
                for gaps in (single, repeated)
            )
            assert repeated_width > 0.8 * single_width, (estimator, segment)


@pytest.mark.parametrize("geography", ["tract", "county", "supplied"])
def test_the_interval_matches_statsmodels_clustered_errors(geography):
    """A customer's applications lie in different tracts, and are clustered in the first of them."""
    random = np.random.default_rng(0)
    customers = make_customers(900, geography).query("race in ['white', 'black']")
    customers = customers.assign(action_taken=1, fee=random.normal(size=len(customers)))
    loans = customers.loc[customers.index.repeat(random.integers(2, 5, len(customers)))].reset_index(
        drop=True
    )
    loans["fee"] += random.normal(size=len(loans))
    cluster = loans["borrower"]
    if geography == "tract":
        loans["census_tract"] = random.permutation(loans["census_tract"])
        cluster = loans.groupby("borrower")["census_tract"].transform("min")
    fit = sm.OLS(loans["fee"], sm.add_constant(1.0 * (loans["race"] == "white"))).fit(
        cov_type="cluster", cov_kwds={"groups": pd.factorize(cluster)[0], "use_correction": False}
    )
    gaps = proxygap.run(loans, columns=CUSTOMER_COLUMN, outcomes="fee").disparities
    assert get_estimate_row(gaps, "reported", outcome="fee")[INTERVAL].tolist() == pytest.approx(
        fit.conf_int().iloc[1].tolist()
    )


@pytest.mark.parametrize("denial_count", [6, 12])
def test_an_exact_test_counts_a_repeated_application_once(denial_count):
    loans = make_customers(600)
    black = (
        loans.query("race == 'black'")
        .head(12)
        .assign(action_taken=np.where(np.arange(12) < denial_count, 3, 1))
    )
    loans = pd.concat([loans.query("race == 'white'"), black])
    single, repeated = (
        get_estimate_row(proxygap.run(rows, columns=CUSTOMER_COLUMN).disparities, "reported")
        for rows in (loans, repeat_applications(loans))
    )
    columns = ["p_value", *INTERVAL, "denial_odds_ratio_low"]
    assert repeated[columns].tolist() == pytest.approx(single[columns].tolist())
    assert repeated["applications"] == 48


def test_blank_and_unique_ids_change_no_interval():
    loans = make_customers(1500)
    loans.loc[::2, "borrower"] = ""
    with_ids, without_ids = (
        proxygap.run(loans, columns=CUSTOMER_COLUMN),
        proxygap.run(loans.drop(columns="borrower")),
    )
    np.testing.assert_allclose(with_ids.disparities[INTERVAL], without_ids.disparities[INTERVAL], atol=1e-9)


def test_tract_means_ignore_customer_clusters():
    loans = make_customers(3000, "supplied_with_tract")
    loans["borrower"] = loans.index % 700
    with_ids, without_ids = (
        proxygap.run(loans, columns=CUSTOMER_COLUMN),
        proxygap.run(loans.drop(columns="borrower")),
    )
    pd.testing.assert_frame_equal(with_ids.proxy_quality, without_ids.proxy_quality)
    assert get_estimate_row(with_ids.disparities, "calibrated")["gap"] == pytest.approx(
        get_estimate_row(without_ids.disparities, "calibrated")["gap"], abs=1e-3
    )


def test_tables_depend_on_neither_row_order_nor_thread_count():
    loans = make_customers(3000).assign(borrower=lambda rows: rows.index % 700)
    expected, thread_count = proxygap.run(loans, columns=CUSTOMER_COLUMN, by="branch"), pa.cpu_count()
    pa.set_cpu_count(1)
    try:
        shuffled = proxygap.run(loans.sample(frac=1, random_state=0), columns=CUSTOMER_COLUMN, by="branch")
    finally:
        pa.set_cpu_count(thread_count)
    assert_same_tables(shuffled, expected)


def test_a_file_without_ids_links_no_applications(tmp_path):
    loans = make_customers(2000, "county")
    with_ids = repeat_applications(loans.iloc[:300]).rename(columns={"borrower": "customer_id"})
    without_ids = loans.iloc[300:].drop(columns="borrower")
    paths = [tmp_path / "with_ids.csv", tmp_path / "without_ids.csv"]
    for rows, path in zip((with_ids, without_ids), paths, strict=True):
        rows.to_csv(path, index=False)
    mixed, blank = proxygap.run(paths), proxygap.run(pd.concat([with_ids, without_ids], ignore_index=True))
    np.testing.assert_allclose(mixed.disparities[INTERVAL], blank.disparities[INTERVAL], atol=1e-9)
