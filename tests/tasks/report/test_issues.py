"""Warnings reach issues.parquet with their codes, and no logic depends on wording."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import make_loans

import proxygap
from proxygap.flows.pipeline import run_study
from proxygap.flows.summary import render_summary
from proxygap.tasks.domain.notes import Note
from proxygap.tasks.monitoring.comparability import list_basis_changes
from proxygap.tasks.monitoring.history import get_alert_key
from proxygap.tasks.report.notes import NOTE_TEXTS
from proxygap.tasks.study import Study

LOANS = make_loans(600)
SCORES = np.random.default_rng(0).choice([600, 700, 800], len(LOANS))


@pytest.mark.parametrize(
    ("control", "columns", "expects_warning"),
    [("walk_score", {}, True), ("FICO", {}, False), ("bureau", {"credit_score": "bureau"}, False)],
)
def test_credit_score_warning_follows_the_controls_role(control, columns, expects_warning):
    report = proxygap.run(LOANS.assign(**{control: SCORES}), controls=control, columns=columns)
    assert ("no_credit_score" in set(report.issues["code"])) == expects_warning


def test_warning_is_stored_with_its_code_and_parameters(tmp_path):
    proxygap.run(LOANS.assign(branch="a"), where={"branch": ["a", "typo"]}, out=tmp_path / "out", page=False)
    issue = pd.read_parquet(tmp_path / "out" / "issues.parquet").set_index("code").loc["where_unmatched"]
    assert (issue["attribute"], issue["severity"]) == ("race", "warning")
    assert json.loads(issue["parameters_json"])["conditions"] in issue["message"]


def test_summary_takes_its_warnings_from_the_issues_table():
    report = run_study(Study(controls=["tier"]), [LOANS.assign(tier=SCORES)])
    without_issues = replace(report, tables={**report.tables, "issues": report.tables["issues"][:0]})
    assert "No credit score" in render_summary(report)
    assert "No credit score" not in render_summary(without_issues)


def test_comparability_depends_on_controls_and_not_on_meaning():
    report = run_study(Study(controls=["tier"]), [LOANS.assign(tier=SCORES)])
    outcomes = report.tables["outcomes"]

    def list_changes(column, value):
        index = outcomes.schema.get_field_index(column)
        changed = outcomes.set_column(index, column, pa.repeat(value, len(outcomes)))
        return list_basis_changes(report, replace(report, tables={**report.tables, "outcomes": changed}))

    assert list_changes("meaning", "Reworded") == []
    assert list_changes("controls", '["income"]') == ["controls"]


def test_alert_key_ignores_the_message():
    alert = {"period": "2024", "code": "missing_tract", "attribute": "race", "message": "Original"}
    assert get_alert_key(alert) == get_alert_key(alert | {"message": "Reworded"})
    assert get_alert_key(alert) != get_alert_key(alert | {"code": "missing_name"})


def test_every_note_code_has_a_text():
    assert set(NOTE_TEXTS) == set(Note)
