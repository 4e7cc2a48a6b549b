"""The market comparison, against independent pandas arithmetic on simulated and real markets."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from real_files import REAL
from statsmodels.stats.proportion import proportions_ztest
from support import invoke_cli, load_census

import proxygap
from proxygap.tasks.common.errors import InputError

LENDER = "KB1H1DSPRFMYMCUFXT09"  # the bundled list names it Wells Fargo Bank
MINORITY, INCOME = "tract_minority_population_percent", "tract_to_msa_income_percentage"
MARKET_TABLES = ("redlining", "peers", "market_tracts")
HEADLINE = "tract_class == 'majority_minority' and measure == 'applications' and benchmark == 'peers'"


@cache
def make_market(county="17031", msa=16984, year=2024, row_count=6000):
    """Simulated lenders. FHA loans concentrate in minority tracts, and LENDER avoids those tracts."""
    random = np.random.default_rng(year)
    census = load_census("tract_2020")
    tracts = census.index[census.index.str.startswith(county) & (census["population"] > 0)][:60]
    leis = [LENDER, *(f"SIMULATED{index:011}" for index in range(1, 16))]
    volumes = np.array([1.3] + [1] * 12 + [4, 0.1, 0.1])
    lei = random.choice(leis, row_count, p=volumes / volumes.sum())
    is_fha = random.random(row_count) < np.where(lei == leis[1], 0, 0.5)
    is_minority = random.random(row_count) < np.where(is_fha, 0.7, 0.2) * np.where(lei == LENDER, 0.3, 1)
    tract_indices = random.integers(len(tracts) // 2, size=row_count) * 2 + is_minority
    return pd.DataFrame(
        {
            "activity_year": year,
            "lei": lei,
            "derived_msa-md": msa,
            "census_tract": pd.Series(tracts[tract_indices]).where(random.random(row_count) > 0.005),
            "action_taken": random.choice([1, 1, 1, 2, 3, 4, 5, 6], row_count),
            "race": random.choice(["white", "black"], row_count),
            "loan_type": 1 + is_fha,
            "loan_purpose": random.choice([1, 31], row_count),
            MINORITY: np.where(is_minority, 51.0 + tract_indices / 2, 50.0),
            INCOME: np.array([0, 79.99, 80, 120, 60])[tract_indices % 5],
        }
    )


def split_market(market):
    return market[market["lei"] == LENDER], market[market["lei"] != LENDER]


def select_applications(market):
    return market[market["action_taken"].between(1, 5) & market["census_tract"].notna()]


def assert_matches_pandas(report, market, lender, msa_column):
    applications = select_applications(market)
    applications = applications.assign(
        majority_minority=applications[MINORITY] > 50,
        high_minority=applications[MINORITY] > 80,
        low_moderate_income=applications[INCOME].between(0, 80, inclusive="neither"),
    )
    expected_areas = []
    for msa, area in applications.groupby(msa_column):
        volumes = area["lei"].value_counts()
        if volumes.get(lender, 0) < 100:
            continue
        expected_areas.append(str(msa))
        peers = volumes[volumes.between(volumes[lender] / 2, volumes[lender] * 2)].drop(lender)
        listed_peers = report.peers[report.peers["market_area"] == str(msa)]
        assert listed_peers.set_index("lei")["applications"].to_dict() == peers.to_dict()
        sides = {"peers": area["lei"].isin(peers.index), "all_lenders": area["lei"] != lender}
        sides["lender"] = ~sides["all_lenders"]
        rows = report.redlining[report.redlining["market_area"] == str(msa)]
        for row in rows[rows["tract_class"].isin(area.columns)].itertuples():
            is_counted = (area["action_taken"] == 1) | (row.measure == "applications")
            lender_loans, other = (
                area[row.tract_class][is_counted & sides[side]] for side in ("lender", row.benchmark)
            )
            counts, totals = [lender_loans.sum(), other.sum()], [len(lender_loans), len(other)]
            assert [row.lender_count, row.benchmark_count] == counts
            assert [row.lender_total, row.benchmark_total] == totals
            if all(totals) and any(counts):
                assert [row.lender_share, row.benchmark_share] == pytest.approx(
                    [lender_loans.mean(), other.mean()]
                )
                assert row.shortfall == pytest.approx(len(lender_loans) * other.mean() - lender_loans.sum())
                assert row.p_value == pytest.approx(proportions_ztest(counts, totals)[1])
    assert sorted(report.redlining["market_area"].unique()) == expected_areas


def run_with_market(own_rows, market, tmp_path, **settings):
    market.to_parquet(tmp_path / "market.parquet")
    return proxygap.run(own_rows, market=tmp_path / "market.parquet", **settings)


@pytest.fixture(scope="module")
def report():
    return proxygap.run(make_market(), lender="wells fargo bank, n.a.")


def test_counts_and_peers_match_pandas(report):
    assert_matches_pandas(report, make_market(), LENDER, "derived_msa-md")
    own_rows = split_market(make_market())[0].query("action_taken < 6")
    assert set(report.redlining["lender_without_tract"]) == {own_rows["census_tract"].isna().sum()}
    tracts = report.market_tracts.set_index("census_tract")["lender_applications"]
    assert tracts[tracts > 0].to_dict() == own_rows["census_tract"].value_counts().to_dict()


@pytest.mark.parametrize("name", ["ny_2024", "nj_2017"])
def test_a_real_market_matches_pandas(name):
    path = REAL / "markets" / f"{name}.parquet"
    if not path.exists():
        pytest.skip(f"{path.name} is absent")
    market = pd.read_parquet(path, columns=["lei", "msa", "census_tract", "action_taken", MINORITY, INCOME])
    lender = market["lei"].value_counts().index[20]
    assert_matches_pandas(proxygap.run(path, lender=lender), market, lender, "msa")


def test_the_expected_share_and_percentile_match_pandas(report):
    applications = select_applications(make_market()).assign(is_minority=lambda rows: rows[MINORITY] > 50)

    def compute_expected_share(lei, benchmark):
        shares = benchmark.groupby(["loan_type", "loan_purpose"])["is_minority"].mean().rename("expected")
        return applications[applications["lei"] == lei].join(shares, on=shares.index.names)["expected"].mean()

    def compute_residual(lei):
        lender_loans = applications.loc[applications["lei"] == lei, "is_minority"]
        expected = compute_expected_share(lei, applications[applications["lei"] != lei])
        return (lender_loans.mean() - expected) / np.sqrt(expected * (1 - expected) / len(lender_loans))

    lender = "SIMULATED00000000001"  # it makes no FHA loans, and avoids no tract
    other_report = proxygap.run(make_market(), lender=lender)
    row, peers = other_report.redlining.query(HEADLINE).iloc[0], other_report.peers["lei"]
    assert row["expected_share"] == pytest.approx(
        compute_expected_share(lender, applications[applications["lei"].isin(peers)])
    )
    assert row["peer_percentile"] == pytest.approx(
        (peers.map(compute_residual) < compute_residual(lender)).mean()
    )
    assert row["shortfall"] > 0 and row["q_value"] < 0.001 and not row["flagged"]
    assert report.redlining.query(HEADLINE)["flagged"].item()


def test_the_other_tables_describe_the_lender_alone(report):
    plain_report = proxygap.run(split_market(make_market())[0])
    for name in ("accounting", "proxy_basis", "tracts"):
        pd.testing.assert_frame_equal(getattr(report, name), getattr(plain_report, name))
    pd.testing.assert_frame_equal(report.disparities.query("segment == 'all'"), plain_report.disparities)


def test_a_market_file_gives_the_same_tables_and_is_verified(report, tmp_path):
    own_path, market_path, directory = (
        tmp_path / "lender_loans.csv",
        tmp_path / "market.csv",
        tmp_path / "report",
    )
    split_market(make_market())[0].drop(columns="derived_msa-md").to_csv(own_path, index=False)
    make_market().to_csv(market_path, index=False)
    own_report = proxygap.run(own_path, market=market_path, out=directory, page=False)
    for name in MARKET_TABLES:
        pd.testing.assert_frame_equal(getattr(own_report, name), getattr(report, name))
    assert "give the same tables" in invoke_cli("verify", directory, own_path, "--market", market_path).output
    assert invoke_cli("verify", directory, own_path).exit_code == 2
    assert invoke_cli("verify", directory, own_path, "--market", own_path).exit_code == 1


def test_a_subset_market_limits_the_lender_to_the_same_loans(tmp_path):
    own_rows = pd.concat([split_market(make_market(year=year))[0] for year in (2023, 2024)])
    subset = make_market().query("action_taken <= 3 and loan_purpose == 1")
    report = run_with_market(own_rows, subset, tmp_path)
    assert_matches_pandas(report, subset, LENDER, "derived_msa-md")
    expected_codes = {"market_lacks_year", "market_is_subset", "partial_actions", "single_loan_purpose"}
    assert expected_codes <= set(report.issues["code"])


def test_non_metropolitan_areas_are_separate_by_state_and_have_a_trend():
    markets = [
        make_market(county, 99999, year)
        for county, year in (("36033", 2023), ("36033", 2024), ("50023", 2024))
    ]
    rows = proxygap.run(pd.concat(markets), lender=LENDER).redlining.query(HEADLINE)
    assert rows["market_area"].tolist() == ["99999-NY", "99999-NY", "99999-VT"]
    gaps = (rows["lender_share"] - rows["benchmark_share"]).to_numpy()
    assert rows["share_gap_change"].tolist() == pytest.approx(
        [np.nan, gaps[1] - gaps[0], np.nan], nan_ok=True
    )


def test_connecticut_county_ids_take_the_bundled_planning_region_attributes():
    market = make_market("09001").drop(columns=["derived_msa-md", MINORITY, INCOME])
    tracts = proxygap.run(market, lender=LENDER).market_tracts.set_index("census_tract")
    assert tracts.loc["09190010101", ["market_area", "minority_share"]].tolist() == ["14860", 0.1709]
    assert tracts["lender_applications"].sum() == len(split_market(select_applications(market))[0])


def test_named_areas_peers_and_filters(tmp_path):
    applications = select_applications(make_market()).query("loan_type == 1")
    tracts, peer = sorted(set(applications["census_tract"]))[:30], "SIMULATED00000000013"
    (tmp_path / "north.txt").write_text("\n".join(tracts))
    report = proxygap.run(
        make_market(),
        lender=LENDER,
        market_areas=["17031", "35614"],
        market_tracts=tmp_path / "north.txt",
        peers=[peer, "SIMULATED00000000099"],
        where={"loan_type": [1]},
    )
    peer_tracts = applications.loc[applications["lei"] == peer, "census_tract"]
    assert report.peers[["market_area", "lei", "applications"]].to_numpy().tolist() == [
        ["17031", peer, len(peer_tracts)],
        ["north", peer, peer_tracts.isin(tracts).sum()],
    ]
    assert {"few_peers", "absent_peers", "unsupported_area"} <= set(report.issues["code"])


def test_a_respondent_id_that_two_agencies_use_needs_the_agency():
    market = make_market(year=2017).drop(columns=["lei", "derived_msa-md"])
    market = market.assign(respondent_id="0000451965", agency_code=np.where(market.index % 2, 9, 3))
    with pytest.raises(InputError, match="2 lenders with that respondent id"):
        proxygap.run(market, lender="451965")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lender": "first national bank"}, r"matches \d+ lenders. Give one LEI:\n  \w{20}  First National"),
        ({"lender": "SIMULATED00000000099"}, "No row of the input is from --lender"),
        ({"market": "absent.csv"}, "holds 16 lenders. Choose one with --lender"),
        ({"peers": [LENDER]}, "--peer needs a market"),
        ({"lender": LENDER, "market_areas": ["tracts.csv"]}, "use --market-tracts"),
        ({"market": "absent.csv", "columns": {"lei": ""}}, "Add --lender LEI"),
    ],
)
def test_bad_settings_name_the_fix(settings, message):
    with pytest.raises(InputError, match=f"(?i){message}"):
        proxygap.run(make_market(), **settings)
