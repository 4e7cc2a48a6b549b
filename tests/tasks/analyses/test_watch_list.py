import numpy as np
import pandas as pd
import pytest
from simulated_contracts import make_contracts
from statsmodels.stats.multitest import multipletests

import proxygap
from proxygap.flows.pipeline import run_study
from proxygap.flows.report_writing import write_report
from proxygap.flows.verification import verify_report
from proxygap.tasks.monitoring.alerts import compute_alerts
from proxygap.tasks.monitoring.consecutive_flags import add_consecutive_flags
from proxygap.tasks.monitoring.history import read_period_reports
from proxygap.tasks.stats.partial_pooling import pool_estimates
from proxygap.tasks.study import Study

SETTINGS = {"by": "dealer", "outcomes": "markup"}
INJECTED_DEALERS = {"0", "1", "2"}


def make_portfolio(gap=1.2, **arguments):
    return make_contracts(np.r_[np.full(3, gap), np.zeros(27)], **arguments)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return proxygap.run(make_portfolio(mean_size=300), out=tmp_path_factory.mktemp("report"), **SETTINGS)


def test_dealers_with_an_injected_markup_rank_first_and_are_the_only_flags(report):
    watch_list = report.watch_list
    assert set(watch_list.query("rank <= 3")["dealer"]) == INJECTED_DEALERS
    flagged = watch_list.query("flagged")
    assert set(flagged["dealer"]) == INJECTED_DEALERS and set(flagged["applicant_group"]) == {"black"}
    assert watch_list.drop_duplicates("dealer")["rank"].tolist() == list(range(1, 31))
    tested = watch_list.dropna(subset="p_value")
    assert tested["q_value"].to_numpy() == pytest.approx(multipletests(tested["p_value"], method="fdr_by")[1])
    assert "Watch list: Markup" in repr(report)
    assert "Markup: 3 of 30 segments are flagged" in (report.directory / "report.html").read_text()


def test_a_suppressed_dealer_has_a_pooled_gap_and_no_unpooled_one(report):
    rows = report.watch_list.merge(
        report.findings, on=["segment", "applicant_group"], suffixes=("", "_finding")
    )
    assert rows["gap_finding"].isna().sum() > 10
    np.testing.assert_array_equal(rows["unpooled_gap"], rows["gap_finding"])
    assert ((rows["gap_low"] < rows["gap"]) & (rows["gap"] < rows["gap_high"])).all()
    assert not (report.directory / "segment_estimates.parquet").exists()


def test_a_portfolio_with_no_gap_has_no_flag():
    for seed in range(3):
        assert not proxygap.run(make_portfolio(0, seed=seed), **SETTINGS).watch_list["flagged"].any()


def test_the_decomposition_equals_pandas_and_sums_to_the_overall_gap():
    contracts = make_portfolio(mean_size=300, is_reported=True)
    parts = proxygap.run(contracts, **SETTINGS).gap_decomposition.set_index("applicant_group").loc["black"]
    white, black = (contracts[contracts["race"] == race] for race in ("white", "black"))
    dealer_means = black["dealer"].map(white.groupby("dealer")["markup"].mean())
    assert parts["within_gap"] == pytest.approx((dealer_means - black["markup"]).mean())
    assert parts["between_gap"] == pytest.approx(white["markup"].mean() - dealer_means.mean())
    assert parts["gap"] == pytest.approx(parts["within_gap"] + parts["between_gap"])


def test_the_outcome_of_a_dealers_only_black_applicant_does_not_reach_the_list():
    contracts = make_portfolio(is_reported=True)
    black_indices = contracts.query("dealer == 9 and race == 'black'").index
    contracts = contracts.drop(black_indices[1:])
    changed = contracts.assign(markup=contracts["markup"] + (contracts.index == black_indices[0]))
    for portfolio in (contracts, changed):
        report = proxygap.run(portfolio, **SETTINGS)
        row = report.watch_list.query("dealer == '9' and applicant_group == 'black'").iloc[0]
        assert row["own_weight"] == 0 and row[["unpooled_gap", "p_value"]].isna().all()
        assert row["gap"] == report.gap_decomposition["mean_segment_gap"][0]


def test_two_segments_make_no_watch_list():
    assert "watch_list" not in proxygap.run(make_contracts([0, 0]), **SETTINGS).tables


def test_pooling_matches_the_normal_formula_and_its_intervals_cover():
    random = np.random.default_rng(0)
    truth, variances = random.normal(1, 0.5, 3000), random.uniform(0.1, 1, 3000)
    estimates = truth + random.normal(0, np.sqrt(variances))
    pooled = pool_estimates(estimates, variances)
    assert pooled.mean == pytest.approx(1 + 0.25 / (0.25 + variances) * (estimates - 1), abs=0.2)
    assert np.mean(np.abs(pooled.mean - truth) < 1.96 * np.sqrt(pooled.variance)) == pytest.approx(
        0.95, abs=0.03
    )


def test_flags_are_counted_across_periods_and_a_dealers_change_raises_an_alert(tmp_path):
    contracts = make_portfolio(mean_size=300, is_reported=True)
    is_changed = (contracts["dealer"] == contracts.query("dealer > 2")["dealer"].mode()[0]) & (
        contracts["race"] == "black"
    )
    changed_segment = f"dealer={contracts['dealer'][is_changed].iloc[0]}"
    alerts = []
    for period, shift in enumerate([0, 0, 1]):
        path, study = tmp_path / f"{period}.csv", Study(out=tmp_path / str(period), page=False, **SETTINGS)
        contracts.assign(markup=contracts["markup"] + shift * is_changed).to_csv(path, index=False)
        earlier_reports = read_period_reports(tmp_path)
        current = run_study(Study(**SETTINGS), [path]).replace_manifest_fields(period=str(period))
        write_report(add_consecutive_flags(current, earlier_reports), study)
        rows = compute_alerts(current, earlier_reports, 0.05)
        alerts.append(
            {(row["alert"], row["segment"]) for row in rows if row["is_new"] and row["segment"] != "all"}
        )
    assert alerts == [
        {("watch_list", f"dealer={dealer}") for dealer in INJECTED_DEALERS},
        set(),
        {("watch_list", changed_segment), ("change", changed_segment)},
    ]
    counts = (
        pd.read_parquet(study.out / "watch_list.parquet")
        .groupby("segment")["consecutive_periods_flagged"]
        .max()
    )
    assert counts[counts > 0].to_dict() == {"dealer=0": 3, "dealer=1": 3, "dealer=2": 3, changed_segment: 1}
    assert verify_report(study.out, [path], {}).passed
