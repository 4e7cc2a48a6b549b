"""Reports that proxygap 0.1.0 and 0.2.0 wrote still open, and new periods extend them."""

import gzip
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from support import get_cli_error, get_estimate_row, invoke_cli, read_parquet_bytes

from proxygap.flows.monitor import monitor_flow
from proxygap.flows.pipeline import run_study
from proxygap.tasks.monitoring.alerts import compute_alerts
from proxygap.tasks.monitoring.history import build_history, read_period_reports
from proxygap.tasks.report.directory import read_report
from proxygap.tasks.study import make_study

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format-1"


@pytest.fixture
def study_directory(tmp_path):
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    (tmp_path / "loans-2023.csv").write_bytes(gzip.decompress((FIXTURE / "loans-2023.csv.gz").read_bytes()))
    return tmp_path


def write_next_year(study_directory):
    """The 2023 loans as those of 2024, with most Black applicants denied."""
    loans = pd.read_csv(study_directory / "loans-2023.csv", dtype=str, keep_default_na=False)
    loans["application_id"] += "B"
    loans["application_date"] = loans["application_date"].str.replace("2023", "2024")
    loans.loc[(loans["race"] == "black") & (loans.index % 4 > 0), ["decision", "rate_spread"]] = [
        "Declined",
        "",
    ]
    loans.to_csv(study_directory / "loans-2024.csv", index=False)
    return study_directory / "loans-2024.csv"


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_verify_checks_checksums_and_names_the_version(study_directory):
    report_directory, loan_file = study_directory / "reports" / "2023", study_directory / "loans-2023.csv"
    result = invoke_cli("verify", report_directory, loan_file)
    assert result.exit_code == 0 and "proxygap 0.1.0" in result.output and "cannot match" in result.output
    assert invoke_cli("verify", report_directory, write_next_year(study_directory)).exit_code == 1
    (report_directory / "rates.parquet").write_bytes(b"other")
    assert invoke_cli("verify", report_directory, loan_file).exit_code == 1


def test_render_derives_findings_and_keeps_the_tables_and_settings(study_directory):
    report_directory, original = study_directory / "reports" / "pooled", FIXTURE / "reports" / "pooled"
    assert invoke_cli("render", report_directory, "--excel").exit_code == 0
    page = (report_directory / "report.html").read_text()
    assert "earlier group-blind method" in page and 'id="trend"' in page and 'class="badge' in page
    assert read_parquet_bytes(report_directory) == read_parquet_bytes(original)
    before, after = (
        json.loads((path / "manifest.json").read_bytes()) for path in (original, report_directory)
    )
    assert all(before[key] == after[key] for key in ("settings", "format_version", "product_version"))
    assert invoke_cli("verify", report_directory).exit_code == 0
    findings = read_report(report_directory).tables["findings"].to_pandas()
    assert (
        get_estimate_row(findings, "reported")["gap"]
        == get_estimate_row(pd.read_parquet(original / "disparities.parquet"), "reported")["gap"]
    )


def test_no_change_alert_spans_the_two_methods(study_directory):
    earlier = read_report(study_directory / "reports" / "2023")
    latest = run_study(
        make_study(study_directory / "study.toml").model_copy(update={"out": None}),
        [write_next_year(study_directory)],
    )
    latest = latest.replace_manifest_fields(period="2024")
    same_format = earlier.replace_manifest_fields(format_version=2)
    assert "change" in {alert["alert"] for alert in compute_alerts(latest, [same_format], 0.05)}
    assert {alert["alert"] for alert in compute_alerts(latest, [earlier], 0.05)} == {"tolerance"}


@pytest.mark.usefixtures("server")
def test_a_backfill_adds_a_period_and_the_trend_marks_the_break(study_directory):
    reports, study_file = study_directory / "reports", study_directory / "study.toml"
    write_next_year(study_directory)
    assert "pooled already exists" in get_cli_error("backfill", study_file)
    assert invoke_cli("backfill", study_file, "--overwrite").exit_code == 0
    assert read_files(reports / "2023") == read_files(FIXTURE / "reports" / "2023")
    assert invoke_cli("history", reports).exit_code == 0
    history = pd.read_parquet(reports / "history.parquet").drop_duplicates("period")
    assert list(history["period"]) == ["2023", "2024"]
    assert history["settings_changed"].iloc[1].startswith("methods of proxygap 0.1.0 to")
    assert "The method changed in 2024" in (reports / "history.html").read_text()


@pytest.mark.usefixtures("server")
def test_a_scheduled_run_reports_only_on_a_new_file(study_directory):
    study_file = study_directory / "study.toml"
    settings = study_file.read_text() + "\nsettle_seconds = 0.2\n"
    study_file.write_text(settings.replace("{year}", "2023"))
    assert monitor_flow(study_file) is None
    write_next_year(study_directory)
    study_file.write_text(settings.replace("{year}", "2024"))
    history = pd.read_parquet(monitor_flow(study_file) / "history.parquet")
    assert history["period"].nunique() == 2
    assert read_files(study_directory / "reports" / "2023") == read_files(FIXTURE / "reports" / "2023")


@pytest.fixture
def format_2_directory(study_directory):
    """The 2023 report as proxygap 0.2.0 wrote it, as the only period of the study."""
    shutil.rmtree(study_directory / "reports")
    shutil.copytree(FIXTURE.with_name("format-2") / "reports", study_directory / "reports")
    return study_directory / "reports" / "2023"


def test_a_format_2_report_renders_and_verifies(study_directory, format_2_directory):
    stored_tables = read_parquet_bytes(format_2_directory)
    assert invoke_cli("render", format_2_directory, "--excel").exit_code == 0
    page = (format_2_directory / "report.html").read_text()
    assert "0.2.0 wrote this report, with an earlier model" in page and "prediction interval" not in page
    assert read_parquet_bytes(format_2_directory) == stored_tables
    result = invoke_cli("verify", format_2_directory, study_directory / "loans-2023.csv")
    assert result.exit_code == 0 and "proxygap 0.2.0" in result.output and "cannot match" in result.output


@pytest.mark.slow
def test_the_new_model_alone_marks_the_trend_and_raises_no_change_alert(study_directory, format_2_directory):
    (earlier,) = read_period_reports(format_2_directory.parent)
    study = make_study(study_directory / "study.toml").model_copy(update={"out": None})
    same_loans = run_study(study, [study_directory / "loans-2023.csv"]).replace_manifest_fields(period="2024")
    earlier = earlier.replace_manifest_fields(
        settings=same_loans.manifest.settings.to_dict()
    )  # for `only_year`
    assert "change" not in {alert["alert"] for alert in compute_alerts(same_loans, [earlier], 0.05)}
    history = build_history([earlier, same_loans]).to_pandas()
    assert history["settings_changed"].iloc[-1].startswith("methods of proxygap 0.2.0 to")
    before, after = (
        rows.query("estimator in ('reported', 'weighted')")["gap"].to_numpy()
        for _, rows in history.groupby("period")
    )
    assert after == pytest.approx(before, abs=1e-3, nan_ok=True)  # so `change` alerts can span the versions
    worse = run_study(study, [write_next_year(study_directory)]).replace_manifest_fields(period="2024")
    assert "change" in {alert["alert"] for alert in compute_alerts(worse, [earlier], 0.05)}
