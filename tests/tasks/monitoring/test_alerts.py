from dataclasses import replace
from datetime import datetime
from functools import partial

import numpy as np
import pandas as pd
import pytest
from accuracy_alerts import alert_rates
from support import make_loans

from proxygap.flows.pipeline import run_study
from proxygap.tasks.monitoring.alerts import compute_alerts
from proxygap.tasks.monitoring.arrivals import format_input_pattern
from proxygap.tasks.monitoring.history import build_history
from proxygap.tasks.report.schema import build_table
from proxygap.tasks.simulation.applicants import Scenario
from proxygap.tasks.study import Study


def run_period(*files, **settings):
    return run_study(Study(**settings), files).replace_manifest_fields(period="current")


def list_alert_kinds(current, *earlier_reports, tolerance=0.5):
    return [
        (alert["alert"], alert["is_new"]) for alert in compute_alerts(current, earlier_reports, tolerance)
    ]


@pytest.mark.slow
def test_false_alerts_are_rare_and_a_step_change_is_detected(monkeypatch):
    monkeypatch.setattr("accuracy_alerts.Scenario", partial(Scenario, states=("IL",)))  # fewer tracts to load
    rates = alert_rates(["race"], 10)
    assert rates["false alerts"] <= 0.05 and rates["jumps caught"] >= 0.9


def test_a_gap_that_keeps_exceeding_the_tolerance_is_new_only_once():
    first, second = (run_period(make_loans(10_000, seed)) for seed in range(2))
    assert list_alert_kinds(first, tolerance=0.05) == [("tolerance", True)]
    assert list_alert_kinds(second, first, tolerance=0.05) == [("tolerance", False)]


def test_a_segment_alert_is_new_only_after_the_lookback():
    loans = make_loans(12_000).assign(branch=np.arange(12_000) % 8)
    loans["action_taken"] = np.where(np.random.default_rng(1).random(12_000) < 0.8, 1, 3)
    assert list_alert_kinds(run_period(loans, by=["branch"]), tolerance=0.05) == []

    loans.loc[
        (loans["branch"] == 5) & (loans["race"] == "black") & (loans.index % 3 == 0), "action_taken"
    ] = 3
    first = run_period(loans, by=["branch"])
    (alert,) = compute_alerts(first, [], 0.05)
    assert alert["is_new"] and alert["message"].startswith("Black, approval, branch=5: the gap is 2")
    alerted = replace(first, tables={**first.tables, "alerts": build_table("alerts", [alert])})
    assert list_alert_kinds(first, alerted, first, first, tolerance=0.05) == [("tolerance", False)]
    assert list_alert_kinds(first, alerted, first, first, first, tolerance=0.05) == [("tolerance", True)]


def test_a_period_in_which_no_gap_can_be_estimated_raises_an_alert(loans):
    loans.loc[loans["action_taken"] == 3, ["census_tract", "race"]] = None
    assert list_alert_kinds(run_period(loans)) == [("unmatched", True)]


def test_a_rise_in_unmatched_rows_raises_an_alert():
    loans = make_loans(seed=1)
    loans.loc[::8, "census_tract"] = None
    assert list_alert_kinds(run_period(loans), run_period(make_loans())) == [("unmatched", True)]


def list_history_changes(*reports):
    return build_history(reports)["settings_changed"].drop_null().unique().to_pylist()


def test_adding_or_removing_names_raises_no_change_alert():
    loans = make_loans(30_000)
    surnames = {"white": "Yoder", "black": "Washington", "hispanic": "Garcia", "api": "Nguyen"}
    loans = loans.assign(last_name=loans["race"].map(surnames)).drop(columns="race")
    named, unnamed = run_period(loans), run_period(loans.drop(columns="last_name"))
    assert list_alert_kinds(named, unnamed) == [] and list_history_changes(unnamed, named) == ["proxy"]
    for current in (unnamed, run_period(loans.assign(last_name=None))):
        (alert,) = compute_alerts(current, [named], 0.5)
        assert alert["alert"] == "unmatched" and "have no listed name rose" in alert["message"]


def test_an_export_that_loses_its_race_column_raises_an_alert(loans):
    previous, current = run_period(loans), run_period(loans.drop(columns="race"))
    (alert,) = compute_alerts(current, [previous], 0.5)
    share = (loans.query("action_taken <= 3")["race"] == "").mean()
    assert f"no reported group rose from {share:.1%} to 100.0%" in alert["message"]
    assert list_history_changes(previous, current) == ["headline estimator"]


def test_an_adjusted_gap_is_compared_only_under_the_same_controls():
    loans = make_loans(20_000).assign(loan_type=np.arange(20_000) % 2)
    is_weak = (loans["action_taken"] == 3) ^ (np.arange(20_000) % 20 == 0)
    previous, current = (
        run_period(period_loans, controls=["hmda"])
        for period_loans in (loans, loans.assign(credit_score=700 - 100 * is_weak))
    )
    assert list_alert_kinds(current, previous) == [] and list_history_changes(previous, current) == [
        "controls"
    ]


def test_tolerance_and_direction_settings_keep_periods_comparable():
    loans = make_loans(10_000).assign(fee=np.arange(10_000) % 7)
    criteria_settings = {"tolerance": 0.1, "outcome_tolerances": {"fee": 1}, "higher_is_better": ["fee"]}
    previous, current = (
        run_period(loans, outcomes=["fee"]),
        run_period(loans, outcomes=["fee"], **criteria_settings),
    )
    assert list_history_changes(previous, current) == [] and list_alert_kinds(
        current, previous, tolerance=0.05
    ) == [("tolerance", False)]


def test_alerts_and_history_cover_every_attribute():
    loans = make_loans(10_000).assign(sex=np.resize(["male", "female"], 10_000))
    previous = run_period(loans)
    loans.loc[1::6, "action_taken"] = 3
    current = run_period(loans, attribute=["race", "sex"])
    alerts = {
        (row["attribute"], row["applicant_group"]): row["is_new"]
        for row in compute_alerts(current, [previous], 0.05)
        if row["alert"] == "tolerance"
    }
    assert alerts == {("race", "black"): False, ("sex", "female"): True}
    history = build_history([current]).to_pandas().query("is_headline")
    findings = current.tables["findings"].to_pandas()
    for column in ("applicant_group", "estimator", "status"):
        assert list(history[column]) == list(findings[column])
    assert list_history_changes(previous, current) == []


def test_adding_segments_does_not_prevent_an_unmatched_alert():
    loans = make_loans(seed=1)
    loans.loc[::8, "census_tract"] = None
    current = run_period(loans, by=["branch"])
    assert list_alert_kinds(current, run_period(make_loans())) == [("unmatched", True)]
    assert list_alert_kinds(current, run_period(make_loans(), where={"branch": ["Main"]})) == []


def test_only_the_added_loans_of_a_cumulative_extract_are_tested(tmp_path):
    def run_year_to_date(month, *parts):
        path = tmp_path / "loans.csv"
        path.write_text(f"Loans to {month}\n" + pd.concat(parts).to_csv(index=False))
        return run_period(path)

    old_loans, unchanged_loans = make_loans(60_000), make_loans(6000, seed=1)
    new_loans = unchanged_loans.copy()
    new_loans.loc[(new_loans["race"] == "black") & (new_loans.index % 3 == 0), "action_taken"] = 3
    october = run_year_to_date("October", old_loans)
    for current, previous in (
        (run_period(old_loans, new_loans), run_period(old_loans)),
        (run_year_to_date("November", old_loans, new_loans), october),
    ):
        first, *_ = compute_alerts(current, [previous], 0.5)
        assert (first["alert"], first["applicant_group"]) == ("change", "black")
        assert "among the new loans" in first["message"]
    assert list_alert_kinds(run_year_to_date("November", old_loans, unchanged_loans), october) == []


def test_a_corrected_file_with_a_few_more_rows_is_not_a_cumulative_extract():
    old_loans = make_loans(60_000)
    corrected = pd.concat([old_loans, make_loans(400, seed=1)], ignore_index=True)
    corrected.loc[corrected.query("race == 'black'").index[-300:], "action_taken"] = 1
    assert list_alert_kinds(run_period(corrected), run_period(old_loans)) == []


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("{period}", "2025-01"),
        ("{previous:%Y%m}", "202412"),
        ("{year}/{month}/{day}", "2025/01/31"),
        ("{quarter} {previous_quarter}", "2025-Q1 2024-Q4"),
        ("{previous_year}-{other}", "2024-{other}"),
    ],
)
def test_a_pattern_takes_its_period_from_the_scheduled_time(pattern, expected):
    assert format_input_pattern(pattern, datetime(2025, 1, 31, 6)) == expected
