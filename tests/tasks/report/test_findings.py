"""The text of a finding agrees with its values."""

import re

import numpy as np
import pytest
from decision_tables import make_decisions
from support import get_estimate_row, make_loans

import proxygap
from proxygap.tasks.domain.notes import Note
from proxygap.tasks.report.amounts import format_gap, format_interval
from proxygap.tasks.report.findings import Finding
from proxygap.tasks.report.section_figures import build_interval, format_gap_cell, format_percent

ADJUSTED = {
    "kind": "approval",
    "is_binary": True,
    "adjusts": "approval",
    "higher_is_better": True,
    "unit": None,
}


def make_gap(low, gap, high, note_code=None):
    return {"gap_low": low, "gap": gap, "gap_high": high, "status": "inconclusive", "note_code": note_code}


def get_summary_text(report):
    return " ".join(repr(report).split())


@pytest.mark.parametrize(
    ("adjusted", "raw_gap", "expected"),
    [
        (make_gap(0.01, 0.04, 0.08), 0.1, "60%"),
        (make_gap(-0.03, -0.01, 0.01), 0.1, "all"),
        (make_gap(0.1, 0.3, 0.5), 0.1, "none"),
        (make_gap(0.01, 0.04, 0.08), -0.1, "reversed"),
        (make_gap(0.01, 0.04, 0.08), 0.001, ""),
        (make_gap(-1, 0.01, 1, note_code=Note.weak_proxy), 0.1, ""),
    ],
)
def test_share_explained_is_shown_only_for_a_significant_raw_gap(adjusted, raw_gap, expected):
    raw = make_gap(raw_gap - 0.02, raw_gap, raw_gap + 0.02)
    assert (
        Finding(
            outcome=ADJUSTED, headline=adjusted, standard_estimates=[], reported=None, raw=raw
        ).share_explained_text
        == expected
    )


def test_a_range_that_excludes_zero_is_not_rounded_to_it():
    assert format_interval(make_gap(0.00031, 0.011, 0.046), ADJUSTED) == "0.03 to 4.6"
    assert format_interval(make_gap(-0.046, -0.011, -0.000004), ADJUSTED) == "-4.6 to -0.0004"
    assert format_interval(make_gap(-0.00031, 0.011, 0.046), ADJUSTED) == "0.0 to 4.6"


@pytest.mark.parametrize(
    ("unit", "deviation", "higher_is_better", "expected"),
    [
        ("percent", 0.5, False, "22.7 (10.0 to 35.0)"),
        ("percent", 0.5, True, "-22.7 (-35.0 to -10.0)"),
        ("thousands_of_dollars", 0.5, False, "$227 ($100 to $350)"),
        ("thousands_of_dollars", 0.5, True, "-$227 (-$350 to -$100)"),
        (None, 0.5, False, "0.227 (0.100 to 0.350)"),
    ],
)
def test_a_displayed_gap_is_positive_if_the_group_fares_worse(unit, deviation, higher_is_better, expected):
    outcome = {
        "kind": "column",
        "is_binary": False,
        "unit": unit,
        "deviation": deviation,
        "higher_is_better": higher_is_better,
    }
    higher_in_group = make_gap(-0.35, -0.227, -0.1)
    assert format_gap_cell(higher_in_group, outcome) == expected
    interval = build_interval("", higher_in_group, outcome)
    assert interval.low < interval.point < interval.high and (interval.point < 0) == higher_is_better


def test_no_impossible_figure_is_rendered():
    impossible = make_gap(1.2, 2.55, 3.9)
    assert (format_gap(2.55, ADJUSTED), format_gap_cell(impossible, ADJUSTED), format_percent(1.3)) == (
        "-",
        "suppressed",
        "suppressed",
    )
    assert build_interval("", impossible, ADJUSTED).point is None
    assert format_gap_cell(make_gap(-1.8, 0.5, 2.8), ADJUSTED) == "50.0 (-100.0 to 100.0)"


def test_a_small_lenders_adverse_finding_comes_first_with_its_counts():
    report = proxygap.run(make_decisions(white=(400, 40), black=(28, 20), api=(3, 1)))
    finding = get_estimate_row(report.findings, "reported")
    assert (finding["status"], finding["approvals"], finding["denials"]) == ("adverse", 8, 20)
    assert get_estimate_row(report.findings, "reported", "api")[["status", "applications"]].tolist() == [
        "insufficient_data",
        3,
    ]
    text = get_summary_text(report)
    assert text.index("Black applicants were approved 61.4 percentage points less often") < text.index(
        "Approval rate:"
    )
    assert "20 of 28 were denied, against 40 of 400" in text and "The adverse impact ratio is 0.32" in text
    assert "too few applications: Hispanic, Asian/Pacific Islander," in text


def test_a_reported_gap_is_adverse_though_combined_is_inconclusive(real):
    report = proxygap.run(real / "hmda" / "one_lender_ca_2024.csv")
    finding = get_estimate_row(report.findings, "reported", "hispanic")
    assert finding[["status", "denials", "applications"]].tolist() == ["adverse", 77, 215]
    assert "No gap" not in repr(report)


def test_every_adverse_finding_reaches_the_summary():
    loans = make_loans(24_000).assign(lender=np.arange(24_000) % 8, grade=np.arange(24_000) % 3)
    report = proxygap.run(loans, by="lender", controls="grade")
    adverse, text = report.findings.query("status == 'adverse' and applicant_group == 'black'"), repr(report)
    assert (
        len(adverse) == 18 and not report.findings.duplicated(["segment", "outcome", "applicant_group"]).any()
    )
    assert len(re.findall(r"\n  Black .* adverse", text)) == 2
    assert all(text.count(f"Lender {lender}: Black  ") == 2 for lender in range(8))


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("interest_rate", "was 25.0 basis points higher than that of White applicants"),
        ("note_rate", "which is 25.0 basis points if the column is in percent."),
    ],
)
def test_a_rate_gap_is_in_basis_points_and_says_if_the_unit_is_assumed(column, expected):
    loans = make_decisions(white=(1000, 100), black=(1000, 100))
    loans[column] = 6 + np.resize([-0.5, 0.5], 2000) + 0.25 * (loans["race"] == "black")
    text = get_summary_text(proxygap.run(loans, outcomes=column))
    assert expected in text and "-25.0" not in text and "-0.250" not in text
    assert "A higher value is taken as adverse" in text
