"""`verify` and `render`, and what must never reach a report."""

import logging

import pandas as pd
import pytest
from support import find_files_containing, get_cli_error, invoke_cli, read_parquet_bytes, simulate_export

from proxygap.tasks.report.directory import read_manifest, write_manifest


@pytest.fixture
def report_directory(loans_csv, tmp_path):
    invoke_cli(
        "run", loans_csv, "--out", tmp_path / "report", "--by", "branch", "--threshold", 0.62, "--no-page"
    )
    return tmp_path / "report"


def test_an_untouched_report_verifies_and_reruns(report_directory, loans_csv):
    assert not (report_directory / "report.html").exists()
    assert invoke_cli("verify", report_directory).exit_code == 0
    result = invoke_cli("verify", report_directory, loans_csv)
    assert result.exit_code == 0 and "give the same tables" in result.output


def test_each_alteration_is_named(report_directory):
    (report_directory / "rates.parquet").write_bytes(b"other")
    (report_directory / "bias.parquet").unlink()
    (report_directory / "extra.txt").touch()
    (report_directory / "manifest.json").write_text(
        (report_directory / "manifest.json").read_text().replace("0.62", "0.63")
    )
    result = invoke_cli("verify", report_directory)
    assert result.exit_code == 1
    assert [line.strip() for line in result.output.splitlines()[1:]] == [
        "manifest.json has been changed",
        "bias.parquet is missing",
        "extra.txt is not part of the report",
        "rates.parquet has been changed",
    ]
    assert "not rendered again" in get_cli_error("render", report_directory)


def test_a_rerun_catches_a_table_changed_along_with_its_checksum(report_directory, loans_csv):
    gaps, manifest = (
        pd.read_parquet(report_directory / "disparities.parquet"),
        read_manifest(report_directory),
    )
    gaps.assign(gap=gaps["gap"] / 2).to_parquet(report_directory / "disparities.parquet")
    (report_directory / "manifest.json").unlink()
    write_manifest(manifest, report_directory)
    assert invoke_cli("verify", report_directory).exit_code == 0
    result = invoke_cli("verify", report_directory, loans_csv)
    assert (
        result.exit_code == 1 and "disparities.parquet differs in" in result.output and "gap" in result.output
    )


def test_a_changed_input_is_named(report_directory, loans, loans_csv):
    loans[1:].to_csv(loans_csv, index=False)
    result = invoke_cli("verify", report_directory, loans_csv)
    assert result.exit_code == 1 and "has been changed" in result.output
    assert "not a proxygap report" in get_cli_error("verify", report_directory.parent)
    assert "is not a regular file" in get_cli_error("verify", report_directory, report_directory)


def test_rendering_again_gives_the_bytes_that_the_run_would_have(report_directory, loans_csv, tmp_path):
    before = read_parquet_bytes(report_directory)
    invoke_cli(
        "run", loans_csv, "--out", tmp_path / "expected", "--by", "branch", "--threshold", 0.62, "--excel"
    )
    loans_csv.unlink()
    invoke_cli("render", report_directory, "--excel")
    assert read_parquet_bytes(report_directory) == before
    assert read_manifest(report_directory) == read_manifest(tmp_path / "expected")
    assert invoke_cli("verify", report_directory).exit_code == 0


def test_no_applicant_level_value_reaches_an_output_or_a_log(tmp_path, caplog):
    loans = (
        simulate_export(tmp_path, rows=4000, states=["IL"]).astype(str).assign(employer="Acme", notes="none")
    )
    marked = ["first_name", "last_name", "census_tract", "income", "employer", "notes", loans.columns[0]]
    for row, column in enumerate(marked):
        loans.loc[row::400, column] = "MARKER7"
    (tmp_path / "loans.csv").write_text(loans.to_csv(index=False).replace("\n", "\nMARKER7,1\n", 2))
    caplog.set_level(logging.DEBUG, "proxygap")
    options = ["--by", "branch", "--control", "income", "--model-input", "employer", "--excel", "--csv"]
    result = invoke_cli("run", tmp_path / "loans.csv", "--out", tmp_path / "report", *options)
    assert result.exit_code == 0 and "malformed" in result.output
    assert "MARKER7" not in result.output + caplog.text
    assert find_files_containing("MARKER7", tmp_path) == [tmp_path / "loans.csv"]
