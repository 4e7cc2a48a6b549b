import os
import subprocess

import numpy as np
import pandas as pd
import pytest
from support import (
    build_command,
    get_cli_error,
    invoke_cli,
    list_report_directories,
    make_loans,
    read_parquet_bytes,
    write_loan_file,
)

pytestmark = pytest.mark.usefixtures("server")


@pytest.fixture
def files(study, tmp_path):
    years = {"a": 2017, "b": 2017, "c": 2023}
    return [
        write_loan_file(tmp_path / "inbox" / f"{name}.csv", year=year, seed=ord(name))
        for name, year in years.items()
    ]


def assert_matches_single_run(directory, files, *options):
    single_run_directory = directory.parents[1] / f"single-{directory.name}"
    invoke_cli("run", *files, "--out", single_run_directory, "--no-page", *options)
    expected = read_parquet_bytes(single_run_directory)
    assert expected and expected.items() <= read_parquet_bytes(directory).items()
    assert invoke_cli("verify", directory, *files).exit_code == 0


@pytest.mark.slow
def test_a_local_dask_cluster_gives_the_tables_of_a_single_run(study, files, server, tmp_path):
    file = study('[backfill]\nrunner = "dask"\nworkers = 2', settings='page = false\ncontrols = "branch"')
    subprocess.run(build_command("backfill", file), env=os.environ | server, check=True)
    assert_matches_single_run(tmp_path / "reports" / "pooled", files, "--control", "branch")
    assert_matches_single_run(tmp_path / "reports" / "2017", files[:2], "--control", "branch")


def test_a_backfill_resumes_without_reading_finished_files_again(study, files, tmp_path):
    output_directory, file = tmp_path / "reports", study()
    files[2].write_text("not,loans\n1,2\n")
    assert "'c.csv': There is no decision column" in get_cli_error("backfill", file)
    assert (
        not list_report_directories(output_directory)
        and (output_directory / ".backfill").stat().st_mode & 0o777 == 0o700
    )

    # The same size and date, but nothing in it that could be read.
    original_bytes, state = files[0].read_bytes(), files[0].stat()
    files[0].write_bytes(bytes(len(original_bytes)))
    os.utime(files[0], ns=(state.st_atime_ns, state.st_mtime_ns))
    write_loan_file(files[2], year=2023)
    assert invoke_cli("backfill", file).exit_code == 0
    files[0].write_bytes(original_bytes)
    assert [directory.name for directory in list_report_directories(output_directory)] == [
        "2017",
        "2023",
        "pooled",
    ]
    assert_matches_single_run(output_directory / "pooled", files)
    assert not (output_directory / ".backfill").exists()
    assert set(pd.read_parquet(output_directory / "history.parquet")["period"]) == {"2017", "2023"}


def test_segments_are_matched_across_files_and_take_their_most_frequent_spelling(study, tmp_path):
    spellings = [["NORTH", "north", "north"], ["South", "NORTH", "East"], ["East", "South", "NORTH"]]
    files = [tmp_path / "inbox" / f"{name}.csv" for name in "abc"]
    for seed, (file, branches) in enumerate(zip(files, spellings, strict=True)):
        make_loans(300, seed=seed).assign(branch=np.resize(branches, 300)).to_csv(file, index=False)
    invoke_cli("backfill", study(settings='page = false\nby = "branch"'))
    pooled = tmp_path / "reports" / "pooled"
    assert set(pd.read_parquet(pooled / "rates.parquet")["branch"].dropna()) == {"East", "NORTH", "South"}
    assert_matches_single_run(pooled, files, "--by", "branch")


def test_a_file_of_several_years_gives_a_report_for_each(study, tmp_path):
    pd.concat([make_loans(year=2016), make_loans(1000, year=2017)]).to_csv(
        tmp_path / "inbox" / "a.csv", index=False
    )
    invoke_cli("backfill", study())
    rows = pd.read_parquet(tmp_path / "reports" / "2017" / "accounting.parquet").set_index("status")["rows"]
    assert (rows["filtered_out"], rows.sum()) == (1500, 2500)
    assert invoke_cli("verify", tmp_path / "reports" / "2017", tmp_path / "inbox" / "a.csv").exit_code == 0


def test_a_few_loans_of_another_year_do_not_stop_the_rest(study, tmp_path, caplog):
    sparse_years = [
        make_loans(rows, year=year).assign(action_taken=action)
        for rows, year, action in ((40, 2015, 1), (3, 2016, 1), (3, 2018, 4))
    ]
    pd.concat([make_loans(), *sparse_years]).to_csv(file := tmp_path / "inbox" / "a.csv", index=False)
    assert invoke_cli("backfill", study()).exit_code == 0
    assert [directory.name for directory in list_report_directories(tmp_path / "reports")] == [
        "2017",
        "pooled",
    ]
    assert "2016 has too few decisions" in caplog.text and "2015 lacks approvals or denials" in caplog.text
    assert_matches_single_run(tmp_path / "reports" / "pooled", [file])


def test_the_trend_leaves_out_the_old_report_of_a_period_that_now_has_none(study, tmp_path):
    earlier, file = make_loans(40, year=2015), tmp_path / "inbox" / "a.csv"
    for loans in (earlier, earlier.assign(action_taken=1)):
        pd.concat([make_loans(), loans]).to_csv(file, index=False)
        assert invoke_cli("backfill", study(), "--overwrite").exit_code == 0
    assert set(pd.read_parquet(tmp_path / "reports" / "pooled" / "history.parquet")["period"]) == {"2017"}


def test_overlapping_files_are_rejected_as_in_a_single_run(study, tmp_path):
    loans = make_loans().rename_axis("loan_number")
    loans[:900].to_csv(tmp_path / "inbox" / "a.csv")
    loans[600:].to_csv(tmp_path / "inbox" / "b.csv")
    assert "a.csv and b.csv share loans" in get_cli_error("backfill", study())
    assert not list_report_directories(tmp_path / "reports")


@pytest.mark.slow
def test_a_backfill_with_two_attributes_gives_the_tables_of_a_single_run(study, tmp_path):
    input_files = [tmp_path / "inbox" / f"{year}.csv" for year in (2016, 2017)]
    for path in input_files:
        loans = make_loans(600, seed=int(path.stem), year=int(path.stem))
        loans.assign(sex=["female", "male"] * 300).to_csv(path, index=False)
    assert invoke_cli("backfill", study(settings='page = false\nattribute = ["race", "sex"]')).exit_code == 0
    output_directory = tmp_path / "reports"
    assert_matches_single_run(
        output_directory / "pooled", input_files, "--attribute", "race", "--attribute", "sex"
    )
    history = pd.read_parquet(output_directory / "history.parquet")
    assert history.groupby("attribute")["period"].nunique().to_dict() == {"race": 2, "sex": 2}
