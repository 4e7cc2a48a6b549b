"""The rules that choose a finding's estimator and status, on estimates that are given."""

import pytest

from proxygap.tasks.domain.notes import Note
from proxygap.tasks.report.findings_table import build_findings
from proxygap.tasks.report.manifest import RecordedSettings
from proxygap.tasks.report.schema import build_table
from proxygap.tasks.report.sentences import describe_finding
from proxygap.tasks.study import Study

APPROVAL = {
    "outcome": "approval",
    "kind": "approval",
    "adjusts": None,
    "higher_is_better": True,
    "is_binary": True,
    "deviation": 0.4,
    "applications": 1000,
}
ADVERSE, FAVORABLE, SMALL, WIDE, SUPPRESSED = (0.03, 0.2), (-0.2, -0.03), (0.001, 0.015), (-0.1, 0.1), None


def build_finding(
    intervals, reported_share=0.8, *, segment="all", flagged=None, outcome=APPROVAL, note=None, **settings
):
    """The finding for Black applicants, from each estimator's (low, high)."""
    rates, gaps = [], []
    for estimator, interval in intervals.items():
        keys = {"segment": segment, "outcome": outcome["outcome"], "estimator": estimator}
        keys["applications"] = 500 * (reported_share if estimator == "reported" else 1)
        group_keys = keys | {"applicant_group": "black", "reference_group": "white"}
        group_keys["note_code"] = Note.too_few if interval is None else note
        rates += [keys | {"applicant_group": "white"}, group_keys]
        gap_columns = (
            {"gap": sum(interval) / 2, "gap_low": interval[0], "gap_high": interval[1]} if interval else {}
        )
        gaps.append(group_keys | gap_columns | {"flagged": flagged})
    tables = {"rates": rates, "disparities": gaps, "outcomes": [outcome]}
    (finding,) = build_findings(
        {name: build_table(name, rows) for name, rows in tables.items()},
        RecordedSettings.from_options(Study(**settings)),
    ).to_pylist()
    return finding


@pytest.mark.parametrize(
    ("reported_share", "reported", "combined", "expected"),
    [
        (0.8, ADVERSE, ADVERSE, "reported adverse both_agree"),
        (0.8, ADVERSE, WIDE, "reported adverse leading_only"),
        (0.8, WIDE, ADVERSE, "reported adverse second_only"),
        (0.8, FAVORABLE, ADVERSE, "reported adverse second_only"),
        (0.8, FAVORABLE, FAVORABLE, "reported favorable both_agree"),
        (0.8, FAVORABLE, WIDE, "reported inconclusive unconfirmed"),
        (0.8, SMALL, SMALL, "reported within_tolerance both_agree"),
        (0.8, SMALL, WIDE, "reported inconclusive unconfirmed"),
        (0.8, SMALL, SUPPRESSED, "reported inconclusive unconfirmed"),
        (0.8, WIDE, SMALL, "reported inconclusive wide_interval"),
        (0.8, SUPPRESSED, SUPPRESSED, "reported insufficient_data too_few_applications"),
        (0.8, SUPPRESSED, ADVERSE, "combined adverse leading_only"),
        (1.0, SMALL, SUPPRESSED, "reported within_tolerance single_estimator"),
        (0.5, WIDE, WIDE, "reported inconclusive wide_interval"),
        (0.49, ADVERSE, WIDE, "combined adverse second_only"),
        (0.2, ADVERSE, SUPPRESSED, "reported adverse leading_only"),
        (0.2, SUPPRESSED, FAVORABLE, "combined favorable single_estimator"),
        (0.0, SUPPRESSED, WIDE, "calibrated inconclusive wide_interval"),
    ],
)
def test_two_estimators_give_one_status(reported_share, reported, combined, expected):
    finding = build_finding({"reported": reported, "combined": combined, "calibrated": WIDE}, reported_share)
    assert [finding[column] for column in ("estimator", "status", "reason")] == expected.split()
    if finding["status"] == "inconclusive":
        sentence = describe_finding(finding, APPROVAL)
        assert "not ruled out" in sentence or "nor rule out" in sentence


@pytest.mark.parametrize("estimator", ["reported", "calibrated"])
def test_the_only_estimator_decides(estimator):
    finding = build_finding({estimator: FAVORABLE}, 0.2)
    assert (finding["estimator"], finding["status"]) == (estimator, "favorable")


def test_misleading_reports_neither_lead_nor_decide():
    finding = build_finding({"reported": ADVERSE, "combined": WIDE}, note=Note.one_sided_reports)
    assert (finding["estimator"], finding["status"], finding["reported_gap"]) == (
        "combined",
        "inconclusive",
        None,
    )


@pytest.mark.parametrize(("flagged", "expected"), [(True, "single_estimator"), (False, "not_flagged")])
def test_a_segment_is_adverse_only_if_flagged(flagged, expected):
    finding = build_finding({"calibrated": ADVERSE}, segment="branch=North", flagged=flagged)
    assert (finding["status"] == "adverse", finding["reason"]) == (flagged, expected)


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("fee", {}, "adverse"),
        ("fee", {"higher_is_better": ["Fee"]}, "favorable"),
        ("fee", {"outcome_tolerances": {"fee": 25}}, "within_tolerance"),
        ("fee", {"tolerance": 0.3}, "within_tolerance"),
    ],
)
def test_a_higher_amount_is_judged_by_its_direction_and_tolerance(name, settings, expected):
    outcome = APPROVAL | {
        "outcome": f"{name}_adjusted",
        "adjusts": name,
        "kind": "column",
        "is_binary": False,
        "deviation": 100,
        "higher_is_better": "higher_is_better" in settings,
    }
    finding = build_finding({"calibrated": (-20, -10)}, outcome=outcome, outcomes=[name], **settings)
    assert finding["status"] == expected


def test_a_base_rate_is_never_adverse():
    outcome = APPROVAL | {
        "outcome": "repayment",
        "kind": "audit",
        "higher_is_better": False,
        "phrase": "repayment rate",
    }
    finding = build_finding({"calibrated": ADVERSE}, outcome=outcome)
    assert (finding["status"], finding["adverse_direction"]) == ("inconclusive", None)
    assert "not how applicants were treated" in describe_finding(finding, outcome)


def test_a_gap_beyond_100_points_is_suppressed():
    finding = build_finding({"calibrated": (2.0, 3.1)})
    assert (finding["status"], finding["gap"], finding["gap_high"]) == ("insufficient_data", None, None)
