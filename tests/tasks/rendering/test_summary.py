"""The executive summary: its order, its labels, its next steps, and its forms on a terminal and in a notebook."""

import inspect
import re
import shlex
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from decision_tables import make_decisions
from support import invoke_cli, make_loans

import proxygap
from proxygap.tasks.analyses.registry import list_presentations
from proxygap.tasks.rendering.parts import build_parts
from proxygap.tasks.rendering.summary import build_executive_summary
from proxygap.tasks.report.codes import Area
from proxygap.tasks.report.commands import format_review_command
from proxygap.tasks.report.directory import read_report
from proxygap.tasks.study import Study


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """A study in which Black applicants are denied more often, and pay 30 basis points more."""
    directory, loans, random = tmp_path_factory.mktemp("summary"), make_loans(6000), np.random.default_rng(1)
    markup = 1 + 0.3 * (loans["race"] == "black") + random.normal(0, 0.3, len(loans))
    loans = loans.assign(
        loan_purpose=random.choice([1, 32], len(loans)),
        co_applicant_race_1=8,
        **{
            "Bureau's Score": random.integers(600, 800, len(loans)),
            "markup": markup.where(loans["action_taken"] == 1),
        },
    )
    loans.rename(columns={"census_tract": "Where"}).to_csv(directory / "my loans.csv", index=False)
    proxygap.run(
        directory / "my loans.csv",
        columns={"census_tract": "Where"},
        where="branch=Main,North",
        controls="Bureau's Score",
        outcomes="markup",
        fields={"markup": {"unit": "percent"}},
        by="loan_purpose",
        institution="Example Bank",
        page=False,
        out=directory / "report",
    )
    return directory


@pytest.fixture(scope="module")
def summary(directory):
    return build_executive_summary(read_report(directory / "report"), list_presentations())


def test_adjusted_findings_come_first_in_the_fields_units(directory, summary):
    findings = pd.read_parquet(directory / "report" / "findings.parquet").query(
        "segment == 'all' and applicant_group == 'black'"
    )
    gaps = findings.set_index("outcome")["gap"]
    assert summary.headline == "There are adverse findings in underwriting and pricing."
    statements = " ".join(finding.statement for finding in summary.findings[:2])
    assert (
        f"approved {100 * gaps['approval_adjusted']:.1f} percentage points less often than comparable"
        in statements
    )
    assert (
        f"was {-100 * gaps['markup_adjusted']:.1f} basis points higher than that of comparable" in statements
    )
    assert gaps["markup_adjusted"] == pytest.approx(-0.3, abs=0.05)
    (price_row,) = summary.matrix[Area.pricing]
    assert (price_row.label, price_row.cells["black"].figure) == (
        "Markup, adjusted",
        f"+{-100 * gaps['markup_adjusted']:.1f} bp",
    )
    assert [row.is_analyzed for rows in summary.matrix.values() for row in rows] == [True] * 3 + [False] * 3
    assert list(summary.scope.items())[:3] == [
        ("Institution", "Example Bank"),
        ("Period", "2017"),
        ("Prepared by", "Not stated"),
    ]


def test_segments_have_labels_in_place_of_codes(summary):
    labels = {finding.statement.split(":")[0] for finding in summary.findings[2:]}
    assert labels and labels <= {"Home purchase", "Cash-out refinancing"}


def test_the_suggested_commands_run(directory, summary, monkeypatch):
    monkeypatch.chdir(directory)
    for finding in summary.findings[:3]:
        name, *arguments = shlex.split(finding.command)
        result = invoke_cli(*arguments)
        assert (name, arguments[0], result.exit_code) == ("proxygap", "review", 0), result.output


def list_suggested_commands(*arguments):
    """The arguments of each command that `proxygap run` prints."""
    lines = invoke_cli("run", *arguments, "--no-page", "--out", "report").stdout.splitlines()
    return [shlex.split(line)[1:] for line in lines if line.startswith("      proxygap ")]


@pytest.mark.parametrize(
    ("decision_header", "factors", "expected_controls"),
    [
        ("action_taken", [], []),
        ("action_taken", ["credit_score"], ["hmda"]),
        ("decision", ["FICO", "income"], ["income", "credit_score"]),
    ],
)
def test_only_controls_that_the_input_has_are_suggested(
    decision_header, factors, expected_controls, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    loans, random = make_decisions(white=(400, 40), black=(200, 80)), np.random.default_rng(0)
    decisions = loans.pop("action_taken").map({1: "approved", 3: "denied"})
    loans = loans.assign(**{decision_header: decisions})
    loans = loans.assign(**{name: random.integers(600, 800, len(loans)) for name in factors})
    (tmp_path / "extracts").mkdir()
    loans.to_csv("extracts/loans.csv", index=False)
    commands = list_suggested_commands("extracts/loans.csv")
    assert [
        value for command in commands for flag, value in pairwise(command) if flag == "--control"
    ] == expected_controls
    assert [invoke_cli(*command, "--no-page").exit_code for command in commands] == [0] * bool(factors)


def test_a_segments_command_replaces_the_studys_filter_on_its_column(directory):
    manifest = read_report(directory / "report").manifest
    manifest = manifest.replace_fields(settings=manifest.settings.to_dict() | {"by": ["branch"]})
    assert "--where branch=Main,North --control" in format_review_command(manifest)
    command = format_review_command(manifest, segment={"branch": "North"})
    assert "--where branch=North --control" in command and "Main" not in command


def test_sections_have_labels_in_place_of_column_names_and_interval_notation(directory):
    parts = build_parts(read_report(directory / "report"), list_presentations())
    assert parts[Area.pricing][0].notes[0] == "It is measured on applications that have it."
    regression = next(section for section in parts["Appendices"] if section.key == "regression")
    first, *middle, last = (row[0] for row in regression.tables[0].rows if row[0].startswith("Bureau"))
    assert re.fullmatch(r"Bureau's Score: under \d+", first) and last.endswith(" or more")
    assert middle and all(" to under " in label for label in middle)


def test_the_examiners_table_equals_direct_counts(directory):
    loans = pd.read_csv(directory / "my loans.csv").query("branch != 'Cañón'")
    counts = pd.crosstab(loans["race"], loans["action_taken"])
    (approved, denied, withdrawn), (white_approved, white_denied, _) = counts.loc[
        ["black", "white"]
    ].to_numpy()
    rate, white_rate = denied / (approved + denied), white_denied / (white_approved + white_denied)
    section = build_parts(read_report(directory / "report"), list_presentations())[Area.underwriting][0]
    label, *cells, _ = section.opening_tables[0].rows[1]
    odds_ratio = denied / approved / (white_denied / white_approved)
    expected = [
        approved + denied,
        approved,
        denied,
        withdrawn,
        rate,
        rate / white_rate,
        (1 - rate) / (1 - white_rate),
        odds_ratio,
    ]
    assert (label, [cell.value for cell in cells]) == ("Black", pytest.approx(expected))


def test_only_a_problem_that_could_change_a_finding_is_in_the_summary():
    loans = make_decisions(white=(400, 40), black=(100, 40)).assign(note=1)
    report = proxygap.run(loans, outcomes="note")
    assert {"outcome_note", "no_reported_hispanic"} <= set(report.issues["code"])
    assert "reported as Hispanic" in report._repr_html_() and "Not compared" not in report._repr_html_()


@pytest.mark.parametrize(
    ("decisions", "headline", "next_step"),
    [
        ({"white": (20_000, 4000), "hispanic": (20_000, 4000)}, "No finding is adverse.", "next period"),
        ({"white": (100, 20), "hispanic": (50, 11)}, "but 1 result is inconclusive.", "Pool more periods"),
        ({"white": (100, 20), "hispanic": (2, 1)}, "insufficient for any finding.", "Pool more periods"),
    ],
)
def test_a_report_with_no_adverse_finding_says_what_is_known(decisions, headline, next_step):
    text = repr(proxygap.run(make_decisions(**decisions)))
    assert text.splitlines()[0].endswith(headline) and next_step in text


def test_a_plain_run_fits_one_screen_and_does_not_equate_direction_with_size():
    text = repr(proxygap.run(make_loans(20_000).drop(columns="race")))
    assert len(text.splitlines()) <= 24 and text.startswith("Findings for 2017: There are adverse findings")
    assert "agree on its direction, which does not confirm its size" in " ".join(text.split())


@pytest.mark.parametrize("name", ["us_2017_5k_labels.csv.gz", "one_lender_ca_2024.csv"])
def test_a_plain_run_on_real_hmda_fits_one_screen_and_counts_every_row(name, real):
    report = proxygap.run(real / "hmda" / name)
    lines = repr(report).splitlines()
    assert len(lines) < 24 and max(map(len, lines)) <= 110  # the CLI adds the report's directory
    total_count, *counts = (
        int(text.replace(",", "")) for text in re.findall(r"\d[\d,]*", " ".join(lines[-2:]))
    )
    assert total_count == sum(counts) == len(pd.read_csv(real / "hmda" / name, usecols=[0]))


def test_a_notebook_gets_escaped_html_and_the_charts(loans):
    report = proxygap.run(loans, institution="<script>alert(1)</script>")
    html = report._repr_html_()
    assert "&lt;script&gt;" in html and "<script" not in html and "Key findings" in html
    chart = report.charts["Approvals and denials: Raw gap"]
    assert "Black" in ElementTree.fromstring(chart.svg).itertext() and chart.svg in chart._repr_html_()


def test_run_names_and_documents_its_settings():
    names = set(inspect.signature(proxygap.run).parameters) - {"study", "other_settings"}
    assert {"controls", "outcomes", "by", "lender"} <= names <= set(Study.model_fields)
    assert [name for name in names - {"inputs"} if name not in proxygap.run.__doc__] == []
    with pytest.raises(proxygap.InputError, match="Did you mean 'controls'"):
        proxygap.run(make_loans(), control="income")
