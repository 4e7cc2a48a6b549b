"""`--verbose`, and the same records through `logging`."""

import logging
import os
import re
import subprocess
import sys
from collections import Counter

import pytest
from support import invoke_cli, make_loans, read_parquet_bytes

import proxygap
from proxygap.tasks.common.logs import enable_verbose_logging

RECORD_PATTERN = re.compile(r"(step \w+|query \w+/\w+): \d+\.\d{3} s(?:, (\d+) rows)?")


def parse_row_counts(messages):
    """The total row count of each step and query. Fails if a message holds more than a name and numbers."""
    matches = [RECORD_PATTERN.fullmatch(message) for message in messages]
    assert matches and all(matches), messages
    row_counts = Counter()
    for match in matches:
        row_counts[match[1]] += int(match[2] or 0)
    return row_counts


def parse_stderr(result):
    assert result.exit_code == 0, result.output
    return parse_row_counts([line.partition(" ")[2] for line in result.stderr.splitlines()])


def test_a_verbose_run_logs_to_stderr_and_changes_nothing_else(loans_csv, tmp_path):
    command = ["run", loans_csv, "--no-page", "--overwrite", "--out", tmp_path / "report"]
    verbose = invoke_cli(*command, "--verbose")
    tables = read_parquet_bytes(tmp_path / "report")
    row_counts = parse_stderr(verbose)
    assert row_counts["step load_applications"] == row_counts["step score_applications"] == 1500
    assert all(count for name, count in row_counts.items() if name.startswith("step"))
    assert {"step join_census", "step run_analyses", "step write_report"} <= row_counts.keys()
    quiet = invoke_cli(*command)
    assert (quiet.stdout, quiet.stderr) == (verbose.stdout, "")
    assert read_parquet_bytes(tmp_path / "report") == tables
    assert "step run_analyses" in parse_stderr(invoke_cli("verify", command[-1], loans_csv, "--verbose"))


def test_written_and_streamed_rows_are_counted(loans_csv, tmp_path):
    row_counts = parse_stderr(invoke_cli("score", loans_csv, "--out", tmp_path / "scores.csv", "--verbose"))
    assert row_counts["query ingestion/insert_applications"] == 1500
    assert row_counts["query proxies/select_scores"] == row_counts["step write_scored_rows"] == 1500


@pytest.mark.parametrize("command", ["run", "score", "calibrate", "verify", "serve", "backfill", "demo"])
def test_every_command_that_runs_a_study_has_the_flag(command):
    assert "--verbose" in invoke_cli(command, "--help").stdout


def test_the_api_logs_steps_and_queries_and_no_applicants_value(caplog):
    loans = make_loans().assign(last_name="MARKER7", loan_number=[f"MARKER7-{row}" for row in range(1500)])
    loans["branch"] = "MARKER7" + loans["branch"]
    with caplog.at_level(logging.DEBUG, "proxygap"):
        proxygap.run(loans, by="branch", controls="branch", where={"branch": ["MARKER7Main", "MARKER7North"]})
        proxygap.score(loans)
    records = [record for record in caplog.records if record.name.startswith("proxygap")]
    parse_row_counts([record.getMessage() for record in records])
    assert {(record.getMessage().split()[0], record.levelname) for record in records} == {
        ("step", "INFO"),
        ("query", "DEBUG"),
    }
    assert "MARKER7" not in repr([vars(record) for record in records])


def test_a_child_process_inherits_the_flag():
    code = (
        "import logging; from proxygap.tasks.common.logs import attach_verbose_handler; "
        "attach_verbose_handler(); attach_verbose_handler(); logging.getLogger('proxygap').debug('record')"
    )
    with enable_verbose_logging():
        result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert result.stderr.count("record") == 1
    assert "PROXYGAP_VERBOSE" not in os.environ
